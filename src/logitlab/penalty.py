"""The penalty: sum over terms j and outputs k of ridge_j * coef_kj^2 / 2."""

from dataclasses import dataclass

import numpy as np

from logitlab.arrays import Floats


@dataclass(frozen=True)
class Penalty:
    ridge: Floats  # (width,), in the conditioned basis; the last entry is the intercept's

    @property
    def bounds_every_term(self) -> bool:
        """If so, the optimum is finite and the gradient alone bounds the distance to it."""
        return bool(self.ridge[:-1].all())

    def evaluate(self, coefs: Floats) -> tuple[float, Floats]:
        gradient = coefs * self.ridge
        return 0.5 * float(np.vdot(gradient, coefs)), gradient

    def along(self, coefs: Floats, step: Floats) -> tuple[float, float]:
        """The penalty's slope along `step`, and how fast that grows."""
        pulled = step * self.ridge
        return float(np.vdot(pulled, coefs)), float(np.vdot(pulled, step))
