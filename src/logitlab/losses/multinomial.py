"""K classes: loss = log(sum_k exp(margin_k)) - margin_label."""

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.kernels import formulas
from logitlab.losses.base import Local, Response


class Multinomial:
    def __init__(self, classes: int, compiled: bool = False) -> None:
        self.outputs, self._compiled = classes, compiled

    def encode(self, codes: Indices) -> Array:
        return codes

    def decode(self, labels: Array) -> Indices:
        return labels

    def null_intercepts(self, class_totals: Floats) -> Floats:
        return self.canonical(np.log(class_totals))

    def evaluate(self, margins: Floats, response: Response) -> tuple[float, Floats, Local]:
        evaluate = formulas.multinomial_rows
        if self._compiled:
            from logitlab.kernels.losses import multinomial as evaluate
        labels = np.ascontiguousarray(response.labels, np.intp)
        weights = np.ascontiguousarray(response.weights)
        found = np.empty((3, *margins.shape))
        value = evaluate(np.ascontiguousarray(margins), labels, weights, found)
        slopes, curvature, probabilities = found
        return value, slopes, Local(margins, curvature, probabilities)

    def hessian_times(self, change: Floats, response: Response, local: Local) -> Floats:
        assert local.probabilities is not None
        # Subtracting the true class's entry avoids cancellation as its probability nears 1.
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
