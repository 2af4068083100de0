"""margins = (basis(x) - centre) @ weights.T + bias: a model in its conditioned basis."""

import functools
from dataclasses import dataclass

import numpy as np

from logitlab.arrays import Array, Floats, slices
from logitlab.data.polynomial import Polynomial


@dataclass(frozen=True)
class Predictor:
    basis: Polynomial | None
    centre: Floats
    weights: Floats  # (outputs, terms of the basis)
    bias: Floats  # (outputs,)

    @functools.cached_property
    def _folded_bias(self) -> Floats | None:
        """The bias with the centre folded in, which saves a copy, unless that would lose digits."""
        loses = (np.abs(self.weights) @ np.abs(self.centre)).max() > 1e3
        return None if loses else self.bias - self.weights @ self.centre

    def parts(self, rows: int) -> list[slice]:
        """Runs of rows whose terms and margins fit in cache."""
        outputs, terms = self.weights.shape
        return slices(rows, max(16, min(2_000_000 // (terms + 1), 50_000 // outputs)))

    def margins(self, values: Array) -> Floats:
        """Shape (outputs, rows). A row with NaN or infinity gets margins that are not finite."""
        terms = values if self.basis is None else self.basis.of(values)
        if self._folded_bias is None:
            return np.asarray(self.weights @ (terms - self.centre).T + self.bias[:, None])
        margins: Floats = self.weights @ terms.astype(np.float64, copy=False).T
        margins += self._folded_bias[:, None]
        return margins
