"""The file formats other than delimited text, and how each is recognised.

A new format is a function here, and a row of `FORMATS`. A file's first bytes decide which it is,
never its name.
"""

import codecs
import io
import json
import math
import re
import struct
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from logitlab import limits
from logitlab.errors import InputError, listing
from logitlab.io import memory
from logitlab.io.file import File, Hints, require_memory, unpacked_size
from logitlab.io.statistical import read as read_stats
from logitlab.table import labels
from logitlab.table.table import Table, position_names

_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_MOST_DIGITS = 30
SNIFFED_BYTES = 100_000
_LIBSVM = (
    rb"(?i)\s*(?:#[^\n]*\n\s*)*(?:[-+.\de]+[ \t\r]*\n\s*)*"  # comments, and rows without features
    rb"[-+.\de]+[ \t]+(?:qid:\d+[ \t]+)?\d+:[-+.\de]+(?:[ \t]+\d+:|[ \t\r]*(?:#|\n|\Z))"
)


def _arrow_reader(content: bytes) -> Any:
    import pyarrow as pa

    from logitlab.io import arrow

    return pa.BufferReader(arrow.buffer(content))


def open_parquet(source: Any, **options: Any) -> Any:
    from pyarrow.parquet import ParquetFile

    # In nanoseconds, which is the default, an INT96 timestamp past the year 2262 wraps around.
    return ParquetFile(source, coerce_int96_timestamp_unit="ms", **options)


def parquet(content: bytes, file: File, hints: Hints) -> Table:
    source = open_parquet(_arrow_reader(content))
    require_memory(8.0 * source.metadata.num_rows * source.metadata.num_columns, file)
    return from_arrow(source.read(), hints)


def feather(content: bytes, file: File, hints: Hints) -> Table:
    from pyarrow import ipc

    return from_arrow(ipc.open_file(_arrow_reader(content)).read_all(), hints)


def orc(content: bytes, file: File, hints: Hints) -> Table:
    from pyarrow.orc import ORCFile

    source = ORCFile(_arrow_reader(content))
    require_memory(8.0 * source.nrows * len(source.schema), file)
    return from_arrow(source.read(), hints)


def from_arrow(stored: Any, hints: Hints) -> Table:
    """An Arrow table as ours. A saved pandas index is left out, unless an option names it."""
    import pyarrow as pa

    noted = stored.schema.pandas_metadata or {}
    index = [name for name in noted.get("index_columns", []) if isinstance(name, str)]
    unasked = set(index) - {*hints.expected, *hints.verbatim}
    names = [name for name in stored.column_names if name not in unasked and not _INDEX.match(name)]
    table = memory.read(pa.table(stored).select(names))
    if named := [name for name in index if name in unasked and not _INDEX.match(name)]:
        table.notes.append(f"Left out {listing(named)} (the index).")
    # Parquet keeps only categories of text as such. pandas notes the others beside the data.
    described = noted.get("columns", [])
    categories = {one["field_name"] for one in described if one["pandas_type"] == "categorical"}
    for position, name in enumerate(table.names):
        if name in categories:
            column = labels.as_coded(table.cells[position])
            column = labels.as_declared(column) if column.declared else column
            table.cells[position] = replace(column, declared=True)
    return table


def json_lines(content: bytes, file: File, hints: Hints) -> Table:
    """One object for each line, or one array of objects.

    Arrow's reader is faster, but it refuses a column of numbers that has a "?" in it.
    """
    # The lines are joined into one array, which is parsed twice as fast.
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
    names = memory.keys_of(records)
    require_memory(16.0 * len(names) * len(records), file)
    return memory.of_records(records, names)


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
    """Feature j becomes column xj. The file does not state its width, so a model's is used."""
    from sklearn.datasets import load_svmlight_file

    matrix, target = load_svmlight_file(io.BytesIO(content.replace(b"\r", b"\n")), zero_based=True)
    known = hints.inputs.layout if hints.inputs else hints.features
    first = 0 if (matrix.indices == 0).any() or "x0" in known[:1] else 1
    width = len(known) or matrix.shape[1] - first
    limits.require_columns(width)
    matrix.resize(matrix.shape[0], first + width)
    table = memory.read(matrix[:, first:])
    table.names = feature_names(first, width)
    table.own_target = target.astype(np.int64) if (target % 1 == 0).all() else target
    return table


def feature_names(first: int, width: int) -> list[str]:
    return position_names(width) if first else ["x0", *position_names(width - 1)]


