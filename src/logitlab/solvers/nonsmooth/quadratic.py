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
        self.outputs, self.terms = chosen.nonzero()
        self.starts = np.arange(len(self.terms) + 1)
        if (groups := penalty.norms.groups) is not None:
            order = np.argsort(groups[self.terms], kind="stable")
            self.outputs, self.terms = self.outputs[order], self.terms[order]
            self.starts = np.flatnonzero(np.diff(groups[self.terms], prepend=-1, append=-1))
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
        self.effort += 5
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
        (strength, groups, units), terms, diagonal = penalty.norms, self.terms, self.diagonal
        extra = DAMPING * diagonal + 1e-100 + penalty.ridge[terms] + self._damping
        strength = strength[terms if groups is None else groups[terms[self.starts[:-1]]]]
        units = np.ones(len(terms)) if units is None else units[terms]
        if groups is not None and not self.grouped:  # groups of one are a lasso
            strength, units = strength * units, np.ones(len(terms))
        return PenaltyBlocks(self.starts, strength, units, extra, self.ceiling + extra)

    def _go_to(self, goal: Floats, point: Floats, slopes: Floats) -> None:
        if (change := goal - point).any():
            slopes += self._times(change) + self._blocks.extra * change
            point[:] = goal

    def _solve(self, point: Floats, slopes: Floats, looseness: float, slack: float) -> Floats:
        first, moved = self._sweep(point, slopes)
        for _ in range(40 if looseness else 100):
            violation = self._kkt_violation(point, slopes)
            wanted = max(looseness * (first / (moved or 1)) ** 0.5, slack / (violation or slack))
            # On collinear columns a sweep hardly moves, so only Newton's step can show the end.
            active = self._kernels.linearise(self._blocks, point, slopes)
            step = self._newton_step(active, min(0.3, max(0.3 * wanted, 1e-6)))
            self._kernels.advance(*self._hessian, self._blocks, point, slopes, step)
            if self._kkt_violation(point, slopes) <= slack or self.effort > self.patience:
                break
            if (moved := self._sweep(point, slopes)[0]) <= max(looseness**2, 1e-22) * first:
                break
        return point

    def _kkt_violation(self, point: Floats, slopes: Floats) -> float:
        """The largest KKT violation of any block, as a share of its strength."""
        starts, strength, units, _, _ = self._blocks
        active = self._kernels.linearise(self._blocks, point, slopes)
        is_zero = active.moving == 0
        excess = block_norms(starts, np.where(is_zero, slopes, active.residual) / units)
        excess -= strength * is_zero[starts[:-1]]
        usual = strength.mean(where=strength < 1e90) or 1.0  # stands in where there is no penalty
        return float((excess / np.where(strength > 0, strength, usual)).max(initial=0.0))

    def dual_shift(self, coefs: Floats, step: Floats) -> tuple[Floats, Floats]:
        """The margins of the model's rows at `coefs`, and how its Hessian moves their slopes."""
        response, local = self.sample.response, self.sample.local
        both = threaded.times(self.design, np.concatenate([coefs, step])[:, self.columns])
        margins, change = both[: len(coefs)], both[len(coefs) :]
        if response.offset is not None:
            margins += response.offset
        return margins, self.loss.hessian_times(change, response, local)

    def dual_gradient(self, step: Floats, moves: Floats) -> Floats:
        """What `dual_shift`'s moves add to the gradient, in all terms."""
        return np.asarray(threaded.moments(self.sample.design, moves, 1)[0])
