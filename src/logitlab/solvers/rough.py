"""Fits that need no proof: starting points, and the candidates of a tuning run."""

from collections.abc import Callable

import numpy as np

from logitlab.arrays import Floats
from logitlab.objective import Objective, Point
from logitlab.penalty import Penalty
from logitlab.solvers import line_search
from logitlab.solvers.costs import NEGLIGIBLE, Costs
from logitlab.solvers.steering import Steering

_THINNING = 8


def first_point(objective: Objective, costs: Costs, start: Floats) -> Point:
    """A rough fit of an eighth of the rows, which starts from an eighth of those."""
    rows = costs.rows / _THINNING
    if costs.one_pass < 0.25 * NEGLIGIBLE or rows < 1.5 * costs.width:
        return objective.at(start)
    each_class = min(10 * costs.width, 0.5 * rows / len(objective.class_totals))
    thinned = objective.thinned(rows, each_class)
    if thinned.source.rows > costs.rows / 2:
        return objective.at(start)
    # The sample must not overfit: it may be separable where the whole is not, and it sees
    # only a row or two of a rare column.
    floor = (1 + 0.3 * np.square(objective.reach)) * _THINNING
    floor[-1] = 0.0
    thinned.penalty = Penalty(np.maximum(_THINNING * objective.penalty.ridge, floor))
    costs = Costs(thinned)
    # Sampling alone puts the loss about this far off, so there is no use in going much closer.
    noise = start.size * objective.class_totals.sum() / costs.rows
    steering = Steering(thinned, costs, credit=60)
    point = first_point(thinned, costs, start)
    return objective.at(
        _descend(thinned, steering, point, lambda f: min(0.1 * noise, 0.03 * f), 10)
    )


def tempered_point(objective: Objective, start: Floats) -> Point:
    """A fit of other rows, scaled down if it is confidently wrong about many of these."""
    point = objective.at(start)
    slope = -float(np.vdot(start, point.gradient))
    if slope > -0.1 * point.value:
        return point
    return line_search.search(objective, point, -start, slope) or point


def _descend(
    objective: Objective,
    steering: Steering,
    point: Point,
    enough: Callable[[float], float],
    steps: int,
) -> Floats:
    for _ in range(steps):
        direction = steering.direction(point, 100 * enough(point.value))
        slope = float(np.vdot(direction, point.gradient))
        if abs(slope) / 2 <= enough(point.value):
            return point.coefs + direction
        if lower := line_search.search(objective, point, direction, slope):
            point = lower
        elif not steering.recover():
            break
    return point.coefs


class Path:
    """Fits along a run of penalties. Each starts from the last ones, with their curvature."""

    def __init__(self, objective: Objective, start: Floats) -> None:
        self._objective, self._start = objective, start
        self._costs = Costs(objective)
        self._steering = Steering(objective, self._costs)
        self._fits: dict[float, Floats] = {}

    def fit(self, lam: float, penalty: Penalty) -> Floats:
        """Coefficients within about 1e-5 (relative) of the least objective."""
        objective = self._objective
        objective.penalty = penalty
        if self._fits:
            self._steering.retarget()
            point = objective.at(self._guess(lam))
        else:
            point = first_point(objective, self._costs, self._start)
        coefs = _descend(objective, self._steering, point, lambda f: 1e-5 * f + 1e-10, 300)
        # Only the two ends of the run are ever extended or refined.
        lams = sorted([*self._fits, lam])
        self._fits = {at: self._fits.get(at, coefs) for at in {*lams[:3], lams[-1]}}
        return coefs

    def _guess(self, lam: float) -> Floats:
        lams = sorted(self._fits)
        if lam > lams[0] or len(lams) == 1 or not lam:
            return self._fits[min(lams, key=lambda other: abs(other - lam))]
        near, far = self._fits[lams[0]], self._fits[lams[1]]
        onward = min(np.log(lams[0] / lam) / np.log(lams[1] / lams[0]), 1.2)
        return near + 0.8 * onward * (near - far)
