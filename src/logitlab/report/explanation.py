"""Why each row scored as it did: all parts of its log-odds, or the largest with their values."""

import functools
import math
from typing import Any

import numpy as np

from logitlab.arrays import Array, Floats
from logitlab.inference.contributions import Reasons
from logitlab.model.record import Record
from logitlab.report import text
from logitlab.report.document import Element
from logitlab.report.effect import outcome
from logitlab.report.result_table import Deferred, ResultTable
from logitlab.table import dates, levels
from logitlab.table.schema import MISSING
from logitlab.terms.components import Variable

_KINDS = "reason", "value", "size"
_MOST_IN_WORDS = 5  # rows, for which sentences are printed under the table


def of_all_parts(record: Record, base: Floats, parts: Floats, offset: Floats | None) -> ResultTable:
    """With many classes, each row of the data has a row here for each class."""
    _, rows, outputs = parts.shape
    columns: dict[str, Any] = {}
    if outputs > 1:
        columns["row"] = np.arange(rows).repeat(outputs)
        columns["class"] = np.tile(np.array(record.classes, object), rows)
    columns["base"] = np.tile(base, rows)
    last = {} if offset is None else {"offset": np.broadcast_to(offset.T, (rows, outputs)).ravel()}
    taken = {*columns, *last}
    for name, own in zip(record.components.names, parts, strict=True):
        columns[apart_from(name, taken)] = own.ravel()
    heading = f"The parts of {outcome(record)}. The base is that of the average training row"
    return ResultTable(columns | last, heading)


def apart_from(name: str, taken: Any) -> str:
    """A column of the user's must not take the name of one of a result's own."""
    return apart_from(f"{name} (column)", taken) if name in taken else name


class Explanation(ResultTable):
    """Each row's main reasons: `reason_1`, its `value_1`, its `size_1` in log-odds, and so on."""

    def __init__(self, record: Record, reasons: Reasons) -> None:
        self._record, self._reasons = record, reasons
        names, rows = np.array([*record.components.names, None], object), len(reasons.classes)
        columns: dict[str, Any] = {}
        if record.positive is None:
            columns["class"] = np.array(record.classes, object)[reasons.classes]
        for rank, chosen in enumerate(reasons.components):
            columns[f"reason_{rank + 1}"] = Deferred(rows, functools.partial(_named, names, chosen))
            columns[f"value_{rank + 1}"] = Deferred(rows, functools.partial(self._values, rank))
            columns[f"size_{rank + 1}"] = reasons.sizes[rank]
        whose = "the class's score" if record.positive is None else outcome(record)
        super().__init__(columns, f"The largest parts of {whose}, against the average training row")

    def by_row(self) -> list[list[tuple[str, Any, float]]]:
        """Each row's reasons, as (name, value, size)."""
        by_rank = [
            zip(*(self[f"{kind}_{rank + 1}"].tolist() for kind in _KINDS), strict=True)
            for rank in range(len(self._reasons.sizes))
        ]
        return [[one for one in row if one[0] is not None] for row in zip(*by_rank, strict=True)]

    def sentences(self) -> list[str]:
        """Each row's reasons in words."""
        pairs = zip(self._reasons.classes.tolist(), self.by_row(), strict=True)
        return [_in_words(self._record, *pair) for pair in pairs]

    def _elements(self, *most: int) -> list[Element]:
        in_words = self.sentences() if len(self) <= _MOST_IN_WORDS else []
        return [*super()._elements(*most), *map(text.printable, in_words)]

    def _values(self, rank: int, rows: Any) -> Array:
        """A number stays a number. A pair's two values are one text."""
        components, reasons = self._record.components, self._reasons
        chosen, cells = reasons.components[rank, rows], reasons.values[:, rank, rows]
        found, order = np.full(len(chosen), None, object), np.argsort(chosen, kind="stable")
        for own in (
            np.split(order, np.flatnonzero(np.diff(chosen[order])) + 1) if len(order) else ()
        ):
            if (component := chosen[own[0]]) >= 0:
                pairs = zip(components.variables(component), cells[:, own], strict=False)
                first, *others = [self._decoded(*pair) for pair in pairs] or [None]
                rows_of = zip(first, *others, strict=True) if others else ()
                found[own] = [", ".join(map(as_text, row)) for row in rows_of] or first
        return found

    def _decoded(self, variable: Variable, cells: Floats) -> Any:
        (at, part), fields = variable, self._record.schema.fields
        if at in self._reasons.levels:
            texts = [*map(levels.as_text, self._reasons.levels[at]), MISSING]
            return np.array(texts, object)[cells.astype(np.intp)]
        kind, is_blank = fields[at].kind if fields else "number", np.isnan(cells)
        if part:
            found = np.array(dates.CALENDAR[part], object)[dates.calendar_codes(cells, part)]
        elif kind == "date":
            coded = dates.as_text(cells)
            found = coded.mapped(coded.levels, MISSING, object)
        else:
            found = (cells != 0 if kind == "boolean" else cells).astype(object)
        found[is_blank] = MISSING
        return found


def _named(names: Array, chosen: Array, rows: Any) -> Array:
    return names.take(chosen[rows])


def as_text(value: Any, digits: int = 12) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:.{digits}g}"


def _in_words(record: Record, code: int, reasons: list[tuple[Any, Any, float]]) -> str:
    def clause(name: str, value: Any, size: float) -> str:
        subject = f"a blank {name}" if value == MISSING else f"{name} = {as_text(value, 6)}"
        factor = float(f"{math.exp(min(abs(size), 700)):.3g}")
        return f"{subject} {'multiplies' if size > 0 else 'divides'} them by {as_text(factor, 3)}"

    clauses = [clause(*one) for one in reasons]
    odds = f"The odds of {'a success' if record.sample.grouped else record.classes[code]}"
    odds += " to the classes' geometric mean" * (record.positive is None)
    return f"{odds}, against an average row: {'; '.join(clauses) or 'nothing stands out'}."
