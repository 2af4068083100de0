"""Learning the schema from the census of the training rows, and noting what was decided."""

import numpy as np

from logitlab.dataset.census import ColumnCensus, LevelSums, pooled
from logitlab.dataset.survey import Survey
from logitlab.errors import listing
from logitlab.notes import Note
from logitlab.options.request import Request
from logitlab.table import fields, labels, levels
from logitlab.table.fields import RARE_ROWS, Field
from logitlab.table.inputs import Inputs
from logitlab.table.schema import Schema, unseen_levels
from logitlab.table.table import Table

_MANY_LEVELS = 10
_MOST_LISTED = 12


def learn(
    table: Table,
    survey: Survey,
    census: tuple[ColumnCensus, ...],
    request: Request,
    notes: list[Note],
) -> Schema:
    is_all = len(survey.positions) == len(table.names)
    names = table.names if is_all else [table.names[at] for at in survey.positions]
    inputs = Inputs(names, table.names, table.has_header, table.decimal)
    if survey.fields is None:
        return Schema(inputs)
    learned = []
    for name, field, column in zip(names, survey.fields, census, strict=True):
        field = field._replace(
            had_blanks=column.training_blanks > 0, dropped_blanks=column.dropped_blanks > 0
        )
        if column.levels is None:
            field = field._replace(
                fill=pooled(column.means), span=fields.span_of(np.array(column.ends))
            )
        else:
            field = _with_levels(field, name, column.levels, request, notes)
        learned.append(field)

    pairs = list(zip(names, learned, strict=True))
    blanks = zip(names, (column.training_blanks for column in census), strict=True)
    lists = {
        "Categories (levels)": [
            f"{name!r} ({len(one.levels):,})" for name, one in pairs if one.kind == "category"
        ],
        "Dates, as days since 1970": [repr(name) for name, one in pairs if one.kind == "date"],
        "Booleans, as 0 and 1": [repr(name) for name, one in pairs if one.kind == "boolean"],
        "Numbers, without their unit": [
            f"{name!r} ({one.unit})" for name, one in pairs if one.unit
        ],
        "Blank cells have a term of their own, and blank numbers take the training mean": [
            f"{count:,} in {name!r}" for name, count in blanks if count
        ],
    }
    notes += listed(lists)
    strict, checks_units = request.missing == "error", request.extremes != "keep"
    return Schema(inputs, learned, strict, request.merge_levels, checks_units)


def listed(lists: dict[str, list[str]]) -> list[Note]:
    """A note for each title that has any columns."""
    return [
        Note("columns", f"{title}: {listing(items, _MOST_LISTED, quoted=False)}.")
        for title, items in lists.items()
        if items
    ]


def _with_levels(
    field: Field, name: str, counted: LevelSums, request: Request, notes: list[Note]
) -> Field:
    column = labels.merged(counted.as_column(), list(map(levels.as_text, counted.index)))
    joins: dict[str, str] = {}
    if request.merge_levels:
        column, joins = levels.tidied(column, counted.by(column)[1])
    every, training, weighted = counted.by(column)
    if joins:
        sizes = dict(zip(column.levels, every.tolist(), strict=True))
        named = [words for level, words in joins.items() if sizes[level] >= RARE_ROWS]
        text = f"Merged levels of {name!r}: {fields.pooling_rare(named, len(joins))}."
        notes.append(Note("columns", text))
    unseen = unseen_levels(
        name, column.levels, every * (training == 0), RARE_ROWS, request.unpenalised
    )
    if unseen and request.shares:
        notes.append(Note("columns", f"Among the held-out rows, {unseen}"))

    # A few heavy rows are a table of counts. Among many levels, each row is likelier one person.
    few = np.count_nonzero(every) < _MANY_LEVELS
    weights_are_rows = request.weight_kind == "count" or (few and request.weight_kind is None)
    is_rare = (weighted if weights_are_rows else training) < RARE_ROWS
    rare = {column.levels[at] for at in np.flatnonzero(is_rare)}
    seen = labels.sorted_levels(column, training > 0)
    return field._replace(levels=seen, rare=[at for at, level in enumerate(seen) if level in rare])
