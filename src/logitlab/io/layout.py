"""Where the table is in a file's first lines: its separator, title, header and decimal mark.

No line that could be data is ever skipped: it is read as data, or the file is refused.
"""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from logitlab import limits
from logitlab.errors import InputError
from logitlab.table import cells
from logitlab.table.table import Coded, Column, Table, position_names

_SEPARATORS = "\t;|, "  # on a tie the earlier wins: commas and spaces also occur inside cells
_SAMPLE_COLUMNS = 200
_MOST_TITLES = 20
_LEAST_EMPTY_ROWS = 20  # In fewer, and without a header, a column may be empty by chance.
# To the wrong separator a quoted cell is not quoted, so each of its lines would count as a row.
_QUOTED_LINES = re.compile(r'"(?<![^\t;|, \r\n]")(?:[^"]++|"")*+(?:"(?![^\t;|, \r\n])|\Z)')


class Line(NamedTuple):
    start: int  # how many lines come before it
    cells: list[str]


def records(text: str, separator: str) -> Iterator[Line]:
    """The lines that are not blank, split into cells."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE))
    lines = io.StringIO(text, newline="")
    if separator == " ":
        reader = csv.reader(map(str.strip, lines), delimiter=" ", skipinitialspace=True)
    else:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 0
    try:
        for row in reader:
            if len(row) > 1 or "".join(row).strip():
                yield Line(start, row)
            start = reader.line_num
    except csv.Error:  # a cell too long to be worth sampling
        return


def usual_width(rows: list[Line]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it. Later rows win a tie."""
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0] if rows else (0, 0)


def separator(head: str) -> str:
    """The separator that gives the most lines of one width, and then the most numbers."""
    head = _QUOTED_LINES.sub(lambda cell: '""' if re.search("[\r\n]", cell[0]) else cell[0], head)

    def score(candidate: str) -> tuple[int, float]:
        rows = list(records(head, candidate))
        width, agreeing = usual_width(rows)
        sample = [cell for row in rows[-5:] for cell in row.cells[:_SAMPLE_COLUMNS]]
        numeric = sum(map(cells.is_number, sample)) / max(1, len(sample))
        if width < 2 or 2 * agreeing < len(rows) - 6:
            return 0, 0.0
        return agreeing, numeric

    scores = {candidate: score(candidate) for candidate in _SEPARATORS if candidate in head}
    best = max(scores, key=scores.__getitem__, default=",")
    if best == " " and scores[best][1] < 1:
        # Words have spaces in them, so another separator that fits most lines comes first.
        half = scores[" "][0] / 2
        others = [other for other in scores if other != " " and scores[other][0] > half]
        best = max(others, key=scores.__getitem__, default=best)
    return best if scores.get(best, (0,))[0] else "\x1f"  # a single column


class Layout(NamedTuple):
    titles: list[Line]
    header: list[str] | None
    body: list[Line]

    def empty_table(self, origin: str) -> Table:
        """A table with its names and notes, whose cells the reader then fills in."""
        defaults = position_names(len(self.header) if self.header else usual_width(self.body)[0])
        if self.header and "row" not in self.header:
            defaults[0] = "row"  # what pandas and R leave without a heading
        pairs = zip(self.header or defaults, defaults, strict=True)
        table = Table([name or default for name, default in pairs], [], self.header is not None)
        table.origin, table.is_text = origin, True
        for title in self.titles:
            table.notes.append(f"Skipped line {title.start + 1} of {origin}, a title.")
        below = [row.cells for row in self.body if len(row.cells) == len(defaults)]
        numeric = _numeric_columns(below) if any("NA" in row for row in below) else ()
        table.na_is_blank = any(row[at] == "NA" for at in numeric for row in below)
        return table

    def trim(self, table: Table, most: Counter[int] | None = None) -> Counter[int]:
        """Remove the empty columns that a spreadsheet leaves around its data.

        It returns how many went at each edge, 0 or -1. A later chunk of a file is given the first
        one's counts as `most`, since a column that is empty only there belongs to the data.
        """

        def blank(column: Column) -> Any:
            if not isinstance(column, Coded):
                return np.isnan(column)
            return column.mapped([not str(level).strip() for level in column.levels], True, bool)

        removed = Counter[int]()
        if most is None and not self.header and table.rows < _LEAST_EMPTY_ROWS:
            most = Counter[int]()
        for position in (-1, 0):
            headings = list(self.header or [""] * len(table.names))
            while len(table.names) > 1 and not headings.pop(position):
                is_enough = most is not None and removed[position] == most[position]
                if is_enough or not blank(table.cells[position]).all():
                    break
                removed[position] += 1
                table.notes.append(f"Left out an empty column at the edge of {table.origin}.")
                del table.names[position], table.cells[position]
        if not self.header:
            table.names = position_names(len(table.names))
        return removed


