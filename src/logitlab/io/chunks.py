"""A file, folder or glob as a run of tables of bounded size, all with the same columns."""

import codecs
import contextlib
import dataclasses
import functools
import glob
import gzip
import itertools
import operator
import os
import re
import urllib.parse
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from logitlab import limits, progress
from logitlab.errors import InputError, NoRowsError, listing
from logitlab.io import contents, formats
from logitlab.io.file import File, Hints, as_file
from logitlab.table.table import Coded, Table

_SMALLEST_BLOCK = 1 << 14
_GLOB = re.compile(r"[*?[]")
# A fit in memory takes about so many bytes for each byte of a text file, and of a gzipped one.
_BYTES_PER_TEXT_BYTE, _BYTES_PER_GZIPPED_BYTE = 6, 30


def paths(file: File) -> list[str]:
    """The files of a path, glob or folder. A folder's that start with . or _ are skipped."""
    path = os.path.expanduser(file.path)
    if os.path.isdir(path):
        inside = (one.relative_to(path) for one in Path(path).rglob("*") if one.is_file())
        visible = (one for one in inside if not any(part[0] in "._" for part in one.parts))
        found = [str(path / one) for one in visible]
    elif os.path.exists(path) or not _GLOB.search(path):
        return [os.fspath(file.path)]
    else:
        found = list(filter(os.path.isfile, glob.glob(path, recursive=True)))
    if not found:
        raise InputError(f"There are no files in {file.path}.")
    # As people count: part-2 comes before part-10.
    return sorted(found, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))


def _kind(path: str) -> tuple[str, bool]:
    """Whether it is text, parquet, libsvm or other; and whether it is gzipped."""
    path = os.path.expanduser(path)
    try:
        if not os.path.isfile(path):
            return "other", False  # a pipe can be read only once
        with open(path, "rb") as stream:
            start = stream.read(formats.SNIFFED_BYTES)
        if packed := contents.packing(start) == "gzip":
            start = zlib.decompressobj(31).decompress(start, formats.SNIFFED_BYTES)
    except OSError, zlib.error:
        return "other", False  # the whole file's reader names the cause
    known = formats.recognise(start)
    if known and known.read is formats.parquet and not packed:
        return "parquet", False
    if known and known.read is formats.libsvm:
        return "libsvm", packed
    is_text = not (known or contents.packing(start) or b"\0" in start)
    return ("text" if is_text else "other"), packed


def memory_needed(file: File) -> float:
    """Roughly the bytes that a fit in memory would take. Formats that cannot stream count as 0."""
    total = 0.0
    for path in paths(file):
        kind, packed = _kind(path)
        if kind in ("text", "libsvm"):
            growth = _BYTES_PER_GZIPPED_BYTE if packed else _BYTES_PER_TEXT_BYTE
            total += os.path.getsize(os.path.expanduser(path)) * growth
        elif kind == "parquet":
            with contents.naming(path, "Parquet"):
                described = formats.open_parquet(os.path.expanduser(path)).metadata
            total += described.num_rows * (20.0 * described.num_columns + 100)
    return total


def tables(file: File, hints: Hints, size: int, only: str | None = None) -> Iterator[Table]:
    """Tables of about `size` bytes, from all files or `only` one, in the first's column order."""
    found = [only] if only else paths(file)
    readers = {"text": _text, "parquet": _parquet, "libsvm": _libsvm, "other": _whole}
    clock, first = progress.Clock(), None
    lengths = [(_size_and_time(path) or [1])[0] for path in found]
    if not hints.inputs and found and _kind(found[0])[0] == "libsvm":
        hints = hints._replace(features=_features_of(found, size))
    for number, path in enumerate(found):
        before, own, rows = _size_and_time(path), dataclasses.replace(file, path=path), 0
        kind, _ = _kind(path)
        for table, share in readers[kind](own, hints, size):
            done = sum(lengths[:number]) + share * lengths[number]
            clock.report(f"reading {path}", done / max(1, sum(lengths)))
            table = _with_folder_columns(contents.named(table, own), path, file)
            table.rows_before, rows = rows, rows + table.rows
            if first is None:
                first = table.take(np.arange(0))
                hints = _hints_after(hints, table)
            yield with_columns_of(table, first)
        if _size_and_time(path) != before:
            raise InputError(f"{path} changed while it was being read.")
    if first is None and not only:
        raise InputError(f"{file.path} has no rows of data.")


def _hints_after(hints: Hints, first: Table) -> Hints:
    """Hints that make later chunks of text agree with the first in header and text columns."""
    if not first.is_text:
        return hints
    pairs = zip(first.names, first.cells, strict=True)
    coded = [name for name, column in pairs if isinstance(column, Coded)]
    expected = [*hints.expected, *first.names] if first.has_header else hints.expected
    return hints._replace(verbatim=[*hints.verbatim, *coded], expected=expected)


def _size_and_time(path: str) -> tuple[int, int] | None:
    path = os.path.expanduser(path)
    if not os.path.isfile(path):
        return None
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def with_columns_of(table: Table, first: Table) -> Table:
    """The table with its columns in the order of `first`, which must have the same ones."""
    if table.is_sparse != first.is_sparse:
        raise InputError(f"Only one of {first.origin} and {table.origin} is sparse.")
    if table.names == first.names:
        return table
    places = table.search(first.names)
    if None in places or len(table.names) != len(first.names):
        other = set(table.names) ^ set(first.names)
        raise InputError(
            f"{table.origin} has other columns than {first.origin}: {listing(sorted(other))}."
        )
    cells = [table.column(at) for at in places if at is not None]
    return dataclasses.replace(table, names=first.names, cells=cells)


