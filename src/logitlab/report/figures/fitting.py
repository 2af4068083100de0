"""How a fit went: its steps, and the candidates that it chose from."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from logitlab.errors import InputError
from logitlab.metrics import TITLES
from logitlab.report.figures import palette, style

if TYPE_CHECKING:
    from logitlab.api.model import Model

_DASHES = ["-", "--", "-.", ":"]


def loss(models: "Model | Sequence[Model] | Mapping[Any, Model]", *, ax: Any = None) -> Axes:
    """The objective per row after each step, for one model, a list, or a mapping from names."""
    if isinstance(models, Mapping):
        named = list(models.items())
    else:
        several = list(models) if isinstance(models, Sequence) else [models]
        named = list(zip(_differences(several), several, strict=True))
    if not named:
        raise InputError("There are no models to draw.")
    frame, lines = style.axes(ax), []
    for (_, model), colour, dashes in zip(
        named, palette.colours(len(named)), itertools.cycle(_DASHES)
    ):
        steps = np.arange(1, len(model.history) + 1)
        marker = "o" if len(steps) <= 30 else ""
        lines += frame.plot(steps, model.history, dashes, color=colour, marker=marker, markersize=4)
    lengths = [len(model.history) for _, model in named]
    if max(lengths) > 20 * min(lengths):
        frame.set_xscale("log")
    else:
        frame.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    values = np.concatenate([model.history for _, model in named])
    if values.max() > 100 * values.min() > 0:
        frame.set_yscale("log")
    frame.set(xlabel="step", ylabel="objective per row")
    if len(named) > 1:
        names = [style.label(name, 40) for name, _ in named]
        frame.legend(lines, names, fontsize="small", frameon=False)
    style.title(frame, "Loss against step")
    return frame


def _differences(models: "list[Model]") -> list[str]:
    """Names from the settings in which the models differ."""
    columns = [
        [model.method for model in models],
        [f"degree {model.degree}" for model in models],
        [f"lam {model.lam:g}" for model in models],
        [f"l1_ratio {model.l1_ratio:g}" for model in models],
    ]
    names = [", ".join(c[at] for c in columns if len(set(c)) > 1) for at in range(len(models))]
    if len(set(names)) == len(names):
        return names
    return [f"fit {number} {name}".strip() for number, name in enumerate(names, 1)]


def validation(model: "Model", *, ax: Any = None) -> Axes:
    """The held-out score of each candidate with its standard error, and the one that was chosen."""
    trials = sorted(model.trials)
    if len(trials) < 2:
        raise InputError(
            "This model chose nothing. Call fit with lam='auto', or with a list to try."
        )
    varied = [
        name
        for name in ("lam", "degree", "l1_ratio", "standardize")
        if len({getattr(t, name) for t in trials}) > 1
    ]
    along, *others = varied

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
    chosen = f"chosen: {along} {model.lam:g}" if along == "lam" else "chosen"
    frame.axvline(position(model), color="#222", linestyle="--", linewidth=1, label=chosen)
    if along == "lam" and trials[0].lam > 0:
        frame.set_xscale("log")
    elif along == "lam":
        frame.set_xscale("symlog", linthresh=min(trial.lam for trial in trials if trial.lam))
    elif along == "degree":
        frame.xaxis.set_major_locator(MaxNLocator(integer=True))
    frame.set(xlabel=along, ylabel=f"held-out {TITLES[model.metric]}")
    frame.legend(fontsize="small", frameon=False)
    style.title(frame, "Validation curve", "A band is one standard error.")
    return frame
