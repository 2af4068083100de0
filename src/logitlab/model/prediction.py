"""A model's margins on new data, which is read as the model's own columns and classes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from logitlab import threads
from logitlab.arrays import Array, Floats, as_dense
from logitlab.dataset.rows import Rows, gather, per_row, require_finite
from logitlab.dataset.target import Roles
from logitlab.errors import DATA_CHANGED, InputError, listing, warn
from logitlab.io.file import Hints
from logitlab.io.memory import is_cell
from logitlab.io.reading import as_table
from logitlab.metrics.labelled import Labelled
from logitlab.model.record import Record
from logitlab.notes import Note
from logitlab.table import fields, labels
from logitlab.table.inputs import refuse_nonfinite
from logitlab.table.schema import Encoded
from logitlab.table.table import Coded, Table, row_labels
from logitlab.terms.formula import naming_rows

DECISIVE = 20.0  # Beyond these log-odds, a probability rounds to 0 or 1.
_FAR = 50.0  # standard deviations of the training rows


class NewRows(NamedTuple):
    """Rows that are encoded, and ready to be predicted."""

    record: Record
    table: Table
    encoded: Encoded
    positions: Sequence[int]  # of the inputs, in the table
    offset: Floats | None
    cautions: list[str]

    @classmethod
    def of(cls, record: Record, data: Any, offset: Any) -> NewRows:
        table, taken = table_for(record, data), dict[str, int]()
        offsets = per_row(table, _offset(record, offset), "offset", taken)
        if offsets is not None:
            require_finite(table, offsets, "offset", taken.get("offset"))
        return cls.read(record, table, taken, offsets)

    @classmethod
    def read(cls, record: Record, table: Table, taken: dict[str, int], offset: Any) -> NewRows:
        """Encode a table. The columns that are `taken` have other roles than that of an input."""
        if offset is not None and len(offset) != len(record.coef) and offset.any():
            raise InputError(f"The offset must have shape (rows, {len(record.coef)}).")
        encoded, positions, cautions = record.schema.read(table, taken.values())
        return cls(record, table, encoded, positions, offset, cautions)

    def margins(self, quietly: bool = False) -> Floats:
        """Shape (outputs, rows)."""
        return self.finished(lambda margins: margins, quietly).T

    def finished(self, finish: Callable[[Floats], Array], quietly: bool = False) -> Array:
        """Apply `finish` to the margins, a run of rows at a time. The result has a row for each."""
        record, table, encoded, positions, offset, cautions = self
        for caution in () if quietly else cautions:
            warn(caution)
        most_extreme: list[tuple[float, int]] = []

        def part(span: slice) -> Array:
            with naming_rows(table, span.start):
                rows = encoded if len(spans) == 1 else encoded.take(span)
                margins = record.predictor.margins(rows)
            if offset is not None:
                margins += offset[:, span]
            if not np.isfinite(size := np.abs(margins).max(initial=0)):
                numeric = [positions[at] for at in record.schema.numeric]
                refuse_nonfinite(table, numeric, encoded.numbers)
                row = span.start + int(np.isfinite(margins).all(axis=0).argmin())
                place = table.place(row=row)
                raise InputError(f"{place}: the values are so large that they overflow.")
            if size > DECISIVE and record.outlier_size is not None:
                most_extreme.append((size, span.start + int(np.abs(margins).max(axis=0).argmax())))
            return finish(margins).T

        def fill(span: slice) -> None:
            result[span] = part(span)

        spans = record.predictor.row_batches(encoded)
        with np.errstate(all="ignore"):
            result = np.ascontiguousarray(part(spans[0] if len(spans) == 1 else slice(0, 1)))
            if len(spans) > 1:
                result = np.empty((table.rows, *result.shape[1:]), result.dtype)
                with threads.parallel():
                    threads.ordered_map(fill, spans)
        if most_extreme and not quietly:
            self._warn_if_far(record, max(most_extreme)[1])
        return result

    def _warn_if_far(self, record: Record, row: int) -> None:
        """Warn if a matrix's row is many standard deviations out, as it is in the wrong unit.

        Sparse columns, such as a rare word's, are exempt: their standard deviation says little.
        """
        assert record.spread is not None
        values = as_dense(self.encoded.numbers[[row]])[0]
        offsets = np.abs(values - record.predictor.centre)
        is_far = (offsets > _FAR * record.spread) & (record.outlier_size == 0)
        effects = np.abs(record.coef).max(axis=0) * offsets * is_far
        if effects[at := int(effects.argmax())] > DECISIVE:
            warn(
                f"{record.schema.inputs.names[at]!r} is far outside its training range, as with "
                f"{values[at]:.7g} ({self.table.place(row=row)}). Check its unit."
            )


class KeptRows(NamedTuple):
    """The rows of a fit. They are still the caller's own arrays, which may have changed since."""

    rows: Rows
    margins: Floats | None  # None for a copy, which cannot have changed

    def unchanged(self, record: Record) -> Rows:
        if self.margins is None:
            return self.rows
        rows, probabilities = self.rows, record.link.probabilities
        now = probabilities(NewRows.read(record, rows.table, rows.roles, rows.offset).margins(True))
        if not np.allclose(now, probabilities(self.margins), rtol=0, atol=1e-5):
            raise InputError(DATA_CHANGED)
        return rows


