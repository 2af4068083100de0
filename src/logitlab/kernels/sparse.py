"""Passes over compressed rows. Without `values` every entry is 1: the rows are category codes.

The last column, the intercept's, is not stored: it holds `constant`. Results go into `out`, and
those that are sums over the rows need it to hold zeros.
"""

from typing import Any

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.kernels.compiler import helper, kernel
from logitlab.kernels.lanes import WIDTH, load, prefetch, store
from logitlab.kernels.tiles import padded

# CSR's starts, columns and values, and then the rows to use.
type Rows = tuple[Indices, Array, Floats | None, Indices]
_TILE_ROWS = 128  # Eight outputs of so many rows are transposed within the first-level cache.


@helper
def _value(values: Floats | None, at: Any) -> float:
    return 1.0 if values is None else values[at]


@helper
def _power(values: Floats | None, at: Any, squarings: int) -> float:
    value = _value(values, at)
    return value if squarings == 0 else value**2 if squarings == 1 else value**4


@helper
def _dot(
    first: int, last: int, columns: Array, values: Floats | None, vector: Floats, squarings: int
) -> float:
    total = 0.0
    for at in range(np.uintp(first), np.uintp(last)):
        total += vector[columns[at]] * _power(values, at, squarings)
    return total


@helper
def _scatter(
    first: int, last: int, columns: Array, values: Floats | None, weight: float, out: Floats
) -> None:
    for at in range(np.uintp(first), np.uintp(last)):
        out[columns[at]] += weight * _value(values, at)


@kernel
def times(matrix: Rows, constant: float, squarings: int, coefs: Floats, out: Floats) -> None:
    """Each entry is first squared so many times."""
    starts, columns, values, rows = matrix
    intercept = constant * coefs[-1]
    for position, row in enumerate(rows):
        first, last = starts[row], starts[row + 1]
        out[position] = _dot(first, last, columns, values, coefs, squarings) + intercept


@kernel
def transpose_times(matrix: Rows, weights: Floats, out: Floats) -> None:
    starts, columns, values, rows = matrix
    for position, row in enumerate(rows):
        if weights[position]:
            _scatter(starts[row], starts[row + 1], columns, values, weights[position], out)


@kernel
def moments(matrix: Rows, weights: Floats, out: Floats) -> None:
    """The sums of x, x^2 and x^4 in one read. `out` has a row for each column."""
    starts, columns, values, rows = matrix
    for position, row in enumerate(rows):
        weight = weights[position]
        for at in range(np.uintp(starts[row]), np.uintp(starts[row + (weight != 0)])):
            column, value = columns[at], _value(values, at)
            out[column, 0] += weight * value
            out[column, 1] += weight * value**2
            out[column, 2] += weight * value**4


@kernel
def gram_times(matrix: Rows, constant: float, weights: Floats, vector: Floats, out: Floats) -> None:
    """X.T @ diag(weights) @ X @ vector, reading each row once."""
    starts, columns, values, rows = matrix
    total = 0.0
    for position, row in enumerate(rows):
        if weights[position]:
            first, last = starts[row], starts[row + 1]
            margin = _dot(first, last, columns, values, vector, 0) + constant * vector[-1]
            _scatter(first, last, columns, values, weights[position] * margin, out)
            total += weights[position] * margin
    out[-1] += constant * total


@kernel
def times_eight(matrix: Rows, constant: float, squarings: int, coefs: Floats, out: Floats) -> None:
    """`times` for up to eight outputs, which lie side by side in one cache line for each column."""
    starts, columns, values, rows = matrix
    by_column, by_row = padded(coefs.shape[1], WIDTH), padded(_TILE_ROWS, WIDTH)
    _side_by_side(coefs, 0, coefs.shape[1], by_column)
    for start in range(0, len(rows), _TILE_ROWS):
        count = min(_TILE_ROWS, len(rows) - start)
        for position in range(count):
            row, total = rows[start + position], load(by_column, (len(by_column) - 1, 0)) * constant
            for at in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
                _look_ahead(by_column, columns, at)
                total += load(by_column, (columns[at], 0)) * _power(values, at, squarings)
            store(by_row, (position, 0), total)
        _apart(by_row, start, count, out)


