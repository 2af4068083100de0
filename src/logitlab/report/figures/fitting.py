"""How a fit went: its steps, the candidates that it chose from, and its path of penalties."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from logitlab.errors import InputError
from logitlab.metrics import TITLES
from logitlab.model.record import Record, Trace, varied_settings
from logitlab.options import checks
from logitlab.report.figures import palette, style
from logitlab.terms.terms import Terms

_DASHES = ["-", "--", "-.", ":"]


def loss(fits: Sequence[Record], names: Sequence[Any] | None, ax: Any) -> Axes:
    if not fits:
        raise InputError("There are no models to draw.")
    frame, lines, lengths = style.axes(ax), [], [len(fit.history) for fit in fits]
    for fit, colour, dashes in zip(fits, palette.colours(len(fits)), itertools.cycle(_DASHES)):
        steps, marker = np.arange(1, len(fit.history) + 1), "o" if len(fit.history) <= 30 else ""
        lines += frame.plot(steps, fit.history, dashes, color=colour, marker=marker, markersize=4)
    if max(lengths) > 20 * min(lengths):
        frame.set_xscale("log")
    else:
        frame.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    values = np.concatenate([fit.history for fit in fits])
    if values.max() > 100 * values.min() > 0:
        frame.set_yscale("log")
    frame.set(xlabel="step", ylabel="objective per row")
    if len(fits) > 1:
        names = [style.label(name, 40) for name in names or _differences(fits)]
        frame.legend(lines, names, fontsize="small", frameon=False)
    style.title(frame, "Loss against step")
    return frame


def _differences(fits: Sequence[Record]) -> list[str]:
    """Names from the settings in which the fits differ."""
    settings = [
        (one.method, f"degree {one.degree}", f"lam {one.lam:g}", f"l1_ratio {one.l1_ratio:g}")
        for one in fits
    ]
    varied = [at for at, values in enumerate(zip(*settings, strict=True)) if len(set(values)) > 1]
    names = [", ".join(own[at] for at in varied) for own in settings]
    if len(set(names)) == len(names):
        return names
    return [f"fit {number} {name}".strip() for number, name in enumerate(names, 1)]


def validation(record: Record, ax: Any) -> Axes:
    if len(trials := sorted(record.trials)) < 2:
        raise InputError(
            "This model chose nothing. Call fit with lam='auto', or with a list to try."
        )
    along, *others = varied_settings(trials)

    def position(candidate: Any) -> Any:
        return str(candidate.standardize) if along == "standardize" else getattr(candidate, along)

    def series(candidate: Any) -> str:
        return ", ".join(f"{name} {getattr(candidate, name)}" for name in others)

    frame, names = style.axes(ax), sorted(set(map(series, trials)))
    for code, (name, colour) in enumerate(zip(names, palette.colours(len(names)), strict=True)):
        own = [trial for trial in trials if series(trial) == name]
        x, (y, error) = list(map(position, own)), np.array([(t.score, t.error) for t in own]).T
        frame.plot(x, y, color=colour, marker=palette.marker(code), markersize=4, label=name)
        frame.fill_between(x, y - error, y + error, color=colour, alpha=0.15, linewidth=0)
    chosen = f"chosen: {along} {record.lam:g}" if along == "lam" else "chosen"
    frame.axvline(position(record), color="#222", linestyle="--", linewidth=1, label=chosen)
    if along == "lam" and trials[0].lam > 0:
        frame.set_xscale("log")
    elif along == "lam":
        frame.set_xscale("symlog", linthresh=min(trial.lam for trial in trials if trial.lam))
    elif along == "degree":
        frame.xaxis.set_major_locator(MaxNLocator(integer=True))
    frame.set(xlabel=along, ylabel=f"held-out {TITLES[record.metric]}")
    frame.legend(fontsize="small", frameon=False)
    style.title(frame, "Validation curve", "A band is one standard error.")
    return frame


def path(
    trace: Trace | None, terms: Terms, classes: list[Any], lam: float | None, top: int, ax: Any
) -> Axes:
    if trace is None:
        raise InputError(
            "This model walked no path. Fit with l1_ratio and lam='auto', or use path."
        )
    outputs, named = np.divmod(trace.places[: checks.whole_number(top, "top", 1, 32)], len(terms))
    names = [style.label(name, 26) for name in terms.discreet([terms.names[at] for at in named])]
    if len(classes) > 2:
        of_class = (style.label(classes[at], 10) for at in outputs)
        names = list(map("{} ({})".format, names, of_class, strict=True))
    width = style.legend_columns(len(names)) * (0.5 + 0.07 * max(map(len, names), default=0))
    frame, order = style.axes(ax, (5.4 + width, 4.7)), np.argsort(trace.lams)
    lams, effects = trace.lams[order], trace.effects[order]
    frame.plot(lams, effects[:, top:], color="#c4c4c4", linewidth=0.7)
    lines = [
        frame.plot(lams, effects[:, at], "-" if at < 6 else "--", color=colour)[0]
        for at, colour in enumerate(palette.colours(len(names)))
    ]
    frame.axhline(0, color="#222", linewidth=0.8)
    detail = "Along the top is the number that are not zero."
    if lam:
        frame.axvline(lam, color="#222", linestyle=":", linewidth=1)
        detail = f"The dotted line is the chosen lam, {lam:.3g}. {detail}"
    frame.set(xscale="log", xlabel="lam", ylabel="log-odds per standard deviation")
    frame.set_xlim(lams[-1] * 1.1, lams[0] / 1.1)
    marks = np.unique(np.linspace(0, len(lams) - 1, 6).round().astype(int))
    counts = frame.secondary_xaxis("top")
    counts.set_xticks(lams[marks], [f"{count:,}" for count in trace.nonzero[order][marks]])
    counts.tick_params(labelsize="small")
    counts.minorticks_off()
    if lines:
        style.legend(frame, lines, names, None)
    style.title(frame, "Coefficient path", detail)
    return frame
