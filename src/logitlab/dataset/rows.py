"""A table with what is known about each row: its label, weight, offset and group."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.dataset import successes, target
from logitlab.dataset.target import Roles
from logitlab.errors import InputError, counted
from logitlab.io import memory
from logitlab.notes import Note
from logitlab.table import hashing, labels, levels
from logitlab.table.table import Coded, Column, Table, first_nonfinite
from logitlab.terms import expressions

TRAIN, VALIDATION, TEST = range(3)  # the parts of a split
_BY_ROW = "weights", "offset", "groups", "split", "units", "binomial", "repeats"


@dataclass
class Rows:
    table: Table
    target: Coded
    target_place: str  # words that lead the user to the labels
    roles: dict[str, int]  # the table's columns that serve as target, weights, offset and so on
    notes: list[Note]
    given: int  # rows, before any were left out
    start: int = 0  # the position of the table's first row in the whole of the data
    unlabelled: int = 0
    weights: Floats | None = None
    offset: Floats | None = None  # (outputs, rows)
    groups: Array | None = None  # equal for rows that must be held out together
    is_divisible: bool = False  # whether the weights count cases that folds may hold out apart
    split: Array | None = None  # TRAIN, VALIDATION or TEST
    columns: dict[int, Column] = field(default_factory=dict)  # by input, once they are read
    # A row of successes out of trials becomes two, which are weighted by its two counts.
    units: Indices | None = None  # the row that each came from
    repeats: Floats | None = None  # that row's own weight
    binomial: Floats | None = None  # (3, rows): see `successes.binomial_terms`
    of_proportions: bool = False

    def __len__(self) -> int:
        return len(self.target.codes)

    @property
    def positions(self) -> Indices:
        """Where each row is in the whole of the data."""
        return self.start + self.table.positions

    @property
    def all_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def offset_or_zero(self) -> Floats | float:
        """What to add to the margins."""
        return 0.0 if self.offset is None else self.offset

    @property
    def training_weights(self) -> Floats:
        """The weights, with 0 for rows that a split holds out."""
        return self.all_weights if self.split is None else self.all_weights * (self.split == TRAIN)

    def count(self, chosen: Array | None) -> int:
        """How many of the user's rows a mask picks. None picks all."""
        if self.units is not None:
            return len(np.unique(self.units if chosen is None else self.units[chosen]))
        return len(self) if chosen is None else int(np.count_nonzero(chosen))

    def name_of(self, role: str) -> str | None:
        return self.table.names[self.roles[role]] if role in self.roles else None

    def take(self, rows: Indices) -> Rows:
        arrays = {name: getattr(self, name) for name in _BY_ROW}
        taken = {name: array[..., rows] for name, array in arrays.items() if array is not None}
        columns = {at: column[rows] for at, column in self.columns.items()}
        table, labelled = self.table.take(rows), self.target[rows]
        return replace(self, table=table, target=labelled, columns=columns, **taken)

    def grouped_by(self, column: Column) -> Rows:
        return replace(self, groups=hashing.group_keys(column, self.positions))


def gather(table: Table, roles: Roles, start: int = 0, partial: bool = False) -> Rows:
    """The rows that have a label, of the classes that are wanted.

    A `partial` table is one of many, so it may lack a class, or have nothing to give at all.
    """
    if not table.rows:
        raise InputError(f"There are no rows in {table.place()}.")
    taken: dict[str, int] = {}
    notes = [Note("data", text) for text in table.notes]
    column, place = target.read(table, roles, taken, notes)
    rows = Rows(table, column, place, taken, notes, table.rows, start)
    trials = per_row(table, roles.trials, "trials", taken)
    rows.weights = per_row(table, roles.weights, "weights", taken)
    rows.offset = per_row(table, roles.offset, "offset", taken)
    if roles.group_by is not None:
        rows = rows.grouped_by(grouping_column(table, roles.group_by, "group_by", taken))

    wanted = None
    if column.codes.min() < 0:
        wanted = column.codes >= 0
        rows.unlabelled = int(np.count_nonzero(~wanted))
        if table.is_array:
            raise InputError(f"The target is missing (NaN or None) at row index {wanted.argmin()}.")
    if roles.classes is not None:
        known = levels.tidied(column, column.counts())[0] if "target" in taken else column
        for label in () if partial else roles.classes:
            labels.find(label, known.levels, "classes")
        found = labels.match(roles.classes, known.levels)
        wanted = np.isin(known.codes, [code for code in found if code is not None])
    if wanted is not None:
        if not (wanted.any() or partial):
            raise InputError(f"The target ({place}) has no labels.")
        rows = rows.take(np.flatnonzero(wanted))
        trials = None if trials is None else trials[wanted]
    if not rows:
        return rows

    if rows.weights is not None:
        at = taken.get("weights")
        require_finite(rows.table, rows.weights, "weight", at)
        if (least := rows.weights.min()) < 0:
            rows.table.refuse(rows.weights == least, at, f"the weight is negative ({least:g})")
        if not (rows.weights.any() or partial):
            raise InputError("All of the weights are zero.")
    if rows.offset is not None:
        require_finite(rows.table, rows.offset, "offset", taken.get("offset"))
    rows.of_proportions = bool(roles.proportions)
    if roles.proportions is None and (roles.classes is None or trials is not None):
        rows.of_proportions = successes.are_proportions(column)
    return _by_outcome(rows, trials) if trials is not None or rows.of_proportions else rows


