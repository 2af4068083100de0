"""CSV and its kin. `layout` reads the first lines, and Arrow parses the rest."""

import itertools
import os
import re
from typing import Any

import charset_normalizer
import numpy as np
import pyarrow as pa
from pyarrow import csv

from logitlab.data import cells
from logitlab.data.readers import File, Hints, arrow, layout
from logitlab.data.table import Coded, Column, Table, position_names
from logitlab.errors import InputError, NoRowsError, counted

_HEAD_LINES = 200
_HEAD_BYTES = 200_000
_USUAL_BLANKS = ["", "NA", "?", "NULL"]  # each slows every column; `cells` knows the others
_TEXT = pa.dictionary(pa.int32(), pa.string())


def decoded(content: bytes, origin: str) -> bytes:
    """The file as UTF-8."""
    match = charset_normalizer.from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        threshold=10,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match)[:_HEAD_BYTES]:
        raise InputError(f"{origin} is neither text nor one of the formats that logitlab reads.")
    return str(match).encode()


def read(content: bytes, file: File, hints: Hints, lines_before: int = 0) -> Table:
    """`lines_before` were left out of the content, after its header."""
    origin = os.fspath(file.path)
    content = decoded(content, origin)
    head = _head(content)
    separator = layout.separator(head)
    if separator == " ":
        content = re.sub(rb"(?m)^ +| +(?=[ \r\n]|\Z)", b"", content)
    elif f'{separator} "' in head:
        content = re.sub(re.escape(separator.encode()) + rb' +(?=")', separator.encode(), content)
    found = layout.find(list(layout.records(head, separator)), hints.expected, file.header)
    if not found.body:
        error = NoRowsError if len(content) < _HEAD_BYTES else InputError  # rows may follow
        raise error(f"{origin} has no rows of data.")
    width = len(found.header) if found.header else layout.usual_width(found.body)[0]
    defaults = position_names(width)
    if found.header and "row" not in found.header:
        defaults[0] = "row"  # what pandas and R leave without a heading
    names = [
        name or default for name, default in zip(found.header or defaults, defaults, strict=True)
    ]
    table = Table(names, [], found.header is not None, origin, is_text=True)
    table.notes += [
        f"Skipped line {title.start + 1} of {origin}, a title." for title in found.titles
    ]

    sample = [row.cells for row in found.body if len(row.cells) == width]
    some_cells = _marked_numbers(content, sample, separator)
    usual = hints.inputs.decimal if hints.inputs else None
    table.decimal = file.decimal or layout.decimal_mark(some_cells, separator, origin, usual)
    verbatim = _verbatim_columns(table, file, hints, sample)
    skipped = found.body[0].start

    def line_of(row: int) -> int:
        if not row:
            return lines_before + skipped + 1
        rows = (r for r in layout.records(content.decode(), separator) if r.start >= skipped)
        return next(
            (lines_before + record.start + 1 for record in itertools.islice(rows, row, None)), 0
        )

    table.line_of = line_of
    table.cells = _parse(content, table, separator, skipped, verbatim, lines_before)
    return _trimmed(table, found.header)


def _head(content: bytes) -> str:
    """The first lines: at least a dozen, however long they are."""
    end = 0
    for count, match in enumerate(re.finditer(rb"\r\n?|\n|\Z", content)):
        end = match.end()
        if count >= _HEAD_LINES or (count >= 12 and end > _HEAD_BYTES):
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
    """Columns to read as text: those asked for, and those whose first cells are no numbers."""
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
    content: bytes,
    table: Table,
    separator: str,
    skipped: int,
    verbatim: set[int],
    lines_before: int,
) -> list[Column]:
    width = len(table.names)
    keys = position_names(width)
    try:
        parsed = csv.read_csv(
            arrow.buffer(content, b"\n"),
            csv.ReadOptions(
                column_names=keys, skip_rows=skipped, block_size=max(1 << 20, 8192 * width)
            ),
            csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in content),
            csv.ConvertOptions(
                column_types={keys[position]: _TEXT for position in verbatim},
                null_values=_USUAL_BLANKS,
                true_values=[],
                false_values=[],
                decimal_point=table.decimal,
            ),
        )
    except pa.ArrowInvalid as error:
        emptied, count = re.subn(rb"(?<=[\r\n])[ \t\x1a]+(?=[\r\n]|\Z)", b"", content)
        if count:  # lines of nothing but spaces are rare, and slow to look for
            return _parse(emptied, table, separator, skipped, verbatim, lines_before)
        for start, row in layout.records(content.decode(), separator):
            if start >= skipped and len(row) != width:
                raise InputError(
                    f"{table.origin}, line {lines_before + start + 1}: it has "
                    f"{counted(len(row), 'cell')}, "
                    f"where the other lines have {width}."
                ) from None
        raise InputError(f"{table.origin} cannot be read as a table: {error}") from None
    return [_narrowed(arrow.column(column)) for column in parsed.columns]


def _narrowed(column: Column) -> Column:
    """Small counts, such as pixels, take an eighth of the memory as bytes."""
    if isinstance(column, Coded) or column.dtype.kind != "i":
        return column
    return column.astype(np.uint8) if 0 <= np.bitwise_or.reduce(column) < 256 else column


def _trimmed(table: Table, header: list[str] | None) -> Table:
    """Without the empty columns that a spreadsheet leaves around its data."""

    def blank(column: Column) -> Any:
        if not isinstance(column, Coded):
            return np.isnan(column)
        return column.mapped([not str(level).strip() for level in column.levels], True, bool)

    for position in (-1, 0):
        headings = list(header or [""] * len(table.names))
        while len(table.names) > 1 and not headings.pop(position):
            if not blank(table.cells[position]).all() or (not header and table.rows < 20):
                break
            table.notes.append(f"Left out an empty column at the edge of {table.origin}.")
            del table.names[position], table.cells[position]
    if not header:
        table.names = position_names(len(table.names))
    return table
