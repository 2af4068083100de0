"""K classes: loss = log(sum_k exp(margin_k)) - margin_label."""

import functools

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.kernels import formulas
from logitlab.losses.base import Local, Response, of_rows


class _Deferred(Local):
    """Most points are only stepped from, so each array waits until it is wanted.

    Storing both for every row and class would take longer than the rest of the loss.
    """

    def __init__(self, loss: Multinomial, margins: Floats, response: Response) -> None:
        self.margins, self._loss, self._response = margins, loss, response

    @functools.cached_property
    def curvature(self) -> Floats:  # type: ignore[override]
        return self._loss.by_margin(self.margins, self._response, formulas.CURVATURES)[1][0]

    @functools.cached_property
    def probabilities(self) -> Floats | None:  # type: ignore[override]
        return self._loss.by_margin(self.margins, self._response, formulas.PROBABILITIES)[1][0]

    def take(self, rows: slice | Indices) -> Local:
        if "probabilities" in vars(self):
            return super().take(rows)
        return _Deferred(self._loss, of_rows(self.margins, rows), self._response.take(rows))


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
        if self._compiled:
            value, found = self.by_margin(margins, response, formulas.SLOPES)
            return value, found[0], _Deferred(self, margins, response)
        # NumPy's exp is too slow to take twice.
        value, found = self.by_margin(margins, response, formulas.SLOPES, 3)
        return value, found[0], Local(margins, found[1], found[2])

    def state(self, margins: Floats, response: Response) -> Local:
        if self._compiled:
            return _Deferred(self, margins, response)
        return self.evaluate(margins, response)[2]

    def by_margin(
        self, margins: Floats, response: Response, first: int, count: int = 1
    ) -> tuple[float, Floats]:
        """The loss, and `count` kinds of value for each margin, from the `first` on."""
        evaluate = formulas.multinomial_rows
        if self._compiled:
            from logitlab.kernels.losses import multinomial as evaluate
        labels = np.ascontiguousarray(response.labels, np.intp)
        weights = np.ascontiguousarray(response.weights)
        found = np.empty((count, *margins.shape))
        return evaluate(np.ascontiguousarray(margins), labels, weights, first, found), found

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
