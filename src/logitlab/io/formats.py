"""Parquet, Arrow, ORC, JSON Lines, NumPy and libsvm files, each through its own library."""

import io
import itertools
import json
import os
import re
import zipfile
from dataclasses import replace
from typing import Any

import numpy as np

from logitlab import limits
from logitlab.errors import InputError, listing
from logitlab.io import memory
from logitlab.io.reading import File, Hints
from logitlab.table import labels
from logitlab.table.table import Coded, Table, position_names

# In nanoseconds, which is the default, an INT96 timestamp past the year 2262 wraps around.
_OLD_TIMESTAMPS = {"coerce_int96_timestamp_unit": "ms"}
_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
LIBSVM = re.compile(
    rb"\s*(?:#.*\n\s*)*(?:[-+.\de]+[ \t\r]*\n\s*)*"  # comments, and rows without features
    rb"[-+.\de]+[ \t]+(?:qid:\d+[ \t]+)?\d+:[-+.\de]+(?:[ \t]+\d+:|[ \t\r]*(?:#|\n|\Z))",
    re.IGNORECASE,
)


def parquet(content: bytes, file: File, hints: Hints) -> Table:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    from logitlab.io import arrow

    source = ParquetFile(pa.BufferReader(arrow.buffer(content)), **_OLD_TIMESTAMPS)
    require_memory(8.0 * source.metadata.num_rows * source.metadata.num_columns, file)
    return from_arrow(source.read(), hints)


def open_parquet(path: str) -> Any:
    """For reading a little at a time."""
    from pyarrow.parquet import ParquetFile

    return ParquetFile(
        os.path.expanduser(path), buffer_size=1 << 18, pre_buffer=False, **_OLD_TIMESTAMPS
    )


def feather(content: bytes, file: File, hints: Hints) -> Table:
    import pyarrow as pa

    from logitlab.io import arrow

    return from_arrow(pa.ipc.open_file(arrow.buffer(content)).read_all(), hints)


def orc(content: bytes, file: File, hints: Hints) -> Table:
    import pyarrow as pa
    from pyarrow.orc import ORCFile

    from logitlab.io import arrow

    source = ORCFile(pa.BufferReader(arrow.buffer(content)))
    require_memory(8.0 * source.nrows * len(source.schema), file)
    return from_arrow(source.read(), hints)


def from_arrow(stored: Any, hints: Hints) -> Table:
    """The index of the frame that was saved is no column, unless it is asked for by name."""
    import pyarrow as pa

    noted = stored.schema.pandas_metadata or {}
    index = [name for name in noted.get("index_columns", []) if isinstance(name, str)]
    unasked = set(index) - {*hints.expected, *hints.verbatim}
    names = [name for name in stored.column_names if name not in unasked and not _INDEX.match(name)]
    table = memory.read(pa.table(stored).select(names))
    if named := [name for name in index if name in unasked and not _INDEX.match(name)]:
        table.notes.append(f"Left out {listing(named)} (the index).")
    # Parquet keeps only categories of text as such. pandas notes the others beside the data.
    categories = {
        entry["field_name"]
        for entry in noted.get("columns", [])
        if entry["pandas_type"] == "categorical"
    }
    for position, name in enumerate(table.names):
        if (
            name in categories
            and isinstance(column := table.cells[position], Coded)
            and column.declared
        ):
            table.cells[position] = labels.as_declared(column)
        elif name in categories:
            table.cells[position] = replace(labels.as_coded(column), declared=True)
    return table


def json_lines(content: bytes, file: File, hints: Hints) -> Table:
    """Arrow's reader is faster, but it refuses a column of numbers that has a "?" in it."""
    # One array of objects is as good, and is parsed twice as fast as its lines.
    whole = content.lstrip().startswith(b"[")
    lines = [] if whole else content.splitlines()
    filled = [line for line in lines if not line.isspace() and line]
    try:
        records = json.loads(content if whole else b"[%b]" % b",".join(filled))
        sound = set(map(type, records)) == {dict} and (whole or len(records) == len(filled))
    except ValueError:
        if whole:
            raise
        sound = False
    if not sound:
        bad = (at for at, line in enumerate(lines, 1) if line.strip() and not _is_object(line))
        place = f"line {next(bad, 1)}" if lines else "some item"
        raise ValueError(f"{place} is not one whole object")
    if len(records) == 1 and {type(value) for value in records[0].values()} in ({dict}, {list}):
        by_column = records[0].items()  # as pandas writes a frame by default
        return memory.read(
            {name: [*one.values()] if isinstance(one, dict) else one for name, one in by_column}
        )
    names = dict.fromkeys(itertools.chain.from_iterable(records))
    require_memory(16.0 * len(names) * len(records), file)
    in_order = [value for record in records for value in map(record.get, names)]
    columns = {name: in_order[at :: len(names)] for at, name in enumerate(names)}
    nested = [name for name in names if {list, dict} & set(map(type, columns[name]))]
    table = memory.read({name: columns[name] for name in names if name not in nested})
    table.notes += [f"Left out {listing(nested)} (lists or records)."] * bool(nested)
    return table


def _is_object(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except ValueError:
        return False


def npy(content: bytes, file: File, hints: Hints) -> Table:
    return memory.read(np.load(io.BytesIO(content), allow_pickle=False))


def npz(content: bytes, file: File, hints: Hints) -> Table:
    """SciPy's sparse matrix, or arrays: one matrix, whose columns are x1, x2, ..., and vectors."""
    archive = np.load(io.BytesIO(content), allow_pickle=False)
    require_memory(unpacked_size(archive.zip), file)
    if {"format", "shape", "data"} <= set(archive):
        import scipy.sparse

        require_memory(8.0 * float(archive["shape"].max()), file)
        return memory.read(scipy.sparse.load_npz(io.BytesIO(content)))
    arrays = dict(archive)
    matrices = [name for name, array in arrays.items() if array.ndim > 1]
    if len(matrices) > 1:
        raise InputError(f"{file.path} holds more than one matrix: {listing(matrices)}.")
    if not matrices:
        return memory.read(arrays)
    matrix = arrays.pop(matrices[0])
    if not arrays:
        return memory.read(matrix)
    matrix = matrix.reshape(len(matrix), -1)
    return memory.read(dict(zip(position_names(matrix.shape[1]), matrix.T, strict=True)) | arrays)


def libsvm(content: bytes, file: File, hints: Hints) -> Table:
    """Feature j is column xj. A file does not say how many there are, so a model's count holds."""
    from sklearn.datasets import load_svmlight_file

    matrix, target = load_svmlight_file(io.BytesIO(content.replace(b"\r", b"\n")), zero_based=True)
    known = hints.inputs.layout if hints.inputs else []
    first = 0 if (matrix.indices == 0).any() or "x0" in known[:1] else 1
    width = len(known) or matrix.shape[1] - first
    limits.require_columns(width)
    matrix.resize(matrix.shape[0], first + width)
    table = memory.read(matrix[:, first:])
    table.names = [f"x{index}" for index in range(first, first + width)]
    table.own_target = target.astype(np.int64) if (target % 1 == 0).all() else target
    return table


def unpacked_size(archive: zipfile.ZipFile) -> int:
    return sum(member.file_size for member in archive.infolist())


def require_memory(size: float, file: File) -> None:
    limits.require_memory(size, f"Reading {file.path}", "Use fewer rows or columns.")
