"""Products with all pairs of a row's non-zeros, which are never stored.

Rows are compressed, with sorted columns. The pair of columns j <= l has the place firsts[j] + l.
A tile of rows is walked one j at a time, so that j's coefficients stay in cache.
"""

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.kernels.compiler import helper, kernel
from logitlab.kernels.lanes import broadcast, load, store

_TILE = 512
# CSR's starts, columns and values; the rows to use; and `firsts`.
Rows = tuple[Indices, Array, Floats, Indices, Indices]


@kernel
def products(matrix: Rows, by_pair: Floats, by_row: Floats, transposed: bool) -> None:
    """by_row += Z @ by_pair or, `transposed`, by_pair += Z.T @ by_row, where Z holds the pairs.

    Both arrays are flat for one output, and have eight columns for more.
    """
    starts, columns, values, rows, firsts = matrix
    for tile in range(0, len(rows), _TILE):
        these = rows[tile : tile + _TILE]
        cursors, ends = starts[these].astype(np.uintp), starts[these + 1].astype(np.uintp)
        for column in range(len(firsts)):
            line = by_pair[firsts[column] :]
            for row in range(len(cursors)):
                first, last, place = cursors[row], ends[row], tile + row
                if first == last or columns[first] != column:
                    continue
                cursors[row] += np.uintp(1)
                if by_pair.ndim == 1:  # Numba decides this as it compiles.
                    if transposed:
                        weight = by_row[place] * values[first]
                        for at in range(first, last):
                            line[columns[at]] += weight * values[at]
                    else:
                        by_row[place] += values[first] * _dot(line, columns, values, first, last)
                elif transposed:
                    weights = load(by_row, (place, 0)) * values[first]
                    for at in range(first, last):
                        pair = (columns[at], 0)
                        store(line, pair, load(line, pair) + weights * values[at])
                else:
                    even = odd = broadcast(0.0)
                    for at in range(first, last):
                        even, odd = odd + load(line, (columns[at], 0)) * values[at], even
                    total = load(by_row, (place, 0)) + (even + odd) * values[first]
                    store(by_row, (place, 0), total)


@helper
def _dot(line: Floats, columns: Array, values: Floats, first: int, last: int) -> float:
    """A sparse dot product, unrolled four ways so that the additions overlap."""
    a = b = c = d = 0.0
    one, two, three, four = np.uintp(1), np.uintp(2), np.uintp(3), np.uintp(4)
    at = np.uintp(first)
    while at + four <= last:
        a += line[columns[at]] * values[at]
        b += line[columns[at + one]] * values[at + one]
        c += line[columns[at + two]] * values[at + two]
        d += line[columns[at + three]] * values[at + three]
        at += four
    for rest in range(at, np.uintp(last)):
        a += line[columns[rest]] * values[rest]
    return (a + b) + (c + d)
