"""Sorting the directions of the coefficients into identified, aliased and separating ones.

Along an aliased direction no row's margin changes. Along a separating one the likelihood rises for
ever. The rest have a finite estimate and a standard error.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg

from logitlab.arrays import Array, Floats
from logitlab.cholesky import Cholesky
from logitlab.inference import separation
from logitlab.kernels.formulas import SAFE_SHRINKAGE
from logitlab.objective import Evaluation, Objective
from logitlab.objective.whitening import whitening_basis
from logitlab.solvers import line_search

VANISHING = 1e-6  # a probability this small may be on its way to 0


class Directions(NamedTuple):
    """Each set of directions has the shape (directions, outputs, width)."""

    objective: Objective  # without the probabilities that the separation takes to 0
    point: Evaluation  # its minimum
    whitening: Floats  # In these directions, its Hessian is the identity.
    aliases: Floats
    separating: Floats
    gains: Floats  # as `separation.gains_along` gives them, for the separating directions


class _Space:
    """Coefficients as combinations of a basis, with the first of several classes held at zero."""

    def __init__(self, objective: Objective, basis: Floats, changes_basis: bool) -> None:
        self._count, self._basis, self._changes_basis = objective.loss.outputs, basis, changes_basis
        self._outputs = list(range(self._count > 1, self._count))
        self.size = len(self._outputs) * basis.shape[1]

    def hessian(self, point: Evaluation) -> Floats:
        if self._changes_basis:
            return point.hessian(self._outputs, np.float64, self._basis)
        hessian = point.hessian(self._outputs, np.float64, None)
        used = np.tile(self._basis.any(axis=1), len(self._outputs))
        return hessian[np.ix_(used, used)]

    def directions(self, vectors: Floats) -> Floats:
        found = np.zeros((vectors.shape[1], self._count, len(self._basis)))
        shape = len(found), len(self._outputs), self._basis.shape[1]
        found[:, self._outputs] = vectors.T.reshape(shape) @ self._basis.T
        return found


def if_full_rank(objective: Objective, point: Evaluation) -> Directions | None:
    """The directions at a proven minimum, or None if some column is aliased."""
    coefs = point.coefs
    space = _Space(
        objective, np.eye(coefs.shape[1])[:, objective.penalty.free], changes_basis=False
    )
    factor = Cholesky(space.hessian(point))
    if factor.weakest_pivot < 1e-7:
        return None
    none = np.zeros((0, *coefs.shape))
    whitening = space.directions(_inverse_factor(factor))
    return Directions(objective, point, whitening, none, none, np.zeros((0, 0)))


def _inverse_factor(factor: Cholesky) -> Floats:
    return scipy.linalg.solve_triangular(factor.upper, np.eye(len(factor.upper)))


def classify(objective: Objective, coefs: Floats, finite: bool) -> Directions | None:
    """Sort the directions into the three kinds. None if that could not be proven.

    Unless the optimum is known to be `finite`, the probabilities that seem to vanish are dropped.
    If the rest then has a finite minimum, every separating direction lies in the null space of its
    Hessian, and a small linear programme finds them.
    """
    objective, zeros = objective.unpenalised(), np.zeros(coefs.shape)
    no_offset = objective.with_response(lambda response: response._replace(offset=None))
    basis, null = whitening_basis(no_offset, no_offset.at(zeros))
    space, of_null = _Space(objective, basis, True), _Space(objective, null, True)
    aliases = of_null.directions(np.eye(of_null.size))
    point = objective.at(coefs)
    if finite:
        regular = space.directions(_inverse_factor(Cholesky(space.hessian(point))))
        return Directions(objective, point, regular, aliases, aliases[:0], np.zeros((0, 0)))

    if not objective.source.held:
        return None  # Streamed rows cannot keep a mask of the vanishing probabilities.

    def without(dropped: Array) -> tuple[Objective, Evaluation, Floats | None, Floats]:
        rest, bare = separation.without(objective, dropped), separation.without(no_offset, dropped)
        values, vectors = np.linalg.eigh(space.hessian(bare.at(zeros)))
        seen = values > 1e-11
        lowest, whitening = _minimum(rest, point.coefs, space, vectors[:, seen])
        return rest, lowest, whitening, space.directions(vectors[:, ~seen])

    dropped = separation.probabilities_below(point, VANISHING)
    for _ in range(8):
        rest, point, whitening, flat = without(dropped)
        if whitening is not None:
            break
        dropped |= separation.probabilities_below(point, VANISHING)
    else:
        return None
    if (vanishing := separation.among(objective, dropped, flat, coefs)) is None:
        return None
    if (vanishing != dropped).any():
        rest, point, whitening, flat = without(vanishing)
    if whitening is None:
        return None
    gains = separation.gains_along(objective, vanishing, flat)
    return Directions(rest, point, whitening, aliases, flat, gains)


class Held:
    """The least loss with one linear function of the coefficients held at some value."""

    def __init__(self, objective: Objective, function: Callable[[Floats], Floats]) -> None:
        """`function` takes a stack of coefficients. The others may be infinite at the least."""
        self._objective = objective = objective.unpenalised()
        self._coefs = np.zeros((objective.loss.outputs, objective.source.width))
        no_offset = objective.with_response(lambda response: response._replace(offset=None))
        basis = whitening_basis(no_offset, no_offset.at(self._coefs))[0]
        self._space, self._value = _Space(objective, basis, True), 0.0
        contrast = function(self._space.directions(np.eye(self._space.size)))
        self.error = float(np.linalg.norm(contrast))  # its standard error where all are zero
        self._free = scipy.linalg.null_space(contrast[None])
        (self._rise,) = self._space.directions(contrast[:, None] / self.error**2)

    def least(self, value: float) -> float:
        start = self._coefs + (value - self._value) * self._rise
        point = _minimum(self._objective, start, self._space, self._free)[0]
        self._coefs, self._value = point.coefs, value
        return point.value


def _minimum(
    objective: Objective, coefs: Floats, space: _Space, vectors: Floats
) -> tuple[Evaluation, Floats | None]:
    """Newton's method along `vectors`: the point, and its whitening directions if it is finite."""
    point = objective.at(coefs)
    if not vectors.size:
        return point, space.directions(vectors)
    for _ in range(60):
        factor = Cholesky(vectors.T @ space.hessian(point) @ vectors)
        whitening = space.directions(vectors @ _inverse_factor(factor))
        gradient = np.tensordot(whitening, point.gradient, 2)
        step = -np.tensordot(gradient, whitening, 1)
        if gradient @ gradient <= 1e-13 * max(point.value, 1e-3):
            safe = factor.weakest_pivot > 1e-14 and point.shrinkage(step) <= SAFE_SHRINKAGE
            return (objective.at(point.coefs + step), whitening) if safe else (point, None)
        point, share = line_search.search(objective, point, step, -float(gradient @ gradient))
        if not share:
            break
    return point, None
