"""A file's bytes, and the reader that they call for. Contents decide, not the name's ending."""

import codecs
import gzip
import io
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from logitlab import limits, progress
from logitlab.data.readers import File, Hints, formats, idx
from logitlab.data.table import Table
from logitlab.errors import InputError, counted

_CHUNK = 1 << 24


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
    if not (other := other_format(content)):
        from logitlab.data.readers import delimited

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
        return "a workbook", formats.excel
    if re.match(rb"\s*\[?\s*{", start):
        return "JSON Lines", formats.json_lines
    return ("libsvm", formats.libsvm) if formats.LIBSVM.match(start) else None


def _content(path: str) -> bytes:
    file = Path(path).expanduser()
    try:
        limits.require_memory(2.0 * file.stat().st_size, f"Reading {path}", "Use fewer rows.")
        with file.open("rb") as stream:
            content = stream.read() if file.is_file() else _drained(stream, f"Reading {path}")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not content.startswith(b"\x1f\x8b"):
        return content
    packed = io.BytesIO(content)

    def whole_size(so_far: int) -> float:
        """Real tables shrink far less than this, so such a file is judged by its start."""
        ratio = so_far / packed.tell()
        return ratio * len(content) if ratio > 200 else so_far

    try:
        return _drained(gzip.open(packed), f"Unpacking {path}", whole_size)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged or incomplete gzip file ({error}).") from None


def _drained(stream: Any, what: str, whole_size: Callable[[int], float] = float) -> bytes:
    """All of a stream whose length is not known beforehand."""
    content = io.BytesIO()
    while content.write(stream.read(_CHUNK)):
        limits.require_memory(2.0 * whole_size(content.tell()), what, "Use fewer rows.")
    return content.getvalue()
