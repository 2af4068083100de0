"""A table with what is known about each row: its label, weight and offset."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.dataset import stray_rows, successes
from logitlab.errors import InputError, counted, listing
from logitlab.io import memory
from logitlab.io.reading import File, Hints, as_table
from logitlab.table import cells, labels, levels
from logitlab.table.table import Coded, Column, Table, first_nonfinite
from logitlab.terms import expressions

_LIKELY_TARGETS = ("target", "label", "class", "outcome", "y")


@dataclass
class Rows:
    table: Table
    target: Coded
    target_place: str
    roles: dict[str, int]  # the table's columns that serve as target, weights, offset or groups
    notes: list[str]
    weights: Floats | None = None
    offset: Floats | None = None  # (outputs, rows)
    groups: Array | None = None  # codes of rows that must stay together
    units: Indices | None = None  # the row that each came from, if successes were set apart
    of_proportions: bool = False  # whether those were given as shares, not counts
    given: int = 0  # rows, before any were left out
    unlabelled: int = 0
    binomial: Floats | None = None  # (3, rows): see `successes.binomial_terms`
    repeats: Floats | None = None  # the weight of the row that each came from

    def name_of(self, role: str) -> str | None:
        return self.table.names[self.roles[role]] if role in self.roles else None

    def totals(self, weights: Floats | None = None) -> Counter[Any]:
        """The weight of each label that has any. By default the weights are the rows' own."""
        weights = self.weights if weights is None else weights
        sums = np.bincount(self.target.codes, weights, len(self.target.levels)).tolist()
        return +Counter(dict(zip(self.target.levels, sums, strict=True)))

    def take(self, rows: Indices) -> "Rows":
        arrays = {
            name: getattr(self, name)
            for name in ("weights", "offset", "groups", "units", "binomial", "repeats")
        }
        taken = {name: array[..., rows] for name, array in arrays.items() if array is not None}
        return replace(self, table=self.table.take(rows), target=self.target[rows], **taken)


def gather(
    table: Table,
    target: Any,
    weights: Any,
    offset: Any,
    only: Sequence[Any] | None,
    group_by: Any = None,
    na_values: Mapping[Any, Sequence[Any]] | None = None,
    trials: Any = None,
    proportions: bool = True,
    partial: bool = False,
    not_missing: Sequence[Any] | None = None,
) -> Rows:
    """The rows that have a label and, if `only` lists classes, one of those.

    A `partial` table is one of many, so it may lack a class, or have nothing to give at all.
    `not_missing` are labels that are spelled as a blank usually is. None leaves that to the labels.
    """
    if not table.rows:
        raise InputError(f"There are no rows in {table.place()}.")
    roles: dict[str, int] = {}
    notes = list(table.notes)
    column, place = _target(table, target, roles, na_values or {}, not_missing, notes)
    rows = Rows(table, column, place, roles, notes, given=table.rows)
    attempts = per_row(table, trials, "trials", roles)
    rows.weights = per_row(table, weights, "weights", roles)
    rows.offset = per_row(table, offset, "offset", roles)
    if group_by is not None:
        rows.groups = group_codes(table, group_by, roles)

    wanted = None
    if column.codes.min() < 0:
        wanted = column.codes >= 0
        rows.unlabelled = int(np.count_nonzero(~wanted))
        if table.is_array:
            raise InputError(f"The target is missing (NaN or None) at row index {wanted.argmin()}.")
        rows.notes.append(f"Left out {counted(rows.unlabelled, 'row')} with no label.")
    if only is not None:
        classes = levels.tidied(column, column.counts())[0] if "target" in roles else column
        found = (
            labels.match(only, classes.levels)
            if partial
            else [labels.find(label, classes.levels, "classes") for label in only]
        )
        wanted = np.isin(classes.codes, [code for code in found if code is not None])
    if wanted is not None:
        if not (wanted.any() or partial):
            raise InputError(f"The target ({place}) has no labels.")
        rows = rows.take(np.flatnonzero(wanted))
        attempts = None if attempts is None else attempts[wanted]
    if not rows.table.rows:
        return rows
    if rows.weights is not None:
        rows.weights = _checked_weights(rows.table, rows.weights, roles.get("weights"))
        if not (rows.weights.any() or partial):
            raise InputError("All of the weights are zero.")
    if rows.offset is not None:
        require_finite(rows.table, rows.offset, "offset", roles.get("offset"))
    if attempts is not None or (proportions and only is None and successes.are_proportions(column)):
        return _set_apart(rows, attempts)
    return rows


