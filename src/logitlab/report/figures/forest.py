"""Odds ratios with their intervals, as forest plots."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from logitlab.arrays import Floats
from logitlab.errors import InputError
from logitlab.options import checks
from logitlab.report import journal, text
from logitlab.report.figures import palette, style
from logitlab.report.figures.effects import MOST_TERMS, term_axes
from logitlab.report.journal import Journal
from logitlab.report.summary import Summary
from logitlab.terms.terms import INTERCEPT

_FARTHEST = 30.0  # log-odds


def odds_ratios(summary: Summary, top: int, ax: Any) -> Axes:
    if isinstance(summary.crude, Journal):
        return _crude_and_adjusted(summary.crude, ax)
    if not summary._has_errors or not summary._ratio:
        raise InputError(f"There are no odds ratios with intervals to draw. {summary.remarks[0]}")
    checks.whole_number(top, "top", 1, MOST_TERMS)
    coef, lower, upper, z = np.atleast_2d(summary.coef, summary.lower, summary.upper, summary.z)
    shown = np.isfinite(z) | np.isinf(coef)
    shown[:, 0] &= summary.terms[0] != INTERCEPT
    shown &= np.array([term not in summary._rare for term in summary.terms])
    shown &= ~np.asarray(summary._is_basis)
    terms, codes = shown.T.nonzero()
    clarity = np.nan_to_num(np.abs(z[codes, terms]), nan=3.0)
    kept = np.sort(np.argsort(-clarity, kind="stable")[:top])
    if not len(kept):
        raise InputError("No term of this model has an odds ratio to draw.")
    detail = f"With {100 * summary.level:g}% intervals, for one unit of a number or for a level."
    if len(kept) < len(terms):
        detail += f" The {len(kept)} clearest of {len(terms):,}."
    terms, codes = terms[kept], codes[kept]
    names = [summary.terms[at] for at in terms]
    if len(coef) > 1:
        names = [f"{name} ({summary.classes[at]})" for name, at in zip(names, codes, strict=True)]
    frame, places = term_axes(ax, names, 6.2), np.arange(len(names))
    middle, low, high = (values[codes, terms] for values in (coef, lower, upper))
    limits = _ratio_axis(frame, low, high, f"{summary._ratio} ratio")
    _intervals(frame, places, np.array([middle, low, high]), limits, palette.BLUE)
    _beside(frame, list(map(_in_words, middle, low, high, strict=True)))
    style.title(frame, f"{summary._ratio.title()} ratios", detail)
    return frame


def _crude_and_adjusted(table: Journal, ax: Any) -> Axes:
    lines = [line for line in table.lines if not line.is_rare]
    checks.whole_number(len(lines), "The number of lines of a forest plot", 1, MOST_TERMS)
    names = [
        (f"[class {style.label(line.label, 12)}]  " if table.has_classes else "")
        + f"{style.label(line.name, 18)}: {style.label(line.level, 18)}".removesuffix(": ")
        + f"  ({line.events:,.8g} / {line.rows:,.8g})"
        for line in lines
    ]
    frame, places = term_axes(ax, names, 7.0, 0.09 * len(names)), np.arange(len(names))
    frame.set_yticks(places, names)
    crude, adjusted = (
        np.array(one)[:, :3].T
        for one in zip(*((line.crude, line.adjusted) for line in lines), strict=True)
    )
    _, low, high = np.hstack([crude, adjusted])
    limits = _ratio_axis(frame, low, high, "odds ratio")
    is_reference = np.array([line.is_reference for line in lines])
    for found, shift, colour in ((crude, -0.17, palette.GREY), (adjusted, 0.17, palette.BLUE)):
        _intervals(frame, places[~is_reference] + shift, found[:, ~is_reference], limits, colour)
    frame.plot(np.ones(is_reference.sum()), places[is_reference], "s", color="#222", ms=3.5)
    for place in places[1:][[a[:2] != b[:2] for a, b in itertools.pairwise(lines)]]:
        frame.axhline(place - 0.5, color="#e6e6e6", linewidth=0.7, zorder=0)
    _beside(frame, [journal.in_words(line.adjusted, line.is_reference) for line in lines])
    detail = (
        f"Crude in grey and adjusted in blue, with {100 * table.level:g}% intervals. Events and "
        "rows are on the left, and the adjusted ratios on the right."
    )
    remarks = (style.label(one, 200) for one in table.remarks())
    style.title(frame, "Odds ratios", " ".join([detail, *remarks]))
    return frame


def _ratio_axis(frame: Axes, low: Floats, high: Floats, label: str) -> tuple[float, float]:
    """Set it up for these limits, and return its ends as logarithms."""
    ends = np.clip([0, *low[np.isfinite(low)], *high[np.isfinite(high)]], -_FARTHEST, _FARTHEST)
    margin = 0.06 * np.ptp(ends) or 1.0
    left, right = ends.min() - margin, ends.max() + margin
    frame.axvline(1, color=palette.GREY, linestyle=":", linewidth=1)
    frame.set(xscale="log", xlim=np.exp([left, right]), xlabel=label)
    steps: Any = (1.0,) if right - left > 6 else (1, 2, 5) if right - left > 1.5 else "all"
    frame.xaxis.set_major_locator(LogLocator(subs=steps))
    frame.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.5g}"))
    frame.xaxis.set_minor_formatter(NullFormatter())
    frame.spines["left"].set_visible(False)
    return left, right


def _intervals(
    frame: Axes, places: Any, found: Floats, limits: tuple[float, float], colour: str
) -> None:
    """`found` stacks the estimates and their limits. One that is off the axis is an arrow."""
    middle, low, high = np.exp(np.clip(found, *limits))
    frame.hlines(places, low, high, color=colour)
    markers = np.where(found[0] <= limits[0], "<", np.where(found[0] >= limits[1], ">", "o"))
    for marker in np.unique(markers).tolist():
        own, shade = markers == marker, colour if marker == "o" else palette.RED
        frame.plot(middle[own], places[own], marker, color=shade, ms=5, clip_on=False)


def _beside(frame: Axes, texts: list[str]) -> None:
    numbers = frame.secondary_yaxis("right")
    numbers.set_yticks(range(len(texts)), texts)
    numbers.tick_params(length=0, labelsize="small", pad=8)
    numbers.spines["right"].set_visible(False)


def _in_words(middle: float, low: float, high: float) -> str:
    if np.isinf(middle):
        return f"{'infinite' if middle > 0 else '0'} (separated)"
    return "{} ({} to {})".format(*text.odds(middle, low, high))
