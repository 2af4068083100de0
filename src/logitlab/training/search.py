"""Choosing lam, l1_ratio, degree and standardize by held-out rows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from logitlab import progress
from logitlab.arrays import Floats
from logitlab.dataset.folds import folds_of
from logitlab.dataset.preparation import Prepared
from logitlab.dataset.rows import VALIDATION
from logitlab.errors import InputError
from logitlab.metrics import TITLES
from logitlab.metrics.labelled import Scorable, joined
from logitlab.model.record import Trace, Trial, varied_settings
from logitlab.notes import Note
from logitlab.options.request import Request
from logitlab.training import criterion, grid
from logitlab.training.features import Candidate
from logitlab.training.fold_scores import FoldScorer
from logitlab.training.problem import Coefficients
from logitlab.training.solving import PathFitter, largest_useful_lam

LOWER_IS_BETTER = ("log_loss", "brier")
_USUAL_VALUES = 8  # of an automatic grid, for the estimate of the time left


class Choice(NamedTuple):
    candidate: Candidate
    lam: float
    trials: Sequence[Trial] = ()
    held_out: Scorable | None = None
    near: Coefficients | None = None  # one fold's fit, for the final one to start from
    trace: Trace | None = None


class _Rank(NamedTuple):
    """Lower is better, by each field in turn."""

    score: float
    loss: float  # with the prior's cost, if lam is automatic
    tie_width: float
    run: int  # the first trial with the same candidate


class _Search:
    def __init__(self, prepared: Prepared, request: Request, expected: int) -> None:
        self._folds, self.how = folds_of(prepared.examples, request)
        self._task, self._metric, self._keep_all = prepared.task, request.metric, request.one_se
        self._mean_weight = prepared.task.size / prepared.census.weighted
        self._sign = 1 if request.metric in LOWER_IS_BETTER else -1
        self._clock, self._expected = progress.Clock(), expected
        self._ranks: list[_Rank] = []
        self.trials: list[Trial] = []
        self.traces: dict[int, Trace | None] = {}  # by the first trial of their run
        self.outcomes: dict[int, tuple[Candidate, list[Scorable], Coefficients | None]] = {}

    def run(self, candidate: Candidate, lams: Sequence[float] | None) -> None:
        scorer = FoldScorer(self._folds, self._task, self._mean_weight, candidate)
        problems = scorer.problems
        fitters, last = list[PathFitter](), problems[-1]
        terms, before = last.features, len(self.trials)
        walked: dict[float, Floats] = {}
        ratio, row_weight = candidate.shrinkage.l1_ratio, min(1.0, self._mean_weight)
        prior = criterion.Prior.of(terms, ratio, row_weight) if lams is None else None

        def attempt(run: list[float]) -> tuple[float, float]:
            if not fitters:
                fitters.extend(PathFitter(problem, run[0] / 10) for problem in problems)
            found = zip(*(fitter.fits(run) for fitter in fitters), strict=True)
            for lam in run:
                share = len(self.trials) / max(self._expected, len(self.trials) + 2)
                stage = f"trying lam {lam:g} at degree {candidate.terms.degree}"
                with self._clock.stage(stage, share):
                    fits = [trained.coefs for trained in next(found)]
                    held_out = scorer.score(fits, self._metric)
                # Rotated terms are a fold's own, so their coefficients cannot start the final fit.
                near = last.plain(fits[-1]) if lam and not terms.rotation else None
                if near and ratio:
                    walked[lam] = near.slopes.astype(np.float32)
                loss = held_out.loss + (prior.cost(lam) / held_out.size if prior else 0.0)
                score = loss if self._metric == "log_loss" else self._sign * held_out.score
                if math.isnan(score):
                    score = math.inf
                else:
                    rank = _Rank(score, loss, criterion.tie_width(loss, held_out.size), before)
                    settings = lam, candidate.terms.degree, candidate.standardize
                    trial = Trial(*settings, held_out.score, held_out.error, ratio)
                    self._record(trial, rank, (candidate, held_out.rows, near))
            return loss, score

        if lams is None:
            curvature = float(np.mean(last.totals * (1 - last.totals / last.totals.sum())))
            top = max(map(largest_useful_lam, problems)) if ratio else None
            grid.search(grid.of(problems[0].features, curvature, top), lambda lam: attempt([lam]))
        else:
            attempt(sorted(lams, reverse=True))
        self.traces[before] = None
        if len(walked) > 1:
            coefs = [terms.in_users_order(walked[lam]) for lam in sorted(walked)]
            self.traces[before] = Trace.of(np.array(sorted(walked)), coefs, terms.spread)

    def _record(self, trial: Trial, rank: _Rank, outcome: Any) -> None:
        self.outcomes[len(self.trials)] = outcome
        self._ranks.append(rank)
        self.trials.append(trial)
        if not self._keep_all:
            self.outcomes = {at: self.outcomes[at] for at in self._tied()}

    @property
    def best(self) -> int:
        return min(range(len(self._ranks)), key=self._ranks.__getitem__)

    def _tied(self) -> list[int]:
        """The trials that the held-out rows cannot tell from the best one."""
        best = self._ranks[self.best]
        return [
            at
            for at in self.outcomes
            if (rank := self._ranks[at]).loss <= best.loss + best.tie_width
            if self._metric == "log_loss" or rank.score == best.score
        ]

    def strongest_tied(self) -> int:
        """Of the best candidate's tied trials, the one with the largest lam."""
        run = self._ranks[self.best].run
        rivals = (at for at in self._tied() if self._ranks[at].run == run)
        return max(rivals, key=lambda at: self.trials[at].lam)

    def simplest_within_an_error(self) -> int:
        """The one-standard-error rule: the lowest degree, and then the largest lam."""
        best = self.trials[self.best]
        # Values of lam compare only under one standardize and one l1_ratio.
        alike = (
            at
            for at, trial in enumerate(self.trials)
            if self._sign * (trial.score - best.score) <= best.error
            if (trial.standardize, trial.l1_ratio) == (best.standardize, best.l1_ratio)
        )
        return min(alike, key=lambda at: (self.trials[at].degree, -self.trials[at].lam))


