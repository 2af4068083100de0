"""The outer loop: find a direction, ask whether the point is proven good enough, take a step."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from logitlab import progress
from logitlab.arrays import Floats
from logitlab.objective import Objective, Point
from logitlab.solvers import line_search
from logitlab.solvers.costs import NEGLIGIBLE, Costs
from logitlab.solvers.judge import Judge, Status, Verdict
from logitlab.solvers.rough import first_point, tempered_point
from logitlab.solvers.steering import Steering

_MOST_STEPS = 2_000
_MOST_IDLE_STEPS = 15  # with no fall in the value or in the estimate: only rounding is left


class Solution(NamedTuple):
    coefs: Floats
    status: Status
    gap: float
    history: list[float]


def minimise(
    objective: Objective,
    start: Floats,
    largest_gap: float,
    warm: bool = False,
    on_step: Callable[[Point], None] = lambda point: None,
) -> Solution:
    """Bring f within min(1e-7 f, `largest_gap`) of its minimum, or say why not.

    A `warm` start is already close to it.
    """
    costs = Costs(objective)
    steering = Steering(objective, costs)
    point = tempered_point(objective, start) if warm else first_point(objective, costs, start)
    judge = Judge(objective, costs, steering, largest_gap)
    history: list[float] = []
    lowest_estimate, idle = math.inf, 0
    while True:
        direction = steering.direction(point, judge.tolerance(point))
        slope = float(np.vdot(direction, point.gradient))
        estimate = abs(slope) / 2
        if verdict := judge.verdict(point, direction, estimate, last=False):
            break
        lower = None
        if slope < 0 and idle < _MOST_IDLE_STEPS and len(history) < _MOST_STEPS:
            lower = line_search.search(objective, point, direction, slope)
        if lower is not None:
            gained = lower.value < point.value * (1 - 1e-13) or estimate < 0.7 * lowest_estimate
            idle, lowest_estimate = 0 if gained else idle + 1, min(estimate, lowest_estimate)
            point = lower
            history.append(point.value)
            on_step(point)
            progress.report(f"step {len(history)}, {estimate / point.value:.0e} of the loss to go")
        elif steering.recover():
            idle = 0
        else:
            verdict = judge.verdict(point, direction, estimate, last=True)
            verdict = verdict or Verdict("stopped", min(estimate, point.value))
            break
    if verdict.last_step is not None and costs.exact <= NEGLIGIBLE:
        point = objective.at(point.coefs + verdict.last_step)
        history.append(point.value)
        on_step(point)
    return Solution(point.coefs, verdict.status, verdict.gap, history or [point.value])
