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
from logitlab.kernels.tiles import add_dots, clear, padded

_TILE_ROWS = 256  # A tile of a few hundred columns then stays in the second-level cache.
_FACTORISE = "logitlab_dpotrf"
binding.add_symbol(_FACTORISE, get_cython_function_address("scipy.linalg.cython_lapack", "dpotrf"))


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


@intrinsic
def _dpotrf(_: Any, matrix: Any, count: Any) -> Any:
    """LAPACK's factorisation, called by a name so that the calling kernel can be cached."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, integer = context.make_array(matrix)(context, builder, arguments[0]), ir.IntType(32)
        size, stride = arguments[1], builder.extract_value(array.shape, 1)
        given = (
            ir.IntType(8)(ord("L")),
            builder.trunc(size, integer),
            builder.trunc(stride, integer),
        )
        slots = [cgutils.alloca_once_value(builder, one) for one in (*given, integer(0))]
        pointers = [*slots[:2], array.data, *slots[2:]]
        kind = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, _FACTORISE), pointers)
        return builder.load(slots[-1])

    return types.int32(matrix, types.int64), generate


@_loop
def cholesky(matrix: Any, count: Any) -> Any:
    return _dpotrf(matrix, count) == 0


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
    (width, rows), found = columns.shape, np.empty(len(places))
    for at in range(len(places)):
        found[at] = vectors.dot(slopes[places[at] // width], columns[places[at] % width], rows)
    return found


@_loop
def gram_of(columns: Any, places: Any, factors: Any, sign: Any) -> Any:
    (width, rows), count = columns.shape, len(places)
    lines = count + -count % 4
    tile, sums = padded(lines, min(rows, _TILE_ROWS)), padded(lines, lines)
    for start in range(0, rows, _TILE_ROWS):
        if start and rows - start < _TILE_ROWS:
            clear(tile)
        for line in range(count):
            own, column = tile[line], columns[places[line] % width, start:]
            scales = factors[places[line] // width * rows + start :]
            for row in range(min(rows - start, _TILE_ROWS)):
                own[row] = column[row] * scales[row]
        for last in range(4, lines + 1, 4):
            add_dots(tile[last - 4 : last], tile[:last], sums[last - 4 : last])
    found = np.empty((count, count))
    for line in range(count):
        for at in range(line + 1):
            found[line, at] = found[at, line] = sign * sums[line, at]
    return found
