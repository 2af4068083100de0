"""What candidates are compared by: held-out log loss, kept safe from outliers and from noise."""

import math
from typing import NamedTuple

import numpy as np

from logitlab.training.features import Features

_TIE_NATS = 0.25  # of total loss: a likelihood ratio of 1.3, which is no evidence
_LEAST_TIE, _MOST_TIE = 1e-4, 1e-3  # shares of the loss: the solver's noise; what a tie may cost


def loss_ceiling(rows: float) -> float:
    """The cap on one held-out row's log loss: that of a probability of 1 / (10 rows).

    A row with a mistyped cell can otherwise have a loss of thousands, and outvote all the others. A
    model learned from so many rows has no ground for a smaller probability anyway.
    """
    return math.log(10 * rows)


class Prior(NamedTuple):
    """A weak prior on the coefficients' variance, with a Pareto tail, for an automatic lam.

    A few held-out rows that happen to separate prefer ever weaker penalties. With this prior, each
    decade of a ridge below `floor` must gain about 2.3 in their total log-likelihood.
    """

    floor: float  # the lam at which a coefficient's prior scale is one unit of log-odds
    power: int  # the prior variance of a coefficient is (floor / lam) to this power

    @classmethod
    def of(cls, features: Features, l1_ratio: float, row_weight: float) -> Prior:
        """The scale is per standard deviation of a number, and per level of a category."""
        sizes = features.statistics.deviation / features.units
        sizes[features.numeric_width :] = 1.0
        sizes = sizes[sizes > 0] if sizes.any() else np.ones(1)
        small = float(np.quantile(sizes, 0.1, method="lower"))
        if l1_ratio:  # a Laplace prior's scale is 1 / lam, and a Gaussian's 1 / sqrt(lam)
            return cls(small * row_weight, 2)
        return cls(small**2 * row_weight, 1)

    def cost(self, lam: float) -> float:
        """Minus the log of the prior probability of a variance this large or larger."""
        return float(np.logaddexp(0, self.power * math.log(self.floor / lam)))


def tie_width(loss: float, rows: float) -> float:
    """By how much a mean loss over these rows may exceed the best one, and still tie with it."""
    return min(max(_TIE_NATS / rows, _LEAST_TIE * loss), _MOST_TIE * loss)
