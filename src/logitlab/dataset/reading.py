"""The rows that a request names, and which of their columns it means."""

from typing import Any

import numpy as np

from logitlab.arrays import Indices
from logitlab.dataset import dependence, learning
from logitlab.dataset.learning import Survey, Wishes
from logitlab.dataset.rows import Rows, gather, group_codes
from logitlab.errors import InputError, counted
from logitlab.io.reading import Hints, as_table
from logitlab.options.request import Request
from logitlab.table import fields
from logitlab.terms import formula_parser


def hints(request: Request) -> Hints:
    target, categorical = request.target, list(request.categorical)
    inputs = list(request.include)
    if formula_parser.is_formula(target):
        formula = formula_parser.parse(target)
        inputs += formula.columns
        target, categorical = formula.target, categorical + formula.categorical
    verbatim = [name for name in (target, request.group_by, *categorical) if isinstance(name, str)]
    others = request.weights, request.offset, request.trials, *inputs
    return Hints([*verbatim, *(name for name in others if isinstance(name, str))], verbatim)


def read(request: Request) -> tuple[Rows, formula_parser.Formula | None]:
    wishes, table = wishes_from(request), as_table(request.data, hints(request))
    formula = (
        formula_parser.parse(request.target) if formula_parser.is_formula(request.target) else None
    )
    rows = gather(
        table,
        formula.target if formula else request.target,
        request.weights,
        request.offset,
        request.classes,
        request.group_by,
        wishes.na_values,
        request.trials,
        not_missing=wishes.not_missing or None,
    )
    if formula:
        out = {*rows.roles.values(), *(table.find(name, "exclude") for name in wishes.exclude)}
        free = [name for at, name in enumerate(table.names) if at not in out]
        formula = formula_parser.parse(request.target, free, table.names).with_declared_categories()
    return rows, formula


def with_repeated_ids(rows: Rows, wishes: Wishes, grouping: bool) -> tuple[Wishes, str | None]:
    """Also the id by which the rows are now grouped, if that is wanted and there is one."""
    table = rows.table
    found = dependence.repeated_ids(
        rows, {table.find(one, "categorical") for one in wishes.categorical}
    )
    inputs = {table.find(name, "include") for name in wishes.include} | {*wishes.required}
    subject = next((table.names[at] for at in found if grouping and at not in inputs), None)
    if subject is not None:
        rows.groups = group_codes(table, subject, {})
        rows.notes.append(f"Rows with the same {subject!r} are held out together.")
    return wishes._replace(repeated_ids=found), subject


def group_copies(rows: Rows, survey: Survey) -> None:
    inputs = survey.columns if survey.fields else rows.table.matrix(survey.positions)
    if rows.units is None and (groups := dependence.copies(inputs, rows.target.codes)) is not None:
        count = len(groups) - groups.max() - 1
        rows.groups = groups if rows.groups is None else dependence.joined(rows.groups, groups)
        rows.notes.append(f"Copies of a row are held out together: {counted(count, 'such row')}.")


def surveyed(rows: Rows, training: Indices | slice, wishes: Wishes) -> Survey:
    if rows.units is not None:  # an id must still look like one
        firsts = np.unique(rows.units, return_index=True)[1]
        training = np.intersect1d(np.arange(len(rows.units))[training], firsts)
    return learning.survey(rows.table, set(rows.roles.values()), training, wishes, rows.notes)


def wishes_of(formula: formula_parser.Formula | None, rows: Rows, request: Request) -> Wishes:
    wishes, names = wishes_from(request), rows.table.names
    if formula is None:
        return wishes
    if wishes.include or max(request.term_degrees[-1]) > 1 or rows.table.is_sparse:
        raise InputError(
            "A formula names its own terms. It takes no include, degree or sparse matrix."
        )
    used = {rows.table.find(name, "the formula") for name in formula.columns}
    written = formula_parser.parse(request.target)
    named = written.columns  # a dot stands only for the useful ones
    for name in sorted(set(written.bare) & set(written.categorical)):
        position = rows.table.find(name, "the formula")
        if fields.detect(rows.table, position, slice(None), (), True).kind != "category":
            raise InputError(
                f"The formula has {name!r} both as a number and as a category. Write I({name}) "
                "for the number, or C(...) throughout."
            )
    if clash := used & set(rows.roles.values()):
        raise InputError(f"The formula uses {names[clash.pop()]!r}, which has another role.")
    return wishes._replace(
        categorical=[*wishes.categorical, *formula.categorical],
        required=[rows.table.find(name, "the formula") for name in named],
        exclude=[name for at, name in enumerate(names) if at not in used],
    )


def wishes_from(r: Request) -> Wishes:
    handling: Any = "keep" if r.extremes == "keep" else "tame" if r.caps_extremes else "warn"
    return Wishes(
        r.categorical,
        r.include,
        r.exclude,
        r.missing,
        r.blank_codes,
        list(map(str, r.not_missing)),
        r.merge_levels,
        r.day_first,
        handling,
        r.weight_kind,
    )
