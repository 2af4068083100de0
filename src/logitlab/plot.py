"""Pictures of data and of models.

Each function draws on `ax` and returns it, or does the same with `figure`. Without one it makes a
pyplot figure. An empty `Figure` serves as `ax` too, and is given the size that the picture needs.
A fitted estimator, or a search over one, serves as a model.
"""

import functools
import inspect
import itertools
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from logitlab.api.explaining import Explainer
from logitlab.api.fitting import fit
from logitlab.api.model import Model
from logitlab.api.paths import Path
from logitlab.api.statistics import Scale
from logitlab.dataset import opening, preparation
from logitlab.dataset.rows import Rows
from logitlab.errors import FitWarning, InputError
from logitlab.io.file import Hints
from logitlab.io.reading import as_table
from logitlab.model import prediction
from logitlab.options import checks
from logitlab.options.request import Request
from logitlab.report.figures import diagnostics as diagnostic_plots
from logitlab.report.figures import effects as coefficient_plots
from logitlab.report.figures import fitting, images, points, regions, scores, shapes, style
from logitlab.report.figures import forest as forests
from logitlab.report.figures import waterfall as one_row
from logitlab.report.figures.points import Points
from logitlab.report.metrics import Metrics
from logitlab.report.summary import Summary

_MOST_PANELS = 36
Classes = Sequence[Any] | None  # those whose rows are to be drawn
Shape = Sequence[int] | None  # an image's height and width, if it is not square


def _model_in(source: Any) -> Any:
    estimator = getattr(source, "best_estimator_", source)
    if not hasattr(estimator, "get_params"):
        return source
    if not hasattr(estimator, "model_"):
        raise InputError(
            f"A picture needs a model or a fitted estimator of logitlab's, not this "
            f"{type(estimator).__name__}. Of a pipeline, pass the last step."
        )
    return estimator.model_


def _of_a_model[Drawn](draw: Callable[..., Drawn]) -> Callable[..., Drawn]:
    """A decorator that lets the first argument be an estimator."""

    @functools.wraps(draw)
    def picture(*given: Any, **options: Any) -> Drawn:
        call = inspect.signature(draw).bind(*given, **options)
        first = next(iter(call.arguments))
        call.arguments[first] = _model_in(call.arguments[first])
        return draw(*call.args, **call.kwargs)

    return picture


def data(
    data: Any,
    target: Any = None,
    *,
    columns: Any = None,
    classes: Classes = None,
    ax: Any = None,
    **reading: Any,
) -> Axes:
    """The rows by class over one or two columns, before any fit. Other options are `fit`'s."""
    reading.setdefault("extremes", "keep")
    request = Request(data, target, classes=classes, **reading)
    with preparation.prepared(request, may_stream=False) as ready:
        return points.by_class(Points.of(ready.rows.sample, ready.schema), columns, ax)


@_of_a_model
def boundary(
    model: Model,
    data: Any = None,
    target: Any = None,
    *,
    columns: Any = None,
    classes: Classes = None,
    ax: Any = None,
) -> Axes:
    """The model's probabilities and boundary over two columns, or its curve over one."""
    return regions.boundary(model._record, _rows(model, data, target, classes), columns, ax)


def boundaries(
    data: Any,
    target: Any = None,
    *,
    degree: int | Sequence[int] = (1, 2, 6),
    lam: float | Sequence[float] = (0, 1),
    columns: Any = None,
    classes: Classes = None,
    figure: Any = None,
    **options: Any,
) -> Figure:
    """One fit for each `degree` (across) and `lam` (down). Other options are `fit`'s."""
    degrees, lams, options["classes"] = checks.listed(degree), checks.listed(lam), classes
    if not 0 < len(degrees) * len(lams) <= _MOST_PANELS:
        raise InputError(f"A grid has from 1 to {_MOST_PANELS} pairs of degree and lam.")
    pairs = itertools.product(lams, degrees)
    with warnings.catch_warnings(action="ignore", category=FitWarning):  # A panel shows its status.
        models = [fit(data, target, lam=one, degree=power, **options) for one, power in pairs]
    with preparation.prepared(Request(data, target, **options), may_stream=False) as ready:
        fits = [(model._record, model.scores) for model in models]
        return regions.grid(fits, len(degrees), ready.rows.sample, columns, figure)


