"""Numbers that do not belong with the rest of their column: wild values, and codes such as -999.

A sample of a column shows its `Bulk` and its codes. `Tails`, which add up over any parts of the
rows, then show whether values beyond the bulk matter, and where to cap them.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats, Indices

_SAMPLE = 20_000  # rows, which place a decile to within a quarter of a percent of the rows
_TAIL_SHARE = 0.1  # of the rows on each side, which are not part of the bulk
_COMMON = 0.25  # of the rows
_FENCE = 6.0  # widths of the bulk: 16 standard deviations from the middle of a normal column
_OUTLYING = 1.5 / (_FENCE + 0.5)  # of the fence: a width of the bulk beyond its edge
_REPEATS = 3  # rows with one value, from which it may be a code
_MOST_CODES = 6  # on each side
_GAP = 3.0  # how many times the usual step, or the distance so far, sets a value apart
_LEAST_VARIED = 4  # rows off the commonest value, without which a column has no scale
_KEPT = 1_000  # of the farthest values on each side, among which a gap is sought
_SHARE_PAST_A_GAP = 0.5  # of the sum of squares, from which values past a gap are capped
_SHARE_WITHOUT_A_GAP = 0.9
_FEW = 0.01  # of the rows, which may be wild whatever their size
_OTHER_UNIT = 2.0  # times larger or smaller, as inches are to centimetres
_FAR_AMONG_OUTLYING = 0.7  # a natural tail thins out, so that few of its values are also far
_CODE_DIGITS = re.compile(r"9+[5-8]?|99+\.9+|88+|77+|255|32767|65535")


class Bulk(NamedTuple):
    """The middle of a column, from its first decile to its last."""

    low: float
    high: float

    @property
    def middle(self) -> float:
        return self.low / 2 + self.high / 2

    @property
    def fence(self) -> float:
        """The distance from the middle at which a value is far."""
        return (_FENCE + 0.5) * (self.high - self.low) or math.inf

    def is_far(self, values: Array | float) -> Array:
        return np.abs(values - np.float64(self.middle)) > self.fence


def outline(column: Array, span: Sequence[float]) -> tuple[Bulk, list[float]] | None:
    """The bulk and the codes, or None for an ordinary column. `span` is its range in all rows."""
    values = np.sort(column[:: 1 + len(column) // (2 * _SAMPLE)].astype(np.float64))
    values = values[: values.searchsorted(np.nan)]
    if len(values) <= _LEAST_VARIED or _is_plainly_ordinary(values, span):
        return None
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    values, counts = values[starts], np.diff(starts, append=len(values))
    codes = _codes(values, counts)
    bulk = _bulk(values[~codes], counts[~codes])
    if codes.any() or bulk.is_far(np.array(span)).any():
        return bulk, values[codes].tolist()
    return None


def _is_plainly_ordinary(ordered: Floats, span: Sequence[float]) -> bool:
    """A quick test that settles most columns: they are flags, or compact and free of codes."""
    (low, high), median = span, float(ordered[len(ordered) // 2])
    if ordered[ordered.searchsorted(low, "right") % len(ordered)] == high:
        return True
    first, third, third_last, last = ordered[[0, _REPEATS - 1, -_REPEATS, -1]].tolist()
    for end, inner in ((first, third), (last, third_last)):
        if end == inner and _looks_like_code(end):
            return False
    varied = ordered[ordered != median]
    if len(varied) < _LEAST_VARIED:
        return False

    def near_the_start(values: Floats) -> float:
        """It is inside the bulk's decile or, where the end value fills that, inside a quartile."""
        candidates = values[len(values) // 8], values[len(values) // 3]
        return next((float(one) for one in candidates if one != values[0]), median)

    lower, upper = near_the_start(varied), near_the_start(varied[::-1])
    margin = _FENCE * (upper - lower)
    return lower - margin <= low and high <= upper + margin


def _looks_like_code(value: float) -> bool:
    negative = value < 0 and value.is_integer()
    return negative or _CODE_DIGITS.fullmatch(f"{abs(value):.12g}") is not None


def _bulk(values: Floats, counts: Indices) -> Bulk:
    """The bulk, from distinct values and their counts.

    Counts are capped, so that neither many zeros nor a common code can fill it alone.
    """
    varied = counts.sum() - counts.max()
    ends = np.cumsum(np.minimum(counts, max(2 * _LEAST_VARIED, varied * _TAIL_SHARE / 2)))
    if varied < _LEAST_VARIED:
        return Bulk(values[counts.argmax()], values[counts.argmax()])
    tail = max(1, _TAIL_SHARE * ends[-1])
    deciles = values[[ends.searchsorted(tail, "right"), ends.searchsorted(ends[-1] - tail)]]
    # A value that so many rows have, as 0 does in an interaction, is no extreme wherever it lies.
    inside = np.append(deciles, values[counts > _COMMON * counts.sum()])
    return Bulk(inside.min(), inside.max())


def _codes(values: Floats, counts: Indices) -> Array:
    """Which distinct values repeat, and lie past a gap at either end of the others."""
    repeated, suspects = counts >= _REPEATS, np.zeros(len(values), bool)
    outer = [*range(len(values))[:_MOST_CODES], *range(len(values))[-_MOST_CODES:]]
    if not repeated[outer].any():
        return suspects
    suspects[outer] = [repeated[at] and _looks_like_code(float(values[at])) for at in outer]
    if 2 * np.count_nonzero((values > 0) & (values % 10 == 9)) > len(values):
        suspects &= values < 0  # these are prices
    suspects |= (values == 8) & (values[suspects] == 9).any()  # "refused", beside "unknown"
    if np.count_nonzero(~suspects) < 2:
        return np.zeros(len(values), bool)
    bulk = _bulk(values[~suspects], counts[~suspects])
    far = bulk.is_far(values)
    rest = values[~suspects & ~far]
    codes = np.zeros(len(values), bool)
    if len(rest) < 2:
        return codes
    for sign in (-1, 1):
        inner = (sign * rest)[::sign][-_MOST_CODES:]  # the outermost ordinary values, ascending
        beyond = np.flatnonzero(sign * values > inner[-1])[::sign]
        gaps = np.diff(sign * values[beyond], prepend=inner[-1])
        # Any value may be a code if it is far. One that is near must also look like one.
        usual_step = (inner[-1] - inner[0]) / (len(inner) - 1)
        least = np.where(suspects[beyond], _GAP * usual_step, np.abs(rest[-1] - rest[0]))
        apart = np.logical_or.accumulate(gaps >= least) & repeated[beyond]
        # Among other negative numbers, -7 is just one more.
        plain = [values[at] < 0 and rest[0] < 0 and not far[at] for at in beyond[apart]]
        if np.count_nonzero(apart) <= _MOST_CODES and not any(plain):
            codes[beyond[apart]] = True
    return codes


def is_code(values: Any, code: float) -> Any:
    """A code such as 99.9 must match in single precision too."""
    return values == code if code % 1 == 0 else abs(values - code) <= 1e-7 * abs(code)


def code_numbers(column: Array, codes: Sequence[float]) -> Indices:
    """Which of the codes each value is, or -1."""
    numbers = np.full(len(column), -1)
    for number, code in enumerate(codes):
        numbers[is_code(column, code)] = number
    return numbers


@dataclass
class Tails:
    """What lies at the two ends of a column, apart from its codes."""

    ends: list[Floats]  # the lowest values, negated, and the highest; each in ascending order
    # About the bulk's middle, in fences: of the far low, the other and the far high values.
    squares: Floats
    counts: Floats  # for each end: the values over a width beyond the bulk, and the far ones
    rows: int

    @classmethod
    def of(cls, values: Floats, bulk: Bulk) -> Tails:
        offsets = values - bulk.middle
        offsets /= bulk.fence
        ends, squares, counts = [], [], []
        for sign, is_outlying in ((-1, offsets < -_OUTLYING), (1, offsets > _OUTLYING)):
            outlying = np.flatnonzero(is_outlying)
            far = outlying[sign * offsets[outlying] > 1]
            ends.append(_highest(sign * (values[outlying] if len(outlying) >= _KEPT else values)))
            squares.append(np.square(offsets[far].clip(-1e100, 1e100)).sum())
            counts.append([len(outlying), len(far)])
            offsets[far] = 0.0
        squares.insert(1, offsets @ offsets)
        return cls(ends, np.array(squares), np.array(counts, float), len(values))

    def __add__(self, other: Tails) -> Tails:
        ends = [_highest(np.append(*pair)) for pair in zip(self.ends, other.ends, strict=True)]
        squares, counts = self.squares + other.squares, self.counts + other.counts
        return Tails(ends, squares, counts, self.rows + other.rows)

    def limit(self, sign: int, bulk: Bulk) -> float | None:
        """Where to cap the low (-1) or the high (1) end. None unless far values dominate it."""
        values = self.ends[sign > 0]
        ordinary, far = self.squares[1], self.squares[1 + sign]
        if not far:
            return None
        offsets = ((values - sign * bulk.middle) / bulk.fence).clip(0, 1e100)
        outlying, far_out = self.counts[int(sign > 0)]
        # Many rows of a like size, as of short seasons among full ones, are a real group.
        ratio = sign * np.median(values[offsets > 1]) / bulk.middle if bulk.middle else 0.0
        if far_out > max(_REPEATS, _FEW * self.rows) and 1 / _OTHER_UNIT < ratio < _OTHER_UNIT:
            return None
        past = np.cumsum(offsets[::-1] ** 2)[::-1]
        gaps = (offsets[1:] > 1) & (offsets[1:] > _GAP * offsets[:-1])
        gaps &= past[1:] >= _SHARE_PAST_A_GAP * (ordinary + far)
        if gaps.any():
            return sign * float(values[gaps.argmax()])
        dominates = far >= _SHARE_WITHOUT_A_GAP * (ordinary + far)
        if dominates and far_out >= _FAR_AMONG_OUTLYING * outlying:
            return bulk[sign > 0] + sign * (bulk.high - bulk.low)
        return None


def _highest(values: Floats) -> Floats:
    return np.sort(values if len(values) <= _KEPT else np.partition(values, -_KEPT)[-_KEPT:])


def capped(values: Array, floor: float | None, ceiling: float | None) -> Array:
    """The values within their limits. Infinity is left as it is, to be refused later."""
    if floor is None and ceiling is None:
        return values
    values = values.astype(np.float64, copy=False)
    return np.where(np.isinf(values), values, np.clip(values, floor, ceiling))
