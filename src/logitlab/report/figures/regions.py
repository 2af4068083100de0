"""A model's probabilities over one or two columns, with the others held at typical values."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, to_rgba_array
from matplotlib.figure import Figure

from logitlab.arrays import Floats, as_dense, slices
from logitlab.dataset.rows import Rows
from logitlab.errors import InputError, counted
from logitlab.model.record import Record
from logitlab.report.figures import palette, style
from logitlab.report.figures.points import Points, class_legend, name_axes, scatter
from logitlab.report.metrics import Metrics
from logitlab.table.schema import Encoded
from logitlab.table.table import Coded
from logitlab.table.words import Words
from logitlab.terms.formula import UndefinedError

_DEEPEST_SHADE = 0.32  # points must stand out from their own class's region
_LINE = "#222222"


def _columns_of(record: Record, points: Points, wanted: Any) -> list[int]:
    """By default, the two whose terms move the log-odds most."""
    sizes = record.terms.largest_by_input(record.term_sizes)
    return points.columns(wanted, sizes[record.schema.numeric])


def boundary(record: Record, rows: Rows, wanted: Any, ax: Any) -> Axes:
    points = Points.of(rows, record.schema)
    columns, binary = _columns_of(record, points, wanted), record.link.positive is not None
    width, height = points.size
    frame = style.axes(ax, (max(width, 6.2), height))
    if len(columns) == 1:
        _curves(frame, record, points, columns[0])
        heading, detail = "Fitted probability", ""
    else:
        shades = _shade(frame, record, points, columns)
        heading = "Decision boundary" if binary else "Decision boundaries"
        detail = "A deeper shade is a higher probability."
        if shades is not None:
            detail = f"The line is where the probability is {record.link.threshold:.3g}."
            style.colour_bar(frame, shades, _probability_label(record), 0.62)
    name_axes(frame, points, columns)
    class_legend(frame, points)
    style.title(frame, heading, f"{detail} {_caption(record, points, columns)}".strip())
    return frame


def grid(
    fits: list[tuple[Record, dict[str, Metrics]]], across: int, rows: Rows, wanted: Any, figure: Any
) -> Figure:
    """The boundaries of several fits of the same rows, with `across` panels in each row."""
    shown, down = [Points.of(rows, record.schema) for record, _ in fits], len(fits) // across
    if len(columns := _columns_of(fits[0][0], shown[0], wanted)) < 2:
        raise InputError("A grid of boundaries needs two numeric columns.")
    sheet = style.canvas(figure, (2.7 * across + shown[0].size[0] - 4.5, 2.6 * down + 0.9))
    frames = sheet.subplots(down, across, sharex=True, sharey=True, squeeze=False)
    for frame, (record, scores), points in zip(frames.flat, fits, shown, strict=True):
        _shade(style.axes(frame), record, points, columns)
        name_axes(frame, points, columns)
        frame.label_outer()
        accuracy = ", ".join(f"{part} {one.accuracy:.0%}" for part, one in scores.items())
        ending = "" if record.status == "converged" else f": {record.status}"
        settings = f"degree {record.degree}, lam {record.lam:g}"
        frame.set_title(f"{settings}{ending}\nright: {accuracy}", fontsize="small")
    class_legend(frames[0, -1], shown[0])
    if note := _caption(fits[0][0], shown[0], columns):
        sheet.supxlabel(note, fontsize=8, wrap=True)
    return sheet


def _probability_label(record: Record) -> str:
    if record.link.positive is None:
        return "probability"
    if record.sample.grouped:
        return "probability of a success"
    target = f"{style.label(record.target, 16)} = " if record.target else "class "
    return f"P({target}{style.label(record.positive, 16)})"


def _caption(record: Record, points: Points, columns: list[int]) -> str:
    """Sentences on the variables that are held fixed, and on how the points are drawn."""
    words = ["The offset is 0." if record.offset else "", points.remarks(columns)]
    if others := len(record.schema.inputs.names) - len(columns):
        subject = f"{counted(others, 'other column')} {'is' if others == 1 else 'are'}"
        value = "the median or the commonest level" if points.encoded.codes else "the median"
        words.insert(0, f"{subject} held at {value}, so a point's own prediction may differ.")
    return " ".join(filter(None, words))


def _shade(ax: Axes, record: Record, points: Points, columns: list[int]) -> ScalarMappable | None:
    """Draw the shading, lines and points. For two classes, return the colour scale."""
    link, (outputs, terms) = record.link, record.predictor.weights.shape
    side = int(np.clip(math.sqrt(2e8 / (terms + 40 * outputs)), 60, 300))
    xs, ys = (np.linspace(*_span(record, points, column), side) for column in columns)
    grid = np.column_stack([part.ravel() for part in np.meshgrid(xs, ys)])
    margins = _margins(record, points, columns, grid)
    probabilities = link.probabilities(margins).reshape(-1, side, side)
    margins = margins.reshape(-1, side, side)
    tints = to_rgba_array(palette.colours(len(probabilities)))
    half = (xs[1] - xs[0]) / 2, (ys[1] - ys[0]) / 2
    placing: dict[str, Any] = {
        "extent": (xs[0] - half[0], xs[-1] + half[0], ys[0] - half[1], ys[-1] + half[1]),
        "origin": "lower",
        "aspect": "auto",
        "interpolation": "bilinear",
    }
    scale = None
    if link.positive is None:
        winners = margins.argmax(axis=0)
        depth = (probabilities.max(axis=0) - 1 / len(probabilities)) / (1 - 1 / len(probabilities))
        depth = _DEEPEST_SHADE * (0.2 + 0.8 * depth[..., None])
        ax.imshow(1 - depth * (1 - tints[winners]), **placing)
        second, first = np.partition(margins, -2, axis=0)[-2:]
        for code in np.unique(winners):
            own = winners == code
            _line(ax, xs, ys, margins[code] - np.where(own, second, first), 0.8)
            if 6 < len(probabilities) <= 60 and own.mean() > 0.004:
                _name_region(ax, grid[own.ravel()], record.classes[code])
    else:
        low, high = 1 - _DEEPEST_SHADE * (1 - tints[[1 - link.positive, link.positive]])
        stops: Any = [(0.0, low), (link.threshold, np.ones(4)), (1.0, high)]
        shades = LinearSegmentedColormap.from_list("probability", stops)
        scale = ax.imshow(probabilities[link.positive], cmap=shades, vmin=0, vmax=1, **placing)
        _line(ax, xs, ys, margins[0] - math.log(link.threshold / (1 - link.threshold)), 1.4)
    scatter(ax, points, *map(points.drawn, columns))
    return scale


def _line(ax: Axes, xs: Floats, ys: Floats, lead: Floats, width: float) -> None:
    if lead.min() < 0 < lead.max():
        ax.contour(xs, ys, lead, levels=[0], colors=_LINE, linewidths=width, zorder=4)


def _name_region(ax: Axes, cells: Floats, name: object) -> None:
    """Label a class's region near its centre, since many colours are hard to tell apart."""
    offsets = (cells - cells.mean(axis=0)) / (cells.std(axis=0) + 1e-300)
    x, y = cells[np.square(offsets).sum(axis=1).argmin()]
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.85, "linewidth": 0}
    text = style.label(name, 14)
    ax.text(x, y, text, ha="center", va="center", size=8, zorder=5, bbox=box, clip_on=True)


