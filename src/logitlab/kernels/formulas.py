"""Pointwise formulas, written once: NumPy runs them on arrays, the kernels on vector registers."""

from typing import Any

import numpy as np

from logitlab.arrays import Floats


def binomial(margin: Floats, sign: Floats, weight: Floats) -> tuple[Floats, Floats, Floats]:
    """The loss w log(1 + exp(-sign margin)) and its first two derivatives in the margin.

    All three keep their relative accuracy in both tails.
    """
    error = -sign * margin
    small = np.exp(-np.abs(error))
    likelier = 1.0 / (1.0 + small)
    weighted = weight * likelier
    wrong = weighted * np.maximum(small, np.copysign(1.0, error))
    loss = weight * (np.log1p(small) + np.maximum(error, 0.0))
    return loss, -sign * wrong, weighted * likelier * small


def own_class(lead: Floats, odds: Floats, others: Floats, weight: Floats) -> tuple[Any, ...]:
    """A multinomial row, from its class's margin less the largest, exp of that, and the others'.

    It gives the loss, what turns odds into probabilities, and that class's slope, curvature and
    probability. None comes from 1 - p, so a confidently right row keeps its relative accuracy.
    """
    share = 1.0 / (odds + others)
    wrong, right = weight * others * share, odds * share
    return weight * (np.log1p(others + (odds - 1.0)) - lead), share, -wrong, wrong * right, right
