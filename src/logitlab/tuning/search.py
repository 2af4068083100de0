"""Choosing lam, l1_ratio, degree and standardize by held-out rows.

A fold is the same rows with the held-out ones at weight zero, so nothing is copied, and nothing
that is learned (fills, scales, level effects, coefficients) can see them.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from logitlab import limits, progress
from logitlab.arrays import Array, Floats, Indices
from logitlab.data.features import Features, Recipe, features
from logitlab.data.schema import Encoded
from logitlab.design import shared
from logitlab.errors import InputError
from logitlab.model.prediction import Labelled
from logitlab.model.problem import Problem, Slopes, Task
from logitlab.model.record import Trace, Trial
from logitlab.model.settling import settled
from logitlab.model.training import largest_useful_lam, train
from logitlab.solvers import Path
from logitlab.tuning import grid

LOWER_IS_BETTER = ("log_loss", "brier")


class Fold(NamedTuple):
    fitted: Array  # a mask
    held: Indices


class Choice(NamedTuple):
    recipe: Recipe
    lam: float
    metric: str
    trials: Sequence[Trial] = ()
    held_out: tuple[Indices, Floats] | None = None  # every held-out row, and its margins
    near: Slopes | None = None  # one fold's fit, for the final one to start from
    trace: Trace | None = None
    notes: Sequence[str] = ()


class _Runner:
    """One fold's fits along a run of lam."""

    def __init__(self, terms: Features, task: Task, held: Indices) -> None:
        self.problem = Problem(terms, task, 0.0)
        self.problem.skip_held_out_rows()
        self._held = self.problem.design.take(held)
        self._offset = 0.0 if task.offset is None else task.offset[:, held]
        self._paths: list[Path] = []

    def fits(self, lams: list[float]) -> Iterator[tuple[Floats, Floats]]:
        """The coefficients for each of some falling lams, with the held-out rows' margins."""
        problem = self.problem
        if problem.task.firth:
            coefs = train(problem, 0.0).coefs
            yield coefs, shared.times(self._held, coefs) + self._offset
            return
        self._paths = self._paths or [Path(*pair) for pair in problem.objectives(lams[0] / 10)]
        for parts in zip(
            *(path.solve(problem.penalty, lams, None) for path in self._paths), strict=True
        ):
            coefs = np.concatenate([one.point.coefs for one in parts])
            yield coefs, shared.times(self._held, coefs) + self._offset


