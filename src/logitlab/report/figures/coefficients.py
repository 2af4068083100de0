"""A model's largest coefficients, on a scale on which they can be compared."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from logitlab.arrays import Floats, Indices
from logitlab.errors import InputError
from logitlab.model.record import Record
from logitlab.report.figures import palette, style

if TYPE_CHECKING:
    from logitlab.api.model import Model

DIVERGING = "RdBu_r"


def effects(model: "Model") -> Floats:
    """The coefficients, each of a number times its standard deviation if that is known."""
    record = model._record
    if record.spread is None:
        return record.coef
    return record.coef * np.where(record.terms.is_level, 1.0, record.spread)


def effect_unit(record: Record) -> str:
    if record.spread is None:
        return "per unit"
    units = "per standard deviation", "for a level"
    return ", or ".join(units[is_level] for is_level in sorted(set(record.terms.is_level.tolist())))


def strongest(model: "Model", top: Any) -> Indices:
    """The terms that move the log-odds most across the rows. A rare level moves few of them."""
    if not isinstance(top, int) or not 1 <= top <= 200:
        raise InputError(f"top must be a whole number from 1 to 200, not {top!r}.")
    record = model._record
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


def coefficients(model: "Model", *, top: int = 20, ax: Any = None) -> Axes:
    """The `top` terms that move the log-odds most: bars for two classes, a grid for more."""
    values, terms, unit = effects(model), model.terms, effect_unit(model._record)
    chosen = strongest(model, top)
    chosen = chosen[np.argsort(-np.abs(values[:, chosen]).max(axis=0), kind="stable")]
    values, names = values[:, chosen], [terms[at] for at in chosen]
    # How far a separated term got says nothing.
    values[:, np.isin(names, model._record.separating)] = 0.0
    names = [name + " (separated)" * (name in model._record.separating) for name in names]
    detail = f"The {len(chosen)} of {len(terms):,} terms that count most across the rows." * (
        len(chosen) < len(terms)
    )
    if len(values) == 1:
        frame = term_axes(ax, names, 5.0)
        colours = np.where(values[0] > 0, palette.RED, palette.BLUE)
        frame.barh(range(len(names)), values[0], 0.7, color=colours)
        frame.axvline(0, color="#222", linewidth=0.8)
        frame.spines["left"].set_visible(False)
        frame.set_xlabel(f"change in the log-odds of {style.label(model.positive, 20)}\n{unit}")
    else:
        classes = [style.label(name, 20) for name in model.classes.tolist()]
        longest, every = max(map(len, classes)), -(-len(classes) // 50)
        frame = term_axes(ax, names, 3.4 + 0.17 * min(len(classes), 50), 0.06 * longest + 0.3)
        limit = np.abs(values).max() or 1.0
        image = frame.imshow(values.T, cmap=DIVERGING, vmin=-limit, vmax=limit, aspect="auto")
        bar = frame.figure.colorbar(image, cax=frame.inset_axes((1.03, 0, 0.035, 1)))
        bar.ax.tick_params(labelsize="small")
        slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        frame.set_xticks(
            range(0, len(classes), every), classes[::every], **(slant if longest > 2 else {})
        )
        frame.set_xlabel("class")
        detail = f"Change in each class's score {unit}. {detail}"
    style.title(frame, "Coefficients", detail.strip())
    return frame
