"""What a fit must say at once about its terms: which separate, are aliased or look like leaks."""

from dataclasses import replace

import numpy as np

from logitlab import limits, progress
from logitlab.arrays import Floats
from logitlab.diagnostics import curvature_hint, extreme_warnings, leaks, shifts
from logitlab.errors import listing, warn
from logitlab.inference import estimates
from logitlab.inference.analysis import Analysis
from logitlab.inference.results import Inference, obstacle
from logitlab.model.evidence import Evidence
from logitlab.model.record import Record
from logitlab.notes import Note
from logitlab.options.request import Request
from logitlab.solvers.smooth import certificates
from logitlab.terms.terms import INTERCEPT
from logitlab.training import final_fit
from logitlab.training.final_fit import Fitted
from logitlab.training.problem import Problem

_MANY_LEVELS = 10
_SMALL_LEVEL = 10  # With m rows to a level, the bias is about 1 / (m - 1) of an estimate.
_MOST_SUSPECTS = 12  # columns that are each tried for separation, at one pass each


def examined(fitted: Fitted, request: Request) -> Inference:
    """Check the finished fit, note and warn of what is found, and set up its inference."""
    record, analysis, evidence = final_fit.record(fitted, request), None, None
    prepared, _, problem, trained, belief = fitted
    by_hand = record.status == "stopped" and record.method != "auto"
    is_plain = not (record.lam or by_hand or belief)
    if is_plain and record.parameters > limits.MAX_INFERENCE:
        text = f"Aliased columns are sought among up to {limits.MAX_INFERENCE:,} coefficients."
        text += " With more, only a penalty is sure to give one answer."
        record.notes.append(Note("caution", text))
    elif is_plain and record.link.kind != "ovr":
        progress.report("checking for aliased columns and separation")
        analysis = Analysis(problem, trained)
        evidence = None if analysis.regular else analysis.evidence
    warnings = _aliases(record, evidence) + _small_levels(record)
    for message in warnings + extreme_warnings.warnings(prepared, problem.features, request):
        record.notes.append(Note("caution", message))
        warn(message)
    record = _with_status(record, problem, evidence)
    record.notes.extend(Note("caution", text) for text in _doubts(record, fitted, request))
    record.notes.extend(curvature_hint.hint(record, fitted, request))
    if problem.task.correction:
        record = record.corrected(problem.task.correction)
    inference = Inference(record, None if obstacle(record) else analysis)
    # Streamed rows will be gone, so all that needs them is worked out now.
    return Inference(inference.for_saving()) if prepared.rows.is_streamed else inference


def _aliases(record: Record, evidence: Evidence | None) -> list[str]:
    if evidence is None:
        return []
    names, messages = record.terms.discreet([*record.terms.names, INTERCEPT]), []
    for columns in estimates.aliased_sets(evidence):
        shown = {at: repr(names[at]) for at in columns}
        for name, terms in record.terms.joint_tests().items():
            if len(terms) > 3 and set(terms) <= set(columns):
                shown |= dict.fromkeys(terms.tolist(), f"the terms of {name!r}")
        verb = "is aliased with the intercept" if len(columns) == 1 else "are aliased"
        messages.append(
            f"{listing(dict.fromkeys(shown.values()), 20, quoted=False)} {verb}: the rows cannot "
            "tell their effects apart. Exclude a column to get standard errors."
        )
    return messages


def _with_status(record: Record, problem: Problem, evidence: Evidence | None) -> Record:
    """A fit that did not converge is separated, by terms that are then named, or else stopped."""
    if record.status == "converged" or (record.status == "stopped" and evidence is None):
        return record
    if evidence is None:  # Without a Hessian, only columns that separate by themselves are found.
        marked = np.zeros((1, problem.shape[1]))
        for objective, _ in problem.objectives(record.lam):
            marked[0, list(certificates.separating_columns(objective, _MOST_SUSPECTS))] = 1.0
        signs = problem.reported(marked).slopes
    elif evidence.parameters == evidence.rank:  # The optimum is finite after all.
        gap = record.history[-1] * problem.task.size + evidence.log_likelihood
        return replace(record, status="stopped", gap=max(gap, 0.0))
    else:
        signs = evidence.infinite[:, :-1]
    terms = np.flatnonzero(signs.any(axis=0))
    names = [record.terms.names[at] for at in terms]
    classes = [_odd_classes(signs[:, at]) for at in terms]
    return replace(record, status="separated", separating=names, separated_classes=classes)


def _odd_classes(signs: Floats) -> list[int]:
    """Among many classes, those whose coefficient runs away from most of the others'."""
    usual = max((0, -1, 1), key=lambda sign: np.count_nonzero(signs == sign))
    return np.flatnonzero(signs != usual).tolist() if len(signs) > 1 else []


def _small_levels(record: Record) -> list[str]:
    """Warn of categories with few rows for each level, which bias maximum likelihood."""
    if record.lam or record.firth:
        return []
    trials = record.sample.totals.sum()
    rows = trials if record.sample.weight_kind == "count" else record.sample.rows or trials
    return [
        f"{name!r} has {len(field.levels):,} levels, with {rows / len(field.levels):.2g} rows each "
        "on average. So many small levels bias all of the estimates away from zero. For matched "
        "sets use a conditional logit; otherwise firth or a penalty reduces the bias."
        for name, field in zip(record.schema.inputs.names, record.schema.fields or (), strict=False)
        if len(field.levels) >= _MANY_LEVELS and rows < _SMALL_LEVEL * len(field.levels)
    ]


def _doubts(record: Record, fitted: Fitted, request: Request) -> list[str]:
    """Reasons to doubt the scores. They are noted, but raise no warning."""
    prepared, (_, _, kept, dropped) = fitted.prepared, fitted.prepared.by_class
    found = shifts.selective_blanks(record.classes, dropped, kept, prepared.census.dropped)
    if request.holds_rows_out or request.test is not None or prepared.rows.sample.table.origin:
        found += leaks.cautions(record, fitted, request)
    if prepared.by_run is not None and not request.ordered:
        found += shifts.drift(prepared.by_run)
    return found
