"""New values that are far outside those of training, as they are after a change of unit."""

from typing import NamedTuple

import numpy as np

from logitlab.arrays import Array
from logitlab.data import extremes
from logitlab.data.fields import Field, span_of
from logitlab.data.table import Table
from logitlab.errors import InputError, counted

LARGE_BATCH = 50  # rows, from which what holds for all of them is no accident
_FAR = 5.0  # widths of the training range
_OTHER_SCALE = 5.0  # times larger or smaller than any training value
_NEARLY_ALL = 0.9


class _Range(NamedTuple):
    low: float
    high: float

    def is_far(self, values: Array) -> Array:
        margin = _FAR * (self.high - self.low)
        far = (values < self.low - margin) | (values > self.high + margin)
        if _FAR**2 * self.low > self.high:  # it keeps well clear of zero, as 10 to 90 does
            far |= (values > 0) & (values < self.low / (2 * _OTHER_SCALE))
        return far


def check(field: Field, column: Array, table: Table, position: int, refusing: bool) -> list[str]:
    """What to warn of. If `refusing`, a large batch on another scale is an error."""
    if not field.span or field.span[0] == field.span[1] or not (span := span_of(column)):
        return []
    # A wild value that training had too is no news, unless most of the batch is like that.
    seen, usual = (
        _Range(*field.span),
        _Range(*extremes.capped(np.array(field.span), field.floor, field.ceiling).tolist()),
    )
    if not usual.is_far(np.array(span)).any():
        return []
    counted_rows = np.isfinite(column) & (extremes.code_numbers(column, field.codes) < 0)
    values = column[counted_rows & (column != 0)].astype(np.float64)  # zero is zero in any unit
    mostly = 2 * np.count_nonzero(usual.is_far(values)) > len(values)
    if not (far := (usual if mostly else seen).is_far(column) & counted_rows).any():
        return []
    row = int(far.argmax())
    example, low, high = (field.text_of(float(one)) for one in (column[row], *usual))
    if mostly and refusing and len(values) >= LARGE_BATCH and _has_other_unit(field, usual, values):
        raise InputError(
            f"{table.place(position)} has values such as {example} throughout, but ran from {low} "
            f"to {high} in training. Convert it to the same unit or, if this is meant, fit with "
            "extremes set to 'keep'."
        )
    return [
        f"{table.names[position]!r} is far outside its training range of {low} to {high} in "
        f"{counted(far.sum(), 'row')}, such as {example} ({table.place(row=row)}). Check its unit."
    ]


def _has_other_unit(field: Field, usual: _Range, values: Array) -> bool:
    """A date or a year that has merely moved on has not."""
    size, outside = np.median(np.abs(values)), (values < usual.low) | (values > usual.high)
    rescaled = not usual.low / _OTHER_SCALE <= size <= _OTHER_SCALE * max(map(abs, usual))
    return bool(field.kind == "number" and rescaled and outside.mean() >= _NEARLY_ALL)
