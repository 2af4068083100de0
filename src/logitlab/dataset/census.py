"""One pass over all of the rows, which counts their labels, levels and blanks.

Everything here adds up across the parts of a dataset, so that the classes and the schema are
learned in one way from memory and from streams.
"""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from logitlab import limits
from logitlab.arrays import Array, Floats
from logitlab.dataset.rows import TRAIN, Rows
from logitlab.dataset.survey import Survey
from logitlab.errors import InputError
from logitlab.notes import Note
from logitlab.table import fields
from logitlab.table.table import Coded, Column

RUNS = 10  # The rows are cut into so many runs, to see whether the classes drift down them.


@dataclass
class LevelSums:
    """Several sums for each level of a column, whichever parts the level occurs in."""

    index: dict[Any, int]
    sums: Floats  # (sums, levels)
    ordered: bool

    @classmethod
    def of(cls, column: Coded, weights: Sequence[Array | None]) -> LevelSums:
        """There is a sum for each of `weights`, in which None counts the rows."""
        distinct = {id(one): one for one in weights}  # The same weights are often given twice.
        found = {key: column.sums(one) for key, one in distinct.items()}
        sums = np.array([found[id(one)] for one in weights], np.float64)
        return cls(dict(zip(column.levels, itertools.count())), sums, column.ordered)

    def __iadd__(self, other: LevelSums) -> LevelSums:
        places = [self.index.setdefault(level, len(self.index)) for level in other.index]
        if len(self.index) > limits.MAX_LEVELS:
            raise InputError(f"A column has over {limits.MAX_LEVELS:,} levels, which is the limit.")
        self.sums = np.pad(self.sums, [(0, 0), (0, len(self.index) - self.sums.shape[1])])
        self.sums[:, places] += other.sums
        return self

    def as_column(self) -> Coded:
        """A column with one row for each level, which can be tidied and sorted like any other."""
        return Coded(np.arange(len(self.index)), list(self.index), ordered=self.ordered)

    def by(self, merged: Coded) -> Floats:
        """The sums regrouped by the levels of `merged`, which was made from `as_column`."""
        return np.array([merged.sums(one) for one in self.sums], np.float64)


def weighted_mean(values: Array, weights: Floats, blank: Array | None) -> list[tuple[float, float]]:
    """[(mean, weight)] of the values that are not blank. Parts' lists are joined, then `pooled`."""
    if blank is not None:
        values, weights = values[~blank], weights[~blank]
    if not (total := weights.sum()):
        return []
    # Measured from one of its values, a constant column's mean is exact.
    origin = float(values[weights.argmax()])
    shift = float(weights @ np.subtract(values, origin, dtype=np.float64) / total)
    return [(origin + shift, total)]


def pooled(means: list[tuple[float, float]]) -> float:
    if len(means) < 2:
        return means[0][0] if means else 0.0
    values, weights = np.array(means).T
    return weighted_mean(values, weights, None)[0][0]


class ColumnCensus(NamedTuple):
    blanks: int  # in all rows
    training_blanks: int
    dropped_blanks: int
    # A category's: all rows, training rows, and training rows where a weight above 1 is several.
    levels: LevelSums | None
    means: list[tuple[float, float]]  # a number's, in the training rows
    ends: list[float]  # its lowest and highest value there, in each part


class Census(NamedTuple):
    """The counts of one part of the data, or of all. A part without rows has only two fields."""

    notes: Counter[Note]
    unlabelled: int
    # By label: its rows and weight, and its weight in the training and in the dropped rows.
    labels: Any = None
    columns: Any = None
    kept: int = 0  # the user's rows that were not dropped
    training: int = 0  # those of them that are fitted
    dropped: int = 0  # for their blanks
    weighted: int = 0  # as `training`, but a row's successes and failures count apart
    binomial: Floats | None = None  # the training rows' sums of `successes.binomial_terms`


