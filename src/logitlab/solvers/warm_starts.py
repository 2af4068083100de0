"""Fits that need no proof: starting points, and the candidates of a tuning run."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from logitlab.arrays import Floats
from logitlab.objective import Evaluation, Objective, Point, sampling
from logitlab.solvers import line_search
from logitlab.solvers.costs import NEGLIGIBLE, Costs
from logitlab.solvers.nonsmooth.directions import ProximalDirections
from logitlab.solvers.nonsmooth.duality import DualityStopping
from logitlab.solvers.protocols import Directions, Stopping
from logitlab.solvers.smooth.directions import SmoothDirections
from logitlab.solvers.smooth.stopping import SmoothStopping

_THINNING = 8
_LEAST_THINNED = 30_000  # rows, unless a pass is dear
_SAMPLE_STEPS, _SAMPLE_CREDIT = 10, 60  # The credit is in passes over the sample, which are cheap.
_CLOSE_TO_NOISE, _CLOSE_TO_VALUE = 0.1, 0.03  # shares of each, within which a sample's fit ends
_OVERCONFIDENT = 0.1  # of f: what shrinking a start must gain, to first order, to be tried


class Method(NamedTuple):
    directions: Directions
    stopping: Callable[[float], Stopping]  # for one fit, given its largest gap


def method_for(objective: Objective, costs: Costs, credit: float = 20, fits: int = 1) -> Method:
    """`credit` is the passes that curvature may cost at the start, and `fits` how many share it."""
    if objective.penalty.norms is None:
        smooth = SmoothDirections(objective, costs, credit)
        return Method(smooth, lambda gap: SmoothStopping(objective, gap, costs, smooth))
    proximal = ProximalDirections(objective, costs, fits)
    return Method(proximal, lambda gap: DualityStopping(objective, gap, proximal))


def first_point(objective: Objective, costs: Costs, start: Floats) -> Evaluation:
    """A start from a rough fit of an eighth of the rows, found recursively."""
    rows = min(costs.rows / _THINNING, objective.source.capacity)
    cheap = costs.one_pass < NEGLIGIBLE / 4 and costs.rows < _LEAST_THINNED
    if cheap or rows < 1.5 * costs.width:
        return objective.at(start)
    each_class = min(10 * costs.width, rows / len(objective.class_totals) / 2)
    thinned = sampling.thinned(objective, rows, each_class)
    if thinned.source.rows > costs.rows / 2:
        return objective.at(start)
    # The sample must not overfit: it may be separable where the whole is not, and it sees
    # only a row or two of a rare column.
    floor = (1 + 0.3 * np.square(objective.outlier_size)) * costs.rows / rows
    floor[-1] = 0.0
    ridge = np.maximum(_THINNING * objective.penalty.ridge, floor)
    thinned.penalty, costs = objective.penalty._replace(ridge=ridge), Costs(thinned)
    # Sampling alone puts the loss about this far off, so there is no use in going much closer.
    noise = start.size * objective.class_totals.sum() / costs.rows

    def enough(at: Point) -> float:
        return min(_CLOSE_TO_NOISE * noise, _CLOSE_TO_VALUE * at.value)

    directions = method_for(thinned, costs, _SAMPLE_CREDIT).directions
    point = first_point(thinned, costs, start)
    return objective.at(descend(thinned, directions, point, enough, _SAMPLE_STEPS)[1])


def tempered_point(objective: Objective, start: Floats) -> Evaluation:
    """A warm start from other rows, scaled down if it is confidently wrong about many of these."""
    point = objective.at(start)
    slope = objective.slope(point, -start)
    if slope > -_OVERCONFIDENT * point.value:
        return point
    return line_search.search(objective, point, -start, slope) or point


def descend(
    objective: Objective,
    directions: Directions,
    point: Evaluation,
    enough: Callable[[Point], float],
    steps: int,
) -> tuple[Point, Floats, list[float]]:
    """Take steps until the estimated gap is `enough`, with no proof.

    It returns the last point, a better guess at the minimum, and the values.
    """
    history = [point.value]
    for _ in range(steps):
        direction = directions.direction(point, 100 * enough(point))
        slope = objective.slope(point, direction)
        if abs(slope) / 2 <= enough(point):
            return point.bare, point.coefs + direction, history
        if lower := line_search.search(objective, point, direction, slope):
            point = lower
            history.append(point.value)
        elif not directions.recover():
            break
    return point.bare, point.coefs, history
