"""The losses of many rows, several times faster than NumPy, whose exp is seldom vectorised.

Results go into `out`, and the sum of the losses is returned.
"""

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.kernels import formulas
from logitlab.kernels.compiler import helper, kernel
from logitlab.kernels.formulas import PROBABILITIES, SLOPES
from logitlab.kernels.lanes import WIDTH, broadcast, load, store, total
from logitlab.kernels.tiles import clear, copy, padded

_HEIGHT = 16 * WIDTH
_MANY_CLASSES = 250  # With more, only a lower tile stays in the second-level cache.
_binomial, _own_class = helper(formulas.binomial), helper(formulas.own_class)


@helper
def binomial_tile(margins: Floats, signs: Floats, weights: Floats, out: Floats) -> float:
    """The sum of one tile's losses. `out` receives two rows: the slopes and the curvatures."""
    losses = broadcast(0.0)
    for at in range(0, margins.shape[1], WIDTH):
        loss, slope, curvature = _binomial(
            load(margins, (0, at)), load(signs, (0, at)), load(weights, (0, at))
        )
        losses += loss
        store(out, (0, at), slope)
        store(out, (1, at), curvature)
    return total(losses)


@kernel
def binomial(margins: Floats, signs: Floats, weights: Floats, out: Floats) -> float:
    given, found = (padded(1, _HEIGHT), padded(1, _HEIGHT), padded(1, _HEIGHT)), padded(2, _HEIGHT)
    value = 0.0
    for start in range(0, margins.shape[1], _HEIGHT):
        count = min(_HEIGHT, margins.shape[1] - start)
        if count < _HEIGHT:
            clear(given[2])
        copy(margins, start, given[0], 0, count)
        copy(signs, start, given[1], 0, count)
        copy(weights, start, given[2], 0, count)
        value += binomial_tile(given[0], given[1], given[2], found)
        copy(found, 0, out, start, count)
    return value


@helper
def multinomial_tile(cells: Floats, labels: Indices, weights: Floats, own: Floats) -> float:
    """The sum of the losses of a tile of margins, which become odds against each row's largest.

    Its own class's become 0, and `own` receives the other four results of `own_class`.
    """
    for row, label in enumerate(labels):
        own[0, row], cells[label, row] = cells[label, row], -1e300
    losses = broadcast(0.0)
    for at in range(0, len(labels), WIDTH):
        top = margin = load(own, (0, at))
        others = broadcast(0.0)
        for k in range(len(cells)):
            top = np.maximum(top, load(cells, (k, at)))
        for k in range(len(cells)):
            odds = np.exp(load(cells, (k, at)) - top)
            others += odds
            store(cells, (k, at), odds)
        parts = _own_class(margin - top, np.exp(margin - top), others, load(weights, (0, at)))
        losses += parts[0]
        for kind in range(4):
            store(own, (kind, at), parts[1 + kind])
    return total(losses)


@helper
def by_class(
    kind: int, odds: Floats, labels: Indices, weights: Floats, own: Floats, out: Floats, start: int
) -> None:
    """After `multinomial_tile`, one `kind` of value goes into `out`, from its column `start` on."""
    shares, weight = own[3], weights[0]
    for k in range(len(odds)):
        source, target = odds[k], out[k, start:]
        for row in range(len(labels)):
            probability = source[row] * shares[row]
            slope = probability * weight[row]
            derivative = slope if kind == SLOPES else slope * (1.0 - probability)
            target[row] = probability if kind == PROBABILITIES else derivative
    for row, label in enumerate(labels):
        out[label, start + row] = own[kind, row]


@kernel
def multinomial(
    margins: Floats, labels: Indices, weights: Floats, first: int, out: Floats
) -> float:
    """`formulas.multinomial_rows`, a tile at a time."""
    classes, rows = margins.shape
    height = _HEIGHT if classes <= _MANY_CLASSES else _HEIGHT // 4
    cells, given, own = padded(classes, height), padded(1, height), padded(4, height)
    value, as_row = 0.0, weights.reshape((1, rows))
    for start in range(0, rows, height):
        these = labels[start : start + height]
        if len(these) < height:
            clear(given)
        copy(margins, start, cells, 0, len(these))
        copy(as_row, start, given, 0, len(these))
        value += multinomial_tile(cells, these, given, own)
        for layer in range(len(out)):
            by_class(first + layer, cells, these, given, own, out[layer], start)
    return value
