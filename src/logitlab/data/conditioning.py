"""The centre and scale in which a fit sees each column. They never change the answer."""

from typing import NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats
from logitlab.design import dense_design, shared

_PROBES = 9


class Statistics(NamedTuple):
    """Weighted facts about each column. Rows of weight zero have no part in them."""

    typical: Floats  # a value from the column's middle; unlike the mean, no outlier drags it away
    mean: Floats
    deviation: Floats  # the population standard deviation: exactly 0 for a constant column
    reach: Floats  # if a few rows carry the column, how far out they lie; else 0


def column_statistics(values: Array, weights: Floats) -> Statistics:
    """Read the matrix once. A column with NaN or infinity gets a deviation that is not finite."""
    rows, columns = values.shape
    probes = np.arange(_PROBES) * (rows - 1) // (_PROBES - 1)
    if not weights[probes].all():
        present = np.flatnonzero(weights)
        probes = present[probes * (len(present) - 1) // (rows - 1)]
    _, low, typical, high, _ = np.sort(values[probes], axis=0)[::2].astype(np.float64)

    shares = (weights / np.add.reduce(weights))[None]
    design = dense_design(values, typical, np.ones(columns), False)
    shift, second, fourth = shared.moments(design, shares, 3)[:, 0, :-1]
    variance = second - shift * shift
    deviation = np.sqrt(variance)

    # Squares may overflow, underflow or cancel. That is rare, so such columns are simply redone.
    sound = (variance > 1e-4 * second + 1e-120) & (second < 1e120)
    if not sound.all():
        for column in np.flatnonzero(~sound & ((shift != 0) | (second != 0))):
            shift[column], deviation[column] = _exactly(
                values[:, column], typical[column], shares[0]
            )
            if not np.isfinite(deviation[column]):
                break
    reach = np.sqrt(fourth / second)
    reach = np.where(sound & (reach > 6 * deviation) & (high - low < 0.1 * deviation), reach, 0.0)
    return Statistics(typical, typical + shift, deviation, reach)


def _exactly(column: Array, typical: float, shares: Floats) -> tuple[float, float]:
    if not np.isfinite(column).all():
        return np.nan, np.nan
    shifted = np.where(shares > 0, column.astype(np.float64) - typical, 0.0)
    size = np.abs(shifted).max() or 1.0
    mean = shares @ (shifted / size)
    return float(mean * size), float(np.sqrt(shares @ (shifted / size - mean) ** 2) * size)


def largest_magnitude(values: Array, weights: Floats) -> float:
    present = True if weights.all() else (weights > 0)[:, None]
    extremes = values.min(initial=0, where=present), values.max(initial=0, where=present)
    return max(-float(extremes[0]), float(extremes[1])) or 1.0


class Conditioning(NamedTuple):
    """A fit sees (x - centre) * scale. `ridge` and `reach` are those of such columns."""

    centre: Floats
    scale: Floats
    ridge: Floats
    reach: Floats


def condition(
    statistics: Statistics, units: Floats, lam: float, weight: float, intercept: bool
) -> Conditioning:
    """Give every column about the same curvature, counting the penalty's, per unit of weight.

    The penalty sees each coefficient times its entry in `units`. `weight` is the rows' total.
    """
    if intercept:
        centre, size = statistics.typical, statistics.deviation
    else:
        centre, size = np.zeros(len(units)), np.hypot(statistics.mean, statistics.deviation)
    stiffness = (lam / weight) ** 0.5 * units
    # A column that adds nothing to the intercept gets scale 0, and so coefficient 0.
    scale = 1.0 / np.where(size > 0, np.hypot(size, 3 * stiffness), np.inf)
    ridge = np.where(size > 0, np.square(stiffness * scale) * weight, 1.0)
    reach = statistics.reach * scale
    reach *= np.square(reach) > 0.1 * ridge  # a row that the penalty outweighs is no outlier
    return Conditioning(centre, scale, ridge, reach)
