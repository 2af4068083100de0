"""The option `extremes`: capping outliers, and giving codes such as -999 terms of their own."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitlab.arrays import Array
from logitlab.dataset import learning
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.rows import Rows
from logitlab.errors import counted
from logitlab.notes import Note
from logitlab.table import extremes, fields
from logitlab.table.extremes import Bulk, Tails
from logitlab.table.fields import Field
from logitlab.table.schema import Schema
from logitlab.terms.terms import Terms


def training_values(rows: Rows, at: int) -> Array:
    column = np.asarray(rows.columns[at])
    is_all = rows.weights is None and rows.split is None
    return column if is_all else column[rows.training_weights > 0]


def inputs_to_check(terms: Terms) -> dict[int, Field]:
    """The numeric inputs to check. One that a formula transforms is left to that formula."""
    return {
        at: field
        for at, field in enumerate(terms.schema.fields or ())
        if field.span and field.kind != "boolean" and not terms.transforms(at)
    }


def find(
    data: Dataset[Rows], inputs: Mapping[int, Field], monotone: Collection[int] = ()
) -> dict[int, Field]:
    """Those of these inputs that have extremes, with their codes and limits.

    A `monotone` input has no codes, since a code's own term could break the order.
    """
    outlines = {}
    for at, field in inputs.items():
        if outline := extremes.outline(training_values(data.sample, at), field.span):
            outlines[at] = outline[0], [] if at in monotone else outline[1]
    if not outlines:
        return {}

    def tails_of(rows: Rows, at: int, bulk: Bulk, codes: list[float]) -> Tails:
        values = training_values(rows, at).astype(np.float64, copy=False)
        is_other = np.isnan(values)
        for code in codes:
            is_other |= extremes.is_code(values, code)
        return Tails.of(values[~is_other] if is_other.any() else values, bulk)

    sums = data.sum(lambda rows: tuple(tails_of(rows, at, *one) for at, one in outlines.items()))
    found = {}
    for (at, (bulk, codes)), tails in zip(outlines.items(), sums, strict=True):
        floor, ceiling = tails.limit(-1, bulk), tails.limit(1, bulk)
        span = [-float(tails.ends[0][-1]), float(tails.ends[1][-1])]
        # The side that has a code is capped, so that an unseen code is not taken for a number.
        if floor is None and min(codes, default=np.inf) < span[0]:
            floor = span[0]
        if ceiling is None and max(codes, default=-np.inf) > span[1]:
            ceiling = span[1]
        if floor is not None or ceiling is not None:
            field = inputs[at]._replace(codes=codes, levels=list(map(inputs[at].text_of, codes)))
            found[at] = field._replace(floor=floor, ceiling=ceiling, span=span)
    return found


class Changes(NamedTuple):
    """What capping and coding do to the training rows of one column."""

    capped: int
    coded: int
    weight: float  # of the values that are neither blank nor codes
    total: float  # their weighted sum, after capping
    examples: list[tuple[str, float]]  # the place and value of one changed cell in each part


def changes(data: Dataset[Rows], found: Mapping[int, Field]) -> dict[int, Changes]:
    def of(rows: Rows, at: int, field: Field) -> Changes:
        given, weights = np.asarray(rows.columns[at]), rows.training_weights
        values, codes = fields.without_extremes(field, given)
        known = (weights > 0) & ~np.isnan(values)
        capped, coded = known & (values != given), (weights > 0) & (codes >= 0)
        changed = np.flatnonzero(capped | coded)
        worst = changed[np.argsort(-np.abs(given[changed] - np.mean(field.span)))[:1]]
        examples = [(rows.table.place(row=int(row)), float(given[row])) for row in worst]
        weight, total = float(weights[known].sum()), float(weights[known] @ values[known])
        return Changes(int(capped.sum()), int(coded.sum()), weight, total, examples)

    sums = data.sum(lambda rows: tuple(of(rows, *pair) for pair in found.items())) if found else ()
    return dict(zip(found, sums, strict=True))


def with_limits(
    data: Dataset[Rows], terms: Terms, monotone: Collection[int], notes: list[Note]
) -> Schema:
    """The schema with the codes and limits of its columns."""
    found, schema = find(data, inputs_to_check(terms), monotone), terms.schema
    limited = list(schema.fields or ())
    caps, cap_remarks, codes, code_remarks = {}, {}, {}, {}
    for at, change in changes(data, found).items():
        field, name = found[at], schema.inputs.names[at]
        limited[at] = field._replace(fill=change.total / change.weight)
        sides = zip(("least", "most"), (field.floor, field.ceiling), field.span, strict=True)
        moved = [(word, one) for word, one, end in sides if one is not None and one != end]
        limits = " and ".join(f"at {word} {field.text_of(one)}" for word, one in moved)
        if change.capped:
            caps[name] = f"{change.capped:,} in {name!r} ({limits})"
            cap_remarks[name] = f"capped {counted(change.capped, 'value')} ({limits})"
        if change.coded:
            named, rows = " and ".join(field.levels), counted(change.coded, "row")
            codes[name] = f"{named} in {name!r} ({rows})"
            code_remarks[name] = f"gave the code {named} a term ({rows})"
    notes += learning.listed("Capped values far beyond the rest", caps, cap_remarks)
    notes += learning.listed("Codes have a term of their own, as blanks do", codes, code_remarks)
    return replace(schema, fields=limited)
