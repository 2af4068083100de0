"""The rows behind each of a fit's scores, and the threshold that they choose."""

import dataclasses

from logitlab.api.final import Fitted
from logitlab.api.options import Request
from logitlab.data.readers import is_dask
from logitlab.model import piecewise, prediction
from logitlab.model.prediction import Scorable
from logitlab.model.record import Record
from logitlab.report.metrics import TITLES
from logitlab.tuning import threshold as thresholds


def of_parts(fitted: Fitted) -> dict[str, Scorable]:
    held_out = fitted.choice.held_out
    parts = {"validation": held_out} if held_out else {}
    parts |= fitted.prepared.scored(fitted.problem, fitted.trained)
    return {name: parts[name] for name in ("train", "validation", "test") if name in parts}


def of_test(record: Record, request: Request) -> dict[str, Scorable]:
    """The option `test`'s rows, weighted if they have the column of weights too."""
    data, target, weights = request.test, request.test_target, request.weights
    if data is None:
        return {}
    if not (is_dask(data) or piecewise.is_streamed(data, request.memory)):
        data = prediction.table_with(record, data, target)
        weights = weights if isinstance(weights, str) and data.search([weights]) != [None] else None
    rows, notes = piecewise.scored(
        record, data, target, weights, None, request.only, None, request.memory
    )
    record.notes.extend(notes)
    return {"test": rows}


def with_threshold(record: Record, parts: dict[str, Scorable], request: Request) -> Record:
    if not isinstance(metric := request.outcome.threshold, str):
        return record
    threshold = thresholds.choose(parts["validation"], record.link.positive or 0, metric)
    record.notes.append(f"Chose the threshold by {TITLES[metric]} on the validation rows.")
    return dataclasses.replace(record, link=record.link._replace(threshold=threshold))
