"""The losses of many rows, several times faster than NumPy, whose exp is seldom vectorised.

Results go into `out`, and the sum of the losses is returned.
"""

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.kernels import formulas
from logitlab.kernels.compiler import helper, kernel
from logitlab.kernels.lanes import WIDTH, broadcast, load, store, total
from logitlab.kernels.tiles import clear, copy, padded

_HEIGHT = 16 * WIDTH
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
def _exponentiate(cells: Floats, classes: int, labels: Indices, by_row: Floats) -> None:
    """Margins become odds against each row's largest, and 0 for its own class.

    `by_row` receives that class's lead and odds, and the sum of the others' odds.
    """
    for at in range(0, _HEIGHT, WIDTH):
        top = load(cells, (0, at))
        for k in range(1, classes):
            top = np.maximum(top, load(cells, (k, at)))
        store(by_row, (2, at), top)
    for row, label in enumerate(labels):
        by_row[0, row], cells[label, row] = cells[label, row] - by_row[2, row], -1e300
    for at in range(0, _HEIGHT, WIDTH):
        top, others = load(by_row, (2, at)), broadcast(0.0)
        for k in range(classes):
            odds = np.exp(load(cells, (k, at)) - top)
            others += odds
            store(cells, (k, at), odds)
        store(by_row, (1, at), np.exp(load(by_row, (0, at))))
        store(by_row, (2, at), others)


@kernel
def multinomial(margins: Floats, labels: Indices, weights: Floats, out: Floats) -> float:
    """`out` receives the slopes, the curvatures and the probabilities."""
    classes, rows = margins.shape
    cells, by_row, own = padded(classes, _HEIGHT), padded(4, _HEIGHT), np.empty((_HEIGHT, 4))
    value = 0.0
    for start in range(0, rows, _HEIGHT):
        count = min(_HEIGHT, rows - start)
        these, weight = labels[start : start + count], weights[start : start + count]
        if count < _HEIGHT:
            clear(cells)
        copy(margins, start, cells, 0, count)
        _exponentiate(cells, classes, these, by_row)
        part, shares = 0.0, by_row[3]
        for row in range(count):
            loss, shares[row], own[row, 0], own[row, 1], own[row, 2] = _own_class(
                by_row[0, row], by_row[1, row], by_row[2, row], weight[row]
            )
            part += loss
        value += part
        for k in range(classes):
            slopes, curvatures = out[0, k, start:], out[1, k, start:]
            probabilities, odds = out[2, k, start:], cells[k]
            for row in range(count):
                probabilities[row] = probability = odds[row] * shares[row]
                slopes[row] = slope = probability * weight[row]
                curvatures[row] = slope * (1.0 - probability)
        for row, label in enumerate(these):
            for kind in range(3):
                out[kind, label, start + row] = own[row, kind]
    return value
