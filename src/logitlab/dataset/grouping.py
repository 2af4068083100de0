"""The groups that scores are broken down by: a column's levels, or the periods of its dates."""

from dataclasses import replace
from typing import Any

import numpy as np

from logitlab import limits
from logitlab.arrays import Indices
from logitlab.dataset.rows import Rows, column_for
from logitlab.errors import InputError
from logitlab.table import cells, fields, labels, levels
from logitlab.table.dates import FIRST_MONDAY
from logitlab.table.schema import MISSING, Schema
from logitlab.table.table import Coded, Table

PERIODS = "day", "week", "month", "quarter", "year"
_FIRST_MONDAY = np.datetime64(FIRST_MONDAY, "D")


def members(rows: Rows, by: Any, period: str | None, schema: Schema) -> dict[Any, Indices]:
    """The rows of each group that has weight."""
    table = rows.table
    if isinstance(by, list | tuple) and len(by) < len(rows) and all(map(table.has, map(str, by))):
        raise InputError("by takes one column. For combinations of several, join them into one.")
    if not isinstance(by, str):
        table = Table(["by"], [column_for(rows, by, "by")], True)
    at = table.find(by, "by") if isinstance(by, str) else 0
    known = dict(zip(schema.inputs.names, schema.fields or (), strict=False))
    field = known.get(table.names[at]) if isinstance(by, str) else None
    field = field or fields.detect(table, at, slice(None), [], None)
    if field.kind == "date":
        coded = _periods(fields.read(field, table, at), period or "month")
    elif period:
        raise InputError(f"period is for a column of dates, which {table.place(at)} is not.")
    else:
        coded = labels.as_coded(fields.read(field, table, at))
        whole = [
            int(one) if isinstance(one, float) and one.is_integer() else one for one in coded.levels
        ]
        coded = replace(coded, levels=list(map(bool, whole)) if field.kind == "boolean" else whole)
        coded = levels.tidied(coded, coded.counts())[0] if schema.merge_levels else coded
    used = np.flatnonzero(rows.all_weights > 0)
    used = used[np.argsort(coded.codes[used], kind="stable")]
    codes, starts = np.unique(coded.codes[used], return_index=True)
    require_few(len(codes))
    names = [*coded.levels, MISSING]
    return dict(zip((names[code] for code in codes), np.split(used, starts[1:]), strict=False))


def require_few(count: int) -> None:
    if count > limits.MAX_GROUPS:
        raise InputError(
            f"by makes {count:,} groups or more; the limit is {limits.MAX_GROUPS:,}. Cut a "
            "measurement into bands first."
        )


def in_order(groups: dict[Any, Any]) -> dict[Any, Any]:
    """Sorted, with the blanks last."""
    named = Coded(np.zeros(0, int), [group for group in groups if group != MISSING])
    order = labels.sorted_levels(named, np.ones(len(named.levels), bool))
    return {group: groups[group] for group in [*order, MISSING] if group in groups}


def key(group: Any, schema: Schema) -> Any:
    """What is the same for a group in all parts of the data, however each spells it."""
    if isinstance(group, str) and schema.merge_levels and len(group) > 2:
        return cells.folded(group).removesuffix(".")
    return group


def _periods(days: Any, period: str) -> Coded:
    """A week is named by its Monday."""
    coded = labels.as_coded(np.floor(days))
    dates = np.array(coded.levels, np.int64).astype("M8[D]")
    if period == "week":
        dates -= (dates - _FIRST_MONDAY) % np.timedelta64(7, "D")
    unit: Any = {"month": "M", "quarter": "M", "year": "Y"}.get(period, "D")
    names = np.datetime_as_string(dates, unit).tolist()
    if period == "quarter":
        names = [f"{name[:-3]}-Q{(int(name[-2:]) + 2) // 3}" for name in names]
    return labels.merged(coded, names)
