"""How far to go along a direction.

The full step is tried first, and is usually taken. Otherwise the search runs on the margins,
which are linear in the step's length, so it reads the columns only once more.
"""

import math
from collections.abc import Callable

from logitlab.arrays import Floats
from logitlab.objective import Evaluation, Objective

_LONGEST = 16.0  # a longer step would push separated rows out of the arithmetic's sight
_MOST_PROMISED = 20.0  # times f, which is positive: a step that promises more has met no curvature
_SUFFICIENT_FALL, _FLATTER = 0.05, 0.6  # shares of the first slope, in Wolfe's two conditions
_NEARLY_WHOLE = 0.7  # A length this close to 1 is not worth another pass.


def search(
    objective: Objective, point: Evaluation, direction: Floats, slope: float
) -> tuple[Evaluation, float]:
    """A lower point and its share of the direction, or else `point` and 0. `slope` is f's."""
    share = min(1.0, _MOST_PROMISED * point.value / (abs(slope) + 1e-300))
    if share < 1:
        direction, slope = share * direction, share * slope
    trial = objective.at(point.coefs + direction)
    end_slope = -objective.slope(trial, -direction)
    # Near the minimum the values drown in rounding long before the slopes do.
    ceiling = point.value * (1 + objective.source.design.rounding)
    has_fallen = trial.value <= point.value + _SUFFICIENT_FALL * slope
    # For a lasso, only the whole step sets coefficients exactly to zero.
    far_enough = _FLATTER * slope <= end_slope or objective.penalty.norms is not None
    if trial.value <= ceiling and far_enough and (has_fallen or end_slope <= _FLATTER * -slope):
        return trial, share
    length = _root(objective.line(point, direction, trial), slope, end_slope)
    if trial.value <= ceiling and _NEARLY_WHOLE < length < 1 / _NEARLY_WHOLE:
        return trial, share
    del trial  # Its rows' state makes room for the next.
    trial = objective.at(point.coefs + length * direction)
    return (trial, share * length) if length and trial.value <= ceiling else (point, 0.0)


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
