"""Reading one whole file: its bytes are unpacked, and handed to the reader of their format."""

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
from logitlab.io import formats
from logitlab.io.file import File, Hints
from logitlab.table.table import Table

_CHUNK = 1 << 24
_PACKINGS = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh\d1AY&SY",
    "xz": rb"\xfd7zXZ",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "zip": rb"PK\x03\x04",
}


def named(table: Table, file: File) -> Table:
    """The table with the column names that the user gave for the file, if any."""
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
    if not (found := formats.recognise(content)):
        from logitlab.io import delimited

        return delimited.read(content, file, hints)[0]
    if found.read is None:
        raise InputError(
            f"{path} is {found.name}, which logitlab does not read. Save it as CSV or Parquet."
        )
    with naming(path, found.name):
        table = found.read(content.removeprefix(codecs.BOM_UTF8), file, hints)
    table.origin = path
    return table


@contextmanager
def naming(path: str, kind: str) -> Iterator[None]:
    """Turn a library's failure to read a file into an `InputError` that names the file."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # Each library has its own exceptions.
        raise InputError(f"{path} cannot be read as {kind}: {error}") from None


def packing(content: bytes) -> str | None:
    """The kind of compression, if there is one."""
    return next((name for name, sign in _PACKINGS.items() if re.match(sign, content)), None)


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
    is_workbook = {"[Content_Types].xml", "mimetype"} & set(names)
    if is_workbook or any(name.endswith(".npy") for name in names):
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
        """The bytes to allow for. No real table shrinks 200 times, so such a ratio is projected."""
        ratio = so_far / max(1, len(content) if packed.closed else packed.tell())
        return ratio * len(content) if ratio > 200 else so_far

    name = "zip file or workbook" if kind == "zip" else f"{kind} file"
    with naming(path, f"it is a damaged or incomplete {name}"):
        unpacked = _unpacking(kind, packed, path)
        return content if unpacked is None else _drained(unpacked, f"Unpacking {path}", whole_size)


def _drained(stream: Any, what: str, whole_size: Callable[[int], float] = float) -> bytes:
    """All of a stream whose length is not known beforehand."""
    content = io.BytesIO()
    while content.write(stream.read(_CHUNK)):
        limits.require_memory(2.0 * whole_size(content.tell()), what, "Use fewer rows.")
    return content.getvalue()
