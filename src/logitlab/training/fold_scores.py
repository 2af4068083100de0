"""One candidate on every fold: the folds' problems, and the scores of their held-out rows."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from logitlab import limits
from logitlab.arrays import Floats
from logitlab.dataset.base_rates import in_the_population
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.examples import Examples, Task
from logitlab.design import Design, threaded
from logitlab.metrics.labelled import Labelled, Scorable, joined
from logitlab.training import criterion
from logitlab.training.features import Candidate, features
from logitlab.training.problem import Problem

_SLICES = 5  # A single validation part is cut into so many, for a standard error.


class _Slice(NamedTuple):
    """Some held-out rows."""

    design: Design
    rows: Labelled  # Its margins are the offset, and its weights are without class weights.
    weights: Floats  # with them


class _SliceScore(NamedTuple):
    loss: float  # the weighted sum, with each row's held to `criterion.loss_ceiling`
    weight: float
    size: int
    rows: Scorable
    class_weighted: Scorable | None  # if the metric is not the log loss


class HeldOutScore(NamedTuple):
    loss: float  # the mean
    score: float
    error: float  # the score's standard error, from the folds or from slices of the only one
    rows: list[Scorable]
    size: float  # how many rows the scores rest on


class FoldScorer:
    def __init__(
        self, folds: list[Dataset[Examples]], task: Task, mean_weight: float, candidate: Candidate
    ) -> None:
        """`mean_weight` is that of a training row. Above 1, a row stands for several."""
        self._task, self._mean_weight = task, mean_weight
        self._rows = folds[0].total
        self.problems: list[Problem] = []
        for fold in folds:
            terms = candidate.terms.learned(fold.sample.encoded, fold.sample.weights)
            first = self.problems[0].features if self.problems else None
            own = features(fold, candidate._replace(terms=terms), first)
            if first and own.sample.numeric is not first.sample.numeric:
                size = 8.0 * own.sample.numeric.size * len(folds)
                limits.require_memory(size, "The folds' terms", "Use fewer folds, or a split.")
            self.problems.append(Problem(own, task, 0.0, self.problems[0] if first else None))
            self.problems[-1].skip_held_out_rows()
        cut = functools.partial(_slices, _SLICES if len(folds) == 1 else 1)
        self._held_out = [problem.designs.map(cut) for problem in self.problems]

    def score(self, fits: Sequence[Floats], metric: str) -> HeldOutScore:
        """`fits` holds each fold's coefficients."""
        task, scores = self._task, list[_SliceScore]()
        ceiling = criterion.loss_ceiling(task.size / min(1.0, self._mean_weight))
        link, streamed = task.link, self._held_out[0].is_streamed

        def of_slice(coefs: Floats, design: Design, known: Labelled, weights: Floats) -> Any:
            rows = replace(known, margins=threaded.times(design, coefs) + known.margins)
            loss = float(np.minimum(rows.losses(link), ceiling) @ weights)
            compared = None if metric == "log_loss" else replace(rows, weights=weights)
            both = in_the_population(rows, task.correction), compared
            kept: Any = [one.tally(link) if one and streamed else one for one in both]
            return _SliceScore(loss, weights.sum(), len(weights), *kept)

        def of_part(coefs: Floats, slices: list[_Slice | None]) -> tuple[Any, ...]:
            return tuple(one and of_slice(coefs, *one) for one in slices)

        for data, coefs in zip(self._held_out, fits, strict=True):
            scores += filter(None, data.sum(functools.partial(of_part, coefs)))

        def mean_loss(slices: list[_SliceScore]) -> float:
            return sum(one.loss for one in slices) / sum(one.weight for one in slices)

        def measured(slices: list[_SliceScore]) -> float:
            if metric == "log_loss":
                return mean_loss(slices)
            rows = joined([one.class_weighted for one in slices])
            found = rows.scores(task.link, list(range(task.classes)), in_full=False)
            return float(getattr(found, metric))

        # A row whose count is divided is in several folds, but its cases are held out only once.
        size = min(sum(one.size for one in scores), self._rows) * max(1.0, self._mean_weight)
        by_slice = (measured([one]) for one in scores)
        each = [value for value in by_slice if not np.isnan(value)]
        error = float(np.std(each, ddof=1) / len(each) ** 0.5) if len(each) > 1 else 0.0
        rows = [one.rows for one in scores]
        return HeldOutScore(mean_loss(scores), measured(scores), error, rows, size)


def _slices(count: int, part: tuple[Examples, Design]) -> list[_Slice | None]:
    examples, design = part
    found: list[_Slice | None] = [None] * count
    rows, held_out = examples.rows, np.flatnonzero(np.asarray(examples.held_out))
    slices = rows.positions[held_out] % count
    for at in range(count):
        chosen = held_out[slices == at]
        offset = np.zeros((1, 1)) if rows.offset is None else rows.offset[:, chosen]
        weights = None if rows.weights is None else rows.weights[chosen]
        labelled = Labelled(offset, examples.codes[chosen], weights)
        if len(chosen):
            found[at] = _Slice(design.take(chosen), labelled, examples.scoring_weights[chosen])
    return found