def _set_apart(rows: Rows, trials: Floats | None) -> Rows:
    """Each row becomes up to two: one weighted by its failures, and one by its successes."""
    units, codes, counts = successes.outcomes(rows.target, trials, rows.table)
    rows.of_proportions = successes.are_proportions(rows.target)
    kind = "proportions" if rows.of_proportions else "numbers of successes"
    rows.notes.append(f"Read the target as {kind}.")
    rows = rows.take(units)
    weights = counts if rows.weights is None else counts * rows.weights
    if trials is not None:
        rows.binomial = successes.binomial_terms(counts, trials[units]) * (weights / counts)
    groups = units if rows.groups is None else rows.groups
    return replace(
        rows,
        target=Coded(codes, [0, 1]),
        weights=weights,
        groups=groups,
        units=units,
        repeats=rows.weights,
    )


def cluster_codes(rows: Rows, given: Any) -> Indices:
    """From a column's name, or from one value for each row that was given or that was used."""
    table = rows.table
    table.require_aligned(given, "cluster")
    if not isinstance(given, str) and table.kept is not None:
        column = memory.as_column(given, "cluster")
        given = column[table.kept] if len(column) == rows.given else column
    return np.unique(group_codes(table, given, {}, "cluster"), return_inverse=True)[1]


def _target(
    table: Table,
    target: Any,
    roles: dict[str, int],
    na_values: Mapping[Any, Sequence[Any]],
    not_missing: Sequence[Any] | None,
    notes: list[str],
) -> tuple[Coded, str]:
    holder: Table | None = None  # labels that are cells of a table may be spelled as missing
    if table.own_target is not None and (
        target is None or (isinstance(target, str) and target == "first")
    ):
        column: Column = table.own_target
        place = table.origin
    elif target is None:
        raise InputError(
            f"Name the target: a column, first, last or a file of labels. {_likely_targets(table)}"
        )
    elif isinstance(target, int | np.integer) or (
        isinstance(target, str) and (table.has(target) or not _is_file(target))
    ):
        roles["target"] = position = table.find(target, "the target")
        column, place, holder = table.column(position), table.place(position), table
    elif isinstance(target, str | os.PathLike):
        column, holder = _label_file(os.fspath(target), table.rows)
        place = holder.origin
    else:
        table.require_aligned(target, "the target")
        column, place = memory.as_column(target, "the target"), "the labels given"
    if len(column) != table.rows:
        raise InputError(
            f"There are {counted(table.rows, 'row')} in {table.place()}, "
            f"but {counted(len(column), 'label')} in the target."
        )
    coded = labels.as_coded(column)
    if infinite := [label for label in coded.levels if label in (np.inf, -np.inf)]:
        row = int(np.argmax(coded.codes == coded.levels.index(infinite[0])))
        raise InputError(f"The target is infinite at {table.place(row=row)}.")
    if holder is None:
        return coded, place
    own = (
        key
        for key in na_values
        if key is None or table.find(key, "na_values") == roles.get("target")
    )
    blanks = [value for key in own for value in na_values[key]]
    if not_missing is None and "NA" not in blanks and levels.has_code_na(coded, holder):
        not_missing = ["NA"]
        notes.append("Read the label NA as a class. If it means no label, list it in na_values.")
    coded = levels.without_blanks(coded, blanks, not_missing or ())
    if (
        table.is_text
        and "target" in roles
        and (strays := stray_rows.find(table, roles["target"], coded))
    ):
        notes += [
            f"{table.place(row=row)} is a heading or a total, so it has no label."
            for row in strays[:3]
        ]
        gone = set(coded.codes[strays].tolist())
        coded = labels.merged(
            coded, [None if at in gone else one for at, one in enumerate(coded.levels)]
        )
    for code, label in enumerate(coded.levels):
        if isinstance(label, str) and cells.is_spreadsheet_error(label) and code in coded.codes:
            row = int(np.argmax(coded.codes == code))
            raise InputError(
                f"{holder.place(roles.get('target'), row)}: {label!r} is a spreadsheet's error, "
                "not a label. Correct it, or list it in na_values."
            )
    return (labels.typed(coded, holder.decimal) if holder.is_text else coded), place


