"""Small dense matrices, which are centred and scaled into a copy and need only NumPy."""

import numpy as np

from logitlab import threads
from logitlab.arrays import Array, Floats, Indices, Precision, slices
from logitlab.design.base import Design, UntiledDesign

# Below this many entries, importing Numba takes longer than its kernels save.
KERNEL_ENTRIES = 2_000_000
ROW_GRAM_COLUMNS = 2048
_TINY_SINGLE = np.float32(1e-20)


def array_design(values: Array, centre: Floats, scale: Floats, intercept: bool) -> Design:
    rows, columns = values.shape
    cells = np.empty((rows, columns + 1), order="F" if rows > 8 * columns else "C")
    np.subtract(values, centre, out=cells[:, :-1])
    cells[:, :-1] *= scale
    cells[:, -1] = intercept
    return ArrayDesign(cells)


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
        return coefs.dot((np.square(self.cells) if squared else self.cells).T)

    def transpose_times(self, weights: Floats) -> Floats:
        return weights.dot(self.cells)

    def moments(self, weights: Floats, count: int) -> Floats:
        sums = np.empty((count, len(weights), self.width))
        powers = self.cells
        for index in range(count):
            if index:
                powers = np.square(powers, out=None if index == 1 else powers)
            sums[index] = weights @ powers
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
