"""A file's bytes, and the reader that they call for. Contents decide, not the name's ending."""

import gzip
import io
import os
import zlib
from dataclasses import replace
from pathlib import Path

from logitlab import limits, progress
from logitlab.data.readers import File, Hints, idx
from logitlab.data.table import Table
from logitlab.errors import InputError, counted

_CHUNK = 1 << 24


def read(file: File, hints: Hints) -> Table:
    table = _table(file, hints)
    if file.names is None:
        return table
    if len(file.names) != len(table.names):
        raise InputError(
            f"{table.origin} has {counted(len(table.names), 'column')}, "
            f"but names has {len(file.names)}."
        )
    return replace(table, names=[str(name) for name in file.names], has_header=True)


def _table(file: File, hints: Hints) -> Table:
    path = os.fspath(file.path)
    progress.report(f"reading {path}")
    content = _content(path)
    if not content or content.isspace():
        raise InputError(f"{path} is empty.")
    if idx.recognises(content):
        return idx.read(content, path)
    from logitlab.data.readers import delimited

    return delimited.read(content, file, hints)


def _content(path: str) -> bytes:
    file = Path(path).expanduser()
    try:
        limits.require_memory(2.0 * file.stat().st_size, f"Reading {path}", "Use fewer rows.")
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not content.startswith(b"\x1f\x8b"):
        return content
    unpacked = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(content)) as stream:
            while unpacked.write(stream.read(_CHUNK)):
                limits.require_memory(2.0 * unpacked.tell(), f"Unpacking {path}", "Use fewer rows.")
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged or incomplete gzip file ({error}).") from None
    return unpacked.getvalue()
