"""The effects of a model's terms: its largest coefficients, and odds ratios with intervals."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from logitlab.arrays import Indices
from logitlab.errors import InputError
from logitlab.model.record import Record
from logitlab.options import checks
from logitlab.report import text
from logitlab.report.figures import palette, style
from logitlab.report.summary import Summary
from logitlab.terms.terms import INTERCEPT

MOST_TERMS = 200
_FARTHEST = 30.0  # log-odds


def strongest(record: Record, top: int) -> Indices:
    """The terms that move the log-odds most across the rows. A rare level moves few of them."""
    checks.whole_number(top, "top", 1, MOST_TERMS)
    sizes = record.term_sizes
    if rare := record.terms.rare:
        sizes[[name in rare for name in record.terms.names]] = 0.0
    if not sizes.any():
        raise InputError("This model has no coefficients to draw, but for zeros and rare levels.")
    return np.argsort(-sizes, kind="stable")[: min(top, np.count_nonzero(sizes))]


def term_axes(ax: Any, names: list[str], width: float, extra_height: float = 0.0) -> Axes:
    """A frame with one line for each term, the first at the top."""
    labels = [style.label(name, 36) for name in names]
    size = width + 0.07 * max(map(len, labels)), 1.7 + 0.21 * len(names) + extra_height
    frame = style.axes(ax, size)
    frame.set_yticks(range(len(names)), labels)
    frame.set_ylim(len(names) - 0.5, -0.5)
    frame.tick_params(axis="y", length=0)
    return frame


def coefficients(record: Record, top: int, ax: Any) -> Axes:
    values, unit = record.coef, "per unit"
    if record.spread is not None:  # The oldest files do not have it.
        values = values * np.where(record.terms.is_level, 1.0, record.spread)
        kinds = sorted(set(record.terms.is_level.tolist()))
        unit = ", or ".join("for a level" if one else "per standard deviation" for one in kinds)
    chosen = strongest(record, top)
    if record.mean is not None:  # A category's levels stand together, by their column's importance.
        importance = record.importance[record.components.of_term[chosen]]
        chosen = chosen[np.argsort(-importance, kind="stable")]
    values, names = values[:, chosen], [record.terms.names[at] for at in chosen]
    values[:, np.isin(names, record.separating)] = 0.0  # How far such a term got says nothing.
    names = [f"{name} (separated)" if name in record.separating else name for name in names]
    among = f"These are {len(chosen)} of {len(record.terms):,}." * (len(chosen) < len(record.terms))
    detail = f"The columns that count most across the rows come first. {among}".strip()
    if len(values) == 1:
        frame = term_axes(ax, names, 5.0)
        colours = np.where(values[0] > 0, palette.RED, palette.BLUE)
        frame.barh(range(len(names)), values[0], 0.7, color=colours)
        frame.axvline(0, color="#222", linewidth=0.8)
        frame.spines["left"].set_visible(False)
        frame.set_xlabel(f"change in the log-odds of {style.label(record.positive, 20)}\n{unit}")
    else:
        classes = [style.label(name, 20) for name in record.classes]
        longest, every = max(map(len, classes)), -(-len(classes) // 50)
        frame = term_axes(ax, names, 3.4 + 0.17 * min(len(classes), 50), 0.06 * longest + 0.3)
        limit = np.abs(values).max() or 1.0
        image = frame.imshow(values.T, palette.DIVERGING, vmin=-limit, vmax=limit, aspect="auto")
        style.colour_bar(frame, image)
        slant = style.SLANTED if longest > 2 else {}
        frame.set_xticks(range(0, len(classes), every), classes[::every], **slant)
        frame.set_xlabel("class")
        detail = f"Change in each class's score {unit}. {detail}"
    style.title(frame, "Coefficients", detail.strip())
    return frame


def odds_ratios(summary: Summary, top: int, ax: Any) -> Axes:
    if not summary._has_errors or not summary._of_odds:
        raise InputError(f"There are no odds ratios with intervals to draw. {summary.remarks[0]}")
    checks.whole_number(top, "top", 1, MOST_TERMS)
    coef, lower, upper, z = np.atleast_2d(summary.coef, summary.lower, summary.upper, summary.z)
    shown = np.isfinite(z) | np.isinf(coef)
    shown[:, 0] &= summary.terms[0] != INTERCEPT
    shown &= np.array([term not in summary._rare for term in summary.terms])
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
    ends = np.clip([0, *low[np.isfinite(low)], *high[np.isfinite(high)]], -_FARTHEST, _FARTHEST)
    margin = 0.06 * np.ptp(ends) or 1.0
    left, right = ends.min() - margin, ends.max() + margin

    def placed(values: Any) -> Any:
        return np.exp(np.clip(values, left, right))

    frame.axvline(1, color=palette.GREY, linestyle=":", linewidth=1)
    frame.hlines(places, placed(low), placed(high), color=palette.BLUE)
    markers = np.where(middle <= left, "<", np.where(middle >= right, ">", "o"))
    for marker in np.unique(markers).tolist():
        colour = palette.BLUE if marker == "o" else palette.RED
        own = markers == marker
        frame.plot(placed(middle[own]), places[own], marker, color=colour, ms=5, clip_on=False)
    frame.set(xscale="log", xlim=np.exp([left, right]), xlabel="odds ratio")
    steps: Any = (1.0,) if right - left > 6 else (1, 2, 5) if right - left > 1.5 else "all"
    frame.xaxis.set_major_locator(LogLocator(subs=steps))
    frame.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.5g}"))
    frame.xaxis.set_minor_formatter(NullFormatter())
    frame.spines["left"].set_visible(False)
    numbers = frame.secondary_yaxis("right")
    numbers.set_yticks(places, list(map(_in_words, middle, low, high)))
    numbers.tick_params(length=0, labelsize="small", pad=8)
    numbers.spines["right"].set_visible(False)
    style.title(frame, "Odds ratios", detail)
    return frame


def _in_words(middle: float, low: float, high: float) -> str:
    if np.isinf(middle):
        return f"{'infinite' if middle > 0 else '0'} (separated)"
    return "{} ({} to {})".format(*text.odds(middle, low, high))
