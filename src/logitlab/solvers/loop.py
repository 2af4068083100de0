"""The outer loop: find a direction, ask whether the point is proven good enough, take a step."""

from typing import NamedTuple

import numpy as np

from logitlab import progress
from logitlab.arrays import Floats
from logitlab.objective import Objective
from logitlab.solvers import line_search
from logitlab.solvers.costs import Costs
from logitlab.solvers.judge import Judge, Status, Verdict
from logitlab.solvers.start import first_point
from logitlab.solvers.steering import Steering

_MOST_STEPS = 2_000


class Solution(NamedTuple):
    coefs: Floats
    status: Status
    gap: float
    history: list[float]


def minimise(objective: Objective, start: Floats, largest_gap: float) -> Solution:
    """Bring f within min(1e-7 f, `largest_gap`) of its minimum, or say why not."""
    costs = Costs(objective)
    point = first_point(objective, costs, start)
    steering = Steering(objective, costs)
    judge = Judge(objective, costs, steering, largest_gap)
    history: list[float] = []
    while True:
        direction = steering.direction(point, judge.tolerance(point))
        slope = float(np.vdot(direction, point.gradient))
        estimate = abs(slope) / 2
        if verdict := judge.verdict(point, direction, estimate, last=False):
            break
        lower = line_search.search(objective, point, direction, slope) if slope < 0 else None
        if lower is not None and len(history) < _MOST_STEPS:
            point = lower
            history.append(point.value)
            progress.report(f"step {len(history)}, {estimate / point.value:.0e} of the loss to go")
        elif lower is not None or not (steering.restart() or steering.go_exact()):
            point = objective.at(point.coefs)
            verdict = judge.verdict(point, direction, estimate, last=True)
            verdict = verdict or Verdict("stopped", estimate)
            break
    return Solution(point.coefs, *verdict, history or [point.value])
