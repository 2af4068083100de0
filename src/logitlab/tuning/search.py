"""Choosing lam, degree and standardize by held-out rows.

A fold is the same rows with the held-out ones at weight zero, so nothing is copied, and nothing
that is learned (fills, scales, level effects, coefficients) can see them.
"""

import math
from collections.abc import Sequence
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
from logitlab.model.record import Trial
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
    notes: Sequence[str] = ()


class _Runner:
    """One fold's fits along a run of lam."""

    def __init__(self, terms: Features, task: Task, held: Indices) -> None:
        self._problem = Problem(terms, task, 0.0)
        self._problem.skip_held_out_rows()
        self._held = self._problem.design.take(held)
        self._offset = 0.0 if task.offset is None else task.offset[:, held]
        self._paths: list[Path] = []
        self._rotated = terms.rotation is not None  # then its terms are this fold's own
        self.last: Slopes | None = None

    def margins(self, lam: float) -> Floats:
        self._paths = self._paths or [Path(*pair) for pair in self._problem.objectives(lam / 10)]
        penalty = self._problem.penalty(lam)
        coefs = np.concatenate([path.fit(lam, penalty) for path in self._paths])
        self.last = None if self._rotated or not lam else self._problem.plain(coefs)
        return shared.times(self._held, coefs) + self._offset


class _Search:
    def __init__(self, task: Task, folds: list[Fold], metric: str, keep_all: bool) -> None:
        self.task, self.folds, self.metric, self.keep_all = task, folds, metric, keep_all
        self.held = np.concatenate([fold.held for fold in folds])
        self.sign = 1 if metric in LOWER_IS_BETTER else -1
        self.trials: list[Trial] = []
        self.ranks: list[tuple[float, float]] = []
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

        def attempt(lam: float) -> tuple[float, float]:
            margins = []
            for number, runner in enumerate(runners, 1):
                progress.report(
                    f"trying lam {lam:g} at degree {max(recipe.orders)}, "
                    f"fold {number} of {len(runners)}"
                )
                margins.append(runner.margins(lam))
            return self._record(recipe, lam, np.concatenate(margins, axis=1), runners[-1].last)

        if lams is None and first:
            totals = np.bincount(task.codes, task.weights)
            grid.search(first, float(np.mean(totals * (1 - totals / totals.sum()))), attempt)
        for lam in sorted(lams or (), reverse=True):
            attempt(lam)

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
        self.trials.append(Trial(lam, degree, recipe.standardize, value, error))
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
        # Values of lam compare only under one standardize.
        alike = (at for at in close if self.trials[at].standardize == best.standardize)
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
    return Choice(
        recipe, search.trials[chosen].lam, metric, search.trials, (search.held, margins), near
    )
