"""Weighted facts about each column, from one read. Rows of weight zero have no part in them.

Moments are taken about a typical value, so that they do not cancel, and they add up across parts.
"""

from typing import Any, NamedTuple

import numpy as np

from logitlab import threads
from logitlab.arrays import Array, Floats, as_dense, slices
from logitlab.dataset.census import pooled
from logitlab.dataset.dataset import Dataset
from logitlab.design import dense, matrix_design, threaded
from logitlab.design.expanded import Expansion
from logitlab.table.inputs import NotFiniteError

_LEAST_PIECE = 32  # rows
_PROBES = 9  # rows that show a column's typical value and its quartiles
_FAR = 6.0  # Squares that lie so many deviations out come from a few rows.
_OFF_CENTRE = 30  # interquartile ranges from zero, beyond which a sparse column is centred
_RARE_SHARE = 0.05  # A column with non-zeros in under this share of the rows is rare.
_RARITY_ROWS = 2_000  # They are enough to tell a share of 4% from one of 6%.


class Statistics(NamedTuple):
    typical: Floats  # a value from the column's middle; unlike the mean, no outlier drags it away
    mean: Floats
    deviation: Floats  # the population standard deviation: exactly 0 for a constant column
    outlier_size: Floats  # if a few rows hold most of its variance, their typical size; else 0
    tail: Floats  # the square root of the kurtosis, about `typical`: 1.7 for a normal column


