"""Search directions for a smooth objective, from the best preconditioner that is worth its cost.

| Preconditioner              | Direction                                        |
|-----------------------------|--------------------------------------------------|
| the diagonal                | conjugate gradients on exact Hessian products    |
| sampled rows, the row forms | L-BFGS around it, rebuilt when it has gone stale |
| the exact Hessian           | Newton's, rebuilt at every step                  |

The budget for one grows with the passes already spent, and slow progress buys a fresher,
larger or finer one. So an easy problem stays cheap and a hard one ends up with Newton's method.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from logitlab.arrays import Floats, Precision
from logitlab.objective import Objective, Point, sampling
from logitlab.solvers.costs import NEGLIGIBLE, Costs
from logitlab.solvers.damping import Damping
from logitlab.solvers.iterative import Secants, conjugate_gradients
from logitlab.solvers.line_search import share_taken
from logitlab.solvers.newton import Newton
from logitlab.solvers.preconditioners import (
    BlockDiagonal,
    Coupled,
    Diagonal,
    Preconditioner,
    RowForm,
    SampledRows,
)

_KERNEL_ROWS = 1_600
_DIAGONAL_PRICE = 4  # passes: one to build it, and those lost with the L-BFGS pairs


class _Plan(NamedTuple):
    cost: float
    build: Callable[[], Preconditioner]


class SmoothDirections:
    def __init__(self, objective: Objective, costs: Costs, credit: float = 20) -> None:
        """`credit` is the budget at the start, in passes."""
        self._objective, self._costs, self._credit = objective, costs, credit
        self._exact = objective.expects_hessians = costs.newton_is_cheap
        self._preconditioner: Preconditioner | None = None
        self._diagonal: tuple[Diagonal, float] | None = None  # and f when it was built
        self._newton = Newton(objective)
        self._precision: Precision = np.float32
        self._rows_per_term = 10.0
        self._sample_growth = 1.0
        self._outlook = 0.0  # passes that conjugate gradients would still need
        self._failures = self._overshoots = self._near_misses = 0
        self._passes_before = 0  # those spent on earlier penalties
        self._secants, self._damping = Secants(), Damping(objective)
        self._last: tuple[Point, Floats] | None = None  # a point, and the direction taken there
        self._built_at: Point | None = None
        self._passes_when_built = 0
        self._estimates: list[float] = []  # of the distance to the minimum, since then

    @property
    def is_newton(self) -> bool:
        """Whether the last direction was exactly Newton's."""
        return self._exact and not self._newton.damped

    @property
    def is_singular(self) -> bool:
        """Whether the rows have lost all curvature in a direction in which their columns vary."""
        return self._newton.singular

    def direction(self, point: Point, tolerance: float) -> Floats:
        """A descent direction at the point that was evaluated last."""
        objective, costs = self._objective, self._costs
        spent = objective.passes - self._passes_before
        if spent > 50 and spent * costs.one_pass > 4 * costs.exact:
            self._exact = True
        if self._exact:
            return self._newton.direction(point)
        self._learn(point)
        if plan := self._next_plan(point, tolerance):
            self._rebuild(plan, point)
        if self._preconditioner is None:
            return self._by_conjugate_gradients(point, tolerance)
        solve = self._preconditioner.solve
        sampled = isinstance(self._preconditioner, BlockDiagonal | Coupled | Diagonal)
        direction = self._secants.direction(
            point, lambda one: objective.loss.canonical(solve(one)), rescale=sampled
        )
        self._last = point, direction
        self._estimates.append(max(-0.5 * float(np.vdot(direction, point.gradient)), 1e-300))
        return direction

    def _by_conjugate_gradients(self, point: Point, tolerance: float) -> Floats:
        objective, before = self._objective, self._objective.passes
        if self._diagonal is None or point.value < 0.7 * self._diagonal[1]:
            self._diagonal = Diagonal(objective), point.value
        # Shortcuts are given up if steps overshoot, or if the proof keeps asking for more.
        roughly, enough = self._overshoots < 3, tolerance * (self._near_misses < 2)
        direction = conjugate_gradients(objective, point, self._diagonal[0], enough, roughly)
        self._near_misses += -0.5 * float(np.vdot(direction, point.gradient)) < 0.01 * tolerance
        self._last, self._outlook = (point, direction), 8 * (objective.passes - before)
        return direction

    def _learn(self, point: Point) -> None:
        """Update the L-BFGS pairs and the damping from the step that led to this point."""
        if self._preconditioner is not None:
            self._secants.remember(point)
        if self._last is None:
            return
        (start, direction), self._last = self._last, None
        length = share_taken(start.coefs, direction, point.coefs)
        if self._preconditioner is None:
            self._overshoots += length < 0.5 and point.value > 0.99 * start.value
            return
        self._damping.learn(start, point, length)
        if length < 1e-3:
            self._secants.forget()  # one that met no curvature would send every step as far

    def retarget(self) -> None:
        """Carry the preconditioner over to a new penalty. It is rebuilt if it turns out stale."""
        self._secants, self._newton = Secants(), Newton(self._objective)
        self._passes_before, self._failures, self._diagonal = self._objective.passes, 0, None
        self._estimates, self._last, self._near_misses = [], None, 0

    def go_exact(self) -> None:
        """Use Newton's method from here on, if the Hessian fits in memory."""
        self._exact |= math.isfinite(self._costs.exact)

    def recover(self) -> bool:
        """Try something else after a failed step. False if there is nothing else."""
        self._failures += 1
        if self._exact:
            return self._newton.damped or self._failures < 4  # it answers with damped steps
        self._preconditioner = None
        if not self._secants.forget() or self._failures > 2:
            self.go_exact()
        return self._exact or self._failures < 4

    def _next_plan(self, point: Point, tolerance: float) -> _Plan | None:
        """What to build now, if anything is worth it."""
        plan = self._plan(point, self._rows_per_term)
        if self._preconditioner is None or self._built_at is None or plan is None:
            return plan
        price = plan.cost / self._costs.one_pass
        spent = self._objective.passes - self._passes_when_built
        fall = 1 - point.value / self._built_at.value
        if spent >= 0.25 * price and fall > min(1 / 3, 0.1 * price):
            return plan
        if len(self._estimates) < 3 or spent < 0.5 * price:
            return None
        rate = math.log(self._estimates[-3] / self._estimates[-1]) / 2
        to_go = math.log(max(self._estimates[-1] / (0.01 * tolerance), 10)) / max(rate, 0.05)
        if rate > 1.5 or to_go < 2 * price:
            return None
        # Outlying rows change their curvature even when the loss hardly moves.
        if fall > 0.01 or (self._objective.has_outliers and self._estimates[0] > 10 * tolerance):
            return plan
        if rate > 0.5 or spent < 2 * price + 4:
            return None
        if larger := self._plan(point, 3 * self._rows_per_term):
            self._rows_per_term *= 3
        return larger or plan

    def _plan(self, point: Point, rows_per_term: float) -> _Plan | None:
        """The best preconditioner within the budget, if there is one."""
        objective, costs, precision = self._objective, self._costs, self._precision
        itemsize = np.dtype(precision).itemsize
        slow = self._preconditioner or self._outlook > objective.passes - self._passes_before
        earned = objective.passes * (2 if slow else 1)
        budget = max(
            NEGLIGIBLE, costs.one_pass * max(0 if costs.is_single else self._credit, earned)
        )
        damping = functools.partial(self._damping.at, point)

        def sample_size(terms: int, cost_of_all_rows: float) -> float:
            if cost_of_all_rows < 6 * costs.one_pass and not costs.dense and objective.fits_whole:
                return math.inf
            # With few terms, many more rows still cost next to nothing beside a pass.
            spare = 0.05 * costs.one_pass / cost_of_all_rows * costs.rows
            return rows_per_term * min(max(terms, spare), 60 * terms)

        if costs.rows < costs.width and objective.fits_whole:
            earlier = self._preconditioner if isinstance(self._preconditioner, RowForm) else None
            if (cost := costs.row_form(earlier.rows if earlier else None)) <= budget:
                stiffer = self._damping.as_factor(point)
                every = functools.partial(sampling.all_rows, objective)
                return _Plan(cost, lambda: RowForm(objective, every(), earlier, stiffer))
        if self._has_kernel:
            return _Plan(costs.sampled_rows(_KERNEL_ROWS), self._sampled_rows)
        if costs.outputs > 1:
            rows = sample_size(costs.coupled_width, costs.coupled(costs.rows, itemsize))
            if (cost := costs.coupled(rows, itemsize)) <= budget:
                return _Plan(cost, lambda: Coupled.sampled(objective, rows, precision, damping()))
        if costs.is_single:  # Its columns are principal axes, so each block is nearly diagonal.
            return _Plan(_DIAGONAL_PRICE * costs.one_pass, lambda: Diagonal(objective))
        rows = sample_size(costs.width, costs.blocks(costs.rows, itemsize))
        if (cost := costs.blocks(rows, itemsize)) <= budget:
            return _Plan(cost, lambda: BlockDiagonal(objective, rows, precision, damping()))
        return None

    @functools.cached_property
    def _has_kernel(self) -> bool:
        ridge = self._objective.penalty.ridge
        return (
            self._costs.width > 10_000
            and bool(ridge[:-1].all())
            and self._objective.source.design.has_kernel(1 / (ridge + 1e-300))
        )

    def _sampled_rows(self) -> SampledRows:
        """Build `SampledRows`, asking for more rows next time if the sample came out small."""
        found = SampledRows(self._objective, self._sample_growth * _KERNEL_ROWS)
        self._sample_growth *= min(2.0, _KERNEL_ROWS / max(1, found.rows))
        return found

    def _rebuild(self, plan: _Plan, point: Point) -> None:
        self._preconditioner = plan.build()
        self._secants.remember(point)
        if self._preconditioner.weakest_pivot < 1e-6:
            self._precision = np.float64
        has_fallen = self._built_at is None or point.value < 0.9 * self._built_at.value
        if has_fallen or isinstance(self._preconditioner, RowForm | SampledRows):
            self._secants.forget()  # They describe curvature that is gone.
        self._built_at, self._passes_when_built = point, self._objective.passes
        self._estimates = []