@kernel
def transpose_times_eight(matrix: Rows, squarings: int, weights: Floats, out: Floats) -> None:
    starts, columns, values, rows = matrix
    by_column, by_row = padded(out.shape[1], WIDTH), padded(_TILE_ROWS, WIDTH)
    for start in range(0, len(rows), _TILE_ROWS):
        count = min(_TILE_ROWS, len(rows) - start)
        _side_by_side(weights, start, count, by_row)
        for position in range(count):
            row, weight = rows[start + position], load(by_row, (position, 0))
            for at in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
                _look_ahead(by_column, columns, at)
                index, value = (columns[at], 0), _power(values, at, squarings)
                store(by_column, index, load(by_column, index) + weight * value)
    _apart(by_column, 0, out.shape[1], out)


@helper
def _look_ahead(by_column: Floats, columns: Array, at: int) -> None:
    prefetch(by_column, (columns[min(np.uintp(at + 32), np.uintp(len(columns) - 1))], 0))


@helper
def _side_by_side(array: Floats, start: int, count: int, lanes: Floats) -> None:
    """Copy `count` columns of `array` to the rows of `lanes`."""
    for first in range(0, count, _TILE_ROWS):
        for lane in range(len(array)):
            for at in range(np.uintp(first), np.uintp(min(first + _TILE_ROWS, count))):
                lanes[at, lane] = array[lane, np.uintp(start) + at]


@helper
def _apart(lanes: Floats, start: int, count: int, out: Floats) -> None:
    """The inverse of `_side_by_side`."""
    for first in range(0, count, _TILE_ROWS):
        for lane in range(len(out)):
            for at in range(np.uintp(first), np.uintp(min(first + _TILE_ROWS, count))):
                out[lane, np.uintp(start) + at] = lanes[at, lane]


@kernel
def cross_gram(matrix: Rows, weights: Floats, places: Indices, out: Floats) -> None:
    """Some columns of X.T @ diag(weights) @ X. `places` has each one's column in `out`, or -1."""
    starts, columns, values, rows = matrix
    for position, row in enumerate(rows):
        first, last = np.uintp(starts[row]), np.uintp(starts[row + 1])
        for right in range(first, last):
            place = places[columns[right]]
            if place >= 0:
                weight = weights[position] * _value(values, right)
                for left in range(first, last):
                    out[columns[left], np.uintp(place)] += weight * _value(values, left)


@kernel
def half_gram(matrix: Rows, constant: float, weights: Floats, out: Floats) -> None:
    """X.T @ diag(weights) @ X is out + out.T, apart from the diagonal, which is out's own."""
    starts, columns, values, rows = matrix
    for position, row in enumerate(rows):
        if weights[position]:
            last = starts[row + 1]
            for at in range(starts[row], last):
                weight, line = weights[position] * _value(values, np.uintp(at)), out[columns[at]]
                _scatter(at, last, columns, values, weight, line)
                line[-1] += weight * constant
            out[-1, -1] += weights[position] * constant * constant


@kernel
def scaled_rows(matrix: Rows, factors: Floats, out: Floats) -> None:
    starts, columns, values, rows = matrix
    for position, row in enumerate(rows):
        _scatter(starts[row], starts[row + 1], columns, values, factors[position], out[position])


@kernel
def gather(
    matrix: Rows, places: Array, ends: Indices, out_columns: Array, out_values: Floats
) -> None:
    """Copy the columns whose new `places` are not -1. The outputs need room for one more entry."""
    starts, columns, values, rows = matrix
    count = np.uintp(0)
    for position, row in enumerate(rows):
        for at in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            place = places[columns[at]]  # writing every entry spares a branch
            out_columns[count], out_values[count] = place, _value(values, at)
            count += np.uintp(place >= 0)
        ends[position + 1] = count


@kernel
def has_repeats(starts: Indices, columns: Array, width: int) -> bool:
    """Whether some row holds a column twice. The columns need not be sorted."""
    seen_in = np.full(width, -1, np.int32)
    for row in range(len(starts) - 1):
        for at in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            if seen_in[columns[at]] == row:
                return True
            seen_in[columns[at]] = row
    return False


@kernel
def renumber(columns: Array, places: Array, out: Array) -> None:
    """Number the columns as they first appear. `places` starts at -1 and receives the numbers."""
    count = 0
    for at, column in enumerate(columns):
        if places[column] < 0:
            places[column] = count
            count += 1
        out[at] = places[column]
