"""A large sparse matrix or table of codes, on the compiled kernels."""

from typing import Any

import numpy as np

from logitlab import threads
from logitlab.arrays import Array, Floats, Indices, Precision, slices
from logitlab.design.base import Design
from logitlab.design.sparse import Compressed, SparseDesign
from logitlab.kernels import sparse as kernels
from logitlab.kernels.lanes import WIDTH
from logitlab.losses import Binomial, Local, Loss, Response


class CompressedDesign(SparseDesign):
    takes_without_copy = is_compiled = True

    def __init__(
        self, matrix: Compressed, rows: Indices, constant: float, exclusive: slice
    ) -> None:
        self._matrix, self._rows = matrix, rows
        self.rows, self.width = len(rows), matrix.width + 1
        self.stored = len(matrix.columns) * len(rows) // max(1, len(matrix.starts) - 1)
        self.constant, self.exclusive = constant, exclusive

    def _parts(self, power: int = 1) -> tuple[Indices, Array, Any, Indices]:
        starts, columns, values, *_ = self._matrix
        if power == 1 or values is None:
            return starts, columns, values, self._rows
        first, last = starts[self._rows[0]], starts[self._rows[-1] + 1]
        powers = np.empty_like(values)  # only the span of these rows is ever touched
        span = np.square(values[first:last], out=powers[first:last])
        if power == 4:
            np.square(span, out=span)
        return starts, columns, powers, self._rows

    def csr(self) -> Any:
        whole = self._matrix.as_scipy()
        return whole if self.rows == whole.shape[0] else whole[self._rows]

    def take(self, rows: slice | Indices) -> Design:
        return CompressedDesign(self._matrix, self._rows[rows], self.constant, self.exclusive)

    def columns(self, chosen: Indices) -> Design:
        if len(chosen) == self.width:
            return self
        places = np.full(self.width, -1, np.int32)
        places[chosen[:-1]] = np.arange(len(chosen) - 1)
        # NumPy allocates the copy, since it gets huge pages.
        starts = self._matrix.starts
        size = int((starts[self._rows + 1] - starts[self._rows]).sum()) + 1
        ends = np.zeros(self.rows + 1, np.intp)
        columns, values = np.empty(size, np.uint32), np.empty(size)
        kernels.gather(self._parts(), places, ends, columns, values)
        matrix = Compressed(ends, columns[: ends[-1]], values[: ends[-1]], len(chosen) - 1)
        return CompressedDesign(matrix, np.arange(self.rows), self.constant, slice(0, 0))

    def times(self, coefs: Floats, squared: bool = False) -> Floats:
        margins, matrix = np.empty((len(coefs), self.rows)), self._parts(1 + squared)
        _apply(kernels.times, kernels.times_eight, (matrix, self.constant), coefs, margins)
        return margins

    def moments(self, weights: Floats, count: int) -> Floats:
        sums = np.zeros((count, len(weights), self.width))
        if count > 1 and len(weights) == 1 and self._matrix.values is not None:
            by_column = np.zeros((self.width, 3))
            kernels.moments(self._parts(), np.ascontiguousarray(weights[0]), by_column)
            sums[:, 0] = by_column.T[:count]
        else:
            both = kernels.transpose_times, kernels.transpose_times_eight
            for index in range(count if self.rows else 0):
                if index and self._matrix.values is None:
                    sums[index] = sums[0]
                else:
                    _apply(*both, (self._parts(2**index),), weights, sums[index])
        sums[:, :, -1] = self.constant * weights.sum(axis=1)
        return sums

    def scaled_rows(self, factors: Floats, precision: Precision) -> Array:
        cells = np.zeros((self.rows, self.width))
        kernels.scaled_rows(self._parts(), np.ascontiguousarray(factors), cells)
        cells[:, -1] = self.constant * factors
        return cells.astype(precision, copy=False)

    def stored_cross_gram(self, weights: Floats, columns: Indices, out: Floats) -> None:
        places = np.full(self.width, -1)
        places[columns] = np.arange(len(columns))
        kernels.cross_gram(self._parts(), np.ascontiguousarray(weights), places, out)

    def gram(self, weights: Floats, precision: Precision, columns: Indices | None = None) -> Array:
        if columns is not None:
            return super().gram(weights, precision, columns)
        half = np.zeros((self.width, self.width))
        kernels.half_gram(self._parts(), self.constant, np.ascontiguousarray(weights), half)
        whole = half + half.T
        np.fill_diagonal(whole, half.diagonal())
        return whole

    def hessian_times(self, loss: Loss, vector: Floats, response: Response, local: Local) -> Floats:
        if not isinstance(loss, Binomial):
            return super().hessian_times(loss, vector, response, local)
        product = np.zeros((1, self.width))
        kernels.gram_times(self._parts(), self.constant, local.curvature[0], vector[0], product[0])
        return product


def _apply(
    to_one: Any, to_eight: Any, given: tuple[Any, ...], factors: Floats, out: Floats
) -> None:
    factors = np.ascontiguousarray(factors)
    if len(factors) == 1:
        to_one(*given, factors[0], out[0])
    else:
        groups = slices(len(factors), WIDTH)
        threads.ordered_map(lambda group: to_eight(*given, factors[group], out[group]), groups)
