"""Fits along a run of penalties. Each starts from the last ones, with their curvature.

For a lasso, a stretch of close penalties is solved on a copy of the likeliest columns. One pass
then checks all of its fits against all terms, and those that miss a term are solved again.
"""

import functools
import math
from collections.abc import Callable, Iterator

import numpy as np

from logitlab import limits
from logitlab.arrays import Array, Floats, Indices
from logitlab.design import threaded
from logitlab.objective import Objective, Point
from logitlab.objective.source import MemorySource
from logitlab.penalty import Penalty
from logitlab.solvers import bases
from logitlab.solvers.costs import NEGLIGIBLE, Costs
from logitlab.solvers.loop import finish
from logitlab.solvers.proximal_directions import ProximalDirections
from logitlab.solvers.small import SmallProblem
from logitlab.solvers.smooth_directions import SmoothDirections
from logitlab.solvers.stopping import Solution
from logitlab.solvers.warm_starts import descend, directions_for, first_point


class _Walk:
    """Warm-started fits of one objective. `known` has, by lam, the coefficients and gradient."""

    def __init__(self, objective: Objective, known: dict[float, Floats], fits: int) -> None:
        self.objective, self.known, self.costs = objective, known, Costs(objective)
        self._fits, self._small = fits, SmallProblem.of(objective)
        self.evaluated: list[Floats] = []

    @functools.cached_property
    def _directions(self) -> SmoothDirections | ProximalDirections:
        return directions_for(self.objective, self.costs, fits=self._fits)

    def solve(
        self, penalty: Penalty, lams: list[float], start: Floats, largest_gap: float | None
    ) -> list[Solution]:
        """The fits of one or more of `lams`, of which the first is the penalty's."""
        self.objective.penalty = penalty
        solutions = self._small.solve(lams, self._start(start), largest_gap) if self._small else []
        points = [solution.point for solution in solutions]
        if not solutions:
            self._small = None
            solution, point = self._solve_by_steps(start, largest_gap)
            solutions, points = [solution], [point]
        self.evaluated += [point.coefs for point in points]
        for lam, (coefs, _, gradient) in list(zip(lams, points, strict=False))[-3:]:
            self.remember(
                lam, coefs, gradient - (lam / penalty.lam if lam else 1) * penalty.ridge * coefs
            )
        return solutions

    def _start(self, first: Floats) -> Floats:
        """The extrapolated fit. A lasso's coefficient that would cross zero stops at it."""
        if not self.known:
            return first
        lam, norms = self.objective.penalty.lam, self.objective.penalty.norms
        guess = self._guess(lam, 2, 0.8)[0]
        return guess * (guess * self.known[self.nearest(lam)][0] > 0) if norms else guess

    def _solve_by_steps(self, start: Floats, largest_gap: float | None) -> tuple[Solution, Point]:
        """The solution, and the point that was evaluated last."""
        objective, directions, penalty = self.objective, self._directions, self.objective.penalty
        if not self.known:
            point = first_point(objective, self.costs, start)
        elif isinstance(directions, ProximalDirections):
            point = objective.at(directions.predicted(*self._guess(penalty.lam, 3, 1.0)))
        else:
            point = objective.at(self._start(start))
        if largest_gap is None:
            # Held-out rows are more sensitive to a wide fit, so a cheap one goes further.
            costs = self.costs
            share = 1e-7 if costs.rows < costs.width and costs.one_pass < NEGLIGIBLE / 20 else 1e-5
            point, coefs, history = descend(
                objective, directions, point, lambda at: share * at.value + 1e-10, 300
            )
            solution = Solution(point._replace(coefs=coefs), "stopped", 0.0, history)
            point = point if penalty.norms else solution.point
        else:
            solution = finish(objective, self.costs, directions, point, largest_gap, polish=False)
            point = solution.point
        if isinstance(directions, SmoothDirections):
            directions.retarget()  # This also frees the L-BFGS pairs while other folds are fitted.
        return solution, point

    def remember(self, lam: float, coefs: Floats, gradient: Floats) -> None:
        self.known[lam] = np.array([coefs, gradient])
        for inner in sorted(self.known)[3:-1]:  # only the ends are ever extended or refined
            del self.known[inner]

    def nearest(self, lam: float) -> float:
        return min(self.known, key=lambda other: abs(other - lam))

    def _guess(self, lam: float, points: int, boldness: float) -> Floats:
        """Extrapolate the last fits by a polynomial in log(lam), or else take the nearest one."""
        lams = sorted(self.known)
        if lam >= lams[0] or len(lams) == 1 or not lam:
            return self.known[self.nearest(lam)]
        places = [math.log(one) for one in lams[:points]]
        wanted = max(math.log(lam), places[0] - 1.2 * (places[1] - places[0]))
        places = places[: 2 if places[0] - wanted > 0.2 else None]
        guess = (1 - boldness) * self.known[lams[0]]
        for one, at in zip(lams, places, strict=False):
            share = math.prod((wanted - other) / (at - other) for other in places if other != at)
            guess += boldness * share * self.known[one]
        return guess


