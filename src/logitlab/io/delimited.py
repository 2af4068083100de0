"""CSV and its kin. `layout` reads the first lines, and Arrow parses the rest."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import charset_normalizer
import numpy as np
import pyarrow as pa
from pyarrow import csv

from logitlab.errors import InputError, NoRowsError, counted
from logitlab.io import arrow, layout
from logitlab.io.file import File, Hints
from logitlab.table import cells
from logitlab.table.table import Coded, Column, Table, position_names

_HEAD_LINES, _LEAST_HEAD_LINES = 200, 12
_HEAD_BYTES = 200_000
_SCAN_BYTES = 1 << 18  # They fit in the processor's cache.
_PADDED = re.compile(r"\s*0[\dx]")
_USUAL_BLANKS = ["", "NA", "?", "NULL"]  # More would slow Arrow; `cells` has the rest.
_TEXT = pa.dictionary(pa.int32(), pa.string())


class _Text(NamedTuple):
    """A file's UTF-8 text, and what is needed to name one of its lines in an error."""

    content: bytes
    origin: str
    separator: str
    skipped: int  # lines above the first row of data
    lines_before: int  # lines of the file that were left out of `content`, after its header


class Settled(NamedTuple):
    """What the first chunk of a file decides for the later ones, whatever those look like."""

    separator: str
    empty_columns: Counter[int]  # that were left out at each edge


def decoded(content: bytes, origin: str) -> bytes:
    """The file as UTF-8."""
    readings = charset_normalizer.from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        threshold=10,
        preemptive_behaviour=False,
    )
    # Other text is almost never valid UTF-8, so validity outranks how natural a reading looks.
    ranked = sorted(readings, key=lambda one: "utf_8" not in one.could_be_from_charset)
    texts = (text for text in map(str, ranked) if "\0" not in text[:_HEAD_BYTES])
    if (text := next(texts, None)) is None:
        raise InputError(f"{origin} is neither text nor one of the formats that logitlab reads.")
    return text.encode()


def read(
    content: bytes, file: File, hints: Hints, settled: Settled | None = None, lines_before: int = 0
) -> tuple[Table, Settled]:
    """Delimited text as a table. The last two arguments are for a later chunk of a file."""
    origin = os.fspath(file.path)
    content = decoded(content, origin)
    head = _head(content)
    separator = settled.separator if settled else file.separator or layout.separator(head)
    if separator == " " or f'{separator} "' in head:
        content = _without_padding(content, separator)
    found = layout.find(list(layout.records(head, separator)), hints.expected, file.header)
    skipped = found.body[0].start if found.body else 0
    text = _Text(content, origin, separator, skipped, lines_before)
    if not found.body:
        _require_closed_quotes(text)
        error = NoRowsError if len(content) < _HEAD_BYTES else InputError  # Rows may follow.
        raise error(f"{origin} has no rows of data.")
    table = found.empty_table(origin)
    sample = [row.cells for row in found.body if len(row.cells) == len(table.names)]
    some_cells = _marked_numbers(content, sample, separator)
    usual = hints.inputs.decimal if hints.inputs else None
    table.decimal = file.decimal or layout.decimal_mark(some_cells, separator, origin, usual)
    verbatim = _verbatim_columns(table, file, hints, sample)

    def line_of(row: int) -> int:
        if not row:
            return lines_before + skipped + 1
        starts = (line.start for line in layout.records(content.decode(), separator))
        numbers = (lines_before + start + 1 for start in starts if start >= skipped)
        return next(itertools.islice(numbers, row, None), 0)

    table.line_of = line_of
    table.cells = _parse(text, table, verbatim, keeps_padded=hints.inputs is None)
    empty_columns = found.trim(table, settled.empty_columns if settled else None)
    return table, settled or Settled(separator, empty_columns)


def _without_padding(content: bytes, separator: str) -> bytes:
    """Without the spaces that Arrow would take for cells, or for the start of one."""
    edge = re.escape(separator.encode())
    padding = rb"^ +| +(?=[ \r\n]|\Z)" if separator == " " else rb'(?<=%b) +(?=")' % edge
    quoted = rb'((?<![^%b\r\n ])"(?:[^"]++|"")*+")' % edge  # A quoted cell stays as it is.
    return re.sub(rb"(?m)%b|%b" % (quoted, padding), rb"\1", content)


def _head(content: bytes) -> str:
    """The first lines: at least a dozen, however long they are."""
    end = 0
    for count, match in enumerate(re.finditer(rb"\r\n?|\n|\Z", content)):
        end = match.end()
        if count >= _HEAD_LINES or (count >= _LEAST_HEAD_LINES and end > _HEAD_BYTES):
            break
    return content[:end].decode()


def _marked_numbers(content: bytes, sample: list[list[str]], separator: str) -> list[str]:
    """Numbers with a point or a comma: from the first lines or, if those have none, later ones."""
    some = itertools.islice(itertools.chain.from_iterable(sample), 5_000)
    marked = [cell for cell in some if ("," in cell or "." in cell) and cells.is_number(cell)]
    if marked or separator == "," or b"," not in content:
        return marked
    edge = re.escape(separator.encode()) + rb'\r\n"'
    later = re.finditer(rb"(?<=[%b]) *-?[\d.]+,[\d,.]+ *(?=[%b]|\Z)" % (edge, edge), content)
    return [match[0].decode() for match in itertools.islice(later, 1_000)]