def incomplete(rows: Rows) -> Array | None:
    """The training rows with a blank. Held-out ones stay, since a model in use meets such rows."""
    blank = fields.any_blank(list(rows.columns.values()))
    return blank if blank is None or rows.split is None else blank & (rows.split == TRAIN)


def count_labels(total: int, rows: Rows) -> LevelSums:
    """Each label's rows and weight, and then its rows in each of the `RUNS` of the `total` rows."""
    labels, width = LevelSums.of(rows.target, [None, rows.weights]), len(rows.target.levels)
    cells = rows.positions * RUNS // total * width + rows.target.codes
    by_run = np.bincount(cells, minlength=RUNS * width).reshape(RUNS, -1)
    labels.sums = np.vstack([labels.sums, by_run])
    return labels


def count(survey: Survey, missing: str | None, rows: Rows) -> Census:
    """The census of one part. `missing` is "drop" if training rows with a blank are left out."""
    notes = Counter(rows.notes)
    if not rows:
        return Census(notes, rows.unlabelled)
    # None stands for all rows, or for weights of 1, which is both common and quick to count.
    kept = None
    weights = rows.weights if rows.split is None else rows.training_weights
    if missing == "drop" and (dropped := incomplete(rows)) is not None:
        kept, weights = ~dropped, rows.training_weights * ~dropped
        by_label = [kept, rows.all_weights * kept, weights, rows.all_weights * dropped]
        labels = LevelSums.of(rows.target, by_label)
    else:
        labels = LevelSums.of(rows.target, [None, rows.weights, weights, None])
        labels.sums[-1] = 0.0
    used = None if weights is None else weights > 0

    row_weights = rows.all_weights if weights is None and rows.columns else weights
    columns = []
    inputs = zip(survey.fields or (), rows.columns.values(), survey.positions, strict=False)
    for field, column, position in inputs:
        if field.kind == "text":
            columns.append(ColumnCensus(0, 0, 0, None, [], []))
            continue
        if weights is None and (whole := _of_finite_numbers(column)):
            columns.append(whole)
            continue
        if (blank := fields.blanks(column)) is not None and missing == "error":
            rows.table.refuse(blank, position, fields.IS_MISSING)
        blanks = 0, 0, 0
        if blank is not None:
            in_all = _count(blank, None)
            blanks = in_all, _count(blank, used), in_all - _count(blank, kept)
        if isinstance(column, Coded):
            sizes = None if weights is None else np.maximum(weights, weights > 0)
            columns.append(ColumnCensus(*blanks, LevelSums.of(column, [kept, used, sizes]), [], []))
            continue
        ends = fields.span_of(column if used is None else column[used])
        if used is not None or not all(map(math.isfinite, ends)):
            rows.table.refuse(np.isinf(column), position, "the value is infinite")
        means = weighted_mean(column, np.asarray(row_weights), blank)
        columns.append(ColumnCensus(*blanks, None, means, ends))

    kept_rows = rows.count(kept)
    return Census(
        notes,
        rows.unlabelled,
        labels,
        tuple(columns),
        kept=kept_rows,
        training=rows.count(used),
        dropped=rows.count(None) - kept_rows,
        weighted=len(rows) if used is None else int(np.count_nonzero(used)),
        binomial=None if rows.binomial is None or used is None else rows.binomial @ used,
    )


def _of_finite_numbers(column: Column) -> ColumnCensus | None:
    """The usual column, many times faster than by weighted sums, since it copies nothing.

    It is None for a category, and for a column with blanks or infinities.
    """
    if isinstance(column, Coded):
        return None
    low, high, total = float(column.min()), float(column.max()), column.sum(dtype=np.float64)
    if not np.isfinite(total):
        return None
    mean = min(max(float(total) / len(column), low), high)  # A constant column's is then exact.
    return ColumnCensus(0, 0, 0, None, [(mean, len(column))], [low, high])


def _count(blank: Array, among: Array | None) -> int:
    return int(np.count_nonzero(blank if among is None else blank & among))
