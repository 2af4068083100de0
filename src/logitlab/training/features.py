"""A candidate's terms over a dataset: their values, statistics and scale in the penalty.

Arrays here are in the stored order: the numeric terms, and then the sparse ones.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from logitlab import limits, threads
from logitlab.arrays import Array, Floats, Indices, slices
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.examples import Examples
from logitlab.design import sparse_design, threaded
from logitlab.design.expanded import Expansion
from logitlab.design.sparse import Compressed, by_first_use, origins
from logitlab.penalty import Standardize
from logitlab.table.schema import Encoded
from logitlab.terms.block import Block, Rotation
from logitlab.terms.components import values_of
from logitlab.terms.formula import naming_rows
from logitlab.terms.terms import Terms, numeric_values, sparse_values
from logitlab.training import statistics
from logitlab.training.statistics import Statistics

# The most cells that are multiplied out and held: where a quadratic form would serve, of other
# terms in memory, and of one streamed part.
QUADRATIC_CELLS, HELD_CELLS, _STREAMED_CELLS = 20_000_000, 250_000_000, 4_000_000


_TILE_ROWS = 30_000  # of sparse terms, which are made a tile at a time on each thread


class Shrinkage(NamedTuple):
    """The penalty's form, for any lam."""

    l1_ratio: float = 0.0
    groups: Indices | None = None  # each term's
    weights: Floats | None = None  # each term's, or its group's


class Candidate(NamedTuple):
    """One of the models that a fit chooses among, apart from its lam."""

    terms: Terms
    standardize: Standardize
    intercept: bool
    shrinkage: Shrinkage = Shrinkage()  # in the user's order
    may_rotate: bool = True  # false where the raw terms themselves matter
    shared: dict[str, Any] | None = None  # for the solver, across its folds and its final fit


class Values(NamedTuple):
    numeric: Any  # dense, CSR or an `Expansion`
    sparse: Compressed | None


class Evaluator(NamedTuple):
    """Gives the terms' values for any rows of a dataset, in the form that is cheapest for it."""

    blocks: list[Block]
    total: int  # the dataset's rows
    most_held: int
    rotation: Rotation | None = None

    def __call__(self, encoded: Encoded) -> Values:
        return Values(self.numeric(encoded), self.sparse(encoded))

    def numeric(self, encoded: Encoded) -> Any:
        if self.rotation:
            values = self.rotation.basis.values(encoded).times(self.rotation.mixing)
        else:
            values = numeric_values(self.blocks, encoded)
        if not isinstance(values, Expansion):
            return values
        if values.pairs is not None and self.total * values.width > QUADRATIC_CELLS:
            return values
        cells = math.prod(values.shape)
        is_held = cells <= self.most_held and limits.fits_in_memory(16.0 * cells)
        return values.held() if is_held else replace(values, pairs=None)

    def sparse(self, encoded: Encoded) -> Compressed | None:
        if not (blocks := [block for block in self.blocks if block.is_sparse]):
            return None
        if all(block.is_coded for block in blocks):
            stacked = np.empty((len(encoded), len(blocks)), np.int32)
            for at, (span, codes) in enumerate(sparse_values(blocks, encoded)):
                stacked[:, at] = np.where(codes < 0, -1, codes + span.start)
            return Compressed.of_codes(stacked, span.stop)
        import scipy.sparse

        def part(rows: slice) -> Any:
            own = encoded.take(rows)
            return scipy.sparse.hstack([values_of(one, None, own) for one in blocks], "csr")

        parts = threads.ordered_map(part, slices(len(encoded), _TILE_ROWS))
        found = Compressed.of_scipy(parts[0] if len(parts) == 1 else scipy.sparse.vstack(parts))
        if np.all(found.values == 1):  # Bins are indicators, whose passes need read no values.
            found = found._replace(values=None)
        return found._replace(is_for_grams=any(block.is_smooth for block in blocks))


