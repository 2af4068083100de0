"""A quadratic model of the loss on a working set, and its minimum together with the penalty.

Its Hessian is that of some rows at some earlier point. Sweeps of coordinate descent find which
blocks are zero. Newton steps then solve for the others, where the penalty is smooth.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats
from logitlab.design import threaded
from logitlab.kernels.quadratic import PenaltyBlocks
from logitlab.losses import Loss
from logitlab.objective.source import Batch
from logitlab.penalty import Penalty

_DAMPING = 1e-13  # of the diagonal: a step along collinear columns then runs into a zero


class ActiveSet(NamedTuple):
    """The blocks that are not zero, and the penalty's derivatives on them.

    The penalty's Hessian is diag(bend), less stiffness * outer(outward, outward) in each block.
    """

    moving: Array
    sizes: Floats  # of each coefficient's block
    outward: Floats  # the gradient of that size
    stiffness: Floats
    bend: Floats


class AddedCurvature(NamedTuple):
    """Curvature beyond the rows' own, which keeps a step where the quadratic model holds."""

    least: Floats  # a floor under each coefficient's
    ridge: Floats  # added to each term's


class Quadratic(ABC):
    diagonal: Floats
    ceiling: Floats  # as in `PenaltyBlocks`
    effort, patience = 0, math.inf  # products with the Hessian so far, and how many are worth it
    is_exact = False  # whether the last minimum was, whatever looseness it was allowed

    def __init__(
        self, sample: Batch, loss: Loss, penalty: Penalty, chosen: Array, added: AddedCurvature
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
        self._added = self._within(added)
        used: Any = chosen.any(axis=0)
        used[-1] = True
        self.columns = used.nonzero()[0]
        self.places = self.columns.searchsorted(self.terms)
        self.design = sample.design.columns(self.columns)
        self._penalty: Penalty | None = None

    def _within(self, added: AddedCurvature) -> AddedCurvature:
        return AddedCurvature(added.least[self.outputs, self.terms], added.ridge[self.terms])

    def relax(self, added: AddedCurvature) -> None:
        """Switch to this added curvature, if the one in use has become far too strong."""
        old, new = self._added, self._within(added)
        limit = np.maximum(5 * (new.least + new.ridge), self.diagonal)
        if (old.least + old.ridge > limit).any():
            self._added, self._penalty = new, None

    @abstractmethod
    def _times(self, vector: Floats) -> Floats:
        """The Hessian times `vector`."""

    @abstractmethod
    def _sweep(self, point: Floats, slopes: Floats) -> tuple[float, float]:
        """Two sweeps of coordinate descent, in place. It returns how far each moved."""

    @abstractmethod
    def _newton_step(
        self, active: ActiveSet, point: Floats, residual: Floats, looseness: float
    ) -> Floats:
        """Solve H d = `residual` on the active set, where H includes the penalty's Hessian."""

    def minimum(
        self,
        coefs: Floats,
        gradient: Floats,
        penalty: Penalty,
        looseness: float,
        slack: float = 1e-12,
        guess: Floats | None = None,
    ) -> Floats:
        """The minimum of the penalty plus the model whose gradient at `coefs` is `gradient`.

        It stops when the KKT violation has fallen to `looseness` times its first value, or to
        `slack`.
        """
        if penalty is not self._penalty:
            self._penalty, self._blocks = penalty, self._blocks_of(penalty)
        working = self.outputs, self.terms
        point, slopes = coefs[working], gradient[working]
        if guess is not None:
            self._go_to(guess[working], point, slopes)
        found = np.zeros(coefs.shape) if self.loss.outputs == 1 else coefs * penalty.free
        found[working] = self._solve(point, slopes, looseness, slack)
        return found

    def _blocks_of(self, penalty: Penalty) -> PenaltyBlocks:
        assert penalty.norms is not None
        (strength, groups, units), terms, diagonal = penalty.norms, self.terms, self.diagonal
        extra = np.maximum(_DAMPING * diagonal + 1e-100, self._added.least - diagonal)
        extra += penalty.ridge[terms] + self._added.ridge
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
            self._newton(point, slopes, min(0.3, max(0.3 * wanted, 1e-6)))
            if self._kkt_violation(point, slopes) <= slack or self.effort > self.patience:
                break
            if (moved := self._sweep(point, slopes)[0]) <= max(looseness**2, 1e-22) * first:
                break
        return point

    def _kkt_violation(self, point: Floats, slopes: Floats) -> float:
        """The largest KKT violation of any block, as a share of its strength."""
        _, strength, units, _, _ = self._blocks
        strength = strength.repeat(np.diff(self.starts))
        sizes = np.sqrt(self._by_block(np.square(units * point)))
        residual = slopes / units + strength * units * point / np.where(sizes > 0, sizes, 1.0)
        excess = np.sqrt(self._by_block(np.square(residual))) - strength * (sizes == 0)
        usual = strength.mean(where=strength < 1e90) or 1.0  # stands in where there is no penalty
        return float((excess / np.where(strength > 0, strength, usual)).max(initial=0.0))

    def _by_block(self, values: Floats) -> Floats:
        """For each coefficient, the sum of `values` over its block."""
        if not self.grouped:
            return values
        return np.add.reduceat(values, self.starts[:-1]).repeat(np.diff(self.starts))

    def _newton(self, point: Floats, slopes: Floats, looseness: float) -> None:
        _, strength, units, extra, _ = self._blocks
        lengths, squares = np.diff(self.starts), np.square(units)
        strength, sizes = strength.repeat(lengths), np.sqrt(self._by_block(squares * point**2))
        inverse = 1 / np.where(sizes > 0, sizes, np.inf)
        outward = squares * point * inverse
        stiffness = strength * inverse * (lengths > 1).repeat(lengths)
        moving = (sizes > 0) | (strength == 0)
        active = ActiveSet(moving, sizes, outward, stiffness, extra + stiffness * squares)
        step = self._newton_step(active, point, -(slopes + strength * outward) * moving, looseness)

        inward = -self._by_block(outward * step) * (strength > 0)
        room = np.divide(sizes, inward, out=np.full(len(sizes), np.inf), where=inward > 0)
        clear = min(1.0, room.min())  # as far as no block passes through zero
        longer = [length for length in (1.0, 0.4, 0.1) if length > clear]
        for length in [*longer, clear, 0.9 * clear, 0.3 * clear, 0.03 * clear]:
            trial = np.where(room > length, point + length * step, 0.0)
            change = trial - point
            product = self._times(change) + extra * change
            both = np.sqrt(self._by_block(squares * trial**2)) + sizes + 1e-300
            growth = strength @ (squares * change * (trial + point) / both)
            if change @ (slopes + product / 2) + growth < 0:
                point[:] = trial
                slopes += product
                return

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
