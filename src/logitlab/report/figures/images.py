"""Rows that are pictures, such as handwritten digits."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from logitlab.arrays import Array, Floats, as_dense
from logitlab.dataset.rows import Rows
from logitlab.errors import InputError
from logitlab.model import prediction
from logitlab.model.record import Record
from logitlab.options import checks
from logitlab.report.figures import palette, style
from logitlab.table.table import Table

_MOST_PANELS = 100


def _shape(pixels: int, shape: Sequence[int] | None) -> tuple[int, int]:
    side = math.isqrt(pixels)
    sides = (side, side) if shape is None else tuple(shape)
    if len(sides) != 2 or min(sides) < 1 or math.prod(sides) != pixels:
        wanted = "square picture" if shape is None else f"picture of shape {shape}"
        raise InputError(
            f"{pixels:,} columns do not make a {wanted}. Give shape as (height, width)."
        )
    return sides[0], sides[1]


def pixels_of(table: Table, rows: Any, positions: Sequence[int]) -> Array:
    return as_dense(table.take(np.asarray(rows)).matrix(positions))


def one_row(ax: Any, pixels: Array, shape: Sequence[int] | None, heading: str) -> Axes:
    picture = pixels.reshape(_shape(len(pixels), shape))
    frame = style.axes(ax, (2.6, 2.8))
    frame.imshow(picture, cmap="gray_r", interpolation="nearest")
    frame.set(xticks=[], yticks=[])
    frame.spines[:].set(visible=True, color="#bbb")
    frame.set_title(heading, fontsize="small", pad=3)
    return frame


def _panels(
    figure: Figure | None, count: int, across: int, heading: str
) -> tuple[Figure, list[Axes]]:
    across = min(count, across)
    down = -(-count // across)
    side = 1.3 if count > 2 else 2.6
    sheet = style.canvas(figure, (max(4.6, side * across + 0.8), (side + 0.2) * down + 0.4))
    sheet.suptitle(heading, fontsize="medium", weight="bold")
    return sheet, [sheet.add_subplot(down, across, at + 1) for at in range(count)]


def _linear_weights(record: Record) -> Floats | None:
    """Each class's coefficients of the inputs themselves, if those are all numbers."""
    count = len(record.schema.inputs.names)
    is_linear = np.array_equal(record.terms.linear_inputs[:count], np.arange(count))
    return record.coef[:, :count] if is_linear else None


def look_like_images(record: Record) -> bool:
    """Whether the inputs make a square in which neighbouring weights agree, down and across."""
    values = _linear_weights(record)
    side = math.isqrt(len(record.schema.inputs.names))
    if values is None or side < 8 or side**2 != values.shape[1]:
        return False
    signs = np.sign(values).reshape(-1, side, side)
    pairs = (signs[:, 1:] * signs[:, :-1], signs[:, :, 1:] * signs[:, :, :-1])
    return all(one.sum() > 2.5 * np.count_nonzero(one) ** 0.5 for one in pairs)


def weights(record: Record, shape: Sequence[int] | None, figure: Any) -> Figure:
    values = _linear_weights(record)
    if values is None:
        raise InputError("This picture needs a model with a linear term for each pixel.")
    sides = _shape(values.shape[1], shape)
    names = record.classes if len(values) > 1 else [record.positive]
    count = min(len(names), _MOST_PANELS)
    heading = "Weights: red is evidence for the class, blue against"
    sheet, frames = _panels(figure, count, 5 if count <= 10 else 7, heading)
    # A pixel that is almost never inked can have a huge coefficient.
    limit = np.quantile(np.abs(values[values != 0]), 0.97) if values.any() else 1.0
    for frame, name, row in zip(frames, names, values, strict=False):
        image = one_row(frame, row, sides, style.label(name, 18)).images[0]
        image.set(cmap=palette.DIVERGING, clim=(-limit, limit))
    bar = sheet.colorbar(image, ax=frames, shrink=0.8, extend="both", label="coefficient")
    bar.ax.tick_params(labelsize="small")
    return sheet


def mistakes(
    record: Record, rows: Rows, count: int, shape: Sequence[int] | None, figure: Any
) -> Figure:
    checks.whole_number(count, "count", 1, _MOST_PANELS)
    sides = _shape(len(record.schema.inputs.names), shape)
    margins, codes = prediction.labelled(record, rows).margins, rows.target.codes
    said = record.link.decide(margins)
    wrong = np.flatnonzero(said != codes)
    confidence = record.link.log_probabilities(margins[:, wrong])[said[wrong], range(len(wrong))]
    worst = np.argsort(-confidence, kind="stable")[:count]
    heading = f"The most confident of {len(wrong):,} mistakes in {len(codes):,} rows"
    if not len(wrong):
        sheet = style.canvas(figure, (4.6, 0.6))
        sheet.suptitle(f"There are no mistakes in {len(codes):,} rows", fontsize="medium")
        return sheet
    sheet, frames = _panels(figure, len(worst), 6, heading)
    positions = record.schema.inputs.locate(rows.table, rows.roles.values())
    pictures = pixels_of(rows.table, wrong[worst], positions)
    for frame, at, pixels in zip(frames, worst, pictures, strict=True):
        true, guess = (style.label(record.classes[code[wrong[at]]], 12) for code in (codes, said))
        percent = f"{np.exp(confidence[at]):.0%}".replace("100%", ">99%")
        between = " " if len(true + guess) < 5 else "\n"
        one_row(frame, pixels, sides, f"{true},{between}said {guess} ({percent})")
    return sheet