class Sums(NamedTuple):
    """What one pass adds up. Weights are divided by the sample's, which keeps them in range."""

    moments: Floats  # (powers, 1 or 2, numeric terms): by weight and, if streamed, by row
    sparse: Floats  # (2, sparse terms): the weighted sums of their values and squares
    classes: Array  # and of each class
    offset: Any  # the weighted sum
    magnitudes: list[float]  # the largest in each part, if it is wanted
    rows: int


@dataclass
class Features:
    terms: Terms
    examples: Dataset[Examples]
    evaluator: Evaluator
    sample: Values
    renumbered: Array | None  # where `by_first_use` moved the columns of a sparse matrix
    statistics: Statistics = field(init=False)
    rows: int = field(init=False)
    class_totals: Floats = field(init=False)  # the training weight of each class
    mean_offset: Floats = field(init=False)
    extent: Floats | None = field(init=False)  # if streamed: each term's farthest from typical
    magnitude: float = field(init=False)  # of the largest value, for standardize="shared"
    spread: Floats = field(init=False)  # each raw term's standard deviation, in the user's order
    mean: Floats = field(init=False)  # and its mean
    units: Floats = field(init=False)  # The penalty sees each coefficient times its unit.
    shrinkage: Shrinkage = field(init=False)
    candidate: Candidate = field(init=False)

    def measure(self, candidate: Candidate) -> None:
        """Take the terms' statistics, in one pass over the rows."""
        evaluate, weights = self.evaluator, self.examples.sample.weights
        streamed, shares_magnitude = self.examples.is_streamed, candidate.standardize == "shared"
        middles, unit = statistics.quartiles(self.sample.numeric, weights), weights.sum() or 1.0
        # A high power bounds a streamed column's extremes closely, at no cost in passes.
        powers = 5 if streamed and isinstance(self.sample.numeric, np.ndarray) else 3
        if streamed and hasattr(self.sample.numeric, "indptr"):
            middles *= 0  # A sample cannot show that a sparse column has no empty cell.
        is_lazy = any(block.is_lazy for block in self.terms.blocks)

        def with_values(examples: Examples) -> tuple[Examples, Values]:
            with naming_rows(examples.rows.table):
                return examples, evaluate(examples.encoded)

        def sums_of(part: tuple[Examples, Values]) -> Sums:
            examples, (numeric, sparse) = part
            rows, shares, levels = examples.rows, examples.weights / unit, np.zeros((2, 0))
            if sparse is not None:
                count = 1 if sparse.values is None else 2  # An indicator is its own square.
                design = sparse_design(sparse, False)
                levels = threaded.moments(design, shares[None], count)[[0, -1], 0, :-1]
            unexpanded = examples.encoded.numbers if is_lazy else numeric
            weightings = np.stack([shares, shares > 0]) if streamed else shares[None]
            return Sums(
                statistics.moments(numeric, weightings, middles[1], powers),
                levels,
                np.bincount(examples.codes, examples.weights, len(rows.target.levels)),
                0.0 if rows.offset is None else rows.offset @ shares,
                [statistics.largest_magnitude(unexpanded, shares) if shares_magnitude else 1.0],
                len(rows),
            )

        data = self.examples.map(with_values, (self.examples.sample, self.sample))
        sums: Sums = data.sum(sums_of)
        whole = sums.classes.sum() / unit
        weighted = data.map(lambda part: (part[1].numeric, part[0].weights))
        found = numbers = statistics.of_numbers(middles, sums.moments[:, 0] / whole, weighted)
        if sums.sparse.size:
            both = zip(numbers, statistics.of_sparse_terms(*sums.sparse / whole), strict=True)
            found = Statistics(*map(np.concatenate, both))
        self.statistics, self.rows = found, sums.rows
        self.class_totals, self.mean_offset = sums.classes, sums.offset / whole
        self.magnitude = max(sums.magnitudes) or 1.0
        # No value is farther from its typical one than the kth root of the sum of kth powers.
        highest = sums.moments[-1, -1]
        is_sound = (highest > 1e-240) | (numbers.deviation == 0)
        self.extent = None
        if streamed:
            self.extent = np.where(is_sound, highest ** (2.0 ** (1 - powers)), np.inf)

    def set_penalty(self, candidate: Candidate) -> None:
        """Set the scale on which each term is penalised, as `standardize` asks."""
        count, deviation = self.sample.numeric.shape[1], self.statistics.deviation
        self.spread, self.units = self.in_users_order(deviation), np.ones(len(deviation))
        self.mean = self.in_users_order(self.statistics.mean)
        if candidate.standardize is True:
            self.units[:count] = np.where(deviation > 0, deviation, 1.0)[:count]
        elif candidate.standardize == "shared":
            self.units = self.magnitude ** self.in_stored_order(self.terms.degrees)
        ratio, groups, weights = candidate.shrinkage
        by_term = (one if one is None else self.in_stored_order(one) for one in (groups, weights))
        self.shrinkage, self.candidate = Shrinkage(ratio, *by_term), candidate

    @property
    def rotation(self) -> Rotation | None:
        return self.evaluator.rotation

    @property
    def numeric_width(self) -> int:
        return int(self.sample.numeric.shape[1])

    @property
    def _places(self) -> Array | None:
        return self.terms.places if self.renumbered is None else self.renumbered

    def in_users_order(self, stored: Array) -> Array:
        return stored if self._places is None else stored.take(self._places, axis=-1)

    def in_stored_order(self, users: Array) -> Array:
        return users if self._places is None else users.take(origins(self._places), axis=-1)

    def columns_of(self, terms: Indices) -> Indices | None:
        """The stored columns of some terms, or None if a rotation has mixed them with others."""
        columns = terms if self._places is None else np.sort(self._places[terms])
        if self.rotation is None:
            return columns
        rotated, raw = self.rotation.to_raw.shape
        return columns + (rotated - raw) if columns.min() >= raw else None

    @property
    def categories(self) -> list[slice]:
        """The columns of each coded block."""
        raw_width = sum(block.width for block in self.terms.blocks if not block.is_sparse)
        shift = self.numeric_width - raw_width  # A rotation changes the number of numeric terms.
        spans = (span for block, span in self.terms.stored_spans() if block.is_coded)
        return [slice(span.start + shift, span.stop + shift) for span in spans]


