"""How far probabilities can be taken at their word, in bins and by a fitted line."""

import numpy as np

from logitlab.arrays import Array, Floats
from logitlab.batched import Fits, SharedColumns

_MOST_BINS, _LEAST_BIN = 10, 15  # The second is rows, below which a bin's share is mostly noise.


def in_bins(log_odds: Floats, true: Floats, false: Floats, effective_rows: float) -> Floats:
    """Each bin's rows, mean probability and share observed, from the lowest probability up.

    The first arguments are those of `ranking.curve`. The bins hold equal shares of the rows, but
    for ties, which stay together.
    """
    count, so_far = np.clip(effective_rows // _LEAST_BIN, 2, _MOST_BINS), true + false
    sizes, hits = np.diff(so_far, prepend=0.0), np.diff(true, prepend=0.0)
    bins = np.minimum((so_far - sizes / 2) * (count / so_far[-1]), count - 1).astype(np.intp)
    expected = sizes / (1 + np.exp(-np.maximum(log_odds, -700)))
    sums: Array = np.array([np.bincount(bins, one)[::-1] for one in (sizes, expected, hits)])
    sums = sums[:, sums[0] > 0]
    sums[1:] /= sums[0]
    return sums


def mean_probability(bins: Floats | None) -> float:
    """Over all the rows of `in_bins`. The oldest model files have no bins."""
    return np.nan if bins is None else float(np.average(bins[1], weights=bins[0]))


def recalibration(log_odds: Floats, outcomes: Floats, weights: Floats) -> Floats:
    """The intercept, the slope and their standard errors, of shape (4, sets of log-odds).

    The intercept is that with the slope held at 1, so it says whether the mean is right. Where the
    log-odds separate the outcomes or do not vary, the slope is NaN.
    """
    constant = SharedColumns(np.ones((len(outcomes), 1)))
    level = constant.fit(outcomes, weights, offset=log_odds)
    line = constant.fit(outcomes, weights, own=log_odds, own_start=1.0)
    if not line.converged.all():  # Log-odds that are far too sure leave no curvature to start from.
        line = constant.fit(outcomes, weights, own=log_odds)

    def last(fits: Fits) -> Floats:
        return np.where(fits.converged, [fits.coefs[:, -1], fits.errors[:, -1]], np.nan)

    return np.stack([last(level), last(line)], axis=1).reshape(4, -1)
