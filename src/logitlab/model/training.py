"""From features and labels to coefficients: condition the columns, and minimise the objective."""

from typing import NamedTuple

import numpy as np

from logitlab import progress
from logitlab.arrays import Floats, Indices
from logitlab.data.conditioning import Conditioning, condition
from logitlab.data.features import Features
from logitlab.data.source import MemorySource
from logitlab.design import Design, dense_design
from logitlab.losses import Binomial, Loss, Multinomial, Response
from logitlab.model.link import Link
from logitlab.model.predictor import Predictor
from logitlab.objective import Objective
from logitlab.penalty import Penalty
from logitlab.solvers import Solution, Status, minimise

_LARGEST_GAP = 1e-3
_WORST_FIRST: tuple[Status, ...] = ("stopped", "separated", "converged")


class Problem(NamedTuple):
    features: Features
    codes: Indices  # each row's class
    classes: int
    weights: Floats
    offset: Floats | None
    link: Link
    intercept: bool
    seed: int


class Trained(NamedTuple):
    predictor: Predictor
    coef: Floats
    intercept: Floats
    status: Status
    gap: float
    history: Floats
    margins: Floats  # of the training rows
    passes: int


def train(problem: Problem, lam: float, inputs: int) -> Trained:
    features, rows = problem.features, len(problem.codes)
    unit = float(np.add.reduce(problem.weights)) / rows  # the solver's weights average 1
    weights = problem.weights if unit == 1 else problem.weights / unit
    conditioning = condition(
        features.statistics, features.units, lam / unit, rows, problem.intercept
    )
    design = dense_design(
        features.values, conditioning.centre, conditioning.scale, problem.intercept
    )

    def solve(loss: Loss, codes: Indices, offset: Floats | None) -> tuple[Solution, Floats, int]:
        response = Response(loss.encode(codes), weights, offset)
        totals = np.bincount(codes, weights).astype(np.float64)
        source = MemorySource(design, response, loss.outputs)
        objective = _objective(problem, conditioning, source, loss, totals)
        solution = minimise(
            objective, _start(design, loss, response, totals, problem), _LARGEST_GAP / unit
        )
        return solution, source.margins(), objective.passes

    if problem.link.kind == "multinomial":
        results = [solve(Multinomial(problem.classes), problem.codes, problem.offset)]
    elif problem.link.kind == "binary":
        codes = problem.codes if problem.link.positive else 1 - problem.codes
        results = [solve(Binomial(), codes, problem.offset)]
    else:
        results = []
        for code in range(problem.classes):
            offset = None if problem.offset is None else problem.offset[code : code + 1]
            with progress.stage(f"class {code + 1} of {problem.classes}"):
                results.append(solve(Binomial(), (problem.codes == code).astype(np.intp), offset))

    solutions, margins, passes = zip(*results, strict=True)
    coefs = np.concatenate([solution.coefs for solution in solutions])
    if problem.link.kind == "multinomial" and lam == 0:
        coefs -= coefs[0]  # the first class is the reference
    steps = max(len(solution.history) for solution in solutions)
    histories = [one.history + one.history[-1:] * (steps - len(one.history)) for one in solutions]
    return Trained(
        *_restore(coefs, conditioning, features, inputs),
        min((solution.status for solution in solutions), key=_WORST_FIRST.index),
        unit * sum(solution.gap for solution in solutions),
        np.add.reduce(histories) * unit,
        margins[0] if len(margins) == 1 else np.concatenate(margins),
        sum(passes),
    )


def _objective(
    problem: Problem, conditioning: Conditioning, source: MemorySource, loss: Loss, totals: Floats
) -> Objective:
    ridge, level, reach = columns = np.zeros((3, source.width))
    columns[:, :-1] = (
        conditioning.ridge,
        np.abs(conditioning.centre * conditioning.scale),
        conditioning.reach,
    )
    ridge[-1] = not problem.intercept  # it holds the coefficient of a column of zeros at 0
    return Objective(
        source, loss, Penalty(ridge), totals, level, problem.intercept, reach, problem.seed
    )


def _start(
    design: Design, loss: Loss, response: Response, totals: Floats, problem: Problem
) -> Floats:
    start = np.zeros((loss.outputs, design.width))
    if problem.intercept:
        start[:, -1] = loss.constant_fit(totals)
        if response.offset is not None:
            start[:, -1] -= loss.canonical(response.offset @ response.weights / design.rows)
    return start


def _restore(
    coefs: Floats, conditioning: Conditioning, features: Features, inputs: int
) -> tuple[Predictor, Floats, Floats]:
    """The predictor, and the coefficients and intercepts in the user's units."""
    slopes, bias = coefs[:, :-1] * conditioning.scale + 0.0, coefs[:, -1].copy()
    intercept = bias - slopes @ conditioning.centre
    basis, rotation = features.basis(inputs), features.rotation
    if rotation is None:
        return Predictor(basis, conditioning.centre, slopes, bias), slopes, intercept
    predictor = Predictor(
        basis, np.zeros(len(rotation.mixing)), slopes @ rotation.mixing.T, intercept
    )
    return predictor, slopes @ rotation.to_raw, intercept + slopes @ rotation.constants
