"""One input column of a table: what kind it is, and how it is read as that kind."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from logitlab import limits
from logitlab.arrays import Array, Indices
from logitlab.errors import InputError, counted, listing
from logitlab.table import cells, dates, extremes, labels, levels, measurements
from logitlab.table.table import Coded, Column, Table

Kind = Literal["number", "boolean", "date", "category", "text"]

IS_MISSING = "the value is missing (NaN)"
FREE_TEXT = "free text"
_LEAST_NUMERIC_SHARE = 0.95  # of the filled cells, from which the others are errors and no levels
RARE_ROWS = 5  # below which a level is not named in a table or on a page
_LAST_DAY = 1e8  # since 1970, that can be written as a date
_PLAIN = re.compile(r"\s*([-+]?\d*\.?\d*([eE][-+]?\d+)?|\d{4}-\d\d-\d\d([ T].*)?)\s*")
_PADDED_CODE = re.compile(r"\s*0\d+\s*")
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|index|idx|key|uuid|row)|unnamed: 0|row.?(num.*|no|names?)|no\.?|#"
    r"|__\w*index\w*__)|.*[a-z]I[dD]"
)
_SUBJECT = (
    "patient|subject|subj|participant|respondent|person|individual|customer|cust|client|user|"
    "member|student|employee|household|account|animal|child|pupil|usubj"
)
PERSON_NAME = re.compile(
    rf"(?i:u?u?id|pid|mrn|ssn|({_SUBJECT})[\W_]?(id|no|nr|num|number|code|key|name)?)"
)
_SUBJECT_ID_NAME = re.compile(r"(?i:.*[\W_]u?u?id|id[\W_].*|(full.?)?name|e.?mail)|.*[a-z]I[dD]")
_CODE_NAME = re.compile(
    r"(?i:(.*[\W_])?(zip|zip5|zip.?code|post(al)?.?code|plz|fips)|.+(?<![\W_]of)[\W_](code|id))|.*[a-z](Code|I[dD])"
)


class Field(NamedTuple):
    """What was learned about one input column. It is saved with the model."""

    kind: Kind
    fill: float = 0.0  # the training mean, for a blank number
    had_blanks: bool = False  # then a blank has a term of its own
    levels: Sequence[str] = ()  # a category's, in order; or the names of a number's codes
    reference: bool = False  # whether the base level has no term
    date_order: str = dates.ISO
    na_values: Sequence[Any] = ()
    span: Sequence[float] = ()  # a number's lowest and highest value in training, codes aside
    codes: Sequence[float] = ()  # values that are treated as blanks, each with a term of its own
    floor: float | None = None  # the limits at which a number is capped
    ceiling: float | None = None
    base: int | None = None  # the level that a formula names as the one to compare with
    rare: Sequence[int] = ()  # the levels with so few rows that naming one may name a person
    not_missing: Sequence[str] = ()  # levels that are spelled as a blank usually is
    unit: str = ""  # the one that a number's cells are written with
    century: int = dates.USUAL_CENTURY  # the first of the hundred years that two digits can mean
    dropped_blanks: bool = False  # whether training rows were left out for a blank here
    dropped_share: float = 0.0  # of the training rows, for drift
    is_formatted: bool = False  # whether its cells were text that a database cannot read, as $5 is
    spellings: Sequence[str] = ()  # those beyond ASCII that were merged, which an export must list

    @property
    def is_numeric(self) -> bool:
        return self.kind not in ("category", "text")

    @property
    def has_limits(self) -> bool:
        """Whether its values are capped. A number with codes always is."""
        return self.floor is not None or self.ceiling is not None

    @property
    def blank_numbers(self) -> list[float]:
        """Those of `na_values` that are numbers."""
        numbers = (cells.number(str(value)) for value in self.na_values)
        return [number for number in numbers if number is not None]

    @property
    def base_level(self) -> int:
        """The level that others are compared with: by default the first that may be named."""
        if self.base is not None or self.reference:
            return self.base or 0
        rare, count = set(self.rare), len(self.levels) + self.had_blanks
        return next((at for at in range(count) if at not in rare), 0)

    @property
    def unlearned(self) -> Field:
        """Only how its cells are read."""
        names = "date_order", "na_values", "not_missing", "unit", "century"
        return Field(self.kind, **{name: getattr(self, name) for name in names})

    def text_of(self, value: float) -> str:
        if self.kind == "date" and abs(value) < _LAST_DAY:
            return str(dates.as_text(np.array([value])).levels[0])
        return levels.as_text(value) if value.is_integer() and abs(value) < 1e15 else f"{value:.7g}"


def read(field: Field, table: Table, position: int) -> Column:
    """The column as numbers with NaN for blanks or, for a category, as codes."""
    column = table.column(position)
    if field.kind == "text":  # A blank is a text without words.
        coded = levels.without_blanks(labels.as_coded(column), field.na_values)
        return Coded(np.where(coded.codes < 0, len(coded.levels), coded.codes), [*coded.levels, ""])
    if field.kind == "category":
        # Files of formats 1 and 2 name such levels by their days since 1970.
        has_days_as_levels = any(map(_is_number, field.levels[:1]))
        is_date = table.names[position] in table.dated and not has_days_as_levels
        coded = dates.as_text(column) if is_date else labels.as_coded(column)
        if (count := len(coded.levels)) > limits.MAX_LEVELS:
            raise InputError(
                f"{table.place(position)} has {count:,} levels; the limit is {limits.MAX_LEVELS:,}."
            )
        return levels.without_blanks(coded, field.na_values, field.not_missing)
    if isinstance(column, Coded):
        column = levels.without_blanks(column, field.na_values)
        if field.kind == "number":
            bare = column.levels
            if field.unit:
                bare = [measurements.without_unit(level, field.unit) for level in bare]
            values = table.parsed(Coded(column.codes, bare))
        elif field.kind == "date":
            # A model that learned no order of day and month takes one that the cells make plain.
            plain = dates.orders(column.levels, None) if field.date_order == dates.ISO else []
            order = plain[0] if len(plain) == 1 else field.date_order
            values = [_days(level, order, field.century) for level in column.levels]
        else:
            values = [cells.truth(levels.as_text(level)) for level in column.levels]
        column = table.converted(position, column, values, field.kind)
    elif field.kind == "date" and table.names[position] not in table.dated:
        coded = labels.as_coded(column)  # a bare number could count days, seconds or anything
        table.converted(position, coded, [None] * len(coded.levels), "date")
    if blank_numbers := field.blank_numbers:
        return np.where(np.isin(column, blank_numbers), np.nan, column)
    return column


def _days(level: Any, order: str, century: int) -> float | None:
    return math.nan if cells.is_blank_number(level) else dates.days(level, order, century)


def without_extremes(field: Field, column: Array) -> tuple[Array, Indices]:
    """The values capped and with NaN for their codes; and each row's code, or -1."""
    numbers = extremes.code_numbers(column, field.codes)
    values = extremes.capped(column, field.floor, field.ceiling)
    if field.codes:
        values = np.where(numbers < 0, values, np.nan)
    return values, numbers


