"""The report: one page, for someone who must decide whether to trust a model."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from logitlab.dataset.rows import Rows
from logitlab.model.record import Record
from logitlab.report import columns, description, overview, page_frame, text, thresholds, verdict
from logitlab.report.document import Code, Element, Grid, Picture
from logitlab.report.effect import Effect, outcome
from logitlab.report.figures import effects, fitting, forest, images, regions, scores, shapes, style
from logitlab.report.metrics import PARTS, Metrics, class_table, comparison, confusion_table, scope
from logitlab.report.result_table import ResultTable
from logitlab.report.summary import Summary
from logitlab.version import __version__

_MOST_COLUMNS, _MOST_DRAWN_TERMS = 12, 20
_MOST_ESTIMATES = 200  # in a table with standard errors
_MOST_CLASSES_BESIDE = 20  # A larger confusion matrix needs the page's whole width.
_CURVES = {
    scores.roc: "Hits against false alarms, as the threshold moves.",
    scores.precision_recall: "The price in precision of finding more of a class.",
    scores.lift: "How much of a class is among the rows that are ranked first.",
    scores.calibration: "Whether the probabilities can be taken at their word.",
}


class Contents(NamedTuple):
    """What the page is made from. Whatever does not apply to the model is None."""

    record: Record
    parts: dict[str, Metrics]  # The last is the one that the model is judged by.
    moved: list[str]  # cautions on how that part's rows differ from the training rows
    rows: Rows | None  # to draw
    effects: list[Effect]
    summary: Summary
    journal: Summary | None  # with crude beside adjusted odds ratios
    marginal_effects: Summary | None
    scorecard: ResultTable | None
    drift: ResultTable | None
    command: str | None  # that fits the model again


def of(contents: Contents, title: str | None) -> str:
    record, parts = contents.record, contents.parts
    part, metrics = list(parts.items())[-1]
    has_threshold = metrics.positive_index is not None
    sections: dict[str, list[Element]] = {
        "Verdict": verdict.of(parts, record),
        "Cautions": [*verdict.cautions(record, parts, contents.moved)],
        "What drives it": [*_drivers(contents)],
        "Odds ratios": [*_odds_ratios(contents)] if contents.summary._has_errors else [],
        "Scorecard": _whole(contents.scorecard),
        "Ranking and calibration": [*_curves(metrics, part)],
        "The threshold": [*_threshold(record, metrics, part)] if has_threshold else [],
        "Each class": [] if has_threshold else [*_classes(contents, metrics, part)],
        "Drift": _whole(contents.drift),
        "The columns": columns.of(record),
        "The fit": [*_fit(record, parts, metrics)],
        "To reproduce it": [*_reproduction(contents.command)],
    }
    subject = f"Predicting {text.printable(record.target)}" if record.target else "A logistic model"
    subtitle = f"{description.model_line(record)}. {description.rows_line(record)}."
    return page_frame.around(title or subject, subtitle, sections)


def _picture(caption: str, draw: Callable[..., Any], *arguments: Any) -> Picture:
    draw(*arguments, figure := Figure())
    return Picture(style.as_svg(figure), caption)


def _whole(table: ResultTable | None) -> list[Element]:
    return [] if table is None else table._elements()


def _drivers(contents: Contents) -> Iterator[Element]:
    record, rows = contents.record, contents.rows
    if images.look_like_images(record):
        yield _picture("Each pixel's coefficient.", images.weights, record, None)
        return
    has_importance = record.mean is not None and record.status != "separated"
    if has_importance and len(record.terms):
        yield from overview.of(record, _MOST_COLUMNS)
    pictures = []
    is_small = 0 < len(record.schema.numeric) <= 2 and len(record.schema.inputs.names) <= 4
    if rows is not None and is_small:
        caption = "What the model predicts, over the rows."
        pictures.append(_picture(caption, regions.boundary, record, rows, None))
    # The effects of a plain matrix are straight lines, and its coefficients say as much.
    has_panels = has_importance and contents.effects and not record.terms.are_the_inputs
    if not (has_panels or contents.summary._has_errors or contents.summary._overview):
        pictures += _coefficients(record)
    if pictures:
        yield Grid(pictures) if len(pictures) > 1 else pictures[0]
    if has_panels:
        classes = shapes.moving_classes(contents.effects)
        panels = (_picture(one.name, shapes.panel, one, classes) for one in contents.effects)
        yield (
            f"Each panel is an effect on {outcome(record)}, with the other columns held still. "
            f"It is an association, not a cause. {shapes.explained(contents.effects)}"
        )
        across = 2 if len(contents.effects) in (1, 2, 4) else 3
        yield Grid([one._replace(is_captioned=False) for one in panels], across)


def _coefficients(record: Record) -> list[Picture]:
    is_named = [name not in record.terms.rare for name in record.terms.names]
    if record.status == "separated" or not record.coef[:, is_named].any():
        return []
    caption = "The terms that move the prediction most. They are associations, not causes."
    return [_picture(caption, effects.coefficients, record, _MOST_DRAWN_TERMS)]


def _odds_ratios(contents: Contents) -> Iterator[Element]:
    record, summary, journal = contents.record, contents.summary, contents.journal
    is_drawn = np.array([term not in summary._rare for term in summary.terms])
    is_drawn[: record.has_intercept] = False
    if np.isfinite(summary.se[..., is_drawn & ~np.asarray(summary._is_basis)]).any():
        caption = "How each term multiplies the odds. They are associations, not causes."
        yield _picture(caption, forest.odds_ratios, journal or summary, 30)
    if journal:
        yield from _whole(journal.crude)
    most = max(5, _MOST_ESTIMATES // max(1, len(record.coef) // 5))
    if is_drawn.sum() <= most or not summary.coef[..., is_drawn].any():
        yield from summary._body(range(len(summary.terms)))
    else:
        kept = np.sort(effects.strongest(record, most)) + record.has_intercept
        note = f"These are the {len(kept)} strongest of {len(record.terms):,} terms."
        yield from summary._body([*np.flatnonzero(~is_drawn).tolist(), *kept.tolist()], note)
    if contents.marginal_effects:
        yield from contents.marginal_effects._elements()


def _curves(metrics: Metrics, part: str) -> Iterator[Element]:
    if metrics.curves is not None and not math.isnan(metrics.auc):
        drawn = (one for one in _CURVES if one is not scores.lift or metrics.deciles is not None)
        yield Grid([_picture(_CURVES[draw], draw, metrics, part) for draw in drawn])


def _threshold(record: Record, metrics: Metrics, part: str) -> Iterator[Element]:
    threshold = record.link.threshold
    yield thresholds.in_words(metrics, threshold)
    if metrics.sampling is None or math.isnan(metrics.auc):
        yield confusion_table(metrics)
        return
    caption = "A lower threshold finds more events, at the price of more false alarms."
    picture = _picture(caption, scores.thresholds, metrics, part)
    yield Grid([picture, thresholds.short_table(metrics, threshold)])


def _classes(contents: Contents, metrics: Metrics, part: str) -> Iterator[Element]:
    record, rows = contents.record, contents.rows
    picture = _picture("Which classes are confused.", scores.confusion, metrics, part)
    table = class_table(metrics, ["precision", "auc"])._replace(
        note=f"Each class against the rest, on the {PARTS[part]} rows."
    )
    is_few = len(metrics.classes) <= _MOST_CLASSES_BESIDE
    cells: list[Element] = [picture, table]
    yield from [Grid(cells)] if is_few else cells
    if rows is not None and images.look_like_images(record):
        caption = "The most confident mistakes: the true class, then the prediction."
        yield _picture(caption, images.mistakes, record, rows, 18, None)


def _fit(record: Record, parts: dict[str, Metrics], metrics: Metrics) -> Iterator[Element]:
    choices = (text.printable(note) for note in record.notes if note.topic == "choice")
    yield "\n".join([description.fit_lines(record), *choices])
    yield comparison(parts)._replace(note=scope(metrics))
    cells = []
    if len(record.trials) > 1:
        caption = "How each candidate scored on rows that it was not fitted to."
        cells.append(_picture(caption, fitting.validation, record))
    if record.trace is not None:
        caption = "Which terms enter as the penalty falls, on the rows of one fold."
        path = record.trace, record.terms, record.classes, record.lam
        cells.append(_picture(caption, fitting.path, *path, 10))
    if record.method != "auto" or record.status != "converged":
        cells.append(_picture("The objective after each step.", fitting.loss, [record], None))
    if cells:
        yield Grid(cells)


def _reproduction(command: str | None) -> Iterator[Element]:
    if command:
        yield Code(text.printable(command))
        yield f"This page was made by logitlab {__version__}."
