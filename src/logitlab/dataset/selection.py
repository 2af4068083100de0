"""Which rows of one part a streamed fit uses, and a sample of all parts."""

import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.dataset import dependence
from logitlab.dataset.learning import Wishes
from logitlab.dataset.rows import Rows, gather
from logitlab.errors import InputError
from logitlab.io.parts import Parts
from logitlab.table import cells, fields, labels, levels
from logitlab.table.fields import Field
from logitlab.table.joining import concatenated
from logitlab.table.table import Column, Table

LEAST_SAMPLE = 20_000
_RUNS = 16  # of adjacent rows in each part's share of a sample, which touch few pages


def sample_of(parts: Parts, count: Callable[[int], float]) -> Table:
    """About count(columns) rows from all over the data. `kept` holds their positions in it."""
    total = sum(parts.sizes)

    def some(table: Table, start: int) -> list[Table]:
        share = min(1.0, max(LEAST_SAMPLE, count(len(table.names))) / total)
        edges = np.ceil((np.arange(_RUNS)[:, None] + [0, share]) * (table.rows / _RUNS)).astype(int)
        return [placed(table, np.concatenate([np.arange(*pair) for pair in edges]), start)]

    if not total:
        raise InputError(f"There are no rows in {parts.origin}.")
    return concatenated(parts.sum(some), parts.origin)


def placed(table: Table, rows: Indices, start: int) -> Table:
    """A copy that keeps only its own levels."""
    return replace(concatenated([table.take(rows)], table.origin), kept=start + rows)


@dataclass
class Omissions:
    """The rows that were left out. They add up across parts."""

    unlabelled: int = 0
    incomplete: int = 0
    labels: Counter[Any] = field(default_factory=Counter)  # the weight of the incomplete ones
    columns: set[int] = field(default_factory=set)  # the inputs in which those are blank

    def note_dropped(self, rows: Rows, columns: list[Column], dropped: Array) -> None:
        gone = rows.take(np.flatnonzero(dropped))
        self.incomplete += len(np.unique(gone.table.positions))
        self.labels += gone.totals()
        self.columns |= {
            at for at, one in enumerate(columns) if fields.blanks(one[dropped]) is not None
        }

    def __add__(self, other: "Omissions") -> "Omissions":
        return Omissions(
            self.unlabelled + other.unlabelled,
            self.incomplete + other.incomplete,
            self.labels + other.labels,
            self.columns | other.columns,
        )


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
    identity: Sequence[int] = ()  # inputs in which only copies of a row are equal
    training: float = 1.0  # the share of the rows that are fitted

    def rows(
        self, table: Table, start: int, omitted: Omissions
    ) -> tuple[Rows, list[Column]] | None:
        """With their columns as `fields.read` gives them. `omitted` learns what was left out."""
        target, weights, offset, _, trials = self.roles
        trials = 1.0 if self.grouped and trials is None else trials
        blanks = self.wishes.na_values
        rows = gather(
            table,
            target,
            weights,
            offset,
            None,
            None,
            blanks,
            trials,
            proportions=False,
            partial=True,
            not_missing=self.wishes.not_missing,
        )
        omitted.unlabelled += rows.unlabelled
        if self.only is not None:
            wanted = [code is not None for code in labels.match(rows.target.levels, self.only)]
            rows = rows.take(np.flatnonzero(rows.target.mapped(wanted, False, bool)))
        pairs = zip(self.fields or (), self.positions, strict=False)
        columns = [fields.read(kind, rows.table, at) for kind, at in pairs]
        if self.dropping and (incomplete := fields.any_blank(columns)) is not None:
            if self.training < 1:  # held-out rows stay, and are scored
                incomplete &= self.places(rows, start) < self.training
            complete = np.flatnonzero(~incomplete)
            omitted.note_dropped(rows, columns, incomplete)
            rows, columns = rows.take(complete), [column[complete] for column in columns]
        return (rows, columns) if rows.table.rows else None

    def _input(self, table: Table, at: int) -> Column:
        position = self.positions[at]
        return (
            fields.read(self.fields[at], table, position) if self.fields else table.column(position)
        )

    def training_weights(self, rows: Rows, start: int) -> Floats:
        weights = np.ones(rows.table.rows) if rows.weights is None else rows.weights
        if self.training == 1:
            return weights
        return weights * (self.places(rows, start) < self.training)

    def places(self, rows: Rows, start: int) -> Floats:
        """Where each row falls between 0 and 1. A part or a fold is a span of those places."""
        table, group_by = rows.table, self.roles[3]
        keys = start + table.positions
        if self.seed is None:
            return keys / self.total
        if self.identity:
            keys = dependence.row_keys(self._input(table, at) for at in self.identity)
        elif group_by is not None:
            column = table.column(table.find(group_by, "group_by"))
            groups = levels.without_blanks(labels.as_coded(column))
            names = (cells.folded(levels.as_text(level)) for level in groups.levels)
            hashes = [zlib.crc32(name.encode()) << 30 for name in names]
            keys = np.where(groups.codes < 0, keys, groups.mapped(hashes, 0, np.int64))
        return _scattered(keys, self.seed)


def _scattered(keys: Array, seed: int) -> Floats:
    shifted = keys.astype(np.uint64) + np.uint64((seed + 1) * 0x632BE59BD9B4E019 % 2**64)
    return (dependence.mixed(shifted) >> np.uint64(11)) * 2.0**-53