def _with_folder_columns(table: Table, path: str, whole: File) -> Table:
    """Partitioned data keeps a column in its folders' names, as in year=2024/."""
    given = Path(os.path.expanduser(whole.path)).parts
    fixed = itertools.takewhile(lambda part: not _GLOB.search(part), given)
    for folder in Path(path).parts[len(list(fixed)) : -1]:
        name, _, value = urllib.parse.unquote(folder).partition("=")
        if "=" in folder and name not in table.names and not table.is_matrix:
            level = "" if value == "__HIVE_DEFAULT_PARTITION__" else value
            table.names.append(name)
            table.cells.append(Coded(np.zeros(table.rows, np.int8), [level]))
    return table


def _whole(file: File, hints: Hints, size: int) -> Iterator[tuple[Table, float]]:
    yield contents.table_of(file, hints), 1.0


def _parquet(file: File, hints: Hints, size: int) -> Iterator[tuple[Table, float]]:
    path, done = os.fspath(file.path), 0
    with contents.naming(path, "Parquet"):
        source = formats.open_parquet(os.path.expanduser(path), buffer_size=2**18, pre_buffer=False)
        rows, columns = source.metadata.num_rows, source.metadata.num_columns
        for batch in source.iter_batches(max(100, size // (8 * columns))):
            done += len(batch)
            yield dataclasses.replace(formats.from_arrow(batch, hints), origin=path), done / rows


@contextlib.contextmanager
def _unpacked(path: str, kind: str) -> Iterator[tuple[Any, Callable[[], float]]]:
    """A stream of the file's text, and a function for the share of the file that has been read."""
    _, is_gzipped = _kind(path)
    with contents.naming(path, kind), open(os.path.expanduser(path), "rb") as raw:
        length = os.fstat(raw.fileno()).st_size
        yield (gzip.GzipFile(fileobj=raw) if is_gzipped else raw), lambda: raw.tell() / length


def _line_too_long(path: str) -> InputError:
    return InputError(f"{path} has a line of over {limits.MAX_LINE:,} bytes.")


def _lines(path: str, size: int) -> Iterator[tuple[bytes, float]]:
    """Blocks of whole lines of libsvm, each with the share of the file that has been read."""
    with _unpacked(path, "libsvm") as (stream, share_read):
        while block := stream.read(max(_SMALLEST_BLOCK, size // 2)):
            rest = stream.readline(limits.MAX_LINE)
            if len(rest) == limits.MAX_LINE:
                raise _line_too_long(path)
            yield (block + rest).removeprefix(codecs.BOM_UTF8), share_read()


def _features_of(found: list[str], size: int) -> list[str]:
    """libsvm does not state its width, so the files are scanned for it before they are parsed."""
    progress.report("finding the number of features")
    ends = [formats.libsvm_features(block) for path in found for block, _ in _lines(path, size)]
    first, last = min(first for first, _ in ends), max(last for _, last in ends)
    return formats.feature_names(first, last + 1 - first)


def _libsvm(file: File, hints: Hints, size: int) -> Iterator[tuple[Table, float]]:
    path = os.fspath(file.path)
    for block, share in _lines(path, size):
        with contents.naming(path, "libsvm"):
            table = formats.libsvm(block, file, hints)
        if table.rows:
            yield dataclasses.replace(table, origin=path), share


def _text(file: File, hints: Hints, size: int) -> Iterator[tuple[Table, float]]:
    """Each block is read as a file of its own, under the first one's header."""
    from logitlab.io import delimited

    path = os.fspath(file.path)
    heading, settled = None, None  # the first block's titles and header, and its layout
    lines = 0  # those already read, apart from the heading
    rest = b""  # the start of a row that the last block cut off
    with _unpacked(path, "text") as (stream, share_read):
        while block := rest + stream.read(max(_SMALLEST_BLOCK, size // 4, len(rest))):
            end = _end_of_rows(block) if stream.peek(1) else len(block)
            block, rest = block[:end], block[end:]
            if len(rest) > limits.MAX_LINE:
                raise _line_too_long(path)
            if not block.strip(b" \t\r\n,;|"):  # a spreadsheet may save a million empty rows
                lines += _line_count(block)
                continue
            try:
                content = (heading or b"") + block
                table, settled = delimited.read(content, file, hints, settled, lines)
            except NoRowsError:
                if rest or stream.peek(1):
                    raise
                return
            assert table.line_of is not None
            first_line = table.line_of(0)
            if heading is None:
                heading = b"".join(block.splitlines(keepends=True)[: first_line - 1])
                hints = _hints_after(hints, contents.named(table, file))
                lines -= _line_count(heading)
                decimal = file.decimal or ("," if table.decimal == "," else None)
                file = dataclasses.replace(file, header=table.has_header, decimal=decimal)
            else:
                table.notes = []
            table.line_of = functools.partial(operator.add, first_line)
            lines += _line_count(block)
            yield table, share_read()


def _line_count(block: bytes) -> int:
    """Excel on an old Mac ends its lines with a carriage return alone."""
    return block.count(b"\n") or block.count(b"\r")


def _end_of_rows(block: bytes) -> int:
    """After the last line that does not end inside quotes. A stray quote is passed over."""
    last = end = max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1
    quotes = block.count(b'"', 0, end)
    while quotes % 2 and end:
        end, earlier = block.rfind(b"\n", 0, end - 1) + 1, end
        quotes -= block.count(b'"', end, earlier)
    return end if end > last // 2 else last


def exceeds(data: Any, memory: Any) -> bool:
    """Whether the data is in files that need more than the option `memory` allows."""
    file = as_file(data)
    return file is not None and memory_needed(file) > limits.budget(memory)
