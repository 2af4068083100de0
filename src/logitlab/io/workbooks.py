"""Excel and OpenDocument workbooks. A sheet is laid out like a CSV file, but has typed cells."""

import datetime
import io
import os
import zipfile
from typing import Any

import numpy as np
from python_calamine import CalamineWorkbook, CellError

from logitlab.errors import InputError, NoRowsError, listing
from logitlab.io import layout
from logitlab.io.file import File, Hints, require_memory, unpacked_size
from logitlab.table import cells, labels
from logitlab.table.table import Coded, Column, Table

_HEAD_ROWS = 200


def read(content: bytes, file: File, hints: Hints) -> Table:
    if zipfile.is_zipfile(packed := io.BytesIO(content)):
        require_memory(2.0 * unpacked_size(zipfile.ZipFile(packed)), file)
    book, origin = CalamineWorkbook.from_filelike(io.BytesIO(content)), os.fspath(file.path)
    sheet = _chosen_sheet(book, file, hints)
    require_memory(40.0 * sheet.height * sheet.width, file)
    rows, top = sheet.to_python(preserve_errors=True), sheet.start[0]
    head = [
        layout.Line(top + at, [str(_plain(cell)) for cell in row])
        for at, row in enumerate(rows[:_HEAD_ROWS])
    ]
    found = layout.find(head, hints.expected, file.header)
    if not found.body:
        raise NoRowsError(f"{origin} has no rows of data.")
    table, first = found.empty_table(origin), found.body[0].start
    table.cells = [_column(values) for values in zip(*rows[first - top :], strict=True)]
    table.line_of = lambda row: first + row + 1
    texts = (level for one in table.cells if isinstance(one, Coded) for level in one.levels[:1_000])
    marked = [text for text in texts if isinstance(text, str) and cells.is_number(text)]
    usual = hints.inputs.decimal if hints.inputs else None
    table.decimal = file.decimal or layout.decimal_mark(marked, "\t", origin, usual)
    if len(book.sheet_names) > 1:
        table.notes.append(f"Read the sheet {sheet.name!r} of {listing(book.sheet_names)}.")
    found.trim(table)
    return table


def _chosen_sheet(book: Any, file: File, hints: Hints) -> Any:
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

    return max(sheets, key=names_found)


def _plain(cell: Any) -> Any:
    """A cell's value: whole floats as integers, and an error as the text that the sheet shows."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    if isinstance(cell, CellError):
        return cell.value
    return str(cell) if isinstance(cell, datetime.time) else cell


def _column(values: tuple[Any, ...]) -> Column:
    plain = list(map(_plain, values))
    if set(map(type, plain)) <= {int, float}:
        return np.array(plain)
    return labels.from_objects(plain, "the sheet")
