"""What a fit must say at once about its terms: which separate, are aliased or look like leaks."""

import dataclasses

import numpy as np

from logitlab.arrays import Floats
from logitlab.diagnostics import leaks, shifts, untamed_values
from logitlab.errors import listing, warn
from logitlab.inference import estimates
from logitlab.inference.analysis import Study
from logitlab.inference.results import Inquiry, obstacle
from logitlab.model.evidence import Evidence
from logitlab.model.record import Record
from logitlab.notes import Note
from logitlab.options.request import Request
from logitlab.solvers import certificates
from logitlab.terms.terms import INTERCEPT
from logitlab.training import final_fit
from logitlab.training.final_fit import Fitted
from logitlab.training.problem import Problem

_UNNOTICED = 1e8  # nanoseconds of a Hessian, up to which every fit looks for aliases
_MANY_LEVELS = 10
_SMALL_LEVEL = 10  # rows; with m rows a level, the bias is about 1 / (m - 1) of an estimate
_BEARABLE = 3e9  # and up to which one that did not converge works out why


def examined(fitted: Fitted, request: Request) -> tuple[Record, Study | None]:
    """The record with its findings, and the means for its inference if it has any."""
    record, study = final_fit.record(fitted, request), None
    prepared, _, problem, trained = fitted
    if not record.lam and record.link.kind != "ovr":
        study = Study(problem, trained.coefs, trained.status == "converged", trained.history[-1])
        if trained.status != "converged":
            study.remeasure()
    evidence = _irregularity(record, study) if study else None
    aliases = _aliases(record, evidence) if evidence else []
    for message in (
        aliases
        + _small_levels(record)
        + untamed_values.warnings(prepared, problem.features, request)
    ):
        record.notes.append(Note("caution", message))
        warn(message)
    record = _with_status(record, problem, evidence)
    record.notes.extend(Note("caution", text) for text in _cautions(record, fitted, request))
    if obstacle(record):
        return record, None
    if study and prepared.rows.is_streamed:  # streamed rows will be gone
        return Inquiry(record, study, prepared.rows.sample).for_saving(however_long=True), None
    return record, study


def _irregularity(record: Record, study: Study) -> Evidence | None:
    """The evidence, if some terms are aliased or separate, and it is worth its cost."""
    by_hand = record.status == "stopped" and record.method != "auto"
    affordable = study.cost <= (_UNNOTICED if record.status == "converged" else _BEARABLE)
    return study.evidence if affordable and not by_hand and not study.regular else None


def _aliases(record: Record, evidence: Evidence) -> list[str]:
    names, messages = record.terms.discreet([*record.terms.names, INTERCEPT]), []
    for columns in estimates.aliased_sets(evidence):
        shown = {at: repr(names[at]) for at in columns}
        for name, span in record.terms.joint_tests().items():
            if len(span) > 3 and set(span) <= set(columns):
                shown |= dict.fromkeys(span.tolist(), f"the terms of {name!r}")
        messages.append(
            f"{listing(dict.fromkeys(shown.values()), 20, quoted=False)} "
            + ("is aliased with the intercept" if len(columns) == 1 else "are aliased")
            + ": the rows cannot tell their effects apart. Exclude a column to get standard errors."
        )
    return messages


def _with_status(record: Record, problem: Problem, evidence: Evidence | None) -> Record:
    """A fit that did not converge is separated, by terms that are then named, or else stopped."""
    if record.status == "converged" or (record.status == "stopped" and evidence is None):
        return record
    if evidence is None:
        marked = np.zeros((1, problem.shape[1]))
        for objective, _ in problem.objectives(record.lam):
            marked[0, list(certificates.separating_columns(objective, 12))] = 1.0
        separating = problem.reported(marked).slopes[0]
    elif evidence.parameters == evidence.rank:  # the optimum is finite after all
        gap = record.history[-1] * problem.task.size + evidence.log_likelihood
        return dataclasses.replace(record, status="stopped", gap=max(gap, 0.0))
    else:
        separating = evidence.infinite[:, :-1].any(axis=0)
    found = [record.terms.names[at] for at in np.flatnonzero(separating)]
    classes: list[list[int]] = [[] for _ in found]
    if evidence is not None and len(record.coef) > 1:
        classes = [_odd_classes(evidence.infinite[:, at]) for at in np.flatnonzero(separating)]
    return dataclasses.replace(
        record, status="separated", separating=found, separated_classes=classes
    )


def _odd_classes(signs: Floats) -> list[int]:
    """Those whose coefficient runs away from most others'. The reference class may be one."""
    usual = max((0, -1, 1), key=lambda sign: np.count_nonzero(signs == sign))
    return np.flatnonzero(signs != usual).tolist()


def _small_levels(record: Record) -> list[str]:
    """With a coefficient for every few rows, maximum likelihood is biased in any sample size."""
    if record.lam or record.firth:
        return []
    trials, pairs = (
        record.sample.totals.sum(),
        zip(record.schema.inputs.names, record.schema.fields or (), strict=False),
    )
    rows = trials if record.sample.weight_kind == "count" else record.sample.rows or trials
    return [
        f"{name!r} has {len(field.levels):,} levels, with {rows / len(field.levels):.2g} rows each "
        "on average. So many small levels bias all of the estimates away from zero. For matched "
        "sets use a conditional logit; otherwise firth or a penalty reduces the bias."
        for name, field in pairs
        if len(field.levels) >= _MANY_LEVELS and rows < _SMALL_LEVEL * len(field.levels)
    ]


def _cautions(record: Record, fitted: Fitted, request: Request) -> list[str]:
    """Reasons to doubt the scores. They are noted, but raise no warning."""
    prepared, (_, _, kept, dropped) = fitted.prepared, fitted.prepared.by_class
    found = shifts.selective_blanks(record.classes, dropped, kept, prepared.census.dropped)
    if request.holds_rows_out or request.test is not None or prepared.rows.sample.table.origin:
        found += leaks.cautions(record, fitted, request)
    if prepared.by_run is not None and not request.ordered:
        found += shifts.drift(prepared.by_run)
    return found
