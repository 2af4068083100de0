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
    """The parts of a multinomial row's loss that concern its own class.

    `lead` is that class's margin less the largest, `odds` is exp(lead), and `others` is the sum of
    the other classes' odds. It returns the loss, 1 / (the sum of all odds), and the class's slope,
    curvature and probability. None is computed as 1 - p, which would cancel in a confident row.
    """
    share = 1.0 / (odds + others)
    wrong, right = weight * others * share, odds * share
    return weight * (np.log1p(others + (odds - 1.0)) - lead), share, -wrong, wrong * right, right