def quartiles(values: Any, weights: Floats) -> Floats:
    """Each column's rough quartiles, from a few rows. The middle one is its typical value."""
    rows, columns = values.shape
    probes = np.arange(_PROBES) * (rows - 1) // (_PROBES - 1)
    if not weights[probes].all() and weights.any():
        present = np.flatnonzero(weights)
        probes = present[probes * (len(present) - 1) // (rows - 1)]
    if isinstance(values, Expansion) and values.form:
        return np.zeros((3, columns))  # A quadratic form cannot be centred.
    if isinstance(values, np.ndarray | Expansion):
        sample = values[probes] if isinstance(values, np.ndarray) else values.cells(probes)
        return np.sort(sample, axis=0)[2:-2:2].astype(np.float64)
    # Only a sparse column without empty cells can be centred, and only one far from zero needs it.
    middles, sample = np.zeros((3, columns)), values[probes]
    full = np.flatnonzero(np.bincount(sample.indices, minlength=1) == len(probes))
    low, typical, high = found = np.sort(sample[:, full].toarray().astype(float), axis=0)[2:-2:2]
    if (far := np.abs(typical) > _OFF_CENTRE * (high - low)).any():
        far &= np.bincount(values.indices)[full] == rows
        middles[:, full[far]] = found[:, far]
    return middles


def moments(values: Any, weights: Floats, typical: Floats, count: int = 3) -> Floats:
    """Sums of the powers 1, 2, 4 and so on about `typical`, for each row of `weights`."""
    ones, spans = np.ones(len(typical)), [slice(None)]
    if isinstance(values, np.ndarray) and values.size < dense.KERNEL_ENTRIES:
        # Such a design is a copy, so it is made a piece at a time, within the cache.
        spans = slices(len(values), max(_LEAST_PIECE, dense.CACHED_CELLS // max(1, len(ones))))

    def of(rows: slice) -> Floats:
        design = matrix_design(values[rows] if len(spans) > 1 else values, typical, ones, False)
        return threaded.moments(design, weights[:, rows], count)[..., :-1]

    return threads.ordered_sum(of, spans)


def of_numbers(middles: Floats, means: Floats, data: Dataset[tuple[Any, Floats]]) -> Statistics:
    """The statistics of numeric terms, from their `quartiles` and their mean `moments`."""
    (low, typical, high), (shift, second, fourth, *_) = middles, means
    variance = second - shift * shift
    mean, deviation = typical + shift, np.sqrt(variance)
    # Squares may overflow, underflow or cancel. That is rare, so such columns are read again.
    sound = (variance > 1e-4 * second + 1e-120) & (second < 1e120)
    redone = np.flatnonzero(~sound & ((shift != 0) | (second != 0)))
    if len(redone):
        by_part = data.sum(lambda part: tuple(_scaled_moments(*part, at) for at in redone.tolist()))
        mean[redone], deviation[redone] = np.array(list(map(_combined, by_part))).T
        if not np.isfinite(deviation).all():
            raise NotFiniteError
    outlier_size = np.sqrt(fourth / second)
    tail = np.where(np.isinf(second), np.inf, outlier_size / deviation)
    is_carried = sound & (outlier_size > _FAR * deviation) & (high - low < 0.1 * deviation)
    return Statistics(typical, mean, deviation, np.where(is_carried, outlier_size, 0.0), tail)


def of_matrix(values: Any, weights: Floats) -> Statistics:
    middles = quartiles(values, weights)
    means = moments(values, weights[None] / weights.sum(), middles[1])[:, 0]
    return of_numbers(middles, means, Dataset((values, weights), len(weights)))


def of_sparse_terms(mean: Floats, squares: Floats) -> Statistics:
    """From their means and mean squares. Their values lie between 0 and 1."""
    variance, zeros = squares - mean * mean, 0 * mean
    deviation = np.sqrt(np.where(variance > 1e-12 * squares, variance, 0.0))
    size = np.divide(squares, mean, out=np.ones(len(mean)), where=mean > 0)  # of one that is not 0
    return Statistics(zeros, mean, deviation, np.where(_FAR * deviation < size, size, 0.0), zeros)


def _scaled_moments(values: Any, weights: Floats, at: int) -> list[tuple[float, float, float]]:
    """One column's mean, deviation and weight, by way of values that are no larger than 1."""
    if isinstance(values, Expansion):
        parts = [values.cells(rows, [at]) for rows in slices(len(weights), 10_000)]
    else:
        parts = [as_dense(values[:, [at]])]
    column = np.vstack(parts)[:, 0]
    if not np.isfinite(column).all():
        raise NotFiniteError
    if not (total := weights.sum()):
        return []
    origin, shares = float(column[weights.argmax()]), weights / total
    shifted = np.where(shares > 0, column.astype(np.float64) - origin, 0.0)
    size = np.abs(shifted).max() or 1.0
    mean = shares @ (shifted / size)
    deviation = np.sqrt(shares @ (shifted / size - mean) ** 2)
    return [(float(origin + mean * size), float(deviation * size), float(total))]


def _combined(parts: list[tuple[float, float, float]]) -> tuple[float, float]:
    """The mean and deviation of all parts. `hypot` neither overflows nor underflows."""
    means, deviations, weights = np.array(parts).T
    mean = pooled(list(zip(means, weights, strict=True)))
    shares = weights / weights.sum()
    return mean, np.hypot.reduce(np.hypot(deviations, means - mean) * np.sqrt(shares))


def largest_magnitude(values: Any, weights: Floats) -> float:
    present: Array | bool
    if isinstance(values, np.ndarray):
        present = True if weights.all() else (weights > 0)[:, None]
    else:
        values, present = values.data, np.repeat(weights > 0, np.diff(values.indptr))
    low, high = values.min(initial=0, where=present), values.max(initial=0, where=present)
    return max(-float(low), float(high))


def mostly_rare(values: Any, weights: Floats) -> bool:
    """Whether most of the columns that are not empty are zero in nearly all rows."""
    rows = np.flatnonzero(weights)
    rows = rows[:: max(1, len(rows) // _RARITY_ROWS)]
    counts = (values[rows] != 0).sum(axis=0)
    rare = (counts > 0) & (counts < _RARE_SHARE * len(rows))
    return bool(2 * np.count_nonzero(rare) > np.count_nonzero(counts))
