"""Where an axis has its positions, as learned from the rows that have weight."""

import math
from typing import NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats, Indices, sums_by
from logitlab.table.dates import CALENDAR
from logitlab.table.fields import RARE_ROWS
from logitlab.table.inputs import NotFiniteError
from logitlab.table.schema import Encoded
from logitlab.terms.axes import Axis, Calendar, Groups, Knots, Scale, Steps, hats

KNOTS = 24  # The penalty decides how smooth a curve is, so these only have to be enough.
_TOWARDS_THE_ENDS = 0.75  # Even quantiles would leave a whole tail to one straight piece.
# So many of the commonest values may be spikes, if together they hold most of the rows. Otherwise
# the column is a measurement, in which only a value with a large share stands out.
_MOST_SPIKES, _MOST_ROWS, _LARGE_SHARE = 128, 0.8, 0.02
_LEAST_CYCLES = {"month": 1.5 * 365, "weekday": 21, "hour": 3}  # days; in fewer, the trend has it


class Distribution(NamedTuple):
    """One number's distinct values with their rows, and the rows of its blanks and codes."""

    values: Floats
    counts: Floats
    of_levels: Floats

    @classmethod
    def of(cls, values: Array, weights: Floats, codes: Array | None, levels: int) -> Distribution:
        of_levels, used = np.zeros(levels), weights > 0
        if codes is not None:
            of_levels = sums_by(codes + 1, weights, levels + 1)[1:]
            used &= codes < 0
        if not used.all():
            values, weights = values[used], weights[used]
        if not np.isfinite(values).all():
            raise NotFiniteError
        if len(weights) and weights.min() == weights.max():  # A sort is faster than an argsort.
            distinct, counts = np.unique(values, return_counts=True)
            return cls(distinct.astype(np.float64), counts * weights[0], of_levels)
        distinct, which = np.unique(values, return_inverse=True)
        return cls(distinct.astype(np.float64), sums_by(which, weights), of_levels)

    @classmethod
    def of_input(cls, encoded: Encoded, weights: Floats, at: int) -> Distribution:
        values = encoded.column(int(encoded.schema.numeric.searchsorted(at)))
        return cls.of(values, weights, encoded.codes.get(at), encoded.schema.level_count(at))

    def shares(self, positions: Array, weights: Floats, count: int) -> Floats:
        own = np.bincount(positions.ravel(), (weights * self.counts).ravel(), count)
        return np.append(own, self.of_levels) / (own.sum() + self.of_levels.sum())


def spread_evenly(counts: Floats, wanted: int, towards_the_ends: float = 0.0) -> Indices:
    """About so many positions at quantiles, with both ends. A common value takes up only a few."""
    if len(counts) <= wanted:
        return np.arange(len(counts))
    capped = np.minimum(counts, counts.sum() / wanted)
    middles = np.cumsum(capped) - capped / 2
    even = np.linspace(0, 1, wanted)
    shares = even + towards_the_ends * (np.sin(even * np.pi / 2) ** 2 - even)
    targets = middles[0] + shares * (middles[-1] - middles[0])
    places = np.interp(targets, middles, np.arange(len(counts)))
    # The nudge settles ties alike, whatever the rounding of the weights.
    return np.unique(np.rint(places + 1e-6)).astype(int)


def knots(at: int, found: Distribution, with_spikes: bool, count: int = KNOTS) -> Knots:
    values, counts, _ = found
    smooth, spikes = spread_evenly(counts, count, _TOWARDS_THE_ENDS), np.zeros(0, np.intp)
    if with_spikes and len(values) > 2:
        spikes = np.flatnonzero(counts >= RARE_ROWS - 1e-9)
        spikes = spikes[np.argsort(-counts[spikes].round(6), kind="stable")[:_MOST_SPIKES]]
        if counts[spikes].sum() < _MOST_ROWS * counts.sum():
            spikes = spikes[counts[spikes] >= _LARGE_SHARE * counts.sum()]
    # Knots at a spike's neighbours keep it from reaching other values.
    wanted = np.concatenate([smooth, spikes - 1, spikes, spikes + 1])
    kept = np.unique(wanted.clip(0, len(values) - 1))
    shares = found.shares(*hats(values[kept], values), len(kept))
    return Knots(
        at, shares, values[kept], kept.searchsorted(smooth), kept.searchsorted(np.sort(spikes))
    )


def steps(at: int, found: Distribution, count: int) -> Steps:
    """About so many steps of like size. Each edge is the roundest number near a quantile."""
    values, counts, _ = found
    marks = spread_evenly(counts, count + 1)
    edges = [
        roundest(values[(before + mark) // 2], values[(mark + after) // 2])
        for before, mark, after in zip(marks, marks[1:], [*marks[2:], marks[-1]], strict=False)
        if counts[mark:].sum() >= RARE_ROWS
    ]
    # Two edges with no value between them would make an empty step.
    edges = list({values.searchsorted(edge): edge for edge in edges}.values())
    points = np.array([values[0], *edges])
    positions = points[1:].searchsorted(values, "right")
    return Steps(at, found.shares(positions, np.ones(len(values)), len(points)), points)


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low`, and at most `high`."""
    if low < 0 <= high:
        return 0.0
    first = math.ceil(math.log10(max(abs(low), abs(high))))
    for power in range(first, first - 16, -1):
        for step in (10, 5):
            multiple = math.floor(high / float(f"{step}e{power - 1}") + 1e-9)
            if low < (edge := float(f"{multiple * step}e{power - 1}")) <= high:
                return edge
    return high


def groups(at: int, encoded: Encoded, weights: Floats) -> Groups:
    """Each level of a category in a group of its own."""
    count = encoded.schema.level_count(at)
    sizes = np.bincount(encoded.codes[at] + 1, weights, count + 1)[1:]
    return Groups(at, sizes / sizes.sum(), np.arange(count))


def calendars(at: int, encoded: Encoded, weights: Floats, days: Floats) -> list[Calendar]:
    """The parts of a date that vary, and that come round often enough to be told from a trend."""
    found = []
    for part, names in CALENDAR.items():
        axis = Calendar(at, np.zeros(len(names)), part)
        positions, present = axis.place(encoded)
        sizes = np.bincount(positions[0], present[0] * weights, len(names))
        if np.ptp(days) >= _LEAST_CYCLES[part] and np.count_nonzero(sizes) > 2:
            found.append(Calendar(at, sizes / sizes.sum(), part))
    return found


def coarser(axis: Axis, size: int) -> Axis:
    """The axis for a pair: about `size` points, or twice as many of the commonest levels.

    A number with as few values as that keeps all of them, since each may stand by itself.
    """
    if isinstance(axis, Scale):
        count = len(axis.points)
        return axis.on(spread_evenly(axis.ordinary_shares, count if count <= 2 * size else size))
    if isinstance(axis, Groups) and axis.width > 2 * size:
        ranks = np.argsort(np.argsort(-axis.shares.round(12), kind="stable"))
        return axis.merged(np.minimum(ranks, 2 * size - 1))
    return axis