def find(rows: list[Line], expected: Collection[str], header: bool | None) -> Layout:
    """Split the first rows into titles, a header and data. `expected` names mark the header."""
    filled = [row for row in rows if any(map(str.strip, row.cells))]
    width, _ = usual_width(filled)
    wanted = {cells.folded(name) for name in expected} - {"first", "last"}  # those are places
    first = 0
    while first < len(filled) - 1 and _is_title(filled[first].cells, filled[first + 1 :], width):
        first += 1
    if header is not False and first < len(filled):
        first += _lines_above_names([row.cells for row in filled[first:]], wanted, width)
    if not filled:
        return Layout([], None, [])
    top = filled[first]
    below = [row.cells for row in filled[first + 1 :] if len(row.cells) == width]
    names = [cell.strip() for cell in top.cells]
    names[0] = names[0].removeprefix("# ")  # as numpy.savetxt writes it
    if len(names) == width - 1 and not any(map(cells.is_number, names)):
        # Either each row ends in a separator, or these are R's row names, which have no heading.
        names.insert(0 if any(row[-1].strip() for row in below) else width, "")
    if header is None:
        named = any(cells.folded(name) in wanted for name in names if not cells.is_number(name))
        header = len(names) == width and (named or _is_header(names, below))
    body = [row for row in rows if row.start >= top.start + header]
    return Layout(filled[:first], names if header else None, body)


def _lines_above_names(lines: list[list[str]], wanted: set[str], width: int) -> int:
    """How many lines of full width, such as the columns' numbers, come before the header."""
    top = [cell.strip() for cell in lines[0]]
    if any(cells.folded(cell) in wanted for cell in top):
        return 0
    rows = [line for line in lines if len(line) == width]
    numbered = any(top == [str(at + start) for at in range(width)] for start in (0, 1))
    for count, line in enumerate(lines[1:_MOST_TITLES], 1):
        below = rows[count + 1 :]
        named = len(line) == width and any(
            cells.folded(cell) in wanted
            and not cells.is_number(cell)
            and all(row[at] != cell for row in below)  # a level may be spelled as a name is
            for at, cell in enumerate(line)
        )
        if named and not any(map(cells.is_number, line)):
            return count
        if numbered and count == 1 and below and _is_header(line, below, surely=True):
            return count
    return 0


def _is_title(line: list[str], below: list[Line], width: int) -> bool:
    words = [cell for cell in line if cell.strip()]
    if width == 1 or (words and cells.is_number(words[0])):
        return False
    following = [row.cells for row in below if len(row.cells) == width]
    header_follows = len(following) > 1 and _is_header(following[0], following[1:], surely=True)
    if header_follows:
        return len(line) != width or len(words) < width or line[0].startswith("#")
    if len(line) == width:
        return len(words) == 1 and width > 2 and _numeric_columns(following) >= {0}
    numbers = any(map(cells.is_number, words))
    return len(words) == 1 or line[0].startswith("#") or (not numbers and len(line) != width - 1)


def _numeric_columns(rows: list[list[str]]) -> set[int]:
    columns = list(zip(*(row[:_SAMPLE_COLUMNS] for row in rows[:30]), strict=True))
    present = ([cell for cell in column if not cells.is_missing(cell)] for column in columns)
    return {
        position
        for position, column in enumerate(present)
        if column and sum(map(cells.is_number, column)) >= 0.8 * len(column)
    }


def _is_header(line: list[str], below: list[list[str]], surely: bool = False) -> bool:
    """Whether a line is the header of the rows below. `surely` demands words above numbers."""
    if not below:
        return not any(map(cells.is_number, line))
    numeric = _numeric_columns(below)
    over_numbers = [line[position].strip() for position in sorted(numeric)]
    numbers = [cell for cell in over_numbers if cells.is_number(cell)]
    words = [cell for cell in over_numbers if cells.number(cell) is None and cell not in numbers]
    if len(words) > len(numbers) or surely:
        return len(words) > len(numbers)
    of_text = [at for at in range(len(line)) if at not in numeric]
    repeats = any(row[at].strip() == line[at].strip() for row in below for at in of_text)
    if not numbers:
        return not numeric and not repeats and len(set(line)) == len(line)
    # pandas heads unnamed columns 0, 1, 2, and people head them with years.
    if not all(number.isdecimal() and len(number) < 20 for number in numbers):
        return False
    counting = all(int(b) - int(a) == 1 for a, b in itertools.pairwise(numbers))
    fractions = all(not row[min(numeric)].strip().isdecimal() for row in below)
    # A row of data may count up by chance. That is less likely beside words, or above fractions.
    least = 3 if fractions else 6
    return counting and len(numbers) >= (2 if words else least) and not repeats


# What can be a number only with this decimal mark, and never with it between thousands.
_ONLY_AS_DECIMAL = {
    ",": re.compile(r",(?:\d{1,2}|\d{4,})(?!\d)|(?<![\d.])0,\d|\d{4},\d|\.\d{3},\d"),
    ".": re.compile(r"\.(?:\d{1,2}|\d{4,})(?!\d)|(?<![\d,])0\.\d|\d{4}\.\d|,\d{3}[.,]\d"),
}


def decimal_mark(marked: list[str], separator: str, origin: str, usual: str | None) -> str:
    """Which mark the numbers use. 1,234 alone could be either, and is not guessed.

    `usual` is the mark of the file that a model was trained on.
    """
    votes = {
        mark: len(list(filter(only.search, marked))) for mark, only in _ONLY_AS_DECIMAL.items()
    }
    if any(votes.values()):
        return "," if votes[","] > votes["."] else "."
    if usual == "," and separator != ",":
        return usual
    with_comma = next((cell for cell in marked if "," in cell), None)
    if with_comma and separator != ",":
        raise InputError(
            f"{origin}: the comma in {with_comma.strip()!r} could be a decimal mark or separate "
            "thousands. Set decimal to ',' or '.'."
        )
    return "."
