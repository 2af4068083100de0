"""Scores that depend only on the order of the rows."""

import math

import numpy as np

from logitlab.arrays import Array, Floats

_TIE = 1e-12  # Equal rows can differ in their last bits, by where they fall in a matrix product.


def curve(scores: Floats, positive: Array, weights: Floats | None) -> tuple[Floats, Floats, Floats]:
    """Each distinct score from the highest down, with the true and false positives so far."""
    order = np.argsort(-scores)
    ranked, hits = scores[order], positive[order]
    drops = ranked[:-1] - ranked[1:] > _TIE * np.maximum(np.abs(ranked[1:]), 1.0)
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


def delong_error(true: Floats, false: Floats, auc: float) -> float:
    """The AUC's standard error, from the spread of each row's share of the other class it beats."""
    if not (true[-1] > 1 and false[-1] > 1):
        return math.nan
    variance = 0.0
    for own, other, mean in ((true, false, 1 - auc), (false, true, auc)):
        above = (other - np.diff(other, prepend=0.0) / 2) / other[-1]
        variance += np.diff(own, prepend=0.0) @ np.square(above - mean) / (own[-1] * (own[-1] - 1))
    return math.sqrt(variance)


def placements(scores: Floats, hits: Array, weights: Floats) -> Floats:
    """Each row's share of the other class that is on its right side, with half for a tie.

    The mean over either class is the AUC. `scores` and `weights` broadcast to (sets, rows).
    """
    order, places = np.argsort(scores, axis=1), np.arange(scores.shape[1])
    scores, is_hit = np.take_along_axis(scores, order, 1), hits[order]
    weights = np.take_along_axis(np.broadcast_to(weights, order.shape), order, 1)
    rises = np.diff(scores) > _TIE * np.maximum(np.abs(scores[:, 1:]), 1.0)
    first = np.maximum.accumulate(np.pad(rises, [(0, 0), (1, 0)]) * places, axis=1)
    ends = np.where(np.pad(rises, [(0, 0), (0, 1)]), places + 1, len(places))
    after = np.minimum.accumulate(ends[:, ::-1], axis=1)[:, ::-1]

    def share_below(own: Floats) -> Floats:
        totals = np.pad(own.cumsum(axis=1), [(0, 0), (1, 0)])
        both = np.take_along_axis(totals, first, 1) + np.take_along_axis(totals, after, 1)
        return both / (2 * totals[:, -1:])

    found = np.where(is_hit, share_below(weights * ~is_hit), 1 - share_below(weights * is_hit))
    np.put_along_axis(scores, order, found, 1)
    return scores


def at_thresholds(scores: Floats, true: Floats, false: Floats, thresholds: Floats) -> Floats:
    """The true and false positives if scores from each threshold on are called positive."""
    called = len(scores) - scores[::-1].searchsorted(thresholds - _TIE)
    return np.where(called > 0, [true[called - 1], false[called - 1]], 0.0)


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
