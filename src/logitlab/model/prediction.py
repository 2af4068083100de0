"""A model's margins on new data."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from logitlab import threads
from logitlab.arrays import Array, Floats
from logitlab.dataset import rows
from logitlab.dataset.rows import Roles, Rows
from logitlab.errors import InputError, listing, warn
from logitlab.io.reading import Hints, as_table
from logitlab.metrics.labelled import Labelled
from logitlab.model.record import Record
from logitlab.notes import Note
from logitlab.table import labels
from logitlab.table.inputs import refuse_nonfinite
from logitlab.table.table import Coded, Table
from logitlab.terms.formula import naming_rows

_DECISIVE = 20.0  # log-odds, beyond which a probability rounds to 0 or 1
_FAR = 50.0  # standard deviations of the training rows


class KeptRows(NamedTuple):
    """The rows of a fit. They are still the caller's own arrays, which may have changed since."""

    rows: Rows
    margins: Floats

    def unchanged(self, record: Record) -> Rows:
        table, offset = self.rows.table, self.rows.offset
        encoded = record.schema.read(table, self.rows.roles.values())[0]
        with np.errstate(all="ignore"):
            parts = [
                record.predictor.margins(encoded.take(one))
                for one in record.predictor.parts(encoded)
            ]
        margins = np.hstack(parts) + (0.0 if offset is None else offset)
        now, then = (record.link.probabilities(one) for one in (margins, self.margins))
        if not np.allclose(now, then, 0, 1e-5):
            raise InputError("The data has been changed since the fit. Pass the rows as they were.")
        return self.rows


def table_for(record: Record, data: Any, verbatim: Sequence[str] = ()) -> Table:
    """Read data as the model's columns call for."""
    inputs = record.schema.inputs
    if isinstance(data, list | tuple):
        flat = all(np.ndim(cell) == 0 for cell in data[:1])
    else:
        flat = isinstance(data, np.ndarray) and data.ndim == 1 and not data.dtype.names
    if flat and len(inputs.names) > 1:
        data = [data]  # one row
    return as_table(data, hints_for(record, verbatim))


def hints_for(record: Record, verbatim: Sequence[str]) -> Hints:
    inputs = record.schema.inputs
    return Hints(inputs.layout * inputs.named, [*verbatim, *record.schema.category_names], inputs)


def apply(record: Record, data: Any, offset: Any, finish: Callable[[Floats], Array]) -> Array:
    """`finish` of each row's margins, with the rows along the first axis."""
    table = table_for(record, data)
    roles: dict[str, int] = {}
    offsets = rows.per_row(table, _offset(record, offset), "offset", roles)
    if offsets is not None:
        rows.require_finite(table, offsets, "offset", roles.get("offset"))
    return _finished(record, table, roles, offsets, finish)


def table_with(record: Record, data: Any, target: Any) -> Table:
    """Read data that may hold its labels. By default they are in the column that the fit used."""
    target = record.target if target is None else target
    return table_for(record, data, [target] if isinstance(target, str) else [])


def rows_for(record: Record, data: Any, roles: Roles, partial: bool = False) -> Rows:
    """The rows that have labels, coded as the model's classes.

    What `roles` leaves open is as in the fit, though its column of weights may be absent.
    """
    table, sample = table_with(record, data, roles.target), record.sample
    target = record.target if roles.target is None else roles.target
    if isinstance(target, str) and target == record.target:
        target = _target_by_position(record, table)
    if roles.weights is None and sample.weights and table.has(sample.weights):
        roles = roles._replace(weights=sample.weights)
    trials = sample.trials if roles.trials is None else roles.trials
    roles = roles._replace(
        target=target,
        offset=_offset(record, roles.offset),
        trials=trials,
        not_missing=record.classes,
        proportions=None if record.classes == [0, 1] or trials is not None else False,
    )
    given = rows.gather(table, roles, partial=partial)
    used = labels.in_order(given.target, given.target.counts() > 0)
    codes = labels.match(used.levels, record.classes)
    if None in codes:
        unknown = [label for label, code in zip(used.levels, codes, strict=True) if code is None]
        raise InputError(
            f"The target ({given.target_place}) has {listing(unknown)}, but the model's classes "
            f"are {listing(record.classes)}. Use classes to score only some rows."
        )
    pairs = (
        (label, record.classes[code or 0]) for label, code in zip(used.levels, codes, strict=True)
    )
    if respelled := [f"{a!r} as {b!r}" for a, b in pairs if a != b and str(a).strip() != str(b)]:
        text = f"Read the labels of {table.place()}: {listing(respelled, quoted=False)}."
        given.notes.append(Note("rows", text))
    given.target = Coded(used.mapped(codes, -1, np.intp), record.classes)
    return given


