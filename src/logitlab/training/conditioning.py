"""The centre and scale in which a fit sees each column. They never change the answer."""

from typing import NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats
from logitlab.design import Design, matrix_design, sparse_design
from logitlab.design.joined import JoinedDesign
from logitlab.penalty import Norms, Penalty
from logitlab.training.features import Features, Shrinkage, Values

_MOST_MISMATCH = 4.0  # in standard deviations of shift, plus the logarithm of the ratio of scales


class Conditioning(NamedTuple):
    """A fit sees (x - centre) * scale, and the penalty sees its coefficient times `units`."""

    centre: Floats
    scale: Floats
    units: Floats
    useful: Array  # false for a column that adds nothing to the intercept: its coefficient is 0
    intercept: bool

    def penalty(self, asked: float, mean_weight: float, shrinkage: Shrinkage) -> Penalty:
        """The penalty on the design's coefficients, for the lam that was `asked` for.

        The objective divides the rows' weights by `mean_weight`, so lam is divided by it too.
        """
        (ratio, groups, weights), lam = shrinkage, asked / mean_weight
        ridge = np.empty(len(self.scale) + 1)
        by_term = np.minimum((lam * (1 - ratio)) ** 0.5 * self.units, 1e15) ** 2
        if weights is not None:  # A group's weight scales its norm. Only 0 affects its ridge.
            by_term *= weights if groups is None else weights > 0
        ridge[:-1], ridge[-1] = np.where(self.useful, by_term, 1.0), not self.intercept
        if not lam * ratio:
            return Penalty(ridge, None, asked)
        strength = np.zeros(len(ridge))
        factors = lam * ratio * (1.0 if weights is None else weights)
        if groups is None:
            strength[:-1] = np.where(self.useful, np.minimum(factors * self.units, 1e100), 1e100)
            return Penalty(ridge, Norms(strength), asked)
        # Constant columns make one more group, which is held at zero. The intercept is the last.
        count = int(groups.max(initial=-1)) + 1
        strength = np.append(np.full(count + 1, 1e100), 0.0)
        strength[groups] = factors
        groups = np.append(np.where(self.useful, groups, count), count + 1)
        units = np.append(np.where(self.useful, self.units, 1), 1)
        return Penalty(ridge, Norms(strength, groups, units), asked)

    def borrowing(self, other: Conditioning) -> Conditioning | None:
        """The same penalty in another fold's centres and scales, if those suit these rows too."""
        if len(other.scale) != len(self.scale) or (other.useful != self.useful).any():
            return None
        ratios = np.where(self.useful, other.scale / self.scale, 1.0)
        shifts = np.abs(other.centre - self.centre) * self.scale
        if (np.abs(np.log(ratios)) + shifts).max(initial=0) > _MOST_MISMATCH:
            return None
        return other._replace(units=self.units * ratios)


def condition(features: Features, lam_per_weight: float, intercept: bool) -> Conditioning:
    """Scale each numeric column by 1 / sqrt(variance + 9 ridge), to even out the curvatures.

    The factor 9 stands for 1 / (p (1 - p)), by which the loss's curvature is below the variance.
    """
    typical, mean, deviation, *_ = features.statistics
    centre = typical if intercept else np.zeros(len(typical))
    size = deviation if intercept else np.hypot(mean, deviation)
    useful = size > 0
    ratio, _, weights = features.shrinkage
    ridge = lam_per_weight * (1 - ratio) * (1.0 if weights is None else weights)
    scale = 1.0 / np.where(useful, np.hypot(size, 3 * ridge**0.5 * features.units), np.inf)
    scale[features.numeric_width :] = 1.0  # Sparse terms stay as they are.
    return Conditioning(centre, scale, features.units * scale, useful, intercept)


def design(values: Values, conditioning: Conditioning, exclusive: slice) -> Design:
    """The conditioned design. `exclusive` is the columns of the category with most levels."""
    count = values.numeric.shape[1]
    centre, scale = conditioning.centre[:count], conditioning.scale[:count]
    if values.sparse is None:
        return matrix_design(values.numeric, centre, scale, conditioning.intercept)
    sparse = sparse_design(values.sparse, conditioning.intercept, exclusive)
    if not count:
        return sparse
    return JoinedDesign(matrix_design(values.numeric, centre, scale, False), sparse)
