"""From the rows as they were read to a task: parts, columns, classes and weights."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from logitlab import threads
from logitlab.api import formulas, shrinkage
from logitlab.api.options import Outcome, Request, Validation, listed
from logitlab.arrays import Array, Floats, Indices
from logitlab.data import labels, learning, levels
from logitlab.data.features import NotFiniteError, Recipe, Shrinkage, features
from logitlab.data.inputs import refuse_nonfinite
from logitlab.data.learning import Survey, Wishes
from logitlab.data.readers import Hints, as_table
from logitlab.data.rows import Rows, gather
from logitlab.data.schema import Encoded, Schema
from logitlab.errors import InputError, listing
from logitlab.model.link import Link
from logitlab.model.prediction import Labelled, Scorable
from logitlab.model.problem import Problem, Task
from logitlab.model.record import Sample
from logitlab.model.training import Trained
from logitlab.tuning import splits
from logitlab.tuning.bench import Bench, MemoryBench
from logitlab.tuning.folds import folds_of
from logitlab.tuning.splits import TEST, TRAIN, VALIDATION


class Encoding(NamedTuple):
    schema: Schema  # as the training rows teach it
    encoded: Encoded  # every row
    notes: list[str]


@dataclass
class Prepared:
    """Rows in memory, ready to be fitted."""

    rows: Rows
    parts: Indices | None  # TRAIN, VALIDATION or TEST for each row, if there is a split
    survey: Survey
    task: Task  # its weights cover every part
    sample: Sample
    formula: formulas.Parsed | None

    is_whole = True  # whether `rows` holds all of them

    @property
    def holds_out(self) -> bool:
        return self.parts is not None

    @property
    def training(self) -> Task:
        """The task with only the training part weighted."""
        if self.parts is None:
            return self.task
        return self.task._replace(weights=self.task.weights * (self.parts == TRAIN))

    def encode(self, wishes: Wishes, with_references: bool) -> Encoding:
        notes: list[str] = []
        plain, weights = with_references and not self.formula, self.training.weights
        if self.sample.class_weighted:  # a blank's fill is the plain mean
            weights = np.where(
                weights > 0, 1.0 if self.rows.weights is None else self.rows.weights, 0.0
            )
        references = learning.References(plain, plain and self.task.intercept)
        schema, encoded = learning.learn(
            self.rows.table, self.survey, weights, wishes, references, notes
        )
        if self.formula:
            formula = formulas.build(self.formula, schema, with_references)
            schema = schema._replace(formula=formula.learned(encoded, weights))
        return Encoding(schema, encoded, notes)

    def problem(self, encoding: Encoding, recipe: Recipe, lam: float) -> Problem:
        """That of the training rows."""
        task = self.training
        return Problem(features(encoding.encoded, task.weights, recipe), task, lam)

    def bench(self, encoding: Encoding, plan: Validation) -> tuple[Bench, str]:
        """Where candidates are tried, and a few words for it."""
        encoded, columns = encoding.encoded, encoding.encoded.numbers.shape[1]
        folds, how = folds_of(self.rows, self.parts, self.task, plan.splitter, plan.folds, columns)
        return MemoryBench(encoded, self.task, self.rows.weights, folds), how

    def scored(self, problem: Problem, trained: Trained) -> dict[str, Scorable]:
        """The rows of each part of a split."""
        everything = Labelled(trained.margins, self.task.codes, self.rows.weights)
        if self.parts is None:
            return {"train": everything}
        found = (np.flatnonzero(self.parts == code) for code in (TRAIN, VALIDATION, TEST))
        named = zip(("train", "validation", "test"), found, strict=True)
        return {name: everything.take(rows) for name, rows in named if len(rows)}


def prepare(request: Request, earlier: Survey | None = None) -> Prepared:
    """`earlier` has already settled which columns are used, and as what."""
    rows, formula = read(request)
    validation, outcome, wishes = (
        request.validation,
        request.outcome,
        wishes_of(formula, rows, request),
    )
    intercept = request.intercept and (formula is None or formula.intercept)
    formula = formula and formula._replace(intercept=intercept)
    if "target" in rows.roles and wishes.merge_levels:
        rows.target, joins = levels.tidied(rows.target, rows.target.counts())
        rows.notes += [f"Merged classes: {listing(joins, quoted=False)}."] * bool(joins)
    rows, totals, _ = _settle_classes(rows)
    parts = None
    if validation.shares:
        parts = validation.splitter.parts(rows.target.codes, rows.groups, validation.shares)
    training = slice(None) if parts is None else np.flatnonzero(parts == TRAIN)
    survey = learning.resurvey(earlier, rows.table) if earlier else surveyed(rows, training, wishes)
    if not survey.positions and not intercept:
        raise InputError("There is nothing to fit: no columns, and no intercept.")

    if request.drops_blanks and (incomplete := survey.incomplete_rows()) is not None:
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
    link, size = link_of(rows, totals, outcome), float(np.add.reduce(totals))
    if request.firth and link.kind != "binary":
        raise InputError(f"firth is for two classes, not for {listing(rows.target.levels)}.")
    sample = _sample(
        rows, totals, weights > 0 if parts is None else (weights > 0) & (parts == TRAIN), request
    )
    if outcome.class_weight is not None:
        rows.notes.append(
            "class_weight shifts the probabilities: they no longer match how often each "
            "class occurs."
        )
        weights = weights * class_factors(rows.target.levels, totals, outcome.class_weight)[codes]
    seed = validation.splitter.seed
    task = Task(
        codes, len(totals), weights, rows.offset, link, intercept, seed, size, request.firth
    )
    return Prepared(rows, parts, survey, task, sample, formula)


def surveyed(rows: Rows, training: Indices | slice, wishes: Wishes) -> Survey:
    if rows.units is not None:  # an id must still look like one
        firsts = np.unique(rows.units, return_index=True)[1]
        training = np.intersect1d(np.arange(len(rows.units))[training], firsts)
    return learning.survey(rows.table, set(rows.roles.values()), training, wishes, rows.notes)


def wishes_of(formula: formulas.Parsed | None, rows: Rows, request: Request) -> Wishes:
    wishes, names = request.wishes, rows.table.names
    if formula is None:
        return wishes
    if wishes.include or max(request.candidates.orders[-1]) > 1 or rows.table.is_sparse:
        raise InputError(
            "A formula names its own terms. It takes no include, degree or sparse matrix."
        )
    used = {rows.table.find(name, "the formula") for name in formula.columns}
    if clash := used & set(rows.roles.values()):
        raise InputError(f"The formula uses {names[clash.pop()]!r}, which has another role.")
    return wishes._replace(
        categorical=[*wishes.categorical, *formula.categorical],
        include=[names[at] for at in used],
        exclude=[name for at, name in enumerate(names) if at not in used],
    )


def _sample(rows: Rows, totals: Floats, fitted: Array, request: Request) -> Sample:
    count, kept, kind = int(np.count_nonzero(fitted)), len(fitted), request.weight_kind
    if rows.units is not None:
        count, kept = len(np.unique(rows.units[fitted])), len(np.unique(rows.units))
    if request.weights is None and (kind != "sampling"):
        # A bare proportion is no count, so its errors must come from how the rows vary.
        kind = "sampling" if rows.units is not None and request.trials is None else "count"
    return Sample(
        totals,
        count,
        rows.given - kept,
        rows.name_of("weights"),
        kind,
        request.outcome.class_weight is not None,
        rows.units is not None,
        rows.name_of("trials"),
    )


def hints(request: Request) -> Hints:
    target, categorical = request.target, list(request.wishes.categorical)
    if formulas.is_formula(target):
        formula = formulas.parse(target, [])
        target, categorical = formula.target, categorical + formula.categorical
    verbatim = [name for name in (target, request.group_by, *categorical) if isinstance(name, str)]
    others = request.weights, request.offset, request.trials
    return Hints([*verbatim, *(name for name in others if isinstance(name, str))], verbatim)


def read(request: Request) -> tuple[Rows, formulas.Parsed | None]:
    data, target, weights, offset, group_by, only, trials = request[:7]
    wishes, table = request.wishes, as_table(data, hints(request))
    formula = formulas.parse(target, []) if formulas.is_formula(target) else None
    target = formula.target if formula else target
    rows = gather(table, target, weights, offset, only, group_by, wishes.na_values, trials)
    if formula:
        out = {*rows.roles.values(), *(table.find(name, "exclude") for name in wishes.exclude)}
        free = [name for at, name in enumerate(table.names) if at not in out]
        formula = formulas.parse(request.target, free)
    return rows, formula


@contextmanager
def encoded(prepared: Prepared, request: Request) -> Iterator[tuple[Encoding, list[Recipe]]]:
    """The encoded rows and the candidates' recipes, in the setting that numerical work needs."""
    table = prepared.rows.table
    # A small fit leaves BLAS's threads alone, since it is too small for BLAS to use them.
    large = table.rows * len(table.names) * prepared.task.classes > 10_000
    large |= not (table.is_matrix and prepared.is_whole) or max(request.candidates.orders[-1]) > 1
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


def link_of(rows: Rows, totals: Floats, outcome: Outcome) -> Link:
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


def class_factors(classes: list[Any], totals: Floats, class_weight: Any) -> Floats:
    if not isinstance(class_weight, Mapping):
        return totals.mean() / totals
    factors = np.ones(len(totals))
    for label, weight in class_weight.items():
        factors[labels.find(label, classes, "class_weight")] = weight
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
        plain = Recipe(columns, orders, True, prepared.task.intercept, formula=schema.formula)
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