def hints_for(record: Record, verbatim: Sequence[Any]) -> Hints:
    """How to read a file for this model. `verbatim` may name more columns to keep as text."""
    inputs, names = record.schema.inputs, [one for one in verbatim if isinstance(one, str)]
    expected = inputs.layout if inputs.named else []
    return Hints(expected, names + record.schema.category_names, inputs)


def as_record(record: Record, data: Any) -> Mapping[Any, Any] | None:
    """A dict of single values or a row of a pandas frame, as a mapping. Other data gives None."""
    names = record.schema.inputs.names
    if isinstance(data, Mapping) and not hasattr(data, "tocsr"):
        return data if any(map(is_cell, data.values())) else None
    if row_labels(data) is None or data.ndim > 1:
        return None
    # With one input, a series may also be that column.
    return data.to_dict() if len(names) != 1 or names[0] in data.index else None


def table_for(record: Record, data: Any, verbatim: Sequence[Any] = ()) -> Table:
    """Read data as the model's columns call for. A record, or a flat list or array, is one row."""
    if (row := as_record(record, data)) is not None:
        return as_table([row], hints_for(record, verbatim))
    if isinstance(data, list | tuple):
        is_flat = all(is_cell(cell) for cell in data[:1])
    else:
        is_flat = isinstance(data, np.ndarray) and data.ndim == 1 and not data.dtype.names
    is_one_row = is_flat and len(record.schema.inputs.names) > 1
    return as_table([data] if is_one_row else data, hints_for(record, verbatim))


def rows_for(record: Record, data: Any, roles: Roles, partial: bool = False) -> Rows:
    """The rows that have labels, coded as the model's classes.

    What `roles` leaves open is as in the fit, though its column of weights may be absent.
    """
    target, sample = record.target if roles.target is None else roles.target, record.sample
    table = table_for(record, data, [target])
    if isinstance(target, str) and target == record.target:
        target = _own_target(record, table)
    if roles.weights is None and sample.weights and table.has(sample.weights):
        roles = roles._replace(weights=sample.weights)
    trials = sample.trials if roles.trials is None else roles.trials
    proportions = None if record.classes == [0, 1] or trials is not None else False
    roles = roles._replace(target=target, offset=_offset(record, roles.offset), trials=trials)
    roles = roles._replace(not_missing=record.classes, proportions=proportions)
    rows = gather(table, roles, partial=partial)

    used = labels.in_order(rows.target, rows.target.counts() > 0)
    pairs = list(zip(used.levels, codes := labels.match(used.levels, record.classes), strict=True))
    if unknown := [label for label, code in pairs if code is None]:
        raise InputError(
            f"The target ({rows.target_place}) has {listing(unknown)}, but the model's classes "
            f"are {listing(record.classes)}. Use classes to score only some rows."
        )
    pairs = [(label, record.classes[code or 0]) for label, code in pairs]
    if respelled := [f"{a!r} as {b!r}" for a, b in pairs if a != b and str(a).strip() != str(b)]:
        text = f"Read the labels of {table.place()}: {listing(respelled, quoted=False)}."
        rows.notes.append(Note("rows", text))
    rows.target = Coded(used.mapped(codes, -1, np.intp), record.classes)
    return rows


def labelled(record: Record, rows: Rows) -> Labelled:
    if not rows:
        return Labelled(np.zeros((len(record.coef), 0)), rows.target.codes)
    margins = NewRows.read(record, rows.table, rows.roles, rows.offset).margins()
    return Labelled(margins, rows.target.codes, rows.weights)


def rows_as_fitted(record: Record, data: Any, roles: Roles, partial: bool = False) -> Rows:
    """The rows that the fit would have used: those of its classes, less any that it would drop."""
    classes = None if record.sample.grouped else record.classes
    rows = rows_for(record, data, roles._replace(classes=classes), partial)
    if not rows:
        raise InputError(f"No row of {rows.table.place()} has one of the model's classes.")
    positions = record.schema.inputs.locate(rows.table, rows.roles.values())
    pairs = zip(record.schema.fields or (), positions, strict=False)
    never_blank = [fields.read(one, rows.table, at) for one, at in pairs if not one.had_blanks]
    blank = fields.any_blank(never_blank)
    return rows if blank is None else rows.take(np.flatnonzero(~blank))


def rows_to_average(record: Record, data: Any, roles: Roles) -> Rows:
    """The rows to average an effect over. Any labels only say which rows the fit used."""
    table = table_for(record, data, [record.target if roles.target is None else roles.target])
    has_labels = table.own_target is not None or table.has(_own_target(record, table) or "")
    if roles.target is None and not has_labels:
        # One class stands in for the labels. Counting every trial as a failure weighs rows by them.
        label, trials = 0 if record.sample.grouped else record.classes[0], record.sample.trials
        lacks_trials = trials is not None and not table.has(trials)
        roles = roles._replace(target=[label] * table.rows, trials=1.0 if lacks_trials else None)
    return rows_as_fitted(record, table, roles, partial=True)


def _own_target(record: Record, table: Table) -> str | None:
    """The fit's column of labels. Where either table has no header, it is the one in that place."""
    _, layout, named, _ = record.schema.inputs
    if (named and table.has_header) or table.own_target is not None or record.target is None:
        return record.target if table.has_header else None
    return table.names[layout.index(record.target)] if len(table.names) == len(layout) else None


def _offset(record: Record, given: Any) -> Any:
    if given is not None or record.offset is False:
        return given
    if record.offset is True:
        warn("The model was fitted with an offset, and none was given, so it is taken as 0.")
        return None
    return record.offset
