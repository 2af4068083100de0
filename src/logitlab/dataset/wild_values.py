"""The option `extremes`: finding wild values and codes, and then taming them or warning of them."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.errors import counted, listing
from logitlab.table import extremes, fields
from logitlab.table.extremes import Bulk, Tails
from logitlab.table.fields import Field
from logitlab.table.schema import Schema
from logitlab.table.table import Table
from logitlab.terms.terms import Terms
from logitlab.training.features import Features

_MOST_SUSPECTS = 3  # columns of a matrix that are read again, which is enough for a warning
_LONG_TAIL = 2.2  # see `Statistics.tail`; a code in a quarter of the rows gives 2.3
_MOST_PROBED = 64
_PROBES = 256  # rows that show a matrix's deciles
_FAR_EXTENT = 4.5  # in interdecile ranges: the least that wild values give, if they matter
_FAR_REACH = 20.0  # times that of a usual rare column


class Columns(NamedTuple):
    """Some training rows."""

    table: Table
    read: Callable[[int], Array]  # a numeric input, by its place among the inputs
    weights: Floats  # 0 for a row that is held out

    @classmethod
    def of(
        cls, table: Table, positions: Sequence[int], columns: Sequence[Any], weights: Floats
    ) -> "Columns":
        """`columns` are as `fields.read` gives them. A plain matrix has none."""

        @functools.lru_cache(_MOST_SUSPECTS)  # a sparse matrix is slow to give a column
        def read(at: int) -> Any:
            return columns[at] if columns else table.column(positions[at])

        return cls(table, read, weights)

    def fitted(self, at: int) -> Array:
        column = self.read(at)
        return column if self.weights.all() else column[self.weights > 0]


class Scanned(Protocol):
    @property
    def columns(self) -> Columns:
        """The training rows, or a sample of them."""

    def scan(self, work: Callable[[Columns], Any]) -> Any:
        """The sum of `work` over all of the training rows, a part at a time."""


def find(rows: Scanned, suspects: Mapping[int, Field]) -> dict[int, Field]:
    """Those of these inputs that have extremes, with their codes and limits."""
    sample, outlines = rows.columns, {}
    for at, field in suspects.items():
        if outline := extremes.outline(sample.fitted(at), field.span):
            outlines[at] = outline
    if not outlines:
        return {}

    def tails_of(part: Columns) -> tuple[Tails, ...]:
        def of(at: int, bulk: Bulk, codes: list[float]) -> Tails:
            values = part.fitted(at).astype(np.float64)
            return Tails.of(
                values[(extremes.code_numbers(values, codes) < 0) & ~np.isnan(values)], bulk
            )

        return tuple(of(at, *outline) for at, outline in outlines.items())

    found = {}
    for (at, (bulk, codes)), tails in zip(outlines.items(), rows.scan(tails_of), strict=True):
        floor, ceiling = tails.limit(-1, bulk), tails.limit(1, bulk)
        span = [-float(tails.ends[0][-1]), float(tails.ends[1][-1])]
        # On the side of a code, one that training did not show must not count as a number.
        if floor is None and min(codes, default=np.inf) < span[0]:
            floor = span[0]
        if ceiling is None and max(codes, default=-np.inf) > span[1]:
            ceiling = span[1]
        if floor is not None or ceiling is not None:
            names = [suspects[at].text_of(code) for code in codes]
            found[at] = suspects[at]._replace(
                codes=codes, levels=names, floor=floor, ceiling=ceiling, span=span
            )
    return found


class _Changes(NamedTuple):
    capped: int
    coded: int
    weight: float  # of the values that are neither blank nor codes
    total: float  # their weighted sum, after capping
    examples: list[tuple[str, float]]  # the place and value of one changed cell in each part


def _changes(rows: Scanned, found: Mapping[int, Field]) -> dict[int, _Changes]:
    def of(part: Columns, at: int, field: Field) -> _Changes:
        given, fitted = part.read(at), part.weights > 0
        values, codes = fields.tamed(field, given)
        known = fitted & ~np.isnan(values)
        capped, coded = known & (values != given), fitted & (codes >= 0)
        changed = np.flatnonzero(capped | coded)
        worst = changed[np.argsort(-np.abs(given[changed] - np.float64(field.span[0])))[:1]]
        return _Changes(
            int(capped.sum()),
            int(coded.sum()),
            float(part.weights[known].sum()),
            float(part.weights[known] @ values[known]),
            [(part.table.place(row=int(row)), float(given[row])) for row in worst],
        )

    sums = rows.scan(lambda part: tuple(of(part, *pair) for pair in found.items())) if found else ()
    return dict(zip(found, sums, strict=True))


def _numeric_fields(terms: Terms) -> dict[int, Field]:
    """The numbers that enter as they are. A formula that transforms one has dealt with its tail."""
    return {
        at: field
        for at, field in enumerate(terms.schema.fields or ())
        if field.span and field.kind != "boolean" and not terms.transforms(at)
    }


def tame(rows: Scanned, terms: Terms) -> tuple[Schema, list[str]]:
    """The schema with its codes and limits, and notes on them."""
    found, schema = find(rows, _numeric_fields(terms)), terms.schema
    tamed, caps, codes = list(schema.fields or ()), [], []
    for at, changes in _changes(rows, found).items():
        field, name = found[at], schema.inputs.names[at]
        tamed[at] = field._replace(fill=changes.total / changes.weight)
        limits = [
            f"at {word} {field.text_of(limit)}"
            for word, limit, end in zip(
                ("least", "most"), (field.floor, field.ceiling), field.span, strict=True
            )
            if limit not in (None, end)
        ]
        if changes.capped:
            caps.append(f"{changes.capped:,} in {name!r} ({' and '.join(limits)})")
        if changes.coded:
            codes.append(
                f"{' and '.join(field.levels)} in {name!r} ({counted(changes.coded, 'row')})"
            )
    titles = "Capped values far beyond the rest", "Codes have a term of their own, as blanks do"
    notes = [
        f"{title}: {listing(items, 12, quoted=False)}."
        for title, items in zip(titles, (caps, codes), strict=True)
        if items
    ]
    return dataclasses.replace(schema, fields=tamed), notes


def cautions(rows: Scanned, numbers: Any, features: Features) -> list[str]:
    """For a fit that takes its columns as they are."""
    schema = features.terms.schema
    suspects = (
        _numeric_fields(features.terms) if schema.fields else _of_matrix(rows, numbers, features)
    )
    found = find(rows, suspects)
    examples = []
    for at, changes in _changes(rows, found).items():
        place, value = max(changes.examples, key=lambda example: abs(example[1]))
        examples.append(f"{found[at].text_of(value)} in {schema.inputs.names[at]!r} ({place})")
    return [
        "Some values are set apart from the rest of their column, or far beyond the rest, and may "
        f"decide its coefficient: {listing(examples, 5, quoted=False)}. Correct them or list them "
        "in na_values. If they are right, set extremes to 'keep'."
    ] * bool(examples)


def _of_matrix(rows: Scanned, numbers: Any, features: Features) -> dict[int, Field]:
    """A matrix is too large to read again, so the fit's statistics pick the likeliest columns."""
    _, _, deviation, reach, tail = features.statistics
    is_dense = isinstance(numbers, np.ndarray)
    if features.rotation or (is_dense and not (tail > _LONG_TAIL).any()):
        return {}
    inputs = features.in_stored_order(features.terms.straight_inputs)
    terms = np.flatnonzero(inputs >= 0)
    ratios = np.full(len(terms), np.nan)
    if is_dense:
        terms = terms[tail[terms] > _LONG_TAIL]
        terms = terms[np.argsort(-tail[terms])[:_MOST_PROBED]]
        ratios = _against_the_bulk(numbers, inputs[terms], (tail * deviation)[terms])
    if np.isnan(ratios).any():  # such a column is mostly one value, so it is judged by its like
        rare = reach[(reach > 0) & (inputs >= 0)]
        usual = (
            np.median(rare[:: 1 + len(rare) // _PROBES]) if len(rare) > _MOST_SUSPECTS else 1e-300
        )
        ratios = np.where(np.isnan(ratios), reach[terms] / usual / _FAR_REACH, ratios)
    if not len(likely := np.flatnonzero(ratios > 1)):
        return {}
    terms = terms[likely[np.argsort(-ratios[likely])[:_MOST_SUSPECTS]]]
    likeliest = inputs[terms].tolist()
    spans = rows.scan(lambda part: tuple(fields.span_of(part.fitted(at)) for at in likeliest))
    return {
        at: Field("number", span=fields.span_of(np.array(span)))
        for at, span in zip(likeliest, spans, strict=True)
    }


def _against_the_bulk(numbers: Array, columns: Indices, extent: Floats) -> Floats:
    """Above 1 where a column's squares lie far from its middle. NaN if the middle is one value."""
    probes = np.sort(numbers[:: 1 + len(numbers) // _PROBES, columns], axis=0).astype(np.float64)
    last = len(probes) - 1
    ends, deciles, quartiles = (probes[[last // by, last - last // by]] for by in (last + 1, 10, 4))
    # A code may fill a decile by itself.
    low, high = np.where(deciles == ends, quartiles, deciles)
    return np.where(high > low, extent / (_FAR_EXTENT * (high - low)), np.nan)
