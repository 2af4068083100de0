"""A large dense matrix, left in the caller's memory and conditioned as the kernels read it."""

from collections.abc import Iterator

import numpy as np

from logitlab import threads
from logitlab.arrays import Array, Floats, Indices, Precision, slices
from logitlab.design.base import MANY_OUTPUTS, Design
from logitlab.design.dense import ROW_GRAM_COLUMNS, array_design
from logitlab.kernels import dense as kernels
from logitlab.kernels.tiles import Matrix
from logitlab.losses import Binomial, Local, Loss, Response

_NO_OFFSET = np.empty((0, 0))


def _read_only(values: Array) -> Array:
    # Numba compiles read-only arrays separately, so making all of them so spares a compilation.
    view = values.view()
    view.flags.writeable = False
    return view


class TiledDesign(Design):
    is_compiled = True

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self.takes_without_copy = matrix.values.strides[0] != matrix.values.itemsize
        self.rows, self.width = len(matrix.rows), matrix.values.shape[1] + 1

    @classmethod
    def over(cls, values: Array, centre: Floats, scale: Floats, intercept: bool) -> Design:
        rows = np.arange(len(values))
        return cls(Matrix(_read_only(values), rows, centre, scale, float(intercept)))

    def times(self, coefs: Floats, squared: bool = False) -> Floats:
        margins = np.empty((len(coefs), self.rows))
        if len(coefs) >= MANY_OUTPUTS and not squared:
            for rows, tile in self.dense_tiles(len(coefs)):
                np.matmul(coefs, tile.T, out=margins[:, rows])
            return margins
        kernels.times(self.matrix, np.ascontiguousarray(coefs), squared, margins)
        return margins

    def transpose_times(self, weights: Floats) -> Floats:
        if len(weights) < MANY_OUTPUTS:
            return super().transpose_times(weights)
        total = np.zeros((len(weights), self.width))
        for rows, tile in self.dense_tiles(len(weights)):
            total += weights[:, rows] @ tile
        return total

    def moments(self, weights: Floats, count: int) -> Floats:
        sums = np.empty((count, len(weights), self.width))
        kernels.moments(self.matrix, np.ascontiguousarray(weights), sums)
        return sums

    def take(self, rows: slice | Indices) -> Design:
        values, chosen = self.matrix.values, self.matrix.rows[rows]
        if not isinstance(rows, slice) and not self.takes_without_copy:
            # Scattered rows of a column-major matrix cost a cache line for each number read.
            values, chosen = _read_only(values.T.take(chosen, axis=1).T), np.arange(len(chosen))
        return TiledDesign(self.matrix._replace(values=values, rows=chosen))

    def columns(self, chosen: Indices) -> Design:
        if len(chosen) == self.width:
            return self
        values, rows, centre, scale, constant = self.matrix
        kept = chosen[:-1]
        copy = np.empty((self.rows, len(kept)), values.dtype)
        threads.ordered_map(
            lambda part: kernels.gather(values, rows[part], kept, copy[part]),
            slices(self.rows, max(64, 400_000 // len(chosen))),
        )
        make = TiledDesign.over if copy.size > 100_000 else array_design
        return make(copy, centre[kept], scale[kept], bool(constant))

    def scaled_rows(self, factors: Floats, precision: Precision) -> Array:
        return self._scaled_into(np.empty(self.rows * self.width, precision), factors)

    def _scaled_into(self, space: Array, factors: Floats) -> Array:
        values, rows, factors = self.matrix.values, self.matrix.rows, np.ascontiguousarray(factors)
        cells = space[: self.rows * self.width]
        if self.rows and values.strides[0] == values.itemsize and rows[-1] - rows[0] < self.rows:
            kernels.scaled_columns(self.matrix, factors, cells.reshape(self.width, -1))
            return cells.reshape(self.width, -1).T
        kernels.scaled_rows(self.matrix, factors, cells.reshape(-1, self.width))
        return cells.reshape(-1, self.width)

    def scaled_tiles(self, factors: Floats, precision: Precision, size: int) -> Iterator[Array]:
        # One buffer is reused, since on Dask's workers a new one costs more than the product.
        space = np.empty(min(size, self.rows) * self.width, precision)
        for rows in slices(self.rows, size):
            tile = TiledDesign(self.matrix._replace(rows=self.matrix.rows[rows]))
            yield tile._scaled_into(space, factors[rows])

    def row_gram(self, weights: Floats) -> Floats:
        values, rows, centre, scale, constant = self.matrix

        chosen = slice(None) if len(rows) == len(values) else rows  # A slice is read in its order.

        def part(columns: slice) -> Floats:
            scaled = np.subtract(values[:, columns][chosen], centre[columns])
            scaled *= scale[columns] * np.sqrt(weights[columns])
            return np.asarray(scaled @ scaled.T)

        total = threads.ordered_sum(part, slices(self.width - 1, ROW_GRAM_COLUMNS))
        return np.asarray(total + constant * weights[-1])

    def loss_and_gradient(
        self, loss: Loss, coefs: Floats, response: Response
    ) -> tuple[float, Floats, Local]:
        if loss.outputs >= MANY_OUTPUTS:
            return super().loss_and_gradient(loss, coefs, response)
        offset = _NO_OFFSET if response.offset is None else np.ascontiguousarray(response.offset)
        is_binary, given = isinstance(loss, Binomial), (response.weights[None], offset)
        signs = response.labels[None] if is_binary else None
        labels = None if is_binary else np.ascontiguousarray(response.labels, np.intp)
        margins, gradient = np.empty((loss.outputs, self.rows)), np.empty(coefs.shape)
        curvature = np.empty((int(is_binary), self.rows))
        coefs, found = np.ascontiguousarray(coefs), (margins, curvature, gradient)
        value = kernels.loss_pass(self.matrix, coefs, signs, labels, given, found)
        local = Local(margins, curvature) if is_binary else loss.state(margins, response)
        return value, gradient, local
