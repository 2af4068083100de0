"""The report: one HTML page that needs no network, and runs nothing."""

import functools
import html
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from logitlab.dataset.rows import Rows
from logitlab.diagnostics import shifts
from logitlab.errors import counted, listing
from logitlab.model import prediction
from logitlab.model.record import Record
from logitlab.report import description, text, verdict
from logitlab.report.document import Block, Picture, as_html
from logitlab.report.figures import (
    boundary,
    coefficients,
    fitting,
    images,
    odds,
    path,
    scores,
    style,
)
from logitlab.report.figures.points import Points
from logitlab.report.metrics import PARTS, Metrics, class_table, comparison, scope

if TYPE_CHECKING:
    from logitlab.api.model import Model

_MOST_COEFFICIENTS = 3_000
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


def of(model: "Model", rows: Rows | None, given: bool, title: str | None) -> str:
    """`rows` are those that were `given` to the report, or else the fit's own."""
    record, parts = model._record, dict(model.scores)
    if rows is not None and given:
        metrics = model._score(prediction.labelled(record, rows))
        if not verdict.were_fitted(metrics, parts):
            parts["given"] = metrics
    part, metrics = list(parts.items())[-1]
    moved = [] if record.sample.class_weighted else shifts.rate_shift(parts["train"], metrics)
    sections: dict[str, list[Block]] = {
        "Verdict": verdict.of(part, parts, record),
        "Warnings": [*verdict.warnings(record, parts, moved)],
        "What was done to the data": [
            description.model_line(record) + ".",
            description.rows_line(record) + ".",
            _columns(record),
            *(text.printable(note) for note in record.notes if note.topic != "caution"),
        ],
        "The fit": [description.fit_lines(record), *_fit_pictures(model, rows)],
        "Scores": [
            comparison(parts)._replace(note=scope(metrics)),
            *_score_pictures(model, metrics, part == "given", rows),
            class_table(metrics)._replace(note=f"Each class, on the {PARTS[part]} rows."),
        ],
        "Coefficients": _coefficients(model, None if given else rows),
    }
    subject = f"Predicting {text.printable(record.target)}" if record.target else "A logistic model"
    heading = html.escape(title or subject)
    body = "".join(
        f'<section id="{name.split()[-1].lower()}"><h2>{name}</h2>\n{as_html(blocks)}</section>\n'
        for name, blocks in sections.items()
        if blocks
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
    return (
        f"It reads {counted(len(names), 'column')}"
        + f": {listing(names, 20)}" * bool(names and record.schema.inputs.named)
        + "."
    )


def _picture(caption: str, draw: Callable[..., Any], *arguments: Any, on: str = "ax") -> Picture:
    figure = Figure()
    draw(*arguments, **{on: figure})
    return Picture(style.as_svg(figure), caption, figure.get_figwidth() > 7)


def _fit_pictures(model: "Model", rows: Rows | None) -> list[Block]:
    record, pictures = model._record, []
    numeric = len(record.schema.numeric)
    if rows is not None and 0 < numeric <= 2 and len(record.schema.inputs.names) <= 4:
        points = Points.of(rows, record.schema)
        caption = "What the model predicts, over the rows."
        pictures.append(_picture(caption, boundary.draw, record, points, None))
    if len(record.trials) > 1:
        caption = "How each candidate scored on rows that it was not fitted to."
        pictures.append(_picture(caption, fitting.validation, model))
    if record.trace is not None:
        caption = "Which terms enter as the penalty falls, on the rows of one fold."
        pictures.append(_picture(caption, path.path, model))
    if record.method != "auto" or record.status != "converged" or not pictures:
        pictures.append(_picture("The objective after each step.", fitting.loss, model))
    return [*pictures]


def _score_pictures(
    model: "Model", metrics: Metrics, given: bool, rows: Rows | None
) -> list[Block]:
    source = metrics if given else model
    drawings: dict[Callable[..., Any], str] = {scores.confusion: "Which classes are confused."}
    if metrics.curves is not None and not math.isnan(metrics.auc):
        drawings |= {
            scores.calibration: "Whether the probabilities can be taken at their word.",
            scores.roc: "Hits against false alarms, as the threshold moves.",
            scores.precision_recall: "The price in precision of finding more of a class.",
        }
    pictures: list[Block] = [_picture(words, draw, source) for draw, words in drawings.items()]
    if rows is not None and images.look_like_images(model._record):
        draw = functools.partial(images.worst_mistakes, model._record, rows, 18, None)
        pictures.append(_picture("True class, then the prediction.", draw, on="figure"))
    return pictures


def _coefficients(model: "Model", rows: Rows | None) -> list[Block]:
    record = model._record
    if images.look_like_images(record):
        caption = "Each pixel's coefficient."
        return [_picture(caption, images.weights, model, on="figure")._replace(wide=True)]
    blocks: list[Block] = []
    whole, caution = model.summary(), "They are associations, not causes."
    nameable = np.array([term not in whole._rare for term in whole.terms])
    nameable[: record.has_intercept] = False
    if np.isfinite(whole.se[..., nameable]).any():
        caption = f"How each term multiplies the odds, with the others held still. {caution}"
        blocks.append(_picture(caption, odds.odds_ratios, whole)._replace(wide=True))
    elif whole.coef[..., nameable].any() and record.status != "separated":
        caption = f"The terms that move the prediction most. {caution}"
        blocks.append(_picture(caption, coefficients.coefficients, model)._replace(wide=True))
    most = max(5, min(200, _MOST_COEFFICIENTS // len(record.coef)))
    if nameable.sum() <= most or not whole.coef[..., nameable].any():
        blocks += whole._blocks()[1:]
    else:
        kept = np.sort(coefficients.strongest(model, most)) + record.has_intercept
        note = f"These are the {len(kept)} strongest of {len(model.terms):,} terms."
        blocks += whole._body([*np.flatnonzero(~nameable).tolist(), *kept.tolist()], note)
    if rows is not None and whole._has_errors and 0 < len(model.terms) <= 30:
        blocks += model.marginal_effects()._blocks()
    return blocks
