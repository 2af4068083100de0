"""The design of a quadratic form, whose terms are never made."""

import numpy as np

from logitlab.arrays import Floats
from logitlab.design.expanded import ExpandedDesign


class QuadraticDesign(ExpandedDesign):
    """Its terms are scaled but not centred, since the products come from `QuadraticForm`."""

    @property
    def entries(self) -> int:
        return int(self.rows * self._terms.form.entries) + 1

    def has_kernel(self, weights: Floats) -> bool:
        return self._terms.form.column_weights(weights[:-1] * np.square(self._scale)) is not None

    def row_gram(self, weights: Floats) -> Floats:
        form = self._terms.form
        if (by_column := form.column_weights(weights[:-1] * np.square(self._scale))) is None:
            return super().row_gram(weights)
        return form.kernel(self._rows, by_column) + self._intercept * weights[-1]

    def times(self, coefs: Floats, squared: bool = False) -> Floats:
        scaled = coefs[:, :-1] * (np.square(self._scale) if squared else self._scale)
        margins: Floats = self._terms.form.times(self._rows, 1 + squared, scaled)
        return margins + self._intercept * coefs[:, -1:]

    def moments(self, weights: Floats, count: int) -> Floats:
        sums, scale = np.empty((count, len(weights), self.width)), self._scale
        sums[:, :, -1] = self._intercept * weights.sum(axis=1)
        for index in range(count):
            scale = np.square(scale) if index else scale
            unscaled = self._terms.form.sums(self._rows, 2**index, weights)
            np.multiply(unscaled, scale, out=sums[index, :, :-1])
        return sums
