"""From the rows as they were read to a task: parts, columns, classes and weights."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.dataset import classes, learning, reading, splits, wild_values
from logitlab.dataset.learning import Survey, Wishes
from logitlab.dataset.rows import Rows
from logitlab.dataset.splits import TEST, TRAIN, VALIDATION, Splitter
from logitlab.dataset.wild_values import Columns
from logitlab.diagnostics import shifts
from logitlab.errors import InputError, listing
from logitlab.model.prediction import KeptRows, Labelled, Scorable
from logitlab.model.record import Sample
from logitlab.options.request import Request
from logitlab.table import fields, levels
from logitlab.table.fields import RARE_ROWS
from logitlab.table.schema import Encoded, Schema
from logitlab.table.table import Column
from logitlab.terms import assembly, formula_parser
from logitlab.terms.terms import Terms
from logitlab.training.features import Candidate, features
from logitlab.training.fold_scores import Bench, MemoryBench
from logitlab.training.folds import folds_of
from logitlab.training.problem import Problem, Task
from logitlab.training.solving import Trained

_KEPT_CELLS = 1_000_000


class Encoding(NamedTuple):
    terms: Terms  # as the training rows teach it
    encoded: Encoded  # every row
    notes: list[str]

    @property
    def schema(self) -> Schema:
        return self.terms.schema


@dataclass
class Prepared:
    """Rows in memory, ready to be fitted."""

    rows: Rows
    parts: Indices | None  # TRAIN, VALIDATION or TEST for each row, if there is a split
    survey: Survey
    task: Task  # its weights cover every part
    sample: Sample
    formula: formula_parser.Formula | None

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

    def worth_keeping(self, trained: Trained, for_inference: bool) -> KeptRows | None:
        """The rows, if the model should remember them: for its pictures, while they are few."""
        few = self.rows.table.rows * len(self.rows.table.names) <= _KEPT_CELLS
        return (
            KeptRows(self.rows, trained.margins)
            if self.is_whole and (for_inference or few)
            else None
        )

    @functools.cached_property
    def columns(self) -> Columns:
        weights = self.training.weights
        if self.sample.class_weighted:  # a blank's fill is the plain mean
            plain = 1.0 if self.rows.weights is None else self.rows.weights
            weights = np.where(weights > 0, plain, 0.0)
        return Columns.of(self.rows.table, self.survey.positions, self.survey.columns, weights)

    def scan(self, work: Callable[[Columns], Any]) -> Any:
        """The sum of `work` over all of the training rows, a part at a time."""
        return work(self.columns)

    def _learn(self, wishes: Wishes) -> tuple[Schema, list[Column], list[str]]:
        notes: list[str] = []
        table, _, weights = self.columns
        return *learning.learn(table, self.survey, weights, wishes, notes), notes

    def encode(self, wishes: Wishes, with_references: bool) -> Encoding:
        table = self.columns.table
        schema, columns, notes = self._learn(wishes)

        def terms_of(schema: Schema) -> Terms:
            if self.formula:
                return assembly.of_formula(self.formula, schema, with_references)
            return assembly.of_table(schema, with_references, self.task.intercept)

        if self.tames(wishes):
            schema, more = wild_values.tame(self, terms_of(schema))
            notes += more
        terms = terms_of(schema)
        if schema.fields is None:
            encoded = Encoded(terms.schema, table.matrix(self.survey.positions))
        else:
            unseen: list[str] = []
            encoded = terms.schema.encode(columns, table.rows, unseen, RARE_ROWS)
            notes += [f"Among the held-out rows, {one}" for one in unseen if self.parts is not None]
        return Encoding(terms.learned(encoded, self.training.weights), encoded, notes)

    def tames(self, wishes: Wishes) -> bool:
        """A matrix always gets the textbook fit."""
        return wishes.extremes == "tame" and not self.rows.table.is_matrix

    def problem(self, encoding: Encoding, candidate: Candidate, lam: float) -> Problem:
        """That of the training rows."""
        task = self.training
        return Problem(features(encoding.encoded, task.weights, candidate), task, lam)

    def bench(self, encoding: Encoding, plan: Request) -> tuple[Bench, str]:
        """Where candidates are tried, and a few words for it."""
        encoded, columns = encoding.encoded, encoding.encoded.numbers.shape[1]
        folds, how = folds_of(
            self.rows, self.parts, self.task, Splitter(plan.seed, plan.ordered), plan.folds, columns
        )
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
    rows, formula = reading.read(request)
    plan, wishes = request, reading.wishes_of(formula, rows, request)
    intercept = request.intercept and (formula is None or formula.intercept)
    if "target" in rows.roles and wishes.merge_levels:
        rows.target, joins = levels.tidied(rows.target, rows.target.counts())
        rows.notes += [f"Merged classes: {listing(joins.values(), quoted=False)}."] * bool(joins)
    rows, totals, _ = classes.settled(rows)

    if earlier:
        parts, survey = None, learning.resurvey(earlier, rows.table)
    else:
        parts, survey = _parts_and_columns(rows, wishes, request)
    if not survey.positions and not intercept:
        raise InputError("There is nothing to fit: no columns, and no intercept.")
    if request.drops_blanks and (kept := _complete_rows(rows, survey, parts)) is not None:
        survey = survey.noting_blanks(
            slice(None) if parts is None else np.flatnonzero(parts == TRAIN)
        )
        rows, totals, still = classes.settled(rows.take(kept))
        survey, parts = survey.take(kept[still]), None if parts is None else parts[kept[still]]

    codes = rows.target.codes
    weights = np.ones(len(codes)) if rows.weights is None else rows.weights
    fitted = weights > 0
    if parts is not None:
        parts[splits.rescue(parts == TRAIN, codes, weights)] = TRAIN
        if ((np.bincount(parts, weights, 3) == 0) & (np.array(plan.shares) > 0)).any():
            raise InputError("There are too few rows or groups to fill every part of the split.")
        fitted &= parts == TRAIN
        totals = np.bincount(codes, weights * fitted).astype(np.float64)
    task = _task(rows, totals, weights, intercept, request)
    if formula:
        left_out = set(rows.table.names) - {rows.table.names[at] for at in survey.positions}
        formula = formula.without(left_out)._replace(intercept=intercept)
    return Prepared(rows, parts, survey, task, _sample(rows, totals, fitted, request), formula)


def _parts_and_columns(
    rows: Rows, wishes: Wishes, request: Request
) -> tuple[Indices | None, Survey]:
    """The columns are judged by the training part, and that depends on which rows stay together."""
    plan = request
    wishes, _ = reading.with_repeated_ids(rows, wishes, request.shuffles_rows)
    if not plan.shares:
        survey = reading.surveyed(rows, slice(None), wishes)
        if request.shuffles_rows:
            reading.group_copies(rows, survey)
        return None, survey
    if request.shuffles_rows:  # this first look only shows which columns a copy must match in
        reading.group_copies(rows, reading.surveyed(replace(rows, notes=[]), slice(None), wishes))
    parts = Splitter(plan.seed, plan.ordered).parts(rows.target.codes, rows.groups, plan.shares)
    return parts, reading.surveyed(rows, np.flatnonzero(parts == TRAIN), wishes)


def _complete_rows(rows: Rows, survey: Survey, parts: Indices | None) -> Indices | None:
    """All but the training rows with a blank, or None if there are no such rows.

    Held-out rows stay, since a model in use must score such rows too.
    """
    training = np.ones(rows.table.rows, bool) if parts is None else parts == TRAIN
    if (blank := fields.any_blank(survey.columns)) is None or not (
        dropped := blank & training
    ).any():
        return None
    where = survey.blank_columns(rows.table)
    if dropped.sum() == training.sum():
        raise InputError(f"Every row has a blank, in {where}. Impute them, or exclude columns.")
    count, kind = len(rows.target.levels), "rows" if parts is None else "training rows"
    rows.notes.append(
        f"Left out {dropped.sum():,} of {training.sum():,} {kind} for blanks in {where}."
    )
    weights = np.ones(len(blank)) if rows.weights is None else rows.weights
    gone, left = (
        np.bincount(rows.target.codes, weights * one, count).astype(float)
        for one in (dropped, training & ~blank)
    )
    rows.notes += shifts.selective_blanks(rows.target.levels, gone, left, int(dropped.sum()))
    return np.flatnonzero(~dropped)


def _task(rows: Rows, totals: Floats, weights: Floats, intercept: bool, request: Request) -> Task:
    outcome, codes = request, rows.target.codes
    link, size = classes.link_of(rows, totals, outcome), float(np.add.reduce(totals))
    if request.firth and link.kind != "binary":
        raise InputError(f"firth is for two classes, not for {listing(rows.target.levels)}.")
    if outcome.class_weight is not None:
        rows.notes.append(
            "class_weight shifts the probabilities: they no longer match how often each "
            "class occurs."
        )
        weights = weights * classes.weights(rows.target.levels, totals, outcome.class_weight)[codes]
    seed, firth = request.seed, request.firth
    return Task(codes, len(totals), weights, rows.offset, link, intercept, seed, size, firth)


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
        request.class_weight is not None,
        rows.units is not None,
        rows.name_of("trials"),
        []
        if rows.binomial is None or request.trials is None
        else (rows.binomial @ fitted).tolist(),
    )
