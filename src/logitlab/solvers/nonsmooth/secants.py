"""The minimum of an L-BFGS model of the Hessian together with the penalty.

In its compact form that model is c D - W' K^-1 W, where D is diagonal and W has two rows for each
pair. Given a = K^-1 W step, the minimum is a proximal step on c D alone. So Newton's method runs
on the few entries of a.
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from logitlab.arrays import Floats
from logitlab.kernels.quadratic import PenaltyBlocks

_PAIRS, _MOST_ROUNDS = 10, 5  # Twice as many of either save fewer products than they cost.


class ProximalSecants:
    def __init__(self, kernels: Any, diagonal: Floats) -> None:
        self._kernels, self._diagonal, self._seen, self._scale = kernels, diagonal, 0, 1.0
        self._rows = np.zeros((2 * _PAIRS, len(diagonal)))  # of W: D step, and then its change
        self._products = np.zeros((2 * _PAIRS, 2 * _PAIRS))  # of each step with the earlier rows

    def remember(self, step: Floats, change: Floats) -> None:
        at, norm = 2 * (self._seen % _PAIRS), np.sqrt(abs(step @ change)) + 1e-300
        step, change, self._seen = step / norm, change / norm, self._seen + 1
        self._rows[at], self._rows[at + 1] = self._diagonal * step, change
        self._products[at] = self._products[:, at] = self._rows @ step
        self._products[at + 1] = self._products[:, at + 1] = 0.0
        # This is the geometric mean of the two scales of Barzilai and Borwein.
        self._scale = np.sqrt(change @ (change / self._diagonal) / self._products[at, at])

    def forget(self) -> bool:
        """False if there was nothing to forget."""
        had_pairs, self._seen = self._seen > 0, 0
        return had_pairs

    def minimum(self, blocks: PenaltyBlocks, point: Floats, slopes: Floats) -> Floats:
        count, diagonal = 2 * min(self._seen, _PAIRS), self._scale * self._diagonal
        blocks, firsts = blocks._replace(extra=diagonal, ceiling=diagonal), blocks.starts[:-1]
        rows, pull, aim = self._rows[:count], diagonal * point - slopes, point
        middle = self._products[:count, :count] / self._scale - np.diag(np.arange(count) % 2)
        for _ in range(_MOST_ROUNDS if count else 0):
            active = self._kernels.linearise(blocks, aim, slopes + diagonal * (aim - point))
            inverse = active.moving / active.bend
            weighted = rows * inverse
            if len(firsts) < len(point):  # A group's norm adds a term of rank one to its Hessian.
                outward, stiffness = active.outward * inverse, active.stiffness[firsts]
                rest = 1 - stiffness * np.add.reduceat(outward * active.outward, firsts)
                along = np.add.reduceat(rows * outward, firsts, axis=1) * stiffness / (rest + 1e-14)
                weighted += along.repeat(np.diff(blocks.starts), axis=1) * outward
            wanted = rows @ (aim - point) + weighted @ active.residual
            correction = lapack.dgesv(middle - weighted @ rows.T, wanted)[2] @ rows
            signs, aim = np.sign(aim), self._kernels.shrunk(blocks, pull + correction)
            if (np.sign(aim) == signs).all():
                break
        return aim if count else self._kernels.shrunk(blocks, pull)
