"""How much each composite part of the log-odds varies over the training rows, in one pass."""

from typing import Any

import numpy as np

from logitlab import threads
from logitlab.arrays import Floats, slices
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.examples import Examples
from logitlab.terms.components import Components, values_of
from logitlab.terms.terms import Terms

_TILE_CELLS = 1_000_000


def of_composites(terms: Terms, coef: Floats, data: Dataset[Examples]) -> Floats:
    """The variance of each of `Components.composite`, as a mean over the outputs of `coef`."""
    if all(block.is_coded or block.is_linear.all() for block in terms.blocks):
        return np.zeros(0)
    components = Components(terms)
    if not len(chosen := components.composite):
        return np.zeros(0)
    pieces = []
    for block, own, places in components.blocks(chosen):
        owners = chosen.searchsorted(components.of_term[places])
        members = [(one, np.flatnonzero(owners == one)) for one in np.unique(owners)]
        pieces.append((block, own, coef[:, places].T.copy(), members))

    def parts_of(encoded: Any) -> Floats:
        found = np.zeros((len(chosen), len(encoded), len(coef)))
        for block, own, slopes, members in pieces:
            values = values_of(block, own, encoded)
            for owner, at in members:
                found[owner] += values @ slopes if len(members) == 1 else values[:, at] @ slopes[at]
        return found

    # Sums are taken about one row's parts, so that they do not cancel.
    origin = parts_of(data.sample.encoded.take(np.array([data.sample.weights.argmax()])))

    def sums(examples: Examples) -> tuple[Floats, Floats, float]:
        def of(rows: slice) -> tuple[Floats, Floats, float]:
            parts, weights = parts_of(examples.encoded.take(rows)) - origin, examples.weights[rows]
            return weights @ parts, weights @ np.square(parts, out=parts), float(weights.sum())

        return threads.ordered_sum(of, slices(len(examples.rows), 1 + _TILE_CELLS // origin.size))

    first, second, total = data.sum(sums)
    return np.maximum(second / total - (first / total) ** 2, 0).mean(axis=1)
