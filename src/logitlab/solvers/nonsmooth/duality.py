"""When a lasso or group lasso stops: its duality gap.

Moving the slopes of the model's rows by the model's own Hessian times its step gives a dual point
whose gradient v balances the penalty. The gap is then second order in the step:

    f - min f  <=  sum_i chi^2(move_i)  +  sum over blocks [penalty(b) + penalty*(-v) + v'b]

If a block of v exceeds its strength by a share e, scaling the dual point back costs e f.
v is exact for the moves, in all terms. So a stale model makes the bound loose, never wrong.
"""

import math

import numpy as np

from logitlab.arrays import Floats
from logitlab.design import threaded
from logitlab.kernels.formulas import ROUNDING, SAFE_SHRINKAGE, infeasibility
from logitlab.objective import Evaluation, Objective, Point
from logitlab.solvers.nonsmooth.directions import ProximalDirections
from logitlab.solvers.nonsmooth.quadratic import Quadratic
from logitlab.solvers.protocols import Ending, Stopping

_RESCALING_SHARE = 0.2  # of the promise, which the model's own KKT violations may use up


def gap(objective: Objective, model: Quadratic, point: Point, step: Floats) -> float:
    loss, (ridge, norms, _), sample = objective.loss, objective.penalty, model.sample
    assert norms is not None
    both = threaded.times(model.design, np.concatenate([point.coefs, step])[:, model.columns])
    margins, change = both[: loss.outputs], both[loss.outputs :]
    margins += sample.response.offset_or_zero
    moves = loss.hessian_times(change, sample.response, sample.local)
    by_class = moves if loss.outputs > 1 else np.concatenate([-moves, moves])
    shares = by_class / (loss.probabilities(margins) * sample.own_weights + 1e-300)
    if shares.min(initial=0.0) < -SAFE_SHRINKAGE:
        return math.inf
    gradient = point.gradient - ridge * point.coefs + threaded.moments(sample.design, moves, 1)[0]
    rounding = ROUNDING * point.value
    dual_norms = norms.dual_norms(np.maximum(np.abs(gradient) - rounding, 0.0)) - norms.strength
    stiffness = ridge
    if norms.groups is not None and norms.units is not None:
        stiffness = np.empty(len(dual_norms))
        stiffness[norms.groups] = ridge / np.square(norms.units)
    over = dual_norms > 0
    excess, blocks = dual_norms[over], over.nonzero()[-1]
    added, rescaling = infeasibility(excess, norms.strength[blocks], stiffness[blocks])
    of_penalty = objective.penalty.evaluate(point.coefs)[0] + np.vdot(gradient, point.coefs)
    of_blocks = abs(of_penalty + added.sum()) + point.value * rescaling.max(initial=0.0)
    return float(np.vdot(shares, by_class) + of_blocks)


class DualityStopping(Stopping):
    _has_failed = False  # A tiny lam leaves no room for rounding, so later proofs correct for it.

    def __init__(
        self, objective: Objective, largest_gap: float, directions: ProximalDirections
    ) -> None:
        super().__init__(objective, largest_gap)
        self._directions, self.looseness = directions, directions.looseness

    def _proof(self, point: Evaluation, step: Floats, estimate: float, last: bool) -> Ending | None:
        directions, tolerance = self._directions, self.tolerance(point)
        assert directions.model is not None
        target = directions.exact_minimum(point, _RESCALING_SHARE * tolerance / point.value)
        whole_step = target - point.coefs
        if self._has_failed:
            whole_step += directions.model.remainder(point, target)
        bound = gap(self._objective, directions.model, point, whole_step)
        if bound <= tolerance:
            # After a step that was cut short, a coefficient may be tiny that should be zero.
            is_clean = last or directions.took_whole_step or not point.coefs[target == 0].any()
            return Ending("converged", bound) if is_clean else None
        if self._step_separates(point, step, estimate):
            return Ending("separated", 2 * estimate)
        self._has_failed = True
        directions.proof_failed(bound / max(estimate, 1e-300))
        self.looseness = directions.looseness
        return None
