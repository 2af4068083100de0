"""Fits that need no proof: starting points, and the candidates of a tuning run."""

from collections.abc import Callable

import numpy as np

from logitlab.arrays import Floats
from logitlab.objective import Objective, Point, sampling
from logitlab.solvers import line_search
from logitlab.solvers.costs import NEGLIGIBLE, Costs
from logitlab.solvers.proximal_directions import ProximalDirections
from logitlab.solvers.smooth_directions import SmoothDirections

Directions = SmoothDirections | ProximalDirections
_THINNING = 8


def directions_for(
    objective: Objective, costs: Costs, credit: float = 20, fits: int = 1
) -> Directions:
    if objective.penalty.norms is None:
        return SmoothDirections(objective, costs, credit)
    return ProximalDirections(objective, costs, fits)


def first_point(objective: Objective, costs: Costs, start: Floats) -> Point:
    """A start from a rough fit of an eighth of the rows, found recursively."""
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
    floor = (1 + 0.3 * np.square(objective.outlier_size)) * thinning
    floor[-1] = 0.0
    ridge = np.maximum(_THINNING * objective.penalty.ridge, floor)
    thinned.penalty = objective.penalty._replace(ridge=ridge)
    costs = Costs(thinned)
    # Sampling alone puts the loss about this far off, so there is no use in going much closer.
    noise = start.size * objective.class_totals.sum() / costs.rows
    directions = directions_for(thinned, costs, credit=60)
    point = first_point(thinned, costs, start)

    def enough(at: Point) -> float:
        return min(0.1 * noise, 0.03 * at.value)

    return objective.at(descend(thinned, directions, point, enough, 10)[1])


def tempered_point(objective: Objective, start: Floats) -> Point:
    """A warm start from other rows, scaled down if it is confidently wrong about many of these."""
    point = objective.at(start)
    slope = objective.slope(point, -start)
    if slope > -0.1 * point.value:
        return point
    return line_search.search(objective, point, -start, slope) or point


def descend(
    objective: Objective,
    directions: Directions,
    point: Point,
    enough: Callable[[Point], float],
    steps: int,
) -> tuple[Point, Floats, list[float]]:
    """Take steps until the estimated gap is `enough`, with no proof.

    It returns the point that was evaluated last, the best guess at the minimum, and the values.
    """
    history = [point.value]
    for _ in range(steps):
        direction = directions.direction(point, 100 * enough(point))
        slope = objective.slope(point, direction)
        if abs(slope) / 2 <= enough(point):
            return point, point.coefs + direction, history
        if lower := line_search.search(objective, point, direction, slope):
            point = lower
            history.append(point.value)
        elif not directions.recover():
            break
    return point, point.coefs, history
