"""The interface that every kind of storage implements."""

import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from logitlab.arrays import Array, Floats, Indices, Precision, slices
from logitlab.losses import Local, Loss, Response

LEAST_TILE = 1024
# From so many outputs on, a dense pass is a matrix product, at which BLAS beats the kernels.
MANY_OUTPUTS = 16
_CACHED_CELLS = 150_000  # of one tile's margins, or of its rows
GRAM_RATE, GRAM_MARGIN = 90, 100  # products in a nanosecond; a row's copy costs so many columns


def dense_gram_work(width: int) -> float:
    """What a dense row adds to the time of a float64 Gram matrix, in rough nanoseconds."""
    return width * (width + GRAM_MARGIN) / GRAM_RATE


def tile_height(width: int) -> int:
    """Rows in one tile of a Gram product: few enough for the cache, but no fewer than columns."""
    return max(LEAST_TILE, min(2 * width, 4096), 200_000 // width)


class Design(ABC):
    """A centred and scaled matrix X of shape (rows, width). Its last column is the intercept's."""

    rows: int
    width: int
    takes_without_copy = False  # whether `take` of scattered rows copies nothing
    is_compiled = False  # whether it runs on Numba, which is then there for the loss too
    is_implicit = False  # whether its rows are made anew for each Gram matrix
    is_approximate = False  # whether its products lose digits, so that a fit on it is only a start
    rounding = 1e-11  # Values of a loss that are closer than this share cannot be told apart.
    exclusive = slice(0, 0)  # columns of which no row has two, such as a category's levels

    @property
    def entries(self) -> int:
        """How many numbers one product reads."""
        return self.rows * self.width

    @property
    def gram_work(self) -> float:
        """What one row adds to the time of a float64 Gram matrix, in rough nanoseconds."""
        return dense_gram_work(self.width)

    @abstractmethod
    def times(self, coefs: Floats, squared: bool = False) -> Floats:
        """coefs @ X.T, or the same for X**2, of shape (outputs, rows)."""

    @abstractmethod
    def moments(self, weights: Floats, count: int) -> Floats:
        """The first `count` of weights @ X, weights @ X**2 and weights @ X**4, stacked."""

    @abstractmethod
    def take(self, rows: slice | Indices) -> Design:
        """These rows, which are in increasing order."""

    @abstractmethod
    def columns(self, chosen: Indices) -> Design:
        """A copy of these columns, which are in increasing order and include the last."""

    def dense_columns(self) -> Floats:
        """X.T as a dense array, in which each column's cells are adjacent."""
        return np.ascontiguousarray(self.scaled_rows(np.ones(self.rows), np.float64).T)

    @abstractmethod
    def scaled_rows(self, factors: Floats, precision: Precision) -> Array:
        """diag(factors) @ X as a dense array. Callers take a few rows first."""

    @abstractmethod
    def row_gram(self, weights: Floats) -> Floats:
        """X @ diag(weights) @ X.T, for weights that are not negative."""

    def has_kernel(self, weights: Floats) -> bool:
        """Whether `row_gram` with these weights costs far less than the terms would suggest."""
        return False

    def transpose_times(self, weights: Floats) -> Floats:
        """weights @ X, of shape (outputs, width)."""
        return np.asarray(self.moments(weights, 1)[0])

    def scaled_tiles(self, factors: Floats, precision: Precision, size: int) -> Iterator[Array]:
        """`scaled_rows`, `size` rows at a time. Each may overwrite the last."""
        for rows in slices(self.rows, size):
            yield self.take(rows).scaled_rows(factors[rows], precision)

    def gram(self, weights: Floats, precision: Precision, columns: Indices | None = None) -> Array:
        """X.T @ diag(weights) @ X, for weights that are not negative, in these columns or all."""

        def product(scaled: Array) -> Array:
            if columns is not None:
                by_row = scaled.flags.c_contiguous
                scaled = scaled.take(columns, axis=1, mode="clip") if by_row else scaled[:, columns]
            return scaled.T.dot(scaled)

        size = tile_height(self.width)
        if self.rows <= size:
            return product(self.scaled_rows(np.sqrt(weights), precision))
        tiles = self.scaled_tiles(np.sqrt(weights), precision, size)
        return functools.reduce(operator.iadd, map(product, tiles))

    def cross_gram(self, weights: Floats, columns: Indices) -> Floats:
        """These columns of the Gram matrix. They must be in increasing order."""
        return self.gram(weights, np.float64)[:, columns]

    def margins(self, coefs: Floats, response: Response) -> Floats:
        margins = self.times(coefs)
        if response.offset is not None:
            margins += response.offset
        return margins

    def loss_and_gradient(
        self, loss: Loss, coefs: Floats, response: Response
    ) -> tuple[float, Floats, Local]:
        """The loss, its gradient and each row's state. A design may do it in one read of X."""
        value, slope, local = loss.evaluate(self.margins(coefs, response), response)
        return value, self.transpose_times(slope), local

    def hessian_times(self, loss: Loss, vector: Floats, response: Response, local: Local) -> Floats:
        """The loss's Hessian times `vector`. A design may fuse this too."""
        return self.transpose_times(loss.hessian_times(self.times(vector), response, local))

    def dense_tiles(self, outputs: int) -> Iterator[tuple[slice, Array]]:
        """Runs of rows with their cells, so few that they and their margins stay in the cache."""
        size = max(64, _CACHED_CELLS // max(outputs, self.width // 2))
        tiles = self.scaled_tiles(np.ones(self.rows), np.float64, size)
        return zip(slices(self.rows, size), tiles, strict=True)


class UntiledDesign(Design):
    """A design whose Gram matrix comes from its stored entries, never from dense rows."""

    @abstractmethod
    def cross_gram(self, weights: Floats, columns: Indices) -> Floats: ...

    def gram(self, weights: Floats, precision: Precision, columns: Indices | None = None) -> Array:
        if columns is None:
            return self.cross_gram(weights, np.arange(self.width))
        return self.cross_gram(weights, columns)[columns]
