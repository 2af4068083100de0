"""Lines of a file that are no data, and would pass for one more class: headings and totals."""

import re

import numpy as np

from logitlab.data import cells
from logitlab.data.table import Coded, Table

_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|mean|average|median|count|all):?")
_EDGE = 3  # rows at each end
_LEAST_ROWS = 3  # of a class that is clearly one
_MOST_COLUMNS = 50


def find(table: Table, position: int, target: Coded) -> list[int]:
    """Rows whose labels are theirs alone, and whose other cells are out of place too."""
    columns = [
        table.cells[at] for at in range(min(len(table.names), _MOST_COLUMNS)) if at != position
    ]
    counts, name = target.counts(), table.names[position]
    if table.has_header and name in target.levels:  # files that were joined repeat their header
        again = np.flatnonzero(target.codes == target.levels.index(name)).tolist()
        if again and all(
            isinstance(one, Coded)
            and {one.levels[code] for code in one.codes[again]} <= {*table.names, ""}
            for one in columns
        ):
            return again * bool(columns)
    if not 0 < np.count_nonzero(counts == 1) <= 2 * _EDGE or counts.max() < _LEAST_ROWS:
        return []
    labelled = np.flatnonzero(target.codes >= 0)
    ends = sorted({*labelled[:_EDGE].tolist(), *labelled[-_EDGE:].tolist()})
    lone = [row for row in ends if counts[target.codes[row]] == 1]
    if len(lone) < np.count_nonzero((counts > 0) & (counts < _LEAST_ROWS)):
        return []  # rare classes are usual here
    texts = [column for column in columns if isinstance(column, Coded)]
    return [
        row
        for row in lone
        if _is_summary(target, row)
        or _is_sum(target, row, lone)
        or any(_is_summary(column, row) for column in texts)
        or (
            texts
            and all(_is_alone(column, row) for column in texts)
            and any(map(_is_uniform, texts))
        )
    ]


def _is_summary(column: Coded, row: int) -> bool:
    word = cells.folded(str(column.levels[column.codes[row]]))
    return _is_alone(column, row) and _SUMMARY.fullmatch(word) is not None


def _is_sum(target: Coded, row: int, lone: list[int]) -> bool:
    values = [cells.number(str(level)) for level in target.levels]
    numbers = target.mapped([np.nan if one is None else one for one in values], 0, float)
    return row > _EDGE and bool(_LEAST_ROWS < numbers[row] == np.delete(numbers, lone).sum())


def _is_alone(column: Coded, row: int) -> bool:
    """Whether the cell is a word that no other row has."""
    code = column.codes[row]
    word = code >= 0 and cells.number(str(column.levels[code])) is None
    return bool(word and np.count_nonzero(column.codes == code) == 1)


def _is_uniform(column: Coded) -> bool:
    """Whether it has few words that occur once, so that one stands out."""
    once = np.flatnonzero(column.counts() == 1)[: 100 * _EDGE]
    return sum(not cells.is_number(str(column.levels[code])) for code in once) <= _EDGE