def group_codes(table: Table, given: Any, roles: dict[str, int], role: str = "group_by") -> Array:
    if isinstance(given, str):
        roles[role] = table.find(given, role)
        given = table.column(roles[role])
    table.require_aligned(given, role)
    column = memory.as_column(given, role)
    if len(column) != table.rows:
        raise InputError(f"There are {counted(table.rows, 'row')}, but {role} has {len(column):,}.")
    coded = levels.without_blanks(labels.as_coded(column))
    codes = levels.tidied(coded, coded.counts())[0].codes
    alone = len(coded.levels) + np.arange(len(codes))  # each blank is a group of its own
    return np.where(codes >= 0, codes, alone)


def _is_file(target: str) -> bool:
    return target not in ("first", "last") and (
        os.path.isfile(os.path.expanduser(target)) or "/" in target
    )


def _label_file(path: str, rows: int) -> tuple[Any, Table]:
    table = as_table(File(path, header=False), Hints(verbatim=["first"]))
    if len(table.names) != 1:
        raise InputError(f"A file of labels has one column, but {path} has {len(table.names):,}.")
    column = labels.as_coded(table.column(0))
    if len(column) == rows + 1 and np.count_nonzero(column.codes == column.codes[0]) == 1:
        table = as_table(File(path, header=True), Hints(verbatim=["first"]))  # it has a heading
    return table.column(0), table


def _likely_targets(table: Table) -> str:
    width = len(table.names)
    sample = table.take(np.arange(0, table.rows, max(1, table.rows // 2000)))
    ends = sorted({*range(min(width, 50)), *range(max(0, width - 50), width)})
    distinct = {at: np.count_nonzero(labels.as_coded(sample.column(at)).counts()) for at in ends}
    likely = sorted(
        (at for at in ends if 2 <= distinct[at] <= min(30, max(2, sample.rows / 2))),
        key=lambda at: (
            table.names[at].casefold() not in _LIKELY_TARGETS,
            0 < at < width - 1,
            distinct[at],
        ),
    )
    names = [table.names[at] for at in likely[:5]]
    return f"Likely columns: {listing(names)}." if names else f"It has {listing(table.names)}."


def per_row(table: Table, given: Any, role: str, roles: dict[str, int]) -> Floats | None:
    """Numbers from a named column, an array or one number, with shape (columns, rows)."""
    if given is None:
        return None
    if isinstance(given, str) and given.startswith("offset(") and given not in table.names:
        given = expressions.evaluate(
            given,
            lambda name: table.numbers(table.find(name, "the offset")).astype(np.float64),
            [],
            None,
        )
    elif isinstance(given, str):
        roles[role] = table.find(given, f"the {role}")
        given = table.numbers(roles[role])
    table.require_aligned(given, f"the {role}")
    try:
        values = np.array(given, np.float64)
    except (TypeError, ValueError):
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


def _checked_weights(table: Table, weights: Floats, position: int | None) -> Floats:
    require_finite(table, weights, "weight", position)
    if weights[row := int(weights.argmin())] < 0:
        raise InputError(
            f"{table.place(position, row)}: the weight is negative ({weights[row]:g})."
        )
    return weights
