"""K classes: loss = log(sum_k exp(margin_k)) - margin_label."""

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.losses.base import Local, Response


class Multinomial:
    def __init__(self, classes: int) -> None:
        self.outputs = classes

    def encode(self, codes: Indices) -> Array:
        return codes

    def decode(self, labels: Array) -> Indices:
        return labels

    def constant_fit(self, class_totals: Floats) -> Floats:
        return self.canonical(np.log(class_totals))

    def evaluate(self, margins: Floats, response: Response) -> tuple[float, Floats, Local]:
        # Everything is built from the sum over the other classes, never from 1 - p, so that
        # confidently right rows keep their relative accuracy.
        labels, weights, _ = response
        own = labels * len(labels) + np.arange(len(labels))
        odds = np.subtract(margins, margins.max(axis=0), order="C")
        own_lead = odds.take(own)
        np.exp(odds, out=odds)
        own_odds = odds.take(own)
        odds.put(own, 0.0)
        others = odds.sum(axis=0)
        value = weights @ (np.log1p(others + (own_odds - 1.0)) - own_lead)

        share = 1.0 / (own_odds + others)
        odds *= share
        slope = odds * weights
        curvature = np.subtract(1.0, odds)
        curvature *= slope
        wrong = weights * others * share
        slope.put(own, -wrong)
        curvature.put(own, wrong * own_odds * share)
        odds.put(own, own_odds * share)
        return float(value), slope, Local(margins, curvature, odds)

    def curve(self, change: Floats, response: Response, local: Local) -> Floats:
        assert local.probabilities is not None
        # Measured from the row's own class, a confidently right row does not cancel.
        change -= change[response.labels, np.arange(len(response.labels))]
        change -= np.einsum("ki,ki->i", local.probabilities, change)
        change *= local.probabilities
        return np.multiply(change, response.weights, out=change)

    def probabilities(self, margins: Floats) -> Floats:
        odds: Floats = np.exp(margins - margins.max(axis=0))
        odds /= odds.sum(axis=0)
        return odds

    def class_scores(self, margins: Floats) -> Floats:
        return margins

    def canonical(self, coefs: Floats) -> Floats:
        centred: Floats = coefs - coefs.sum(axis=0) / len(coefs)
        return centred
