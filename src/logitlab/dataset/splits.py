"""Assigning rows to parts: at random and stratified by class, or else as runs of rows in order.

What is assigned is a cell: the rows of one group and one class. A row without a group is a cell
alone. In large data, groups are bundled by their hash, which bounds the number of cells. The cells
follow from the data alone, so rows get the same parts in memory and streamed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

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
        bundles = max(_LEAST_BUNDLES, _UNBUNDLED_ROWS // self.classes)
        is_large = self.total > _UNBUNDLED_ROWS
        groups: Array = rows.positions
        if rows.groups is not None:  # In row order, bundles would mix early groups with late ones.
            count = bundles if is_large and not self.ordered else _GROUP_KEYS
            groups = rows.groups % np.uint64(count)
        elif is_large:
            groups = groups * bundles // self.total if self.ordered else groups % bundles
        return groups.astype(np.int64) * self.classes + rows.target.codes


@dataclass
class Cells:
    """The cells of some rows. Those of a dataset's parts can be added together."""

    keys: Array  # in rising order
    firsts: Indices  # the position of each cell's first row
    sizes: Array  # its number of rows
    weights: Array

    @classmethod
    def of(cls, keys: Array, positions: Indices, sizes: Floats, weights: Floats) -> Cells:
        distinct, firsts, cells = np.unique(keys, return_index=True, return_inverse=True)
        sums = np.bincount(cells, sizes), np.bincount(cells, weights)
        return cls(distinct, positions[firsts], *sums)

    def __add__(self, other: Cells) -> Cells:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Cells.of(*(np.append(*pair) for pair in pairs))


class Splitter(NamedTuple):
    cells: Cells
    keys_of: CellKeys
    grouped: bool  # whether cells of one group must stay together
    seed: int

    @classmethod
    def of(cls, data: Dataset[Rows], request: Request, weighted_only: bool) -> Splitter:
        keys_of = CellKeys(data.total, len(data.sample.target.levels), request.ordered)

        def cells(rows: Rows) -> Cells:
            weights = rows.training_weights
            used = np.flatnonzero(weights) if weighted_only else slice(None)
            by_row: Any = keys_of(rows), rows.positions, np.ones(len(rows)), weights
            return Cells.of(*(one[used] for one in by_row))

        grouped = data.sample.groups is not None or request.ordered
        return cls(data.sum(cells), keys_of, grouped, request.seed)

    @property
    def codes(self) -> Indices:
        """Each cell's class."""
        return self.cells.keys % self.keys_of.classes

    def finder(self) -> Callable[[Rows], Indices]:
        """A function that gives each row's cell. It is arbitrary for a row that has none."""
        keys, keys_of = self.cells.keys, self.keys_of
        return lambda rows: keys.searchsorted(keys_of(rows)).clip(0, len(keys) - 1)

    def assign(self, shares: Sequence[float]) -> Indices:
        """Each cell's part."""
        ordered, sizes, groups = self.keys_of.ordered, self.cells.sizes, None
        strata = np.zeros(len(sizes), np.intp) if ordered else self.codes
        if self.grouped:
            # Groups are numbered as they first appear, and stratified by their usual class.
            groups = np.unique(self.cells.keys // self.keys_of.classes, return_inverse=True)[1]
            starts = np.flatnonzero(np.diff(groups, prepend=-1))
            firsts = np.minimum.reduceat(self.cells.firsts, starts)
            groups = np.argsort(np.argsort(firsts))[groups]
            sums, sizes = np.bincount(groups, strata * sizes), np.bincount(groups, sizes)
            strata = np.rint(sums / sizes).astype(np.intp)
        random = np.random.default_rng(self.seed)
        order = np.arange(len(sizes)) if ordered else random.permutation(len(sizes))
        order = order[np.argsort(strata[order].astype(np.int16), kind="stable")]
        # Each is placed between 0 and 1 by the share of its stratum that comes before its middle.
        totals, places = np.bincount(strata, sizes), np.empty(len(sizes))
        ends = np.cumsum(sizes[order]) - (np.cumsum(totals) - totals)[strata[order]]
        places[order] = (ends - sizes[order] / 2) / totals[strata[order]]
        parts = np.searchsorted(np.cumsum(shares)[:-1], places)
        return parts if groups is None else parts[groups]

    def needed_in_training(self, fitted: Array) -> Indices:
        return one_of_each_lacking_class(fitted, self.codes, self.cells.weights)


def one_of_each_lacking_class(fitted: Array, codes: Indices, weights: Floats) -> Indices:
    """One item of each class that `fitted` lacks, since a model must see every class."""
    lacking = np.flatnonzero(np.bincount(codes, weights * fitted, codes.max() + 1) == 0)
    candidates = (np.flatnonzero((codes == code) & (weights > 0)) for code in lacking)
    return np.array([rows[0] for rows in candidates if len(rows)], np.intp)


def split(data: Dataset[Rows], shares: list[float], request: Request) -> Dataset[Rows]:
    """The rows with their `split`: into a training, a validation and a test part."""
    splitter = Splitter.of(data, request, weighted_only=False)
    parts, cell_of = splitter.assign(shares).astype(np.int8), splitter.finder()
    parts[splitter.needed_in_training(parts == TRAIN)] = TRAIN
    if ((np.bincount(parts, splitter.cells.weights, 3) == 0) & (np.array(shares) > 0)).any():
        raise InputError("There are too few rows or groups to fill every part of the split.")
    return data.map(lambda rows: replace(rows, split=parts[cell_of(rows)]))