def labelled(record: Record, given: rows.Rows) -> Labelled:
    if not given.table.rows:
        return Labelled(np.zeros((len(record.coef), 0)), given.target.codes)
    margins = _finished(record, given.table, given.roles, given.offset, lambda margins: margins).T
    return Labelled(margins, given.target.codes, given.weights)


def own_target(record: Record, table: Table) -> str | None:
    """The name of the column that holds the labels, if the table has the one that the fit used."""
    name = record.target and _target_by_position(record, table)
    return name if name and table.has(name) else None


def _target_by_position(record: Record, table: Table) -> str | None:
    """Where either file has no header, the target is the column in the same place."""
    _, layout, named, _ = record.schema.inputs
    if (named and table.has_header) or table.own_target is not None:
        return record.target if table.has_header else None
    same_layout = len(table.names) == len(layout)
    return table.names[layout.index(str(record.target))] if same_layout else None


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
    encoded, positions, cautions = record.schema.read(table, roles.values())
    for caution in cautions:
        warn(caution)

    def part(span: slice) -> Array:
        with naming_rows(table, span.start):
            margins = predictor.margins(encoded.take(span))
        if offset is not None:
            margins += offset[:, span]
        if not np.isfinite(size := np.abs(margins).max(initial=0)):
            refuse_nonfinite(
                table, [positions[at] for at in record.schema.numeric], encoded.numbers
            )
            row = span.start + int(np.isfinite(margins).all(axis=0).argmin())
            raise InputError(f"{table.place(row=row)}: the values are so large that they overflow.")
        if record.schema.fields is None and size > _DECISIVE:
            loudest.append((size, span.start + int(np.abs(margins).max(axis=0).argmax())))
        return finish(margins).T

    loudest: list[tuple[float, int]] = []
    parts = predictor.parts(encoded)
    with np.errstate(all="ignore"):
        if len(parts) == 1:
            result = np.ascontiguousarray(part(parts[0]))
        else:
            first = part(slice(0, 1))
            result = np.empty((table.rows, *first.shape[1:]), first.dtype)

            def fill(span: slice) -> None:
                result[span] = part(span)

            with threads.parallel():
                threads.ordered_map(fill, parts)
    if loudest:
        _warn_if_far(record, table, encoded.numbers, max(loudest)[1])
    return result


def _warn_if_far(record: Record, table: Table, numbers: Any, row: int) -> None:
    """A matrix has no saved ranges, so its most extreme row is judged by standard deviations.

    Those say nothing of a column that a few rows carry, such as a rare word's.
    """
    if record.spread is None or record.reach is None:
        return
    values = numbers[row] if isinstance(numbers, np.ndarray) else numbers[[row]].toarray()[0]
    offsets = np.abs(values - record.predictor.centre)
    effects = (
        np.abs(record.coef).max(axis=0)
        * offsets
        * (offsets > _FAR * record.spread)
        * (record.reach == 0)
    )
    if effects[at := int(effects.argmax())] > _DECISIVE:
        warn(
            f"{record.schema.inputs.names[at]!r} is far outside its training range, as with "
            f"{values[at]:.7g} ({table.place(row=row)}). Check its unit."
        )