def pooling_rare(named: list[str], levels: int) -> str:
    """A list of a column's `levels` for a message. Those not `named` are only counted."""
    rare = levels - len(named)
    return listing([*named, counted(rare, "rare level")] if rare else named, quoted=False)


def span_of(values: Array) -> list[float]:
    """The lowest and the highest, or nothing if all are blank."""
    low = float(np.fmin.reduce(values)) if len(values) else math.nan
    return [] if math.isnan(low) else [low, float(np.fmax.reduce(values))]


def blanks(column: Column) -> Array | None:
    """Which rows are blank, or None if none is."""
    if not isinstance(column, Coded) and column.dtype.kind != "f":
        return None
    blank = column.codes < 0 if isinstance(column, Coded) else np.isnan(column)
    return blank if blank.any() else None


def any_blank(columns: Sequence[Column]) -> Array | None:
    """Which rows are blank in some column, or None if none is."""
    masks = [blank for blank in map(blanks, columns) if blank is not None]
    return np.any(masks, axis=0) if masks else None


def detect(
    table: Table, position: int, rows: Indices | slice, na_values: list[Any], day_first: bool | None
) -> Field:
    """The kind of a column, judged by these rows."""
    column, field = table.column(position), Field("number", na_values=na_values)
    if not isinstance(column, Coded):
        kind: Kind = "boolean" if column.dtype == bool else "number"
        if kind == "number" and _holds_codes(table, position, column[rows]):
            kind = "category"
        return field._replace(kind="date" if table.names[position] in table.dated else kind)
    if column.declared:
        return field._replace(kind="category")
    column = levels.without_blanks(column[rows], na_values)
    counts = column.counts()
    seen, counts = [column.levels[code] for code in np.flatnonzero(counts)], counts[counts > 0]
    if 0 < len(seen) < 20 and {cells.folded(str(level)) for level in seen} <= {"true", "false"}:
        return field._replace(kind="boolean")
    # A few levels settle most text columns, so that a million names are not all parsed.
    if not seen or any(map(_is_number, seen[:: max(1, len(seen) // 200)])):
        values = table.parsed(Coded(column.codes, seen))
        # A number with the wrong decimal mark counts too, so that it is refused, not a level.
        numeric = [
            _is_number(level) if value is None else value == value
            for level, value in zip(seen, values, strict=True)
        ]
        numbers, filled = counts[numeric].sum(), counts[[value == value for value in values]].sum()
        padded = any(isinstance(level, str) and _PADDED_CODE.fullmatch(level) for level in seen)
        words = [level for level, value in zip(seen, values, strict=True) if value is None]
        plain_words = [word for word in words if not _is_number(word)]
        measured = list(itertools.compress(seen, numeric))
        spoiled = bool(words) and measurements.are_spoiled(measured, plain_words)
        keys = bool(words) and names_an_id(table.names[position])  # such as 207 and 207a
        if (numbers >= _LEAST_NUMERIC_SHARE * filled or spoiled) and not (padded or keys):
            is_known = [value is not None for value in values]
            known = np.array(list(itertools.compress(values, is_known)))
            is_coded = _holds_codes(table, position, known.repeat(counts[is_known].clip(0, 2)))
            return field._replace(kind="category") if is_coded else field
    if orders := dates.orders([one for one in seen if not cells.is_blank_number(one)], day_first):
        if len(orders) > 1:
            raise InputError(
                f"{table.place(position)}: dates such as {listing(seen[:1])} could have the day "
                "or the month first. Set day_first."
            )
        if (century := dates.century(seen, orders[0])) is None:
            raise InputError(
                f"{table.place(position)}: the years of dates such as {listing(seen[:1])} span "
                "about a century, so two digits cannot tell them. Write them with four."
            )
        return field._replace(kind="date", date_order=orders[0], century=century)
    if (unit := measurements.common_unit(seen)) is not None:
        return field._replace(unit=unit)
    return field._replace(kind="category")


def is_formatted(column: Column) -> bool:
    """Whether some of a sample of its cells are text other than plain numbers and ISO dates."""
    some = column.levels[:: 1 + len(column.levels) // 200] if isinstance(column, Coded) else ()
    texts = (one for one in some if isinstance(one, str) and not cells.is_blank_number(one))
    return not all(map(_PLAIN.fullmatch, texts))


def names_an_id(name: str) -> bool:
    return bool(PERSON_NAME.fullmatch(name) or _SUBJECT_ID_NAME.fullmatch(name))


def _holds_codes(table: Table, position: int, values: Array) -> bool:
    """Whole numbers that repeat, under a name such as zip, are labels and have no slope."""
    if table.is_matrix or not _CODE_NAME.fullmatch(table.names[position]):
        return False
    values = values[np.isfinite(values)]
    return not (values % 1).any() and 2 < len(np.unique(values)) < len(values)


def _is_number(level: Any) -> bool:
    return cells.is_number(level) if isinstance(level, str) else hasattr(level, "__float__")


def reason_to_leave_out(field: Field, column: Column, name: str, positions: Indices) -> str | None:
    """Why a column is useless as an input, if it is. `positions` are those of its rows."""
    if isinstance(column, Coded):
        counts = column.counts()
        distinct, filled = np.count_nonzero(counts), counts.sum()
        if not filled:
            return "it is empty"
        some = [str(column.levels[code]) for code in np.flatnonzero(counts)[:200]]
        wordy = np.mean([len(level.split()) for level in some])
        once = np.count_nonzero(counts == 1) * (distinct >= 10)
        if (wordy > 2 and 2 * once > filled) or (wordy > 8 and distinct > 100):
            return FREE_TEXT
        # Where most cells are blank, as with a cabin number, having a value at all can tell.
        is_id = 2 * once > len(column) or once > 0.9 * filled
        return "an id: most of its values occur once" if is_id else None
    first, last = column[[0, -1]].tolist()
    if first != first and np.isnan(column).all():
        return "it is empty"
    if field.kind != "number" or len(column) < 5 or first == last:
        return None
    named = _ID_NAME.fullmatch(name) is not None
    counts_rows = last - first == positions[-1] - positions[0] and np.ptp(column - positions) == 0
    if counts_rows and (named or (first - positions[0] in (0, 1) and len(column) >= 50)):
        return "a row counter"
    if named and (column == column.round()).all() and len(np.unique(column)) == len(column):
        return "an id: all of its values differ"
    return None
