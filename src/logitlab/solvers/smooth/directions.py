"""Search directions for a smooth objective, from the best curvature that is worth its cost.

They are Newton's where the exact Hessian is cheap. Otherwise they come from L-BFGS around a
preconditioner, which is rebuilt when it has gone stale. The budget for one grows with the passes
already spent. So an easy problem stays cheap and a hard one ends up with Newton's method.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from logitlab.arrays import Floats, Precision
from logitlab.objective import Evaluation, Objective, Point
from logitlab.objective.sampling import Sampler
from logitlab.solvers.costs import Costs
from logitlab.solvers.damping import Damping
from logitlab.solvers.smooth.by_output import ByOutput, OutputHessian, RowForm
from logitlab.solvers.smooth.certificates import gradient_bound
from logitlab.solvers.smooth.lbfgs import Secants
from logitlab.solvers.smooth.newton import Newton
from logitlab.solvers.smooth.preconditioners import (
    Coupled,
    Diagonal,
    DiagonalAndRows,
    Preconditioner,
)

_ROWS_PER_TERM = 10.0  # in a sampled Hessian, whose eigenvalues are then within a factor of two
_SPARE_COST, _MOST_ROWS_PER_TERM = 0.5, 600  # The first is a share of a pass.
_FIRST_SHARE = 1 / 8  # of streamed rows, for the first Hessian
_KERNEL_ROWS, _KERNEL_TERMS = 1_600, 10_000  # for `RowForm`, and the least terms at which it pays
_DIAGONAL_PRICE = 4  # passes: one to build it, and those lost with the L-BFGS pairs
_PATIENCE, _NEWTON_STEPS = 50, 4  # Newton takes over after so many passes, and the cost of so many.
_MOST_FAILURES = 4
_SINGLE_PIVOT = 1e-6  # With less, a factor needs double precision.
# Shares of f. After the first fall, the pairs describe curvature that is gone. Slow progress is
# the preconditioner's fault only after the second, since until then a new one would be the same.
_LARGE_FALL, _SOME_FALL = 0.1, 0.01
_FAST_RATE, _SLOWEST_RATE = 1.5, 0.05  # at which the logarithm of the estimate falls in one step
_NEARLY_PROVEN = 10.0  # A fit whose bound is within so many tolerances has only a step or two left.
# Newton's last step is taken after the ending, and it doubles the digits.
_NEWTON_POLISH, _POLISH = 1e-10, 1e-19


class _Plan(NamedTuple):
    price: float  # in passes
    build: Callable[[], Preconditioner]


class SmoothDirections:
    def __init__(self, objective: Objective, costs: Costs, credit: float) -> None:
        self._objective, self._costs, self._credit = objective, costs, credit
        self._exact = costs.newton_is_cheap
        if self._exact:  # The first step is limited by its distance, and not by a rough Hessian.
            is_ample = costs.rows * _FIRST_SHARE > _MOST_ROWS_PER_TERM * costs.coupled_width
            may_sample = is_ample and not objective.has_outliers
            objective.hessian_share = _FIRST_SHARE if may_sample else 1.0
        self.sampler, self._damping = Sampler(objective), Damping(objective)
        self._preconditioner: Preconditioner | None = None
        self._precision: Precision = np.float32
        self._value_when_built, self._passes_when_built = math.inf, 0
        self.release()

    def release(self) -> None:
        """The preconditioner stays, and is rebuilt if it turns out stale."""
        self._secants, self.newton = Secants(self._costs.secant_pairs), Newton(self._objective)
        self._passes_before, self._failures = self._objective.passes, 0
        self._estimates: list[float] = []  # of the distance to the minimum, since the last build

    def predicted(self, coefs: Floats, loss_gradient: Floats) -> Floats:
        return coefs

    @property
    def is_newton(self) -> bool:
        """Whether the last direction was exactly Newton's."""
        return self._exact and not self.newton.cautious_steps

    @property
    def polish(self) -> float:
        return (_NEWTON_POLISH if self.is_newton else _POLISH) if self._costs.is_small else math.inf

    def direction(self, point: Evaluation, tolerance: float) -> Floats:
        self._objective.hessian_share = math.ceil(self._objective.hessian_share)
        if self._failures and not point.has_exact_hessian:  # The point may be the minimum.
            point.whole_hessian, point.has_exact_hessian = None, True
        costs, spent = self._costs, self._objective.passes - self._passes_before
        self._exact |= spent > _PATIENCE and spent * costs.one_pass > _NEWTON_STEPS * costs.exact
        return self.newton.direction(point) if self._exact else self._by_lbfgs(point, tolerance)

    def learn(self, start: Point, end: Point, taken: float) -> None:
        if self._exact:
            self.newton.learn(taken)
        else:
            self._damping.learn(start, end, taken)
            self._secants.remember(start, end)

    def _by_lbfgs(self, point: Evaluation, tolerance: float) -> Floats:
        objective, plan = self._objective, self._plan(point)
        if self._preconditioner is None or self._is_stale(point, plan.price, tolerance):
            self._preconditioner = None  # frees its memory first
            self._preconditioner, self._estimates = plan.build(), []
            if self._preconditioner.weakest_pivot < _SINGLE_PIVOT:
                self._precision = np.float64
            if point.value < (1 - _LARGE_FALL) * self._value_when_built:
                self._secants.forget()
            self._value_when_built, self._passes_when_built = point.value, objective.passes
        solve, canonical = self._preconditioner.solve, objective.loss.canonical
        direction = self._secants.direction(point, lambda one: canonical(solve(one)), rescale=True)
        self._estimates.append(max(-float(np.vdot(direction, point.gradient)) / 2, 1e-300))
        return direction

    def go_exact(self) -> None:
        """Use Newton's method from here on, if the Hessian fits in memory."""
        self._exact |= math.isfinite(self._costs.exact)

    def recover(self) -> bool:
        self._failures += 1
        if self._exact:
            return self.newton.cautious_steps > 0 or self._failures < _MOST_FAILURES
        self._preconditioner = None
        if not self._secants.forget() or self._failures == _MOST_FAILURES - 1:
            self.go_exact()
        return self._exact or self._failures < _MOST_FAILURES

    def _is_stale(self, point: Point, price: float, tolerance: float) -> bool:
        """Whether f has changed so much, or progress is so slow, that a new one pays."""
        spent = self._objective.passes - self._passes_when_built
        fall = 1 - point.value / self._value_when_built
        if 4 * spent >= price and fall > min(1 / 3, _LARGE_FALL * price):
            return True
        if len(self._estimates) < 3 or 2 * spent < price:
            return False
        rate = math.log(self._estimates[-3] / self._estimates[-1]) / 2
        to_go = math.log(max(100 * self._estimates[-1] / tolerance, 10)) / max(rate, _SLOWEST_RATE)
        if rate > _FAST_RATE or (to_go < 2 * price and spent < price):
            return False
        is_slow = rate < _FAST_RATE / 3 and spent >= 2 * price + _DIAGONAL_PRICE
        if not (is_slow or fall > _SOME_FALL):
            return False
        return not 0 < gradient_bound(self._objective, point.gradient) < _NEARLY_PROVEN * tolerance

    def _plan(self, point: Evaluation) -> _Plan:
        """The best preconditioner within the budget."""
        objective, costs, precision = self._objective, self._costs, self._precision
        # The passes of earlier penalties count for less, since they were not all needed for this.
        earned = 2 * (objective.passes - self._passes_before) + self._passes_before / 2
        credit = 0 if costs.is_approximate else self._credit
        budget, itemsize = max(credit, earned), np.dtype(precision).itemsize

        coupled_rows = self._sample_size(costs.coupled_width, costs.coupled(costs.rows, itemsize))
        block_rows = self._sample_size(costs.width, costs.blocks(costs.rows, itemsize))

        def sampled(is_coupled: bool) -> Preconditioner:
            self.sampler.measure_leverage(point)
            damping = self._damping.at(point.gradient)
            if is_coupled:
                sample = self.sampler.draw(point, coupled_rows)
                return Coupled(objective, point, sample, precision, None, damping)
            sample = self.sampler.draw_for_each_output(point, block_rows)
            ridge = objective.penalty.ridge + damping
            return ByOutput(sample, lambda rows: OutputHessian(rows, ridge, precision))

        def by_rows() -> Preconditioner:
            sample = self.sampler.draw_for_each_output(point, _KERNEL_ROWS)
            return ByOutput(sample, lambda rows: RowForm(objective, rows))

        def diagonal() -> Preconditioner:
            # A rare class's curvature grows exponentially along a step. Two classes lose by this.
            damping = self._damping.at(point.gradient, True) if costs.outputs > 1 else 0.0
            return Diagonal(objective, point.column_moments(), damping)

        if self._has_kernel:
            return _Plan(costs.row_form(_KERNEL_ROWS) / costs.one_pass, by_rows)
        price = costs.coupled(coupled_rows, itemsize) / costs.one_pass
        if costs.outputs > 1 and price <= budget:
            return _Plan(price, lambda: sampled(is_coupled=True))
        price = costs.blocks(block_rows, itemsize) / costs.one_pass
        # Approximate columns are principal axes, so each block is nearly diagonal.
        if price <= budget and not costs.is_approximate:
            return _Plan(price, lambda: sampled(is_coupled=False))
        if objective.passes > _PATIENCE and costs.may_use_stiff_rows:
            return _Plan(2 * _DIAGONAL_PRICE, lambda: DiagonalAndRows(objective, point))
        return _Plan(_DIAGONAL_PRICE, diagonal)

    def _sample_size(self, terms: int, cost_of_all_rows: float) -> float:
        """With few terms, many more rows than are needed still cost little beside a pass."""
        spare = _SPARE_COST * self._costs.one_pass / cost_of_all_rows * self._costs.rows
        return min(max(_ROWS_PER_TERM * terms, spare), _MOST_ROWS_PER_TERM * terms)

    @functools.cached_property
    def _has_kernel(self) -> bool:
        ridge = self._objective.penalty.ridge
        is_wide = self._costs.width > _KERNEL_TERMS and bool(ridge[:-1].all())
        return is_wide and self._objective.source.design.has_kernel(1 / (ridge + 1e-300))