def features(
    examples: Dataset[Examples], candidate: Candidate, like: Features | None = None
) -> Features:
    """Evaluate and measure a candidate's terms, sharing what it can with `like`, another fold."""
    terms, sample = candidate.terms, examples.sample
    evaluator = Evaluator(terms.blocks, len(sample.rows), HELD_CELLS)
    if examples.is_streamed:
        evaluator = Evaluator(terms.blocks, examples.total, _STREAMED_CELLS)
    like = like if like and like.terms is terms else None
    if like and not like.rotation and like.examples.sample.encoded is sample.encoded:
        numeric, renumbered = like.sample.numeric, like.renumbered
    else:
        with naming_rows(sample.rows.table):
            numeric, renumbered = evaluator.numeric(sample.encoded), None
        if not examples.is_streamed:
            numeric, renumbered = by_first_use(numeric)
    with naming_rows(sample.rows.table):
        sparse = like.sample.sparse if like else evaluator.sparse(sample.encoded)
    found = Features(terms, examples, evaluator, Values(numeric, sparse), renumbered)
    found.measure(candidate)
    found.set_penalty(candidate)

    count = found.numeric_width
    if candidate.may_rotate and terms.blocks and terms.blocks[0].width == count:
        varies = (found.statistics.deviation[:count] > 0) | (not candidate.intercept)
        if rotation := terms.blocks[0].rotation(found.units[:count], varies, candidate.intercept):
            del numeric, found.sample  # The raw terms make room for the rotated ones.
            found.evaluator = evaluator._replace(rotation=rotation)
            found.sample = Values(found.evaluator.numeric(sample.encoded), sparse)
            found.measure(candidate)
            found.units = np.append(rotation.units, found.units[count:])
    return found
