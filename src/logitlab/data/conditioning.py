"""The centre and scale in which a fit sees each column. They never change the answer."""

from typing import NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats
from logitlab.data.features import Features
from logitlab.design import Design, matrix_design
from logitlab.design.joined import JoinedDesign
from logitlab.design.sparse import sparse_design


class Conditioning(NamedTuple):
    """A fit sees (x - centre) * scale, and the penalty sees its coefficient times `units`."""

    centre: Floats
    scale: Floats
    units: Floats
    useful: Array  # false for a column that adds nothing to the intercept: its coefficient is 0
    intercept: bool

    def ridge(self, lam: float) -> Floats:
        """The penalty on each coefficient of the design, whose last column is the intercept's."""
        ridge = np.empty(len(self.scale) + 1)
        stiffness = np.minimum(lam**0.5 * self.units, 1e15)
        ridge[:-1], ridge[-1] = np.where(self.useful, stiffness**2, 1.0), not self.intercept
        return ridge


def condition(features: Features, lam_per_weight: float, intercept: bool) -> Conditioning:
    """Give every numeric column about the same curvature, counting the penalty's."""
    typical, mean, deviation, _ = features.statistics
    centre = typical if intercept else np.zeros(len(typical))
    size = deviation if intercept else np.hypot(mean, deviation)
    useful = size > 0
    scale = 1.0 / np.where(useful, np.hypot(size, 3 * lam_per_weight**0.5 * features.units), np.inf)
    scale[features.values.shape[1] :] = 1.0  # indicators stay as codes
    return Conditioning(centre, scale, features.units * scale, useful, intercept)


def design(features: Features, conditioning: Conditioning) -> Design:
    count = features.values.shape[1]
    centre, scale = conditioning.centre[:count], conditioning.scale[:count]
    if features.indicators is None:
        return matrix_design(features.values, centre, scale, conditioning.intercept)
    indicators = sparse_design(features.indicators, conditioning.intercept, features.exclusive)
    if not count:
        return indicators
    return JoinedDesign(matrix_design(features.values, centre, scale, False), indicators)
