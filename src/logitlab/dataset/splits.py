"""Which rows are held out. Parts are stratified and seeded, or else runs of rows in order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.errors import InputError

TRAIN, VALIDATION, TEST = range(3)
USUAL_FOLDS = 5


class Splitter(NamedTuple):
    seed: int
    ordered: bool

    def parts(self, codes: Indices, groups: Array | None, shares: Sequence[float]) -> Indices:
        """Each row's part. Rows of one group are in one part."""
        rows = len(codes)
        strata, sizes = np.zeros(rows, np.intp) if self.ordered else codes, np.ones(rows)
        if groups is not None:
            # Groups are numbered as they first appear, and stratified by their usual class.
            _, first, groups = np.unique(groups, return_index=True, return_inverse=True)
            groups = np.argsort(np.argsort(first))[groups]
            sizes = np.bincount(groups).astype(np.float64)
            strata = np.rint(np.bincount(groups, strata) / sizes).astype(np.intp)
        generator = np.random.default_rng(self.seed)
        order = np.arange(len(sizes)) if self.ordered else generator.permutation(len(sizes))
        order = order[np.argsort(strata[order].astype(np.int16), kind="stable")]
        totals = np.bincount(strata, sizes)
        ends = np.cumsum(sizes[order]) - (np.cumsum(totals) - totals)[strata[order]]
        places: Floats = np.empty(len(sizes))
        places[order] = (ends - sizes[order] / 2) / totals[strata[order]]
        parts = np.searchsorted(np.cumsum(shares)[:-1], places)
        return parts if groups is None else parts[groups]

    def folds(self, codes: Indices, groups: Array | None, count: int) -> list[tuple[Array, Array]]:
        """Masks of the rows to fit and the rows to score. In order, only the past is fitted."""
        blocks = count + self.ordered
        parts = self.parts(codes, groups, [1 / blocks] * blocks)
        if not self.ordered:
            # Each class starts at another fold, so that small classes do not crowd the same ones.
            parts = (parts + (codes if groups is None else 0)) % blocks
        held = [(block, parts == block) for block in range(self.ordered, blocks)]
        folds = [(parts < block if self.ordered else ~mask, mask) for block, mask in held]
        if not (folds := [fold for fold in folds if fold[0].any() and fold[1].any()]):
            raise InputError("There are too few rows or groups to hold some out. Give lam.")
        return folds


def rescue(fitted: Array, codes: Indices, weights: Floats) -> Indices:
    """One row of each class that the `fitted` rows lack. A model cannot do without them."""
    lacking = np.flatnonzero(np.bincount(codes, weights * fitted, codes.max() + 1) == 0)
    candidates = (np.flatnonzero((codes == code) & (weights > 0)) for code in lacking)
    return np.array([rows[0] for rows in candidates if len(rows)], np.intp)


def one_part_will_do(rows: float, outside_commonest: float, coefficients: int) -> bool:
    """On large data, one validation part chooses as well as folds do."""
    return rows >= (30_000 if coefficients < 100_000 else 10_000) and outside_commonest >= 2_500
