"""The rows behind each of a fit's scores, and the threshold that they choose."""

import dataclasses

import numpy as np

from logitlab.dataset.base_rates import in_the_population
from logitlab.dataset.examples import Examples
from logitlab.dataset.rows import TEST, TRAIN, VALIDATION
from logitlab.dataset.target import Roles
from logitlab.design import Design
from logitlab.errors import InputError
from logitlab.metrics import TITLES
from logitlab.metrics.labelled import Labelled, Scorable
from logitlab.model import large_data
from logitlab.model.record import Record
from logitlab.notes import Note
from logitlab.options.request import Request
from logitlab.training.final_fit import Fitted

_PARTS = TRAIN, VALIDATION, TEST
_SUREST = 30.0  # Log-odds beyond this would round the threshold to 0 or 1.


def of_parts(fitted: Fitted) -> dict[str, Scorable]:
    """The training rows, and those that a split or the folds held out."""
    data, coefs, link = fitted.problem.designs, fitted.trained.coefs, fitted.problem.task.link
    correction = fitted.problem.task.correction
    # The solver has left the margins of rows in memory. Those of streamed rows are made again.
    known = None if data.is_streamed else fitted.trained.margins

    def by_part(part: tuple[Examples, Design]) -> tuple[Scorable | None, ...]:
        examples, design = part
        rows = examples.rows
        margins = design.times(coefs) + rows.offset_or_zero if known is None else known
        whole = Labelled(margins, rows.target.codes, rows.weights)
        parts = [in_the_population(whole, correction)]
        if rows.split is not None:
            parts = [parts[0].take(np.flatnonzero(rows.split == one)) for one in _PARTS]
        present = (one if len(one.codes) else None for one in parts)
        return tuple(one.tally(link) if one and known is None else one for one in present)

    training, validation, test = (*data.sum(by_part), None, None)[:3]
    found = {"train": training, "validation": validation or fitted.choice.held_out, "test": test}
    return {name: rows for name, rows in found.items() if rows}


def of_test(record: Record, request: Request) -> dict[str, Scorable]:
    if request.test is None:
        return {}
    roles = Roles(request.test_target, classes=request.classes)
    rows, notes = large_data.scored(record, request.test, roles, request.memory)
    record.notes.extend(notes)
    return {"test": rows}


def with_threshold(record: Record, parts: dict[str, Scorable], request: Request) -> Record:
    """If `threshold` names a score: the record with the threshold that maximises it.

    The candidates lie midway between the margins of neighbouring validation rows.
    """
    if not isinstance(metric := request.threshold, str):
        return record
    margins, true, false = parts["validation"].curve(record.link.positive or 0)
    if not (true[-1] and false[-1]):
        raise InputError("Choosing a threshold needs both classes among the validation rows.")
    true, false = np.append(0, true), np.append(0, false)
    cuts = np.concatenate([margins[:1] + 1, (margins[:-1] + margins[1:]) / 2, margins[-1:] - 1])
    quality = {
        "f1": true / (true + false + true[-1]),
        "accuracy": true - false,
        "balanced_accuracy": true / true[-1] - false / false[-1],
    }[metric]
    best = cuts[quality == quality.max()]
    threshold = float(1 / (1 + np.exp(-np.clip(best[np.abs(best).argmin()], -_SUREST, _SUREST))))
    text = f"Chose the threshold by {TITLES[metric]} on the validation rows."
    record.notes.append(Note("choice", text))
    return dataclasses.replace(record, link=record.link._replace(threshold=threshold))
