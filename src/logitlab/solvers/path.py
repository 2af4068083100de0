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
from logitlab.penalty import Penalty
from logitlab.solvers.loop import Descent
from logitlab.solvers.protocols import Solution
from logitlab.solvers.small import SmallProblem
from logitlab.solvers.smooth import bases
from logitlab.solvers.warm_starts import first_point

_ROUGH, _ROUGH_STEPS = 1e-5, 300  # the share of f from which a rough fit takes one last step
_STRETCH, _STRETCH_SHARE = 12, 0.66  # the most lams in one, and the least share of its first
_LEAST_NARROWED = 100_000  # entries; with fewer, a copy saves less than it costs
_FINE_STEP = 0.2  # in log(lam): over a longer one, a parabola extrapolates no better than a line
_RIDGE_BOLDNESS = 0.8  # A ridge's path bends, so only this share of a line's change is taken.
# A column is left out if its KKT ratio is below the first, which falls by the second after a miss.
_LIKELY_RATIO, _AFTER_A_MISS = 0.95, 0.9


class _Walk:
    """Warm-started fits of one objective. `known` has, by lam, the coefficients and gradient."""

    def __init__(self, objective: Objective, known: dict[float, Floats], fits: int) -> None:
        self.objective, self.known = objective, known
        self._fits, self._small = fits, SmallProblem.of(objective)
        self.evaluated: list[Floats] = []  # for each fit, the last point whose gradient is known

    @functools.cached_property
    def _descent(self) -> Descent:
        return Descent(self.objective, fits=max(2, self._fits))

    def solve(
        self, penalty: Penalty, lams: list[float], start: Floats, largest_gap: float | None
    ) -> list[Solution]:
        """The fits of one or more of `lams`, of which the first is the penalty's."""
        self.objective.penalty, guess = penalty, self._guess(penalty)
        if self._small and guess is not None:  # A lasso's coefficient stops at zero.
            start = guess[0] * (guess[0] * self.known[self.nearest(penalty.lam)][0] > 0)
        solutions = self._small.solve(lams, start, largest_gap) if self._small else []
        points = [solution.point for solution in solutions]
        if not solutions:
            self._small = None  # Weaker penalties would need the general solver too.
            solution, point = self._by_steps(start, guess, largest_gap)
            solutions, points = [solution], [point]
        for lam, point in list(zip(lams, points, strict=False))[-3:]:
            self.remember(penalty if lam == penalty.lam else penalty.at(lam), point)
        self.evaluated = [point.coefs for point in points]
        return solutions

    def _by_steps(
        self, start: Floats, guess: Floats | None, largest_gap: float | None
    ) -> tuple[Solution, Point]:
        """The solution, and the point to extrapolate from."""
        objective, descent, is_lasso = self.objective, self._descent, self.objective.penalty.norms
        start = start if guess is None else descent.directions.predicted(*guess)
        # A lasso's path begins where the null model is the answer, so it needs no better start.
        is_cold = guess is None and not is_lasso
        first = first_point(objective, start) if is_cold else objective.at(start)
        if largest_gap is not None:
            solution = descent.proven(first, largest_gap)
            return solution._replace(point=solution.point.bare), solution.point.bare
        solution, point = descent.rough(first, lambda at: _ROUGH * at.value, _ROUGH_STEPS)
        return solution, point if is_lasso else solution.point

    def remember(self, penalty: Penalty, point: Point) -> None:
        loss_gradient = point.gradient - penalty.ridge * point.coefs
        self.known[penalty.lam] = np.array([point.coefs, loss_gradient])
        for inner in sorted(self.known)[3:-1]:  # only the ends are ever extended or refined
            del self.known[inner]

    def nearest(self, lam: float) -> float:
        return min(self.known, key=lambda other: abs(other - lam))

    def _guess(self, penalty: Penalty) -> Floats | None:
        """Extrapolate the last fits by a polynomial in log(lam), or else take the nearest one."""
        lam, lams = penalty.lam, sorted(self.known)
        if len(lams) < 2 or not 0 < lam < lams[0]:
            return self.known[self.nearest(lam)] if lams else None
        places, boldness = list(map(math.log, lams[:3])), 1.0 if penalty.norms else _RIDGE_BOLDNESS
        wanted = max(math.log(lam), places[0] - 1.2 * (places[1] - places[0]))
        places = places[: 3 if penalty.norms and places[0] - wanted <= _FINE_STEP else 2]
        guess = (1 - boldness) * self.known[lams[0]]
        for one, at in zip(lams, places, strict=False):
            share = math.prod((wanted - other) / (at - other) for other in places if other != at)
            guess += boldness * share * self.known[one]
        return guess


