"""Data that is already in memory, as a `Table`: arrays, sparse matrices, lists and mappings."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from logitlab.arrays import Array
from logitlab.design import sparse
from logitlab.errors import InputError, listing
from logitlab.table import labels
from logitlab.table.table import Coded, Column, Table, position_names, row_labels


def read(data: Any) -> Table:
    if hasattr(data, "tocsr"):  # a DOK matrix is a mapping too
        matrix = _as_csr(data)
        return Table(position_names(matrix.shape[1]), matrix, has_header=False)
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        if not all(isinstance(one, Mapping) for one in data):
            raise InputError("The data mixes records with other kinds of row.")
        return of_records(data, keys_of(data))
    if isinstance(data, Mapping):
        columns = [as_column(values, f"column {name!r}") for name, values in data.items()]
        if len({len(column) for column in columns}) != 1:
            raise InputError("The data needs at least one column, and columns of one length.")
        index = next((one for one in map(row_labels, data.values()) if one is not None), None)
        table = Table([str(name) for name in data], columns, has_header=True, index=index)
        for name, values in data.items():
            table.require_aligned(values, f"column {name!r}")
        return table
    if isinstance(data, np.ndarray) and data.dtype.names:
        return read({name: data[name] for name in data.dtype.names})
    if not isinstance(data, np.ndarray | list | tuple):
        from logitlab.io import frames

        if frame := frames.read(data):
            return frame
    values = _as_array(data, "the data")
    if values.ndim not in (1, 2):
        advice = " Flatten each image with reshape(len(images), -1)." * (values.ndim > 2)
        raise InputError(
            f"The data must be rows by columns, not a {type(data).__name__} of shape "
            f"{values.shape}.{advice}"
        )
    matrix = values[:, None] if values.ndim == 1 else values
    names = position_names(matrix.shape[1])
    if matrix.dtype.kind in "biuf":
        cells: Any = matrix.view(np.uint8) if matrix.dtype == bool else matrix
    else:
        cells = [as_column(column, "the data") for column in matrix.T]
    return Table(names, cells, has_header=False, index=row_labels(data))


def is_cell(value: Any) -> bool:
    """Whether it is a single value, and no list, array or record."""
    return _is_cell_type(type(value))


def _is_cell_type(kind: type) -> bool:
    return issubclass(kind, str | bytes) or not hasattr(kind, "__len__")


def keys_of(records: Sequence[Mapping[Any, Any]]) -> list[Any]:
    """Every key that some record has, in the order in which they first appear."""
    return list(dict.fromkeys(itertools.chain.from_iterable(records)))


def of_records(records: Sequence[Mapping[Any, Any]], names: list[Any]) -> Table:
    """A key that only some records have is blank in the others."""
    # Each record is visited once, which is faster than one visit for each column.
    by_row = [value for record in records for value in map(record.get, names)]
    columns = {name: by_row[at :: len(names)] for at, name in enumerate(names)}
    types = {name: set(map(type, cells)) for name, cells in columns.items()}
    nested = [name for name in names if not all(map(_is_cell_type, types[name]))]
    table = read({name: cells for name, cells in columns.items() if name not in nested})
    if nested:
        table.notes.append(f"Left out {listing(nested)} (lists or records).")
    return table


def as_column(data: Any, role: str) -> Column:
    """Data with one value for each row, as a column. `role` names it in an error."""
    if isinstance(data, Coded):
        return data
    if not isinstance(data, np.ndarray | list | tuple):
        from logitlab.io import frames

        if (column := frames.read_column(data)) is not None:
            return column
    values = _as_array(data, role)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise InputError(f"Expected one value for each row in {role}, not shape {values.shape}.")
    if values.dtype.kind == "M":
        values = values.astype("M8[us]")  # finer units would become integers
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "s")
    return values if values.dtype.kind in "biuf" else labels.from_objects(values.tolist(), role)


def _as_csr(data: Any) -> Any:
    """CSR in which no cell is stored twice. The caller's matrix is never changed."""
    import scipy.sparse

    if data.ndim != 2 or data.dtype.kind not in "biuf":
        raise InputError("A sparse matrix must have two dimensions, and hold real numbers.")
    matrix = scipy.sparse.csr_array(data, dtype=np.uint8 if data.dtype == bool else None)
    try:
        matrix.check_format()  # the kernels trust the indices
    except ValueError as error:
        raise InputError(f"The sparse matrix is malformed: {error}.") from None
    if matrix.has_canonical_format:
        return matrix
    if matrix.nnz >= sparse.KERNEL_ENTRIES:  # vectorisers leave rows unsorted, and sorting is slow
        from logitlab.kernels.sparse import has_repeats

        if not has_repeats(matrix.indptr.astype(np.intp), matrix.indices, matrix.shape[1]):
            return matrix
    matrix = matrix.copy()
    matrix.sum_duplicates()
    return matrix


def _as_array(data: Any, role: str) -> Array:
    """An array whose numbers, if it holds numbers, are of a type that the kernels read."""
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float if data.dtype.kind in "biuf" else object), np.nan)
    try:
        # As text, NumPy would pad every cell to the longest, and turn numbers into text too.
        wordy = isinstance(data, list | tuple) and str in map(type, data)
        values = np.asarray(data, object if wordy else None)
        if values.dtype.kind in "US" and not isinstance(data, np.ndarray):
            values = np.array(data, object)
    except ValueError:
        raise InputError(f"The rows of {role} differ in length.") from None
    kind, size = values.dtype.kind, values.dtype.itemsize
    if kind == "c":
        raise InputError(f"There are complex numbers in {role}.")
    if kind == "f" and size not in (4, 8):
        return values.astype(np.float32 if size < 4 else np.float64)
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))
