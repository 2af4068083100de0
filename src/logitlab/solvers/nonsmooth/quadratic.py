"""A quadratic model of the loss on a working set, and its minimum together with the penalty.

Its Hessian is that of some rows at some earlier point.
"""

import functools
import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.kernels import tiers
from logitlab.kernels.quadratic import DAMPING, PenaltyBlocks
from logitlab.losses import Loss
from logitlab.objective import Point
from logitlab.objective.source import Batch
from logitlab.penalty import Penalty


class Quadratic(ABC):
    diagonal: Floats
    ceiling: Floats  # as in `PenaltyBlocks`
    products, patience = 0, math.inf  # with the Hessian so far, and how many are worth it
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
        self._penalty, self._kernels = penalty, tiers.for_working_set(len(self.terms))

    @property
    def is_spent(self) -> bool:
        return self.products > self.patience

    @abstractmethod
    def _solve(self, point: Floats, slopes: Floats, looseness: float, slack: float) -> Floats:
        """The minimum, from a `point` at which the model has these `slopes`. Both may change."""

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

        It may miss about `looseness` of the fall, and stops once no KKT violation exceeds `slack`.
        """
        self._penalty, self._blocks = penalty, self._blocks_of(penalty)
        working, coefs = (self.outputs, self.terms), origin.coefs
        point, slopes = coefs[working], origin.gradient[working]
        if guess is not None:
            self._go_to(guess[working], point, slopes)
        found = np.zeros(coefs.shape) if self.loss.outputs == 1 else coefs * penalty.free
        found[working] = self._solve(point, slopes, looseness, slack)
        return found

    def remainder(self, origin: Point, found: Floats) -> Floats | float:
        """What the step to a `minimum` lacks, because large coefficients have rounded it off."""
        return 0.0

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

    @functools.cached_property
    def _in_every_class(self) -> Indices:
        """A row of coefficients for each penalised term that the model has for all classes."""
        count = self.loss.outputs
        is_full = (np.bincount(self.places) == max(2, count)) & ~self._penalty.free[self.columns]
        members = np.flatnonzero(is_full[self.places])
        return members[self.places[members].argsort(kind="stable")].reshape(-1, count)

    def _shift_classes(self, point: Floats, slopes: Floats) -> None:
        """Shift each term in all classes to where its penalty is least, which leaves the loss.

        The Hessian is singular along such a shift. The best one is the mean for a group, and the
        median for a lasso. For an elastic net, the median takes in points around the mean too.
        """
        if len(members := self._in_every_class):
            values, ridge = point[members], self._penalty.ridge[self.terms[members[:, :1]]]
            shift, count = values.mean(axis=1, keepdims=True), self.loss.outputs
            if not self.grouped:
                pulls = self._blocks.strength[members[:, :1]] * np.linspace(1, -1, count + 1)
                around = np.divide(pulls, ridge, np.copysign(np.inf, pulls), where=ridge > 0)
                shift = np.sort(np.hstack([values, shift + around]), axis=1)[:, count, None]
            point[members] -= shift
            slopes[members] -= ridge * shift
