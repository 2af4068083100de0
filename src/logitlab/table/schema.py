"""How a model turns a table into numbers and indicators. It is saved with the model."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.errors import InputError, counted, listing
from logitlab.table import fields, labels, levels, ranges
from logitlab.table.fields import Field
from logitlab.table.inputs import Inputs
from logitlab.table.table import Coded, Column, Table, side_by_side
from logitlab.terms.formula import Formula

MISSING = "(missing)"
_MOST_CAUTIONS = 8  # on ranges, since a wide table in other units has one for each column


class Encoded(NamedTuple):
    numbers: Any  # a dense or CSR matrix
    codes: Array | None = None  # each row's indicator terms, or -1
    sizes: Sequence[int] = ()  # how many terms each column of `codes` has
    gaps: Sequence[tuple[int, Array]] = ()  # a column of `numbers`, and which rows were filled in

    def take(self, rows: slice | Indices) -> "Encoded":
        codes = None if self.codes is None else self.codes[rows]
        return Encoded(self.numbers[rows], codes, self.sizes)

    def refilled(self, weights: Floats) -> "Encoded":
        """With the gaps filled from the rows that have weight, as for one fold."""
        if not self.gaps:
            return self
        numbers = self.numbers.copy()
        for column, blank in self.gaps:
            numbers[blank, column] = mean_of_known(numbers[:, column], blank, weights)
        return self._replace(numbers=numbers)


def mean_of_known(values: Array, blank: Array | None, weights: Floats) -> float:
    if blank is not None:
        values, weights = values[~blank], weights[~blank]
    total = weights.sum()
    if not total:
        return 0.0
    # Measured from one of its values, a constant column's mean is exact.
    origin = float(values[weights.argmax()])
    return origin + float(weights @ np.subtract(values, origin, dtype=np.float64) / total)


class Schema(NamedTuple):
    inputs: Inputs
    fields: list[Field] | None = None  # None: a plain matrix of numbers, without blanks
    strict: bool = False  # whether a blank is an error
    merge_levels: bool = True
    formula: Formula | None = None  # if it makes the terms
    checks_units: bool = False  # whether a large batch on another scale is an error

    @property
    def numeric(self) -> Sequence[int]:
        """The inputs that `Encoded.numbers` holds."""
        if self.fields is None:
            return range(len(self.inputs.names))
        return [at for at, field in enumerate(self.fields) if field.kind != "category"]

    @property
    def verbatim(self) -> list[str]:
        pairs = zip(self.inputs.names, self.fields or (), strict=False)
        return [name for name, field in pairs if field.kind == "category"]

    def code_columns(self) -> dict[int, int]:
        """For each input that has indicators, its column of `Encoded.codes`."""
        return {at: column for column, (at, _) in enumerate(self.indicators())}

    def indicators(self) -> Iterator[tuple[int, list[str]]]:
        """Each input that has indicator terms, with their names."""
        for at, field in enumerate(self.fields or ()):
            names = [*field.levels, *[MISSING] * field.had_blanks][field.reference :]
            if names:
                yield at, [f"{self.inputs.names[at]}={level}" for level in names]

    def read(
        self, table: Table, taken: Collection[int]
    ) -> tuple[Encoded, Sequence[int], list[str]]:
        """New data encoded, where its inputs are, and what to warn of."""
        positions = self.inputs.locate(table, taken)
        if self.fields is None or (table.is_sparse and not any(self.indicators())):
            return Encoded(table.matrix(positions)), positions, []
        columns = [
            fields.read(field, table, at) for field, at in zip(self.fields, positions, strict=True)
        ]
        blank_counts, cautions = [], list[str]()
        for field, column, position in zip(self.fields, columns, positions, strict=True):
            if not isinstance(column, Coded):
                cautions += ranges.check(field, column, table, position, self.checks_units)
            if (blank := fields.blanks(column)) is None:
                continue
            unheard_of = not (field.had_blanks or field.dropped_blanks)
            if self.strict or (table.is_array and unheard_of):
                fields.refuse_blank(table, position, blank)
            if table.rows >= ranges.LARGE_BATCH and blank.all() and unheard_of:
                message = (
                    f"{table.place(position)} is blank in all {table.rows:,} rows, "
                    "though it never was in training."
                )
                cautions.append(ranges.Refusal.about(table.names[position], message))
            blank_counts.append(f"{blank.sum():,} in {table.names[position]!r}")
        refusals = [caution for caution in cautions if isinstance(caution, ranges.Refusal)]
        if refusals and not table.is_part:
            raise InputError(str(refusals[0]))
        del cautions[_MOST_CAUTIONS:]
        if blank_counts:
            cautions.append(f"Blank cells were filled in: {listing(blank_counts, quoted=False)}.")
        return self.encode(columns, table.rows, cautions), positions, cautions

    def encode(
        self, columns: list[Column], rows: int, cautions: list[str], least_named: int = 1
    ) -> Encoded:
        """`columns` are as `fields.read` gives them. A new level is named if it has enough rows."""
        assert self.fields is not None
        numbers: list[Array] = []
        sizes: list[int] = []
        gaps, codes = [], []
        for name, field, column in zip(self.inputs.names, self.fields, columns, strict=True):
            size, first = len(field.levels) + field.had_blanks - field.reference, sum(sizes)
            of_blank = first + size - 1 if field.had_blanks else -1
            if isinstance(column, Coded):
                found = self._known_levels(name, field, column, cautions, least_named)
                terms = [
                    -1 if at is None or at < field.reference else first + at - field.reference
                    for at in found
                ]
                coded = column.mapped(terms, of_blank, np.int32)
            else:
                which_code = None
                if field.is_tamed:
                    column, which_code = fields.tamed(field, column)
                if (blank := fields.blanks(column)) is not None:
                    gaps.append((len(numbers), blank))
                    column = np.where(blank, np.float64(field.fill), column)
                numbers.append(column)
                if not size:
                    continue
                coded = np.where(np.zeros(rows, bool) if blank is None else blank, of_blank, -1)
                if which_code is not None:
                    coded = np.where(which_code < 0, coded, first + which_code)
            if size:
                codes.append(coded)
                sizes.append(size)
        stacked = np.stack(codes, axis=1, dtype=np.int32) if codes else None
        return Encoded(side_by_side(numbers, rows), stacked, sizes, gaps)

    def _known_levels(
        self, name: str, field: Field, column: Coded, cautions: list[str], least_named: int
    ) -> list[int | None]:
        texts = [levels.as_text(level) for level in column.levels]
        found = labels.match(texts, field.levels, loosely=self.merge_levels)
        if None in found:
            counts = column.counts()
            new = [at for at, code in enumerate(found) if code is None and counts[at]]
            if new:
                rule = "the reference level" if field.reference else "an average level"
                rule = "none of its levels" if self.formula else rule
                named = [repr(texts[at])[:60] for at in new if counts[at] >= least_named]
                shown = fields.pooling_rare(named, len(new))
                cautions.append(
                    f"{name!r} has levels not seen in training, which count as {rule}: "
                    f"{shown} ({counted(counts[new].sum(), 'row')})."
                )
        return found
