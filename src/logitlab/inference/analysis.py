"""The likelihood of an unpenalised fit around its maximum, worked out from the rows on demand.

The solver's weights average 1, so its objective is the negative log-likelihood over `Problem.unit`.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.errors import DATA_CHANGED, InputError
from logitlab.inference import estimates, identifiability, separation
from logitlab.inference.identifiability import Directions
from logitlab.losses import Response
from logitlab.model.evidence import Evidence, Test
from logitlab.objective import Objective, Point
from logitlab.objective.firth import Firth
from logitlab.solvers import minimise
from logitlab.solvers.smooth.lbfgs import lbfgs
from logitlab.training.problem import Problem
from logitlab.training.solving import Trained

_ROUNDING = 1e-7  # An entry of a direction that is this small beside the others counts as zero.
_MOST_ITERATIONS, _MOST_DOUBLINGS = 60, 20


class Analysis:
    """Inference that needs the rows. Whitening directions are those in which the Hessian is I."""

    def __init__(self, problem: Problem, trained: Trained) -> None:
        self.problem, self.rows = problem, problem.features.examples.sample.rows
        self._coefs, self._is_finite = trained.coefs, trained.status == "converged"
        self._objective = next(problem.objectives(0.0))[0]
        self._objective.hessian_share = 1.0
        # At a proven minimum, one Hessian usually shows that no column is aliased.
        self._point = self._objective.at(trained.coefs)
        self.regular = None
        if self._is_finite:
            self.regular = identifiability.if_full_rank(self._objective, self._point)

    @functools.cached_property
    def directions(self) -> Directions | None:
        if self.regular:
            return self.regular
        return identifiability.classify(self._objective, self._coefs, self._is_finite)

    def require_unchanged(self) -> Directions:
        """The directions, after a check that the caller has not changed the rows since the fit."""
        assert self.directions is not None
        if self._objective.source.held:
            value = self._objective.at(self._coefs).value
            if not math.isclose(value, self._point.value, rel_tol=1e-7, abs_tol=1e-12):
                raise InputError(DATA_CHANGED)
        return self.directions

    def _reported(self, coefs: Floats) -> Floats:
        """Any stack of the solver's coefficients as the user's, with the intercept last."""
        slopes, intercept = self.problem.reported(coefs.reshape(-1, coefs.shape[-1]))
        return np.column_stack([slopes, intercept]).reshape(*coefs.shape[:-1], slopes.shape[1] + 1)

    @functools.cached_property
    def _scales(self) -> Floats:
        """How much each of the user's coefficients can move when the solver's move by 1."""
        return np.linalg.norm(self._reported(np.eye(self._coefs.shape[1])), axis=0) + 1e-300

    @functools.cached_property
    def evidence(self) -> Evidence | None:
        if (found := self.directions) is None:
            return None
        unit, rank = self.problem.unit, len(found.whitening)
        flat = np.concatenate([found.aliases, found.separating])
        flat /= np.linalg.norm(flat, axis=(1, 2), keepdims=True)
        both = np.concatenate([found.whitening / unit**0.5, flat])
        directions = self._reported(both)
        if len(flat):
            directions[rank:] *= np.abs(directions[rank:]) > _ROUNDING * self._scales
        return Evidence(
            coef=self._reported(found.point.coefs),
            infinite=self._infinite_signs(found, directions[rank:]),
            directions=directions,
            predictor=self.problem.predictor(both.reshape(-1, both.shape[-1])),
            rank=rank,
            aliases=len(found.aliases),
            log_likelihood=-unit * found.point.value,
            null_log_likelihood=-unit * self._least_without(np.arange(both.shape[-1] - 1)),
        ).corrected(self.problem.task.correction)

    def _infinite_signs(self, found: Directions, flat: Floats) -> Floats:
        """The sign of each coefficient that separation makes infinite, and 0 for the others.

        `flat` holds the aliases and then the separating directions, in the user's terms.
        """
        if not len(found.separating):
            return np.zeros(flat.shape[1:])
        scaled, aliases = flat / self._scales, len(found.aliases)
        gains = found.gains / np.linalg.norm(found.separating, axis=(1, 2))
        gains = np.pad(gains, [(0, 0), (aliases, 0)])
        terms = scaled[..., :-1].reshape(len(flat), -1).T
        if (mix := separation.fewest_terms(gains, terms[terms.any(axis=1)])) is None:
            unaliased = scaled[aliases:].any(axis=0) & ~scaled[:aliases].any(axis=0)
            return np.sign(self._reported(self._coefs)) * unaliased
        direction = np.tensordot(mix, scaled, 1)
        return np.sign(direction) * (np.abs(direction) > _ROUNDING * np.abs(direction).max())

    def _least_without(self, dropped: Indices) -> float:
        """The least loss with these of the solver's columns left out."""
        objective, totals = self._objective, self._objective.class_totals
        kept = np.setdiff1d(np.arange(self._coefs.shape[1]), dropped)
        if len(kept) == 1 and self.rows.offset is None:
            # A category with all of its levels is an intercept in all but name.
            has_constant = self.problem.task.intercept or self.problem.features.categories
            shares = totals / totals.sum() if has_constant else 0 * totals + 1 / len(totals)
            return -float(totals @ np.log(shares))
        start = objective.loss.canonical(self._coefs[:, kept] * self._is_finite)
        gap = 1e-6 / self.problem.unit
        return minimise(objective.narrowed(kept), start, gap, self._is_finite).point.value

    def sandwich(self, by_sampling: bool, units: Array | None) -> Floats:
        """The robust covariance in the whitening directions. `units` joins a row's outcomes."""

        def counted_once(response: Response) -> Response:
            """A row with a count weight stands for so many independent clusters."""
            assert response.repeats is not None
            repeats = np.where(response.repeats > 0, response.repeats, 1.0)
            return response._replace(weights=response.weights / np.sqrt(repeats))

        found = self.require_unchanged()
        objective = found.objective
        if not by_sampling and self.rows.repeats is not None:
            objective = objective.with_response(counted_once)
        products = objective.at(found.point.coefs).score_products(
            found.whitening, by_sampling, units
        )
        return products * self.problem.unit if by_sampling or units is not None else products

    def cluster_scores(self, clusters: Array) -> Floats:
        """Each cluster's score in the whitening directions."""
        found = self.require_unchanged()
        sums = found.objective.at(found.point.coefs).score_sums(found.whitening, clusters)
        return sums * self.problem.unit**0.5

    def test(self, name: str, columns: Indices) -> Test:
        """The likelihood-ratio test that these of the solver's columns have no effect."""
        found, outputs = self.require_unchanged(), len(self._coefs)
        if self.problem.task.firth:
            held, values = found.whitening[:, 0, columns], found.point.coefs[0, columns]
            rise = self._constrained(held, -values).value
        else:
            rise = self._least_without(columns) - found.point.value
        # Each alias that involves these columns takes away a degree of freedom.
        freedom = int(self._objective.useful[columns].sum()) * max(1, outputs - 1)
        if len(aliases := found.aliases):
            involved = aliases[:, :, columns].reshape(len(aliases), -1)
            sizes = np.linalg.norm(aliases, axis=(1, 2))[:, None]
            freedom -= int(np.linalg.matrix_rank(involved / sizes, _ROUNDING))
        return Test(name, max(0.0, 2 * self.problem.unit * rise), freedom)

    def test_of_zero(self, name: str, contrasts: Floats, estimates: Floats) -> Test:
        """The likelihood-ratio test of some quantities. Each column is as for `profile`."""
        unit = self.problem.unit
        rise = self._constrained(contrasts, -estimates / unit**0.5).value
        return Test(name, max(0.0, 2 * unit * rise), len(estimates))

    def one_sided(self, output: int, term: int, sign: float, level: float) -> Floats:
        """The profile limits and the p-value of a coefficient that is infinite with this sign."""
        from scipy.optimize import brentq

        least, unit = self.require_unchanged().point.value, self.problem.unit
        held = identifiability.Held(
            self._objective, lambda one: self._reported(one)[:, output, term]
        )
        goal, size = estimates.critical_value(level), sign * held.error / unit**0.5

        @functools.cache
        def excess(distance: float) -> float:
            return math.sqrt(2 * unit * max(0.0, held.least(distance * size) - least)) - goal

        # The deviance falls towards the infinite end, so one search outwards brackets the limit.
        way, near, limit = 1.0 if excess(0.0) > 0 else -1.0, 0.0, -math.inf
        for far in way * 2.0 ** np.arange(_MOST_DOUBLINGS):
            if way * excess(far) <= 0:
                limit = brentq(excess, near, far, xtol=1e-7)
                break
            near, limit = far, way * math.inf
        return np.array(
            [*sorted([limit * size, sign * math.inf]), Test("", (excess(0.0) + goal) ** 2, 1).p]
        )

    @functools.cached_property
    def _criterion(self) -> tuple[Callable[[Floats], Point], float]:
        """What the fit minimised, and its least value."""
        assert self.directions is not None
        objective: Objective | Firth = self.directions.objective
        if self.problem.task.firth:
            objective = Firth(self._objective, self.problem.unit)
        return objective.at, objective.at(self.directions.point.coefs).value

    def _constrained(self, held: Floats, changes: Floats, guess: Floats | None = None) -> Point:
        """Minimise over moves z in the whitening directions, subject to z @ held = changes.

        The point returned holds z, the criterion's rise above its minimum, and the gradient in z.
        """
        assert self.directions is not None
        (at, least), (_, origin, whitening, *_) = self._criterion, self.directions
        inverse = np.linalg.pinv(held)

        def moved(move: Floats) -> Point:
            point = at(origin.coefs + np.tensordot(move, whitening, 1))
            return Point(move, point.value, np.tensordot(whitening, point.gradient, 2))

        def projected(vector: Floats) -> Floats:
            return vector - vector @ held @ inverse

        start = changes @ inverse + (0 if guess is None else projected(guess))
        point = lbfgs(moved, start, projected, 1e-10 / self.problem.unit)[0]
        return Point(point.coefs, point.value - least, point.gradient)

    def profile(self, contrast: Floats, level: float) -> Floats:
        """The ends of one quantity's profile-likelihood interval, relative to its estimate.

        `contrast` is its change along each whitening direction. Each end is found by Newton's
        method on the root of the deviance, which is nearly linear, with bisection as a safeguard.
        """
        unit, error = self.problem.unit, float(np.linalg.norm(contrast))
        goal = estimates.critical_value(level)
        held, ends = (contrast / error)[:, None], []
        for sign in (-1, 1):
            low, high, length, guess = 0.0, math.inf, goal, None
            for _ in range(_MOST_ITERATIONS):
                change = np.array([sign * length / unit**0.5])
                lowest = self._constrained(held, change, guess)
                move, rise, gradient = lowest.coefs, lowest.value, lowest.gradient
                root = math.sqrt(max(2 * unit * rise, 1e-300))
                if abs(root - goal) < 1e-7 or high - low < 1e-6 * length:
                    break
                low, high = (length, high) if root < goal else (low, length)
                slope = sign * float(gradient @ held[:, 0]) * unit**0.5 / root
                aim = length + (goal - root) / slope if slope > 0 else math.inf
                if not low < aim < min(high, 4 * length):
                    aim = min((low + high) / 2, 4 * length)
                guess, length = move * aim / length, aim
            else:
                length = math.inf if high == math.inf else length
            ends.append(sign * length * error)
        return np.array(ends)