class _Search:
    def __init__(self, task: Task, folds: list[Fold], metric: str, keep_all: bool) -> None:
        self.task, self.folds, self.metric, self.keep_all = task, folds, metric, keep_all
        self.held = np.concatenate([fold.held for fold in folds])
        self.sign = 1 if metric in LOWER_IS_BETTER else -1
        self.trials: list[Trial] = []
        self.ranks: list[tuple[float, float]] = []
        self.traces: dict[int, Trace | None] = {}  # by the first trial of their run
        self.outcomes: dict[int, tuple[Recipe, Floats, Slopes | None]] = {}

    def run(self, encoded: Encoded, recipe: Recipe, lams: Sequence[float] | None) -> None:
        runners, first = [], None
        for fitted, held in self.folds:
            task = self.task._replace(weights=self.task.weights * fitted)
            terms = features(encoded.refilled(task.weights), task.weights, recipe, first)
            if first and terms.values is not first.values:  # then each fold has its own
                size = 8.0 * terms.values.size * len(self.folds)
                limits.require_memory(size, "The folds' terms", "Use fewer folds, or a split.")
            first = first or terms
            runners.append(_Runner(terms, task, held))

        walked: dict[float, Floats] = {}
        problem = runners[-1].problem
        form = problem.penalty(1.0)

        def attempt(run: list[float]) -> tuple[float, float]:
            found = zip(*(runner.fits(run) for runner in runners), strict=True)
            for lam in run:
                progress.report(f"trying lam {lam:g} at degree {max(recipe.orders)}")
                fits = next(found)
                # Rotated terms are a fold's own.
                near = (
                    problem.plain(settled(problem, form, fits[-1][0]))
                    if lam and not terms.rotation
                    else None
                )
                if near and recipe.shrinkage.l1_ratio:
                    walked[lam] = near.slopes.astype(np.float32)
                outcome = self._record(recipe, lam, np.hstack([one for _, one in fits]), near)
            return outcome

        before = len(self.trials)
        if lams is None:
            totals = np.bincount(task.codes, task.weights)
            curvature = float(np.mean(totals * (1 - totals / totals.sum())))
            top = None
            if recipe.shrinkage.l1_ratio:
                top = max(largest_useful_lam(runner.problem) for runner in runners)
            grid.search(grid.of(first or terms, curvature, top), lambda lam: attempt([lam]))
        else:
            attempt(sorted(lams, reverse=True))
        if len(walked) > 1:
            order = slice(None) if terms.places is None else terms.places
            coefs = [walked[lam][:, order] for lam in sorted(walked)]
            self.traces[before] = Trace.of(np.array(sorted(walked)), coefs, terms.spread)
        else:
            self.traces[before] = None

    def _record(
        self, recipe: Recipe, lam: float, margins: Floats, near: Slopes | None
    ) -> tuple[float, float]:
        weights, link = self.task.weights[self.held], self.task.link
        rows = Labelled(margins, self.task.codes[self.held], weights)
        losses = rows.losses(link)
        loss = float(np.average(losses, weights=weights))

        def score(part: Indices) -> float:
            if self.metric == "log_loss":
                return float(np.average(losses[part], weights=weights[part]))
            return float(
                getattr(rows.take(part).scores(link, list(range(self.task.classes))), self.metric)
            )

        everything = np.arange(len(weights))
        if len(self.folds) > 1:
            parts = np.split(everything, np.cumsum([len(fold.held) for fold in self.folds])[:-1])
        else:
            parts = [everything[start::5] for start in range(min(5, len(everything)))]
        spread = [value for value in map(score, parts) if not math.isnan(value)]
        error = float(np.std(spread, ddof=1) / len(spread) ** 0.5) if len(spread) > 1 else 0.0
        value = score(everything)
        if math.isnan(value):
            return loss, math.inf
        self.outcomes[len(self.trials)] = recipe, margins, near
        self.ranks.append((self.sign * value, loss))
        degree = max(recipe.orders) if recipe.expands else 1
        self.trials.append(
            Trial(lam, degree, recipe.standardize, value, error, recipe.shrinkage.l1_ratio)
        )
        if not self.keep_all:
            self.outcomes = {self.best: self.outcomes[self.best]}
        return loss, self.sign * value

    @property
    def best(self) -> int:
        return min(range(len(self.ranks)), key=self.ranks.__getitem__)

    def simplest_within_an_error(self) -> int:
        best = self.trials[self.best]
        close = (
            at
            for at, trial in enumerate(self.trials)
            if self.sign * (trial.score - best.score) <= best.error
        )
        # Values of lam compare only under one standardize and one l1_ratio.
        kind = best.standardize, best.l1_ratio
        alike = (
            at for at in close if (self.trials[at].standardize, self.trials[at].l1_ratio) == kind
        )
        return min(alike, key=lambda at: (self.trials[at].degree, -self.trials[at].lam))


def choose(
    encoded: Encoded,
    task: Task,
    recipes: Sequence[Recipe],
    lams: Sequence[float] | None,
    folds: list[Fold],
    metric: str,
    one_se: bool,
) -> Choice:
    """`lams` of None asks for a grid derived from the data."""
    search = _Search(task, folds, metric, keep_all=one_se)
    for recipe in recipes:
        search.run(encoded, recipe, lams)
    if not search.trials:
        raise InputError(f"{metric} is undefined on the held-out rows. Choose another metric.")
    chosen = search.simplest_within_an_error() if one_se else search.best
    recipe, margins, near = search.outcomes[chosen]
    trace = search.traces[max(first for first in search.traces if first <= chosen)]
    return Choice(
        recipe,
        search.trials[chosen].lam,
        metric,
        search.trials,
        (search.held, margins),
        near,
        trace,
    )
