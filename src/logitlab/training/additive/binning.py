"""From a smooth effect on fine steps to a few wide ones, and from levels to groups of them."""

import itertools

import numpy as np

from logitlab.arrays import Floats, Indices, sums_by
from logitlab.terms.axes import Axis, Groups, Steps

FINE_STEPS = 32
_MOST_BINS = 8
_LEAST_SHARE, _LEAST_ROWS = 0.02, 20  # of a bin
_LEAST_GAIN = 8.0  # of deviance, for one more bin. The best of 30 edges gains 4 or so by chance.
_MOST_CANDIDATES = 64  # groups of levels, among which the bins are sought


def binned(
    axis: Axis, fitted: Floats, sums: Floats, rows: float, direction: int, is_ordered: bool
) -> Axis:
    """`fitted` holds the effect, of shape (outputs, positions). `sums` stacks the score and the
    curvature there. `rows` is how many there are in all.
    """
    scores, curvature = sums[0], sums[1] + 1e-9
    least = min(0.5, max(_LEAST_SHARE, _LEAST_ROWS / rows))
    if isinstance(axis, Steps):
        own = slice(0, len(axis.points))
        # With its residuals the effect is as sharp as the data, so an edge lands on a true jump.
        targets, weights = (fitted + scores / curvature)[:, own], curvature[:, own]
        if direction:
            from scipy.optimize import isotonic_regression

            targets = isotonic_regression(
                targets[0], weights=weights[0], increasing=direction > 0
            ).x[None]
        return axis.on(_segments(targets, weights, axis.shares[own], least))
    assert isinstance(axis, Groups)
    ranks = np.arange(axis.width)
    if not is_ordered:
        # A level with few rows would be placed by its luck, so all such levels stay together.
        is_small = axis.shares * rows < _LEAST_ROWS
        centred = fitted - (fitted @ axis.shares)[:, None]
        main = np.linalg.eigh((centred * axis.shares) @ centred.T)[1][:, -1]
        keys = np.where(is_small, 0.0, main * np.sign(main[np.abs(main).argmax()]) @ centred)
        ranks = np.unique(keys.round(9), return_inverse=True)[1]
    if ranks.max() >= _MOST_CANDIDATES:
        below = np.cumsum(np.bincount(ranks, axis.shares))[ranks]
        ranks = np.unique((below * _MOST_CANDIDATES).astype(int), return_inverse=True)[1]
    weights, totals = (
        np.array([sums_by(ranks, one) for one in part]) for part in (curvature, curvature * fitted)
    )
    firsts = _segments(totals / weights, weights, sums_by(ranks, axis.shares), least)
    return axis.merged(firsts.searchsorted(ranks, "right") - 1)


def _segments(targets: Floats, weights: Floats, shares: Floats, least: float) -> Indices:
    """Where each run starts, in the best weighted least-squares fit by a few constant runs."""

    def by_run(values: Floats) -> Floats:
        ends = np.cumsum(np.insert(values, 0, 0.0, axis=-1), axis=-1)
        return ends[..., None, :] - ends[..., :, None]

    gains = (by_run(targets * weights) ** 2 / np.maximum(by_run(weights), 1e-300)).sum(axis=0)
    gains = np.where(by_run(shares) >= least * shares.sum(), gains, -np.inf)
    price = _LEAST_GAIN + max(0, len(targets) - 2)  # Each further class gains 1 by chance.
    best, choices, totals = gains[0], [], [gains[0, -1]]
    for count in range(1, _MOST_BINS):
        choices.append((best[:, None] + gains).argmax(axis=0))
        best = (best[:, None] + gains).max(axis=0)
        totals.append(best[-1] - count * price)
    used = choices[: int(np.argmax(totals))][::-1]
    ends = itertools.accumulate(used, lambda end, choice: choice[end], initial=len(shares))
    return np.array([0, *list(ends)[:0:-1]])
