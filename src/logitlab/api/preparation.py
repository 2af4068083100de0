"""From the rows as they were read to a task: parts, columns, classes and weights."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from logitlab import threads
from logitlab.api import shrinkage
from logitlab.api.options import Outcome, Request, listed
from logitlab.arrays import Floats, Indices
from logitlab.data import labels, learning, levels
from logitlab.data.features import NotFiniteError, Recipe, Shrinkage
from logitlab.data.inputs import refuse_nonfinite
from logitlab.data.learning import Survey, Wishes
from logitlab.data.readers import Hints, as_table
from logitlab.data.rows import Rows, gather
from logitlab.data.schema import Encoded, Schema
from logitlab.errors import InputError, listing
from logitlab.model.link import Link
from logitlab.model.problem import Task
from logitlab.tuning import splits
from logitlab.tuning.splits import TRAIN


class Encoding(NamedTuple):
    schema: Schema  # as the training rows teach it
    encoded: Encoded  # every row
    notes: list[str]


class Prepared(NamedTuple):
    rows: Rows
    parts: Indices | None  # TRAIN, VALIDATION or TEST for each row, if there is a split
    survey: Survey
    task: Task  # its weights cover every part

    @property
    def training(self) -> Task:
        """The task with only the training part weighted."""
        if self.parts is None:
            return self.task
        return self.task._replace(weights=self.task.weights * (self.parts == TRAIN))

    def encode(self, wishes: Wishes, with_references: bool) -> Encoding:
        notes: list[str] = []
        references = learning.References(with_references, with_references and self.task.intercept)
        weights = self.training.weights
        return Encoding(
            *learning.learn(self.rows.table, self.survey, weights, wishes, references, notes), notes
        )


def prepare(request: Request) -> Prepared:
    rows, wishes, validation = read(request), request.wishes, request.validation
    outcome, intercept = request.outcome, request.intercept
    if "target" in rows.roles and wishes.merge_levels:
        rows.target, joins = levels.tidied(rows.target, rows.target.counts())
        rows.notes += [f"Merged classes: {listing(joins, quoted=False)}."] * bool(joins)
    rows, totals, _ = _settle_classes(rows)
    parts = None
    if validation.shares:
        parts = validation.splitter.parts(rows.target.codes, rows.groups, validation.shares)
    training = slice(None) if parts is None else np.flatnonzero(parts == TRAIN)
    survey = learning.survey(rows.table, set(rows.roles.values()), training, wishes, rows.notes)
    if not survey.positions and not intercept:
        raise InputError("There is nothing to fit: no columns, and no intercept.")

    dropping = wishes.missing == "drop" or (request.unpenalised and not wishes.missing)
    if dropping and (incomplete := survey.incomplete_rows()) is not None:
        where = survey.blank_columns(rows.table)
        if incomplete.all():
            raise InputError(f"Every row has a blank, in {where}. Impute them, or exclude columns.")
        rows.notes.append(
            f"Left out {incomplete.sum():,} of {len(incomplete):,} rows for blanks in {where}."
        )
        kept = np.flatnonzero(~incomplete)
        rows, totals, still = _settle_classes(rows.take(kept))
        survey, parts = survey.take(kept[still]), None if parts is None else parts[kept[still]]

    codes = rows.target.codes
    weights = np.ones(len(codes)) if rows.weights is None else rows.weights
    if parts is not None and validation.shares:
        parts[splits.rescue(parts == TRAIN, codes, weights)] = TRAIN
        if ((np.bincount(parts, weights, 3) == 0) & (np.array(validation.shares) > 0)).any():
            raise InputError("There are too few rows or groups to fill every part of the split.")
        totals = np.bincount(codes, weights * (parts == TRAIN)).astype(np.float64)
    link, size = _link(rows, totals, outcome), float(np.add.reduce(totals))
    if outcome.class_weight is not None:
        weights = weights * _class_factors(rows, totals, outcome.class_weight)[codes]
    seed = validation.splitter.seed
    task = Task(codes, len(totals), weights, rows.offset, link, intercept, seed, size)
    return Prepared(rows, parts, survey, task)


def read(request: Request) -> Rows:
    data, target, weights, offset, group_by, only = request[:6]
    wishes = request.wishes
    verbatim = [name for name in (target, group_by, *wishes.categorical) if isinstance(name, str)]
    expected = [*verbatim, *(name for name in (weights, offset) if isinstance(name, str))]
    table = as_table(data, Hints(expected, verbatim))
    return gather(table, target, weights, offset, only, group_by, wishes.na_values)


@contextmanager
def encoded(prepared: Prepared, request: Request) -> Iterator[tuple[Encoding, list[Recipe]]]:
    """The encoded rows and the candidates' recipes, in the setting that numerical work needs."""
    table = prepared.rows.table
    # A small fit leaves BLAS's threads alone, since it is too small for BLAS to use them.
    large = table.rows * len(table.names) * prepared.task.classes > 10_000
    large |= not table.is_matrix or max(request.candidates.orders[-1]) > 1
    with threads.parallel(large), np.errstate(all="ignore"):
        encoding = prepared.encode(request.wishes, with_references=request.unpenalised)
        try:
            yield encoding, _recipes(prepared, encoding.schema, request)
        except NotFiniteError:  # a matrix is not scanned beforehand: its statistics show NaN
            positions = [prepared.survey.positions[at] for at in encoding.schema.numeric]
            refuse_nonfinite(table, positions, encoding.encoded.numbers)
            raise InputError(
                f"The values in {table.place()} are so large that they overflow."
            ) from None


