"""A quadratic model of the loss on a working set, and its minimum together with the penalty.

Its Hessian is that of some rows at some earlier point. Sweeps of coordinate descent find which
blocks are zero. Newton steps then solve for the others, where the penalty is smooth.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from logitlab.arrays import Array, Floats
from logitlab.design import threaded
from logitlab.kernels.active_blocks import ActiveBlocks
from logitlab.kernels.quadratic import DAMPING, PenaltyBlocks
from logitlab.kernels.vectors import block_norms
from logitlab.losses import Loss
from logitlab.objective import Point
from logitlab.objective.source import Batch
from logitlab.penalty import Penalty

_SWEEPS_EFFORT = 5  # products with the Hessian that two sweeps cost, since they take one thread
_MOST_ROUNDS, _MOST_EXACT_ROUNDS = 40, 100  # of sweeps and a Newton step
_LOOSEST_STEP, _TIGHTEST_STEP = 0.3, 1e-6  # the share of its residual that a Newton step leaves


class Quadratic(ABC):
    _kernels: Any
    _hessian: tuple[Any, Any]  # as the kernels take it
    diagonal: Floats
    ceiling: Floats  # as in `PenaltyBlocks`
    effort, patience = 0, math.inf  # products with the Hessian so far, and how many are worth it
    is_exact = False  # whether the last minimum was, whatever looseness it was allowed

    def __init__(
        self, sample: Batch, loss: Loss, penalty: Penalty, chosen: Array, damping: Floats
    ) -> None:
        """`chosen` marks the working set."""
        assert penalty.norms is not None
        self.sample, self.loss = sample, loss
        outputs, terms = chosen.nonzero()
        order, self.starts = penalty.norms.side_by_side(terms)
        self.outputs, self.terms = outputs[order], terms[order]
        self.grouped = len(self.starts) <= len(self.terms)
        self._damping = damping[self.terms]
        used: Any = chosen.any(axis=0)
        used[-1] = True
        self.columns = used.nonzero()[0]
        self.places = self.columns.searchsorted(self.terms)
        self.design = sample.design.columns(self.columns)
        self._penalty: Penalty | None = None

    def _sweep(self, point: Floats, slopes: Floats) -> tuple[float, float]:
        """Two sweeps of coordinate descent, in place. It returns how far each moved."""
        self.effort += _SWEEPS_EFFORT
        return self._kernels.sweep(*self._hessian, self._blocks, point, slopes, 2)

    @abstractmethod
    def _newton_step(self, active: ActiveBlocks, looseness: float) -> Floats:
        """Solve H d = residual on the active blocks, where H includes the penalty's Hessian."""

    @abstractmethod
    def _times(self, vector: Floats) -> Floats:
        """The loss's Hessian times `vector`."""

    def minimum(
        self,
        origin: Point,
        penalty: Penalty,
        looseness: float,
        slack: float = 1e-12,
        guess: Floats | None = None,
    ) -> Floats:
        """The minimum of the penalty plus the model that has the gradient of `origin` there.

        It stops when the KKT violation has fallen to `looseness` times its first value, or to
        `slack`.
        """
        if penalty is not self._penalty:
            self._penalty, self._blocks = penalty, self._blocks_of(penalty)
        working, coefs = (self.outputs, self.terms), origin.coefs
        point, slopes = coefs[working], origin.gradient[working]
        if guess is not None:
            self._go_to(guess[working], point, slopes)
        found = np.zeros(coefs.shape) if self.loss.outputs == 1 else coefs * penalty.free
        found[working] = self._solve(point, slopes, looseness, slack)
        return found

    def _blocks_of(self, penalty: Penalty) -> PenaltyBlocks:
        assert penalty.norms is not None
        extra = DAMPING * self.diagonal + 1e-100 + penalty.ridge[self.terms]
        extra += np.maximum(self._damping - self.diagonal, 0.0)  # It is a floor under the diagonal.
        strength, units = penalty.norms.flat(self.terms, self.starts)
        return PenaltyBlocks(self.starts, strength, units, extra, self.ceiling + extra)

    def _go_to(self, goal: Floats, point: Floats, slopes: Floats) -> None:
        if (change := goal - point).any():
            slopes += self._times(change) + self._blocks.extra * change
            point[:] = goal

    def _solve(self, point: Floats, slopes: Floats, looseness: float, slack: float) -> Floats:
        first, moved = self._sweep(point, slopes)
        for _ in range(_MOST_ROUNDS if looseness else _MOST_EXACT_ROUNDS):
            self._shift_classes(point, slopes)
            violation = self._kkt_violation(point, slopes)
            wanted = max(looseness * (first / (moved or 1)) ** 0.5, slack / (violation or slack))
            # On collinear columns a sweep hardly moves, so only Newton's step can show the end.
            active = self._kernels.linearise(self._blocks, point, slopes)
            step = self._newton_step(active, max(_LOOSEST_STEP * min(wanted, 1.0), _TIGHTEST_STEP))
            self._kernels.advance(*self._hessian, self._blocks, point, slopes, step)
            if self._kkt_violation(point, slopes) <= slack or self.effort > self.patience:
                break
            if (moved := self._sweep(point, slopes)[0]) <= max(looseness**2, 1e-22) * first:
                break
        return point

    def _shift_classes(self, point: Floats, slopes: Floats) -> None:
        """Subtract a term's median over the classes, which lowers a lasso and leaves the loss.

        A term that no class has at zero would make the Newton step's Hessian singular.
        """
        if (count := self.loss.outputs) > 1 and not self.grouped and self._penalty:
            is_loose = (point * self._blocks.strength != 0) & (self._penalty.ridge[self.terms] == 0)
            is_full = np.bincount(self.places, is_loose) == count
            members = np.flatnonzero(is_full[self.places]).reshape(count, -1)
            medians = np.sort(point[members], axis=0)[count // 2]
            point[members] -= medians
            slopes[members] -= self._blocks.extra[members] * medians

    def _kkt_violation(self, point: Floats, slopes: Floats) -> float:
        """The largest KKT violation of any block, as a share of its strength."""
        starts, strength, units, _, _ = self._blocks
        active = self._kernels.linearise(self._blocks, point, slopes)
        is_zero = active.moving == 0
        excess = block_norms(starts, np.where(is_zero, slopes, active.residual) / units)
        excess -= strength * is_zero[starts[:-1]]
        usual = strength.mean(where=strength < 1e90) or 1.0  # stands in where there is no penalty
        return float((excess / np.where(strength > 0, strength, usual)).max(initial=0.0))

    def dual_gradient(self, step: Floats, moves: Floats) -> Floats:
        """What the rows' `moves`, which are their Hessian times `step`, add to the gradient."""
        if len(self.terms) < step.size:
            return np.asarray(threaded.moments(self.sample.design, moves, 1)[0])
        product = np.empty(step.shape)  # The model covers every term.
        product[self.outputs, self.terms] = self._times(step[self.outputs, self.terms])
        return product
