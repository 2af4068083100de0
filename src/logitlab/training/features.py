"""A candidate's terms over some rows: their values, their statistics and their scale in the penalty.

Arrays here are in the stored order: the numeric terms, and then the indicators.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from logitlab import limits
from logitlab.arrays import Array, Floats, Indices
from logitlab.design.expanded import Expansion
from logitlab.design.sparse import Compressed, by_first_use, origins
from logitlab.penalty import Standardize
from logitlab.table.schema import Encoded
from logitlab.terms.block import Rotation
from logitlab.terms.terms import Terms, coded_values, numeric_values
from logitlab.training.statistics import (
    NotFiniteError,
    Statistics,
    column_statistics,
    indicator_statistics,
    largest_magnitude,
)

QUADRATIC_CELLS, HELD_CELLS = 20_000_000, 250_000_000  # the most that are expanded and held


class Shrinkage(NamedTuple):
    """The penalty's form, for any lam."""

    l1_ratio: float = 0.0
    groups: Indices | None = None  # each term's
    weights: Floats | None = None  # each term's, or its group's


class Candidate(NamedTuple):
    """A model to fit, but for its lam."""

    terms: Terms
    standardize: Standardize
    intercept: bool
    shrinkage: Shrinkage = Shrinkage()  # in the user's order
    may_rotate: bool = True  # false where the raw terms themselves matter


class Features(NamedTuple):
    terms: Terms
    values: Any  # the numeric terms, dense, CSR or an `Expansion`
    indicators: Compressed | None
    statistics: Statistics
    units: Floats  # the penalty sees each coefficient times this
    spread: Floats  # the standard deviation of each term, in the user's order
    shrinkage: Shrinkage
    rotation: Rotation | None
    renumbered: Array | None  # where `by_first_use` moved the columns of a sparse matrix

    @property
    def places(self) -> Array | None:
        return self.terms.places if self.renumbered is None else self.renumbered

    def in_users_order(self, stored: Array) -> Array:
        return stored if self.places is None else stored.take(self.places, axis=-1)

    def in_stored_order(self, users: Array) -> Array:
        return users if self.places is None else users.take(origins(self.places), axis=-1)

    def columns_of(self, terms: Indices) -> Indices | None:
        """The columns of these of the user's terms. None if a rotation has mixed them with others."""
        columns = terms if self.places is None else np.sort(self.places[terms])
        if self.rotation is None:
            return columns
        rotated, raw = self.rotation.to_raw.shape
        return columns + (rotated - raw) if columns.min() >= raw else None

    @property
    def categories(self) -> list[slice]:
        """The columns of each coded block."""
        widths = [block.width for block in self.terms.blocks if block.is_coded]
        ends = self.values.shape[1] + np.cumsum(widths)
        return [slice(end - width, end) for end, width in zip(ends.tolist(), widths, strict=True)]


def indicators_of(terms: Terms, encoded: Encoded) -> Compressed | None:
    if not (coded := list(coded_values(terms.blocks, encoded))):
        return None
    stacked = np.empty((len(encoded), len(coded)), np.int32)
    for at, (span, codes) in enumerate(coded):
        stacked[:, at] = np.where(codes < 0, -1, codes + span.start)
    return Compressed.of_codes(stacked, coded[-1][0].stop)


def features(
    encoded: Encoded, weights: Floats, candidate: Candidate, like: Features | None = None
) -> Features:
    terms = candidate.terms
    like = like if like and like.terms is terms else None
    lazy = numeric_values(terms.blocks, encoded)
    if like and not like.rotation and not encoded.gaps:
        values, renumbered = like.values, like.renumbered
    else:
        values, renumbered = by_first_use(_by_cost(lazy))
    indicators = like.indicators if like else indicators_of(terms, encoded)
    statistics = _statistics(values, indicators, weights)
    shared = candidate.standardize == "shared"
    magnitude = largest_magnitude(getattr(lazy, "inputs", lazy), weights) if shared else 1.0
    nothing = statistics.deviation
    found = Features(
        terms, values, indicators, statistics, nothing, nothing, Shrinkage(), None, renumbered
    )
    found = restated(found, candidate, statistics, magnitude)
    count, (first, *_) = values.shape[1], [*terms.blocks, None]
    varies = (statistics.deviation[:count] > 0) | (not candidate.intercept)
    if not (candidate.may_rotate and first and first.width == count):
        return found
    if not (rotation := first.rotation(found.units[:count], varies, candidate.intercept)):
        return found
    basis = rotation.basis.values(encoded)
    values = _by_cost(
        Expansion(
            basis.inputs,
            lambda part, terms: basis.make(part, slice(None)) @ rotation.mixing[:, terms],
            len(rotation.units),
        )
    )
    units = np.append(rotation.units, found.units[count:])
    return found._replace(
        values=values,
        statistics=_statistics(values, indicators, weights),
        units=units,
        rotation=rotation,
    )


def _statistics(values: Any, indicators: Compressed | None, weights: Floats) -> Statistics:
    statistics = column_statistics(values, weights)
    if not np.isfinite(statistics.deviation).all():
        raise NotFiniteError
    if indicators is None:
        return statistics
    return Statistics(
        *map(
            np.concatenate, zip(statistics, indicator_statistics(indicators, weights), strict=True)
        )
    )


def terms_of(pattern: Features, encoded: Encoded) -> Features:
    values = numeric_values(pattern.terms.blocks, encoded)
    if isinstance(values, Expansion):
        if pattern.statistics.typical[: values.width].any():
            values = Expansion(values.inputs, values.make, values.width)
        values = values if values.form or math.prod(values.shape) > 4_000_000 else values.held()
    return pattern._replace(values=values, indicators=indicators_of(pattern.terms, encoded))


def restated(
    found: Features, candidate: Candidate, statistics: Statistics, magnitude: float
) -> Features:
    count, (ratio, groups, weights) = found.values.shape[1], candidate.shrinkage
    units = np.ones(len(statistics.deviation))
    if candidate.standardize is True:
        units[:count] = np.where(statistics.deviation > 0, statistics.deviation, 1.0)[:count]
    elif candidate.standardize == "shared":
        units = magnitude ** found.in_stored_order(found.terms.degrees)
    by_term = (one if one is None else found.in_stored_order(one) for one in (groups, weights))
    return found._replace(
        statistics=statistics,
        units=units,
        spread=found.in_users_order(statistics.deviation),
        shrinkage=Shrinkage(ratio, *by_term),
    )


def _by_cost(values: Any) -> Any:
    if not isinstance(values, Expansion):
        return values
    cells = math.prod(values.shape)
    most = HELD_CELLS if values.pairs is None else QUADRATIC_CELLS
    return values if cells > most or not limits.fits_in_memory(16.0 * cells) else values.held()