def _settle_classes(rows: Rows) -> tuple[Rows, Floats, Indices | slice]:
    """Sort the classes and drop those without weight. Also gives their totals and the rows kept."""
    kept: Indices | slice = slice(None)
    totals = np.bincount(rows.target.codes, rows.weights, len(rows.target.levels))
    target = labels.in_order(rows.target, totals > 0)
    if target is not rows.target:
        rows.target = target
        if target.codes.min() < 0:
            rows = rows.take(kept := np.flatnonzero(target.codes >= 0))
        totals = np.bincount(rows.target.codes, rows.weights)
    labels.check_classes(target.levels, totals, rows.target_place)
    return rows, totals.astype(np.float64), kept


def _link(rows: Rows, totals: Floats, outcome: Outcome) -> Link:
    classes = rows.target.levels
    outputs = 1 if len(classes) == 2 else len(classes)
    if rows.offset is not None and len(rows.offset) != outputs:
        shape = "(rows,)" if outputs == 1 else f"(rows, {outputs})"
        raise InputError(f"With {len(classes)} classes, the offset must have shape {shape}.")
    if outputs > 1:
        if outcome.positive is not None or outcome.threshold is not None:
            raise InputError(
                f"positive, threshold and costs are for two classes, not {listing(classes)}."
            )
        return Link(outcome.multiclass, None)
    if outcome.positive is None:
        positive = labels.default_positive(classes, totals)
    else:
        positive = labels.find(outcome.positive, classes, "positive")
    return Link(
        "binary", positive, outcome.threshold if isinstance(outcome.threshold, float) else 0.5
    )


def _class_factors(rows: Rows, totals: Floats, class_weight: Any) -> Floats:
    rows.notes.append(
        "class_weight shifts the probabilities: they no longer match how often each class occurs."
    )
    if not isinstance(class_weight, Mapping):
        return totals.mean() / totals
    factors = np.ones(len(totals))
    for label, weight in class_weight.items():
        factors[labels.find(label, rows.target.levels, "class_weight")] = weight
    return factors


def _recipes(prepared: Prepared, schema: Schema, request: Request) -> list[Recipe]:
    """Every combination of degree, standardize and l1_ratio that makes a different model."""
    numeric, candidates, expand = schema.numeric, request.candidates, request.expand
    columns: Sequence[int] = range(len(numeric))
    if expand is not None:
        column_of = {prepared.survey.positions[at]: column for column, at in enumerate(numeric)}
        found = {name: prepared.rows.table.find(name, "expand") for name in listed(expand)}
        if others := [name for name, position in found.items() if position not in column_of]:
            raise InputError(f"expand names {listing(others)}, which is not a numeric input.")
        columns = sorted({column_of[position] for position in found.values()})
    recipes = []
    for orders in candidates.orders if columns else candidates.orders[:1]:
        plain = Recipe(columns, orders, True, request.intercept)
        groups, weights = None, None
        if request.groups is not None or request.penalty_weights is not None:
            factors = plain.factors(len(numeric)) if plain.expands else None
            groups, weights = shrinkage.resolved(
                request.groups, request.penalty_weights, schema, factors
            )
        for standardize, ratio in itertools.product(candidates.standardize, candidates.l1_ratios):
            # Turning the terms leaves only an even ridge as it was.
            turns = request.optimiser.method == "auto" and (
                request.unpenalised or (not ratio and weights is None)
            )
            recipes.append(
                plain._replace(
                    standardize=standardize,
                    shrinkage=Shrinkage(ratio, groups, weights),
                    may_rotate=turns,
                )
            )
    return recipes
