"""Every score of one set of predictions. NaN means undefined."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from logitlab import threads
from logitlab.arrays import Array, Floats, Indices
from logitlab.metrics import ranking

SCORES = (
    "accuracy",
    "balanced_accuracy",
    "precision",
    "recall",
    "specificity",
    "f1",
    "auc",
    "average_precision",
    "log_loss",
    "brier",
)
TITLES = {name: name.replace("_", " ") for name in SCORES} | {
    "f1": "F1",
    "auc": "AUC",
    "brier": "Brier score",
}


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
            "average_precision": self.class_average_precision,
        }

    @property
    def macro(self) -> dict[str, float]:
        """The mean of each score over the classes for which it is defined."""
        defined = {name: values[~np.isnan(values)] for name, values in self.per_class.items()}
        return {name: float(v.mean()) if len(v) else math.nan for name, v in defined.items()}

    def _headline(self, name: str) -> float:
        if self.positive_index is None:
            return self.macro[name]
        return float(self.per_class[name][self.positive_index])

    @property
    def balanced_accuracy(self) -> float:
        return self.macro["recall"]

    @property
    def precision(self) -> float:
        return self._headline("precision")

    @property
    def recall(self) -> float:
        return self._headline("recall")

    @property
    def specificity(self) -> float:
        return self._headline("specificity")

    @property
    def f1(self) -> float:
        return self._headline("f1")

    @property
    def auc(self) -> float:
        return self._headline("auc")

    @property
    def average_precision(self) -> float:
        return self._headline("average_precision")


def _ratio(part: Array, whole: Array) -> Floats:
    return np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0)


def score(
    log_probabilities: Floats,
    predicted: Indices,
    actual: Indices,
    weights: Floats | None,
    classes: list[Any],
    positive: int | None,
) -> Scores:
    """`log_probabilities` has shape (classes, rows)."""
    count = len(classes)
    confusion = np.bincount(actual * count + predicted, weights, count * count).reshape(count, -1)
    if confusion.sum() < 2**53 and (confusion == confusion.round()).all():
        confusion = confusion.astype(np.int64)

    def one_class(code: int) -> tuple[tuple[float, ...], Floats]:
        log_p, is_class = log_probabilities[code], actual == code
        # Log odds keep the order of rows whose probabilities all round to 1.
        log_odds = log_p - np.log(np.maximum(-np.expm1(log_p), 1e-320))
        squared_error = np.average(np.square(np.exp(log_p) - is_class), weights=weights)
        _, true, false = ranking.curve(log_odds, is_class, weights)
        thinned = ranking.thinned(true, false, count)
        return (*ranking.areas(true, false), float(squared_error)), thinned

    with threads.parallel(log_probabilities.size > 50_000):
        numbers, curves = zip(*threads.ordered_map(one_class, range(count)), strict=True)
    auc, precision, squared = np.array(numbers).T
    own = log_probabilities[actual, np.arange(len(actual))]
    log_loss = -float(np.average(own, weights=weights))
    brier = float(squared.sum() if positive is None else squared[positive])
    if positive is None:
        claimed, happened = log_probabilities.max(axis=0), predicted == actual
    else:
        claimed, happened = log_probabilities[positive], actual == positive
    calibration = calibration_of(np.exp(claimed), happened, weights)
    return Scores(
        classes, positive, confusion, log_loss, brier, auc, precision, np.array(curves), calibration
    )


def calibration_of(claimed: Floats, happened: Array, weights: Floats | None) -> Floats:
    """Ten bins of equal width, up to the highest probability: rare events get all ten too."""
    bins = (claimed * (9.999999 / max(claimed.max(), 1e-300))).astype(np.intp)
    sizes = np.ones(len(bins)) if weights is None else weights
    sums: Array = np.array(
        [np.bincount(bins, sizes * values) for values in (1.0, claimed, happened)]
    )
    sums = sums[:, sums[0] > 0]
    sums[1:] /= sums[0]
    return sums
