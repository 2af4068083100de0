"""The effects of a model's terms: its largest coefficients."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from logitlab.arrays import Indices
from logitlab.errors import InputError
from logitlab.model.record import Record
from logitlab.options import checks
from logitlab.report.figures import palette, style

MOST_TERMS = 200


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
