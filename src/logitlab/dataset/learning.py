"""Learning a schema from the training rows alone, and saying what was decided."""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.errors import InputError, listing
from logitlab.table import fields, labels, levels
from logitlab.table.fields import Field
from logitlab.table.inputs import Inputs
from logitlab.table.schema import Schema, mean_of_known
from logitlab.table.table import Coded, Column, Table

_MANY_LEVELS = 10

Missing = Literal["impute", "drop", "error"]


class Wishes(NamedTuple):
    """What the user says about the columns."""

    categorical: Sequence[Any] = ()
    include: Sequence[Any] = ()
    exclude: Sequence[Any] = ()
    missing: Missing | None = None
    na_values: Mapping[Any, Sequence[Any]] = {}  # by column; those under None are for all
    not_missing: Sequence[str] = ()
    merge_levels: bool = True
    day_first: bool | None = None
    extremes: Literal["tame", "warn", "keep"] = "keep"
    weight_kind: str | None = None
    required: Sequence[int] = ()  # positions that a formula names, which are never left out
    repeated_ids: Sequence[int] = ()  # positions; unlike the rest, the rows show these


class Survey(NamedTuple):
    """The columns that a model will use, each read as its kind."""

    positions: Sequence[int]
    fields: list[Field] | None  # None for a plain matrix
    columns: list[Column]

    def blank_columns(self, table: Table) -> str:
        pairs = zip(self.positions, self.columns, strict=True)
        return listing(table.names[at] for at, column in pairs if fields.blanks(column) is not None)

    def noting_blanks(self, training: Indices | slice) -> "Survey":
        """For a fit that is about to leave out the training rows with a blank."""
        noted = [
            field._replace(dropped_blanks=fields.blanks(column[training]) is not None)
            for field, column in zip(self.fields or (), self.columns, strict=True)
        ]
        return self._replace(fields=noted)

    def take(self, rows: Indices) -> "Survey":
        return self._replace(columns=[column[rows] for column in self.columns])


def survey(
    table: Table, taken: set[int], training: Indices | slice, wishes: Wishes, notes: list[str]
) -> Survey:
    def found(role: str) -> set[int]:
        chosen = {table.find(name, role) for name in getattr(wishes, role)}
        if role != "exclude" and (clash := chosen & taken):
            raise InputError(f"{role} names {table.names[clash.pop()]!r}, which has another role.")
        return chosen

    categorical, included, out = found("categorical"), found("include"), taken | found("exclude")
    plain = table.is_matrix and not (categorical or wishes.missing or wishes.na_values)
    if plain and not (out or included):
        return Survey(range(len(table.names)), None, [])
    positions = [at for at in range(len(table.names)) if at not in out]
    if plain:
        return Survey([at for at in positions if at in included or not included], None, [])
    if table.is_sparse:
        raise InputError("categorical, missing and na_values do not apply to a sparse matrix.")

    na_values = {
        table.find(k, "na_values"): v for k, v in wishes.na_values.items() if k is not None
    }
    places = table.positions
    surveyed: dict[int, tuple[Field, Column]] = {}
    reasons: dict[int, str | None] = {}

    def look_at(position: int) -> None:
        codes = [*wishes.na_values.get(None, ()), *na_values.get(position, ())]
        field = Field("category", na_values=codes)
        if position not in categorical:
            field = fields.detect(table, position, training, codes, wishes.day_first)
        if field.kind == "category":
            field = field._replace(not_missing=wishes.not_missing)
        if levels.has_code_na(table.column(position), table) and "NA" not in codes:
            field = field._replace(kind="category", not_missing=[*wishes.not_missing, "NA"])
            notes.append(
                f"Read NA in {table.names[position]!r} as a level. "
                "If it is a blank, list it in na_values."
            )
        column = fields.read(field, table, position)
        surveyed[position] = field, column
        if position not in categorical and not table.is_matrix:
            name = table.names[position]
            reasons[position] = fields.uselessness(field, column[training], name, places[training])
            if position in wishes.repeated_ids and not reasons[position]:
                reasons[position] = "an id that repeats"

    # Naming only columns that would be left out puts them back. Naming others picks the inputs.
    for position in included - out:
        look_at(position)
    if included and not all(reasons.get(position) for position in included):
        positions = [position for position in positions if position in included]
    for position in positions:
        if position not in surveyed:
            look_at(position)
    unused = [at for at in positions if reasons.get(at) and at not in {*included, *wishes.required}]
    if len(positions) == 1 and unused and reasons[unused[0]] == "a row counter":
        unused = []  # a lone column of 1, 2, 3 is a dose or a time
    by_reason = defaultdict(list)
    for position in unused:
        by_reason[reasons[position]].append(table.names[position])
    notes += [f"Left out {listing(names)} ({reason})." for reason, names in by_reason.items()]
    positions = sorted(set(positions) - set(unused))
    if unused and not positions:
        raise InputError(
            f"No column of {table.place()} is left to fit. {' '.join(notes)} Use include."
        )
    return Survey(
        positions, [surveyed[at][0] for at in positions], [surveyed[at][1] for at in positions]
    )