def _curves(ax: Axes, record: Record, points: Points, column: int) -> None:
    xs, link = np.linspace(*_span(record, points, column), 500), record.link
    probabilities = link.probabilities(_margins(record, points, [column], xs[:, None]))
    if link.positive is None:
        ax.set_prop_cycle(color=palette.colours(len(probabilities)))
        ax.plot(xs, probabilities.T)
        heights = -0.04 - 0.12 * points.codes / len(probabilities)
    else:
        ax.plot(xs, probabilities[link.positive], color=_LINE)
        ax.axhline(link.threshold, color=palette.GREY, linestyle=":", linewidth=1)
        heights = (points.codes == link.positive) * 1.0 if points.shares is None else points.shares
    scatter(ax, points, points.drawn(column), heights)
    ax.set(ylabel=_probability_label(record), yticks=np.linspace(0, 1, 5))


def _span(record: Record, points: Points, column: int) -> tuple[float, float]:
    """The axis range of a column, clipped to the data if the terms are undefined outside it."""
    values, ends = points.values(column), list(points.span(column))
    for side, edge in enumerate((np.nanmin(values), np.nanmax(values))):
        try:
            _margins(record, points, [column], np.array([[ends[side]]]))
        except UndefinedError:
            ends[side] = edge
    return ends[0], ends[1]


def _margins(record: Record, points: Points, columns: list[int], grid: Floats) -> Floats:
    """The model's margins at each point of the grid, with the other columns at typical values."""
    numbers = points.encoded.numbers
    dense = isinstance(numbers, np.ndarray)
    typical = np.zeros(numbers.shape[1])
    # A sparse column that is mostly empty has the median 0.
    full = np.flatnonzero(dense | (2 * (numbers != 0).sum(axis=0) >= len(points.codes)))
    typical[full] = np.median(as_dense(numbers[:, full]), axis=0)
    commonest = {at: np.bincount(own + 1).argmax() - 1 for at, own in points.encoded.codes.items()}
    stored = np.arange(len(typical)) if dense else np.union1d(np.flatnonzero(typical), columns)

    def part(rows: slice) -> Floats:
        count = len(grid[rows])
        cells: Any = np.tile(typical[stored], (count, 1))
        cells[:, np.searchsorted(stored, columns)] = grid[rows]
        if not dense:
            starts = np.arange(count + 1) * len(stored)
            compressed = cells.ravel(), np.tile(stored, count), starts
            cells = type(numbers)(compressed, (count, len(typical)))
        levels = {at: np.full(count, level) for at, level in commonest.items()}
        texts = {at: Words.of(Coded(np.zeros(count, int), [""])) for at in points.encoded.texts}
        return record.predictor.margins(Encoded(record.schema, cells, levels, texts=texts))

    width = len(stored) + len(record.predictor.centre) * (not record.terms.are_the_inputs)
    return np.concatenate([part(rows) for rows in slices(len(grid), 2_000_000 // width)], axis=1)
