"""Which rows of one part a streamed fit uses, and what all parts hold between them."""

import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.data import cells, fields, labels, levels
from logitlab.data.fields import Field
from logitlab.data.inputs import refuse_nonfinite
from logitlab.data.joining import concatenated
from logitlab.data.learning import Wishes
from logitlab.data.parts import Parts
from logitlab.data.rows import Rows, gather
from logitlab.data.table import Coded, Column, Table
from logitlab.errors import InputError

LEAST_SAMPLE = 20_000
_RUNS = 16  # of adjacent rows in each part's share of a sample, which touch few pages


def sample_of(parts: Parts, count: Callable[[int], float]) -> Table:
    """About count(columns) rows from all over the data. `kept` holds their positions in it."""
    total = sum(parts.sizes)

    def some(table: Table, start: int) -> list[Table]:
        share = min(1.0, max(LEAST_SAMPLE, count(len(table.names))) / total)
        edges = np.ceil((np.arange(_RUNS)[:, None] + [0, share]) * (table.rows / _RUNS)).astype(int)
        return [_placed(table, np.concatenate([np.arange(*pair) for pair in edges]), start)]

    if not total:
        raise InputError(f"There are no rows in {parts.origin}.")
    return concatenated(parts.sum(some), parts.origin)


def _placed(table: Table, rows: Indices, start: int) -> Table:
    """A copy that keeps only its own levels."""
    return replace(concatenated([table.take(rows)], table.origin), kept=start + rows)


class Census(NamedTuple):
    """Every field adds up across parts. All but the first cover only the training rows."""

    counts: Counter[str]
    totals: Counter[Any]  # the weight of each label
    columns: Floats  # the blanks, and the weight and shifted sum of the rest, of each
    witnesses: list[Table]  # rows with a level, label or blank that the sample lacks


class Selector(NamedTuple):
    roles: tuple[Any, ...]  # the target, weights, offset, group_by and trials
    only: Sequence[Any] | None
    wishes: Wishes
    grouped: bool  # whether the target is successes or proportions
    positions: Sequence[int] = ()
    fields: list[Field] | None = None
    dropping: bool = False
    seed: int | None = 0  # None keeps the rows in order
    total: int = 1

    def rows(self, table: Table, counts: Counter[str]) -> tuple[Rows, list[Column]] | None:
        """With their columns as `fields.read` gives them. `counts` learns what was left out."""
        target, weights, offset, _, trials = self.roles
        trials = 1.0 if self.grouped and trials is None else trials
        rows = gather(
            table,
            target,
            weights,
            offset,
            None,
            None,
            self.wishes.na_values,
            trials,
            False,
            partial=True,
        )
        counts["unlabelled"] += rows.unlabelled
        if self.only is not None:
            wanted = [code is not None for code in labels.match(rows.target.levels, self.only)]
            rows = rows.take(np.flatnonzero(rows.target.mapped(wanted, False, bool)))
        pairs = zip(self.fields or (), self.positions, strict=False)
        columns = [fields.read(field, rows.table, at) for field, at in pairs]
        masks = [
            blank
            for blank in map(fields.blanks, columns if self.dropping else ())
            if blank is not None
        ]
        if masks:
            complete = np.flatnonzero(~np.any(masks, axis=0))
            counts["incomplete"] += rows.table.rows - len(complete)
            rows, columns = rows.take(complete), [column[complete] for column in columns]
        return (rows, columns) if rows.table.rows else None

    def places(self, rows: Rows, start: int) -> Floats:
        """Where each row falls between 0 and 1. A part or a fold is a span of those places."""
        table, group_by = rows.table, self.roles[3]
        keys = start + (np.arange(table.rows) if table.kept is None else table.kept)
        if self.seed is None:
            return keys / self.total
        if group_by is not None:
            groups = levels.without_blanks(
                labels.as_coded(table.column(table.find(group_by, "group_by")))
            )
            hashes = [
                zlib.crc32(cells.folded(levels.as_text(one)).encode()) << 30
                for one in groups.levels
            ]
            keys = np.where(groups.codes < 0, keys, groups.mapped(hashes, 0, np.int64))
        return _scattered(keys, self.seed)


def _scattered(keys: Array, seed: int) -> Floats:
    """SplitMix64's mixing function."""
    mixed = (
        keys.astype(np.uint64) + np.uint64((seed + 1) * 0x632BE59BD9B4E019 % 2**64)
    ) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return (mixed >> np.uint64(11)) * 2.0**-53


