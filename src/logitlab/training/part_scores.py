"""The rows behind each of a fit's scores, and the threshold that they choose."""

import dataclasses

from logitlab.diagnostics import shifts
from logitlab.model import large_data
from logitlab.model.prediction import Labelled, Scorable
from logitlab.model.record import Record
from logitlab.options.request import Request
from logitlab.report.metrics import TITLES
from logitlab.training import threshold as thresholds
from logitlab.training.final_fit import Fitted


def of_parts(fitted: Fitted) -> dict[str, Scorable]:
    held_out = fitted.choice.held_out
    parts = {"validation": held_out} if held_out else {}
    parts |= fitted.prepared.scored(fitted.problem, fitted.trained)
    return {name: parts[name] for name in ("train", "validation", "test") if name in parts}


def of_test(record: Record, request: Request) -> dict[str, Scorable]:
    if request.test is None:
        return {}
    rows, notes = large_data.scored(
        record, request.test, request.test_target, None, None, request.classes, None, request.memory
    )
    record.notes.extend(notes)
    return {"test": rows}


def cautions(record: Record, parts: dict[str, Scorable], request: Request) -> list[str]:
    training, test, found = parts["train"], parts.get("test"), []
    if request.test is not None and isinstance(training, Labelled) and isinstance(test, Labelled):
        found = shifts.overlap(
            *(one.margins[-1] - one.margins[0] * (len(one.margins) > 1) for one in (training, test))
        )
    return found + _rate_shift(record, parts, request)


def _rate_shift(record: Record, parts: dict[str, Scorable], request: Request) -> list[str]:
    """Only later rows or other data can differ, since a random split is stratified."""
    apart = request.ordered or request.test is not None
    if not apart or len(parts) < 2 or record.sample.class_weighted:
        return []
    training, *_, last = parts.values()
    return shifts.rate_shift(*(one.scores(record.link, record.classes) for one in (training, last)))


def with_threshold(record: Record, parts: dict[str, Scorable], request: Request) -> Record:
    if not isinstance(metric := request.threshold, str):
        return record
    threshold = thresholds.choose(parts["validation"], record.link.positive or 0, metric)
    record.notes.append(f"Chose the threshold by {TITLES[metric]} on the validation rows.")
    return dataclasses.replace(record, link=record.link._replace(threshold=threshold))
