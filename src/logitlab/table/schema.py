"""How a model turns a table into numbers and codes. It is saved with the model."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from dataclasses import field as _field
from typing import Any

import numpy as np

from logitlab.arrays import Array, Floats, Indices, as_dense
from logitlab.errors import InputError, counted, listing
from logitlab.table import fields, labels, levels, ranges
from logitlab.table.fields import Field
from logitlab.table.inputs import Inputs
from logitlab.table.table import Coded, Column, Table, side_by_side
from logitlab.table.words import Words

MISSING = "(missing)"
_MOST_CAUTIONS = 8  # A wide table in other units would have one for each column.


@dataclass
class Encoded:
    """Rows as the terms read them."""

    schema: Schema
    numbers: Any  # the inputs that are not categories or texts, as a dense or CSR matrix
    codes: dict[int, Array] = _field(default_factory=dict)  # by input: each row's level, or -1
    gaps: Mapping[int, Array] = _field(default_factory=dict)  # by column: the rows filled in
    held: Mapping[str, float] = _field(default_factory=dict)  # expressions fixed at one value
    texts: dict[int, Words] = _field(default_factory=dict)  # by input

    def __len__(self) -> int:
        return int(self.numbers.shape[0])

    def column(self, column: int) -> Floats:
        """A dense copy of one column of `numbers`."""
        return np.array(as_dense(self.numbers[:, [column]]), float).ravel()

    def take(self, rows: slice | Indices) -> Encoded:
        codes = {at: column[rows] for at, column in self.codes.items()}
        texts = {at: words.take(rows) for at, words in self.texts.items()}
        return Encoded(self.schema, self.numbers[rows], codes, texts=texts)

    def refilled(self, fills: Mapping[int, float]) -> Encoded:
        """With the gaps of some columns filled by other values."""
        numbers = np.array(self.numbers, np.float64)
        for column in fills.keys() & self.gaps.keys():
            numbers[self.gaps[column], column] = fills[column]
        return replace(self, numbers=numbers)


@dataclass(frozen=True)
class Schema:
    inputs: Inputs
    fields: list[Field] | None = None  # None for a plain matrix of numbers, without blanks
    strict: bool = False  # whether a blank is an error
    merge_levels: bool = True
    checks_units: bool = False  # whether a large batch on another scale is an error

    @functools.cached_property
    def numeric(self) -> Indices:
        """The inputs that `Encoded.numbers` holds."""
        if self.fields is None:
            return np.arange(len(self.inputs.names))
        return np.flatnonzero([field.is_numeric for field in self.fields])

    @property
    def numeric_names(self) -> list[str]:
        names = self.inputs.names
        return names if self.fields is None else [names[at] for at in self.numeric]

    @property
    def category_names(self) -> list[str]:
        pairs = zip(self.inputs.names, self.fields or (), strict=False)
        return [name for name, field in pairs if not field.is_numeric]

    def find(self, name: object, role: str) -> int:
        """The position of the input that a user names."""
        return Table(self.inputs.names, [], True, "The model").find(name, role)

    def number_column(self, at: int) -> int | None:
        """An input's column of `Encoded.numbers`, or None for a category or a text."""
        is_numeric = self.fields is None or self.fields[at].is_numeric
        return int(self.numeric.searchsorted(at)) if is_numeric else None

    def level_count(self, at: int) -> int:
        return len(self.fields[at].levels) + self.fields[at].had_blanks if self.fields else 0

    def level_names(self, at: int) -> list[str]:
        """A category's levels or a number's codes, and last its blanks if it had any."""
        named = [*self.fields[at].levels, MISSING] if self.fields else []
        return named[: self.level_count(at)]

    def read(
        self, table: Table, taken: Collection[int]
    ) -> tuple[Encoded, Sequence[int], list[str]]:
        """Encode new data. It also gives the inputs' positions in the table, and any warnings."""
        positions = self.inputs.locate(table, taken)
        is_bare = table.is_sparse and not any(map(self.level_count, range(len(self.fields or ()))))
        if self.fields is None or is_bare:
            return Encoded(self, table.matrix(positions)), positions, []
        inputs = list(zip(self.fields, positions, strict=True))
        columns = [fields.read(field, table, position) for field, position in inputs]
        blank_counts, with_blanks, cautions = [], set(), list[str]()
        for at, ((field, position), column) in enumerate(zip(inputs, columns, strict=True)):
            if not isinstance(column, Coded):
                cautions += ranges.check(field, column, table, position, self.checks_units)
            if (blank := fields.blanks(column)) is None:
                continue
            with_blanks.add(at)
            unheard_of = not (field.had_blanks or field.dropped_blanks)
            if self.strict or (table.is_array and unheard_of):
                table.refuse(blank, position, fields.IS_MISSING)
            if table.rows >= ranges.LARGE_BATCH and blank.all() and unheard_of:
                message = f"{table.place(position)} is blank in all {table.rows:,} rows"
                message += ", though it never was in training."
                cautions.append(ranges.Refusal.about(table.names[position], message))
            blank_counts.append(f"{blank.sum():,} in {table.names[position]!r}")
        refusals = [caution for caution in cautions if isinstance(caution, ranges.Refusal)]
        if refusals and not table.is_part:
            raise InputError(str(refusals[0]))
        del cautions[_MOST_CAUTIONS:]
        if blank_counts:
            cautions.append(blanks_filled(blank_counts))
        return self.encode(columns, table.rows, with_blanks, cautions), positions, cautions

    def encode(
        self,
        columns: list[Column],
        rows: int,
        with_blanks: set[int],
        cautions: list[str] | None = None,
    ) -> Encoded:
        """`columns` are as `fields.read` gives them. Only the inputs `with_blanks` have any."""
        assert self.fields is not None
        numbers: list[Array] = []
        codes, gaps, words = {}, {}, {}
        for at, (field, column) in enumerate(zip(self.fields, columns, strict=True)):
            of_blank = len(field.levels) if field.had_blanks else -1
            if isinstance(column, Coded) and field.kind == "text":
                words[at] = Words.of(column)
                continue
            if isinstance(column, Coded):
                texts = [levels.as_text(level) for level in column.levels]
                found = labels.match(texts, field.levels, loosely=self.merge_levels)
                known = np.array([-1 if one is None else one for one in found], np.int32)
                if cautions is not None and None in found:
                    name, counts = self.inputs.names[at], column.counts() * (known < 0)
                    cautions += unseen_levels(name, texts, counts, 1, field.reference)
                codes[at] = column.mapped(known, of_blank, np.int32)
                continue
            values, which_code = column, None
            if field.has_limits:
                values, which_code = fields.without_extremes(field, column)
            blank = fields.blanks(values) if at in with_blanks or field.codes else None
            if blank is not None:
                gaps[len(numbers)] = blank
                values = np.where(blank, np.float64(field.fill), values)
            numbers.append(values)
            if self.level_count(at):
                codes[at] = np.full(rows, -1, np.int32)
                if blank is not None:
                    codes[at][blank] = of_blank
                if which_code is not None:
                    np.copyto(codes[at], which_code, where=which_code >= 0)
        return Encoded(self, side_by_side(numbers, rows), codes, gaps, texts=words)


def blanks_filled(counts: list[str]) -> str:
    return f"Blank cells were filled in: {listing(counts, quoted=False)}."


def unseen_levels(
    name: str, texts: list[str], counts: Array, least_named: int, reference: bool
) -> list[str]:
    """A sentence on the new levels, if `counts` shows any. Those with few rows are not named."""
    if not len(new := np.flatnonzero(counts)):
        return []
    rule = "the reference level" if reference else "an average level"
    named = [repr(texts[at])[:60] for at in new if counts[at] >= least_named]
    return [
        f"{name!r} has levels not seen in training, which count as {rule}: "
        f"{fields.pooling_rare(named, len(new))} ({counted(int(counts.sum()), 'row')})."
    ]
