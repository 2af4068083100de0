"""Minimising a problem's objective, by the solver or by a textbook method."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from logitlab import limits, progress
from logitlab.arrays import Floats
from logitlab.errors import InputError
from logitlab.model.coordinates import Coordinates
from logitlab.model.problem import Problem, Slopes
from logitlab.objective import Point
from logitlab.solvers import Status, minimise, promised_gap, textbook

_LARGEST_GAP = 1e-3
_WORST_FIRST: tuple[Status, ...] = ("stopped", "separated", "converged")

OnStep: TypeAlias = Callable[[Floats, float], None] | None  # coefficients, objective per row


class Trained(NamedTuple):
    coefs: Floats
    status: Status
    gap: float
    history: Floats
    margins: Floats  # of every row
    passes: int


def train(
    problem: Problem, lam: float, near: Slopes | None = None, on_step: OnStep = None
) -> Trained:
    """`near` is a fit of the same terms to start from."""
    solutions, margins, passes = [], [], 0
    warm = near is not None
    coefs = problem.conditioned(near) if near else np.zeros(problem.shape)
    for index, (objective, cold) in enumerate(problem.objectives(lam)):
        own = coefs[index : index + len(cold)]

        def stepped(point: Point, own: Floats = own) -> None:
            if on_step:
                own[:] = point.coefs
                on_step(_reported(problem, lam, coefs), point.value * problem.per_row)

        start = objective.loss.canonical(own.copy()) if warm else cold
        solutions.append(minimise(objective, start, _LARGEST_GAP / problem.unit, warm, stepped))
        own[:] = solutions[-1].coefs
        margins.append(objective.source.margins())
        passes += objective.passes
    steps = max(len(solution.history) for solution in solutions)
    histories = [one.history + one.history[-1:] * (steps - len(one.history)) for one in solutions]
    return Trained(
        _reported(problem, lam, coefs),
        min((solution.status for solution in solutions), key=_WORST_FIRST.index),
        problem.unit * sum(solution.gap for solution in solutions),
        np.add.reduce(histories) * problem.per_row,
        margins[0] if len(margins) == 1 else np.concatenate(margins),
        passes,
    )


def _reported(problem: Problem, lam: float, coefs: Floats) -> Floats:
    """Without a penalty, the first class of a multinomial model is the reference."""
    return coefs - coefs[0] if lam == 0 and problem.task.link.kind == "multinomial" else coefs


def train_by_textbook(
    problem: Problem,
    lam: float,
    centred: bool,
    start: Slopes | None,
    on_step: OnStep,
    method: textbook.Method,
    rate: float,
    steps: int,
) -> Trained:
    """The solver runs too, but only to measure how far from the minimum the method ends."""
    coordinates = Coordinates(problem, lam, centred)
    point = coordinates.point(start) if start else np.zeros(problem.shape)
    if method == "bfgs" and point.size > limits.MAX_BFGS_COEFFICIENTS:
        raise InputError(
            f"bfgs takes up to {limits.MAX_BFGS_COEFFICIENTS:,} coefficients, and this model has "
            f"{point.size:,}. Use cg, or the default method."
        )
    history: list[float] = []

    def function(flat: Floats) -> tuple[float, Floats]:
        value, gradient = coordinates.evaluate(flat.reshape(problem.shape))
        return value, gradient.ravel()

    def stepped(flat: Floats, value: float) -> None:
        point[:] = flat.reshape(problem.shape)
        history.append(value)
        progress.report(f"step {len(history):,} of {steps:,}, objective {value:.6g}")
        if on_step:
            on_step(_reported(problem, lam, coordinates.coefs(point)), value)

    textbook.descend(function, point.flatten(), method, rate, steps, stepped)
    if problem.task.link.kind == "multinomial":  # a shift of all intercepts changes nothing
        point[:, -1] -= problem.plain(coordinates.coefs(point)).intercept.mean()
    value, best = coordinates.evaluate(point)[0], train(problem, lam)
    gap = max(0.0, (value - best.history[-1]) * problem.task.size) + best.gap
    close = gap <= promised_gap(value * problem.task.size, _LARGEST_GAP)
    return Trained(
        _reported(problem, lam, coordinates.coefs(point)),
        best.status if close or best.status == "separated" else "stopped",
        gap,
        np.array(history or [value]),
        np.concatenate([objective.source.margins() for objective in coordinates.objectives]),
        sum(objective.passes for objective in coordinates.objectives),
    )
