"""A file's bytes, and the reader that they call for. Contents decide, not the name's ending."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from logitlab import limits, progress
from logitlab.errors import InputError, counted, listing
from logitlab.io import formats, idx, statistical
from logitlab.io.reading import File, Hints
from logitlab.table.table import Table

_CHUNK = 1 << 24
_PACKINGS = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh\d1AY&SY",
    "xz": rb"\xfd7zXZ",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "zip": rb"PK\x03\x04",
}
_STATISTICAL = [
    ("a Stata file", rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00", "read_dta"),
    ("an SPSS file", rb"\$FL[23]@\(#\)", "read_sav"),
    ("an SPSS portable file", rb".{0,200}ASCII SPSS PORT FILE", "read_por"),
    ("a SAS file", rb"\x00{12}\xc2\xea\x81\x60", "read_sas7bdat"),
    ("a SAS transport file", rb"HEADER RECORD\*{7}LIB", "read_xport"),
]
_UNREAD = {
    "an R data file": rb"RD[XAB]\d\n|X\n\x00\x00\x00[\x02\x03]",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "an HDF5 file": rb"\x89HDF",
    "a NetCDF file": rb"CDF[\x01\x02\x05]",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "a SQLite database": rb"SQLite format 3\x00",
    "a DuckDB database": rb".{8}DUCK[^ -~]",
    "an Access database": rb"\x00\x01\x00\x00Standard (Jet|ACE) DB",
    "an Avro file": rb"Obj\x01",
    "a Weka ARFF file": rb"(?:%[^\n]*+\s*+)*+@(?i:relation)\s",
    "a PDF document": rb"%PDF-",
    "a Word document": rb"PK\x03\x04.{0,3000}word/",
    "a logitlab model": rb"PK\x03\x04.{26}model\.json",
    "a web page or XML": rb"(?:\xef\xbb\xbf)?\s*<(?i:!doctype|html|\?xml|table)\b",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "a 7z archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a tar archive": rb".{257}ustar[\x00 ][0 ]",
}


def named(table: Table, file: File) -> Table:
    if file.names is None:
        return table
    if len(file.names) != len(table.names):
        raise InputError(
            f"{table.origin} has {counted(len(table.names), 'column')}, "
            f"but names has {len(file.names)}."
        )
    return replace(table, names=[str(name) for name in file.names], has_header=True)


def table_of(file: File, hints: Hints) -> Table:
    path = os.fspath(file.path)
    progress.report(f"reading {path}")
    content = _content(path)
    if not content or content.isspace():
        raise InputError(f"{path} is empty.")
    if idx.recognises(content):
        return idx.read(content, path)
    if kind := unread_format(content):
        raise InputError(
            f"{path} is {kind}, which logitlab does not read. Save it as CSV or Parquet."
        )
    if not (other := other_format(content)):
        from logitlab.io import delimited

        return delimited.read(content, file, hints)
    name, reader = other
    with naming(path, name):
        table = reader(content.removeprefix(codecs.BOM_UTF8), file, hints)
    table.origin = path
    return table


@contextmanager
def naming(path: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has its own
        raise InputError(f"{path} cannot be read as {kind}: {error}") from None


def other_format(content: bytes) -> tuple[str, Callable[[bytes, File, Hints], Table]] | None:
    start = content[:100_000].removeprefix(codecs.BOM_UTF8)
    if start.startswith(b"PAR1") and not start[4:5].isalnum():
        return "Parquet", formats.parquet
    if start.startswith(b"\x93NUMPY"):
        return "a NumPy array", formats.npy
    if start.startswith(b"PK\x03\x04") and b".npy" in start[:300]:
        return "NumPy arrays", formats.npz
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "a workbook", _workbook
    if start.startswith(b"ARROW1\0"):
        return "an Arrow file", formats.feather
    if start.startswith(b"ORC") and b"\0" in start:
        return "ORC", formats.orc
    for name, signature, function in _STATISTICAL:
        if re.match(signature, start, re.DOTALL):
            return name, statistical.reader(function)
    if re.match(rb"\s*\[?\s*{", start):
        return "JSON Lines", formats.json_lines
    return ("libsvm", formats.libsvm) if formats.LIBSVM.match(start) else None


def _workbook(content: bytes, file: File, hints: Hints) -> Table:
    from logitlab.io import workbooks

    return workbooks.read(content, file, hints)


def _matching(signatures: dict[str, bytes], content: bytes) -> str | None:
    start = content[:100_000]
    return next(
        (name for name, sign in signatures.items() if re.match(sign, start, re.DOTALL)), None
    )


def packing(content: bytes) -> str | None:
    return _matching(_PACKINGS, content)


def unread_format(content: bytes) -> str | None:
    """The name of a well-known format that has no reader."""
    return _matching(_UNREAD, content)


def _unpacking(kind: str, packed: io.BytesIO, path: str) -> Any:
    """A stream of what is inside. None for a zip that is itself a format, as a workbook is."""
    if kind == "zstd":
        import pyarrow as pa

        return pa.CompressedInputStream(packed, "zstd")
    if kind != "zip":
        opener: Any = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}[kind]
        return opener(packed)
    archive = zipfile.ZipFile(packed)
    names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)]
    if {"[Content_Types].xml", "mimetype"} & set(names) or any(
        one.endswith(".npy") for one in names
    ):
        return None
    if len(names) != 1:
        raise InputError(f"{path} holds {counted(len(names), 'file')}: {listing(names)}. Unzip it.")
    return archive.open(names[0])


def _content(path: str) -> bytes:
    file = Path(path).expanduser()
    try:
        limits.require_memory(2.0 * file.stat().st_size, f"Reading {path}", "Use fewer rows.")
        with file.open("rb") as stream:
            content = stream.read() if file.is_file() else _drained(stream, f"Reading {path}")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not (kind := packing(content)):
        return content
    packed = io.BytesIO(content)

    def whole_size(so_far: int) -> float:
        """Real tables shrink far less than this, so such a file is judged by its start."""
        ratio = so_far / max(1, len(content) if packed.closed else packed.tell())
        return ratio * len(content) if ratio > 200 else so_far

    try:
        unpacked = _unpacking(kind, packed, path)
        return content if unpacked is None else _drained(unpacked, f"Unpacking {path}", whole_size)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has its own
        kind = "zip file or workbook" if kind == "zip" else f"{kind} file"
        raise InputError(
            f"{path} cannot be read as it is a damaged or incomplete {kind} ({error})."
        ) from None


def _drained(stream: Any, what: str, whole_size: Callable[[int], float] = float) -> bytes:
    """All of a stream whose length is not known beforehand."""
    content = io.BytesIO()
    while content.write(stream.read(_CHUNK)):
        limits.require_memory(2.0 * whole_size(content.tell()), what, "Use fewer rows.")
    return content.getvalue()
