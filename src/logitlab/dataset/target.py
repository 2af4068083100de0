"""Finding the labels that `target` means: a column, a file or an array."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from logitlab.dataset import stray_rows
from logitlab.errors import InputError, counted, listing
from logitlab.io import memory
from logitlab.io.file import File, Hints
from logitlab.io.reading import as_table
from logitlab.notes import Note
from logitlab.table import cells, labels, levels
from logitlab.table.table import Coded, Column, Table

_LIKELY_TARGETS = ("target", "label", "class", "outcome", "y")


class Roles(NamedTuple):
    """Where each row's label and the rest come from. Each is a column's name or the values."""

    target: Any
    weights: Any = None
    offset: Any = None
    trials: Any = None
    group_by: Any = None
    classes: Sequence[Any] | None = None  # the only ones to keep
    blank_codes: Mapping[Any, Sequence[Any]] = {}
    # Where these two are None, the labels themselves decide.
    not_missing: Sequence[Any] | None = None  # labels that are spelled like a blank
    proportions: bool | None = None  # whether the target holds proportions


def read(table: Table, roles: Roles, taken: dict[str, int], notes: list[Note]) -> tuple[Coded, str]:
    """The labels, and words for where they are. A column that holds them is added to `taken`."""
    target, na_values, not_missing = roles.target, roles.blank_codes, roles.not_missing
    holder: Table | None = None  # labels that are cells of a table may be spelled as missing
    is_first = target is None or (isinstance(target, str) and target == "first")
    if table.own_target is not None and is_first:
        column: Column = table.own_target
        place = table.origin
    elif target is None:
        raise InputError(
            f"Name the target: a column, first, last or a file of labels. {_likely_targets(table)}"
        )
    elif isinstance(target, int | np.integer) or (
        isinstance(target, str) and (table.has(target) or not _is_file(target))
    ):
        taken["target"] = at = table.find(target, "the target")
        column, place, holder = table.column(at), table.place(at), table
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
    position = taken.get("target")
    own = (key for key in na_values if key is None or table.find(key, "na_values") == position)
    blanks = [value for key in own for value in na_values[key]]
    if not_missing is None and "NA" not in blanks and levels.has_code_na(coded, holder):
        not_missing = ["NA"]
        text = "Read the label NA as a class. If it means no label, list it in na_values."
        notes.append(Note("rows", text))
    coded = levels.without_blanks(coded, blanks, not_missing or ())
    if table.is_text and position is not None:
        coded = _without_stray_rows(table, position, coded, notes)
    for code, label in enumerate(coded.levels):
        if isinstance(label, str) and cells.is_spreadsheet_error(label) and code in coded.codes:
            row = int(np.argmax(coded.codes == code))
            raise InputError(
                f"{holder.place(position, row)}: {label!r} is a spreadsheet's error, "
                "not a label. Correct it, or list it in na_values."
            )
    return (labels.typed(coded, holder.decimal) if holder.is_text else coded), place


def _without_stray_rows(table: Table, position: int, coded: Coded, notes: list[Note]) -> Coded:
    if not (strays := stray_rows.find(table, position, coded)):
        return coded
    for place in (table.place(row=row) for row in strays[:3]):
        notes.append(Note("rows", f"{place} is a heading or a total, so it has no label."))
    gone = set(coded.codes[strays].tolist())
    return labels.merged(coded, [None if at in gone else v for at, v in enumerate(coded.levels)])


def _is_file(target: str) -> bool:
    is_path = os.path.isfile(os.path.expanduser(target)) or "/" in target
    return is_path and target not in ("first", "last")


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

    def rank(at: int) -> tuple[Any, ...]:
        return table.names[at].casefold() not in _LIKELY_TARGETS, 0 < at < width - 1, distinct[at]

    likely = [at for at in ends if 2 <= distinct[at] <= min(30, max(2, sample.rows / 2))]
    names = [table.names[at] for at in sorted(likely, key=rank)[:5]]
    return f"Likely columns: {listing(names)}." if names else f"It has {listing(table.names)}."
