"""The terms that a fit works in: numbers or their polynomial, and then indicators."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from logitlab import limits
from logitlab.arrays import Array, Floats, Indices
from logitlab.design.expanded import Expansion
from logitlab.design.sparse import Compressed, by_first_use, origins
from logitlab.errors import InputError
from logitlab.penalty import Standardize
from logitlab.table.schema import Encoded
from logitlab.terms import polynomial
from logitlab.terms.formula import Formula
from logitlab.terms.polynomial import Polynomial, Rotation
from logitlab.training.statistics import (
    Statistics,
    column_statistics,
    indicator_statistics,
    largest_magnitude,
)

QUADRATIC_CELLS, HELD_CELLS = 20_000_000, 250_000_000  # the most that are expanded and held
_LOSS_OF_DIGITS = 1e4  # what raw powers may lose before a fit turns to centred ones


class Shrinkage(NamedTuple):
    """The penalty's form, for any lam."""

    l1_ratio: float = 0.0
    groups: Indices | None = None  # each term's
    weights: Floats | None = None  # each term's, or its group's


class Recipe(NamedTuple):
    """Which terms to make, and which of their coefficients the penalty sees."""

    expanded: Sequence[int]  # the numeric columns that have polynomial terms
    orders: Sequence[int]
    standardize: Standardize
    intercept: bool
    shrinkage: Shrinkage = Shrinkage()
    may_rotate: bool = True  # false where the raw terms themselves matter
    formula: Formula | None = None

    @property
    def expands(self) -> bool:
        return bool(self.expanded) and max(self.orders) > 1

    def factors(self, inputs: int, rows: int = 0) -> Indices:
        """The polynomial terms, once it is clear that their coefficients, and `rows`, would fit."""
        count = polynomial.term_count(inputs, len(self.expanded), self.orders)
        require_room_for_terms(count, rows + 30)
        return polynomial.terms(inputs, self.expanded, self.orders)


class Features(NamedTuple):
    values: Any  # the numeric terms, dense, CSR or an `Expansion`
    statistics: Statistics  # of all terms
    units: Floats  # the penalty sees each coefficient times this
    spread: Floats  # the standard deviation of each of the user's terms
    factors: Indices | None = None  # the user's polynomial terms
    basis: Polynomial | Formula | None = None  # what a model predicts with
    rotation: Rotation | None = None
    indicators: Compressed | None = None
    sizes: Sequence[int] = ()  # how many of them each category has
    shrinkage: Shrinkage = Shrinkage()  # in the order of `values`
    places: Array | None = None  # where each input is in `values`, if `by_first_use` moved them

    @property
    def is_formula(self) -> bool:
        return isinstance(self.basis, Formula)

    @property
    def is_level(self) -> Array:
        """Which terms are indicators, which the penalty never scales."""
        if isinstance(self.basis, Formula):
            return self.basis.is_indicator
        return np.arange(len(self.spread)) >= len(self.spread) - sum(self.sizes)

    @property
    def reach(self) -> Floats:
        """`Statistics.reach` in the order of the inputs."""
        return self.statistics.reach if self.places is None else self.statistics.reach[self.places]

    def plain_numbers(self, encoded: Encoded) -> Any:
        """Those whose largest magnitude is shared."""
        return self.values[:, ~self.is_level] if self.is_formula else encoded.numbers

    @property
    def categories(self) -> list[slice]:
        """Each one's terms, among the indicators."""
        return list(
            itertools.starmap(slice, itertools.pairwise([0, *np.cumsum(self.sizes).tolist()]))
        )


class NotFiniteError(Exception):
    """The numbers hold NaN or infinity. The caller knows where they came from."""


def features(
    encoded: Encoded, weights: Floats, recipe: Recipe, like: Features | None = None
) -> Features:
    """`like` was made from the same `encoded` with other weights, and lends its arrays."""
    if recipe.formula:
        return _of_formula(encoded, weights, recipe, recipe.formula.learned(encoded, weights))
    values, places = encoded.numbers, None
    if like and like.places is not None:
        values, places = like.values, like.places
    elif not recipe.expands:
        values, places = by_first_use(values)
    statistics = column_statistics(values, weights)
    if not np.isfinite(statistics.deviation).all():
        raise NotFiniteError
    magnitude = largest_magnitude(values, weights) if recipe.standardize == "shared" else 1.0
    if recipe.expands:
        numeric = _expand(
            values, statistics, weights, recipe, magnitude, None if encoded.gaps else like
        )
    else:
        units = _units(recipe, statistics, np.full(values.shape[1], magnitude))
        spread = statistics.deviation if places is None else statistics.deviation[places]
        numeric = Features(values, statistics, units, spread)
    by_term: Any
    ratio, *by_term = recipe.shrinkage
    if places is not None:
        by_term = [None if one is None else one[origins(places)] for one in by_term]
    numeric = numeric._replace(places=places, shrinkage=Shrinkage(ratio, *by_term))
    if encoded.codes is None:
        return numeric

    count = sum(encoded.sizes)
    indicators = (
        like.indicators if like and like.indicators else Compressed.of_codes(encoded.codes, count)
    )
    of_levels = indicator_statistics(indicators, weights)
    both = zip(numeric.statistics, of_levels, strict=True)
    return numeric._replace(
        statistics=Statistics(*map(np.concatenate, both)),
        units=np.append(numeric.units, np.ones(count)),
        spread=np.append(numeric.spread, of_levels.deviation),
        indicators=indicators,
        sizes=encoded.sizes,
    )


