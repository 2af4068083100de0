"""The proof for a penalty with corners: a duality gap.

Moving the slopes of the model's rows by the model's own Hessian times its step gives a dual point
whose gradient v balances the penalty. The gap is then second order in the step:

    f - min f  <=  sum_i chi^2(move_i)  +  sum over blocks [penalty(b) + penalty*(-v) + v'b]

If v pulls a block harder than its strength, by a share e, scaling the dual point back costs e f.
v is exact for the moves, in all terms. So a stale model makes the bound loose, never wrong.
"""

import math

import numpy as np

from logitlab.arrays import Floats
from logitlab.objective import Objective, Point
from logitlab.solvers import certificates
from logitlab.solvers.judge import Verdict, promised_gap
from logitlab.solvers.proximal import Proximal
from logitlab.solvers.quadratic import Quadratic

# How far an unpenalised coefficient can be from its optimum, once its gradient is rounding.
_FARTHEST = 10.0


def gap(objective: Objective, model: Quadratic, point: Point, step: Floats) -> float:
    loss, (ridge, norms, _), sample = objective.loss, objective.penalty, model.sample
    assert norms is not None
    margins, moves = model.dual_shift(point.coefs, step)
    by_class = moves if loss.outputs > 1 else np.concatenate([-moves, moves])
    shares = by_class / (loss.probabilities(margins) * sample.own_weights + 1e-300)
    if shares.min(initial=0.0) < -certificates.SAFE_SHRINKAGE:
        return math.inf
    gradient = point.gradient - ridge * point.coefs
    gradient += model.dual_gradient(step, moves)
    rounding = 1e-14 * point.value
    pulls = norms.pulls(np.maximum(np.abs(gradient) - rounding, 0.0)) - norms.strength
    stiffness = ridge
    if norms.groups is not None and norms.units is not None:
        stiffness = np.empty(len(pulls))
        stiffness[norms.groups] = ridge / np.square(norms.units)
    over = pulls > 0
    excess, blocks = pulls[over], over.nonzero()[-1]
    strength, stiffness = norms.strength[blocks], stiffness[blocks]
    springy, free = stiffness > 0, stiffness + strength == 0
    return float(
        np.vdot(shares, by_class)
        + abs(
            objective.penalty.evaluate(point.coefs)[0]
            + np.vdot(gradient, point.coefs)
            + (np.square(excess) / (2 * stiffness)).sum(where=springy)
        )
        + point.value * (excess / strength).max(where=~springy & ~free, initial=0.0)
        + _FARTHEST * excess.sum(where=free)
    )


class DualJudge:
    def __init__(
        self, objective: Objective, steering: Proximal, largest_gap: float, polish: bool
    ) -> None:
        """With `polish`, a fit whose steps are cheap goes on to rounding level."""
        self._objective, self._steering = objective, steering
        self._largest_gap, self._polish = largest_gap, polish
        self._estimate = math.inf

    def tolerance(self, point: Point) -> float:
        return promised_gap(point.value, self._largest_gap)

    def verdict(self, point: Point, step: Floats, estimate: float, last: bool) -> Verdict | None:
        objective, steering, tolerance = self._objective, self._steering, self.tolerance(point)
        previous, self._estimate = self._estimate, estimate
        if (point.value < 1e-7 or last) and certificates.separates(objective, point.coefs, 0):
            return Verdict("separated", point.value)
        if not last:
            if steering.looseness * estimate > tolerance:
                return None
            if (
                self._polish
                and steering.is_cheap
                and 1e-18 * point.value < estimate < 0.7 * previous
            ):
                return None
        model = steering.model
        assert model is not None
        target = steering.exact_minimum(point, 0.2 * tolerance / point.value)
        bound = gap(objective, model, point, target - point.coefs)
        if bound <= tolerance:
            # After a step that was cut short, a coefficient may be tiny that should be zero.
            if last or steering.took_whole_step or not point.coefs[target == 0].any():
                return Verdict("converged", bound)
            return None
        if estimate <= 1e-11 * point.value and certificates.separates(objective, step, 1e-6):
            return Verdict("separated", 2 * estimate)
        steering.disappointed(bound / max(estimate, 1e-300))
        return None