def unlabelled_notes(count: int) -> list[Note]:
    return [Note("rows", f"Left out {counted(count, 'row')} with no label.")] if count else []


def _by_outcome(rows: Rows, trials: Floats | None) -> Rows:
    """Each row becomes up to two: one weighted by its failures, and one by its successes."""
    units, codes, counts = successes.outcomes(rows.target, trials, rows.of_proportions, rows.table)
    kind = "proportions" if rows.of_proportions else "numbers of successes"
    rows.notes.append(Note("rows", f"Read the target as {kind}."))
    rows = rows.take(units)
    if trials is not None:
        rows.binomial = successes.binomial_terms(counts, trials[units]) * rows.all_weights
    if rows.groups is None:
        rows.groups = hashing.mixed(rows.positions.astype(np.uint64))
    weights, outcomes = counts * rows.all_weights, Coded(codes, [0, 1])
    return replace(rows, target=outcomes, weights=weights, units=units, repeats=rows.weights)


def grouping_column(table: Table, given: Any, role: str, taken: dict[str, int]) -> Column:
    """A column's cells or an array's values, with one for each row."""
    if isinstance(given, str):
        taken[role] = table.find(given, role)
        given = table.column(taken[role])
    table.require_aligned(given, role)
    column = memory.as_column(given, role)
    if len(column) != table.rows:
        raise InputError(f"There are {counted(table.rows, 'row')}, but {role} has {len(column):,}.")
    return column


def column_for(rows: Rows, given: Any, role: str) -> Column:
    """A value for each row, from a column's name or an array over the given or the used rows."""
    table = rows.table
    table.require_aligned(given, role)
    if not isinstance(given, str) and table.kept is not None:
        column = memory.as_column(given, role)
        given = column[table.kept] if len(column) == rows.given else column
    return grouping_column(table, given, role, {})


def cluster_codes(rows: Rows, given: Any, role: str) -> Indices:
    coded = levels.without_blanks(labels.as_coded(column_for(rows, given, role)))
    codes = levels.tidied(coded, coded.counts())[0].codes
    if (is_unknown := (codes < 0) & (rows.training_weights > 0)).any():
        place = rows.table.place(row=int(is_unknown.argmax()))
        raise InputError(f"{role} is blank for {place}. Every row of the fit needs one.")
    return np.unique(codes, return_inverse=True)[1]


def per_row(table: Table, given: Any, role: str, roles: dict[str, int]) -> Floats | None:
    """Numbers from a named column, an array or one number, with shape (columns, rows)."""
    if given is None:
        return None
    if isinstance(given, str) and given.startswith("offset(") and given not in table.names:

        def column(name: str) -> Floats:
            return table.numbers(table.find(name, "the offset")).astype(np.float64)

        given = expressions.evaluate(given, column, [], None)
    elif isinstance(given, str):
        roles[role] = table.find(given, f"the {role}")
        given = table.numbers(roles[role])
    table.require_aligned(given, f"the {role}")
    try:
        values = np.array(given, np.float64)
    except TypeError, ValueError:
        raise InputError(f"The {role} must be numbers, or the name of a column.") from None
    if values.ndim == 0:
        values = np.full(table.rows, values)
    if values.ndim > 2 or len(values) != table.rows:
        raise InputError(
            f"There are {counted(table.rows, 'row')} in {table.place()}, "
            f"but the shape of the {role} is {values.shape}."
        )
    columns = np.ascontiguousarray(values.reshape(table.rows, -1).T)
    if role == "offset":
        return columns
    if len(columns) != 1:
        raise InputError(
            f"There must be one number for each row in the {role}, not shape {values.shape}."
        )
    return np.asarray(columns[0])


def require_finite(table: Table, values: Floats, what: str, position: int | None) -> None:
    if bad := first_nonfinite(values):
        raise InputError(f"{table.place(position, bad[-1])}: the {what} is {values[bad]}.")
