"""Scores that depend only on the order of the rows."""

import math

import numpy as np

from logitlab.arrays import Array, Floats


def curve(scores: Floats, positive: Array, weights: Floats | None) -> tuple[Floats, Floats, Floats]:
    """Each distinct score from the highest down, with the true and false positives so far."""
    order = np.argsort(-scores)
    ranked, hits = scores[order], positive[order]
    # Equal rows can differ in their last bits, by where they fall in a matrix product.
    drops = ranked[:-1] - ranked[1:] > 1e-12 * np.maximum(np.abs(ranked[1:]), 1.0)
    ends = np.append(np.flatnonzero(drops), len(ranked) - 1)
    sizes = 1.0 if weights is None else weights[order]
    return ranked[ends], np.cumsum(hits * sizes)[ends], np.cumsum(~hits * sizes)[ends]


def areas(true: Floats, false: Floats) -> tuple[float, float]:
    """The area under the ROC curve, and the average precision. NaN is undefined."""
    if not true[-1]:
        return math.nan, math.nan
    new_true, new_false = np.diff(true, prepend=0.0), np.diff(false, prepend=0.0)
    precision = np.divide(true, true + false, out=np.zeros_like(true), where=true > 0)
    auc = new_false @ (true - new_true / 2) / (true[-1] * false[-1]) if false[-1] else math.nan
    return float(auc), float(new_true @ precision / true[-1])


def largest_gap(true: Floats, false: Floats) -> float:
    """Kolmogorov and Smirnov's statistic, between the scores of the hits and of the misses."""
    if not (true[-1] and false[-1]):
        return math.nan
    return float(np.abs(true / true[-1] - false / false[-1]).max())


def deciles(scores: Floats, true: Floats, false: Floats) -> Floats:
    """At each tenth of the rows, from the top: the hits so far, and the lowest score.

    Rows that tie across an edge are shared between its two sides, so their order does not matter.
    """
    rows = true + false
    edges = rows[-1] * np.arange(1, 11) / 10
    after = rows.searchsorted(edges * (1 - 1e-12))
    earlier_rows, earlier_hits = (np.where(after > 0, one[after - 1], 0.0) for one in (rows, true))
    share = (edges - earlier_rows) / np.maximum(rows[after] - earlier_rows, 1e-300)
    return np.stack([earlier_hits + share * (true[after] - earlier_hits), scores[after]])


def thinned(true: Floats, false: Floats, classes: int) -> Floats:
    """A fixed number of a curve's points, for plots, with shape (2, points).

    Half are evenly spaced along the ROC curve, and half in recall, for the precision-recall curve.
    """
    points = 300 if classes <= 30 else 30
    along = true / (true[-1] or 1.0) + false / (false[-1] or 1.0)
    if len(along) <= points:
        chosen = np.minimum(np.arange(points), len(along) - 1)
    else:
        half = np.linspace(0, 1, points // 2)
        by_length = np.searchsorted(along, half * along[-1])
        chosen = np.sort(np.append(by_length, np.searchsorted(true, half * true[-1])))
    return np.stack([true[chosen], false[chosen]])