class PathSolver:
    def __init__(self, objective: Objective, start: Floats, fits: int = 50) -> None:
        """About `fits` will be asked for, here and in other folds."""
        self._objective, self._start, self._fits = objective, start, fits
        self._whole = _Walk(objective, {}, fits)
        self._squares: Floats | None = None
        self._boldness = 0.85  # the KKT ratio below which a column is left out
        self._slack: Floats | float = 0.0
        self._basis_kind = bases.cheaper(objective, self._whole.costs, fits // 2)

    @functools.cached_property
    def _basis(self) -> tuple[bases.Basis, _Walk]:
        assert self._basis_kind is not None
        basis = self._basis_kind(self._objective)
        return basis, _Walk(basis.objective, {}, self._fits)

    def solve(
        self, penalty_at: Callable[[float], Penalty], lams: list[float], largest_gap: float | None
    ) -> Iterator[Solution]:
        """`lams` fall. Without `largest_gap`, they are solved to about 1e-5, with no proof."""
        missed = np.zeros(self._objective.source.width, bool)
        while lams:
            penalty = penalty_at(lams[0])
            if (penalty.norms is None) != (self._objective.penalty.norms is None):  # lam is 0
                self._objective.penalty = penalty
                self._whole = _Walk(self._objective, self._whole.known, self._fits)
            stretch = [lam for lam in lams[:12] if lam >= 0.66 * lams[0]]
            if largest_gap is None and (rough := self._in_other_basis(penalty)):
                solved = [rough]
            elif (columns := self._likely_columns(penalty, stretch[-1], missed)) is None:
                solved = self._whole.solve(penalty, stretch, self._start, largest_gap)
            else:
                solved = self._solve_within(columns, penalty, stretch, largest_gap, missed)
                self._boldness *= 1.0 if len(solved) == len(stretch) else 0.7
            yield from solved
            lams = lams[len(solved) :]

    def _in_other_basis(self, penalty: Penalty) -> Solution | None:
        """Rough ridge fits share one change of basis, for as long as it is accurate."""
        if not (self._basis_kind and penalty.lam):
            return None
        self._objective.penalty = penalty
        basis, walk = self._basis
        found = walk.solve(
            basis.penalty(penalty.lam), [penalty.lam], basis.start(self._start), None
        )[0]
        coefs = found.point.coefs
        if (point := basis.lifted(coefs, basis.objective.at(coefs).value)) is None:
            self._basis_kind = None
            return None
        self._whole.remember(penalty.lam, point.coefs, point.gradient - penalty.ridge * point.coefs)
        return found._replace(point=point)

    def _likely_columns(self, penalty: Penalty, lowest: float, missed: Array) -> Indices | None:
        """The columns in use, and those whose gradient is near their strength. None means all."""
        source, norms, known = self._objective.source, penalty.norms, self._whole.known
        is_large = isinstance(source, MemorySource) and source.entries >= 100_000
        if not (norms and known and lowest and is_large):
            return None
        coefs, gradient = known[last := self._whole.nearest(penalty.lam)]
        share = (lowest / last) ** 0.8 * self._boldness * last / penalty.lam
        slopes = norms.dual_norms(np.abs(gradient) + self._slack)
        likely = slopes >= min(share, 0.85) * norms.strength
        likely |= norms.sizes(coefs) > 0
        chosen = np.atleast_2d(norms.by_term(likely)).any(axis=0) | missed
        share = np.count_nonzero(chosen) / len(chosen)
        worth_it = share < 0.8 and limits.fits_in_memory(16.0 * share * source.entries)
        return chosen.nonzero()[0] if worth_it else None

    def _solve_within(
        self,
        columns: Indices,
        penalty: Penalty,
        lams: list[float],
        largest_gap: float | None,
        missed: Array,
    ) -> list[Solution]:
        """Fit the lams on `columns` alone, as far as the first that needs another column.

        That column is then marked in `missed`.
        """
        objective, norms = self._objective, penalty.norms
        assert norms is not None
        assert isinstance(objective.source, MemorySource)
        design, response = objective.source.design, objective.source.response
        narrow, first = objective.narrowed(columns), penalty.of_terms(columns)
        known = {lam: state[..., columns] for lam, state in self._whole.known.items()}
        walk, solutions = _Walk(narrow, known, self._fits), list[Solution]()
        while rest := lams[len(solutions) :]:
            solutions += walk.solve(first.at(rest[0]), rest, self._start[:, columns], largest_gap)
        evaluated = walk.evaluated
        margins = threaded.times(narrow.source.design, np.concatenate(evaluated))
        offset = 0.0 if response.offset is None else response.offset
        slopes = [
            objective.loss.evaluate(one + offset, response)[1]
            for one in np.split(margins, len(lams))
        ]
        objective.passes += 1
        gradients = np.split(threaded.moments(design, np.concatenate(slopes), 1)[0], len(lams))
        if self._squares is None:
            self._squares = threaded.moments(design, response.weights[None], 2)[1]
        outside = np.ones(design.width, bool)
        outside[columns] = False

        # The proof's dual point has a gradient within this much of the fit's own.
        largest = max(solution.gap for solution in solutions) / (4 if len(slopes[0]) == 1 else 1)
        self._slack = slack = np.sqrt(self._squares * largest)
        checked = []
        for lam, solution, gradient in zip(lams, solutions, gradients, strict=True):
            strength = norms.strength * (lam / penalty.lam)
            violated = norms.dual_norms(np.abs(gradient) + slack) > strength
            left_out = norms.by_term(violated) & outside
            if left_out.any():
                missed |= np.atleast_2d(left_out).any(axis=0)
                break
            coefs: Floats = np.zeros(gradient.shape)
            coefs[:, columns] = solution.point.coefs
            checked.append(solution._replace(point=Point(coefs, solution.point.value, gradient)))
        for lam, solution, coefs in list(zip(lams, checked, evaluated, strict=False))[-3:]:
            whole = np.zeros(solution.point.coefs.shape)
            whole[:, columns] = coefs
            self._whole.remember(lam, whole, solution.point.gradient)
        return checked
