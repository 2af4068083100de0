"""Fits that need no proof: starting points, and the candidates of a tuning run."""

from collections.abc import Callable

import numpy as np

from logitlab.arrays import Floats
from logitlab.objective import Objective, Point, sampling
from logitlab.solvers import line_search
from logitlab.solvers.costs import NEGLIGIBLE, Costs
from logitlab.solvers.proximal import Proximal
from logitlab.solvers.steering import Steering

_THINNING = 8


def steering_for(
    objective: Objective, costs: Costs, credit: float = 20, fits: int = 1
) -> Steering | Proximal:
    if objective.penalty.norms is None:
        return Steering(objective, costs, credit)
    return Proximal(objective, costs, fits)


def first_point(objective: Objective, costs: Costs, start: Floats) -> Point:
    """A rough fit of an eighth of the rows, which starts from an eighth of those."""
    rows = min(costs.rows / _THINNING, objective.source.capacity)
    thinning = costs.rows / rows
    cheap = costs.one_pass < 0.25 * NEGLIGIBLE and costs.rows < 30_000
    if cheap or rows < 1.5 * costs.width:
        return objective.at(start)
    each_class = min(10 * costs.width, 0.5 * rows / len(objective.class_totals))
    thinned = sampling.thinned(objective, rows, each_class)
    if thinned.source.rows > costs.rows / 2:
        return objective.at(start)
    # The sample must not overfit: it may be separable where the whole is not, and it sees
    # only a row or two of a rare column.
    floor = (1 + 0.3 * np.square(objective.reach)) * thinning
    floor[-1] = 0.0
    thinned.penalty = objective.penalty._replace(
        ridge=np.maximum(_THINNING * objective.penalty.ridge, floor)
    )
    costs = Costs(thinned)
    # Sampling alone puts the loss about this far off, so there is no use in going much closer.
    noise = start.size * objective.class_totals.sum() / costs.rows
    steering = steering_for(thinned, costs, credit=60)
    point = first_point(thinned, costs, start)
    return objective.at(
        descend(thinned, steering, point, lambda f: min(0.1 * noise, 0.03 * f), 10)[1]
    )


def tempered_point(objective: Objective, start: Floats) -> Point:
    """A fit of other rows, scaled down if it is confidently wrong about many of these."""
    point = objective.at(start)
    slope = objective.slope(point, -start)
    if slope > -0.1 * point.value:
        return point
    return line_search.search(objective, point, -start, slope) or point


def descend(
    objective: Objective,
    steering: Steering | Proximal,
    point: Point,
    enough: Callable[[float], float],
    steps: int,
) -> tuple[Point, Floats, list[float]]:
    """The point that was evaluated last, the best guess at the minimum, and the values so far."""
    history = [point.value]
    for _ in range(steps):
        direction = steering.direction(point, 100 * enough(point.value))
        slope = objective.slope(point, direction)
        if abs(slope) / 2 <= enough(point.value):
            return point, point.coefs + direction, history
        if lower := line_search.search(objective, point, direction, slope):
            point = lower
            history.append(point.value)
        elif not steering.recover():
            break
    return point, point.coefs, history
