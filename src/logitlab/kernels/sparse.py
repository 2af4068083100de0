"""Passes over compressed rows. Without `values` every entry is 1: the rows are category codes.

The last column, the intercept's, is not stored: it holds `constant`. Results are added to `out`.
"""

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.kernels.compiler import helper, kernel
from logitlab.kernels.lanes import WIDTH, load, prefetch, spread, store

_AHEAD = 12  # entries; a row of many coefficients comes from far away in memory


@helper
def _value(values: Floats | None, at: int | np.uintp) -> float:
    if values is None:
        return 1.0
    return values[at]


@helper
def _dot(first: int, last: int, columns: Array, values: Floats | None, vector: Floats) -> float:
    even = odd = 0.0  # two sums, so that each addition need not wait for the one before
    for pair in range((last - first) >> 1):
        at = np.uintp(first + 2 * pair)
        even += _value(values, at) * vector[columns[at]]
        odd += _value(values, at + np.uintp(1)) * vector[columns[at + np.uintp(1)]]
    if (last - first) & 1:
        even += _value(values, last - 1) * vector[columns[last - 1]]
    return even + odd


@helper
def _scatter(
    first: int, last: int, columns: Array, values: Floats | None, weight: float, out: Floats
) -> None:
    for at in range(np.uintp(first), np.uintp(last)):
        out[columns[at]] += weight * _value(values, at)


@kernel
def times(
    starts: Indices,
    columns: Array,
    values: Floats | None,
    rows: Indices,
    coefs: Floats,
    out: Floats,
) -> None:
    for position, row in enumerate(rows):
        out[position] += _dot(starts[row], starts[row + 1], columns, values, coefs)


@kernel
def transpose_times(
    starts: Indices,
    columns: Array,
    values: Floats | None,
    rows: Indices,
    weights: Floats,
    out: Floats,
) -> None:
    for position, row in enumerate(rows):
        if weights[position]:
            _scatter(starts[row], starts[row + 1], columns, values, weights[position], out)


@kernel
def gram_times(
    starts: Indices,
    columns: Array,
    values: Floats | None,
    rows: Indices,
    constant: float,
    weights: Floats,
    vector: Floats,
    out: Floats,
) -> None:
    """X.T @ diag(weights) @ X @ vector, reading each row once."""
    total = 0.0
    for position, row in enumerate(rows):
        if weights[position]:
            first, last = starts[row], starts[row + 1]
            margin = _dot(first, last, columns, values, vector) + constant * vector[-1]
            _scatter(first, last, columns, values, weights[position] * margin, out)
            total += weights[position] * margin
    out[-1] += constant * total


@kernel
def product_of_many(
    starts: Indices,
    columns: Array,
    values: Floats | None,
    rows: Indices,
    transposed: bool,
    by_column: Floats,
    by_row: Floats,
) -> None:
    """by_row += X @ by_column, or by_column += X.T @ by_row. Both are whole lanes wide."""
    for position, row in enumerate(rows):
        for lane in range(0, by_row.shape[1], WIDTH):
            own = load(by_row, (position, lane))
            for at in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
                later = columns[min(at + np.uintp(_AHEAD), np.uintp(len(columns) - 1))]
                prefetch(by_column, (later, lane))
                other, value = load(by_column, (columns[at], lane)), spread(_value(values, at))
                if transposed:
                    store(by_column, (columns[at], lane), other + value * own)
                else:
                    own += value * other
            store(by_row, (position, lane), own)


@kernel
def transpose(source: Floats, out: Floats) -> None:
    """out = source.T where they overlap, in blocks that stay in cache."""
    height, width = min(len(source), out.shape[1]), min(source.shape[1], len(out))
    for top in range(0, height, 32):
        for left in range(0, width, 32):
            for column in range(np.uintp(left), np.uintp(min(left + 32, width))):
                for row in range(np.uintp(top), np.uintp(min(top + 32, height))):
                    out[column, row] = source[row, column]


@kernel
def cross_gram(
    starts: Indices,
    columns: Array,
    values: Floats | None,
    rows: Indices,
    weights: Floats,
    places: Indices,
    out: Floats,
) -> None:
    """X.T @ diag(weights) @ X in some columns. `places` holds each one's in `out`, or else -1."""
    for position, row in enumerate(rows):
        first, last = np.uintp(starts[row]), np.uintp(starts[row + 1])
        for right in range(first, last):
            place = places[columns[right]]
            if place >= 0:
                weight = weights[position] * _value(values, right)
                for left in range(first, last):
                    out[columns[left], np.uintp(place)] += weight * _value(values, left)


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