class Counting:
    """Takes the census of one part. It knows what the sample's training rows already show."""

    def __init__(self, selector: Selector, training: float, sample: Table) -> None:
        self._selector, self._training = selector, training
        self._known: list[set[Any]] = [set() for _ in range(len(selector.fields or ()) + 1)]
        self._origins = [0.0] * len(self._known)
        self.sampled = np.zeros(0, np.intp)  # the positions of those rows
        if found := selector.rows(sample, Counter()):
            rows, columns = found
            used = np.flatnonzero(self._weights(rows, 0))
            assert rows.table.kept is not None
            self.sampled = rows.table.kept[used]
            for at, column in enumerate([*columns, rows.target]):
                self._known[at] = set(_kinds(column[used]))
                if not isinstance(
                    column, Coded
                ):  # from one of its values, a constant's mean is exact
                    self._origins[at] = float(next(iter(column[np.isfinite(column)]), 0.0))

    def mean(self, census: Census, at: int) -> float:
        _, weight, total = census.columns[at]
        return self._origins[at] + total / weight if weight else 0.0

    def _weights(self, rows: Rows, start: int) -> Floats:
        weights = np.ones(rows.table.rows) if rows.weights is None else rows.weights
        return (
            weights
            if self._training == 1
            else weights * (self._selector.places(rows, start) < self._training)
        )

    def __call__(self, table: Table, start: int) -> Census:
        selector, counts = self._selector, Counter[str]()
        sums = np.zeros((len(self._known) - 1, 3))
        if (found := selector.rows(table, counts)) is None:
            return Census(counts, Counter(), sums, [])
        (rows, columns), weights = found, self._weights(found[0], start)
        used = slice(None) if weights.all() else np.flatnonzero(weights)
        origins = np.arange(rows.table.rows) if rows.table.kept is None else rows.table.kept
        counts["kept"] += len(origins) if rows.units is None else len(np.unique(origins))
        counts["used"] += (
            len(origins[used]) if rows.units is None else len(np.unique(origins[used]))
        )
        counts["rows"] += len(origins)
        novel, total = [], weights.sum()
        for at, column in enumerate(columns):
            position = selector.positions[at]
            if isinstance(column, Coded):
                blank = fields.blanks(column)
            else:
                shifted = np.subtract(column, self._origins[at], dtype=np.float64)
                sums[at, 1:], blank = (total, weights @ shifted), None
                if not np.isfinite(sums[at, 2]):
                    if np.isinf(column).any():
                        row = int(np.isinf(column).argmax())
                        raise InputError(
                            f"{rows.table.place(position, row)}: the value is infinite."
                        )
                    blank = np.isnan(column)
                    sums[at, 1:] = weights[~blank].sum(), weights[~blank] @ shifted[~blank]
            if blank is not None and selector.wishes.missing == "error":
                fields.refuse_blank(rows.table, position, blank)
            if blank is not None:
                sums[at, 0] = np.count_nonzero(blank[used])
                counts[f"blank {at}"] += 1
        for at, column in enumerate([*columns, rows.target]):
            if isinstance(column, Coded) or sums[at, 0]:
                novel += [
                    row for kind, row in _kinds(column[used]).items() if kind not in self._known[at]
                ]
        if selector.fields is None:
            values = rows.table.matrix(selector.positions)
            if values.dtype.kind == "f" and not np.isfinite(values.sum()):
                refuse_nonfinite(rows.table, selector.positions, values)
        by_label = np.bincount(rows.target.codes, weights, len(rows.target.levels))
        totals = Counter(
            {
                label: weight
                for label, weight in zip(rows.target.levels, by_label.tolist(), strict=True)
                if weight
            }
        )
        witnesses = [_placed(table, np.unique(origins[used][novel]), start)] if novel else []
        return Census(counts, totals, sums, witnesses)


def _kinds(column: Column) -> dict[Any, int]:
    """A row for each level of the column, and under None one for its blanks."""
    if not isinstance(column, Coded):
        blank = fields.blanks(column)
        return {} if blank is None else {None: int(blank.argmax())}
    rows = np.full(len(column.levels) + 1, -1)
    rows[column.codes] = np.arange(len(column))
    pairs = zip([*column.levels, None], rows.tolist(), strict=True)
    return {level: row for level, row in pairs if row >= 0}
