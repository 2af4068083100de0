"""An unpenalised fit with its rows at hand. Each result is worked out when it is first wanted."""

import functools
import math
from collections.abc import Callable

import numpy as np

from logitlab import limits
from logitlab.arrays import Array, Floats, Indices
from logitlab.errors import InputError
from logitlab.inference import identifiability, separation
from logitlab.inference.identifiability import Geometry
from logitlab.losses import Response
from logitlab.model.evidence import Evidence, Test
from logitlab.objective import Objective, Point
from logitlab.solvers import minimise, quasi_newton
from logitlab.solvers.costs import Costs
from logitlab.solvers.firth import Firth
from logitlab.training.problem import Problem


class Study:
    def __init__(self, problem: Problem, coefs: Floats, finite: bool, value: float) -> None:
        """`finite` says that `coefs` is the proven answer. `value` is the loss there, per row."""
        self.problem, self._coefs, self._finite, self._value = problem, coefs, finite, value
        # A sparse matrix's empty columns are the user's terms, but not the solver's.
        self.size = max(coefs.shape[1], len(problem.features.spread) + 1) * max(1, len(coefs) - 1)

    @functools.cached_property
    def objective(self) -> Objective:
        objective = next(self.problem.objectives(0.0))[0]
        objective.expects_hessians = True
        return objective

    @functools.cached_property
    def cost(self) -> float:
        """Of one exact Hessian, in rough nanoseconds."""
        return Costs(self.objective).exact if self.size <= limits.MAX_INFERENCE else math.inf

    @functools.cached_property
    def regular(self) -> Geometry | None:
        found = (
            identifiability.plainly_regular(self.objective, self._coefs) if self._finite else None
        )
        self._check(found.point if found else self.objective.at(self._coefs))
        return found

    def remeasure(self) -> None:
        """During the fit. Huge coefficients round otherwise once put in their usual form."""
        self._value = self.objective.at(self._coefs).value * self.problem.per_row

    def _check(self, point: Point) -> None:
        if not math.isclose(
            point.value * self.problem.per_row, self._value, rel_tol=1e-7, abs_tol=1e-12
        ):
            raise InputError("The data has been changed since the fit. Pass the rows as they were.")

    @functools.cached_property
    def geometry(self) -> Geometry | None:
        if self.size > limits.MAX_INFERENCE:
            return None
        return self.regular or identifiability.examined(self.objective, self._coefs, self._finite)

    def require_unchanged(self) -> Geometry:
        """For work that reads the rows again. A large matrix is still the caller's own."""
        assert self.geometry is not None
        if self.objective.source.keeps_state:
            self._check(self.objective.at(self._coefs))
        return self.geometry

    def reported(self, directions: Floats) -> Floats:
        slopes, intercept = self.problem.reported(directions.reshape(-1, directions.shape[-1]))
        return np.column_stack([slopes, intercept]).reshape(
            *directions.shape[:-1], slopes.shape[1] + 1
        )

    @functools.cached_property
    def _reach(self) -> Floats:
        """How much each of the user's coefficients can move when the solver's move by 1."""
        return np.linalg.norm(self.reported(np.eye(self._coefs.shape[1])), axis=0) + 1e-300

    @functools.cached_property
    def evidence(self) -> Evidence | None:
        if (shape := self.geometry) is None:
            return None
        unit, rank = self.problem.unit, len(shape.roots)
        flat = np.concatenate([shape.aliases, shape.separating])
        flat /= np.linalg.norm(flat, axis=(1, 2), keepdims=True)
        both = np.concatenate([shape.roots / unit**0.5, flat])
        directions = self.reported(both)
        if len(flat):
            directions[rank:] *= np.abs(directions[rank:]) > 1e-7 * self._reach
        return Evidence(
            coef=self.reported(shape.point.coefs),
            infinite=self._infinite(shape, directions[rank:]),
            directions=directions,
            predictor=self.problem.predictor(both.reshape(-1, both.shape[-1])),
            rank=rank,
            aliases=len(shape.aliases),
            log_likelihood=-unit * shape.point.value,
            null_log_likelihood=-unit * self._least_without(np.arange(both.shape[-1] - 1)),
        )

    def _infinite(self, shape: Geometry, flat: Floats) -> Floats:
        """`flat` holds the aliases and then the separating directions, in the user's terms."""
        if not len(shape.separating):
            return np.zeros(flat.shape[1:])
        scaled, aliases = flat / self._reach, len(shape.aliases)
        gains = shape.leads / np.linalg.norm(shape.separating, axis=(1, 2))
        terms = scaled[..., :-1].reshape(len(flat), -1).T
        padded = np.pad(gains, [(0, 0), (aliases, 0)])
        if (mix := separation.fewest_terms(padded, terms[terms.any(axis=1)])) is None:
            unaliased = scaled[aliases:].any(axis=0) & ~scaled[:aliases].any(axis=0)
            return np.sign(self.reported(self._coefs)) * unaliased
        direction = np.tensordot(mix, scaled, 1)
        return np.sign(direction) * (np.abs(direction) > 1e-7 * np.abs(direction).max())

    def _least_without(self, dropped: Indices) -> float:
        """The least loss with these of the solver's columns left out."""
        objective, task = self.objective, self.problem.task
        kept = np.setdiff1d(np.arange(self._coefs.shape[1]), dropped)
        totals = objective.class_totals
        if len(kept) == 1 and self.problem.features.examples.sample.rows.offset is None:
            # A category with all of its levels is an intercept in all but name.
            has_constant = task.intercept or self.problem.features.sample.indicators is not None
            shares = (
                totals / totals.sum() if has_constant else np.full(len(totals), 1 / len(totals))
            )
            return -float(totals @ np.log(shares))
        narrow = objective.narrowed(kept)
        start = np.zeros((len(self._coefs), len(kept)))
        return minimise(narrow, start, 1e-6 / self.problem.unit).point.value

    def sandwich(
        self, by_sampling: bool, clusters: Array | None, repeats: Floats | None = None
    ) -> Floats:
        """The robust covariance in the first directions. Rows of one cluster add their scores.

        With `repeats`, each cluster stands for that many independent ones.
        """
        shape, unit = self.require_unchanged(), self.problem.unit
        objective = shape.objective
        if repeats is not None:

            def each_once(response: Response) -> Response:
                own = repeats if response.repeats is None else response.repeats
                return response._replace(weights=response.weights / np.sqrt(own + (own == 0)))

            objective = objective.with_response(each_once)
        objective.at(shape.point.coefs)
        products = objective.score_products(shape.roots, by_sampling, clusters)
        return products * unit if by_sampling or clusters is not None else products

    def test(self, name: str, columns: Indices) -> Test:
        """The likelihood-ratio test that these of the solver's columns have no effect."""
        shape = self.require_unchanged()

        def rank(directions: Floats) -> int:
            part = directions[:, :, columns].reshape(
                len(directions), len(self._coefs) * len(columns)
            )
            sizes = np.linalg.norm(directions, axis=(1, 2))[:, None]
            return int(np.linalg.matrix_rank(part / sizes, 1e-7)) if len(part) else 0

        useful = int(self.objective.useful[columns].sum()) * max(1, len(self._coefs) - 1)
        if self.problem.task.firth:
            held = shape.roots[:, 0, columns]
            rise = self._constrained(held, -shape.point.coefs[0, columns])[0]
        else:
            rise = self._least_without(columns) - shape.point.value
        return Test(name, max(0.0, 2 * self.problem.unit * rise), useful - rank(shape.aliases))

    @functools.cached_property
    def _criterion(self) -> tuple[Callable[[Floats], Point], float]:
        """What the fit minimised, and its least value."""
        assert self.geometry is not None
        objective, point = self.geometry[:2]
        if not self.problem.task.firth:
            return objective.at, point.value
        firth = Firth(self.objective, self.problem.unit)
        return firth.at, firth.at(point.coefs).value

    def _constrained(
        self, held: Floats, changes: Floats, guess: Floats | None = None
    ) -> tuple[float, Floats, Floats]:
        """The least rise of the criterion at z roots from its minimum, where z @ held = changes.

        It also gives z, and the gradient in z.
        """
        assert self.geometry is not None
        (at, least), (_, origin, roots, *_) = self._criterion, self.geometry
        inverse = np.linalg.pinv(held)

        def along_roots(place: Floats) -> Point:
            point = at(origin.coefs + np.tensordot(place, roots, 1))
            return Point(place, point.value, np.tensordot(roots, point.gradient, 2))

        def free(vector: Floats) -> Floats:
            return vector - vector @ held @ inverse

        start = changes @ inverse + (0 if guess is None else free(guess))
        point = quasi_newton.descend(along_roots, start, free, 1e-10 / self.problem.unit)[0]
        return point.value - least, point.coefs, point.gradient

    def profile(self, contrast: Floats, reach: float) -> tuple[float, float]:
        """How far down and up a quantity can go before the root of the deviance rises by `reach`.

        `contrast` is its change along each of the first directions.
        """
        unit, error = self.problem.unit, float(np.linalg.norm(contrast))
        held, ends = (contrast / error)[:, None], []
        for sign in (-1, 1):
            low, high, length, place = 0.0, math.inf, reach, None
            for _ in range(60):
                rise, place, gradient = self._constrained(
                    held, np.array([sign * length / unit**0.5]), place
                )
                root = math.sqrt(max(2 * unit * rise, 1e-300))
                if abs(root - reach) < 1e-7 or high - low < 1e-6 * length:
                    break
                low, high = (length, high) if root < reach else (low, length)
                slope = sign * float(gradient @ held[:, 0]) * unit**0.5 / root
                aim = length + (reach - root) / slope if slope > 0 else math.inf
                aim = (
                    aim if low < aim < min(high, 4 * length) else min((low + high) / 2, 4 * length)
                )
                place, length = place * aim / length, aim
            else:
                length = math.inf if high == math.inf else length
            ends.append(sign * length * error)
        return ends[0], ends[1]

    def deviance_at_zero(self, contrast: Floats, estimate: float) -> float:
        """The likelihood-ratio statistic for one quantity."""
        unit = self.problem.unit
        return max(
            0.0,
            2 * unit * self._constrained(contrast[:, None], np.array([-estimate / unit**0.5]))[0],
        )
