"""New values that are far outside those of training, as they are after a change of unit."""

import sys
from typing import NamedTuple

import numpy as np

from logitlab.arrays import Array
from logitlab.errors import counted
from logitlab.table import extremes
from logitlab.table.fields import Field, span_of
from logitlab.table.table import Coded, Table

LARGE_BATCH = 50  # rows, from which what holds for all of them is no accident
_FAR = 5.0  # widths of the training range
_OTHER_SCALE = 5.0  # times larger or smaller than any training value
_TINY = 10.0  # times smaller, for a lone value
_NEARLY_ALL = 0.9
_SOME_ROWS = 10
_AS_IN_TRAINING = 0.05  # of a batch
_LARGEST_SHARE = 10.0  # 1,000%, beyond which training's numbers were no shares


class Refusal(str):
    """A caution that is an error if it holds for the whole of the data, and not just for a part."""

    column: str

    @classmethod
    def about(cls, column: str, message: str) -> Refusal:
        refusal = cls(message)
        refusal.column = column
        return refusal


class _Range(NamedTuple):
    low: float
    high: float

    def is_far(self, values: Array, in_bulk: bool) -> Array:
        """Which values are far outside the range. `in_bulk` is for a batch in which most are.

        A lone value near zero counts as far only if the range itself keeps well clear of zero.
        """
        lowest, highest = self.near
        small = self.low / (_OTHER_SCALE if in_bulk else _TINY)
        far = (values < lowest) | (values > highest)
        if in_bulk or self.is_clear_of_zero:
            far |= (values > 0) & (values < small)
        return far

    @property
    def near(self) -> tuple[float, float]:
        margin = _FAR * (self.high - self.low)
        return self.low - margin, self.high + margin

    @property
    def is_clear_of_zero(self) -> bool:
        return _FAR**2 * self.low > self.high


def _usual_range(field: Field) -> _Range:
    """That of training, within the column's caps."""
    low, high = field.span
    return _Range(
        low if field.floor is None else max(low, field.floor),
        high if field.ceiling is None else min(high, field.ceiling),
    )


def unremarkable(field: Field) -> tuple[float, float]:
    """Limits between which a single value draws no warning."""
    if not field.span or field.span[0] == field.span[1]:
        return -sys.float_info.max, sys.float_info.max
    usual = _usual_range(field)
    lowest, highest = usual.near
    if usual.is_clear_of_zero:
        lowest = max(lowest, usual.low / _TINY)
    return lowest, highest


def check(field: Field, column: Array, table: Table, position: int, refusing: bool) -> list[str]:
    """What to warn of. If `refusing`, a large batch on another scale gets a `Refusal`."""
    if not field.span or field.span[0] == field.span[1] or not (span := span_of(column)):
        return []
    name, written = table.names[position], table.column(position)
    usual = _usual_range(field)
    low, high = map(field.text_of, usual)
    if isinstance(written, Coded) and span[1] <= 1 and usual.high > _LARGEST_SHARE:
        signed = (one for one in written.levels if str(one).rstrip().endswith("%"))
        if example := next(signed, None):
            ran = f"{name!r} ran from {low} to {high} in training"
            return [f"{ran}, but {example!r} is read as a share of 1."]
    if not usual.is_far(np.array(span), True).any():
        return []
    numbers = np.isfinite(column) & (extremes.code_numbers(column, field.codes) < 0)
    values = column[numbers & (column != 0)].astype(np.float64)  # zero is zero in any unit
    in_bulk = len(values) >= _SOME_ROWS and usual.is_far(values, True).mean() > 0.5
    far = usual.is_far(column, bool(in_bulk)) & numbers
    if far.mean() <= _AS_IN_TRAINING:  # a few wild values such as training had are no news
        far &= _Range(*field.span).is_far(column, bool(in_bulk))
    if not far.any():
        return []
    row = int(far.argmax())
    example = field.text_of(float(column[row]))
    is_large = len(values) >= LARGE_BATCH
    if in_bulk and refusing and is_large and _has_other_unit(field, usual, values):
        message = (
            f"{table.place(position)} has values such as {example} throughout, but ran from {low} "
            f"to {high} in training. Convert it to the same unit or, if this is meant, fit with "
            "extremes set to 'keep'."
        )
        return [Refusal.about(name, message)]
    return [
        f"{name!r} is far outside its training range of {low} to {high} in "
        f"{counted(far.sum(), 'row')}, such as {example} ({table.place(row=row)}). Check its unit."
    ]


def _has_other_unit(field: Field, usual: _Range, values: Array) -> bool:
    """Whether the values look rescaled. A date or a year that has merely moved on does not."""
    size, outside = np.median(np.abs(values)), (values < usual.low) | (values > usual.high)
    rescaled = not usual.low / _OTHER_SCALE <= size <= _OTHER_SCALE * max(map(abs, usual))
    return bool(field.kind == "number" and rescaled and outside.mean() >= _NEARLY_ALL)