def libsvm_features(block: bytes) -> tuple[int, int]:
    """The first and last feature's number in some lines, found far faster than by parsing them."""
    lines = (line.partition(b"#")[0].rpartition(b":")[0] for line in block.splitlines())
    lasts = (line[-_MOST_DIGITS:].split()[-1:] for line in lines)  # A line's features are sorted.
    highest = max((int(last[0]) for last in lasts if last and last[0].isdigit()), default=0)
    has_zero = (b" 0:" in block or b"\t0:" in block) and re.search(rb"(?m)^[^#\n]*[ \t]0:", block)
    return (0 if has_zero else 1), highest


def idx(content: bytes, file: File, hints: Hints) -> Table:
    """MNIST's format: a type, big-endian sizes, then the numbers. Each image becomes one row."""
    dtype, start = np.dtype(_IDX_TYPES[content[2]]), 4 + 4 * content[3]
    if len(content) < start:
        raise InputError(f"{file.path} is an IDX file that ends inside its header.")
    shape = struct.unpack_from(f">{content[3]}I", content, 4)
    promised = math.prod(shape) * dtype.itemsize
    if len(content) - start != promised or not promised:
        raise InputError(
            f"{file.path} is an empty, incomplete or damaged IDX file: its header gives the shape "
            f"{shape[:8]}, and {len(content) - start:,} bytes follow it."
        )
    return memory.read(np.frombuffer(content, dtype, offset=start).reshape(shape[0], -1))


def workbook(content: bytes, file: File, hints: Hints) -> Table:
    from logitlab.io import workbooks

    return workbooks.read(content, file, hints)


class Format(NamedTuple):
    name: str
    signature: bytes  # a regular expression for the start of the file
    read: Callable[[bytes, File, Hints], Table] | None = None  # None if it is refused by name


# The first that matches wins, so particular zip files come before workbooks.
FORMATS = [
    Format("an R data file", rb"RD[XAB]\d\n|X\n\x00\x00\x00[\x02\x03]"),
    Format("a Python pickle", rb"\x80[\x02-\x05]"),
    Format("an HDF5 file", rb"\x89HDF"),
    Format("a NetCDF file", rb"CDF[\x01\x02\x05]"),
    Format("a MATLAB file", rb"MATLAB \d\.\d MAT-file"),
    Format("a SQLite database", rb"SQLite format 3\x00"),
    Format("a DuckDB database", rb".{8}DUCK[^ -~]"),
    Format("an Access database", rb"\x00\x01\x00\x00Standard (Jet|ACE) DB"),
    Format("an Avro file", rb"Obj\x01"),
    Format("a Weka ARFF file", rb"(?:%[^\n]*+\s*+)*+@(?i:relation)\s"),
    Format("a PDF document", rb"%PDF-"),
    Format("a Word document", rb"PK\x03\x04.{0,3000}word/"),
    Format("a logitlab model", rb"PK\x03\x04.{26}model\.json"),
    Format("a web page or XML", rb"\s*<(?i:!doctype|html|\?xml|table)\b"),
    Format("an image", rb"\x89PNG|\xff\xd8\xff|GIF8[79]a"),
    Format("a 7z archive", rb"7z\xbc\xaf"),
    Format("a RAR archive", rb"Rar!\x1a"),
    Format("a tar archive", rb".{257}ustar[\x00 ][0 ]"),
    Format("IDX", rb"\x00\x00[\x08\x09\x0b-\x0e][^\x00]", idx),
    Format("Parquet", rb"PAR1(?![0-9A-Za-z])", parquet),
    Format("a NumPy array", rb"\x93NUMPY", npy),
    Format("NumPy arrays", rb"PK\x03\x04.{0,292}\.npy", npz),
    Format("a workbook", rb"PK\x03\x04|\xd0\xcf\x11\xe0", workbook),
    Format("an Arrow file", rb"ARROW1\x00", feather),
    Format("ORC", rb"ORC[^\x00]*\x00", orc),
    Format(
        "a Stata file", rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00", partial(read_stats, "dta")
    ),
    Format("an SPSS file", rb"\$FL[23]@\(#\)", partial(read_stats, "sav")),
    Format("an SPSS portable file", rb".{0,200}ASCII SPSS PORT FILE", partial(read_stats, "por")),
    Format("a SAS file", rb"\x00{12}\xc2\xea\x81\x60", partial(read_stats, "sas7bdat")),
    Format("a SAS transport file", rb"HEADER RECORD\*{7}LIB", partial(read_stats, "xport")),
    Format("JSON Lines", rb"\s*\[?\s*{", json_lines),
    Format("libsvm", _LIBSVM, libsvm),
]


def recognise(content: bytes) -> Format | None:
    """The format of a file that starts so. None is left to be read as delimited text."""
    start = content[:SNIFFED_BYTES].removeprefix(codecs.BOM_UTF8)
    return next((one for one in FORMATS if re.match(one.signature, start, re.DOTALL)), None)