def loss(models: Model | Sequence[Model] | Mapping[Any, Model], *, ax: Any = None) -> Axes:
    """The objective per row after each step, for one model, a list, or a mapping from names."""
    if isinstance(models, Mapping):
        return fitting.loss([_model_in(one)._record for one in models.values()], list(models), ax)
    return fitting.loss([_model_in(one)._record for one in checks.listed(models)], None, ax)


@_of_a_model
def validation(model: Model, *, ax: Any = None) -> Axes:
    """The held-out score of each candidate with its standard error, and the one that was chosen."""
    return fitting.validation(model._record, ax)


@_of_a_model
def path(source: Path | Model, *, top: int = 10, ax: Any = None) -> Axes:
    """The coefficients along a `Path`, or along one fold of a model that chose its lam.

    The `top` terms are named.
    """
    trace = source._trace if isinstance(source, Path) else source._record.trace
    terms = source._terms if isinstance(source, Path) else source._record.terms
    return fitting.path(trace, terms, list(source.classes), source.lam, top, ax)


@_of_a_model
def importance(model: Model, data: Any = None, *, top: int = 20, ax: Any = None) -> Axes:
    """The `top` columns and pairs, by how much they move the log-odds across the rows."""
    return shapes.importance(model._reading_of(data).record, top, ax)


@_of_a_model
def effect(
    model: Model, name: Any, data: Any = None, *, scale: Scale = "log_odds", ax: Any = None
) -> Axes:
    """One column's curve over its histogram, its levels as dots, or a pair as a heat map."""
    found = model._reading_of(data).effect(model._record.components.find(name))
    return shapes.effect(model._on_scale([found], data, scale)[0], ax)


@_of_a_model
def effects(
    model: Model,
    data: Any = None,
    *,
    columns: Any = None,
    top: int = 9,
    scale: Scale = "log_odds",
    figure: Any = None,
) -> Figure:
    """The effects of the `top` columns and pairs, or of those named in `columns`."""
    reading, names = model._reading_of(data), checks.listed(columns)
    checks.whole_number(len(names) or top, "The number of effects", 1, _MOST_PANELS)
    found = [reading.effect(model._record.components.find(name)) for name in names]
    if not (found := found or reading.strongest(top)):
        raise InputError("This model holds no effect that can be drawn. Give the data too.")
    return shapes.effects(model._on_scale(found, data, scale), figure)


@_of_a_model
def waterfall(
    model: Model, data: Any, row: int = 0, *, top: int = 10, offset: Any = None, ax: Any = None
) -> Axes:
    """One row's `top` reasons, as steps from the average row's log-odds to its own."""
    record, table = model._record, prediction.table_for(model._record, data)
    checks.whole_number(row, "row", 0, table.rows - 1)
    checks.whole_number(top, "top", 1, coefficient_plots.MOST_TERMS)
    offset = np.asarray(offset)[[row]] if np.ndim(offset) else offset
    new = prediction.NewRows.of(record, table.take(np.array([row])), offset)
    return one_row.waterfall(record, *Explainer(record, top, None).of_one_row(new), ax)


@_of_a_model
def coefficients(model: Model, *, top: int = 20, ax: Any = None) -> Axes:
    """The `top` terms that move the log-odds most: bars for two classes, a grid for more."""
    return coefficient_plots.coefficients(model._record, top, ax)


@_of_a_model
def odds_ratios(source: Model | Summary, *, top: int = 30, ax: Any = None) -> Axes:
    """The `top` clearest odds ratios with their intervals, of a model or of a summary."""
    return forests.odds_ratios(source if isinstance(source, Summary) else source.summary(), top, ax)


