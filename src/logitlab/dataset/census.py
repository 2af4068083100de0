"""What all parts of streamed data hold between them, beyond what their sample shows."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats
from logitlab.dataset.learning import counts_by_weight, level_sizes
from logitlab.dataset.selection import Omissions, Selector, placed
from logitlab.table import fields, labels, levels
from logitlab.table.inputs import refuse_nonfinite
from logitlab.table.table import Coded, Column, Table


class Census(NamedTuple):
    """Every field adds up across parts. All but the first two cover only the training rows."""

    counts: Counter[str]
    omitted: Omissions
    totals: Counter[Any]  # the weight of each label
    columns: Floats  # the blanks, and the weight and shifted sum of the rest, of each
    spans: tuple[list[float], ...]  # each number's lowest and highest value in each part
    scarce: tuple[Counter[Any], ...]  # the rows of each input's levels that the sample has few of
    binomial: Floats | None  # the sums of `shares.binomial_terms`
    witnesses: list[Table]  # rows with a level, label or blank that the sample lacks


class Counting:
    """Takes the census of one part. It knows what the sample's training rows already show."""

    def __init__(self, selector: Selector) -> None:
        self._selector = selector
        self._known: list[set[Any]] = [set() for _ in range(len(selector.fields or ()) + 1)]
        self._common: list[set[Any]] = [set() for _ in self._known]
        self._by_weight = [False] * len(self._known)
        self._origins = [0.0] * len(self._known)

    def learn_from(self, sample: Table) -> Table:
        """It returns the sample's training rows."""
        positions = np.zeros(0, np.intp)
        if found := self._selector.rows(sample, 0, Omissions()):
            rows, columns = found
            used = np.flatnonzero(weights := self._selector.training_weights(rows, 0))
            positions = rows.table.positions[used]
            for at, column in enumerate([*columns, rows.target]):
                self._known[at] = set(_kinds(column[used]))
                self._by_weight[at] = isinstance(column, Coded) and counts_by_weight(
                    column, self._selector.wishes
                )
                sizes = self._sizes(at, column, weights).items()
                self._common[at] = {level for level, size in sizes if size >= fields.RARE_ROWS}
                # Measured from one of its values, a constant column's mean is exact.
                if not isinstance(column, Coded):
                    self._origins[at] = float(next(iter(column[np.isfinite(column)]), 0.0))
        return sample.take(np.flatnonzero(np.isin(sample.positions, positions)))

    def mean(self, census: Census, at: int) -> float:
        _, weight, total = census.columns[at]
        return self._origins[at] + total / weight if weight else 0.0

    def rare_levels(self, census: Census, at: int, known: Sequence[str]) -> list[int]:
        """Which of an input's levels have few rows in all parts together."""
        sizes = dict.fromkeys(self._common[at], float(fields.RARE_ROWS)) | dict(census.scarce[at])
        places = labels.match(list(map(levels.as_text, sizes)), known)
        numbers = np.array([0 if place is None else place + 1 for place in places], np.intp)
        totals = np.bincount(numbers, list(sizes.values()), len(known) + 1)[1:]
        return np.flatnonzero(totals < fields.RARE_ROWS).tolist()

    def _sizes(self, at: int, column: Column, weights: Floats) -> dict[Any, float]:
        if not isinstance(column, Coded):
            return {}
        sizes = level_sizes(column, weights, self._by_weight[at]).tolist()
        return dict(zip(column.levels, sizes, strict=True))

    def __call__(self, table: Table, start: int) -> Census:
        selector, counts, omitted = self._selector, Counter[str](), Omissions()
        sums = np.zeros((len(self._known) - 1, 3))
        if (found := selector.rows(table, start, omitted)) is None:
            return Census(
                counts,
                omitted,
                Counter(),
                sums,
                tuple([] for _ in sums),
                tuple(Counter() for _ in sums),
                None,
                [],
            )
        (rows, columns), weights = found, selector.training_weights(found[0], start)
        used = slice(None) if weights.all() else np.flatnonzero(weights)
        positions = rows.table.positions
        for name, these in (("kept", positions), ("used", positions[used])):
            counts[name] += len(these if rows.units is None else np.unique(these))
        counts["rows"] += len(positions)
        for at, column in enumerate(columns):
            sums[at, 1:], blank = self._summed(rows.table, at, column, weights)
            if blank is not None:
                sums[at, 0] = np.count_nonzero(blank[used])
                counts["columns with blanks"] += 1
        if selector.fields is None:
            values = rows.table.matrix(selector.positions)
            if values.dtype.kind == "f" and not np.isfinite(values.sum()):
                refuse_nonfinite(rows.table, selector.positions, values)
        novel = [
            row
            for at, column in enumerate([*columns, rows.target])
            if isinstance(column, Coded) or sums[at, 0]
            for kind, row in _kinds(column[used]).items()
            if kind not in self._known[at]
        ]
        witnesses = [placed(table, np.unique(positions[used][novel]), start)] if novel else []
        scarce = tuple(
            Counter(
                {
                    level: size
                    for level, size in self._sizes(at, column, weights).items()
                    if level not in self._common[at]
                }
            )
            for at, column in enumerate(columns)
        )
        binomial = None if rows.binomial is None else rows.binomial @ (weights > 0)
        spans = ([] if isinstance(one, Coded) else fields.span_of(one[used]) for one in columns)
        return Census(
            counts, omitted, rows.totals(weights), sums, tuple(spans), scarce, binomial, witnesses
        )

    def _summed(
        self, table: Table, at: int, column: Column, weights: Floats
    ) -> tuple[Any, Array | None]:
        """The weight and shifted sum of a column's numbers, and its blanks if it has any."""
        position = self._selector.positions[at]
        sums: Any = 0.0
        if not isinstance(column, Coded):
            shifted = np.subtract(column, self._origins[at], dtype=np.float64)
            if np.isfinite(total := weights @ shifted):
                return (weights.sum(), total), None
            fields.refuse_infinite(table, position, column)
            known = ~np.isnan(column)
            sums = weights[known].sum(), weights[known] @ shifted[known]
        if (
            blank := fields.blanks(column)
        ) is not None and self._selector.wishes.missing == "error":
            fields.refuse_blank(table, position, blank)
        return sums, blank


def _kinds(column: Column) -> dict[Any, int]:
    """A row for each level of the column, and under None one for its blanks."""
    if not isinstance(column, Coded):
        blank = fields.blanks(column)
        return {} if blank is None else {None: int(blank.argmax())}
    rows = np.full(len(column.levels) + 1, -1)
    rows[column.codes] = np.arange(len(column))
    pairs = zip([*column.levels, None], rows.tolist(), strict=True)
    return {level: row for level, row in pairs if row >= 0}
