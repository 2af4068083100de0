"""Ridge fits in another basis, in which the same problem is cheaper to solve.

With a ridge D, the coefficients are written as D^-1/2 Q z for an orthonormal Q, so that the penalty
is the same for all of z. Both bases lose digits, so the answer is still proven on X itself.
"""

import dataclasses
import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import scipy.linalg

from logitlab import limits, threads
from logitlab.arrays import Floats
from logitlab.cholesky import Cholesky, add_to_diagonal
from logitlab.design import Design, threaded
from logitlab.design.base import MANY_OUTPUTS
from logitlab.design.dense import SingleDesign, array_design
from logitlab.objective import Objective
from logitlab.objective.source import MemorySource
from logitlab.penalty import Penalty
from logitlab.solvers.costs import NEGLIGIBLE, Costs

_ROWS_PER_AXIS = 6  # So many rows for each column place the principal axes well enough.
# The passes of a wide fit on its own columns. It is hard with so many terms per unit of ridge.
_USUAL_PASSES, _PASSES_IF_HARD, _WEAK_RIDGE_TERMS = 75, 250, 1_000
_PROBES, _AGREEMENT = 32, 1e-5  # rows on which the two bases are compared, and how closely


class Basis(ABC):
    """`objective` is the problem in z, with the intercept last as ever."""

    def __init__(self, whole: Objective) -> None:
        assert whole.source.held
        self._whole, self._lam, self._ridge = whole, whole.penalty.lam, whole.typical_ridge
        self._design, self._response = whole.source.held[:2]
        if not self._response.weights.all():  # A fold's held-out rows have no part in its fit.
            rows = np.flatnonzero(self._response.weights)
            self._design, self._response = self._design.take(rows), self._response.take(rows)
        self._inverse = np.append(whole.useful * self._ridge / whole.penalty.ridge[:-1], 0.0)
        probes = np.arange(0, self._design.rows, 1 + self._design.rows // _PROBES)
        original, design = self._design.take(probes), self._rotated(self._design)
        self._probes = original, design.take(probes)
        zeros = np.zeros(design.width)
        self.objective = dataclasses.replace(
            whole,
            source=MemorySource(design, self._response, whole.loss.outputs),
            level=zeros,
            useful=zeros[1:] == 0,
            outlier_size=zeros,
            extent=None,
        )
        self.objective.penalty = self.penalty(self._lam)

    @abstractmethod
    def _rotated(self, design: Design) -> Design: ...

    @abstractmethod
    def _slopes(self, own: Floats) -> Floats:
        """The original coefficients for these in z. The intercept's is overwritten."""

    def penalty(self, lam: float) -> Penalty:
        """The penalty on z for any lam above zero."""
        ridge = np.full(self.objective.source.width, self._ridge * lam / self._lam)
        ridge[-1] = not self.objective.intercept
        return Penalty(ridge, None, lam)

    def start(self, coefs: Floats) -> Floats:
        """A start in z. By default it keeps only the intercepts of `coefs`."""
        return np.column_stack([np.zeros((len(coefs), len(self.objective.useful))), coefs[:, -1]])

    def lifted(self, own: Floats) -> Floats | None:
        """The original coefficients. They should have the same penalty and margins.

        None means that too many digits were lost, as when one column dwarfs the others.
        """
        coefs = self._slopes(own)
        coefs[:, -1] = own[:, -1]
        margins, expected = self._probes[0].times(coefs), self._probes[1].times(own)
        penalty = self._whole.penalty.evaluate(coefs)[0], self.objective.penalty.evaluate(own)[0]
        is_same = np.abs(margins - expected).max() <= _AGREEMENT * (1 + np.abs(expected).max())
        return coefs if is_same and math.isclose(*penalty, rel_tol=_AGREEMENT) else None


class RowSpace(Basis):
    """For n rows and far more terms: a fit of only n terms, after n^2 d of work.

    The coefficients are D^-1 X' a for some a. If X D^-1 X' = U'U, then z = U a has margins U'z.
    """

    def _rotated(self, design: Design) -> Design:
        kernel = design.row_gram(self._inverse)
        self._root = np.triu(Cholesky(add_to_diagonal(kernel, 1e-14 * kernel.diagonal())).upper)
        ones = np.ones(len(kernel))
        return array_design(self._root.T, 0 * ones, ones, self._whole.intercept)

    def _slopes(self, own: Floats) -> Floats:
        by_row = scipy.linalg.solve_triangular(self._root, own[:, :-1].T, check_finite=False).T
        return threaded.moments(self._design, by_row, 1)[0] * self._inverse


class PrincipalAxes(Basis):
    """For many classes: uncorrelated columns in single precision, after n d^2 + 10 d^3 of work.

    Each class's block of the Hessian is then nearly diagonal, so that one factorisation does the
    work of one for each class, and serves every lam.
    """

    def _rotated(self, design: Design) -> Design:
        roots, shared = np.sqrt(self._inverse), self._whole.shared
        # Any orthonormal Q gives the same problem, so the first fold's serves all of them.
        self._vectors: Any = shared.get("axes") if shared else None
        if self._vectors is None or len(self._vectors) != design.width - 1:
            self._vectors = self._eigenvectors(design, roots)
        if shared is not None:
            shared["axes"] = self._vectors
        self._roots = roots[:-1]
        axes = np.eye(design.width, dtype=np.float32)
        axes[:-1, :-1] = self._vectors * self._roots[:, None]
        cells = np.empty((design.rows, design.width), np.float32)

        def fill(rows: slice) -> None:
            tile = design.take(rows).scaled_rows(np.ones(rows.stop - rows.start), np.float32)
            np.matmul(tile, axes, out=cells[rows])

        threads.ordered_map(fill, threaded.tile_rows(design.rows, design.width))
        del self._design
        return SingleDesign(cells)

    def _slopes(self, own: Floats) -> Floats:
        return np.column_stack([own[:, :-1] @ self._vectors.T * self._roots, own[:, -1]])

    def start(self, coefs: Floats) -> Floats:
        if not coefs[:, :-1].any():
            return coefs
        scaled = coefs[:, :-1] / np.where(self._roots > 0, self._roots, np.inf)
        return np.column_stack([scaled @ self._vectors, coefs[:, -1]])

    def _eigenvectors(self, design: Design, roots: Floats) -> Floats:
        some = np.arange(0, design.rows, 1 + design.rows // (_ROWS_PER_AXIS * design.width + 5_000))
        weights = self._response.weights[some]
        gram = threaded.gram(design.take(some), weights, np.float32).astype(np.float64)
        if gram[-1, -1]:  # This centres the columns.
            gram -= np.outer(gram[-1], gram[-1] / gram[-1, -1])
        gram = (gram * np.outer(roots, roots))[:-1, :-1]
        scaled = (gram / (gram.diagonal().max() or 1.0)).astype(np.float32)
        return scipy.linalg.eigh(scaled, driver="evd", check_finite=False)[1].astype(np.float64)


def cheaper(objective: Objective, fits: int = 1) -> type[Basis] | None:
    """The basis, if any, in which so many `fits` would take less time."""
    (ridge, norms, _), source = objective.penalty, objective.source
    if norms is not None or not source.held or not ridge[:-1].all():
        return None
    costs = Costs(objective)
    is_wide = 3 * costs.rows < costs.width and costs.rows**2 < source.entries + 20 * costs.width
    is_hard = costs.dense and costs.width > _WEAK_RIDGE_TERMS * objective.typical_ridge
    on_columns = (_PASSES_IF_HARD if is_hard else _USUAL_PASSES) * costs.one_pass
    if is_wide and costs.kernel < max(2 * NEGLIGIBLE, on_columns):
        return RowSpace
    if costs.outputs < MANY_OUTPUTS or source.entries != costs.rows * costs.width:
        return None
    if costs.is_approximate or not limits.fits_in_memory(8.0 * source.entries):
        return None
    needs_blocks = costs.coupled(10 * costs.coupled_width, 4) > 3 * costs.one_pass
    # One fit takes some 40 passes, and the eigenvectors about d^3 / 12 nanoseconds.
    pays = objective.shared or costs.width**3 / 12 < 40 * max(1, fits) * costs.one_pass
    return PrincipalAxes if needs_blocks and pays else None
