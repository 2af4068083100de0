"""Pointwise formulas, written once: NumPy runs them on arrays, the kernels on vector registers."""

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
