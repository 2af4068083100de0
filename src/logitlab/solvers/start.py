"""Where to start: at a rough fit of an eighth of the rows, which starts from an eighth of those."""

import numpy as np

from logitlab.arrays import Floats
from logitlab.objective import Objective, Point
from logitlab.penalty import Penalty
from logitlab.solvers import line_search
from logitlab.solvers.costs import NEGLIGIBLE, Costs
from logitlab.solvers.steering import Steering

_THINNING = 8


def first_point(objective: Objective, costs: Costs, start: Floats) -> Point:
    rows = costs.rows / _THINNING
    if costs.one_pass < 0.25 * NEGLIGIBLE or rows < 1.5 * costs.width:
        return objective.at(start)
    each_class = min(10 * costs.width, 0.5 * rows / len(objective.class_totals))
    thinned = objective.thinned(rows, each_class)
    if thinned.source.rows > costs.rows / 2:
        return objective.at(start)
    # The sample must not overfit: it may be separable where the whole is not, and it sees
    # only a row or two of a rare column.
    floor = (1 + 0.3 * np.square(objective.reach)) * objective.class_totals.sum() / rows
    floor[-1] = 0.0
    thinned.penalty = Penalty(np.maximum(_THINNING * objective.penalty.ridge, floor))
    return objective.at(_rough_fit(thinned, start))


def _rough_fit(objective: Objective, start: Floats) -> Floats:
    costs = Costs(objective)
    point = first_point(objective, costs, start)
    steering = Steering(objective, costs, credit=60)
    # Sampling alone puts the loss this far off, so there is no use in going much closer.
    noise = point.coefs.size * objective.class_totals.sum() / costs.rows
    for _ in range(10):
        enough = min(0.1 * noise, 0.03 * point.value)
        direction = steering.direction(point, 100 * enough)
        slope = float(np.vdot(direction, point.gradient))
        if -slope / 2 <= enough:
            return point.coefs + direction
        point = line_search.search(objective, point, direction, slope) or point
    return point.coefs
