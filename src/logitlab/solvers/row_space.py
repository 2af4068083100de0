"""A ridge fit of n rows and far more terms, as a fit of only n terms.

With a ridge D, the coefficients are D^-1 X' a for some a. If X D^-1 X' = U'U, then z = U a has the
margins U'z and the penalty |z|^2 / 2. The matrix costs n^2 d, and loses half of the digits, so
the answer is still proven on X itself.
"""

import dataclasses

import numpy as np
import scipy.linalg

from logitlab.arrays import Floats
from logitlab.design import threaded
from logitlab.design.dense import array_design
from logitlab.objective import Objective, Point
from logitlab.objective.source import MemorySource
from logitlab.penalty import Penalty
from logitlab.solvers.cholesky import Cholesky, add_to_diagonal
from logitlab.solvers.costs import NEGLIGIBLE, Costs


def pays(objective: Objective, costs: Costs) -> bool:
    ridge, norms, _ = objective.penalty
    return (
        isinstance(objective.source, MemorySource)
        and norms is None
        and 3 * costs.rows < costs.width
        and costs.rows**2 < objective.source.entries + 20 * costs.width
        and costs.kernel < max(2 * NEGLIGIBLE, 40 * costs.one_pass)
        and bool(ridge[:-1].all())
    )


class RowSpace:
    def __init__(self, whole: Objective) -> None:
        assert isinstance(whole.source, MemorySource)
        self._design, ridge = whole.source.design, whole.penalty.ridge
        self._whole, self._lam = whole, whole.penalty.lam
        self._inverse = np.append(whole.useful / ridge[:-1], 0.0)
        kernel = self._design.row_gram(self._inverse)
        self._root = np.triu(Cholesky(add_to_diagonal(kernel, 1e-14 * kernel.diagonal())).upper)
        zeros, ones = np.zeros(len(kernel) + 1), np.ones(len(kernel))
        design = array_design(self._root.T, zeros[1:], ones, whole.intercept)
        self.objective = dataclasses.replace(
            whole,
            source=MemorySource(design, whole.source.response, whole.loss.outputs),
            penalty=Penalty(np.append(ones, ridge[-1])),
            level=zeros,
            useful=ones > 0,
            outlier_size=zeros,
            extent=None,
        )

    def penalty(self, lam: float) -> Penalty:
        """The row space's penalty for another lam above zero."""
        ridge = np.full(len(self._root) + 1, lam / self._lam)
        ridge[-1] = not self.objective.intercept
        return Penalty(ridge, None, lam)

    def start(self, coefs: Floats) -> Floats:
        """A start in the row space that keeps only the intercepts of `coefs`."""
        return np.column_stack([np.zeros((len(coefs), len(self._root))), coefs[:, -1]])

    def lifted(self, own: Floats, value: float) -> Point | None:
        """The original objective's point for these coefficients. It should have the same value.

        None means that too many digits were lost, as when one column dwarfs the others.
        """
        by_row = scipy.linalg.solve_triangular(self._root, own[:, :-1].T, check_finite=False).T
        coefs = threaded.moments(self._design, by_row, 1)[0] * self._inverse
        coefs[:, -1] = own[:, -1]
        point = self._whole.at(coefs)
        return point if abs(point.value - value) <= 1e-7 * value else None
