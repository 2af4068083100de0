"""Coefficients along a path of penalties."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from logitlab.errors import InputError
from logitlab.report.figures import palette, style

if TYPE_CHECKING:
    from logitlab.api.model import Model
    from logitlab.api.paths import Path


def path(source: "Path | Model", *, top: int = 10, ax: Any = None) -> Axes:
    """Of a `Path`, or of one fold of a model that chose its lam. The `top` terms are named."""
    trace, terms, detail = source._trace, source._trace_terms, ""
    if trace is None:
        raise InputError(
            "This model walked no path. Fit with l1_ratio and lam='auto', or use path."
        )
    if not isinstance(top, int) or not 1 <= top <= 32:
        raise InputError(f"top must be a whole number from 1 to 32, not {top!r}.")
    several, classes = len(source.classes) > 2, list(source.classes)
    names = [
        style.label(terms[at % len(terms)], 26)
        + f" ({style.label(classes[at // len(terms)], 10)})" * several
        for at in trace.places[:top].tolist()
    ]
    width = style.legend_columns(len(names)) * (0.5 + 0.07 * max(map(len, names), default=0))
    frame, order = style.axes(ax, (5.4 + width, 4.7)), np.argsort(trace.lams)
    lams, effects = trace.lams[order], trace.effects[order]
    frame.plot(lams, effects[:, top:], color="#c4c4c4", linewidth=0.7)
    lines = [
        frame.plot(lams, effects[:, at], "-" if at < 6 else "--", color=colour)[0]
        for at, colour in enumerate(palette.colours(len(names)))
    ]
    frame.axhline(0, color="#222", linewidth=0.8)
    if source.lam:
        frame.axvline(source.lam, color="#222", linestyle=":", linewidth=1)
        detail = f"The dotted line is the chosen lam, {source.lam:.3g}. "
    frame.set(xscale="log", xlabel="lam", ylabel="log-odds per standard deviation")
    frame.set_xlim(lams[-1] * 1.1, lams[0] / 1.1)
    marks = np.unique(np.linspace(0, len(lams) - 1, 6).round().astype(int))
    counts = frame.secondary_xaxis("top")
    counts.set_xticks(lams[marks], [f"{count:,}" for count in trace.nonzero[order][marks]])
    counts.tick_params(labelsize="small")
    counts.minorticks_off()
    if lines:
        style.legend(frame, lines, names, None)
    style.title(
        frame, "Coefficient path", f"{detail}Along the top is the number that are not zero."
    )
    return frame
