"""Rows with named columns, whatever they were read from."""

import difflib
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from logitlab import limits
from logitlab.arrays import Array, Floats, Indices
from logitlab.errors import InputError, listing
from logitlab.table import cells


@dataclass(frozen=True)
class Coded:
    """A column as codes into its distinct values. Code -1 is a missing value."""

    codes: Array
    levels: list[Any]
    declared: bool = False  # whether its type says that it is a category
    ordered: bool = False  # whether its type puts the levels in this order

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Indices | slice) -> Coded:
        return Coded(self.codes[rows], self.levels, self.declared, self.ordered)

    def counts(self) -> Indices:
        return self.sums(None)

    def sums(self, weights: Array | None) -> Array:
        """The total weight of each level. None counts its rows."""
        return np.bincount(self.codes + 1, weights, len(self.levels) + 1)[1:]

    def mapped(self, values: Sequence[Any] | Array, missing: Any, dtype: Any) -> Array:
        """Each row's entry in `values`, which has one for each level."""
        lookup = np.empty(len(values) + 1, dtype)
        lookup[:-1], lookup[-1] = values, missing
        return lookup.take(self.codes)


type Column = Array | Coded


def position_names(count: int) -> list[str]:
    limits.require_columns(count)
    return list(_position_names(count))


@functools.lru_cache(2)  # 200,000 names take as long as several passes over a sparse matrix
def _position_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{position}" for position in range(1, count + 1))


@dataclass
class Table:
    """`cells` is one matrix, or a list of columns in which a missing number is NaN."""

    names: list[str]
    cells: Any
    has_header: bool
    origin: str = ""  # the file's name, if it is from one
    decimal: str = "."
    notes: list[str] = field(default_factory=list)
    line_of: Callable[[int], int] | None = None  # where a row is in the file
    dated: set[str] = field(default_factory=set)  # columns that hold days since 1970
    is_text: bool = False  # whether its cells were typed, and so have no types of their own
    na_is_blank: bool = False  # whether its numbers show that it spells a blank as NA
    is_part: bool = False  # whether it is one of several that make up the data
    rows_before: int = 0  # in its file
    own_target: Column | None = None  # labels that are in the file but are no column
    kept: Indices | None = None  # the rows' first positions, if some were left out
    index: Any = None  # the row labels of a pandas frame

    @property
    def is_matrix(self) -> bool:
        return not isinstance(self.cells, list)

    @property
    def is_sparse(self) -> bool:
        return self.is_matrix and not isinstance(self.cells, np.ndarray)

    @property
    def is_array(self) -> bool:
        return self.is_matrix and not self.origin

    @property
    def rows(self) -> int:
        return int(self.cells.shape[0]) if self.is_matrix else len(self.cells[0])

    @property
    def positions(self) -> Indices:
        """Where each row was, before any were left out."""
        return np.arange(self.rows) if self.kept is None else self.kept

    def take(self, rows: Indices) -> Table:
        chosen = self.cells[rows] if self.is_matrix else [column[rows] for column in self.cells]
        own = None if self.own_target is None else self.own_target[rows]
        kept = rows if self.kept is None else self.kept[rows]
        return replace(self, cells=chosen, own_target=own, kept=kept)

    def column(self, position: int) -> Column:
        if self.is_sparse:
            return self.cells[:, [position]].toarray().ravel()
        return self.cells[:, position] if self.is_matrix else self.cells[position]

    def has(self, name: str) -> bool:
        return self.search([name]) != [None]

    def require_aligned(self, given: Any, role: str) -> None:
        """Rows pair by position. pandas pairs them by label, so the two ways must not disagree."""
        ours, theirs = self.index, row_labels(given)
        if ours is None or theirs is None or len(ours) != len(theirs) or ours.equals(theirs):
            return
        if ours.nlevels == theirs.nlevels and theirs.isin(ours).all():
            raise misaligned(role)

    def place(self, position: int | None = None, row: int | None = None) -> str:
        """Words that lead the user to a column, a row or a cell."""
        parts = [self.origin] if self.origin else []
        if position is not None:
            index = f" (index {position})" if self.is_array else ""
            parts.append(f"column {self.names[position]!r}{index}")
        if row is not None:
            row = int(row if self.kept is None else self.kept[row])
            line = f" (line {self.line_of(row)})" if self.line_of else ""
            counted = f"row {self.rows_before + row + 1}{line}"
            parts.append(counted if self.origin else f"row index {row}")
        return ", ".join(parts) or "the data"

    def refuse(self, rows: Array, position: int | None, fault: str) -> None:
        """Name the first of the marked `rows`, if there is one."""
        if rows.any():
            raise InputError(f"{self.place(position, int(rows.argmax()))}: {fault}.")

    def search(self, names: Iterable[str]) -> list[int | None]:
        """Where each column is: by its exact name, or else whatever its spacing and case."""
        exact = {name: position for position, name in enumerate(self.names)}
        wanted = list(names)
        loose: dict[str, int | None] = {}
        numbered = not self.has_header and len(self.names) > 100_000  # too many to be worth folding
        if not numbered and not all(name in exact for name in wanted):
            for name in exact.keys() - set(wanted):
                key = cells.folded(name)
                loose[key] = None if key in loose else exact[name]
        return [exact[name] if name in exact else loose.get(cells.folded(name)) for name in wanted]

    def find(self, name: object, role: str) -> int:
        """The position of a column that the user named. An index, `first` and `last` work too."""
        (position,) = self.search([str(name)])
        if position is None and isinstance(name, int | np.integer) and 0 <= name < len(self.names):
            position = int(name)
        if position is None:
            position = {"first": 0, "last": len(self.names) - 1}.get(str(name))
        if position is None:
            close = difflib.get_close_matches(str(name), self.names[:5000], 1)
            hint = f"Did you mean {close[0]!r}?" if close else f"It has {listing(self.names)}."
            raise InputError(f"{self.place()} has no column {name!r} for {role}. {hint}")
        return position

    def parsed(self, column: Coded) -> list[float | None]:
        """Each level as a number: NaN if it is blank, None if it is something else."""

        def number(level: Any) -> float | None:
            if isinstance(level, str):
                return cells.number(level, self.decimal)
            return float(level) if hasattr(level, "__float__") else None

        return list(map(number, column.levels))

    def numbers(self, position: int) -> Array:
        """A column that must hold numbers."""
        column = self.column(position)
        if not isinstance(column, Coded):
            return column
        return self.converted(position, column, self.parsed(column), "number")

    def converted(
        self, position: int, column: Coded, values: list[float | None], kind: str
    ) -> Array:
        """Each row's entry in `values`, which has None for a level that is not of this kind."""
        stray = np.flatnonzero(column.mapped([value is None for value in values], False, bool))
        if len(stray):
            word = column.levels[column.codes[stray[0]]]
            others = f", nor are {len(stray) - 1:,} more of its cells" * (len(stray) > 1)
            raise InputError(
                f"{self.place(position, stray[0])}: {listing([word])} is not a {kind}{others}. "
                "Correct it, list it in na_values, or name the column in categorical."
            )
        return column.mapped([np.nan if one is None else one for one in values], np.nan, float)

    def matrix(self, positions: Sequence[int]) -> Array:
        """These columns as one matrix, without a copy if they already are one."""
        if not self.is_matrix:
            return side_by_side([self.numbers(position) for position in positions], self.rows)
        if positions == range(len(self.names)):
            return self.cells
        if positions and list(positions) == list(range(positions[0], positions[-1] + 1)):
            return self.cells[:, positions[0] : positions[-1] + 1]
        return self.cells[:, positions]


