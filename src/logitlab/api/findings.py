"""What a fit must say at once about its terms: which separate, and which are aliased."""

import dataclasses

import numpy as np

from logitlab.api.studying import obstacle
from logitlab.arrays import Indices
from logitlab.data.formula import Formula
from logitlab.data.schema import Encoded
from logitlab.errors import listing, warn
from logitlab.inference import estimates
from logitlab.inference.study import Study
from logitlab.model.problem import Problem
from logitlab.model.record import Record, categories, named_terms
from logitlab.model.streamed import StreamedProblem
from logitlab.model.training import Trained
from logitlab.report.summary import INTERCEPT
from logitlab.solvers import certificates

_UNNOTICED = 1e8  # nanoseconds of a Hessian, up to which every fit looks for aliases
_BEARABLE = 3e9  # and up to which one that did not converge works out why


def one_outcome_levels(encoded: Encoded, problem: Problem) -> Indices:
    """The columns of `Record.coef` that are levels seen with only one class."""
    terms, task = problem.features, problem.task
    if isinstance(problem, StreamedProblem):
        return np.flatnonzero((problem.classes_seen == 1) & terms.is_level)
    if not (terms.sizes or terms.is_formula):
        return np.zeros(0, np.intp)
    used = slice(None) if task.weights.all() else task.weights > 0
    codes, count = task.codes[used], task.classes
    if isinstance(formula := terms.basis, Formula):
        seen = (
            terms.values[used].T
            @ (codes[:, None] == np.arange(count))
            * formula.is_indicator[:, None]
        )
        return np.flatnonzero(np.count_nonzero(seen, axis=1) == 1)
    assert encoded.codes is not None
    seen = np.zeros((sum(encoded.sizes) + 1, count), bool)  # the last is for code -1
    levels, some = encoded.codes[used], slice(None, None, max(1, len(codes) // 10_000))
    seen[levels[some], codes[some, None]] = True
    # Those rows settle most levels, so the others are searched only for the rest.
    if (open_levels := np.append(seen[:-1].sum(axis=1) < 2, False)).any():
        places = np.flatnonzero(open_levels[levels.ravel()])
        seen[levels.ravel()[places], codes[places // levels.shape[1]]] = True
    first = len(terms.spread) - sum(encoded.sizes)
    return first + np.flatnonzero(seen[:-1].sum(axis=1) == 1)


def examined(record: Record, problem: Problem, trained: Trained) -> tuple[Record, Study | None]:
    """The record with its findings, and the means for its inference if it has any."""
    study = None
    if not record.lam and record.link.kind != "ovr":
        study = Study(problem, trained.coefs, trained.status == "converged", trained.history[-1])
    record = _with_findings(record, problem, study)
    return record, None if obstacle(record) else study


def _with_findings(record: Record, problem: Problem, study: Study | None) -> Record:
    """With its status decided, and cautions that name the terms."""
    converged, evidence = record.status == "converged", None
    by_hand = record.status == "stopped" and record.method != "auto"
    looks = (
        study is not None and not by_hand and study.cost <= (_UNNOTICED if converged else _BEARABLE)
    )
    if study and looks and not study.regular:
        evidence = study.evidence
    if evidence is None and record.status != "separated":
        return record
    names, order = named_terms(record.schema, record.factors)
    names = [names[at] for at in np.argsort(order)] + [INTERCEPT]
    if evidence is None:
        objectives = (objective for objective, _ in problem.objectives(record.lam))
        columns = sorted(
            {at for one in objectives for at in certificates.separating_columns(one, 12)}
        )
        marked = np.zeros((1, problem.shape[1]))
        marked[0, columns] = 1.0
        separating = np.flatnonzero(problem.reported(marked).slopes[0]).tolist()
        return dataclasses.replace(record, separating=[names[at] for at in separating])
    for columns in estimates.aliased_sets(evidence):
        shown = {at: repr(names[at]) for at in columns}
        for name, span in categories(record).items():
            if len(span) > 3 and set(span) <= set(columns):
                shown |= dict.fromkeys(span, f"the terms of {name!r}")
        message = (
            f"{listing(dict.fromkeys(shown.values()), 20, quoted=False)} "
            + ("is aliased with the intercept" if len(columns) == 1 else "are aliased")
            + ": the rows cannot tell their effects apart. Exclude a column to get standard errors."
        )
        record.notes.append(f"Caution: {message}")
        warn(message)
    if converged:
        return record
    if evidence.parameters == evidence.rank:  # the optimum is finite after all
        gap = record.history[-1] * problem.task.size + evidence.log_likelihood
        return dataclasses.replace(record, status="stopped", gap=max(gap, 0.0))
    separating = np.flatnonzero(evidence.infinite[:, :-1].any(axis=0)).tolist()
    return dataclasses.replace(
        record, status="separated", separating=[names[at] for at in separating]
    )
