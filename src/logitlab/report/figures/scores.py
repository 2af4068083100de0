"""Pictures of `Metrics`. Each is told which `part` of the data those are of."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from logitlab.arrays import Floats
from logitlab.errors import InputError
from logitlab.metrics import intervals
from logitlab.report.figures import palette, style
from logitlab.report.metrics import PARTS, Metrics, rows_text

_Line = Callable[[Floats, Floats], tuple[Floats, Floats]]  # from true and false positives to x, y
_MOST_CURVES = 10
_LEAST_SELECTED = 10
_MOST_NAMED_CLASSES = 60


def _rows(metrics: Metrics, part: str) -> str:
    return rows_text(metrics, "rows" if part == "given" else f"{PARTS[part]} rows")


def confusion(metrics: Metrics, part: str, ax: Any) -> Axes:
    """Each true class's predictions. A cell is shaded by its share of that class."""
    rows = _rows(metrics, part)
    count, names = len(metrics.classes), [style.label(name, 22) for name in metrics.classes]
    longest = max(map(len, names))
    side = 2.9 + 0.2 * min(count, 26) + 0.06 * longest
    frame = style.axes(ax, (side + 1.1, side))
    shares = metrics.confusion / np.maximum(metrics.counts, 1e-300)[:, None]
    image = frame.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    bar = style.colour_bar(frame, image, "share of the true class")
    bar.ax.yaxis.set_major_formatter(PercentFormatter(1))
    size = 10.0 if count <= 5 else 8.0 if count <= 12 else 6.5
    for true, said in np.argwhere((metrics.confusion > 0) | (count <= 5)) if count <= 30 else ():
        cell = _short(metrics.confusion[true, said], 9 if count <= 5 else 5 if count <= 12 else 3)
        colour = "white" if shares[true, said] > 0.55 else "#222"
        written = frame.text(said, true, cell, ha="center", va="center", size=size, color=colour)
        written.set_in_layout(False)
    every = -(-count // _MOST_NAMED_CLASSES)
    tight = longest * min(count, _MOST_NAMED_CLASSES) > 12 * side - 8
    frame.set_xticks(range(0, count, every), names[::every], **(style.SLANTED if tight else {}))
    frame.set_yticks(range(0, count, every), names[::every])
    frame.tick_params(length=0, labelsize=size + 1 if count <= 30 else 6)
    frame.spines[:].set(visible=True, color="#bbb")
    frame.set(xlabel="predicted class", ylabel="true class")
    style.title(frame, "Confusion matrix", f"{metrics.accuracy:.1%} of {rows} are right.")
    return frame


def _short(count: float, characters: int) -> str:
    forms = f"{count:,.10g}", f"{count:.0f}", f"{count / 1e3:.0f}k", f"{count / 1e6:.0f}M"
    return next((form for form in forms if len(form) <= characters), forms[-1])


def roc(metrics: Metrics, part: str, ax: Any) -> Axes:
    """Recall against false alarms. With more than two classes, each is against the rest."""

    def line(true: Floats, false: Floats) -> tuple[Floats, Floats]:
        return np.append(0, false / false[-1]), np.append(0, true / true[-1])

    frame = _ranking(ax, metrics, part, "AUC", metrics.class_auc, line)
    frame.plot([0, 1], [0, 1], ":", color=palette.GREY, linewidth=1)
    frame.set(xlabel="false positive rate", ylabel="true positive rate (recall)")
    return frame


def precision_recall(metrics: Metrics, part: str, ax: Any) -> Axes:
    """Precision against recall. With more than two classes, each is against the rest."""

    def line(true: Floats, false: Floats) -> tuple[Floats, Floats]:
        true, false = true[true > 0], false[true > 0]
        precision = true / (true + false)
        return np.append(0, true / true[-1]), np.append(precision[0], precision)

    areas = np.where(np.isnan(metrics.class_auc), np.nan, metrics.class_average_precision)
    frame = _ranking(ax, metrics, part, "average precision", areas, line)
    if metrics.positive_index is not None:
        share = metrics.counts[metrics.positive_index] / metrics.rows
        frame.axhline(share, linestyle=":", color=palette.GREY, linewidth=1)
    frame.set(xlabel="recall", ylabel="precision")
    return frame


def _ranking(ax: Any, metrics: Metrics, part: str, score: str, areas: Floats, line: _Line) -> Axes:
    rows, heading = _rows(metrics, part), "ROC curve" if score == "AUC" else "Precision and recall"
    curves, positive = _saved(metrics.curves), metrics.positive_index
    codes = [code for code in np.flatnonzero(~np.isnan(areas)) if positive in (None, code)]
    if not codes:
        raise InputError(f"This curve needs two classes, and the {rows} have only one.")
    named = codes if len(codes) <= _MOST_CURVES else sorted(codes, key=lambda c: areas[c])[:5]
    names = [f"{style.label(metrics.classes[code], 20)}: {areas[code]:.3f}" for code in named]
    legend_width = 0.0 if positive is not None else 0.07 * max(17, *map(len, names))
    frame = style.axes(ax, (4.9 + legend_width, 4.5))
    for code in sorted(set(codes) - set(named))[:200]:
        frame.plot(*line(*curves[code]), color="#c4c4c4", linewidth=0.7)
    colours = palette.colours(len(metrics.classes) if named is codes else len(named))
    lines = [
        frame.plot(*line(*curves[code]), color=colours[code if named is codes else rank])[0]
        for rank, code in enumerate(named)
    ]
    frame.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    if positive is None:
        style.legend(frame, lines, names, score)
        detail = f"Each class against the rest, on {rows}."
        if named is not codes:
            detail += " The five lowest are named."
    else:
        lines[0].set_color(palette.BLUE)
        name = style.label(metrics.classes[positive], 20)
        detail = f"Class {name} on {rows}: {score} {areas[positive]:.3f}. Guessing is dotted."
    style.title(frame, heading, detail)
    return frame


def lift(metrics: Metrics, part: str, ax: Any) -> Axes:
    """Each decile's lift as a bar, and the share of the events so far as a line."""
    table, positive, rows = metrics.lift, metrics.positive_index, _rows(metrics, part)
    if positive is not None and not 0 < metrics.counts[positive] < metrics.rows:
        raise InputError(f"Lift needs two classes, and the {rows} have only one.")
    gains, edges = np.pad(table["gain"].reshape(-1, 10), [(0, 0), (1, 0)]), np.linspace(0, 1, 11)
    frame = style.axes(ax, (5.6 if positive is not None else 6.4, 4.5))
    frame.plot([0, 1], [0, 1], ":", color=palette.GREY, linewidth=1)
    if positive is None:
        shown = np.sort(np.argsort(-metrics.counts, kind="stable")[:_MOST_CURVES])
        pairs = zip(shown, palette.colours(len(shown)), strict=True)
        lines = [frame.plot(edges, gains[code], color=colour)[0] for code, colour in pairs]
        style.legend(frame, lines, [style.label(metrics.classes[at], 20) for at in shown], None)
        events, detail = "each class", f"Each class against the rest, on {rows}."
    else:
        bars = frame.bar(edges[1:] - 0.05, np.diff(gains[0]), 0.085, color=palette.SKY)
        lifts = [f"{one:.1f}\N{MULTIPLICATION SIGN}" for one in table["lift"]]
        frame.bar_label(bars, lifts, padding=2, size="x-small", color="#444")
        frame.plot(edges, gains[0], "o-", color=palette.BLUE, markersize=4)
        events = style.label(metrics.classes[positive], 20)
        detail = f"On {rows}. Bars are the deciles, with their lift, and the line is their sum."
    frame.set(xlim=(-0.02, 1.02), ylim=(0, 1.06), xlabel="rows, from the likeliest down")
    frame.set_ylabel(f"share of all rows of {events}")
    for axis in (frame.xaxis, frame.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    style.title(frame, "Lift and gain", f"{detail} Guessing is dotted.")
    return frame


def thresholds(metrics: Metrics, part: str, ax: Any) -> Axes:
    """Recall, precision and the share of the rows selected, as a binary model's threshold moves."""
    if metrics.positive_index is None:
        raise InputError("Only a model of two classes has a threshold.")
    table, frame = metrics.thresholds, style.axes(ax, (5.6, 4.2))
    colours = {"recall": palette.BLUE, "precision": palette.RED, "selected": palette.GREY}
    # The precision of a handful of rows is noise.
    is_drawn = table["selected"] * metrics.rows >= min(_LEAST_SELECTED, metrics.rows / 20)
    places = table["threshold"][is_drawn]
    lines = [
        frame.plot(places, table[name][is_drawn], color=one)[0] for name, one in colours.items()
    ]
    frame.legend(lines, colours, fontsize="small", frameon=False, ncols=3, loc="upper center")
    frame.set(xlim=(0, places.max(initial=0) or 1.0), ylim=(0, 1.12), yticks=np.linspace(0, 1, 6))
    frame.yaxis.set_major_formatter(PercentFormatter(1))
    name = style.label(metrics.classes[metrics.positive_index], 20)
    frame.set_xlabel(f"threshold on the probability of {name}")
    style.title(frame, "The threshold's trade-off", f"On {_rows(metrics, part)}.")
    return frame


def decision_curve(metrics: Metrics, part: str, ax: Any) -> Axes:
    """The net benefit of acting on the model, against acting on all rows or on none."""
    table, positive, rows = metrics.decision_curve, metrics.positive_index, _rows(metrics, part)
    count = len(metrics.classes) if positive is None else 1
    thresholds, of_model, of_all = (
        table[name].reshape(count, -1) for name in ("threshold", "net_benefit", "treat_all")
    )
    shown = np.sort(np.argsort(-of_all[:, 0], kind="stable")[:_MOST_CURVES])
    frame, lines = style.axes(ax, (6.2, 4.4)), []
    for code, colour in zip(shown, palette.colours(len(shown)), strict=True):
        lines += frame.plot(thresholds[0], of_model[code], color=colour)
        of_all_line = frame.plot(thresholds[0], of_all[code], "--", color=colour, linewidth=0.8)
    names = [style.label(metrics.classes[at], 20) for at in shown] if count > 1 else ["the model"]
    of_none = frame.axhline(0, color=palette.GREY, linestyle=":", linewidth=1)
    style.legend(
        frame, [*lines, *of_all_line, of_none], [*names, "act on all", "act on none"], None
    )
    top, last = max(of_all.max(), 1e-3), thresholds[of_model != 0].max(initial=0.01)
    frame.set(xlim=(0, min(1.0, 1.1 * last)), ylim=(-0.15 * top, 1.05 * top))
    frame.set(xlabel="threshold probability", ylabel="net benefit")
    style.title(
        frame, "Decision curve", f"On {rows}. The model is of use where its line is highest."
    )
    return frame


def calibration(metrics: Metrics, part: str, ax: Any) -> Axes:
    """How often it happened against how likely the model said it was, in bins of equal size."""
    rows = _rows(metrics, part)
    sizes, claimed, observed = _saved(metrics.calibration)
    worth = metrics.sampling.effective_rows / metrics.rows if metrics.sampling else 1.0
    lower, upper = intervals.wilson(observed, worth * sizes)
    frame, top = style.axes(ax, (4.9, 4.5)), min(1.0, 1.15 * max(*claimed, *upper, 1e-9))
    frame.plot([0, top], [0, top], ":", color=palette.GREY, linewidth=1)
    frame.vlines(claimed, lower, upper, color=palette.BLUE, alpha=0.4)
    frame.plot(claimed, observed, "o-", color=palette.BLUE, markersize=4)
    if metrics.positive_index is None:
        frame.set(xlabel="probability of the predicted class", ylabel="share that were right")
    else:
        name = style.label(metrics.classes[metrics.positive_index], 20)
        frame.set(xlabel=f"predicted probability of {name}", ylabel="share observed")
    frame.set(xlim=(-0.02 * top, 1.02 * top), ylim=(-0.02 * top, 1.02 * top))
    detail = f"On {rows} in {len(sizes)} bins, with 95% intervals. Perfect is dotted."
    if metrics.positive_index is not None and np.isfinite(slope := metrics.calibration_slope):
        intercept = round(metrics.calibration_intercept, 2) + 0.0
        detail += f" The slope is {slope:.2f}, and the intercept {intercept:.2f}."
    style.title(frame, "Calibration", detail)
    return frame


def _saved(values: Floats | None) -> Floats:
    if values is None:
        raise InputError("This model's file holds no curves. Give the data to draw them from.")
    return values
