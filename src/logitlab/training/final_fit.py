"""The fit of the chosen candidate to all of the training rows, and its record."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitlab.dataset.preparation import Encoding, Prepared
from logitlab.dataset.reading import wishes_from
from logitlab.model.record import Record
from logitlab.options.request import Request
from logitlab.training import callbacks, solving
from logitlab.training.features import Shrinkage
from logitlab.training.problem import Problem
from logitlab.training.search import Choice
from logitlab.training.solving import Trained


class Fitted(NamedTuple):
    prepared: Prepared
    encoding: Encoding
    choice: Choice
    problem: Problem
    trained: Trained


def train(prepared: Prepared, encoding: Encoding, choice: Choice, request: Request) -> Fitted:
    if choice.lam == 0 and not request.unpenalised:  # it was chosen, so it has no references yet
        encoding = prepared.encode(wishes_from(request), with_references=True)
        numeric = [one for one in choice.candidate.terms.blocks[:1] if one.is_lazy]
        plain = choice.candidate._replace(
            shrinkage=Shrinkage(),
            terms=replace(
                encoding.terms, blocks=[*numeric, *encoding.terms.blocks[len(numeric) :]]
            ),
        )
        choice = choice._replace(candidate=plain)
    problem, optimiser = prepared.problem(encoding, choice.candidate, choice.lam), request
    start = callbacks.start(optimiser.start, problem)
    on_step = callbacks.listener(optimiser.callback, problem)
    if optimiser.method == "auto":
        near = None if problem.features.rotation else start or choice.near
        trained = solving.train(problem, choice.lam, near, on_step)
    else:
        centred, how = (
            choice.candidate.standardize is True,
            (request.method, request.rate or 0.1, request.steps or 1_000),
        )
        trained = solving.train_by_textbook(problem, choice.lam, centred, start, on_step, *how)
    return Fitted(prepared, encoding, choice, problem, trained)


def record(fitted: Fitted, request: Request) -> Record:
    """It has no findings yet."""
    prepared, encoding, choice, problem, trained = fitted
    rows, task, terms = prepared.rows, problem.task, problem.features
    coef, intercept = problem.reported(trained.coefs)
    ratio, groups, weights = choice.candidate.shrinkage
    return Record(
        terms=terms.terms,
        target=rows.name_of("target"),
        offset=rows.name_of("offset")
        or (request.offset if isinstance(request.offset, str) else rows.offset is not None),
        classes=rows.target.levels,
        link=task.link,
        predictor=problem.predictor(trained.coefs),
        coef=coef,
        intercept=intercept,
        spread=terms.spread * coef.any(axis=0),
        reach=terms.in_users_order(terms.statistics.reach) * coef.any(axis=0)
        if not encoding.schema.fields and terms.terms.are_the_inputs
        else None,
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
        metric=choice.metric,
        trials=list(choice.trials),
        trace=choice.trace,
        notes=[*rows.notes, *encoding.notes, *choice.notes],
        sample=prepared.sample,
        firth=task.firth,
        one_outcome=problem.one_outcome_levels(encoding.encoded),
        separating=[],
        separated_classes=[],
        evidence=None,
    )
