"""Gathering what applies to a model, for its report."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from logitlab.api import monitoring
from logitlab.api.scorecard import Scorecard
from logitlab.api.statistics import Statistics
from logitlab.diagnostics import shifts
from logitlab.errors import InputError, listing
from logitlab.model import prediction
from logitlab.model.record import Record
from logitlab.report import metrics, verdict
from logitlab.report.metrics import Metrics

_MOST_FOR_A_PAPER = 30  # terms, past which there are no crude ratios and no marginal effects
_LONGEST_LITERAL = 300  # characters of an option's value


def page(
    model: Statistics,
    scores: dict[str, Metrics],
    data: Any = None,
    target: Any = None,
    classes: Sequence[Any] | None = None,
    title: str | None = None,
    command: str | None = None,
) -> str:
    """The report's HTML. `command` is the one that made the model, if that is known."""
    from logitlab.report import page

    record, parts, rows = model._record, dict(scores), model._rows_of(data, target, classes)
    # Scores without the fit's array of offsets would be wrong, so those rows are only drawn.
    if rows is not None and data is not None and record.offset is not True:
        given = metrics.of(record, prediction.labelled(record, rows))
        if not verdict.were_fitted(given, parts):
            parts["given"] = given
    last = list(parts.values())[-1]
    moved = [] if record.is_shifted else shifts.rate_shift(parts["train"], last)
    summary, journal, marginal_effects, drift = model.summary(), None, None, None
    has_estimates = summary._has_errors and record.status == "converged"
    if has_estimates and 0 < len(record.terms) <= _MOST_FOR_A_PAPER and "given" not in parts:
        journal = _if_it_applies(model.summary, data, target, crude=True)
        marginal_effects = _if_it_applies(model.marginal_effects, data, target)
    if "given" in parts and record.sample.weights and rows and rows.weights is None:
        moved.append(
            f"the given rows lack the weights {record.sample.weights!r}, so their scores and "
            "shares cannot be compared with those of training."
        )
    elif "given" in parts and classes is None and (profile := model._reading.profile):
        drift = monitoring.measured(record, profile, data, monitoring.USUAL_LIMIT, None, None)
        if drift.drifted:
            moved.append(
                f"the given rows have drifted from the training rows in {listing(drift.drifted)}."
            )
    contents = page.Contents(
        record,
        parts,
        moved,
        rows,
        model._reading.strongest(),
        summary,
        journal,
        marginal_effects,
        _if_it_applies(Scorecard, record),
        drift,
        command or _python_call(record),
    )
    return page.of(contents, title)


def _if_it_applies[Result](
    make: Callable[..., Result], *arguments: Any, **options: Any
) -> Result | None:
    with contextlib.suppress(InputError):
        return make(*arguments, **options)
    return None


def _python_call(record: Record) -> str | None:
    """A model holds its options, but neither its data nor the path of that."""
    if record.options is None:
        return None
    options = {
        name: literal if len(literal) <= _LONGEST_LITERAL else "..."
        for name, literal in record.options.items()
    }
    target = options.pop("target", repr(record.target) if record.target else "target")
    arguments = ["data", target, *(f"{name}={literal}" for name, literal in options.items())]
    return f"model = ll.fit({', '.join(arguments)})"
