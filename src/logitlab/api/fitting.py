"""`fit`: rows -> encoding -> choice -> final fit -> findings -> scores -> model."""

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec

import numpy as np

from logitlab.api.model import Model
from logitlab.api.readings import Reading
from logitlab.dataset import preparation
from logitlab.dataset.preparation import Prepared
from logitlab.diagnostics import findings, shifts
from logitlab.errors import warn
from logitlab.inference.results import Inference
from logitlab.model.prediction import KeptRows
from logitlab.model.record import Record
from logitlab.options.declared import DECLARATIONS
from logitlab.options.request import Request
from logitlab.report import verdict
from logitlab.training import final_fit, outlying_rows, part_scores, search
from logitlab.training.additive import training as additive
from logitlab.training.candidates import candidates_of
from logitlab.training.final_fit import Fitted

_KEPT_CELLS = 1_000_000
_SAMPLED_CELLS, _LEAST_SAMPLED, _LEAST_FOR_CURVES = 400_000, 300, 5_000  # The last two are rows.
Given = ParamSpec("Given")


def _taking_options(
    request_of: Callable[Given, Request],
) -> Callable[[Callable[[Request], Model]], Callable[Given, Model]]:
    """A decorator that lets users call a function of a `Request` with the options themselves.

    Type checkers, `inspect` and `help` all see each option with its type and default.
    """

    def decorate(function: Callable[[Request], Model]) -> Callable[Given, Model]:
        @functools.wraps(function)
        def call(*data: Given.args, **options: Given.kwargs) -> Model:
            return function(request_of(*data, **options))

        lines = [f"    {name}: {one.help}" for name, one in DECLARATIONS.items()]
        call.__doc__ = "\n".join([inspect.getdoc(function) or "", *lines])
        signature = inspect.signature(request_of).replace(return_annotation=Model)
        call.__signature__ = signature  # type: ignore[attr-defined]
        return call

    return decorate


@_taking_options(Request)
def fit(request: Request) -> Model:
    """Minimise sum_i w_i logloss_i + lam ((1 - l1_ratio) |b|_2^2 / 2 + l1_ratio |b|_1).

    An option that has a value for each row takes an array or a column's name. Data or options that
    cannot be used raise an `InputError`.

    Args:
        data: A dense or sparse matrix, a data frame, a Dask array or DataFrame, or the path (or a
            `File`) of a file, folder or glob.
        target: The labels, the name of their column (or "first" or "last"), or a file of them.
            Or proportions; or a formula, such as "admit ~ gre + np.log(gpa) * C(rank)".
    """
    with preparation.prepared(request) as rows:
        fitted = (additive.train if request.is_additive else _tuned)(rows, request)
        inference = findings.examined(fitted, request)
        parts = part_scores.of_parts(fitted)
    inference.record = record = part_scores.with_threshold(inference.record, parts, request)
    parts |= part_scores.of_test(record, request)
    kept, variances = _worth_keeping(fitted, inference), getattr(fitted.belief, "variances", None)
    model = Model(
        inference, parts, kept, Reading(inference, _for_outlines(fitted, record), variances)
    )
    record.notes.extend(shifts.of_held_out_rows(parts, lambda: model.scores, request))
    if record.status != "converged":
        warn(verdict.ending(record))
    return model


def _tuned(rows: Prepared, request: Request) -> Fitted:
    candidates = candidates_of(rows, request)
    rows = outlying_rows.without_weight(rows, candidates[0])
    return final_fit.train(rows, search.choose(rows, candidates, request), request)


def _for_outlines(fitted: Fitted, record: Record) -> KeptRows | None:
    """The rows that histograms are made from: all of a small table, or else a copy of some."""
    data = fitted.prepared.rows
    rows, width = data.sample, len(data.sample.table.names)
    if not data.is_streamed and len(rows) * width <= _KEPT_CELLS:
        return KeptRows(rows, fitted.trained.margins)
    count = max(_SAMPLED_CELLS // width, _LEAST_FOR_CURVES * bool(record.smoothing))
    if count < _LEAST_SAMPLED:
        return None
    chosen = (
        np.unique(np.random.default_rng(0).integers(len(rows), size=count))
        if count < len(rows)
        else np.arange(len(rows))
    )
    some = rows.take(chosen)
    return KeptRows(some, None) if some.training_weights.any() else None


def _worth_keeping(fitted: Fitted, inference: Inference) -> KeptRows | None:
    """The rows, if the model should keep them: for inference, or for pictures if they are few."""
    data = fitted.prepared.rows
    is_small = len(data.sample) * len(data.sample.table.names) <= _KEPT_CELLS
    if data.is_streamed or not (inference.analysis or is_small):
        return None
    return KeptRows(data.sample, fitted.trained.margins)
