"""pandas, Polars and Arrow tables, through Narwhals."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from logitlab.arrays import Array
from logitlab.errors import InputError, listing
from logitlab.table import labels
from logitlab.table.table import Coded, Column, Table, row_labels


def read(data: Any) -> Table | None:
    """None if `data` is not a data frame."""
    try:
        frame = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(" ".join(str(error).split())) from None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return None
    table, nested = Table([], [], has_header=True, index=row_labels(data)), []
    for name, column in _columns(frame):
        if isinstance(column, np.ndarray):
            table.cells.append(column)
        elif (kind := column.dtype).is_nested():
            nested.append(name)
            continue
        elif kind in (nw.Datetime, nw.Date):
            table.dated.add(name)
            table.cells.append(_column(column.dt.timestamp("ms").cast(nw.Float64) / 86_400_000))
        elif kind == nw.Duration:
            table.cells.append(_column(column.dt.total_microseconds().cast(nw.Float64) / 1e6))
        else:
            table.cells.append(_column(column))
        table.names.append(name)
    if not table.names:
        raise InputError("The data has no columns of single values.")
    if nested:
        table.notes.append(f"Left out {listing(nested)} (lists or records).")
    return table


def _columns(frame: nw.DataFrame[Any]) -> Iterator[tuple[str, Array | nw.Series[Any]]]:
    """Wrapping a pandas column takes as long as a small fit, so plain numbers are not wrapped."""
    if not frame.implementation.is_pandas():
        yield from ((str(series.name), series) for series in frame.iter_columns())
        return
    for name, series in frame.to_native().items():
        is_plain = isinstance(series.dtype, np.dtype) and series.dtype.char in "?bBhHiIlLqQfd"
        yield str(name), series.to_numpy() if is_plain else nw.from_native(series, series_only=True)


def read_column(data: Any) -> Column | None:
    """None if `data` is not a series."""
    series = nw.from_native(data, series_only=True, pass_through=True)
    return _column(series) if isinstance(series, nw.Series) else None


def _column(series: nw.Series[Any]) -> Column:
    kind = series.dtype
    if kind.is_numeric() or kind == nw.Boolean:
        values = series.to_numpy()
        floats = kind.is_float() and values.dtype in (np.float32, np.float64)
        if floats or values.dtype.kind in "biu":
            return values
        if not kind.is_integer() and kind != nw.Boolean:
            return series.cast(nw.Float64).to_numpy()
    if kind in (nw.Categorical, nw.Enum):
        return _category(series)
    if kind == nw.String:
        from logitlab.io import arrow

        # pandas lets a column of text hold other things further down.
        with contextlib.suppress(TypeError, ValueError):
            column = arrow.coded(series.to_arrow())
            if all(isinstance(level, str | int | float) for level in column.levels):
                return column
    # Integers and booleans with gaps come here too, so that as labels they keep their type.
    column = labels.from_objects(series.drop_nulls().to_list(), f"column {series.name!r}")
    codes = np.full(len(series), -1, np.int32)
    codes[~series.is_null().to_numpy()] = column.codes
    return Coded(codes, column.levels)


def _category(series: nw.Series[Any]) -> Coded:
    native = series.to_native()
    if hasattr(getattr(native, "cat", None), "codes"):  # pandas, whose levels may be intervals
        levels = [
            level if isinstance(level, str | int | float) else str(level)
            for level in native.cat.categories.tolist()
        ]
        codes = native.cat.codes.to_numpy(np.int32)
        return labels.as_declared(Coded(codes, levels, True, bool(native.cat.ordered)))
    from logitlab.io import arrow

    column = arrow.coded(series.to_arrow(), declared=True)
    if not all(isinstance(level, str | int | float) for level in column.levels):
        column = replace(column, levels=list(map(str, column.levels)))
    return replace(column, ordered=nw.is_ordered_categorical(series))
