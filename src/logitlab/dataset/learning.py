"""Learning the schema from the census of the training rows, and noting what was decided."""

import itertools
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from logitlab.dataset.census import Census, LevelSums, pooled
from logitlab.dataset.survey import Survey
from logitlab.errors import counted, listing
from logitlab.notes import Note, Remark
from logitlab.options.request import Request
from logitlab.table import fields, labels, levels
from logitlab.table.fields import RARE_ROWS, Field
from logitlab.table.inputs import Inputs
from logitlab.table.schema import Schema, unseen_levels
from logitlab.table.table import Table

_MANY_LEVELS = 10
_MOST_LISTED = 12
_BLANKS = "Blank cells have a term of their own, and blank numbers take the training mean"


def learn(
    table: Table, survey: Survey, census: Census, request: Request, notes: list[Note]
) -> Schema:
    is_all = len(survey.positions) == len(table.names)
    names = table.names if is_all else [table.names[at] for at in survey.positions]
    inputs = Inputs(names, table.names, table.has_header, table.decimal)
    if survey.fields is None:
        return Schema(inputs)
    learned = []
    inputs_with_counts = zip(names, survey.positions, survey.fields, census.columns, strict=True)
    for name, position, field, column in inputs_with_counts:
        had, dropped = column.training_blanks > 0, column.dropped_blanks > 0
        share = float(column.dropped_blanks / max(1, census.training + census.dropped))
        field = field._replace(had_blanks=had, dropped_blanks=dropped, dropped_share=share)
        if field.kind in ("number", "date") and not table.is_matrix:
            field = field._replace(is_formatted=fields.is_formatted(table.column(position)))
        if column.levels is None:
            span = fields.span_of(np.array(column.ends))
            field = field._replace(fill=pooled(column.means), span=span)
        else:
            field = _with_levels(field, name, column.levels, request, notes)
        learned.append(field)

    def of_kind(kind: str) -> list[tuple[str, Field]]:
        return [pair for pair in zip(names, learned, strict=True) if pair[1].kind == kind]

    categories = {name: f"{name!r} ({len(one.levels):,})" for name, one in of_kind("category")}
    dates, booleans = (
        {name: repr(name) for name, _ in of_kind(kind)} for kind in ("date", "boolean")
    )
    units = {name: f"{name!r} ({one.unit})" for name, one in of_kind("number") if one.unit}
    counts = zip(names, (column.training_blanks for column in census.columns), strict=True)
    blanks = {name: count for name, count in counts if count}
    notes += listed("Categories (levels)", categories)
    notes += listed("Dates, as days since 1970", dates)
    notes += listed("Booleans, as 0 and 1", booleans)
    notes += listed("Numbers, without their unit", units)
    notes += listed(
        _BLANKS,
        {name: f"{count:,} in {name!r}" for name, count in blanks.items()},
        {name: f"gave {counted(count, 'blank')} a term" for name, count in blanks.items()},
    )
    strict, checks_units = request.missing == "error", request.extremes != "keep"
    return Schema(inputs, learned, strict, request.merge_levels, checks_units)


def listed(title: str, items: Mapping[str, str], words: Mapping[str, str] = {}) -> list[Note]:
    """A note that lists some columns under a title, if there are any.

    Both mappings are by column: its item in the list, and any `words` for its remark.
    """
    text = f"{title}: {listing(items.values(), _MOST_LISTED, quoted=False)}."
    remarks = [Remark(name, words.get(name, "")) for name in items]
    return [Note("columns", text, remarks)] if items else []


def _with_levels(
    field: Field, name: str, sums: LevelSums, request: Request, notes: list[Note]
) -> Field:
    column, joins = sums.as_column(), dict[str, str]()
    if set(map(type, column.levels)) == {int}:  # Integers have one spelling, and sort as they are.
        column = labels.in_order(column, np.ones(len(column.levels), bool))
        column = replace(column, levels=list(map(str, column.levels)), ordered=True)
    else:
        column = labels.merged(column, list(map(levels.as_text, column.levels)))
        if request.merge_levels:
            written = column.levels
            column, joins = levels.tidied(column, sums.by(column)[1])
            merged = set(written) - set(column.levels) if joins else ()
            field = field._replace(spellings=sorted(one for one in merged if not one.isascii()))
    every, training, weighted = sums.by(column)
    if joins:
        sizes = dict(zip(column.levels, every.tolist(), strict=True))
        named = [words for level, words in joins.items() if sizes[level] >= RARE_ROWS]
        which = fields.pooling_rare(named, len(joins))
        remark = Remark(name, f"merged {which}")
        notes.append(Note("columns", f"Merged levels of {name!r}: {which}.", [remark]))
    new_rows = every * (training == 0) if request.shares else np.zeros(0)
    for text in unseen_levels(name, column.levels, new_rows, RARE_ROWS, request.unpenalised):
        notes.append(Note("columns", f"Among the held-out rows, {text}"))

    # A few heavy rows are a table of counts. Among many levels, each row is likelier one person.
    few = np.count_nonzero(every) < _MANY_LEVELS
    weights_are_rows = request.weight_kind == "count" or (few and request.weight_kind is None)
    is_rare = (weighted if weights_are_rows else training) < RARE_ROWS
    rare = set(itertools.compress(column.levels, is_rare.tolist()))
    seen = labels.sorted_levels(column, training > 0)
    return field._replace(levels=seen, rare=[at for at, level in enumerate(seen) if level in rare])
