"""The fit of one set of terms, in turns with the strengths of its prior."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from logitlab import progress
from logitlab.arrays import Floats
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.examples import Examples, Task
from logitlab.kernels.formulas import promised_gap
from logitlab.objective import Evaluation, Point
from logitlab.penalty import Penalty
from logitlab.solvers.smooth import certificates
from logitlab.solvers.smooth.lbfgs import Secants
from logitlab.terms.block import Block
from logitlab.training.additive import strengths
from logitlab.training.additive.belief import GaussianBelief
from logitlab.training.additive.hessian import Curvature, Posterior
from logitlab.training.additive.monotone import Constraints
from logitlab.training.additive.prior import Effect, Prior
from logitlab.training.canonical import canonical_form
from logitlab.training.features import Candidate, features
from logitlab.training.problem import Problem
from logitlab.training.solving import LARGEST_GAP, Trained

_MOST_ROUNDS, _ROUND_STEPS, _MOST_STEPS = 12, 6, 1_000
# A round is the last if it gains less log marginal likelihood than this, plus a share of the loss.
_SETTLED, _SETTLED_SHARE = 0.5, 3e-4
_STALE = 0.01  # the share of the loss by which it changes before its curvature is taken again
# An optional effect is dropped at the end unless it explains this much deviance. Spikes need most,
# since they make a curve hard to read. On the way, one is dropped that has a small share of it.
_SUPPORTED, _FADED = {"bends": 1.5, "pair": 0.7, "spikes": 12.0}, 0.03


class Start(NamedTuple):
    """What an earlier fit has learned of some of the blocks."""

    blocks: Sequence[Block] = ()
    effects: Sequence[Effect] = ()
    intercept: Floats | None = None
    passes: int = 0


@dataclasses.dataclass
class _Point(Point):
    """A point in the prior's coordinates."""

    loss: Evaluation


