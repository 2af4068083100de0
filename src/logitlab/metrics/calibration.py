"""How far probabilities can be taken at their word, by a logistic regression on their log-odds."""

import numpy as np

from logitlab.arrays import Floats
from logitlab.batched import Fits, SharedColumns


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
