"""Which columns a model will use, and as what kind, judged by the sample's training rows."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Indices
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.rows import TRAIN, Rows
from logitlab.errors import InputError, listing
from logitlab.notes import Note, Remark
from logitlab.options.request import Request
from logitlab.table import fields, levels
from logitlab.table.fields import Field
from logitlab.table.table import Column
from logitlab.terms import formula_parser
from logitlab.terms.formula_parser import Formula


class Named(NamedTuple):
    """The positions of the columns that the options or a formula single out."""

    categorical: set[int]
    included: set[int]
    excluded: set[int]
    required: set[int]  # These are never left out as useless.
    texts: Collection[int] = ()
    subjects: Collection[int] = ()  # ids that repeat


class Survey(NamedTuple):
    positions: Sequence[int]  # of the inputs, in the table
    fields: list[Field] | None  # None for a plain matrix

    def read(self, rows: Rows) -> Rows:
        pairs = enumerate(zip(self.fields or (), self.positions, strict=False))
        columns = {at: fields.read(field, rows.table, place) for at, (field, place) in pairs}
        return replace(rows, columns=columns)

    def inputs_of(self, rows: Rows) -> Any:
        """A list of columns, or a matrix."""
        if self.fields is None:
            return rows.table.matrix(self.positions)
        return list(rows.columns.values())


def named_columns(rows: Rows, request: Request) -> tuple[Named, Formula | None]:
    """The columns that the options name, and the formula with its dot written out."""
    table, taken = rows.table, set(rows.roles.values())

    def found(role: str, names: Collection[Any]) -> set[int]:
        positions = {table.find(name, role) for name in names}
        if role != "exclude" and (clash := positions & taken):
            name = table.names[clash.pop()]
            raise InputError(f"{role[0].upper()}{role[1:]} names {name!r}, which has another role.")
        return positions

    categorical = found("categorical", request.categorical)
    excluded, texts = found("exclude", request.exclude), found("text", request.text)
    earlier = set(_earlier_fields(rows, request))
    if request.like:
        excluded |= set(range(len(table.names))) - earlier - found("include", request.include)
    if texts and (table.is_matrix or request.formula):
        raise InputError("text is for the columns of a table, without a formula.")
    if (written := request.formula) is None:
        included, required = found("include", request.include), texts | earlier
        included = set() if request.like else included
        required |= found("include", request.include) if request.like else set()
        for role, names in request.shaped_columns.items():
            required = required | found(role, names)
        return Named(categorical, included, excluded | taken, required, texts), None
    if request.include or max(request.term_degrees[-1]) > 1 or table.is_sparse:
        raise InputError(
            "A formula names its own terms. It takes no include, degree or sparse matrix."
        )
    free = [name for at, name in enumerate(table.names) if at not in taken and at not in excluded]
    formula = formula_parser.parse(request.target, free, table.names).with_declared_categories()
    unused = set(range(len(table.names))) - found("the formula", formula.columns)
    for name in sorted(set(written.bare) & set(written.categorical)):
        field = fields.detect(table, table.find(name, "the formula"), slice(None), [], True)
        if field.kind != "category":
            raise InputError(
                f"The formula has {name!r} both as a number and as a category. Write I({name}) "
                "for the number, or C(...) throughout."
            )
    categorical |= found("the formula", formula.categorical)
    # A dot stands only for the useful columns, so those are not required.
    required = found("the formula", written.columns) | earlier
    return Named(categorical, set(), unused, required), formula


def _earlier_fields(rows: Rows, request: Request) -> dict[int, Field | None]:
    """For a refit, the earlier model's inputs by their positions here, and how each was read."""
    if (schema := request.like) is None:
        return {}
    positions = schema.inputs.locate(rows.table, rows.roles.values())
    kinds = (field.unlearned for field in schema.fields or ())
    return dict(itertools.zip_longest(positions, kinds))


