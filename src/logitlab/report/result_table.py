"""`ResultTable`, which users know as `ll.Table`: any result that is a few named columns."""

import functools
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from logitlab import files
from logitlab.arrays import Array
from logitlab.errors import listing
from logitlab.report import exports
from logitlab.report.document import Document, Element, TextTable

_MOST_PRINTED = 200
Path = str | os.PathLike[str] | None


class Deferred(NamedTuple):
    """A column that is held as codes. A million Python objects are made only if they are wanted."""

    length: int
    decode: Callable[[Any], Array]  # It makes a new array, of a slice or of some positions.


class ResultTable(Document):
    """`table["name"]` is an array. It prints, shows in a notebook, and converts to other forms."""

    _words = 1  # how many of the first columns are set to the left

    def __init__(
        self,
        columns: Mapping[str, Any],
        heading: str = "",
        note: str = "",
        hidden: Array | None = None,
        printed: Mapping[str, Any] = {},
    ) -> None:
        """The `hidden` rows could identify a person, so they are not printed.

        `printed` has a shorter or more discreet form of some columns, for print.
        """
        self._columns = {name: _deferred(values) for name, values in columns.items()}
        self._printed = {name: _deferred(values) for name, values in printed.items()}
        self._heading, self._note, self._hidden = heading, note, hidden

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    def __len__(self) -> int:
        return next(iter(self._columns.values())).length

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __getitem__(self, name: str) -> Array:
        if name not in self._columns:
            raise KeyError(f"There is no column {name!r}. There are {listing(self._columns)}.")
        return self._columns[name].decode(slice(None))

    def to_dict(self) -> dict[str, list[Any]]:
        return {name: self[name].tolist() for name in self._columns}

    def to_frame(self) -> Any:
        """A pandas DataFrame."""
        import pandas

        return pandas.DataFrame({name: self[name] for name in self._columns})

    def to_csv(self, path: Path = None) -> str:
        """All rows, in full precision. Given a `path`, it writes them too."""
        return files.written(exports.as_csv(self.to_dict()), path)

    def to_markdown(self, path: Path = None) -> str:
        return files.written(exports.as_markdown(self._elements(len(self))), path)

    def to_latex(self, path: Path = None) -> str:
        return files.written(exports.as_latex(self._elements(len(self))), path)

    def _elements(self, most: int = _MOST_PRINTED) -> list[Element]:
        shown = np.arange(len(self)) if self._hidden is None else np.flatnonzero(~self._hidden)
        columns = (self._columns | self._printed).values()
        cells = (list(map(_cell, one.decode(shown[:most]).tolist())) for one in columns)
        left_out = len(self) - len(shown[:most])
        more = (
            f"{left_out:,} more rows are not shown."
            if left_out > 1
            else "1 more row is not shown." * left_out
        )
        table = TextTable(self.columns, list(zip(*cells, strict=True)), more, self._words)
        return [element for element in (self._heading, table, self._note) if element]


def _deferred(values: Any) -> Deferred:
    if isinstance(values, Deferred):
        return values
    return Deferred(len(values), functools.partial(_copy_of, np.asarray(values)))


def _copy_of(values: Array, rows: Any) -> Array:
    return values[rows].copy()


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if value != value:
        return ""
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value + 0.0:.5g}"