@_of_a_model
def forest(
    source: Model | Summary, data: Any = None, target: Any = None, *, ax: Any = None
) -> Axes:
    """Crude beside adjusted odds ratios, line for line as `summary(crude=True)` has them."""
    summary = source if isinstance(source, Summary) else source.summary(data, target, crude=True)
    return forests.odds_ratios(summary, coefficient_plots.MOST_TERMS, ax)


@_of_a_model
def diagnostics(
    model: Model, data: Any = None, target: Any = None, *, figure: Any = None
) -> Figure:
    """Binned residuals, residuals against leverage, Cook's distances, and variance inflation."""
    found = model.diagnostics(data, target)
    return diagnostic_plots.diagnostics(found, model.positive is not None, figure)


def _of_scores(draw: Callable[[Metrics, str, Any], Axes]) -> Callable[..., Axes]:
    """A picture of `Metrics`. Given a model, it shows its most held-out part, or else `data`."""

    @_of_a_model
    def picture(
        source: Model | Metrics,
        data: Any = None,
        target: Any = None,
        *,
        classes: Classes = None,
        ax: Any = None,
    ) -> Axes:
        if isinstance(source, Metrics):
            return draw(source, "given", ax)
        if data is not None:
            return draw(source.evaluate(data, target, classes=classes), "given", ax)
        part, metrics = list(source.scores.items())[-1]
        return draw(metrics, part, ax)

    picture.__name__ = picture.__qualname__ = draw.__name__
    picture.__doc__ = f"{draw.__doc__}\n\n{_of_scores.__doc__}"
    return picture


confusion, calibration = _of_scores(scores.confusion), _of_scores(scores.calibration)
roc, precision_recall = _of_scores(scores.roc), _of_scores(scores.precision_recall)
thresholds = _of_scores(scores.thresholds)
lift, decision_curve = _of_scores(scores.lift), _of_scores(scores.decision_curve)


def image(
    data: Any, row: int = 0, *, target: Any = None, shape: Shape = None, ax: Any = None
) -> Axes:
    """One row as a picture. `target` is its label, which is then no pixel."""
    if target is None:
        table, taken, label = as_table(data, Hints()), {}, ""
        if len(table.names) == 1 and not row:  # It is a flat list of pixels.
            return images.one_row(ax, table.numbers(0), shape, "")
    else:
        with opening.opened(Request(data, target), may_stream=False) as rows:
            table, taken, labels = rows.sample.table, rows.sample.roles, rows.sample.target
    checks.whole_number(row, "row", 0, table.rows - 1)
    if target is not None:
        label = f": class {style.label(labels.levels[labels.codes[row]], 18)}"
    positions = [at for at in range(len(table.names)) if at not in taken.values()]
    pixels = images.pixels_of(table, [row], positions)[0]
    return images.one_row(ax, pixels, shape, f"row {row}{label}")


@_of_a_model
def weights(model: Model, *, shape: Shape = None, figure: Any = None) -> Figure:
    """Each class's coefficients, laid out as the pixels are."""
    return images.weights(model._record, shape, figure)


@_of_a_model
def mistakes(
    model: Model,
    data: Any = None,
    target: Any = None,
    *,
    count: int = 18,
    shape: Shape = None,
    classes: Classes = None,
    figure: Any = None,
) -> Figure:
    """The rows that the model gets wrong with the most confidence, as pictures."""
    return images.mistakes(model._record, _rows(model, data, target, classes), count, shape, figure)


def _rows(model: Model, data: Any, target: Any, classes: Classes) -> Rows:
    if (rows := model._rows_of(data, target, classes)) is None:
        raise InputError("This picture shows rows, and the model holds none. Give the data too.")
    return rows


def __dir__() -> list[str]:
    return __all__


_own = [name for name, item in [*vars().items()] if getattr(item, "__module__", "") == __name__]
__all__ = sorted(name for name in _own if not name.startswith("_"))