def surveyed(
    data: Dataset[Rows], named: Named, request: Request, notes: list[Note]
) -> tuple[Dataset[Rows], Survey]:
    """The rows with their `columns` read."""
    rows, (categorical, included, excluded, required, texts, subjects) = data.sample, named
    table = rows.table
    positions: Sequence[int] = range(len(table.names))
    if excluded:
        positions = [at for at in positions if at not in excluded]
    earlier = _earlier_fields(rows, request)
    if (
        table.is_matrix
        and not any(earlier.values())
        and not (categorical or request.missing or request.blank_codes)
    ):
        chosen = [at for at in positions if at in included] if included else positions
        return data, Survey(chosen, None)
    if table.is_sparse:
        raise InputError("categorical, missing and na_values do not apply to a sparse matrix.")

    training = _training_rows(rows)
    places = table.positions[training]
    by_name = (pair for pair in request.blank_codes.items() if pair[0] is not None)
    blank_codes = {table.find(name, "na_values"): codes for name, codes in by_name}
    kinds: dict[int, Field] = {}
    columns: dict[int, Column] = {}
    reasons: dict[int, str | None] = {}

    def look_at(at: int) -> None:
        name, spared = table.names[at], list(map(str, request.not_missing))
        codes = [*request.blank_codes.get(None, ()), *blank_codes.get(at, ())]
        field = Field("category", na_values=codes)
        if at in texts or (earlier.get(at) and at not in categorical):
            own = Field("text") if at in texts else earlier[at]
            assert own is not None
            kinds[at] = own._replace(na_values=codes)
            columns[at] = fields.read(kinds[at], table, at)
            return
        if at not in categorical:
            field = fields.detect(table, at, training, codes, request.day_first)
        if levels.has_code_na(table.column(at), table) and "NA" not in codes:
            field, spared = field._replace(kind="category"), [*spared, "NA"]
            text = f"Read NA in {name!r} as a level. If it is a blank, list it in na_values."
            notes.append(Note("columns", text))
        kinds[at] = field._replace(not_missing=spared) if field.kind == "category" else field
        columns[at] = fields.read(kinds[at], table, at)
        if at not in categorical and not table.is_matrix:
            reason = fields.reason_to_leave_out(field, columns[at][training], name, places)
            reasons[at] = reason or ("an id that repeats" if at in subjects else None)

    # Naming only columns that would be left out puts them back. Naming others picks the inputs.
    for at in included - excluded:
        look_at(at)
    if included and not all(reasons.get(at) not in (None, fields.FREE_TEXT) for at in included):
        positions = [at for at in positions if at in included or at in texts]
    for at in positions:
        if at not in kinds:
            look_at(at)
    unused = [at for at in positions if reasons.get(at) and at not in included | required]
    if len(positions) == 1 and unused and reasons[unused[0]] == "a row counter":
        unused = []  # A lone column of 1, 2, 3 is a dose or a time.
    # Free text is read as words if it was asked for, or if there is nothing else.
    free = [at for at in positions if reasons.get(at) == fields.FREE_TEXT and not request.formula]
    for at in (at for at in free if at in included or len(unused) == len(positions)):
        kinds[at] = Field("text", na_values=kinds[at].na_values)
        columns[at] = fields.read(kinds[at], table, at)
    unused = [at for at in unused if kinds[at].kind != "text"]
    by_reason = defaultdict(list)
    for at in unused:
        by_reason[reasons[at]].append(table.names[at])
    left_out = [f"Left out {listing(names)} ({reason})." for reason, names in by_reason.items()]
    for text, (reason, names) in zip(left_out, by_reason.items(), strict=True):
        notes.append(
            Note("columns", text, [Remark(name, f"left out ({reason})") for name in names])
        )
    positions = sorted(set(positions) - set(unused))
    if unused and not positions:
        raise InputError(
            f"No column of {table.place()} is left to fit. {' '.join(left_out)} Use include."
        )
    survey = Survey(positions, [kinds[at] for at in positions])
    sample = replace(rows, columns=dict(enumerate(columns[at] for at in positions)))
    return data.map(survey.read, sample), survey


def _training_rows(rows: Rows) -> Indices | slice:
    chosen: Any = slice(None)
    if rows.units is not None:  # An id must not seem to repeat because its row has two outcomes.
        chosen = np.unique(rows.units, return_index=True)[1]
    if rows.split is None:
        return chosen
    return np.arange(len(rows))[chosen][rows.split[chosen] == TRAIN]