def choose(prepared: Prepared, candidates: Sequence[Candidate], request: Request) -> Choice:
    """The best candidate and lam. Rows are held out only if that decides or shows something."""
    lams, has_part = request.lams, request.shares and request.shares[VALIDATION]
    if lams and not request.chooses and (has_part or request.cv is None):
        return Choice(candidates[0], lams[0])
    search = _Search(prepared, request, len(candidates) * (len(lams) if lams else _USUAL_VALUES))
    for candidate in candidates:
        search.run(candidate, lams)
    if not search.trials:
        raise InputError(
            f"{request.metric} is undefined on the held-out rows. Choose another metric."
        )
    chosen = search.simplest_within_an_error() if request.one_se else search.strongest_tied()
    candidate, held_out, near = search.outcomes[chosen]
    trace = search.traces[max(first for first in search.traces if first <= chosen)]
    prepared.notes.append(Note("choice", _description(search.trials, chosen, search.how, request)))
    lam = search.trials[chosen].lam
    return Choice(candidate, lam, search.trials, joined(held_out), near, trace)


def _description(trials: list[Trial], chosen: int, how: str, request: Request) -> str:
    if len(trials) == 1:
        return f"Validated on {how}."
    best, lams = trials[chosen], sorted({trial.lam for trial in trials})
    values = {
        "lam": f"{best.lam:g} (of {len(lams)}, from {lams[0]:g} to {lams[-1]:g})",
        "degree": best.degree,
        "standardize": best.standardize,
        "l1_ratio": f"{best.l1_ratio:g}",
    }
    settings = " and ".join(f"{name} {values[name]}" for name in varied_settings(trials))
    rule = ", the simplest within one standard error of the best" if request.one_se else ""
    return f"Chose {settings} by {TITLES[request.metric]} on {how}{rule}."
