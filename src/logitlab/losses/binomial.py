"""Two classes: loss = log(1 + exp(-sign * margin)), where sign is +1 for the positive class."""

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.kernels import formulas
from logitlab.losses.base import Local, Response


class Binomial:
    outputs = 1

    def __init__(self, compiled: bool = False) -> None:
        self._compiled = compiled

    def encode(self, codes: Indices) -> Array:
        return 2.0 * codes - 1.0

    def decode(self, labels: Array) -> Indices:
        return (labels > 0).astype(np.intp)

    def null_intercepts(self, class_totals: Floats) -> Floats:
        return np.log(class_totals[1:] / class_totals[0])

    def evaluate(self, margins: Floats, response: Response) -> tuple[float, Floats, Local]:
        if self._compiled:
            from logitlab.kernels.losses import binomial

            signs, weights = map(np.ascontiguousarray, response[:2])
            found = np.empty((2, margins.shape[1]))
            value = binomial(np.ascontiguousarray(margins), signs[None], weights[None], found)
            return value, found[:1], Local(margins, found[1:])
        loss, slope, curvature = formulas.binomial(margins[0], response.labels, response.weights)
        return float(np.add.reduce(loss)), slope[None], Local(margins, curvature[None])

    def state(self, margins: Floats, response: Response) -> Local:
        return self.evaluate(margins, response)[2]

    def hessian_times(self, change: Floats, response: Response, local: Local) -> Floats:
        return np.multiply(change, local.curvature, out=change)

    def probabilities(self, margins: Floats) -> Floats:
        # The floor keeps exp finite; the reciprocal is accurate in both tails.
        odds_against = np.exp(np.minimum(np.concatenate([margins, -margins]), 709.0))
        return np.where(odds_against < 8e307, 1.0 / (1.0 + odds_against), 0.0)

    def class_scores(self, margins: Floats) -> Floats:
        return np.concatenate([np.zeros_like(margins), margins])

    def canonical(self, coefs: Floats) -> Floats:
        return coefs
