"""Standard errors and intervals of linear combinations of the coefficients."""

import math
import statistics
from typing import NamedTuple

import numpy as np

from logitlab.arrays import Floats
from logitlab.model.evidence import Evidence, Hypothesis, Test


class Estimates(NamedTuple):
    """All of one shape. NaN is what the rows cannot tell."""

    coef: Floats
    se: Floats
    p: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def without_errors(cls, coef: Floats) -> Estimates:
        return cls(coef, *(np.broadcast_to(np.nan, coef.shape) for _ in range(4)))


def critical_value(level: float, freedom: float = math.inf) -> float:
    """Half the width of a two-sided interval, in standard errors."""
    if freedom == math.inf:
        return statistics.NormalDist().inv_cdf(0.5 + level / 2)
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.5 + level / 2))


def errors(
    changes: Floats, rank: int, sandwich: Floats | None, noise: Floats | float = 0.0
) -> Floats:
    """The standard errors of quantities. Each row of `changes` is their move along one direction.

    A quantity that moves by over `noise` along a direction past the first `rank` has none.
    """
    known = changes[:rank].reshape(rank, int(np.prod(changes.shape[1:])))
    with np.errstate(over="ignore"):
        variance = np.vecdot(known.T, (known if sandwich is None else sandwich @ known).T)
    determined = ~(np.abs(changes[rank:]) > noise).any(axis=0)
    variance = variance.reshape(changes.shape[1:])
    return np.where(determined & (variance > 0), np.sqrt(np.abs(variance)), np.nan)


def wald(coef: Floats, se: Floats, level: float, freedom: float = math.inf) -> Estimates:
    half, size = critical_value(level, freedom) * se, np.abs(coef / se)
    if freedom == math.inf:
        p = np.vectorize(math.erfc, "d")(size / 2**0.5)
    else:
        from scipy.special import stdtr

        p = 2 * stdtr(freedom, -size)
    return Estimates(coef, se, p, coef - half, coef + half)


def restricted(evidence: Evidence, hypothesis: Hypothesis) -> tuple[Floats, Floats]:
    """The quantities that it says are 0: their changes along the directions, and their values."""
    _, terms, restrictions = hypothesis
    changes, coef = evidence.directions[..., terms], evidence.coef[:, terms]
    if restrictions is not None:
        changes, coef = changes @ restrictions.T, coef @ restrictions.T
    moving = changes.any(axis=0)
    return changes[:, moving], coef[moving]


def wald_test(hypothesis: Hypothesis, evidence: Evidence, sandwich: Floats, least: float) -> Test:
    """Wald's test with a robust covariance.

    Its statistic is NaN if the quantities are not identified, or if some combination of them has a
    robust error of under `least` times the model's own.
    """

    def statistic(changes: Floats, coef: Floats) -> float:
        errors = np.linalg.norm(changes[: evidence.rank], axis=0) + 1e-300
        known, scaled = changes[: evidence.rank] / errors, coef / errors
        covariance = known.T @ sandwich @ known
        sizes = np.linalg.eigvalsh(np.nan_to_num(covariance))
        is_singular = not sizes.min(initial=np.inf) > 1e-12 * sizes.max(initial=1e-6)
        if is_singular or changes[evidence.rank :].any():
            return np.nan
        is_too_small = (np.linalg.eigvalsh(covariance - least**2 * known.T @ known) < 0).any()
        return np.nan if is_too_small else float(scaled @ np.linalg.solve(covariance, scaled))

    changes, coef = restricted(evidence, hypothesis)
    return Test(hypothesis.name, statistic(changes, coef), len(coef))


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
