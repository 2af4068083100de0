"""How far to go along a direction.

The full step is tried first, and is usually taken. Otherwise the search runs on the margins,
which are linear in the step's length, so it reads the columns only once more.
"""

import math
from collections.abc import Callable

import numpy as np

from logitlab.arrays import Floats
from logitlab.objective import Objective, Point

_LONGEST = 16.0  # a longer step would push separated rows out of the arithmetic's sight


def search(objective: Objective, point: Point, direction: Floats, slope: float) -> Point | None:
    """A lower point, or None if there is none to be found. `slope` is f's along `direction`."""
    if -slope > 20 * point.value:  # f >= 0, so a step that promises this much has no curvature
        direction, slope = direction * (20 * point.value / -slope), -20 * point.value
    trial = objective.at(point.coefs + direction)
    end_slope = -objective.slope(trial, -direction)
    # Near the minimum the values drown in rounding long before the slopes do.
    ceiling = point.value * (1 + objective.source.design.rounding)
    # Where the loss falls like exp(-length), as it does near separation, a longer step pays.
    steep = 0.3 if trial.value < 0.7 * point.value else 0.7
    not_too_far = end_slope <= 0.6 * -slope or trial.value <= point.value + 0.05 * slope
    # For a lasso, only the whole step sets coefficients exactly to zero.
    far_enough = steep * slope <= end_slope or objective.penalty.norms is not None
    if trial.value <= ceiling and far_enough and not_too_far:
        return trial
    length = _root(objective.line(point, direction), slope, end_slope)
    if trial.value <= ceiling and 0.7 < length < 1.4:
        return trial
    trial = objective.at(point.coefs + length * direction)
    if length and trial.value <= ceiling:
        return trial
    objective.at(point.coefs)  # the batches must describe the point that the solver is at
    return None


def share_taken(origin: Floats, direction: Floats, reached: Floats) -> float:
    """How much of `direction` a search from `origin` went."""
    return float(np.vdot(reached - origin, direction) / np.vdot(direction, direction))


def _root(slope_at: Callable[[float], float], start: float, at_one: float) -> float:
    """Roughly where an increasing function, which is `start` < 0 at 0, crosses zero."""
    low, low_slope, length, slope = 0.0, start, 1.0, at_one
    high = high_slope = math.inf
    for _ in range(60):
        if slope < 0:
            low, low_slope = length, slope
        else:
            high, high_slope = length, slope
        if low >= min(_LONGEST, 0.9 * high) or 0.03 * start <= slope <= 0:
            break
        if high == math.inf:
            length *= 2
        else:
            # Aim a little short: before the root, f is sure to be lower than at the start.
            share = 0.98 * low_slope / (low_slope - high_slope) if math.isfinite(high_slope) else 0
            length = low + (high - low) * min(max(share, 0.1), 0.7 if low else 0.9)
        slope = slope_at(length)
    return low
