"""A tile: a few rows of a dense matrix, conditioned and converted to float64, held in cache.

Only `fill` knows the matrix's type and order. A tile lies as the matrix does, by row or by
column, and the two products swap their inner loops to suit. Tiles and the arrays that they
multiply are padded, so those loops have no remainders.
"""

from typing import NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.kernels.compiler import helper
from logitlab.kernels.lanes import WIDTH, broadcast, load, prefetch, store, total


class Matrix(NamedTuple):
    """(values[rows] - centre) * scale, and then a column that holds `constant`."""

    values: Array
    rows: Indices  # increasing
    centre: Floats
    scale: Floats
    constant: float


class Tile(NamedTuple):
    cells: Floats
    by_column: bool
    height: int  # rows of the matrix
    width: int  # its columns, padded


@helper
def padded(outputs: int, length: int) -> Floats:
    """Zeros in rows of whole cache lines."""
    length += -length % WIDTH
    flat = np.zeros(outputs * length + WIDTH)
    skip = (WIDTH - np.intp(flat.ctypes.data // 8 % WIDTH)) % WIDTH
    return flat[skip : skip + outputs * length].reshape((outputs, length))


@helper
def clear(array: Floats) -> None:
    for row in range(len(array)):
        for at in range(0, array.shape[1], WIDTH):
            store(array, (row, at), broadcast(0.0))


@helper
def copy(source: Array, source_start: int, target: Array, target_start: int, count: int) -> None:
    """Copy `count` columns, for the rows that both arrays have."""
    whole = count - count % WIDTH
    for row in range(min(len(source), len(target))):
        for at in range(0, whole, WIDTH):
            store(target, (row, target_start + at), load(source, (row, source_start + at)))
        for at in range(whole, count):
            target[row, target_start + at] = source[row, source_start + at]


@helper
def new_tile(matrix: Matrix) -> Tile:
    columns = matrix.values.shape[1]
    width = columns + WIDTH - columns % WIDTH
    if matrix.values.strides[1] == matrix.values.itemsize and columns >= WIDTH:
        height = WIDTH * max(1, 256 // width)  # for the first-level cache
        return Tile(padded(height, width), False, height, width)
    # The tile holds long runs of each column, as far as the cache allows.
    height = WIDTH * min(16, max(8192 // width, min(8, 300_000 // width), 1))
    return Tile(padded(width, height), True, height, width)


@helper
def fill(tile: Tile, matrix: Matrix, start: int) -> int:
    """Load the rows from `start` on, and return how many there were. The rest is stale."""
    values, rows, centre, scale, constant = matrix
    cells, columns = tile.cells, values.shape[1]
    count = min(tile.height, len(rows) - start)
    if not tile.by_column:
        for row in range(count):
            source, ahead = rows[start + row], rows[min(start + row + tile.height, len(rows) - 1)]
            for column in range(0, columns, WIDTH):
                at = min(column, columns - WIDTH)  # the last run overlaps the one before
                prefetch(values, (ahead, at))
                centred = load(values, (source, at)) - load(centre, (at,))
                store(cells, (row, at), centred * load(scale, (at,)))
            cells[row, columns] = constant
        return count
    first = rows[start]
    adjacent = values.strides[0] == values.itemsize and rows[start + count - 1] - first < count
    whole = count - count % WIDTH if adjacent else 0
    for column in range(columns):
        shift, factor = centre[column], scale[column]
        for row in range(0, whole, WIDTH):
            prefetch(values, (first + row, column + 4))
            store(cells, (column, row), (load(values, (first + row, column)) - shift) * factor)
        for row in range(whole, count):
            cells[column, row] = (values[rows[start + row], column] - shift) * factor
    for row in range(count):
        cells[columns, row] = constant
    return count


@helper
def square(tile: Tile) -> None:
    cells = tile.cells
    for line in range(len(cells)):
        for at in range(0, cells.shape[1], WIDTH):
            value = load(cells, (line, at))
            store(cells, (line, at), value * value)


@helper
def add_product(tile: Tile, transposed: bool, factors: Floats, out: Floats) -> None:
    """Add coefficients times rows to margins or, `transposed`, weights times rows to sums."""
    if tile.by_column == transposed:
        add_dots(factors, tile.cells, out)
    else:
        _add_combinations(factors, tile.cells, out)


@helper
def add_dots(factors: Floats, cells: Floats, out: Floats) -> None:
    """out += factors @ cells.T, in blocks of 2 x 4, or 1 x 4, that stay in registers."""
    for line in range(0, len(cells), 4):
        if len(factors) % 2:
            last = len(factors) - 1
            a0 = a1 = a2 = a3 = broadcast(0.0)
            for at in range(0, cells.shape[1], WIDTH):
                a = load(factors, (last, at))
                a0, a1 = a0 + a * load(cells, (line, at)), a1 + a * load(cells, (line + 1, at))
                a2, a3 = a2 + a * load(cells, (line + 2, at)), a3 + a * load(cells, (line + 3, at))
            for step, sums in enumerate((a0, a1, a2, a3)):
                out[last, line + step] += total(sums)
        for k in range(0, len(factors) - 1, 2):
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = broadcast(0.0)
            for at in range(0, cells.shape[1], WIDTH):
                a, b = load(factors, (k, at)), load(factors, (k + 1, at))
                x0, x1 = load(cells, (line, at)), load(cells, (line + 1, at))
                x2, x3 = load(cells, (line + 2, at)), load(cells, (line + 3, at))
                a0, a1, a2, a3 = a0 + a * x0, a1 + a * x1, a2 + a * x2, a3 + a * x3
                b0, b1, b2, b3 = b0 + b * x0, b1 + b * x1, b2 + b * x2, b3 + b * x3
            for step, (first, second) in enumerate(((a0, b0), (a1, b1), (a2, b2), (a3, b3))):
                out[k, line + step] += total(first)
                out[k + 1, line + step] += total(second)


@helper
def _add_combinations(factors: Floats, cells: Floats, out: Floats) -> None:
    """out += factors @ cells, in blocks of 2 x 4, or 1 x 4, that stay in registers."""
    for line in range(0, len(cells), 4):
        if len(factors) % 2:
            last = len(factors) - 1
            a0, a1 = factors[last, line], factors[last, line + 1]
            a2, a3 = factors[last, line + 2], factors[last, line + 3]
            for at in range(0, cells.shape[1], WIDTH):
                a = a0 * load(cells, (line, at)) + a1 * load(cells, (line + 1, at))
                b = a2 * load(cells, (line + 2, at)) + a3 * load(cells, (line + 3, at))
                store(out, (last, at), load(out, (last, at)) + a + b)
        for k in range(0, len(factors) - 1, 2):
            a0, a1 = factors[k, line], factors[k, line + 1]
            a2, a3 = factors[k, line + 2], factors[k, line + 3]
            b0, b1 = factors[k + 1, line], factors[k + 1, line + 1]
            b2, b3 = factors[k + 1, line + 2], factors[k + 1, line + 3]
            for at in range(0, cells.shape[1], WIDTH):
                x0, x1 = load(cells, (line, at)), load(cells, (line + 1, at))
                x2, x3 = load(cells, (line + 2, at)), load(cells, (line + 3, at))
                a, b = load(out, (k, at)), load(out, (k + 1, at))
                store(out, (k, at), a + a0 * x0 + a1 * x1 + a2 * x2 + a3 * x3)
                store(out, (k + 1, at), b + b0 * x0 + b1 * x1 + b2 * x2 + b3 * x3)