def misaligned(role: str) -> InputError:
    return InputError(
        f"The index of {role} has the data's labels in another order. To pair the rows by "
        "label, take its .loc[data.index]; to pair them by position, take its .to_numpy()."
    )


def row_labels(data: Any) -> Any:
    """The index of a pandas frame or series, and otherwise None."""
    return data.index if hasattr(data, "iloc") and hasattr(data, "to_numpy") else None


def side_by_side(columns: list[Array], rows: int) -> Array:
    """The columns as one matrix, which is a view if they are columns of one array already."""
    if not columns:
        return np.empty((rows, 0))
    # The kernels read booleans as bytes.
    columns = [one.view(np.uint8) if one.dtype == bool else one for one in columns]
    first = columns[0]
    addresses = np.array([column.__array_interface__["data"][0] for column in columns])
    step = int(addresses[-1] - addresses[0]) // max(1, len(columns) - 1)
    layouts = {(id(_owner(column)), column.dtype, column.strides) for column in columns}
    if len(layouts) == 1 and (np.diff(addresses) == step).all():
        # They are evenly spaced views of one array, as in a pandas frame of one type.
        shape, strides = (rows, len(columns)), (first.strides[0], step)
        return np.lib.stride_tricks.as_strided(first, shape, strides, writeable=False)
    return np.stack(columns).T


def _owner(array: Array) -> Array:
    return _owner(array.base) if isinstance(array.base, np.ndarray) else array


def first_nonfinite(values: Floats) -> tuple[int, ...] | None:
    bad = ~np.isfinite(values)
    return tuple(map(int, np.unravel_index(bad.argmax(), bad.shape))) if bad.any() else None