def _verbatim_columns(table: Table, file: File, hints: Hints, sample: list[list[str]]) -> set[int]:
    """Columns to read as text: those asked for, and those with a non-number in the sample."""
    names = list(file.names or table.names)
    if hints.inputs and not (table.has_header or file.names):  # its columns go by position
        known = (hints.inputs.names, hints.inputs.layout)
        names = next((other for other in known if len(other) == len(names)), names)
    named = Table(names, [], True)
    chosen = {position for position in named.search(hints.verbatim) if position is not None}
    ends = {"first": 0, "last": len(table.names) - 1}
    chosen |= {position for word, position in ends.items() if word in hints.verbatim}
    plain = re.compile(rf"\s*[-+]?(?!0\d)[\d{table.decimal}]*(?:[eE][-+]?\d+)?\s*")
    for position, column in enumerate(zip(*sample, strict=True)):
        if not all(plain.fullmatch(cell) or cells.is_missing(cell) for cell in set(column)):
            chosen.add(position)
    return chosen


def _parse(
    text: _Text, table: Table, verbatim: set[int], keeps_padded: bool, block_size: int = 0
) -> list[Column]:
    """The columns. With `keeps_padded`, one with a cell such as 007 anywhere is kept as text."""
    content, origin, separator, skipped, lines_before = text
    width = len(table.names)
    keys = position_names(width)

    def parsed(as_text: Iterable[int], only: bool, block_size: int) -> Any:
        types = {keys[position]: _TEXT for position in as_text}
        return csv.read_csv(
            arrow.buffer(content, b"\n"),
            csv.ReadOptions(column_names=keys, skip_rows=skipped, block_size=block_size),
            csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in content),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types) if only else None,
                null_values=_USUAL_BLANKS,
                true_values=[],
                false_values=[],
                decimal_point=table.decimal,
            ),
        ).columns

    block_size = block_size or max(1 << 20, 8192 * width)
    try:
        columns = parsed(verbatim, False, block_size)
    except pa.ArrowInvalid as error:
        emptied, count = re.subn(rb"(?<=[\r\n])[ \t\x1a]+(?=[\r\n]|\Z)", b"", content)
        if count:  # lines of nothing but spaces are rare, and slow to look for
            return _parse(text._replace(content=emptied), table, verbatim, keeps_padded)
        _require_closed_quotes(text)
        for start, row in layout.records(content.decode(), separator):
            if start >= skipped and len(row) != width:
                raise InputError(
                    f"{origin}, line {lines_before + start + 1}: it has "
                    f"{counted(len(row), 'cell')}, where the other lines have {width}."
                ) from None
        whole = min(len(content) + 1, 2**31 - 1)
        if block_size < whole:  # One row may be longer than a block.
            return _parse(text, table, verbatim, keeps_padded, whole)
        raise InputError(f"{table.origin} cannot be read as a table: {error}") from None
    # Arrow types a column by all of its cells, so one that starts blank may have lost its spelling.
    retyped = [at for at, one in enumerate(columns) if not _is_usable(one.type)]
    whole_numbers = [at for at, one in enumerate(columns) if pa.types.is_integer(one.type)]
    if keeps_padded and whole_numbers and _has_padded_code(content, separator):
        retyped += whole_numbers
    as_text = parsed(retyped, True, block_size) if retyped else ()
    for at, words in zip(retyped, as_text, strict=True):
        spellings = words.combine_chunks().dictionary.to_pylist() if at in whole_numbers else None
        if spellings is None or any(map(_PADDED.match, spellings)):
            columns[at] = words
    found = [_narrowed(arrow.column(column)) for column in columns]
    texts = ("".join(map(str, one.levels)) for one in found if isinstance(one, Coded))
    if b'"' in content and any("\n" in one or "\r" in one for one in texts):
        _require_closed_quotes(text)
    return found


def _is_usable(kind: Any) -> bool:
    return not (pa.types.is_temporal(kind) or pa.types.is_null(kind))


def _has_padded_code(content: bytes, separator: str) -> bool:
    """Whether some cell starts as 007 or 0x1F does. A regular expression is ten times slower."""
    edges = np.zeros(256, bool)
    edges[list(separator.encode() + b'\r\n" ')] = True
    for start in range(0, len(content), _SCAN_BYTES):
        text = np.frombuffer(content[start : start + _SCAN_BYTES + 2], np.uint8)
        after = text[2:]
        likely = (text[1:-1] == ord("0")) & ((after - ord("0") < 10) | (after == ord("x")))
        likely &= text[:-2] - ord(".") > 11  # not within a number, date or fraction
        if edges[text[:-2][likely]].any():
            return True
    return False


def _require_closed_quotes(text: _Text) -> None:
    """Refuse a quote that is never closed, since it would swallow the rows that follow it."""
    content, origin, separator, skipped, lines_before = text
    edge = re.escape(separator.encode()) + rb"\r\n"
    quoted = re.compile(rb'"(?<![^%b]")(?:[^"]++|"")*+("?)' % edge)
    ending = re.compile(rb'" *[%b]|" *\Z' % edge)
    for match in quoted.finditer(content):
        if not ending.match(content, match.start(1)) and re.search(rb"[\r\n]", match[0]):
            line = len((content[: match.start()] + b".").splitlines())
            if line > skipped:
                raise InputError(
                    f"{origin}, line {lines_before + line}: a quote opens a cell and is never "
                    "closed. Close it, or remove it."
                )


def _narrowed(column: Column) -> Column:
    """Small counts, such as pixels, take an eighth of the memory as bytes."""
    if isinstance(column, Coded) or column.dtype.kind != "i":
        return column
    return column.astype(np.uint8) if 0 <= np.bitwise_or.reduce(column) < 256 else column
