"""Terms that are never held whole: they are made from the inputs, a tile of rows at a time."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from logitlab import threads
from logitlab.arrays import Array, Floats, Indices, Precision, slices
from logitlab.design.base import Design
from logitlab.design.dense import ROW_GRAM_COLUMNS, ArrayDesign, array_design
from logitlab.design.quadratic_form import QuadraticForm

_TILE_CELLS = 400_000


@dataclass(frozen=True)
class Expansion:
    """A matrix of terms that is not stored. `make` computes any part of it from the inputs."""

    inputs: Any  # dense or CSR
    make: Callable[[Any, Any], Floats]  # some terms of some inputs' rows
    width: int
    pairs: Indices | None = None  # each term's two columns, if the terms are a quadratic form

    @functools.cached_property
    def form(self) -> Any:
        """The `QuadraticForm`, whose products need no terms at all, or None."""
        return None if self.pairs is None else QuadraticForm(self.inputs, self.pairs)

    @property
    def shape(self) -> tuple[int, int]:
        return self.inputs.shape[0], self.width

    @property
    def size(self) -> int:
        return 0  # of the memory that it takes

    def cells(self, rows: Any, terms: Any = slice(None)) -> Floats:
        return self.make(self.inputs[rows], terms)

    def times(self, matrix: Floats) -> Expansion:
        def make(inputs: Any, terms: Any) -> Floats:
            return self.make(inputs, slice(None)) @ matrix[:, terms]

        return Expansion(self.inputs, make, matrix.shape[1])

    def held(self) -> Floats:
        """The whole matrix. It is made a few rows at a time, so that only the result is large."""
        matrix = np.empty(self.shape)

        def fill(rows: slice) -> None:
            matrix[rows] = self.cells(rows)

        threads.ordered_map(fill, slices(len(matrix), max(16, 100_000 // self.width)))
        return matrix


class ExpandedDesign(Design):
    takes_without_copy = is_implicit = True

    def __init__(
        self, terms: Expansion, rows: Indices, centre: Floats, scale: Floats, intercept: bool
    ) -> None:
        self._terms, self._rows = terms, rows
        self._centre, self._scale, self._intercept = centre, scale, intercept
        self.rows, self.width = len(rows), terms.width + 1

    @property
    def entries(self) -> int:
        return 10 * self.rows * self.width  # making a term costs about ten reads

    def _tiles(self, terms: Any = slice(None)) -> Iterator[tuple[slice, Design]]:
        centre, scale = self._centre[terms], self._scale[terms]
        width = len(centre) + self._terms.inputs.shape[1]
        for span in slices(self.rows, max(4, _TILE_CELLS // width)):
            cells = self._terms.cells(self._rows[span], terms)
            yield span, array_design(cells, centre, scale, self._intercept)

    def times(self, coefs: Floats, squared: bool = False) -> Floats:
        return np.hstack([tile.times(coefs, squared) for _, tile in self._tiles()])

    def moments(self, weights: Floats, count: int) -> Floats:
        sums = np.zeros((count, len(weights), self.width))
        for span, tile in self._tiles():
            sums += tile.moments(weights[:, span], count)
        return sums

    def take(self, rows: slice | Indices) -> Design:
        return type(self)(self._terms, self._rows[rows], self._centre, self._scale, self._intercept)

    def _held(self, terms: Any, factors: Floats, precision: Precision) -> Array:
        cells = np.empty((self.rows, len(self._centre[terms]) + 1), precision)
        for span, tile in self._tiles(terms):
            cells[span] = tile.scaled_rows(factors[span], precision)
        return cells

    def columns(self, chosen: Indices) -> Design:
        return ArrayDesign(self._held(chosen[:-1], np.ones(self.rows), np.float64))

    def scaled_rows(self, factors: Floats, precision: Precision) -> Array:
        return self._held(slice(None), factors, precision)

    def row_gram(self, weights: Floats) -> Floats:
        total = np.full((self.rows, self.rows), self._intercept * weights[-1])
        for terms in slices(self.width - 1, ROW_GRAM_COLUMNS):
            cells = self._held(terms, np.ones(self.rows), np.float64)[:, :-1]
            scaled = cells * np.sqrt(weights[terms])
            total += scaled @ scaled.T
        return total


class QuadraticDesign(ExpandedDesign):
    """Its terms are scaled but not centred, since the products come from `QuadraticForm`."""

    @property
    def entries(self) -> int:
        return int(self.rows * self._terms.form.entries) + 1

    def has_kernel(self, weights: Floats) -> bool:
        return self._terms.form.column_weights(weights[:-1] * np.square(self._scale)) is not None

    def row_gram(self, weights: Floats) -> Floats:
        form = self._terms.form
        if (by_column := form.column_weights(weights[:-1] * np.square(self._scale))) is None:
            return super().row_gram(weights)
        return form.kernel(self._rows, by_column) + self._intercept * weights[-1]

    def times(self, coefs: Floats, squared: bool = False) -> Floats:
        scaled = coefs[:, :-1] * (np.square(self._scale) if squared else self._scale)
        margins: Floats = self._terms.form.times(self._rows, 1 + squared, scaled)
        return margins + self._intercept * coefs[:, -1:]

    def moments(self, weights: Floats, count: int) -> Floats:
        sums, scale = np.empty((count, len(weights), self.width)), self._scale
        sums[:, :, -1] = self._intercept * weights.sum(axis=1)
        for index in range(count):
            scale = np.square(scale) if index else scale
            unscaled = self._terms.form.sums(self._rows, 2**index, weights)
            np.multiply(unscaled, scale, out=sums[index, :, :-1])
        return sums
