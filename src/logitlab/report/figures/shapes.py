"""What each column does: its importance, and its effect as a curve, as dots or as a heat map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from logitlab.arrays import Indices
from logitlab.errors import InputError
from logitlab.model.record import Record
from logitlab.options import checks
from logitlab.report.effect import Effect, outcome
from logitlab.report.figures import palette, panels, style
from logitlab.report.figures.effects import MOST_TERMS, term_axes

_MOST_CLASSES = 6
_PANEL = 4.0, 3.1  # inches


def importance(record: Record, top: int, ax: Any) -> Axes:
    checks.whole_number(top, "top", 1, MOST_TERMS)
    sizes, components = record.importance, record.components
    if not (chosen := np.argsort(-sizes, kind="stable")[:top].tolist()):
        raise InputError("This model has no columns to draw.")
    frame = term_axes(ax, list(map(components.name, chosen)), 4.6)
    is_pair = np.array([len(components.variables(at)) > 1 for at in chosen])
    colours = np.where(is_pair, palette.SKY, palette.BLUE)
    bars = frame.barh(range(len(chosen)), sizes[chosen], 0.7, color=colours)
    frame.bar_label(bars, fmt="%.2f", padding=3, size="x-small", color="#444")
    frame.set_xlim(0, 1.12 * sizes.max() or 1.0)
    frame.set_xlabel(
        f"standard deviation of its part of\n{style.label(outcome(record), 50)}", size="small"
    )
    among = f"The {len(chosen)} largest of {len(sizes):,}. " * (len(chosen) < len(sizes))
    style.title(frame, "Importance", among + "Pairs are paler." * bool(is_pair.any()))
    return frame


def effect(found: Effect, ax: Any) -> Axes:
    frame, classes = style.axes(ax, (6.2, 4.6)), moving_classes([found])
    panels.draw(frame, found, classes)
    if len(classes) > 1 and len(found.scales) == 1:
        style.legend(frame, *_legend(found.record, classes), None)
    what = style.label(outcome(found.record, found.unit), 60)
    style.title(frame, style.label(found.name, 50), f"The effect on {what}. {explained([found])}")
    return frame


def panel(found: Effect, classes: Indices, figure: Figure) -> None:
    """One small picture of several, which a page lays out and explains."""
    frame = style.axes(figure, (_PANEL[0] * 0.9, _PANEL[1] * 0.95))
    panels.draw(frame, found, classes)
    title = style.label(found.name, 44)
    frame.set_title(title, fontsize="medium" if len(title) < 30 else "small", weight="bold")
    if len(classes) > 1 and len(found.scales) == 1:
        look: dict[str, Any] = {"ncols": 3, "fontsize": "x-small", "frameon": False}
        figure.legend(*_legend(found.record, classes), loc="outside lower center", **look)


def effects(found: Sequence[Effect], figure: Any) -> Figure:
    across, classes, record = min(3, len(found)), moving_classes(found), found[0].record
    down = -(-len(found) // across)
    figure = style.canvas(figure, (max(6.0, _PANEL[0] * across), _PANEL[1] * down + 0.7))
    for place, one in enumerate(found, 1):
        panels.draw(frame := style.axes(figure.add_subplot(down, across, place)), one, classes)
        title = f"{style.label(one.name, 44)}  ({record.importance[one.component]:.2f})"
        frame.set_title(title, fontsize="medium" if len(title) < 38 else "small")
    figure.suptitle(f"Effects on {style.label(outcome(record, found[0].unit), 60)}", weight="bold")
    detail = f"Importance is in brackets, and each panel has its own scale. {explained(found)}"
    figure.supxlabel(detail, size=8, color="#444", wrap=True)
    if len(classes) > 1:
        figure.legend(*_legend(record, classes), loc="outside right upper", frameon=False)
    return figure


def explained(found: Sequence[Effect]) -> str:
    """How to read the pictures of these effects."""
    parts = []
    if found[0].risk is not None:
        has_bands = any(len(one.scales) == 1 for one in found)
        return (
            "Each is the average over the rows, with that value set in all. The dotted line is "
            f"the average as the rows are. {found[0].note if has_bands else ''}"
        )
    if singles := [one for one in found if len(one.scales) == 1]:
        parts += [
            "Zero is the average row, and grey bars show where the rows are.",
            singles[0].note,
        ]
        if len(singles[0].heights) > _MOST_CLASSES:
            parts.append(f"These are the {_MOST_CLASSES} classes that move most.")
    if len(singles) < len(found):
        parts.append("A pair adds to its columns' own effects, and is blank where it has no rows.")
    return " ".join(parts)


def moving_classes(found: Sequence[Effect]) -> Indices:
    sizes = np.sum([np.square(one.heights) @ one.outline.rows for one in found], axis=0)
    return np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])


def _legend(record: Record, classes: Indices) -> tuple[list[Any], list[str]]:
    lines = [Line2D([], [], color=colour) for colour in palette.colours(len(classes))]
    return lines, [style.label(record.classes[at], 18) for at in classes]
