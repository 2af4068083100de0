"""Where candidates are tried: the folds of some rows, in memory or streamed."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from logitlab import limits
from logitlab.arrays import Array, Floats, Indices
from logitlab.design import shared
from logitlab.model.prediction import Labelled, Scorable
from logitlab.table.schema import Encoded
from logitlab.training import criterion
from logitlab.training.features import Candidate, Features, features
from logitlab.training.problem import Problem, Task
from logitlab.training.streamed import Span, Stream, StreamedProblem

_SLICES = 5  # of a single validation part, for a standard error


class Marks(NamedTuple):
    loss: float  # the mean log loss, with each row's held to `criterion.loss_ceiling`
    score: float
    of_parts: list[float]  # the score of each fold, or of slices of the only one
    rows: Scorable  # without class weights
    evidence: float  # how many rows the scores rest on


class Bench(Protocol):
    @property
    def row_weight(self) -> float:
        """The mean weight of a row, or 1 if that is less: a larger weight stands for more rows."""

    def folds(self, candidate: Candidate) -> list[tuple[Problem, Callable[[Floats], Any]]]:
        """Each fold's problem, and what some coefficients make of its held-out rows."""

    def judge(self, held: Sequence[Any], metric: str) -> Marks: ...


class Fold(NamedTuple):
    fitted: Array  # a mask
    held: Indices


class MemoryBench:
    """A fold is the same rows with the held-out ones at weight zero.

    So nothing is copied, and nothing that is learned (fills, scales, level effects, coefficients)
    can see them.
    """

    def __init__(
        self, encoded: Encoded, task: Task, weights: Floats | None, folds: list[Fold]
    ) -> None:
        self._encoded, self._task, self._folds = encoded, task, folds
        held = np.concatenate([fold.held for fold in folds])
        self._codes, self._weights = task.codes[held], task.weights[held]
        self._plain_weights = None if weights is None else weights[held]
        mean_weight = 1.0 if weights is None else float(weights[held].mean())
        self.row_weight, self._evidence = min(1.0, mean_weight), len(held) * max(1.0, mean_weight)
        self._ceiling = criterion.loss_ceiling(task.size / self.row_weight)

    def folds(self, candidate: Candidate) -> list[tuple[Problem, Callable[[Floats], Any]]]:
        found, first = [], None
        for fitted, held in self._folds:
            task = self._task._replace(weights=self._task.weights * fitted)
            encoded = self._encoded.refilled(task.weights)
            terms = features(
                encoded,
                task.weights,
                candidate._replace(terms=candidate.terms.learned(encoded, task.weights)),
                first,
            )
            if first and terms.values is not first.values:  # then each fold has its own
                size = 8.0 * terms.values.size * len(self._folds)
                limits.require_memory(size, "The folds' terms", "Use fewer folds, or a split.")
            first = first or terms
            found.append(_fold(terms, task, held))
        return found

    def judge(self, held: Sequence[Floats], metric: str) -> Marks:
        link, weights = self._task.link, self._weights
        rows = Labelled(np.hstack(held), self._codes, weights)
        losses, everything = np.minimum(rows.losses(link), self._ceiling), np.arange(len(weights))

        def score(part: Indices) -> float:
            if metric == "log_loss":
                return float(np.average(losses[part], weights=weights[part]))
            return float(
                getattr(rows.take(part).scores(link, list(range(self._task.classes))), metric)
            )

        if len(held) > 1:
            parts = np.split(everything, np.cumsum([one.shape[1] for one in held])[:-1])
        else:
            parts = [everything[start::_SLICES] for start in range(min(_SLICES, len(everything)))]
        loss = float(np.average(losses, weights=weights))
        return Marks(
            loss,
            score(everything),
            list(map(score, parts)),
            rows._replace(weights=self._plain_weights),
            self._evidence,
        )


def _fold(terms: Features, task: Task, held: Indices) -> tuple[Problem, Callable[[Floats], Floats]]:
    problem = Problem(terms, task, 0.0)
    problem.skip_held_out_rows()
    design, offset = problem.design.take(held), 0.0 if task.offset is None else task.offset[:, held]
    return problem, lambda coefs: shared.times(design, coefs) + offset


class StreamBench(NamedTuple):
    stream: Stream
    spans: list[tuple[list[Span], Span]]  # each fold's fitted rows and held-out rows
    row_weight: float

    def folds(self, candidate: Candidate) -> list[tuple[Problem, Callable[[Floats], Any]]]:
        def fold(fitted: list[Span], held: Span) -> tuple[Problem, Callable[[Floats], Any]]:
            problem = StreamedProblem(self.stream, candidate, fitted, 0.0)
            edges = np.linspace(*held, 2 if len(self.spans) > 1 else _SLICES + 1)
            parts = list(itertools.pairwise(edges))
            return problem, lambda coefs: problem.tallies(coefs, parts, ceiling)

        ceiling = criterion.loss_ceiling(self.stream.task.size / self.row_weight)
        return [fold(*pair) for pair in self.spans]

    def judge(self, held: Sequence[Any], metric: str) -> Marks:
        link, classes = self.stream.task.link, list(range(self.stream.task.classes))
        weighted, plain = zip(
            *(pair for fold in held for pair in fold if pair[0].rows), strict=True
        )
        whole = sum(weighted[1:], weighted[0]).scores(link, classes)
        of_parts = [float(getattr(one.scores(link, classes), metric)) for one in weighted]
        rows = sum(plain[1:], plain[0])
        evidence = rows.rows / self.row_weight
        return Marks(whole.log_loss, float(getattr(whole, metric)), of_parts, rows, evidence)
