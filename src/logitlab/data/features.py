"""The terms that a fit works in, and the way back from their coefficients to the user's units."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from logitlab import limits
from logitlab.arrays import Array, Floats, Indices
from logitlab.data import polynomial
from logitlab.data.conditioning import Statistics, column_statistics, largest_magnitude
from logitlab.data.polynomial import Polynomial, Rotation
from logitlab.errors import InputError

Standardize: TypeAlias = bool | Literal["shared"]

_LOSS_OF_DIGITS = 1e4  # what raw powers may lose before a fit turns to centred ones


class Expansion(NamedTuple):
    columns: Sequence[int]
    orders: Sequence[int]


class Features(NamedTuple):
    values: Array
    statistics: Statistics
    units: Floats  # the penalty sees each coefficient times this
    factors: Indices | None = None  # the user's polynomial terms
    rotation: Rotation | None = None

    def basis(self, inputs: int) -> Polynomial | None:
        """The polynomial that a model predicts with."""
        if self.rotation is not None:
            return self.rotation.basis
        if self.factors is None:
            return None
        return Polynomial(self.factors, np.zeros(inputs), np.ones(inputs))


def features(
    values: Array,
    statistics: Statistics,
    weights: Floats,
    expansion: Expansion | None,
    standardize: Standardize,
    intercept: bool,
) -> Features:
    """`statistics` are those of `values`."""
    magnitude = largest_magnitude(values, weights) if standardize == "shared" else 1.0

    def units(of: Statistics, degrees: Array) -> Floats:
        if standardize is True:
            return np.where(of.deviation > 0, of.deviation, 1.0)
        return np.asarray(magnitude**degrees)

    rows, inputs = values.shape
    if expansion is None:
        return Features(values, statistics, units(statistics, np.ones(inputs)))

    count = polynomial.term_count(inputs, len(expansion.columns), expansion.orders)
    _require_memory(count, rows + 100)
    factors = polynomial.terms(inputs, *expansion)
    raw = Polynomial(factors, np.zeros(inputs), np.ones(inputs))
    expanded = polynomial.materialise(values, raw.of, count)
    of_terms = column_statistics(expanded, weights)
    if not np.isfinite(of_terms.deviation).all():
        raise InputError(f"Terms of degree {factors.shape[1]} overflow. Use smaller units.")
    term_units = units(of_terms, (factors >= 0).sum(axis=1))

    # A constant column keeps a spread, so that no raw term is a multiple of another here.
    varies = statistics.deviation > 0
    spread = np.where(varies, statistics.deviation, np.abs(statistics.typical) + ~varies)
    distance = (np.abs(statistics.typical) / spread)[list(expansion.columns)].max()
    if (1 + distance) ** factors.shape[1] < _LOSS_OF_DIGITS:
        return Features(expanded, of_terms, term_units, factors)
    del expanded

    every_order = range(1, factors.shape[1] + 1)
    size = polynomial.term_count(inputs, len(expansion.columns), every_order)
    _require_memory(size, rows + 6 * count)
    lower = polynomial.terms(inputs, expansion.columns, every_order)
    basis = Polynomial(np.vstack([np.full_like(lower[:1], -1), lower]), statistics.typical, spread)
    useful = (of_terms.deviation > 0) | (not intercept)
    rotation = polynomial.rotation(factors, basis, term_units, useful, intercept)
    rotated = polynomial.materialise(
        values, lambda part: basis.of(part) @ rotation.mixing, len(rotation.units)
    )
    return Features(rotated, column_statistics(rotated, weights), rotation.units, factors, rotation)


def _require_memory(terms: int, length: int) -> None:
    limits.require_memory(
        8.0 * terms * length,
        f"The polynomial expansion has {terms:,} terms, and",
        "Lower the degree, or name fewer columns in expand.",
    )
