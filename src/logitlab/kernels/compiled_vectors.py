"""The loops that stand in for `kernels.vectors` in compiled code."""

import math
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from logitlab.kernels import vectors
from logitlab.kernels.compiler import stand_in

_TILE_ROWS = 256  # A tile of a few hundred columns then stays in the second-level cache.
_LOWER, _PLAIN, _TRANSPOSED = map(np.uint8, b"LNT")


def _fortran(library: str, name: str) -> Any:
    """A routine of BLAS or LAPACK, which takes a tuple of arrays, numbers and letters.

    It is called by a name, and not by its address, so that the calling kernel can be cached.
    """
    symbol = f"logitlab_{name}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def pointer(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Integer) and kind.bitwidth > 32:
                value = builder.trunc(value, ir.IntType(32))
            return cgutils.alloca_once_value(builder, value)

        values = cgutils.unpack_tuple(builder, arguments[0])
        pointers = list(map(pointer, signature.args[0], values, strict=True))
        kind = ir.FunctionType(ir.VoidType(), [one.type for one in pointers])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), pointers)

    return intrinsic(lambda _, given: (types.void(given), generate))


# They see each of our matrices as its transpose.
_dpotrf = _fortran("lapack", "dpotrf")
_dsyrk, _dgemm = _fortran("blas", "dsyrk"), _fortran("blas", "dgemm")


def _loop(function: Any) -> Any:
    stand_in(getattr(vectors, function.__name__), function, fastmath={"reassoc", "contract"})
    return function


@_loop
def dot(left: Any, right: Any, count: Any) -> Any:
    total = 0.0
    for at in range(np.uintp(count)):
        total += left[at] * right[at]
    return total


@_loop
def add_multiple(total: Any, factor: Any, vector: Any, count: Any) -> Any:
    for at in range(np.uintp(count)):
        total[at] += factor * vector[at]


@_loop
def plus(vector: Any, factor: Any, other: Any) -> Any:
    found = np.empty(len(vector))
    for at in range(len(vector)):
        found[at] = vector[at] + factor * other[at]
    return found


@_loop
def scaled(vector: Any, factor: Any) -> Any:
    found = np.empty(len(vector))
    for at in range(len(vector)):
        found[at] = factor * vector[at]
    return found


@_loop
def copied(vector: Any) -> Any:
    return vectors.scaled(vector, 1.0)


@_loop
def product(left: Any, right: Any) -> Any:
    found = np.empty(len(left))
    for at in range(len(left)):
        found[at] = left[at] * right[at]
    return found


@_loop
def roots(vector: Any) -> Any:
    found = np.empty(len(vector))
    for at in range(len(vector)):
        found[at] = math.sqrt(vector[at])
    return found


@_loop
def taken(vector: Any, places: Any) -> Any:
    found = np.empty(len(places), vector.dtype)
    for at in range(len(places)):
        found[at] = vector[places[at]]
    return found


@_loop
def put(target: Any, places: Any, values: Any) -> Any:
    for at in range(len(places)):
        target[places[at]] = values[at]


@_loop
def assign(target: Any, values: Any) -> Any:
    for at in range(len(target)):
        target[at] = values[at]


@_loop
def diagonal(matrix: Any) -> Any:
    found = np.empty(len(matrix))
    for at in range(len(matrix)):
        found[at] = matrix[at, at]
    return found


@_loop
def block_norms(starts: Any, vector: Any) -> Any:
    found = np.empty(len(starts) - 1)
    for block in range(len(found)):
        first, last = starts[block], starts[block + 1]
        found[block] = abs(vector[first])
        if last > first + 1:
            found[block] = math.sqrt(vectors.dot(vector[first:], vector[first:], last - first))
    return found


@_loop
def add_product(total: Any, vector: Any, matrix: Any) -> Any:
    for at in range(len(vector)):
        if vector[at] != 0:
            vectors.add_multiple(total, vector[at], matrix[at], len(total))


@_loop
def put_block(target: Any, members: Any, block: Any) -> Any:
    for row in range(len(members)):
        for at in range(len(members)):
            target[members[row], members[at]] = block[row, at]


@_loop
def take_block(matrix: Any, members: Any, extra: Any, out: Any) -> Any:
    for row in range(len(members)):
        source = matrix[members[row]]
        for at in range(row, len(members)):  # A factorisation reads only the upper triangle.
            out[row, at] = source[np.uintp(members[at])]
        out[row, row] += extra[members[row]]


@_loop
def cholesky(matrix: Any, count: Any) -> Any:
    failed = np.empty(1, np.int32)
    _dpotrf((_LOWER, count, matrix, matrix.shape[1], failed))
    return failed[0] == 0


@_loop
def forward(factor: Any, vector: Any, count: Any) -> Any:
    for place in range(count):
        vector[place] /= factor[place, place]
        if abs(vector[place]) > 0:
            rest, row = count - place - 1, factor[place, place + 1 :]
            vectors.add_multiple(vector[place + 1 :], -vector[place], row, rest)


@_loop
def backward(factor: Any, vector: Any, count: Any) -> Any:
    for place in range(count - 1, -1, -1):
        known = vectors.dot(factor[place, place + 1 :], vector[place + 1 :], count - place - 1)
        vector[place] = (vector[place] - known) / factor[place, place]


@_loop
def close_up(matrix: Any, gone: Any, count: Any) -> Any:
    for row in range(gone):
        for place in range(gone, count - 1):
            matrix[row, place] = matrix[row, place + 1]


@_loop
def rotate(upper: Any, lower: Any, cosine: Any, sine: Any, count: Any) -> Any:
    ahead, beneath = upper[1:], lower[1:]
    for at in range(np.uintp(count)):
        first, second = ahead[at], beneath[at]
        upper[at], beneath[at] = cosine * first + sine * second, cosine * second - sine * first


@_loop
def margins_of(columns: Any, places: Any, coefs: Any, offset: Any) -> Any:
    (width, rows), found = columns.shape, np.empty(offset.shape)
    for output in range(len(offset)):
        vectors.assign(found[output], offset[output])
    for at in range(len(coefs)):
        if coefs[at] != 0:
            output, term = places[at] // width, places[at] % width
            vectors.add_multiple(found[output], coefs[at], columns[term], rows)
    return found


@_loop
def gradient_of(columns: Any, places: Any, slopes: Any) -> Any:
    (width, rows), outputs = columns.shape, len(slopes)
    found = np.empty(outputs * width)
    if outputs == 1:  # A matrix product would first copy the columns.
        for term in range(width):
            found[term] = vectors.dot(slopes[0], columns[term], rows)
    else:
        left, right = (columns, rows), (slopes, rows)
        shape = _TRANSPOSED, _PLAIN, width, outputs, rows
        _dgemm((*shape, 1.0, *left, *right, 0.0, found, width))
    return vectors.taken(found, places)


@_loop
def gram_of(columns: Any, places: Any, factors: Any, sign: Any) -> Any:
    (width, rows), count = columns.shape, len(places)
    tile, found = np.empty((count, min(rows, _TILE_ROWS))), np.zeros((count, count))
    for start in range(0, rows if count else 0, _TILE_ROWS):
        height = min(rows - start, _TILE_ROWS)
        for line in range(count):
            own, column = tile[line], columns[places[line] % width, start:]
            scales = factors[places[line] // width * rows + start :]
            for row in range(height):
                own[row] = column[row] * scales[row]
        _dsyrk((_LOWER, _TRANSPOSED, count, height, sign, tile, tile.shape[1], 1.0, found, count))
    for line in range(count):
        for at in range(line):
            found[line, at] = found[at, line]
    return found
