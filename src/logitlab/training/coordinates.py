"""The objective as a textbook states it: per row, in the coefficients that the penalty sees."""

import numpy as np

from logitlab.arrays import Floats
from logitlab.objective import Evaluation
from logitlab.training.problem import Coefficients, Problem


class Coordinates:
    """A linear change of variables over the solver's own objective.

    A point has shape (outputs, terms + 1), with the intercept last. If the terms are standardised,
    the intercept is measured at their means.
    """

    def __init__(self, problem: Problem, lam: float) -> None:
        self._problem, features = problem, problem.features
        self.objectives = [objective for objective, _ in problem.objectives(lam)]
        self._origin = np.zeros(len(features.units))
        if features.candidate.standardize is True and problem.task.intercept:
            count = features.numeric_width
            self._origin[:count] = features.statistics.mean[:count]

    def point(self, plain: Coefficients) -> Floats:
        slopes = plain.slopes * self._problem.conditioning.useful
        intercept = (plain.intercept + plain.slopes @ self._origin) * self._problem.task.intercept
        return np.column_stack([slopes * self._problem.features.units, intercept])

    def coefs(self, point: Floats) -> Floats:
        """The solver's coefficients."""
        slopes = point[:, :-1] * self._problem.conditioning.useful / self._problem.features.units
        intercept = point[:, -1] * self._problem.task.intercept - slopes @ self._origin
        return self._problem.conditioned(Coefficients(slopes, intercept))

    def evaluations(self, point: Floats) -> list[Evaluation]:
        parts = np.split(self.coefs(point), len(self.objectives))
        return [objective.at(part) for objective, part in zip(self.objectives, parts, strict=True)]

    def evaluate(self, point: Floats) -> tuple[float, Floats]:
        """The value and the gradient."""
        problem, found = self._problem, self.evaluations(point)
        gradient = np.concatenate([one.gradient for one in found])
        if (norms := self.objectives[0].penalty.norms) is not None:
            gradient += np.concatenate([norms.subgradient(one.coefs) for one in found])
        centre, scale, _, useful, _ = problem.conditioning
        slopes = gradient[:, :-1] / np.where(useful, scale, 1.0)
        slopes += gradient[:, -1:] * (centre - self._origin)
        gradient[:, :-1] = slopes * useful / problem.features.units
        return problem.per_row * sum(one.value for one in found), problem.per_row * gradient
