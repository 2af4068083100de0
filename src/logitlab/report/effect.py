"""One component's effect, as its table and its picture need it."""

from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats
from logitlab.errors import counted
from logitlab.model.reading import Outline
from logitlab.model.record import Record
from logitlab.report import text
from logitlab.report.result_table import ResultTable
from logitlab.table.dates import CALENDAR
from logitlab.table.fields import RARE_ROWS, Field
from logitlab.terms.axes import Scale, Steps


class Ticks(NamedTuple):
    """The points of one variable. A number's values come first, and then its levels."""

    title: str
    kind: str  # "number", "date", "steps", "cycle" or "levels"
    values: Floats
    labels: list[str]
    is_rare: Array  # whether naming a point could name a person


class Effect(NamedTuple):
    """Arrays have the shape (outputs, points)."""

    record: Record
    component: int
    outline: Outline
    scales: list[Scale | None]
    heights: Floats  # log-odds against the average row, or else adjusted risks
    lower: Floats
    upper: Floats
    note: str
    risk: Floats | None = None  # if they are risks: each output's over the rows as they are

    @property
    def unit(self) -> str:
        return "log-odds" if self.risk is None else "probability"

    @property
    def name(self) -> str:
        return self.record.components.name(self.component)

    def ticks(self, place: int) -> Ticks:
        schema, components = self.record.schema, self.record.components
        (at, part), (values, levels) = (
            components.variables(self.component)[place],
            self.outline.grids[place],
        )
        field, scale = schema.fields[at] if schema.fields else Field("number"), self.scales[place]
        kind = {"category": "levels", "date": "date"}.get(field.kind, "number")
        labels = [field.text_of(value) for value in values.tolist()]
        if part:
            kind, labels = "cycle", list(CALENDAR[part])
        elif isinstance(scale, Steps):
            kind, labels = "steps", [label.removeprefix("=") for label in scale.labels(schema)]
        elif field.kind == "boolean":
            labels = ["true" if value else "false" for value in values]
        names = schema.level_names(at)
        is_rare = np.append(np.zeros(len(values), bool), np.isin(levels, field.rare))
        labels += [names[level] for level in levels.tolist()]
        return Ticks(components.titles(self.component)[place], kind, values, labels, is_rare)

    def table(self) -> ResultTable:
        record, (outputs, points) = self.record, self.heights.shape
        places = np.indices([grid.size for grid in self.outline.grids]).reshape(-1, points)
        columns: dict[str, Any] = (
            {"class": np.array(record.classes, object).repeat(points)} if outputs > 1 else {}
        )
        hidden = np.zeros(points, bool)
        for place, (column, own) in enumerate(zip(("value", "by"), places, strict=False)):
            ticks = self.ticks(place)
            hidden |= ticks.is_rare[own]
            for title, values in _columns(column, ticks).items():
                columns[title] = np.tile(values[own], outputs)
        numbers = {
            self.unit.replace("-", "_"): self.heights,
            "lower": self.lower,
            "upper": self.upper,
        }
        columns |= {name: values.ravel() for name, values in numbers.items()}
        columns["rows"] = np.tile(self.outline.rows.round(9), outputs)
        name, what = text.printable(self.name), outcome(record)
        heading = f"The effect of {name} on {what}, against the average row"
        if self.risk is not None:
            heading = f"With {name} set in all rows: the average of {outcome(record, self.unit)}"
        rare = f" Levels with under {RARE_ROWS} rows are not printed." * bool(hidden.any())
        return ResultTable(columns, heading, self.note + rare, np.tile(hidden, outputs))


def _columns(name: str, ticks: Ticks) -> dict[str, Array]:
    """A number stays a number. Where that does not say it all, it has a label beside it."""
    labels, levels = np.array(ticks.labels, object), len(ticks.labels) - len(ticks.values)
    if ticks.kind in ("levels", "cycle"):
        return {name: labels}
    values = np.append(ticks.values, np.full(levels, np.nan))
    if ticks.kind == "date":
        values = np.rint(values * 86_400).astype("M8[s]")
    label = "label" if name == "value" else f"{name}_label"
    return {name: values} | ({label: labels} if levels or ticks.kind == "steps" else {})


def outcome(record: Record, unit: str = "log-odds") -> str:
    if record.positive is None:
        return f"each class's {'score' if unit == 'log-odds' else unit}"
    event = f"{record.target} = {record.positive}" if record.target else f"class {record.positive}"
    return f"the {unit} of {'a success' if record.sample.grouped else text.printable(event)}"


def importance(record: Record) -> ResultTable:
    order = np.argsort(-record.importance, kind="stable")
    columns = {
        "name": np.array(record.components.names, object)[order],
        "importance": record.importance[order],
    }
    rows = counted(round(float(record.sample.totals.sum())), "row")
    return ResultTable(
        columns, f"The standard deviation of each part of {outcome(record)}, over {rows}"
    )
