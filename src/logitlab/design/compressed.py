"""A large sparse matrix or table of codes, on the compiled kernels."""

import functools
from collections.abc import Callable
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

    def _parts(self) -> tuple[Indices, Array, Any, Indices]:
        return *self._matrix[:3], self._rows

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
        margins, coefs = np.empty((len(coefs), self.rows)), np.ascontiguousarray(coefs)
        given = self._parts(), self.constant, int(squared)
        if len(coefs) == 1:
            kernels.times(*given, coefs[0], margins[0])
        else:
            _by_eights(functools.partial(kernels.times_eight, *given), coefs, margins)
        return margins

    def moments(self, weights: Floats, count: int) -> Floats:
        sums, weights = np.zeros((count, len(weights), self.width)), np.ascontiguousarray(weights)
        distinct = 1 if self._matrix.values is None else count  # An indicator is its own square.
        if len(weights) > 1:
            for squarings in range(distinct):
                kernel = functools.partial(kernels.transpose_times_eight, self._parts(), squarings)
                _by_eights(kernel, weights, sums[squarings])
        elif distinct == 1:
            kernels.transpose_times(self._parts(), weights[0], sums[0, 0])
        else:
            by_column = np.zeros((self.width, 3))
            kernels.moments(self._parts(), weights[0], by_column)
            sums[:, 0] = by_column.T[:count]
        sums[distinct:] = sums[0]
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


def _by_eights(kernel: Callable[[Floats, Floats], None], factors: Floats, out: Floats) -> None:
    """Apply a kernel to each group of outputs that fills its lanes."""
    groups = slices(len(factors), WIDTH)
    threads.ordered_map(lambda group: kernel(factors[group], out[group]), groups)
