"""Weighted facts about each column, from one read. Rows of weight zero have no part in them."""

from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats, slices
from logitlab.design import matrix_design, shared
from logitlab.design.expanded import Expansion
from logitlab.design.sparse import Compressed, sparse_design
from logitlab.errors import InputError

_PROBES = 9
_RARE_SHARE = 0.05  # of the rows, below which a column's non-zeros make it rare
_RARITY_ROWS = 2_000  # enough to tell a share of 4% from one of 6%


class NotFiniteError(Exception):
    """The numbers hold NaN or infinity. The caller knows where they came from."""


class Statistics(NamedTuple):
    typical: Floats  # a value from the column's middle; unlike the mean, no outlier drags it away
    mean: Floats
    deviation: Floats  # the population standard deviation: exactly 0 for a constant column
    reach: Floats  # if a few rows carry the column, how far out they lie; else 0
    tail: Floats  # how far out its squares lie, in deviations: 1.7 for a normal column


def column_statistics(values: Any, weights: Floats) -> Statistics:
    """A column with NaN or infinity gets a deviation that is not finite."""
    rows, columns = values.shape
    probes = np.arange(_PROBES) * (rows - 1) // (_PROBES - 1)
    if not weights[probes].all():
        present = np.flatnonzero(weights)
        probes = present[probes * (len(present) - 1) // (rows - 1)]
    if isinstance(values, Expansion) and values.form:
        low = typical = high = np.zeros(columns)
    elif isinstance(values, np.ndarray | Expansion):
        sample = values[probes] if isinstance(values, np.ndarray) else values.cells(probes)
        _, low, typical, high, _ = np.sort(sample, axis=0)[::2].astype(np.float64)
    else:
        low, typical, high = _sparse_middles(values, probes)

    shares = (weights / np.add.reduce(weights))[None]
    design = matrix_design(values, typical, np.ones(columns), False)
    shift, second, fourth = shared.moments(design, shares, 3)[:, 0, :-1]
    variance = second - shift * shift
    deviation = np.sqrt(variance)

    # Squares may overflow, underflow or cancel. That is rare, so such columns are simply redone.
    sound = (variance > 1e-4 * second + 1e-120) & (second < 1e120)
    if not sound.all():
        for at in np.flatnonzero(~sound & ((shift != 0) | (second != 0))):
            shift[at], deviation[at] = _exactly(_column(values, at), typical[at], shares[0])
            if not np.isfinite(deviation[at]):
                break
    reach = np.sqrt(fourth / second)
    tail = np.where(np.isinf(second), np.inf, reach / deviation)
    reach = np.where(sound & (reach > 6 * deviation) & (high - low < 0.1 * deviation), reach, 0.0)
    return Statistics(typical, typical + shift, deviation, reach, tail)


def from_moments(moments: Floats, typical: Floats, scale: Floats, numeric: int) -> Statistics:
    """From the means of the first, second and fourth powers of (x - typical) * scale."""
    shift, second, fourth = moments
    variance = second - shift * shift
    deviation = np.sqrt(np.where(variance > 1e-13 * second, variance, 0.0)) / scale
    if not np.isfinite(moments[:2]).all():
        raise InputError("Some values are so large that they overflow. Use smaller units.")
    reach = np.nan_to_num(np.sqrt(fourth / second) / scale, posinf=0.0)
    reach[numeric:] = 1.0
    return Statistics(
        typical,
        typical + shift / scale,
        deviation,
        reach * (reach > 6 * deviation),
        reach / deviation,
    )


def _column(values: Any, at: Any) -> Array:
    if isinstance(values, Expansion):
        return np.concatenate(
            [values.cells(rows, [at])[:, 0] for rows in slices(values.shape[0], 10_000)]
        )
    return values[:, at] if isinstance(values, np.ndarray) else values[:, [at]].toarray().ravel()


def _sparse_middles(matrix: Any, probes: Array) -> Floats:
    """Only a column without empty cells can be centred, and only one far from zero needs it."""
    middles, sample = np.zeros((3, matrix.shape[1])), matrix[probes]
    full = np.flatnonzero(np.bincount(sample.indices, minlength=1) == len(probes))
    low, typical, high = found = np.sort(sample[:, full].toarray().astype(float), axis=0)[2:-2:2]
    far = np.abs(typical) > 30 * (high - low)
    if far.any():
        far &= np.bincount(matrix.indices)[full] == matrix.shape[0]
        middles[:, full[far]] = found[:, far]
    return middles


def _exactly(column: Array, typical: float, shares: Floats) -> tuple[float, float]:
    if not np.isfinite(column).all():
        return np.nan, np.nan
    origin = float(column[shares.argmax()])
    shifted = np.where(shares > 0, column.astype(np.float64) - origin, 0.0)
    size = np.abs(shifted).max() or 1.0
    mean = shares @ (shifted / size)
    deviation = np.sqrt(shares @ (shifted / size - mean) ** 2) * size
    return float(mean * size + (origin - typical)), float(deviation)


def indicator_statistics(indicators: Compressed, weights: Floats) -> Statistics:
    design = sparse_design(indicators, False)
    share = shared.moments(design, weights[None] / weights.sum(), 1)[0, 0, :-1]
    deviation = np.sqrt(share * np.where(share < 1 - 1e-12, 1 - share, 0.0))
    return Statistics(
        np.zeros(len(share)),
        share,
        deviation,
        (6 * deviation < 1).astype(np.float64),
        np.zeros(len(share)),
    )


def largest_magnitude(values: Any, weights: Floats, of_zeros: float = 1.0) -> float:
    if isinstance(values, np.ndarray):
        present = True if weights.all() else (weights > 0)[:, None]
    else:
        values, present = values.data, np.repeat(weights > 0, np.diff(values.indptr))
    extremes = values.min(initial=0, where=present), values.max(initial=0, where=present)
    return max(-float(extremes[0]), float(extremes[1])) or of_zeros


def mostly_rare(values: Any, weights: Floats) -> bool:
    """Whether most of the columns that are not empty are zero in nearly all rows."""
    rows = np.flatnonzero(weights)
    rows = rows[:: max(1, len(rows) // _RARITY_ROWS)]
    counts = (values[rows] != 0).sum(axis=0)
    rare = (counts > 0) & (counts < _RARE_SHARE * len(rows))
    return bool(2 * np.count_nonzero(rare) > np.count_nonzero(counts))
