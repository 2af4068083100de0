"""Parquet, JSON Lines, Excel, NumPy and libsvm files, each through its own library."""

import csv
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
from logitlab.data import cells, labels
from logitlab.data.readers import File, Hints, memory
from logitlab.data.table import Table, position_names
from logitlab.errors import InputError, listing

LIBSVM = re.compile(
    rb"\s*(?:#.*\n\s*)*(?:[-+.\de]+[ \t\r]*\n\s*)*"  # comments, and rows without features
    rb"[-+.\de]+[ \t]+(?:qid:\d+ )?\d+:[-+.\de]+(?:[ \t]+\d+:|[ \t\r]*(?:#|\n|\Z))"
)


def parquet(content: bytes, file: File, hints: Hints) -> Table:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    from logitlab.data.readers import arrow

    source = ParquetFile(pa.BufferReader(arrow.buffer(content)))
    _require_memory(8.0 * source.metadata.num_rows * source.metadata.num_columns, file)
    return from_arrow(source.read())


def open_parquet(path: str) -> Any:
    """For reading a little at a time."""
    from pyarrow.parquet import ParquetFile

    return ParquetFile(os.path.expanduser(path), buffer_size=1 << 18, pre_buffer=False)


def from_arrow(stored: Any) -> Table:
    import pyarrow as pa

    names = [name for name in stored.column_names if not name.startswith("__index_level_")]
    table = memory.read(pa.table(stored).select(names))
    # Parquet keeps only categories of text as such. pandas notes the others beside the data.
    noted = (stored.schema.pandas_metadata or {}).get("columns", [])
    categories = {entry["field_name"] for entry in noted if entry["pandas_type"] == "categorical"}
    for position, name in enumerate(table.names):
        if name in categories:
            table.cells[position] = replace(labels.as_coded(table.cells[position]), declared=True)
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
    names = dict.fromkeys(itertools.chain.from_iterable(records))
    _require_memory(16.0 * len(names) * len(records), file)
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


def excel(content: bytes, file: File, hints: Hints) -> Table:
    """A sheet has the same titles, headers and gaps as its CSV, so it is read as that."""
    from python_calamine import CalamineWorkbook

    from logitlab.data.readers import delimited

    if zipfile.is_zipfile(packed := io.BytesIO(content)):
        _require_memory(2.0 * _unpacked_size(zipfile.ZipFile(packed)), file)
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    if file.sheet is not None and file.sheet not in book.sheet_names:
        raise InputError(
            f"{file.path} has no sheet {file.sheet!r}. It has {listing(book.sheet_names)}."
        )
    names = [file.sheet] if file.sheet else book.sheet_names
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    if not (sheets := [sheet for sheet in sheets if sheet.height]):
        raise InputError(f"{file.path} is empty.")
    expected = {cells.folded(name) for name in hints.expected}

    def names_found(sheet: Any) -> int:
        top = (cell for row in sheet.to_python(nrows=20) for cell in row)
        return len(expected & {cells.folded(str(cell)) for cell in top})

    sheet = max(sheets, key=names_found)
    _require_memory(40.0 * sheet.height * sheet.width, file)

    def cell(value: Any) -> Any:
        return int(value) if isinstance(value, float) and value.is_integer() else value

    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(map(cell, row) for row in sheet.to_python())
    table = delimited.read(text.getvalue().encode(), file, hints)
    if len(book.sheet_names) > 1:
        table.notes.append(f"Read the sheet {sheet.name!r} of {listing(book.sheet_names)}.")
    return table


def npy(content: bytes, file: File, hints: Hints) -> Table:
    return memory.read(np.load(io.BytesIO(content), allow_pickle=False))


def npz(content: bytes, file: File, hints: Hints) -> Table:
    """SciPy's sparse matrix, or arrays: one matrix, whose columns are x1, x2, ..., and vectors."""
    archive = np.load(io.BytesIO(content), allow_pickle=False)
    _require_memory(_unpacked_size(archive.zip), file)
    if {"format", "shape", "data"} <= set(archive):
        import scipy.sparse

        _require_memory(8.0 * float(archive["shape"].max()), file)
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


def _unpacked_size(archive: zipfile.ZipFile) -> int:
    return sum(member.file_size for member in archive.infolist())


def _require_memory(size: float, file: File) -> None:
    limits.require_memory(size, f"Reading {file.path}", "Use fewer rows or columns.")
