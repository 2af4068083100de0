"""Standard errors and intervals of linear combinations of the coefficients."""

import math
import statistics
from typing import NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats
from logitlab.model.evidence import Evidence, Test


class Estimates(NamedTuple):
    """All of one shape. NaN is what the rows cannot tell."""

    coef: Floats
    se: Floats
    p: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def without_errors(cls, coef: Floats) -> "Estimates":
        return cls(coef, *(np.broadcast_to(np.nan, coef.shape) for _ in range(4)))


def reach(level: float) -> float:
    """In standard errors, of a two-sided interval."""
    return statistics.NormalDist().inv_cdf(0.5 + level / 2)


def errors(
    changes: Floats, rank: int, sandwich: Floats | None, noise: Floats | float = 0.0
) -> Floats:
    """`changes` holds how quantities move along each of the evidence's directions, by row."""
    known = changes[:rank].reshape(rank, int(np.prod(changes.shape[1:])))
    variance = np.vecdot(known.T, (known if sandwich is None else sandwich @ known).T)
    determined = ~(np.abs(changes[rank:]) > noise).any(axis=0)
    variance = variance.reshape(changes.shape[1:])
    return np.where(determined & (variance > 0), np.sqrt(np.abs(variance)), np.nan)


def wald(coef: Floats, se: Floats, level: float) -> Estimates:
    half = reach(level) * se
    return Estimates(
        coef, se, np.vectorize(math.erfc, "d")(np.abs(coef / se) / 2**0.5), coef - half, coef + half
    )


def wald_test(
    name: str, evidence: Evidence, columns: Array, sandwich: Floats, least: float
) -> Test:
    """That the coefficients in these columns are all zero.

    Its statistic is NaN if some combination of them has under `least` of the model's own error.
    """
    moving = evidence.directions[:, :, columns].any(axis=0)
    changes, coef = evidence.directions[:, :, columns][:, moving], evidence.coef[:, columns][moving]
    known = changes[: evidence.rank] / (np.linalg.norm(changes[: evidence.rank], axis=0) + 1e-300)
    covariance = known.T @ sandwich @ known
    sizes = np.linalg.eigvalsh(np.nan_to_num(covariance))
    if changes[evidence.rank :].any() or not sizes.min(initial=np.inf) > 1e-12 * max(
        sizes.max(initial=0), 1e-6
    ):
        return Test(name, np.nan, len(coef))
    if len(coef) and np.linalg.eigvalsh(covariance - least**2 * known.T @ known)[0] < 0:
        return Test(name, np.nan, len(coef))
    scaled = coef / np.linalg.norm(changes[: evidence.rank], axis=0)
    return Test(name, float(scaled @ np.linalg.solve(covariance, scaled)), len(coef))


def aliased_sets(evidence: Evidence) -> list[list[int]]:
    """The columns of `Evidence.coef` that cannot be told apart, in sets."""
    aliases = evidence.directions[evidence.rank :][: evidence.aliases, -1]
    involved = np.flatnonzero(aliases.any(axis=0))
    if not len(involved):
        return []
    from scipy.sparse.csgraph import connected_components

    scaled = aliases[:, involved] / np.abs(aliases[:, involved]).max(axis=0)
    labels = connected_components(np.abs(np.linalg.pinv(scaled, 1e-7) @ scaled) > 1e-6)[1]
    sets = [involved[labels == label].tolist() for label in np.unique(labels)]
    # Sets that share nothing but the intercept are told separately.
    last = aliases.shape[1] - 1
    if last not in involved or len(involved) == 1:
        return sets
    rest = evidence._replace(directions=evidence.directions * (np.arange(last + 1) < last))
    return aliased_sets(rest)