def _of_formula(encoded: Encoded, weights: Floats, recipe: Recipe, formula: Formula) -> Features:
    values, levels = formula.of(encoded), formula.is_indicator
    statistics = column_statistics(values, weights)
    if not np.isfinite(statistics.deviation).all():
        raise NotFiniteError
    shared = recipe.standardize == "shared"
    magnitude = largest_magnitude(values[:, ~levels], weights) if shared else 1.0
    units = np.where(levels, 1.0, _units(recipe, statistics, np.full(len(levels), magnitude)))
    return Features(
        values, statistics, units, statistics.deviation, basis=formula, shrinkage=recipe.shrinkage
    )


def terms_of(pattern: Features, encoded: Encoded) -> Features:
    """The same terms, of other rows. They are not rotated."""
    values, basis = encoded.numbers, pattern.basis
    if isinstance(basis, Formula):
        return pattern._replace(values=basis.of(encoded))
    if basis is not None:
        uncentred = not pattern.statistics.typical[: len(basis.factors)].any()
        values = (
            basis.lazily(values) if uncentred else Expansion(values, basis.of, len(basis.factors))
        )
        values = (
            values
            if values.form or math.prod(values.shape) > 4_000_000
            else basis.of(values.inputs)
        )
    indicators = (
        None if encoded.codes is None else Compressed.of_codes(encoded.codes, sum(encoded.sizes))
    )
    return pattern._replace(values=values, indicators=indicators)


def restated(terms: Features, recipe: Recipe, statistics: Statistics, magnitude: float) -> Features:
    """With the statistics of more rows than its own."""
    degrees = np.ones(len(terms.spread))
    if terms.factors is not None:
        degrees[: len(terms.factors)] = (terms.factors >= 0).sum(axis=1)
    units = np.where(terms.is_level, 1.0, _units(recipe, statistics, magnitude**degrees))
    return terms._replace(statistics=statistics, units=units, spread=statistics.deviation)


def _units(recipe: Recipe, statistics: Statistics, unstandardised: Array) -> Floats:
    if recipe.standardize is True:
        return np.where(statistics.deviation > 0, statistics.deviation, 1.0)
    return unstandardised


def _expand(
    values: Any,
    statistics: Statistics,
    weights: Floats,
    recipe: Recipe,
    magnitude: float,
    like: Features | None,
) -> Features:
    inputs = values.shape[1]
    factors = recipe.factors(inputs)
    # A constant column keeps a spread, so that no raw term is a multiple of another here.
    varies = statistics.deviation > 0
    spread = np.where(varies, statistics.deviation, np.abs(statistics.typical) + ~varies)
    distance = (np.abs(statistics.typical) / spread)[list(recipe.expanded)].max()
    raw = Polynomial(factors, np.zeros(inputs), np.ones(inputs))
    if like and like.rotation is None:
        expanded = like.values
    else:
        # A quadratic form is not centred, so its columns must be near zero.
        lazy = raw.lazily(values) if distance < 10 else Expansion(values, raw.of, len(factors))
        expanded = _by_cost(lazy)
    of_terms = column_statistics(expanded, weights)
    if not np.isfinite(of_terms.deviation).all():
        raise InputError(f"Terms of degree {factors.shape[1]} overflow. Use smaller units.")
    units = _units(recipe, of_terms, magnitude ** (factors >= 0).sum(axis=1))
    exact_enough = (1 + distance) ** factors.shape[1] < _LOSS_OF_DIGITS
    if exact_enough or not recipe.may_rotate:
        return Features(expanded, of_terms, units, of_terms.deviation, factors, raw)
    del expanded

    every_order = range(1, factors.shape[1] + 1)
    size = polynomial.term_count(inputs, len(recipe.expanded), every_order)
    require_room_for_terms(size, 6 * len(factors))
    lower = polynomial.terms(inputs, recipe.expanded, every_order)
    basis = Polynomial(np.vstack([np.full_like(lower[:1], -1), lower]), statistics.typical, spread)
    useful = (of_terms.deviation > 0) | (not recipe.intercept)
    rotation = polynomial.rotation(factors, basis, units, useful, recipe.intercept)
    rotated = _by_cost(
        Expansion(
            values,
            lambda part, terms: basis.of(part) @ rotation.mixing[:, terms],
            len(rotation.units),
        )
    )
    of_rotated = column_statistics(rotated, weights)
    return Features(
        rotated, of_rotated, rotation.units, of_terms.deviation, factors, basis, rotation
    )


def _by_cost(terms: Expansion) -> Any:
    """A quadratic form is as fast as the matrix. Other terms are held unless that is too large."""
    cells = math.prod(terms.shape)
    if cells > (QUADRATIC_CELLS if terms.form else HELD_CELLS) or not limits.fits_in_memory(
        16.0 * cells
    ):
        return terms
    return polynomial.materialise(
        terms.inputs, lambda part: terms.make(part, slice(None)), terms.width
    )


def require_room_for_terms(terms: int, length: int) -> None:
    limits.require_memory(
        8.0 * terms * length,
        f"The polynomial expansion has {terms:,} terms, and",
        "Lower the degree, or name fewer columns in expand.",
    )
