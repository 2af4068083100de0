"""Small dense matrices, which are centred and scaled into a copy and need only NumPy."""

import numpy as np

from logitlab import threads
from logitlab.arrays import Array, Floats, Indices, Precision, slices
from logitlab.design.base import Design, UntiledDesign

# Below this many entries, importing Numba takes longer than its kernels save.
KERNEL_ENTRIES = 2_000_000
ROW_GRAM_COLUMNS = 2048
_NARROW = 100  # columns
# A wide lasso's few columns are cheaper to gather than all of them are to read.
_WIDE, _SPARSE_SHARE = 2_000, 0.05
CACHED_CELLS = 50_000
_TINY_SINGLE = np.float32(1e-20)


def array_design(values: Array, centre: Floats, scale: Floats, intercept: bool) -> Design:
    rows, columns = values.shape
    # Products with a narrow matrix are faster if it lies by column. A wide one is left as it lies.
    is_by_column = values.strides[0] == values.itemsize
    by_column = is_by_column or columns < min(_NARROW, rows)
    cells = np.empty((rows, columns + 1), order="F" if by_column else "C")
    if is_by_column:
        for span in slices(columns, CACHED_CELLS // max(1, rows)):
            _condition(values[:, span], centre[span], scale[span], cells[:, span])
    else:
        for span in slices(rows, CACHED_CELLS // max(1, columns)):
            _condition(values[span], centre, scale, cells[span, :-1])
    cells[:, -1] = intercept
    return ArrayDesign(cells)


def _condition(values: Array, centre: Floats, scale: Floats, out: Floats) -> None:
    out[:] = values  # NumPy converts and transposes faster by themselves than within arithmetic.
    out -= centre
    out *= scale


def dense_if_faster(design: Design) -> Design:
    """A small sparse design as a dense array, where products with that are faster."""
    cells = design.rows * design.width
    faster = cells * (design.width + 20) < 1e7 or cells < min(2 * design.entries, KERNEL_ENTRIES)
    if isinstance(design, UntiledDesign) and faster and not design.is_compiled:
        return ArrayDesign(design.scaled_rows(np.ones(design.rows), np.float64))
    return design


class ArrayDesign(Design):
    def __init__(self, cells: Array) -> None:
        self.cells = cells
        self.rows, self.width = cells.shape

    def times(self, coefs: Floats, squared: bool = False) -> Floats:
        cells = self.cells
        if self.width > _WIDE and _SPARSE_SHARE * self.width > np.count_nonzero(coefs):
            used = np.flatnonzero(coefs.any(axis=0))
            cells, coefs = cells[:, used], coefs[:, used]
        return coefs @ (np.square(cells) if squared else cells).T

    def transpose_times(self, weights: Floats) -> Floats:
        return weights @ self.cells  # Unlike `dot`, this reads a slice of the rows without a copy.

    def moments(self, weights: Floats, count: int) -> Floats:
        if count == 1:
            return (weights @ self.cells)[None].astype(np.float64, copy=False)
        sums, everything = np.zeros((count, len(weights), self.width)), slice(None)
        by_row = self.cells.flags.c_contiguous
        lines, length = self.cells.shape if by_row else self.cells.shape[::-1]
        for span in slices(lines, CACHED_CELLS // max(1, length)):  # The powers stay in the cache.
            rows, columns = (span, everything) if by_row else (everything, span)
            powers = self.cells[rows, columns]
            for index in range(count):
                powers = powers * powers if index else powers
                sums[index, :, columns] += weights[:, rows] @ powers
        return sums

    def take(self, rows: slice | Indices) -> Design:
        return type(self)(self.cells[rows])

    def columns(self, chosen: Indices) -> Design:
        if len(chosen) == self.width:
            return self
        by_row = self.cells.flags.c_contiguous
        return ArrayDesign(self.cells.take(chosen, axis=1) if by_row else self.cells[:, chosen])

    def dense_columns(self) -> Floats:
        return np.ascontiguousarray(self.cells.T, np.float64)

    def scaled_rows(self, factors: Floats, precision: Precision) -> Array:
        return np.multiply(self.cells, factors[:, None], out=np.empty_like(self.cells, precision))

    def row_gram(self, weights: Floats) -> Floats:
        def part(columns: slice) -> Floats:
            scaled = self.cells[:, columns] * np.sqrt(weights[columns])
            return scaled @ scaled.T

        return threads.ordered_sum(part, slices(self.width, ROW_GRAM_COLUMNS))


class SingleDesign(ArrayDesign):
    """Its cells and its products are in single precision, which takes half the time."""

    is_approximate, rounding = True, 1e-6

    def times(self, coefs: Floats, squared: bool = False) -> Floats:
        return super().times(_single(coefs), squared).astype(np.float64)

    def transpose_times(self, weights: Floats) -> Floats:
        return super().transpose_times(_single(weights)).astype(np.float64)

    def moments(self, weights: Floats, count: int) -> Floats:
        return super().moments(_single(weights), count)


def _single(values: Floats) -> Array:
    """Adding and removing a tiny number turns subnormal values, which are slow, into 0."""
    single = values.astype(np.float32)
    single += _TINY_SINGLE
    single -= _TINY_SINGLE
    return single
