"""Proofs that a point is near the minimum, or that there is no minimum.

Both bounds are duality gaps. Take any step u and any subset of the rows, with Hessian H. Move
those rows' probabilities along u, to first order. If none turns negative, then

    f - min f  <=  u' H u  +  sum_j (gradient - H u)_j^2 / (2 ridge_j),

where a term without a penalty must have no remainder. A finite bound proves a finite optimum.
Everything in it is float64 and exact; a poor subset makes it loose, never wrong.
"""

import math
from collections.abc import Iterator

import numpy as np

from logitlab.arrays import Array, Floats
from logitlab.cholesky import Cholesky
from logitlab.kernels.formulas import SAFE_SHRINKAGE
from logitlab.objective import Evaluation, Objective
from logitlab.objective.source import Batch
from logitlab.solvers.smooth.preconditioners import Coupled


def gradient_bound(objective: Objective, gradient: Floats) -> float:
    """The bound's second term with u = 0. It costs nothing, and predicts `penalty_bound`."""
    ridge = objective.penalty.ridge
    return 0.5 * float(np.sum(np.square(gradient) / np.where(ridge > 0, ridge, np.inf)))


def penalty_bound(objective: Objective, point: Evaluation) -> float:
    """The bound when u moves only the terms without a penalty: usually, the intercepts."""
    gain, remainder = after_free_step(point, objective.penalty.free)
    return gain + gradient_bound(objective, remainder)


def after_free_step(point: Evaluation, free: Array) -> tuple[float, Floats]:
    """u' H u, which may be infinite, and the remainder, for Newton's step in the `free` terms."""
    if not free.any():
        return 0.0, point.gradient
    moving = np.tile(free, (len(point.coefs), 1))
    if len(moving) > 1:  # a shift of all classes changes nothing, so one is held still
        moving[point.output_curvature().argmax()] = False
    factor = Cholesky(point.hessian_among(*moving.nonzero()))
    step = np.zeros_like(point.coefs)
    step[moving] = factor.solve(-point.gradient[moving])
    # No probability shrinks by more than the spread of the changes in the classes' scores.
    moves_slopes = step[:, :-1].any()
    shrinkage = point.shrinkage(step) if moves_slopes else np.ptp(point.loss.class_scores(step))
    if not (factor.weakest_pivot and shrinkage <= SAFE_SHRINKAGE):
        return math.inf, point.gradient
    return abs(float(np.vdot(step, point.gradient))), point.gradient + point.hessian_times(step)


def subset_bound(objective: Objective, point: Evaluation, sample: Batch) -> float:
    """The bound when u is the Newton step for the Hessian of some rows, at their own weights."""
    hessian = Coupled(objective, point, sample)
    step = objective.loss.canonical(hessian.solve(-point.gradient))
    if hessian.weakest_pivot < 1e-10 or point.shrinkage(step, sample) > SAFE_SHRINKAGE:
        return math.inf
    return abs(float(np.vdot(step, point.gradient)))


def separating_columns(objective: Objective, most: int) -> Iterator[int]:
    """Columns that separate by themselves, from about `most` that are zero in all of some class.

    That is the commonest separation in large data: a rare level or pixel.
    """
    first, second = objective.class_moments()
    unseen = np.argwhere((second == 0) & second.any(axis=0) & objective.penalty.free)
    for code, column in unseen[:: max(1, len(unseen) // most)]:
        scores = np.zeros_like(first)
        scores[code, column] = -np.sign(first[:, column].sum())
        direction = scores if objective.loss.outputs > 1 else np.diff(scores, axis=0)
        if objective.separates(direction, 0):
            yield int(column)