def learn(
    table: Table,
    found: Survey,
    weights: Floats,
    wishes: Wishes,
    notes: list[str],
) -> tuple[Schema, list[Column]]:
    """Fills and levels come from the rows that have weight. It also gives the columns to encode."""
    everything = len(found.positions) == len(table.names)
    inputs = Inputs(
        table.names if everything else [table.names[at] for at in found.positions],
        table.names,
        table.has_header,
        table.decimal,
    )
    if found.fields is None:
        return Schema(inputs), []
    training = slice(None) if weights.all() else np.flatnonzero(weights)
    learned, columns, filled = [], [], {}
    kinds: dict[str, list[str]] = defaultdict(list)
    for position, field, column in zip(found.positions, found.fields, found.columns, strict=True):
        name, blank = table.names[position], fields.blanks(column)
        if blank is not None and wishes.missing == "error":
            fields.refuse_blank(table, position, blank)
        if blank is not None and (count := np.count_nonzero(blank[training])):
            field = field._replace(had_blanks=True)
            filled[name] = int(count)
        if isinstance(column, Coded):
            column = _named_levels(column, training, name, wishes.merge_levels, notes)
            sizes = level_sizes(column, weights, counts_by_weight(column, wishes))
            seen = labels.sorted_levels(column, sizes > 0)
            few = set(itertools.compress(column.levels, sizes < fields.RARE_ROWS))
            rare = [at for at, level in enumerate(seen) if level in few]
            field = field._replace(levels=seen, rare=rare)
            kinds["category"].append(f"{name!r} ({len(seen):,})")
        else:
            span = fields.span_of(column[training])
            if not (isinstance(training, slice) and all(map(math.isfinite, span))):
                fields.refuse_infinite(table, position, column)
            field = field._replace(fill=mean_of_known(column, blank, weights), span=span)
            kinds[field.kind].append(repr(name))
            kinds["unit"] += [f"{name!r} ({field.unit})"] * bool(field.unit)
        learned.append(field)
        columns.append(column)
    titles = {
        "category": "Categories (levels)",
        "date": "Dates, as days since 1970",
        "boolean": "Booleans, as 0 and 1",
        "unit": "Numbers, without their unit",
    }
    notes += [
        f"{title}: {listing(kinds[kind], 12, quoted=False)}."
        for kind, title in titles.items()
        if kinds[kind]
    ]
    notes += filling_note(filled)
    strict, checks_units = wishes.missing == "error", wishes.extremes != "keep"
    return Schema(inputs, learned, strict, wishes.merge_levels, checks_units), columns


def level_sizes(column: Coded, weights: Floats, by_weight: bool) -> Floats:
    """How many rows each level has. If `by_weight`, a weight above 1 is several."""
    rows = np.maximum(weights, weights > 0) if by_weight else weights > 0
    return np.bincount(column.codes + 1, rows, len(column.levels) + 1)[1:].astype(np.float64)


def counts_by_weight(column: Coded, wishes: Wishes) -> bool:
    """A few heavy rows are a table of counts. Among many levels, each is likelier one person."""
    few = int(np.count_nonzero(column.counts())) < _MANY_LEVELS
    return wishes.weight_kind == "count" or (few and wishes.weight_kind is None)


def filling_note(blanks: Mapping[str, int]) -> list[str]:
    filled = [f"{count:,} in {name!r}" for name, count in blanks.items() if count]
    return [
        "Blank cells have a term of their own, and blank numbers take the training mean: "
        f"{listing(filled, 12, quoted=False)}."
    ] * bool(filled)


def resurvey(earlier: Survey, table: Table) -> Survey:
    """The same columns and kinds, of other rows."""
    pairs = zip(earlier.fields or (), earlier.positions, strict=False)
    return earlier._replace(columns=[fields.read(field, table, at) for field, at in pairs])


def _named_levels(
    column: Coded, training: Indices | slice, name: str, merge: bool, notes: list[str]
) -> Coded:
    texts = [levels.as_text(level) for level in column.levels]
    column = (
        replace(column, levels=texts)
        if len(set(texts)) == len(texts)
        else labels.merged(column, texts)
    )
    if merge:
        column, joins = levels.tidied(column, column[training].counts())
        sizes = dict(zip(column.levels, column.counts().tolist(), strict=True))
        named = [words for level, words in joins.items() if sizes[level] >= fields.RARE_ROWS]
        if joins:
            notes.append(f"Merged levels of {name!r}: {fields.pooling_rare(named, len(joins))}.")
    return column
