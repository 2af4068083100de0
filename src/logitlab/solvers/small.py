"""Problems whose Hessian is small are solved whole, by `kernels.whole`."""

import math
from collections.abc import Sequence

import numpy as np

from logitlab.arrays import Floats
from logitlab.kernels import tiers, whole
from logitlab.kernels.quadratic import DAMPING
from logitlab.objective import Objective, Point
from logitlab.objective.source import Batch
from logitlab.solvers.protocols import Solution, Status

# Past these, the general solver's sampled and reused curvature pays. Work is rows x coefficients^2.
_MOST_MARGINS, _MOST_CELLS, _MOST_SMOOTH_WORK, _MOST_LASSO_WORK = 1e5, 1e6, 3e7, 1e8
_FACTORISING_ROWS = 100  # Factorising a Hessian costs about as much as this many more rows.
# Shares of the objective, within which of its minimum a fit ends: one that is only compared by
# held-out rows, one of a path, and one by itself, which goes on to rounding level.
_ROUGH, _PROVABLE, POLISHED = 1e-10, 1e-15, 1e-20


class SmallProblem:
    """An objective's rows in the form that `kernels.whole` takes, for any lam."""

    def __init__(self, objective: Objective, rows: Batch) -> None:
        (labels, weights, *_), norms = rows.response, objective.penalty.norms
        outputs, source, self._objective = objective.loss.outputs, objective.source, objective
        places = np.arange(outputs * source.width)
        self._starts = np.array([0, len(places)])
        if norms:
            places, self._starts = norms.side_by_side(places % source.width)
        self._terms, self._order = places % source.width, places.argsort(kind="stable")
        self._rows = whole.SmallRows(
            rows.design.dense_columns(),
            places,
            np.array(labels, np.float64, ndmin=2),
            np.array(labels, np.intp),
            np.array(weights, np.float64, ndmin=2),
            np.zeros((outputs, source.rows)) + rows.response.offset_or_zero,
        )

    @classmethod
    def of(cls, objective: Objective) -> SmallProblem | None:
        source, outputs = objective.source, objective.loss.outputs
        if not source.held or source.design.is_approximate:
            return None
        if source.rows * outputs > _MOST_MARGINS or source.rows * source.width > _MOST_CELLS:
            return None
        is_narrow = source.width * outputs <= _most_terms(objective)
        return cls(objective, source.held) if is_narrow or objective.penalty.norms else None

    def solve(
        self,
        lams: Sequence[float],
        start: Floats,
        largest_gap: float | None,
        share: float = _PROVABLE,
    ) -> list[Solution]:
        """The fits of the lams, from the objective's own on, until one needs the general solver.

        Without `largest_gap`, they are rough and have no proof.
        """
        objective, places, most = self._objective, self._rows.places, _most_terms(self._objective)
        status: Status = "converged" if largest_gap else "stopped"
        goal = whole.Goal(share if largest_gap else _ROUGH, largest_gap or math.inf, most)
        factors = np.array([1.0, *(lam / lams[0] for lam in lams[1:])])
        fits, logs = np.empty((len(lams), 2, len(places))), np.empty((len(lams), whole.LOG_LENGTH))
        fits[0, 0], solutions = start.take(places), []
        solved = tiers.solve_whole(self._rows, self._flat_penalty(), goal, factors, fits, logs)
        for at in range(solved):
            coefs, gradient = fits[at].take(self._order, axis=1).reshape(2, *start.shape)
            coefs = coefs if objective.penalty.norms else objective.loss.canonical(coefs)
            gap, steps, *values = logs[at].tolist()
            objective.passes += int(steps) + 1
            gradient += factors[at] * objective.penalty.ridge * coefs
            point = Point(coefs, values[int(steps) - 1], gradient)
            solutions.append(Solution(point, status, gap, values[: int(steps)]))
        return solutions

    def _flat_penalty(self) -> whole.FlatPenalty:
        penalty, damping = self._objective.penalty, np.full(len(self._terms), DAMPING)
        strength, units = np.zeros(1), np.ones(len(damping))
        if penalty.norms:
            strength, units = penalty.norms.flat(self._terms, self._starts)
        if self._objective.loss.outputs > 1:
            # A shift of all classes changes nothing, so the commonest one's free terms are held.
            held = self._rows.places // len(penalty.ridge) == self._objective.class_totals.argmax()
            damping[held & penalty.free[self._terms]] = 1.0
        ridge = penalty.ridge[self._terms]
        return whole.FlatPenalty(self._starts, strength, units, 1 / units, ridge, damping)


def _most_terms(objective: Objective) -> float:
    work = _MOST_LASSO_WORK if objective.penalty.norms else _MOST_SMOOTH_WORK
    return math.sqrt(work / (objective.source.rows + _FACTORISING_ROWS))
