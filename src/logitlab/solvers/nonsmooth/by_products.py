"""A quadratic model held as its columns, for supports that are too large for a Gram matrix.

Its minimum comes from proximal L-BFGS steps, each of which takes one product with the Hessian.
"""

from typing import Any

import numpy as np

from logitlab import threads
from logitlab.arrays import Floats
from logitlab.design import threaded
from logitlab.kernels.vectors import block_norms
from logitlab.objective.source import Batch
from logitlab.solvers.nonsmooth.quadratic import Quadratic
from logitlab.solvers.nonsmooth.secants import ProximalSecants

_MOST_STEPS = 2_000
_NEARLY_WHOLE = 0.6  # From this best length on, a step is taken whole, which sets exact zeros.


class ByProducts(Quadratic):
    def __init__(self, *model: Any) -> None:
        super().__init__(*model)
        _, response, _, local, _ = self.sample
        self._batches = [
            Batch(self.design.take(rows), response.take(rows), local=local.take(rows))
            for rows in threaded.batch_rows(self.design, self.loss.outputs)
        ]
        first, second = threaded.moments(self.design, local.curvature, 2)
        self.diagonal = self.ceiling = second[self.outputs, self.places]
        # Columns that are not centred all lean on their output's intercept, so steps are found for
        # centred ones. That changes only the intercepts, which have no penalty.
        self._intercepts = np.flatnonzero(self.terms == self.columns[-1])
        sums = first[self.outputs, self.places] * (self.terms != self.columns[-1])
        self._means = sums / np.where(second[:, -1] > 0, second[:, -1], np.inf)[self.outputs]
        centred = np.maximum(self.diagonal - sums * self._means, 1e-8 * self.diagonal)
        extra = self._blocks_of(self._penalty).extra
        self._secants = ProximalSecants(self._kernels, centred + extra)

    def _times(self, vector: Floats) -> Floats:
        self.products += 1
        spread, loss = np.zeros((self.loss.outputs, self.design.width)), self.loss
        spread[self.outputs, self.places] = vector
        product = threads.ordered_sum(
            lambda batch: batch.design.hessian_times(loss, spread, batch.response, batch.local),
            self._batches,
        )
        return product[self.outputs, self.places]

    def _centred(self, slopes: Floats) -> Floats:
        return slopes - self._means * slopes[self._intercepts][self.outputs]

    def _kkt_violation(self, point: Floats, slopes: Floats) -> float:
        """The largest KKT violation of any block, as a share of its strength."""
        starts, strength, units, _, _ = self._blocks
        active = self._kernels.linearise(self._blocks, point, slopes)
        is_zero = active.moving == 0
        excess = block_norms(starts, np.where(is_zero, slopes, active.residual) / units)
        excess -= strength * is_zero[starts[:-1]]
        usual = strength.mean(where=strength < 1e90) or 1.0  # stands in where there is no penalty
        return float((excess / np.where(strength > 0, strength, usual)).max(initial=0.0))

    def _solve(self, point: Floats, slopes: Floats, looseness: float, slack: float) -> Floats:
        (starts, strength, units, extra, _), gained = self._blocks, 0.0
        for number in range(1, _MOST_STEPS):
            self._shift_classes(point, slopes)
            if self._kkt_violation(point, slopes) <= slack:
                break
            aim = self._secants.minimum(self._blocks, point, self._centred(slopes))
            centred, step = aim - point, aim - point
            step[self._intercepts] -= np.bincount(self.outputs, self._means * centred)
            # The penalty's growth is written so that it keeps its digits when the step is tiny.
            rise = np.add.reduceat(units**2 * step * (aim + point), starts[:-1])
            sizes = block_norms(starts, units * aim) + block_norms(starts, units * point)
            if not (fall := -float(slopes @ step + strength @ (rise / (sizes + 1e-300)))) > 0:
                if self._secants.forget():
                    continue
                break
            change = self._times(step) + extra * step
            if not (curvature := float(step @ change)) > 0:
                break
            self._secants.remember(centred, self._centred(change))
            length = fall / curvature if fall < _NEARLY_WHOLE * curvature else 1.0
            point += length * step
            slopes += length * change
            gained += (gain := length * (fall - length * curvature / 2))
            # This is Nash's rule for ending a truncated Newton step.
            if number * max(gain, fall / 2) <= looseness * gained or self.is_spent:
                break
        return point
