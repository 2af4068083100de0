"""`Model`: a thin face over the record of a fit."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from logitlab import metrics
from logitlab.arrays import Array, Floats, Indices
from logitlab.data import labels, polynomial
from logitlab.model import prediction
from logitlab.model.record import Record
from logitlab.report.metrics import Metrics
from logitlab.report.summary import Summary, description
from logitlab.solvers import Status

Unscored = tuple[Floats, Indices, Floats | None]  # margins, classes and weights of some rows


class Model:
    """A fitted logistic regression. `fit` and `load` make one."""

    def __init__(
        self,
        record: Record,
        scores: dict[str, metrics.Scores] | None = None,
        unscored: dict[str, Unscored] | None = None,
    ) -> None:
        self._record = record
        self._scores = {part: Metrics.of(one) for part, one in (scores or {}).items()}
        self._unscored = unscored or {}

    @property
    def coef(self) -> Floats:
        """In the data's units: shape (terms,) for two classes, else (classes, terms)."""
        coef = self._record.coef.copy()
        return coef[0] if len(coef) == 1 else coef

    @property
    def intercept(self) -> Any:
        """A float for two classes, else shape (classes,)."""
        intercept = self._record.intercept
        return float(intercept[0]) if len(intercept) == 1 else intercept.copy()

    @property
    def terms(self) -> list[str]:
        names, factors = self._record.inputs.names, self._record.factors
        return list(names) if factors is None else polynomial.term_names(factors, names)

    @functools.cached_property
    def classes(self) -> Array:
        """The labels, sorted."""
        return labels.as_array(self._record.classes)

    @property
    def positive(self) -> Any:
        """The class whose log-odds a binary model describes. None with more classes."""
        position = self._record.link.positive
        return None if position is None else self._record.classes[position]

    @property
    def lam(self) -> float:
        return self._record.lam

    @property
    def degree(self) -> int:
        return 1 if self._record.factors is None else int(self._record.factors.shape[1])

    @property
    def standardize(self) -> bool | str:
        return self._record.standardize

    @property
    def status(self) -> Status:
        return self._record.status

    @property
    def gap(self) -> float:
        """How far the objective is above its minimum."""
        return self._record.gap

    @property
    def history(self) -> Floats:
        """The objective per row after each step."""
        return self._record.history

    @property
    def passes(self) -> int:
        """How many times the fit read all of the rows."""
        return self._record.passes

    @property
    def notes(self) -> list[str]:
        """What was decided on the way."""
        return list(self._record.notes)

    @property
    def scores(self) -> dict[str, Metrics]:
        """The scores of each part of the data that the fit used."""
        # Sorting for the AUC can take as long as the fit, so it waits until it is wanted.
        if unscored := self._unscored:
            fresh = {part: self._score(*rows) for part, rows in unscored.items()}
            self._scores, self._unscored = fresh | self._scores, {}
        return self._scores

    def decision_function(self, data: Any, *, offset: Any = None) -> Floats:
        """The log-odds: shape (rows,) for two classes, else (rows, classes)."""
        margins = self._apply(data, offset, lambda margins: margins)
        return margins[:, 0] if margins.shape[1] == 1 else margins

    def predict_proba(self, data: Any, *, offset: Any = None) -> Floats:
        """Shape (rows, classes), in the order of `classes`."""
        return self._apply(data, offset, self._record.link.probabilities)

    def predict_log_proba(self, data: Any, *, offset: Any = None) -> Floats:
        return self._apply(data, offset, self._record.link.log_probabilities)

    def predict(self, data: Any, *, offset: Any = None) -> Array:
        """The likeliest class of each row."""
        return self.classes.take(self._apply(data, offset, self._record.link.decide))

    def evaluate(
        self,
        data: Any,
        target: Any = None,
        *,
        weights: Any = None,
        offset: Any = None,
        classes: Sequence[Any] | None = None,
    ) -> Metrics:
        """Score the model. Without `target`, it is the column that the fit used."""
        rows = prediction.labelled(self._record, data, target, weights, offset, classes)
        return self._score(*rows)

    def summary(self) -> Summary:
        return Summary.of(self._record, self.terms)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, whole or not at all."""
        from logitlab.model import file

        file.save(self._record, dict(self.scores), path)

    def __repr__(self) -> str:
        return description(self._record)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._record, self.scores)  # a pickle holds nothing of the training rows

    def _apply(self, data: Any, offset: Any, finish: Callable[[Floats], Array]) -> Array:
        return prediction.apply(self._record, data, offset, finish)

    def _score(self, margins: Floats, actual: Indices, weights: Floats | None) -> Metrics:
        link, classes = self._record.link, self._record.classes
        log_probabilities, predicted = link.log_probabilities(margins), link.decide(margins)
        actual = np.asarray(actual, np.intp)
        scores = metrics.score(
            log_probabilities, predicted, actual, weights, classes, link.positive
        )
        return Metrics.of(scores)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. No code in the file is ever run."""
    from logitlab.model import file

    return Model(*file.load(path))
