"""Lines of a file that are no data, and would pass for one more class: headings and totals."""

import itertools
import re

import numpy as np

from logitlab.arrays import Indices
from logitlab.table import cells, levels
from logitlab.table.table import Coded, Table

_TOTAL = re.compile(r"(.* )?(sub-?)?(totals?|sum|summe|gesamt)( .*|:)?")
_OTHER_SUMMARY = re.compile(r"(mean|average|median|count|all):?")
_EDGE = 3  # rows at each end
_LEAST_ROWS = 3  # of a class that is clearly one
_MOST_SHARE = 0.1  # of the rows, that one stray label may have
_MOST_LABELS = 100  # that are rare. With more, rare classes are usual here
_MOST_COLUMNS = 50


def find(table: Table, position: int, target: Coded) -> list[int]:
    """All rows of the rare labels whose every row is out of place."""
    spellings = levels.tidied(target, target.counts())[0]
    counts = spellings.counts()
    rare = np.flatnonzero((counts > 0) & (counts <= _MOST_SHARE * table.rows))
    if len(rare) > _MOST_LABELS or counts.max(initial=0) < _LEAST_ROWS:
        return []
    lines, strays = _Lines(table, position, spellings), []
    for code in rare:
        # The first row settles nearly every real class, which spares finding its others.
        if lines.is_stray(int((spellings.codes == code).argmax())):
            rows = np.flatnonzero(spellings.codes == code).tolist()
            strays += rows if all(map(lines.is_stray, rows[:_MOST_LABELS])) else []
    return sorted(strays)


class _Lines:
    """Judges whether one row is a heading or a total."""

    def __init__(self, table: Table, position: int, target: Coded) -> None:
        others = [at for at in range(min(len(table.names), _MOST_COLUMNS)) if at != position]
        columns = {table.names[at]: table.cells[at] for at in others}
        self._texts = {name: one for name, one in columns.items() if isinstance(one, Coded)}
        self._all_text, self._name = len(self._texts) == len(others), table.names[position]
        self._target, self._counts = target, target.counts()
        self._labelled: Indices = np.flatnonzero(target.codes >= 0)

    def is_stray(self, row: int) -> bool:
        label, count = _text(self._target, row), self._counts[self._target.codes[row]]
        filled = {name: text for name, one in self._texts.items() if (text := _text(one, row))}
        if any(_TOTAL.fullmatch(cells.folded(text)) for text in filled.values() if len(text) < 30):
            return cells.is_number(label)  # a total is a number, whatever a product is called
        if count <= _MOST_LABELS and self._is_sum_of_earlier_rows(row):
            return True
        if row in self._labelled[-_EDGE:] and count == 1:
            words = map(cells.folded, [label, *filled.values()])
            summary = any(_OTHER_SUMMARY.fullmatch(one) or _TOTAL.fullmatch(one) for one in words)
            return summary or self._dwarfs_the_others(row)
        if not (filled and self._all_text) or any(map(cells.is_number, filled.values())):
            return False
        if label == self._name and all(name == text for name, text in filled.items()):
            return True  # files that were joined repeat their header
        columns = [self._texts[name] for name in filled]
        if any(_is_among_numbers(column, row) for column in columns):
            return True
        unique = all(np.count_nonzero(one.codes == one.codes[row]) == 1 for one in columns)
        wordy = any(" " in text or "?" in text for text in [label, *filled.values()])
        is_near_top = count == 1 and row in self._labelled[:_EDGE]
        return bool(is_near_top and unique and wordy and any(map(_is_uniform, columns)))

    def _is_sum_of_earlier_rows(self, row: int) -> bool:
        """Whether the label is the sum of the 0s and 1s above it, back to any other label."""
        values = [cells.number(str(level)) for level in self._target.levels]
        own = values[self._target.codes[row]]
        if own is None or not own > _LEAST_ROWS:
            return False
        numbers = [-1 if one is None else one for one in values]
        earlier = self._target[:row].mapped(numbers, 0, float)
        start = np.flatnonzero((earlier != 0) & (earlier != 1)).max(initial=-1) + 1
        return bool(earlier[start:].sum() == own)

    def _dwarfs_the_others(self, row: int) -> bool:
        """Whether the label is a number far above the usual ones, as their sum would be."""
        usual = itertools.compress(self._target.levels, self._counts >= _LEAST_ROWS)
        own, *sizes = (cells.number(str(one)) for one in [_text(self._target, row), *usual])
        if own is None or None in sizes:
            return False
        return own > 4 * max(abs(one or 0) for one in sizes)


def _text(column: Coded, row: int) -> str:
    return str(column.levels[code]).strip() if (code := column.codes[row]) >= 0 else ""


def _is_among_numbers(column: Coded, row: int) -> bool:
    """Whether the cell is a word in a column that is otherwise numbers."""
    others = column.codes[:: 1 + len(column) // 200]
    words = [cells.number(str(column.levels[code])) is None for code in others[others >= 0]]
    return cells.number(_text(column, row)) is None and sum(words) <= _MOST_SHARE * len(words)


def _is_uniform(column: Coded) -> bool:
    """Whether few of its values occur once, so that one stands out."""
    return bool(np.count_nonzero(column.counts() == 1) <= _EDGE)
