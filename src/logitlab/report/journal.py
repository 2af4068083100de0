"""`Journal`: crude beside adjusted odds ratios, laid out as a paper prints them."""

import math
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Floats
from logitlab.report import text
from logitlab.report.document import Element, TextTable
from logitlab.report.result_table import ResultTable

_CONDITIONAL = (
    "A curve, or a column of an interaction, has no single odds ratio. contrast gives those."
)


class Line(NamedTuple):
    label: Any  # of the class
    name: str
    level: str
    rows: float
    events: float
    crude: Floats  # the log-odds ratio, its limits and its p-value
    adjusted: Floats
    is_reference: bool
    is_rare: bool


class Journal(ResultTable):
    def __init__(self, lines: list[Line], level: float, against: str | None) -> None:
        """With more than two classes, each is `against` one of them."""
        self.against = against
        if has_classes := against is not None:
            order = list(dict.fromkeys(line.label for line in lines))
            lines = sorted(lines, key=lambda line: order.index(line.label))
        self.lines, self.level, self.has_classes = lines, level, has_classes
        labels, names, levels, rows, events, crude, adjusted, *_ = zip(*lines, strict=True)
        columns: dict[str, Any] = {"class": np.array(labels, object)} if has_classes else {}
        columns |= {"name": names, "level": levels, "events": events, "rows": rows}
        for prefix, found in (("crude_", np.array(crude)), ("", np.array(adjusted))):
            with np.errstate(over="ignore"):
                ratio, lower, upper = np.exp(found[:, :3].T)
            own = {"odds_ratio": ratio, "lower": lower, "upper": upper, "p": found[:, 3]}
            columns |= {prefix + name: values for name, values in own.items()}
        super().__init__(columns)

    def _elements(self, most: int = 0) -> list[Element]:
        interval, last, rows = f"({100 * self.level:g}% CI)", None, []
        for line in (line for line in self.lines if not line.is_rare):
            cells = [line.name if (line.label, line.name) != last else "", line.level]
            cells.append(f"{line.events:,.8g} / {line.rows:,.8g}")
            for found in (line.crude, line.adjusted):
                cells += [in_words(found, line.is_reference), _p_value(found[3])]
            rows.append([line.label] * self.has_classes + cells)
            last = line.label, line.name
        heading = ["class"] * self.has_classes + ["", "", "events / rows"]
        heading += [f"crude OR {interval}", "p", f"adjusted OR {interval}", "p"]
        return [TextTable(heading, rows, words=2 + self.has_classes), *self.remarks()]

    def remarks(self) -> list[str]:
        found = (
            [f"Each class is against {text.printable(self.against)}."] if self.has_classes else []
        )
        is_blank = any(math.isnan(line.adjusted[0]) for line in self.lines)
        return [*found, _CONDITIONAL] if is_blank else found


def in_words(found: Floats, is_reference: bool) -> str:
    middle, low, high, _ = found
    if math.isnan(middle) or is_reference:
        return "" if math.isnan(middle) else "1 (reference)"
    # Two decimals are the custom, but the three numbers must differ.
    with np.errstate(all="ignore"):
        ratios = np.exp([middle, low, high])
        digits = int(np.clip(np.nan_to_num(1.5 - np.log10(ratios[2] - ratios[1])), 2, 9))
    ratio, first, last = (
        f"{one:.{digits}f}" if 0.01 <= one < 1e4 else f"{one:.2g}" for one in ratios
    )
    return ratio if math.isnan(low) else f"{ratio} ({first} to {last})"


def _p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else text.rounded([value], 3)[0]