class Learner:
    """Values are in the objective's units, in which the rows' weights average 1."""

    def __init__(
        self,
        examples: Dataset[Examples],
        candidate: Candidate,
        task: Task,
        lam: float | None,
        directions: Mapping[int, int],
        rows_per_weight: float,
        earlier: Start | None = None,
    ) -> None:
        """A given `lam` is the ridge of the blocks that are not smooth."""
        self.terms = terms = candidate.terms
        self.problem = problem = Problem(features(examples, candidate), task, 0.0)
        ridge = problem.penalty(lam or 0.0).ridge
        # A position that no row reaches still gets a value from its neighbours.
        useful = problem.conditioning.useful.copy()
        ((objective, start),) = problem.objectives(0.0)
        self._objective, self._lam = objective.unpenalised(), lam
        self.dispersion = 1 / (problem.unit * rows_per_weight)
        self._constraints = Constraints(terms, directions, problem.conditioning.scale)

        effects: list[Effect] = []
        known, carried, intercept, self._objective.passes = earlier or Start()
        for block, columns in terms.stored_spans():
            useful[columns] |= block.is_smooth
            if any(block is one for one in known) or not block.width:
                effects += [
                    dataclasses.replace(one, columns=columns, moves=np.zeros(2))
                    for one in carried
                    if one.block is block
                ]
                continue
            for subspace in block.subspaces():
                effect = Effect.of(subspace, block, columns, len(start))
                effects.append(effect)
                if lam is not None and not block.is_smooth:
                    effect.penalties[0], effect.is_learned = ridge[columns] / self.dispersion, False
                    effect.strengths[:] = 1.0
        problem.conditioning = problem.conditioning._replace(useful=useful)
        self.prior = Prior(effects, problem.design.width, task.intercept)
        intercept = start[:, -1:] if intercept is None else intercept
        self._set_ridge()
        self.point = self._at(np.hstack([*(one.coefs for one in effects), intercept]))
        self.history: list[float] = []
        self._curvature = Curvature(self.prior, self.point.loss)

    @property
    def coefs(self) -> Floats:
        """Those of the design."""
        return self.point.loss.coefs

    @property
    def passes(self) -> int:
        return self._objective.passes

    @property
    def lam(self) -> float:
        """The one that was given, or else what the straight terms' strength comes to."""
        if self._lam is not None:
            return self._lam
        learned = (one.strengths[0] for one in self.prior.effects if one.role == "straight")
        return float(next(learned, 1.0) * self.dispersion * self.problem.unit)

    def belief(self) -> GaussianBelief:
        columns = self.problem.features.in_users_order(np.arange(self.prior.width - 1))
        scale = self.problem.conditioning.scale
        return GaussianBelief(
            self.terms, self.prior, self._curvature, self.dispersion, scale, columns
        )

    def learn(self) -> None:
        """Fit the coefficients and the strengths in turn, and drop the effects that fade away."""
        for number in range(_MOST_ROUNDS if self.prior.effects else 0):
            progress.report(f"learning how smooth the terms are, round {number + 1}")
            self._fit_roughly()
            is_current = self.point.loss.value > (1 - 3 * _STALE) * self._curvature.value
            if not is_current and not number:
                continue
            gain = strengths.update(
                self.prior, self.point.coefs, self.posterior.variances * self.dispersion
            )
            if is_current and gain < _SETTLED + _SETTLED_SHARE * self.point.value / self.dispersion:
                break
            self._drop(_FADED * (number > 1))
        self._drop(1.0)
        self._fit_roughly()
        for effect, span in zip(self.prior.effects, self.prior.spans, strict=True):
            effect.coefs = self.point.coefs[:, span]

    def finish(self) -> Trained:
        """Reach the minimum at the strengths as they stand, and prove it."""
        progress.report("the final fit")
        problem, gap = self.problem, math.inf
        self._refresh(_STALE / 10)
        self.history.clear()
        tolerance = promised_gap(self.point.value, LARGEST_GAP / problem.unit)
        # The proof knows only the prior's curvature, so it needs far more than the promise does.
        for enough in tolerance * np.logspace(-3, -13, 6):
            self._descend(enough, _MOST_STEPS)
            if (gap := self._gap()) <= tolerance:
                break
            if not self.prior.precision()[:-1].all():
                self._refresh(0.0)
        coefs = self._constraints.snapped(self.coefs)
        coefs = canonical_form(
            problem, Penalty(self._objective.penalty.ridge, None, self._lam != 0), coefs
        )
        return Trained(
            coefs,
            "converged" if gap <= tolerance else "stopped",
            problem.unit * min(gap, self.point.value),
            np.array(self.history or [self.point.value]) * problem.per_row,
            self.point.loss.margins,
            self._objective.passes,
        )

    def _fit_roughly(self) -> None:
        """Fit the coefficients to well within the gain at which the strengths count as settled."""
        self._refresh(_STALE)
        self._descend(_SETTLED / 10 * self.dispersion + 1e-6 * self.point.value, _ROUND_STEPS)

    def _set_ridge(self) -> None:
        self._ridge = self.prior.precision() * self.dispersion

    def _at(self, coefs: Floats, loss: Evaluation | None = None) -> _Point:
        loss = loss or self._objective.at(self.prior.to_design(coefs))
        pull = self._ridge * coefs
        gradient = self.prior.from_design(loss.gradient) + pull
        return _Point(coefs, loss.value + float(np.vdot(pull, coefs)) / 2, gradient, loss)

    def _refresh(self, share: float) -> None:
        """Take up new strengths, and new curvature if the loss has changed by over `share`."""
        self._set_ridge()
        self.point = self._at(self.point.coefs, self.point.loss)
        if abs(self.point.loss.value / self._curvature.value - 1) > share:
            self._curvature = Curvature(self.prior, self.point.loss)
        self.posterior = Posterior(self._curvature, self._ridge)

    def _drop(self, share: float) -> None:
        prior, coefs = self.prior, self.point.coefs
        explained = (self._curvature.diagonal * coefs**2).sum(axis=0) / self.dispersion
        kept = [
            (effect, span)
            for effect, span in zip(prior.effects, prior.spans, strict=True)
            if not effect.is_optional or explained[span].sum() >= share * _SUPPORTED[effect.role]
        ]
        if len(kept) < len(prior.effects):
            self.prior = Prior([effect for effect, _ in kept], prior.width, prior.has_intercept)
            coordinates = np.r_[(*(span for _, span in kept), prior.starts[-1])]
            self._curvature.keep(self.prior, coordinates)
            self._set_ridge()
            self.point = self._at(coefs[:, coordinates])

    def _inverse(self, gradient: Floats) -> Floats:
        return self._objective.loss.canonical(self.posterior.solve(gradient))

    def _descend(self, enough: float, steps: int) -> None:
        """L-BFGS around the posterior covariance. Under constraints, each step is projected."""
        secants, constraints = Secants(), self._constraints

        def inverse(gradient: Floats) -> Floats:
            return -secants.direction(Point(gradient, 0.0, gradient), self._inverse)

        if constraints:
            allowed = constraints.project(self.point.coefs, self.prior, inverse)[0]
            self.point = self.point if allowed is self.point.coefs else self._at(allowed)
        for _ in range(steps):
            point = self.point
            target = point.coefs - inverse(point.gradient)
            if constraints:
                target = constraints.project(target, self.prior, inverse)[0]
            step = target - point.coefs
            slope = float(np.vdot(step, point.gradient))
            if -slope / 2 <= enough:
                return
            for length in 0.3 ** np.arange(20):
                trial = self._at(point.coefs + length * step)
                if trial.value <= point.value * (1 + 1e-12) + 0.05 * length * slope:
                    break
            else:
                return
            secants.remember(point, trial)
            self.point = trial
            self.history.append(trial.value)

    def _gap(self) -> float:
        """A duality gap. With constraints it is the Lagrangian's, plus their slack."""
        prior, point, push, slack = self.prior, self.point, 0 * self.coefs, 0.0
        if self._constraints:
            target = point.coefs - self._inverse(point.gradient)
            _, push, level = self._constraints.project(target, prior, self._inverse)
            slack = abs(float(np.vdot(push, self.coefs)) - level)
        free = np.zeros(prior.width, bool)
        free[-1] = prior.has_intercept
        for effect in prior.effects:
            free[effect.columns] |= not effect.is_learned and effect.penalties[0] == 0
        pushed = dataclasses.replace(point.loss, gradient=point.loss.gradient - push)
        gain, remainder = certificates.after_free_step(pushed, free)
        remainder = prior.from_design(remainder) + self._ridge * point.coefs
        penalised = self._ridge > 0
        of_penalised = (remainder[:, penalised] ** 2 / self._ridge[penalised]).sum() / 2
        return gain + slack + float(of_penalised)
