"""`ResultTable`, which users know as `ll.Table`: any result that is a few named columns."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from logitlab import files
from logitlab.arrays import Array
from logitlab.errors import listing
from logitlab.report import exports
from logitlab.report.document import Document, Element, TextTable

_MOST_PRINTED = 200
Path = str | os.PathLike[str] | None


class ResultTable(Document):
    """`table["name"]` is an array. It prints, shows in a notebook, and converts to other forms."""

    def __init__(
        self,
        columns: Mapping[str, Any],
        heading: str = "",
        note: str = "",
        hidden: Array | None = None,
    ) -> None:
        """The `hidden` rows could identify a person, so they are not printed."""
        self._columns = {name: np.asarray(values) for name, values in columns.items()}
        self._heading, self._note, self._hidden = heading, note, hidden

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    def __len__(self) -> int:
        return len(next(iter(self._columns.values())))

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __getitem__(self, name: str) -> Array:
        if name not in self._columns:
            raise KeyError(f"There is no column {name!r}. There are {listing(self._columns)}.")
        return self._columns[name].copy()

    def to_dict(self) -> dict[str, list[Any]]:
        return {name: values.tolist() for name, values in self._columns.items()}

    def to_frame(self) -> Any:
        """A pandas DataFrame."""
        import pandas

        return pandas.DataFrame(self._columns)

    def to_csv(self, path: Path = None) -> str:
        """All rows, in full precision. Given a `path`, it writes them too."""
        return files.written(exports.as_csv(self.to_dict()), path)

    def to_markdown(self, path: Path = None) -> str:
        return files.written(exports.as_markdown(self._elements(len(self))), path)

    def to_latex(self, path: Path = None) -> str:
        return files.written(exports.as_latex(self._elements(len(self))), path)

    def _elements(self, most: int = _MOST_PRINTED) -> list[Element]:
        shown = np.arange(len(self)) if self._hidden is None else np.flatnonzero(~self._hidden)
        cells = (
            list(map(_cell, values[shown[:most]].tolist())) for values in self._columns.values()
        )
        more = f"{len(self) - len(shown[:most]):,} more rows are not shown." * (
            len(shown[:most]) < len(self)
        )
        table = TextTable(self.columns, list(zip(*cells, strict=True)), more)
        return [element for element in (self._heading, table, self._note) if element]


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if value != value:
        return ""
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value + 0.0:.5g}"
