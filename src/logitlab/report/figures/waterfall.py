"""One row's way from the average log-odds to its own, a column at a time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from logitlab.model.record import Record
from logitlab.report.effect import outcome
from logitlab.report.explanation import Explanation, as_text
from logitlab.report.figures import palette, style
from logitlab.report.figures.effects import term_axes


def waterfall(
    record: Record, reasons: Explanation, base: float, total: float, chance: float, ax: Any
) -> Axes:
    """`reasons` are of one row, whose log-odds are `total` and whose probability is `chance`."""
    (found,) = reasons.by_row()
    names = [f"{name} = {as_text(value, 5)}" for name, value, _ in found]
    sizes = [size for _, _, size in found]
    if abs(rest := total - base - sum(sizes)) > 1e-9:
        names, sizes = [*names, "all others"], [*sizes, rest]
    ends = base + np.cumsum([0.0, *sizes])
    frame = term_axes(ax, ["the average row", *names, "this row"], 5.0, 0.05 * len(names))
    lines = np.arange(1, len(names) + 1)
    colours = np.where(np.array(sizes) > 0, palette.RED, palette.BLUE)
    frame.barh(lines, sizes, 0.65, ends[:-1], color=colours)
    frame.vlines(ends, np.arange(len(ends)), np.arange(len(ends)) + 1, palette.GREY, linewidth=0.7)
    frame.plot([base, total], [0, len(names) + 1], "o", color="#222", markersize=5)
    marks = [(base, f"{base:.2f}")]
    marks += [(max(ends[at : at + 2]), f"{size:+.2f}") for at, size in enumerate(sizes)]
    place: dict[str, Any] = {"textcoords": "offset points", "va": "center", "size": "x-small"}
    for line, (end, words) in enumerate([*marks, (total, f"{total:.2f}")]):
        frame.annotate(words, (end, line), (5, 0), color="#444", **place)
    margin = 0.05 * np.ptp(ends) + 1e-3
    frame.set_xlim(ends.min() - margin, ends.max() + 3 * margin)
    label = record.positive if record.positive is not None else reasons["class"][0]
    whose = (
        outcome(record)
        if record.positive is not None
        else f"the score of {label}, against the mean of the classes"
    )
    frame.set_xlabel(style.label(whose, 70), size="small")
    event = "a success" if record.sample.grouped else style.label(label, 30)
    style.title(frame, f"Why the probability of {event} is {100 * chance:.3g}%")
    return frame
