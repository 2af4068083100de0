"""`Lanes`: eight float64 values that Numba keeps in vector registers.

Left to itself the compiler vectorises short loops poorly. With this type a kernel says what is
vectorised, in ordinary arithmetic, and LLVM maps it to whatever registers the processor has.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    overload,
    register_model,
    type_callable,
)

from logitlab.kernels.compiler import OF_HELPERS, helper

WIDTH = 8
type Lanes = Any

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INT32 = ir.IntType(32)
_FUSE = ("contract",)  # a * b + c may become one instruction; nothing is reordered


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of array[index], from an intrinsic's first two arguments."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    parts = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    index = [context.cast(builder, part, part_type, types.intp) for part, part_type in parts]
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


def _as_vector(context: Any, builder: Any, value: Any, value_type: Any) -> Any:
    if value_type == _lanes:
        return value
    scalar = context.cast(builder, value, value_type, types.float64)
    first = builder.insert_element(_VECTOR(ir.Undefined), scalar, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, WIDTH)([0] * WIDTH))


def _call(builder: Any, name: str, result: Any, *arguments: Any, **flags: Any) -> Any:
    function_type = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, arguments, **flags)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Eight adjacent numbers of any type, starting at array[index]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), WIDTH)
        address = _address(context, builder, signature, arguments)
        vector = builder.load(builder.bitcast(address, stored.as_pointer()), align=1)
        if isinstance(array.dtype, types.Integer):
            return (builder.sitofp if array.dtype.signed else builder.uitofp)(vector, _VECTOR)
        return vector if array.dtype == types.float64 else builder.fpext(vector, _VECTOR)

    return _lanes(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write eight adjacent floats, starting at array[index]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        stored = ir.VectorType(context.get_data_type(array.dtype), WIDTH)
        vector = arguments[2] if stored == _VECTOR else builder.fptrunc(arguments[2], stored)
        address = _address(context, builder, signature, arguments)
        builder.store(vector, builder.bitcast(address, stored.as_pointer()), align=1)

    return types.void(array, index, value), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start bringing array[index] from memory. It is harmless past the array's end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        pointer = builder.bitcast(address, cgutils.voidptr_t)
        hints = _INT32(0), _INT32(2), _INT32(1)  # for reading, into the second level, of data
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *hints)

    return types.void(array, index), generate


@intrinsic
def broadcast(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_vector(context, builder, arguments[0], value)

    return _lanes(value), generate


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name, zero = "llvm.vector.reduce.fadd.v8f64", ir.DoubleType()(-0.0)
        return _call(builder, name, zero.type, zero, arguments[0], fastmath=("reassoc",))

    return types.float64(value), generate


def _binary(instruction: Callable[..., Any], *functions: Any) -> None:
    """Define an operation on two operands, of which one may be a number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return instruction(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

    for function in functions:
        type_callable(function)(lambda _: lambda a, b: _lanes if _lanes in (a, b) else None)
        for operands in (_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes):
            lower_builtin(function, *operands)(generate)


def _unary(function: Any, implementation: Callable[..., Any]) -> None:
    overload(function, OF_HELPERS, strict=False)(lambda x: implementation if x == _lanes else None)


def _shift_left(builder: Any, value: Any, bits: Any) -> Any:
    integers = ir.VectorType(ir.IntType(64), WIDTH)
    shifted = builder.shl(builder.bitcast(value, integers), builder.fptosi(bits, integers))
    return builder.bitcast(shifted, _VECTOR)


def _shift_right(builder: Any, value: Any, bits: Any) -> Any:
    """The leading bits of each value, read as a whole number."""
    integers = ir.VectorType(ir.IntType(64), WIDTH)
    shifted = builder.lshr(builder.bitcast(value, integers), builder.fptosi(bits, integers))
    return builder.sitofp(builder.trunc(shifted, ir.VectorType(_INT32, WIDTH)), _VECTOR)


_binary(lambda code, a, b: code.fadd(a, b, flags=_FUSE), operator.add, operator.iadd)
_binary(lambda code, a, b: code.fsub(a, b, flags=_FUSE), operator.sub)
_binary(lambda code, a, b: code.fmul(a, b, flags=_FUSE), operator.mul)
_binary(lambda code, a, b: code.fdiv(a, b), operator.truediv)
_binary(lambda code, a, b: code.select(code.fcmp_ordered("<", a, b), b, a), np.maximum)
_binary(lambda code, a, b: _call(code, "llvm.copysign.v8f64", _VECTOR, a, b), np.copysign)
_binary(_shift_left, operator.lshift)
_binary(_shift_right, operator.rshift)

_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(19, 0, -2))
_LOG2_HIGH, _LOG2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first times k is exact
_BIAS = 1023  # of a float's exponent
_ROUNDER = 1.5 * 2**52 + _BIAS  # Adding it leaves an integer, as an exponent, in the low bits.


@helper
def _polynomial(coefficients: tuple[float, ...], x: Lanes) -> Lanes:
    """An even number of them, the highest first. Two chains of products halve the wait."""
    square, odd, even = x * x, broadcast(coefficients[0]), broadcast(coefficients[1])
    for at in range(2, len(coefficients), 2):
        odd, even = odd * square + coefficients[at], even * square + coefficients[at + 1]
    return odd * x + even


def _exp(x: Lanes) -> Lanes:
    """exp(x) for x <= 0, as 2^k exp(rest). Below -709 it is 0."""
    x = np.maximum(x, -709.1)
    exponent = x * (1 / math.log(2)) + _ROUNDER
    k = exponent - _ROUNDER
    rest = x - k * _LOG2_HIGH - k * _LOG2_LOW
    return _polynomial(_EXP_SERIES, rest) * (exponent << 52)


def _log1p(x: Lanes) -> Lanes:
    """log(1 + x) for x >= 0, as k log(2) + 2 atanh(ratio), where 2^k is nearest to 1 + x."""
    biased = ((1.0 + x) * math.sqrt(2)) >> 52
    power = (biased + (_ROUNDER - _BIAS)) << 52
    ratio = (x - (power - 1.0)) / (x + (power + 1.0))
    return _polynomial(_ATANH_SERIES, ratio * ratio) * ratio + (biased - _BIAS) * math.log(2)


_unary(operator.neg, lambda x: x * -1.0)
_unary(np.abs, lambda x: np.copysign(x, 1.0))
_unary(np.exp, _exp)
_unary(np.log1p, _log1p)
