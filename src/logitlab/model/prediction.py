"""A model's margins on new data."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from logitlab import threads
from logitlab.arrays import Array, Floats, Indices
from logitlab.data import labels, rows
from logitlab.data.inputs import refuse_nonfinite
from logitlab.data.readers import Hints, as_table
from logitlab.data.table import Table
from logitlab.errors import InputError, listing, warn
from logitlab.model.record import Record


def table_for(record: Record, data: Any, verbatim: Sequence[str] = ()) -> Table:
    """Read data as the model's columns call for."""
    flat = (
        data.ndim == 1
        if isinstance(data, np.ndarray)
        else isinstance(data, list | tuple) and all(map(np.isscalar, data[:1]))
    )
    if flat and len(record.inputs.names) > 1:
        data = [data]  # one row
    return as_table(data, Hints(record.inputs.layout * record.inputs.named, verbatim))


def apply(record: Record, data: Any, offset: Any, finish: Callable[[Floats], Array]) -> Array:
    """`finish` of each row's margins, with the rows along the first axis."""
    table = table_for(record, data)
    roles: dict[str, int] = {}
    offsets = rows.per_row(table, _offset(record, offset), "offset", roles)
    if offsets is not None:
        rows.require_finite(table, offsets, "offset", roles.get("offset"))
    return _finished(record, table, roles, offsets, finish)


def labelled(
    record: Record,
    data: Any,
    target: Any,
    weights: Any,
    offset: Any,
    only: Sequence[Any] | None,
) -> tuple[Floats, Indices, Floats | None]:
    """The margins, classes and weights of rows that have labels."""
    target = record.target if target is None else target
    table = table_for(record, data, [target] if isinstance(target, str) else [])
    if isinstance(target, str) and target == record.target:
        target = _target_by_position(record, table)
    given = rows.gather(table, target, weights, _offset(record, offset), Hints(), only)
    used = labels.in_order(given.target, given.target.counts() > 0)
    codes = labels.match(used.levels, record.classes)
    if None in codes:
        unknown = [label for label, code in zip(used.levels, codes, strict=True) if code is None]
        raise InputError(
            f"The target ({given.target_place}) has {listing(unknown)}, but the model's classes "
            f"are {listing(record.classes)}. Use classes to score only some rows."
        )
    margins = _finished(record, given.table, given.roles, given.offset, lambda margins: margins).T
    return margins, used.mapped(codes, -1, np.intp), given.weights


def _target_by_position(record: Record, table: Table) -> str | None:
    """Where either file has no header, the target is the column in the same place."""
    layout = record.inputs.layout
    if record.inputs.named and table.has_header:
        return record.target
    return (
        table.names[layout.index(str(record.target))] if len(table.names) == len(layout) else None
    )


def _offset(record: Record, given: Any) -> Any:
    if given is not None or record.offset is False:
        return given
    if record.offset is True:
        warn("The model was fitted with an offset, and none was given, so it is taken as 0.")
        return None
    return record.offset


def _finished(
    record: Record,
    table: Table,
    roles: dict[str, int],
    offset: Floats | None,
    finish: Callable[[Floats], Array],
) -> Array:
    predictor = record.predictor
    if offset is not None and len(offset) != len(predictor.bias) and offset.any():
        raise InputError(f"The offset must have shape (rows, {len(predictor.bias)}).")
    positions = record.inputs.locate(table, roles.values())
    values = table.matrix(positions)

    def part(span: slice) -> Array:
        margins = predictor.margins(values[span])
        if offset is not None:
            margins += offset[:, span]
        if not np.isfinite(margins).all():
            refuse_nonfinite(table, positions, values, np.arange(len(positions)))
            row = (span.start or 0) + int(np.isfinite(margins).all(axis=0).argmin())
            raise InputError(f"{table.place(row=row)}: the values are so large that they overflow.")
        return finish(margins).T

    parts = predictor.parts(table.rows)
    with np.errstate(all="ignore"):
        if len(parts) == 1:
            return np.ascontiguousarray(part(parts[0]))
        first = part(slice(0, 1))
        result = np.empty((table.rows, *first.shape[1:]), first.dtype)

        def fill(span: slice) -> None:
            result[span] = part(span)

        with threads.parallel():
            threads.ordered_map(fill, parts)
        return result
