"""The fit of the chosen candidate to all of the training rows, and its record."""

import functools
from typing import Any, NamedTuple, Protocol

import numpy as np

from logitlab import limits
from logitlab.arrays import Array, Floats, Indices
from logitlab.dataset.examples import Examples
from logitlab.dataset.preparation import Prepared
from logitlab.model.evidence import Evidence
from logitlab.model.reading import Smoothing
from logitlab.model.record import Record
from logitlab.options.request import Request
from logitlab.terms.components import values_of
from logitlab.terms.terms import sparse_values
from logitlab.training import callbacks, candidates, solving, variation
from logitlab.training.features import Shrinkage, features
from logitlab.training.problem import Problem
from logitlab.training.search import Choice
from logitlab.training.solving import Trained

_FIRST_ROWS = 10_000


class Belief(Protocol):
    """The posterior of a fit that learned its own prior."""

    def smoothing(self) -> Smoothing: ...

    def variances(self, terms: Indices, values: Any, centre: Floats) -> Floats: ...

    def directions(self) -> Floats: ...


class Fitted(NamedTuple):
    prepared: Prepared
    choice: Choice
    problem: Problem
    trained: Trained
    belief: Belief | None = None  # of an additive model


def train(prepared: Prepared, choice: Choice, request: Request) -> Fitted:
    candidate, lam = choice.candidate, choice.lam
    if lam == 0 and not request.unpenalised:  # It was chosen, so its terms have no references yet.
        with_references = candidates.terms_by_degree(prepared, request, references=True)
        terms = next(one for one in with_references if one.degree == candidate.terms.degree)
        candidate = candidate._replace(terms=terms, shrinkage=Shrinkage())
    problem = Problem(features(prepared.examples, candidate), prepared.task, lam)
    start = callbacks.start(request.start, problem)
    on_step = callbacks.listener(request.callback, problem)
    if request.method == "auto":
        near = None if problem.features.rotation else start or choice.near
        trained = solving.train(problem, lam, near, on_step)
    else:
        trained = solving.train_by_textbook(problem, lam, start, on_step, request)
    return Fitted(prepared, choice._replace(candidate=candidate), problem, trained)


def record(fitted: Fitted, request: Request) -> Record:
    """Build the record of the final fit. Diagnostics are added later."""
    prepared, choice, problem, trained, belief = fitted
    rows, task, columns = prepared.rows.sample, problem.task, problem.features
    coef, intercept = problem.reported(trained.coefs)
    ratio, groups, weights = choice.candidate.shrinkage
    in_use = coef.any(axis=0)
    centred, outlier_size = task.link.against_the_mean(coef), None
    if prepared.schema.fields is None and columns.terms.are_the_inputs:
        outlier_size = columns.in_users_order(columns.statistics.outlier_size) * in_use
    offset = request.offset if isinstance(request.offset, str) else rows.offset is not None
    return Record(
        terms=columns.terms,
        target=rows.name_of("target"),
        offset=rows.name_of("offset") or offset,
        classes=rows.target.levels,
        link=task.link,
        predictor=problem.predictor(trained.coefs),
        coef=coef,
        intercept=intercept,
        spread=columns.spread * in_use,
        mean=columns.mean if belief else columns.mean * in_use,
        composite=variation.of_composites(columns.terms, centred, columns.examples),
        smoothing=None if belief is None else belief.smoothing(),
        outlines=[],
        outlier_size=outlier_size,
        has_intercept=task.intercept,
        lam=choice.lam,
        l1_ratio=ratio,
        groups=0 if groups is None or not ratio else int(groups.max()) + 1,
        unpenalised=0 if weights is None else int(np.count_nonzero(weights == 0)),
        standardize=choice.candidate.standardize,
        method=request.method,
        status=trained.status,
        gap=trained.gap,
        history=trained.history,
        passes=trained.passes + 1,
        metric=request.metric,
        trials=list(choice.trials),
        trace=choice.trace,
        notes=prepared.notes,
        sample=prepared.sample,
        firth=task.firth,
        one_outcome=_one_outcome_levels(problem),
        separating=[],
        separated_classes=[],
        evidence=_evidence(fitted, coef, intercept) if prepared.formula else None,
        bin_totals=_bin_totals(problem) if request.bins and len(coef) == 1 else None,
        options=request.saved(),
    )


def _evidence(fitted: Fitted, coef: Floats, intercept: Floats) -> Evidence | None:
    """The whole posterior covariance of a formula with curves, for intervals on its predictions."""
    problem, belief = fitted.problem, fitted.belief
    if belief is None or len(coef) > 1 or coef.size > limits.MAX_INFERENCE:
        return None
    own, totals = belief.directions(), problem.totals
    directions = np.column_stack(problem.reported(own))[:, None]
    whole = np.column_stack([coef, intercept])
    log_likelihood = -fitted.trained.history[-1] * problem.task.size
    null_log_likelihood = float(totals @ np.log(totals / totals.sum()))
    likelihoods = log_likelihood, null_log_likelihood
    return Evidence(whole, 0 * whole, directions, problem.predictor(own), len(own), 0, *likelihoods)


def _bin_totals(problem: Problem) -> Floats:
    """Each class's weight in each term, class weights aside."""
    terms = problem.features.terms

    def totals(examples: Examples) -> Floats:
        found = np.zeros((2, len(terms)))
        weights = examples.rows.training_weights * (examples.codes == np.arange(2)[:, None])
        for block, span in terms.spans():
            found[:, span] = weights @ values_of(block, None, examples.encoded)
        return found

    return problem.features.examples.sum(totals)


def _one_outcome_levels(problem: Problem) -> Indices:
    """The terms that are levels seen with only one class."""
    columns, classes = problem.features, problem.task.classes
    if not (blocks := [block for block in columns.terms.blocks if block.is_coded]):
        return np.zeros(0, np.intp)
    sample, count = columns.examples.sample, sum(block.width for block in blocks)

    def classes_seen(wanted: Array, examples: Examples, every: int = 1) -> Array:
        seen, labels = np.zeros((count, classes), bool), examples.codes[::every]
        is_fitted = examples.weights[::every] > 0
        for span, codes in sparse_values(blocks, examples.encoded.take(slice(None, None, every))):
            if wanted[span].any():
                cells = ((codes + np.intp(1)) * classes + labels) * is_fitted
                counts = np.bincount(cells, minlength=(span.stop - span.start + 1) * classes)
                seen[span] = counts[classes:].reshape(-1, classes) > 0
        return seen

    # A few rows settle most levels, so all rows are searched only for the others.
    seen = classes_seen(np.ones(count, bool), sample, 1 + len(sample.rows) // _FIRST_ROWS)
    is_whole = columns.rows < _FIRST_ROWS and not columns.examples.is_streamed
    is_open = seen.sum(axis=1) < 2
    if not is_whole and is_open.any():
        seen |= columns.examples.sum(functools.partial(classes_seen, is_open))
    is_single = columns.in_stored_order(columns.terms.is_level).copy()
    is_single[is_single.copy()] = seen.sum(axis=1) == 1
    return np.flatnonzero(columns.in_users_order(is_single))
