"""A whole fit: rows -> encoding -> choice -> final fit -> findings -> scores."""

from typing import Any

import numpy as np

from logitlab.api.readings import Reading
from logitlab.arrays import Indices
from logitlab.dataset import preparation
from logitlab.dataset.preparation import Prepared
from logitlab.diagnostics import findings, shifts
from logitlab.errors import InputError, warn
from logitlab.inference.results import Inference
from logitlab.metrics.labelled import Labelled
from logitlab.model.prediction import KeptRows
from logitlab.model.record import Record
from logitlab.options import saved
from logitlab.options.request import Request
from logitlab.report import metrics, verdict
from logitlab.training import final_fit, outlying_rows, part_scores, search
from logitlab.training.additive import training as additive
from logitlab.training.candidates import candidates_of
from logitlab.training.final_fit import Fitted

_KEPT_CELLS = 1_000_000
_SAMPLED_CELLS, _LEAST_SAMPLED, _LEAST_FOR_CURVES = 400_000, 300, 5_000  # The last two are rows.
_SAMPLED_MARGINS = 20_000  # rows, whose stability index is within about 0.0005 of all rows'


def run(request: Request) -> tuple[Inference, dict[str, Any], KeptRows | None, Reading]:
    """What a `Model` is made from."""
    with preparation.prepared(request) as rows:
        fitted = (additive.train if request.is_additive else _tuned)(rows, request)
        inference = findings.examined(fitted, request)
        parts: dict[str, Any] = part_scores.of_parts(fitted)
    inference.record = record = part_scores.with_threshold(inference.record, parts, request)
    parts |= part_scores.of_test(record, request)
    samples = _for_outlines(fitted, record), _some_margins(parts["train"])
    reading = Reading(inference, *samples, getattr(fitted.belief, "variances", None))

    def scores() -> dict[str, Any]:
        parts.update({name: metrics.of(record, rows) for name, rows in parts.items()})
        return parts

    record.notes.extend(shifts.of_held_out_rows(parts, scores, request))
    if record.status != "converged":
        warn(verdict.ending(record))
    return inference, parts, _worth_keeping(fitted, inference), reading


def request_like(record: Record, data: Any, target: Any, options: dict[str, Any]) -> Request:
    """The request that made a model, for other rows."""
    if record.options is None:
        raise InputError(
            "This model's file is too old to hold its options. Fit the next one with fit, and it "
            "can be refitted."
        )
    options = saved.read(record.options, options)
    formula = options.pop("target", None)
    if formula and target is not None:
        raise InputError("The model's formula names its target, so refit takes no other.")
    if record.positive is not None and not record.sample.grouped:
        options.setdefault("positive", record.positive)  # Otherwise it may be the rarer class.
    request = Request(data, formula or (record.target if target is None else target), **options)
    request.like = record.schema
    return request


def _some_margins(rows: Any) -> Labelled | None:
    if not isinstance(rows, Labelled) or len(rows.codes) <= _SAMPLED_MARGINS:
        return rows if isinstance(rows, Labelled) else None
    return rows.take(_spread_rows(len(rows.codes), _SAMPLED_MARGINS))


def _spread_rows(total: int, count: int) -> Indices:
    """All rows, or a random one from each of `count` runs, which needs no sorting."""
    if count >= total:
        return np.arange(total)
    edges = np.arange(count + 1) * total // count
    return edges[:-1] + (np.random.default_rng(0).random(count) * np.diff(edges)).astype(np.intp)


def _tuned(rows: Prepared, request: Request) -> Fitted:
    candidates = candidates_of(rows, request)
    rows = outlying_rows.without_weight(rows, candidates[0])
    return final_fit.train(rows, search.choose(rows, candidates, request), request)


def _for_outlines(fitted: Fitted, record: Record) -> KeptRows | None:
    """The rows that histograms are made from: all of a small table, or else a copy of some."""
    data = fitted.prepared.rows
    rows, width = data.sample, len(data.sample.table.names)
    if not data.is_streamed and len(rows) * width <= _KEPT_CELLS:
        return KeptRows(rows, _margins(fitted))
    count = max(_SAMPLED_CELLS // width, _LEAST_FOR_CURVES * bool(record.smoothing))
    if count < _LEAST_SAMPLED:
        return None
    some = rows.take(_spread_rows(len(rows), count))
    return KeptRows(some, None) if some.training_weights.any() else None


def _worth_keeping(fitted: Fitted, inference: Inference) -> KeptRows | None:
    """The rows, if the model should keep them: for inference, or for pictures if they are few."""
    data = fitted.prepared.rows
    is_small = len(data.sample) * len(data.sample.table.names) <= _KEPT_CELLS
    if data.is_streamed or not (inference.analysis or is_small):
        return None
    return KeptRows(data.sample, _margins(fitted))


def _margins(fitted: Fitted) -> Any:
    margins, correction = fitted.trained.margins, fitted.problem.task.correction
    return margins + correction.shift[:, None] if correction else margins