class PathSolver:
    def __init__(self, objective: Objective, start: Floats, fits: int = 50) -> None:
        """About `fits` will be asked for, here and in other folds."""
        self._objective, self._start, self._fits = objective, start, fits
        self._whole, self._likely_ratio = _Walk(objective, {}, fits), _LIKELY_RATIO
        self._basis_kind = bases.cheaper(objective, fits // 2)

    @functools.cached_property
    def _basis(self) -> tuple[bases.Basis, _Walk]:
        assert self._basis_kind is not None
        basis = self._basis_kind(self._objective)
        return basis, _Walk(basis.objective, {}, self._fits)

    @functools.cached_property
    def _column_norms(self) -> Floats:
        rows = self._objective.source.held
        assert rows
        return np.sqrt(threaded.moments(rows.design, rows.response.weights[None], 2)[1])

    def solve(
        self, penalty_at: Callable[[float], Penalty], lams: list[float], largest_gap: float | None
    ) -> Iterator[Solution]:
        """`lams` fall. Without `largest_gap`, they are solved roughly, with no proof."""
        missed = np.zeros(self._objective.source.width, bool)
        while lams:
            penalty = penalty_at(lams[0])
            if (penalty.norms is None) != (self._objective.penalty.norms is None):  # lam is 0
                self._objective.penalty = penalty
                self._whole = _Walk(self._objective, self._whole.known, self._fits)
            stretch = [lam for lam in lams[:_STRETCH] if lam >= _STRETCH_SHARE * lams[0]]
            if largest_gap is None and (rough := self._in_other_basis(penalty)):
                solved = [rough]
            elif (columns := self._likely_columns(penalty, stretch[-1], missed)) is None:
                solved = self._whole.solve(penalty, stretch, self._start, largest_gap)
            else:
                solved = self._solve_within(columns, penalty, stretch, largest_gap, missed)
                self._likely_ratio *= 1.0 if len(solved) == len(stretch) else _AFTER_A_MISS
            yield from solved
            lams = lams[len(solved) :]

    def _in_other_basis(self, penalty: Penalty) -> Solution | None:
        """Rough ridge fits share one change of basis, for as long as it is accurate."""
        if not (self._basis_kind and penalty.lam):
            return None
        basis, walk = self._basis
        self._objective.penalty = penalty
        start = basis.start(self._start)
        (found,) = walk.solve(basis.penalty(penalty.lam), [penalty.lam], start, None)
        if (coefs := basis.lifted(found.point.coefs)) is None:
            self._basis_kind = None
            return None
        return found._replace(point=Point(coefs, found.point.value, 0 * coefs))

    def _likely_columns(self, penalty: Penalty, lowest: float, missed: Array) -> Indices | None:
        """The columns in use, and those whose gradient is near their strength. None means all."""
        source, norms, known = self._objective.source, penalty.norms, self._whole.known
        if not (norms and known and lowest and source.held and source.entries >= _LEAST_NARROWED):
            return None
        last = self._whole.nearest(penalty.lam)
        coefs, gradient = known[last]
        share = (lowest / last) ** 0.8 * self._likely_ratio * last / penalty.lam
        likely = norms.dual_norms(gradient) >= min(share, _LIKELY_RATIO) * norms.strength
        by_output = np.atleast_2d(norms.by_term(likely | (norms.sizes(coefs) > 0)))
        chosen = by_output.any(axis=0) | missed
        share = np.count_nonzero(chosen) / len(chosen)
        worth_it = share < 0.8 and limits.fits_in_memory(16.0 * share * source.entries)
        return chosen.nonzero()[0] if worth_it else None

    def _solve_within(
        self,
        columns: Indices,
        penalty: Penalty,
        lams: list[float],
        gap: float | None,
        missed: Array,
    ) -> list[Solution]:
        """Fit the lams on `columns` alone, as far as the first that needs another column.

        That column is then marked in `missed`.
        """
        objective, norms, rows = self._objective, penalty.norms, self._objective.source.held
        assert norms
        assert rows
        narrow, first = objective.narrowed(columns), penalty.of_terms(columns)
        known = {lam: state[..., columns] for lam, state in self._whole.known.items()}
        walk, solutions, evaluated = _Walk(narrow, known, self._fits), list[Solution](), []
        while rest := lams[len(solutions) :]:
            solutions += walk.solve(first.at(rest[0]), rest, self._start[:, columns], gap)
            evaluated += walk.evaluated
        stacked = threaded.times(narrow.source.design, np.concatenate(evaluated))
        margins, offset = np.split(stacked, len(lams)), rows.response.offset_or_zero
        slopes = [objective.loss.evaluate(one + offset, rows.response)[1] for one in margins]
        gradients = np.split(threaded.moments(rows.design, np.concatenate(slopes), 1)[0], len(lams))
        objective.count_pass()

        # The proof's dual point has a gradient within this much of the fit's own.
        largest = max(solution.gap for solution in solutions) / (4 if len(slopes[0]) == 1 else 1)
        slack = gap and self._column_norms * largest**0.5
        checked = []
        for lam, solution, gradient in zip(lams, solutions, gradients, strict=True):
            dual_norms = norms.dual_norms(np.abs(gradient) + slack if gap else gradient)
            violated = norms.by_term(dual_norms > norms.strength * (lam / penalty.lam))
            violated[..., columns] = False
            if violated.any():
                missed |= np.atleast_2d(violated).any(axis=0)
                break
            point = Point(np.zeros(gradient.shape), solution.point.value, gradient)
            point.coefs[:, columns] = solution.point.coefs
            checked.append(solution._replace(point=point))
        for lam, solution, own in list(zip(lams, checked, evaluated, strict=False))[-3:]:
            coefs, at = np.zeros(solution.point.coefs.shape), penalty.at(lam)
            coefs[:, columns] = own
            self._whole.remember(at, Point(coefs, 0.0, solution.point.gradient + at.ridge * coefs))
        return checked
