"""Odds ratios with their intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from logitlab.errors import InputError
from logitlab.report import text
from logitlab.report.figures import palette, style
from logitlab.report.figures.coefficients import term_axes
from logitlab.report.summary import Summary
from logitlab.terms.terms import INTERCEPT

if TYPE_CHECKING:
    from logitlab.api.model import Model

_FARTHEST = 30.0  # log-odds


def odds_ratios(source: "Model | Summary", *, top: int = 30, ax: Any = None) -> Axes:
    """Of a model, or of a summary with other options. Of many terms, the `top` clearest."""
    summary = source if isinstance(source, Summary) else source.summary()
    if not summary._has_errors or not summary._of_odds:
        raise InputError(f"There are no odds ratios with intervals to draw. {summary.remarks[0]}")
    if not isinstance(top, int) or not 1 <= top <= 200:
        raise InputError(f"top must be a whole number from 1 to 200, not {top!r}.")
    coef, lower, upper, z = map(
        np.atleast_2d, (summary.coef, summary.lower, summary.upper, summary.z)
    )
    shown = np.isfinite(z) | np.isinf(coef)
    shown[:, 0] &= summary.terms[0] != INTERCEPT
    shown &= np.array([term not in summary._rare for term in summary.terms])
    terms, codes = shown.T.nonzero()
    clarity = np.nan_to_num(np.abs(z[codes, terms]), nan=3.0)
    kept = np.sort(np.argsort(-clarity, kind="stable")[:top])
    if not len(kept):
        raise InputError("No term of this model has an odds ratio to draw.")
    detail = f"With {100 * summary.level:g}% intervals, for one unit of a number or for a level."
    detail += f" The {len(kept)} clearest of {len(terms):,}." * (len(kept) < len(terms))
    terms, codes = terms[kept], codes[kept]
    names = [
        summary.terms[at] + f" ({summary.classes[code]})" * (len(coef) > 1)
        for at, code in zip(terms, codes, strict=True)
    ]
    frame, places = term_axes(ax, names, 6.2), np.arange(len(names))
    middle, low, high = (values[codes, terms] for values in (coef, lower, upper))
    ends = np.clip([0, *low[np.isfinite(low)], *high[np.isfinite(high)]], -_FARTHEST, _FARTHEST)
    margin = 0.06 * np.ptp(ends) or 1.0
    left, right = ends.min() - margin, ends.max() + margin

    def placed(values: Any) -> Any:
        return np.exp(np.clip(values, left, right))

    frame.axvline(1, color=palette.GREY, linestyle=":", linewidth=1)
    frame.hlines(places, placed(low), placed(high), color=palette.BLUE)
    for marker, own in (
        ("o", (left < middle) & (middle < right)),
        ("<", middle <= left),
        (">", middle >= right),
    ):
        colour = palette.BLUE if marker == "o" else palette.RED
        if own.any():
            frame.plot(
                placed(middle[own]), places[own], marker, color=colour, markersize=5, clip_on=False
            )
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
