"""Every score of one set of predictions. NaN means undefined."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.metrics import ranking
from logitlab.metrics.calibration import recalibration

TITLES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "precision": "precision",
    "recall": "recall",
    "specificity": "specificity",
    "f1": "F1",
    "auc": "AUC",
    "gini": "Gini",
    "ks": "KS",
    "average_precision": "average precision",
    "log_loss": "log loss",
    "brier": "Brier score",
}
SCORES = tuple(TITLES)
THRESHOLDS = np.append(np.arange(1, 10) / 1_000, np.arange(1, 100) / 100)


def _headline(name: str) -> Any:
    """A property for one score: the positive class's or, with more classes, their mean."""

    def value(scores: Scores) -> float:
        if scores.positive_index is None:
            return scores.macro[name]
        return float(scores.per_class[name][scores.positive_index])

    return property(value)


class Sampling(NamedTuple):
    """What the intervals, the calibration line and the decision curve need."""

    effective_rows: float
    loss_spread: float  # the standard deviation of the rows' log losses
    brier_spread: float
    auc_errors: Floats  # DeLong's, of each class
    recalibration: Floats  # (classes, 4): as `calibration.recalibration`
    decisions: Floats  # (classes, 2, thresholds): true and false positives at each of THRESHOLDS


@dataclass(frozen=True)
class Scores:
    """With two classes, `precision` and its kin are the positive class's; with more, `macro`'s."""

    classes: list[Any]
    positive_index: int | None
    confusion: Array  # true class by row
    log_loss: float
    brier: float
    class_auc: Floats
    class_average_precision: Floats
    curves: Floats | None  # (classes, 2, points): true and false positives as a threshold falls
    calibration: Floats | None  # (3, bins): the rows, the probability claimed, the share observed
    class_ks: Floats | None
    deciles: Floats | None  # (classes, 2, 10): as `ranking.deciles`
    sampling: Sampling | None

    precision = _headline("precision")
    recall = _headline("recall")
    specificity = _headline("specificity")
    f1 = _headline("f1")
    auc = _headline("auc")
    gini = _headline("gini")
    ks = _headline("ks")
    average_precision = _headline("average_precision")

    @property
    def counts(self) -> Array:
        """The rows of each class."""
        return np.asarray(self.confusion.sum(axis=1))

    @property
    def rows(self) -> float:
        return self.confusion.sum().item()

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.rows)

    @property
    def per_class(self) -> dict[str, Floats]:
        """Each class against the rest. Its recall is the accuracy on that class."""
        right, actual = self.confusion.diagonal(), self.counts
        predicted, others = self.confusion.sum(axis=0), self.rows - actual
        return {
            "precision": _ratio(right, predicted),
            "recall": _ratio(right, actual),
            "specificity": _ratio(others - (predicted - right), others),
            "f1": _ratio(2 * right, actual + predicted),
            "auc": self.class_auc,
            "gini": 2 * self.class_auc - 1,
            "ks": np.full(len(right), np.nan) if self.class_ks is None else self.class_ks,
            "average_precision": self.class_average_precision,
        }

    @property
    def macro(self) -> dict[str, float]:
        """The mean of each score over the classes for which it is defined."""
        defined = {name: values[~np.isnan(values)] for name, values in self.per_class.items()}
        return {name: float(v.mean()) if len(v) else math.nan for name, v in defined.items()}

    @property
    def balanced_accuracy(self) -> float:
        return self.macro["recall"]

    @property
    def calibration_intercept(self) -> float:
        """With the slope held at 1. Above 0, events are commoner than the model says."""
        return self._recalibrated(0)

    @property
    def calibration_slope(self) -> float:
        """Below 1, the probabilities are too extreme."""
        return self._recalibrated(1)

    def _recalibrated(self, place: int) -> float:
        values = self.sampling.recalibration[:, place] if self.sampling else np.zeros(0)
        defined = values[~np.isnan(values)]  # Of two classes, only the positive one has any.
        return float(defined.mean()) if len(defined) else math.nan


def _ratio(part: Array, whole: Array) -> Floats:
    return np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0)


def ranked(
    log_odds: Floats, true: Floats, false: Floats, classes: int, recalibrates: bool, worth: float
) -> tuple[Any, ...]:
    """What `assembled` needs of one class, from its whole curve.

    A weight of 1 has the `worth` of so many rows in the standard errors.
    """
    auc, precision = ranking.areas(true, false)
    line = np.full(4, np.nan)
    if recalibrates and not math.isnan(auc):
        hits, rows = np.diff(true, prepend=0.0), np.diff(true + false, prepend=0.0)
        line = recalibration(log_odds[None], hits / np.maximum(rows, 1e-300), worth * rows)[:, 0]
    return (
        auc,
        precision,
        ranking.thinned(true, false, classes),
        ranking.largest_gap(true, false),
        ranking.deciles(log_odds, true, false),
        ranking.delong_error(worth * true, worth * false, auc),
        line,
        ranking.at_thresholds(log_odds, true, false, np.log(THRESHOLDS / (1 - THRESHOLDS))),
    )


def assembled(
    classes: list[Any],
    positive: int | None,
    confusion: Array,
    moments: Floats,
    by_class: Sequence[tuple[Any, ...]],
    calibration: Floats | None,
    effective_rows: float,
) -> Scores:
    """`moments` has the mean log loss and squared error, and then the means of their squares."""
    if confusion.sum() < 2**53 and (confusion % 1 == 0).all():
        confusion = confusion.astype(np.int64)
    auc, precision, curves, ks, deciles, *others = map(np.array, zip(*by_class, strict=True))
    (loss, brier), spreads = moments[0].tolist(), np.sqrt(np.abs(moments[1] - moments[0] ** 2))
    sampling = Sampling(effective_rows, float(spreads[0]), float(spreads[1]), *others)
    ranks = auc, precision, curves, calibration, ks, deciles
    return Scores(classes, positive, confusion, loss, brier, *ranks, sampling)


def row_losses(log_probabilities: Floats, codes: Indices, positive: int | None) -> Floats:
    """Each row's log loss and squared error. The classes and rows are the last two axes."""
    own = log_probabilities[..., codes, np.arange(len(codes))]
    if positive is not None:
        return np.array([-own, np.expm1(own) ** 2])
    squares = np.exp(2 * log_probabilities).sum(axis=-2)
    return np.array([-own, np.maximum(squares - np.exp(2 * own), 0) + np.expm1(own) ** 2])


def log_odds_of(log_probabilities: Floats) -> Floats:
    """Unlike probabilities, log-odds keep the order of rows that are all nearly certain."""
    return log_probabilities - np.log(np.maximum(-np.expm1(log_probabilities), 1e-320))
