"""The report: one HTML page that needs no network, and runs nothing."""

import html
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from logitlab.dataset.rows import Rows
from logitlab.errors import counted, listing
from logitlab.model.record import Record
from logitlab.report import description, text, verdict
from logitlab.report.document import Element, Picture, as_html
from logitlab.report.effect import Effect
from logitlab.report.figures import effects, fitting, forest, images, regions, scores, shapes, style
from logitlab.report.metrics import PARTS, Metrics, class_table, comparison, scope
from logitlab.report.summary import Summary

_MOST_COEFFICIENTS = 3_000
_CURVES = {
    scores.calibration: "Whether the probabilities can be taken at their word.",
    scores.roc: "Hits against false alarms, as the threshold moves.",
    scores.precision_recall: "The price in precision of finding more of a class.",
}
_STYLE = """
body { margin: 0 auto; padding: 1rem 1rem 3rem; max-width: 62rem; color: #1c1c1c; background: #fff;
  font: 16px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; line-height: 1.2 }
h2 { font-size: 1.2rem; margin: 2.2rem 0 .6rem; border-bottom: 1px solid #ddd }
p { max-width: 48rem; margin: .6rem 0 }
#verdict p:first-child { font-size: 1.2rem; font-weight: 600 }
#warnings div { border-left: 4px solid #d55e00; background: #fdf3ec; padding: .2rem 1rem }
table { border-collapse: collapse; margin: .6rem 0; font-size: .9rem;
  font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; text-align: right; white-space: nowrap;
  border-bottom: 1px solid #eee }
th { border-color: #999 }
td:first-child { white-space: normal; min-width: 7rem; max-width: 22rem }
small, figcaption { color: #555; font-size: .85rem }
figure { display: inline-block; vertical-align: top; box-sizing: border-box; width: 50%; margin: 0;
  padding: 1rem .8rem 0 0; margin-right: -.3em; break-inside: avoid }
figure.wide { width: 100% }
img { max-width: 100% }
@media (max-width: 46rem) { figure { width: 100% } th, td { padding: .2rem .4rem } }
"""


def of(
    record: Record,
    parts: dict[str, Metrics],
    rows: Rows | None,
    summary: Summary,
    marginal_effects: Summary | None,
    strongest: list[Effect],
    moved: list[str],
    title: str | None,
) -> str:
    """The page. `rows` are those to draw, and `moved` is any caution about the event rate."""
    part, metrics = list(parts.items())[-1]
    sections: dict[str, list[Element]] = {
        "Verdict": verdict.of(part, parts, record),
        "Warnings": [*verdict.warnings(record, parts, moved)],
        "What was done to the data": [
            description.model_line(record) + ".",
            description.rows_line(record) + ".",
            _columns(record),
            *(text.printable(note) for note in record.notes if note.topic != "caution"),
        ],
        "The fit": [description.fit_lines(record), *_fit_pictures(record, rows)],
        "Scores": [
            comparison(parts)._replace(note=scope(metrics)),
            *_score_pictures(record, metrics, part, rows),
            class_table(metrics)._replace(note=f"Each class, on the {PARTS[part]} rows."),
        ],
        "What each column does": [*_shapes(record, summary, strongest)],
        "Coefficients": [
            *_coefficients(record, summary),
            *(marginal_effects._elements() if marginal_effects else ()),
        ],
    }
    subject = f"Predicting {text.printable(record.target)}" if record.target else "A logistic model"
    heading = html.escape(title or subject)
    body = "".join(
        f'<section id="{name.split()[-1].lower()}"><h2>{name}</h2>\n{as_html(elements)}</section>\n'
        for name, elements in sections.items()
        if elements
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">\n"
        f'<link rel="icon" href="data:,"><title>{heading}</title><style>{_STYLE}</style></head>\n'
        f"<body><main><h1>{heading}</h1>\n{body}</main></body></html>\n"
    )


def _columns(record: Record) -> str:
    names = record.schema.inputs.names
    named = f": {listing(names, 20)}" if names and record.schema.inputs.named else ""
    return f"It reads {counted(len(names), 'column')}{named}."


def _picture(
    caption: str, draw: Callable[..., Any], *arguments: Any, wide: bool = False
) -> Picture:
    draw(*arguments, figure := Figure())
    return Picture(style.as_svg(figure), caption, wide or figure.get_figwidth() > 7)


def _fit_pictures(record: Record, rows: Rows | None) -> Iterator[Picture]:
    is_small = 0 < len(record.schema.numeric) <= 2 and len(record.schema.inputs.names) <= 4
    if rows is not None and is_small:
        caption = "What the model predicts, over the rows."
        yield _picture(caption, regions.boundary, record, rows, None)
    if len(record.trials) > 1:
        caption = "How each candidate scored on rows that it was not fitted to."
        yield _picture(caption, fitting.validation, record)
    if record.trace is not None:
        caption = "Which terms enter as the penalty falls, on the rows of one fold."
        path = record.trace, record.terms, record.classes, record.lam
        yield _picture(caption, fitting.path, *path, 10)
    has_none = not ((rows and is_small) or len(record.trials) > 1 or record.smoothing)
    if record.method != "auto" or record.status != "converged" or has_none:
        yield _picture("The objective after each step.", fitting.loss, [record], None)


def _score_pictures(
    record: Record, metrics: Metrics, part: str, rows: Rows | None
) -> Iterator[Picture]:
    yield _picture("Which classes are confused.", scores.confusion, metrics, part)
    if metrics.curves is not None and not math.isnan(metrics.auc):
        for draw, caption in _CURVES.items():
            yield _picture(caption, draw, metrics, part)
    if rows is not None and images.look_like_images(record):
        yield _picture("True class, then the prediction.", images.mistakes, record, rows, 18, None)


def _shapes(record: Record, summary: Summary, strongest: list[Effect]) -> Iterator[Element]:
    if record.mean is None or record.status == "separated" or images.look_like_images(record):
        return
    if len(record.components) > 1:
        yield _picture("Which columns move the prediction most.", shapes.importance, record, 20)
    if strongest and not record.terms.are_the_inputs:
        caption = "Each effect is with the others held still. They are associations, not causes."
        yield _picture(caption, shapes.effects, strongest, wide=True)
    yield from summary._overview


def _coefficients(record: Record, summary: Summary) -> Iterator[Element]:
    if summary._overview:
        yield from summary._body(summary._listed[:200]) if summary._listed else ()
        return
    if images.look_like_images(record):
        yield _picture("Each pixel's coefficient.", images.weights, record, None, wide=True)
        return
    caution = "They are associations, not causes."
    nameable = np.array([term not in summary._rare for term in summary.terms])
    nameable[: record.has_intercept] = False
    if np.isfinite(summary.se[..., nameable & ~np.asarray(summary._is_basis)]).any():
        caption = f"How each term multiplies the odds, with the others held still. {caution}"
        yield _picture(caption, forest.odds_ratios, summary, 30, wide=True)
    elif summary.coef[..., nameable].any() and record.status != "separated":
        caption = f"The terms that move the prediction most. {caution}"
        yield _picture(caption, effects.coefficients, record, 20, wide=True)
    most = max(5, min(200, _MOST_COEFFICIENTS // len(record.coef)))
    if nameable.sum() <= most or not summary.coef[..., nameable].any():
        yield from summary._elements()[1:]
        return
    kept = np.sort(effects.strongest(record, most)) + record.has_intercept
    note = f"These are the {len(kept)} strongest of {len(record.terms):,} terms."
    yield from summary._body([*np.flatnonzero(~nameable).tolist(), *kept.tolist()], note)
