"""Pictures of data and of models.

Each function draws on `ax` and returns it, or does the same with `figure`. Without one it makes a
pyplot figure. An empty `Figure` serves as `ax` too, and is given the size that the picture needs.
"""

import itertools
import warnings
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from logitlab.api.fitting import fit
from logitlab.api.model import Model
from logitlab.dataset import preparation
from logitlab.dataset.opening import opened
from logitlab.dataset.rows import Rows
from logitlab.errors import FitWarning, InputError
from logitlab.io.reading import Hints, as_table
from logitlab.options import checks
from logitlab.options.request import Request
from logitlab.report.figures import boundary as _boundary
from logitlab.report.figures import images, points, style
from logitlab.report.figures.coefficients import coefficients
from logitlab.report.figures.fitting import loss, validation
from logitlab.report.figures.images import weights
from logitlab.report.figures.odds import odds_ratios
from logitlab.report.figures.path import path
from logitlab.report.figures.points import Points
from logitlab.report.figures.scores import calibration, confusion, precision_recall, roc

__all__ = [
    "boundaries",
    "boundary",
    "calibration",
    "coefficients",
    "confusion",
    "data",
    "image",
    "loss",
    "mistakes",
    "odds_ratios",
    "path",
    "precision_recall",
    "roc",
    "validation",
    "weights",
]

_MOST_PANELS = 36


def data(
    data: Any,
    target: Any = None,
    *,
    columns: Any = None,
    classes: Sequence[Any] | None = None,
    ax: Any = None,
    **reading: Any,
) -> Axes:
    """The rows by class over one or two columns, before any fit. Other options are `fit`'s."""
    reading.setdefault("extremes", "keep")
    request = Request(data, target, classes=classes, **reading)
    with preparation.prepared(request, may_stream=False) as prepared:
        return points.by_class(Points.of(prepared.rows.sample, prepared.schema), columns, ax)


def boundary(
    model: Model,
    data: Any = None,
    target: Any = None,
    *,
    columns: Any = None,
    classes: Sequence[Any] | None = None,
    ax: Any = None,
) -> Axes:
    """The model's probabilities and boundary over two columns, or its curve over one."""
    rows = _rows(model, data, target, classes)
    return _boundary.draw(model._record, Points.of(rows, model._record.schema), columns, ax)


def boundaries(
    data: Any,
    target: Any = None,
    *,
    degree: int | Sequence[int] = (1, 2, 6),
    lam: float | Sequence[float] = (0, 1),
    columns: Any = None,
    classes: Sequence[Any] | None = None,
    figure: Any = None,
    **fitting: Any,
) -> Figure:
    """One fit for each `degree` (across) and `lam` (down). Other options are `fit`'s."""
    fitting["classes"] = classes
    degrees, lams = checks.listed(degree), checks.listed(lam)
    if not 0 < len(degrees) * len(lams) <= _MOST_PANELS:
        raise InputError(f"A grid has from 1 to {_MOST_PANELS} pairs of degree and lam.")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)  # each panel states its status
        models = [
            fit(data, target, lam=one, degree=power, **fitting)
            for one, power in itertools.product(lams, degrees)
        ]
    with preparation.prepared(Request(data, target, **fitting), may_stream=False) as prepared:
        rows = prepared.rows.sample
    shown = [Points.of(rows, model._record.schema) for model in models]
    chosen = _boundary.columns_of(models[0]._record, shown[0], columns)
    if len(chosen) < 2:
        raise InputError("A grid of boundaries needs two numeric columns.")
    size = 2.7 * len(degrees) + shown[0].size[0] - 4.5, 2.6 * len(lams) + 0.9
    sheet = style.canvas(figure, size)
    frames = sheet.subplots(len(lams), len(degrees), sharex=True, sharey=True, squeeze=False)
    for frame, model, own in zip(frames.flat, models, shown, strict=True):
        _boundary.regions(style.axes(frame), model._record, own, chosen)
        points.name_axes(frame, own, chosen)
        frame.label_outer()
        parts = (f"{part} {one.accuracy:.0%}" for part, one in model.scores.items())
        ending = f": {model.status}" * (model.status != "converged")
        heading = f"degree {model.degree}, lam {model.lam:g}{ending}\nright: {', '.join(parts)}"
        frame.set_title(heading, fontsize="small")
    points.class_legend(frames[0, -1], shown[0])
    held = _boundary.held(models[0]._record, shown[0], chosen)
    if note := f"{held} {shown[0].remarks(chosen)}".strip():
        sheet.supxlabel(note, fontsize=8, wrap=True)
    return sheet


def image(
    data: Any,
    row: int = 0,
    *,
    target: Any = None,
    shape: Sequence[int] | None = None,
    ax: Any = None,
) -> Axes:
    """One row as a picture. `target` is its label, which is then no pixel."""
    if target is None:
        table, heading = as_table(data, Hints()), ""
        if len(table.names) == 1 and not row:  # a flat list of pixels
            return images.one_row(ax, table.numbers(0), shape, heading)
        positions = list(range(len(table.names)))
    else:
        with opened(Request(data, target), may_stream=False) as labelled:
            rows = labelled.sample
        table = rows.table
        positions = [at for at in range(len(table.names)) if at not in rows.roles.values()]
    checks.whole_number(row, "row", 0, table.rows - 1)
    if target is not None:
        heading = f": class {style.label(rows.target.levels[rows.target.codes[row]], 18)}"
    pixels = images.pixels_of(table, [row], positions)[0]
    return images.one_row(ax, pixels, shape, f"row {row}{heading}")


def mistakes(
    model: Model,
    data: Any = None,
    target: Any = None,
    *,
    count: int = 18,
    shape: Sequence[int] | None = None,
    classes: Sequence[Any] | None = None,
    figure: Any = None,
) -> Figure:
    """The rows that the model gets wrong with the most confidence, as pictures."""
    rows = _rows(model, data, target, classes)
    return images.worst_mistakes(model._record, rows, count, shape, figure)


def _rows(model: Model, data: Any, target: Any, classes: Sequence[Any] | None) -> Rows:
    if (rows := model._rows_of(data, target, classes)) is None:
        raise InputError("This picture shows rows, and the model holds none. Give the data too.")
    return rows


def __dir__() -> list[str]:
    return __all__
