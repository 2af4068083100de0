"""The inverse link: from margins (linear predictors) to probabilities and predicted classes."""

import math
from typing import Literal, NamedTuple

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.losses import Binomial, Multinomial

Kind = Literal["binary", "multinomial", "ovr"]


class Link(NamedTuple):
    kind: Kind
    positive: int | None  # the index of the positive class, or None with more than two
    threshold: float = 0.5  # the least probability at which that class is predicted

    def probabilities(self, margins: Floats) -> Floats:
        """Shape (classes, rows)."""
        if self.kind == "binary":
            return Binomial().probabilities(margins if self.positive else -margins)
        return Multinomial(len(margins)).probabilities(self._class_scores(margins))

    def log_probabilities(self, margins: Floats) -> Floats:
        if self.kind == "binary":
            return _log_sigmoid(margins * [[-1], [1]] if self.positive else margins * [[1], [-1]])
        scores = self._class_scores(margins)
        top, rows = scores.argmax(axis=0), np.arange(scores.shape[1])
        shifted = scores - scores[top, rows]
        others = np.exp(shifted)
        others[top, rows] = 0.0
        return np.asarray(shifted - np.log1p(others.sum(axis=0)))

    def decide(self, margins: Floats) -> Indices:
        if self.positive is None:
            return np.asarray(margins.argmax(axis=0))
        cut = math.log(self.threshold / (1 - self.threshold))
        return np.where(margins[0] >= cut, self.positive, 1 - self.positive)

    def against_the_mean(self, coefs: Floats) -> Floats:
        """Coefficients of shape (..., outputs, terms), less the shift that all classes share."""
        return coefs - coefs.mean(axis=-2, keepdims=True) if self.kind == "multinomial" else coefs

    def _class_scores(self, margins: Floats) -> Floats:
        return _log_sigmoid(margins) if self.kind == "ovr" else margins


def _log_sigmoid(margins: Floats) -> Floats:
    return np.asarray(np.minimum(margins, 0.0) - np.log1p(np.exp(-np.abs(margins))))
