"""Dealing rows into parts, stratified by class and seeded, or else as runs of rows in order.

What is dealt is a `Cell`: the rows of one group and one class. A row without a group is its own.
In large data, groups are bundled by their hash, which bounds the number of cells. The cells follow
from the data alone, so rows get the same parts in memory and streamed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.rows import TRAIN, Rows
from logitlab.errors import InputError
from logitlab.options.request import Request

_UNBUNDLED_ROWS = 2**18  # Larger data has about as many cells as this.
_LEAST_BUNDLES = 4_096  # So many keep each part's size within a fraction of a percent.
_GROUP_KEYS = 2**52  # They leave room in 64 bits for the class.


class CellKeys(NamedTuple):
    """Gives each row the key of its cell."""

    total: int  # the dataset's rows
    classes: int
    ordered: bool

    def __call__(self, rows: Rows) -> Array:
        bundles, is_large = (
            max(_LEAST_BUNDLES, _UNBUNDLED_ROWS // self.classes),
            self.total > _UNBUNDLED_ROWS,
        )
        groups: Array
        if rows.groups is not None:  # Bundling them would mix early groups with late ones.
            groups = rows.groups % np.uint64(
                bundles if is_large and not self.ordered else _GROUP_KEYS
            )
        elif is_large:
            groups = (
                rows.positions * bundles // self.total if self.ordered else rows.positions % bundles
            )
        else:
            groups = rows.positions
        return groups.astype(np.int64) * self.classes + rows.target.codes


@dataclass
class Cells:
    """They add up across the parts of a dataset."""

    keys: Array  # in rising order
    firsts: Indices  # the position of each cell's first row
    sizes: Array  # its number of rows
    weights: Array

    @classmethod
    def of(cls, keys: Array, positions: Indices, sizes: Floats, weights: Floats) -> "Cells":
        distinct, firsts, cells = np.unique(keys, return_index=True, return_inverse=True)
        return cls(
            distinct, positions[firsts], np.bincount(cells, sizes), np.bincount(cells, weights)
        )

    def __add__(self, other: "Cells") -> "Cells":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Cells.of(*(np.append(*pair) for pair in pairs))


class Dealer(NamedTuple):
    cells: Cells
    keys_of: CellKeys
    grouped: bool  # whether cells of one group must stay together
    seed: int

    @classmethod
    def of(cls, data: Dataset[Rows], request: Request, weighted_only: bool) -> "Dealer":
        keys_of = CellKeys(data.total, len(data.sample.target.levels), request.ordered)

        def cells(rows: Rows) -> Cells:
            weights = rows.training_weights
            used = np.flatnonzero(weights) if weighted_only else slice(None)
            return Cells.of(
                keys_of(rows)[used], rows.positions[used], np.ones(len(rows))[used], weights[used]
            )

        grouped = data.sample.groups is not None or request.ordered
        return cls(data.sum(cells), keys_of, grouped, request.seed)

    @property
    def codes(self) -> Indices:
        """Each cell's class."""
        return self.cells.keys % self.keys_of.classes

    def finder(self) -> Callable[[Rows], Indices]:
        """A function that gives each row's cell. For a row that was not dealt, it is arbitrary."""
        keys, keys_of = self.cells.keys, self.keys_of
        return lambda rows: keys.searchsorted(keys_of(rows)).clip(0, len(keys) - 1)

    def deal(self, shares: Sequence[float]) -> Indices:
        """Each cell's part."""
        ordered, sizes, groups = self.keys_of.ordered, self.cells.sizes, None
        strata = np.zeros(len(sizes), np.intp) if ordered else self.codes
        if self.grouped:
            # Groups are numbered as they first appear, and stratified by their usual class.
            groups = np.unique(self.cells.keys // self.keys_of.classes, return_inverse=True)[1]
            firsts = np.minimum.reduceat(
                self.cells.firsts, np.flatnonzero(np.diff(groups, prepend=-1))
            )
            groups = np.argsort(np.argsort(firsts))[groups]
            sums, sizes = np.bincount(groups, strata * sizes), np.bincount(groups, sizes)
            strata = np.rint(sums / sizes).astype(np.intp)
        order = (
            np.arange(len(sizes))
            if ordered
            else np.random.default_rng(self.seed).permutation(len(sizes))
        )
        order = order[np.argsort(strata[order].astype(np.int16), kind="stable")]
        # Each is placed between 0 and 1 by the share of its stratum that comes before its middle.
        totals, places = np.bincount(strata, sizes), np.empty(len(sizes))
        ends = np.cumsum(sizes[order]) - (np.cumsum(totals) - totals)[strata[order]]
        places[order] = (ends - sizes[order] / 2) / totals[strata[order]]
        parts = np.searchsorted(np.cumsum(shares)[:-1], places)
        return parts if groups is None else parts[groups]

    def rescued(self, fitted: Array) -> Indices:
        return one_of_each_lacking_class(fitted, self.codes, self.cells.weights)


def one_of_each_lacking_class(fitted: Array, codes: Indices, weights: Floats) -> Indices:
    """What must be moved among the `fitted`, since a model cannot do without any class."""
    lacking = np.flatnonzero(np.bincount(codes, weights * fitted, codes.max() + 1) == 0)
    candidates = (np.flatnonzero((codes == code) & (weights > 0)) for code in lacking)
    return np.array([rows[0] for rows in candidates if len(rows)], np.intp)


def split(data: Dataset[Rows], shares: list[float], request: Request) -> Dataset[Rows]:
    """The rows with their `split`: into a training, a validation and a test part."""
    dealer = Dealer.of(data, request, weighted_only=False)
    parts, cell_of = dealer.deal(shares).astype(np.int8), dealer.finder()
    parts[dealer.rescued(parts == TRAIN)] = TRAIN
    if ((np.bincount(parts, dealer.cells.weights, 3) == 0) & (np.array(shares) > 0)).any():
        raise InputError("There are too few rows or groups to fill every part of the split.")
    return data.map(lambda rows: replace(rows, split=parts[cell_of(rows)]))
