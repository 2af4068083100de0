"""From the data as it was given to examples that can be fitted.

The steps are: classes, groups, the split, the columns, a census, the schema and the terms.
"""

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from logitlab import threads
from logitlab.arrays import Floats
from logitlab.dataset import (
    base_rates,
    census,
    classes,
    copies,
    count_tables,
    learning,
    splits,
    subjects,
    wild_values,
)
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.examples import Examples, Task
from logitlab.dataset.opening import opened
from logitlab.dataset.rows import TRAIN, Rows, unlabelled_notes
from logitlab.dataset.survey import Named, Survey, named_columns, surveyed
from logitlab.errors import InputError, counted, listing
from logitlab.notes import Note
from logitlab.options.request import Request
from logitlab.table import labels
from logitlab.table.inputs import NotFiniteError, refuse_nonfinite
from logitlab.table.schema import Encoded, Schema
from logitlab.terms import assembly
from logitlab.terms.formula_parser import Formula
from logitlab.terms.terms import Terms
from logitlab.terms.text import LEAST_ROWS, Text

_THREADED_CELLS = 10_000  # A smaller fit leaves BLAS's threads alone, as BLAS would not use them.
_MOST_FILE_NOTES = 20
_CLASS_WEIGHTED = (
    "class_weight shifts the probabilities: they no longer match how often each class occurs."
    " To correct them, set base_rate to 'sample'."
)
_CORRECTED = (
    "The intercept is corrected to a population of {}, and the scores weigh the rows to match."
)


class Sample(NamedTuple):
    """What a model remembers of its training rows."""

    totals: Floats  # the weight of each class
    rows: int | None = None  # These two are None in the oldest files.
    dropped: int | None = None
    weights: str | None = None  # the name of their column
    weight_kind: str | None = "count"  # None if there are weights of no stated kind
    class_weighted: bool = False
    grouped: bool = False  # whether the target was successes or proportions
    trials: str | None = None  # the name of their column
    binomial: Sequence[float] = ()  # with trials: the sums of `successes.binomial_terms`


@dataclass
class Prepared:
    """A dataset that is ready to fit, with what was learned and noted on the way."""

    rows: Dataset[Rows]
    examples: Dataset[Examples]
    schema: Schema
    formula: Formula | None
    positions: Sequence[int]  # of the inputs, in the table
    task: Task
    sample: Sample
    census: census.Census
    by_class: Floats  # the sums of `Census.labels`
    by_run: Floats | None  # if rows are held out: each class's rows in each of some runs of rows
    notes: list[Note]
    texts: list[Text]  # Their words are learned once, as a category's levels are.

    def terms(self, references: bool) -> Terms:
        """The terms of degree 1, with or without a reference level for each category."""
        terms = _assembled(self.schema, self.formula, self.task, references)
        terms = replace(terms, blocks=[*terms.blocks, *self.texts])
        return terms.learned(self.examples.sample.encoded, self.examples.sample.weights)


@contextmanager
def prepared(request: Request, may_stream: bool = True) -> Iterator[Prepared]:
    """The request's data, ready to fit. The block runs with threads on and float warnings off."""
    with opened(request, may_stream) as data:
        table = data.sample.table
        is_small = table.rows * len(table.names) * len(data.sample.target.levels) <= _THREADED_CELLS
        is_plain = table.is_matrix and not data.is_streamed and max(request.term_degrees[-1]) == 1
        with threads.parallel(not (is_small and is_plain)), np.errstate(all="ignore"):
            ready = _prepare(data, request)
            try:
                yield ready
            except NotFiniteError:  # A matrix is not scanned beforehand: its statistics show NaN.
                positions = [ready.positions[at] for at in ready.schema.numeric]
                ready.examples.sum(
                    lambda part: refuse_nonfinite(part.rows.table, positions, part.encoded.numbers)
                )
                message = f"The values in {table.place()} are so large that they overflow."
                raise InputError(f"{message} Use smaller units.") from None


def _prepare(data: Dataset[Rows], request: Request) -> Prepared:
    notes: list[Note] = []
    named, formula = named_columns(data.sample, request)
    by_run = None
    if request.holds_rows_out:
        counted_labels = data.sum(functools.partial(census.count_labels, data.total))
        data, sums = classes.coded(data, counted_labels, request, notes)
        by_run = sums[2:]
    data, survey = _split_and_surveyed(data, named, request, notes)
    table, intercept = data.sample.table, request.intercept and (not formula or formula.intercept)
    if not survey.positions and not intercept:
        raise InputError("There is nothing to fit: no columns, and no intercept.")
    if formula:
        left_out = set(table.names) - {table.names[at] for at in survey.positions}
        formula = formula.without(left_out)._replace(intercept=intercept)

    missing = "drop" if request.drops_blanks else request.missing
    counts = data.sum(functools.partial(census.count, survey, missing), empty_too=True)
    of_data = [*dict.fromkeys([*data.sample.notes, *counts.notes])][:_MOST_FILE_NOTES]
    notes[:0] = of_data + unlabelled_notes(counts.unlabelled)
    if counts.dropped:
        data = _without_incomplete_rows(data, survey, counts, notes)
    data, by_class = classes.coded(data, counts.labels, request, notes)
    task, factors = _task(data.sample, by_class[2], intercept, request, notes)
    if data.source:
        for label in request.classes or ():  # No one part could tell that a class is not there.
            labels.find(label, data.sample.target.levels, "classes")
        parts = counted(len(data.source.sizes), "part")
        notes.append(Note("data", f"Streamed {data.total:,} rows in {parts}."))

    schema = learning.learn(table, survey, counts, request, notes)
    if request.caps_extremes and not table.is_matrix:  # A matrix always gets the textbook fit.
        rising = {table.find(name, "monotone") for name in request.monotone or ()}
        rising = {at for at, position in enumerate(survey.positions) if position in rising}
        schema = wild_values.with_limits(
            data, _assembled(schema, formula, task, False), rising, notes
        )
    with_blanks = {at for at, column in enumerate(counts.columns) if column.blanks}
    encode = functools.partial(_examples, schema, survey, with_blanks, factors)
    sample = _sample(data, counts, by_class, request)
    counted_rows = sample, counts, by_class, by_run
    examples = data.map(encode)
    texts = _texts(examples.sample, notes)
    return Prepared(
        data, examples, schema, formula, survey.positions, task, *counted_rows, notes, texts
    )


def _split_and_surveyed(
    data: Dataset[Rows], named: Named, request: Request, notes: list[Note]
) -> tuple[Dataset[Rows], Survey]:
    """Group the rows that belong together, split them, and judge the columns by training rows."""
    ids = subjects.repeated_ids(data.sample, {*named.categorical, *named.texts})
    named = named._replace(subjects=ids)
    subject = next((at for at in ids if at not in named.included | named.required), None)
    if request.shuffles_rows and subject is not None:
        data = data.map(lambda rows: rows.grouped_by(rows.table.column(subject)))
        name = data.sample.table.names[subject]
        notes.append(Note("rows", f"Rows with the same {name!r} are held out together."))

    def held_together(read: Dataset[Rows], survey: Survey) -> Dataset[Rows] | None:
        counts = subject is None and count_tables.marked(read, survey.inputs_of, request)
        return counts or copies.grouped(read, survey.inputs_of, notes)

    if not request.shares:
        data, survey = surveyed(data, named, request, notes)
        return (request.shuffles_rows and held_together(data, survey)) or data, survey
    if request.shuffles_rows:  # This first survey only shows which columns a copy must match in.
        data = held_together(*surveyed(data, named, request, [])) or data
    return surveyed(splits.split(data, request.shares, request), named, request, notes)


def _without_incomplete_rows(
    data: Dataset[Rows], survey: Survey, counts: census.Census, notes: list[Note]
) -> Dataset[Rows]:
    def complete(rows: Rows) -> Rows:
        dropped = census.incomplete(rows)
        return rows if dropped is None else rows.take(np.flatnonzero(~dropped))

    pairs, names = zip(survey.positions, counts.columns, strict=True), data.sample.table.names
    where = listing(names[position] for position, column in pairs if column.dropped_blanks)
    if not (data := data.map(complete)).sample.training_weights.any():
        which = "Nearly every" if counts.training else "Every"
        raise InputError(f"{which} row has a blank, in {where}. Impute them, or exclude columns.")
    is_split = data.sample.split is not None
    kind, rest = ("training rows", counts.training) if is_split else ("rows", counts.kept)
    amount = f"{counts.dropped:,} of {counts.dropped + rest:,} {kind}"
    notes.append(Note("rows", f"Left out {amount} for blanks in {where}."))
    return data


def _task(
    rows: Rows, totals: Floats, intercept: bool, request: Request, notes: list[Note]
) -> tuple[Task, Floats | None]:
    """What is to be predicted, and any class weights. `totals` is each class's training weight."""
    known, factors = rows.target.levels, None
    if not totals.all():
        absent = listing(known[code] for code in np.flatnonzero(totals == 0))
        raise InputError(f"Every training row of {absent} has a blank. Set missing to 'impute'.")
    if request.class_weight is not None:
        factors = classes.class_weights(known, totals, request.class_weight)
    link = classes.link_of(rows, totals, request)
    task = Task(len(known), link, intercept, float(totals.sum()), request.seed, request.firth)
    if request.base_rate is None:
        notes += [Note("rows", _CLASS_WEIGHTED)] * (factors is not None)
        return task, factors
    if not intercept or link.kind == "ovr":
        raise InputError("base_rate corrects the intercept of a binary or a multinomial model.")
    rates = base_rates.rates(request.base_rate, known, totals, link)
    shown = range(len(known)) if link.positive is None else [link.positive]
    shares = listing((f"{100 * rates[at]:.3g}% {known[at]!r}" for at in shown), quoted=False)
    notes.append(Note("rows", _CORRECTED.format(shares)))
    fitted = totals if factors is None else totals * factors
    return task._replace(correction=base_rates.Correction.of(rates, totals, fitted, link)), factors


def _texts(sample: Examples, notes: list[Note]) -> list[Text]:
    names, found = sample.encoded.schema.inputs.names, sample.encoded.texts.items()
    texts = [Text.of(at, words, sample.weights) for at, words in found]
    if len(texts) == len(names) > 0 and not any(one.width for one in texts):
        raise InputError(f"No word of {listing(names)} is in {LEAST_ROWS[0]} rows or more.")
    sizes = {names[one.input]: f"{names[one.input]!r} ({one.width:,})" for one in texts}
    notes += learning.listed(
        "Texts (words and word pairs)", sizes, dict.fromkeys(sizes, "turned into TF-IDF")
    )
    return [one for one in texts if one.width]


def _assembled(schema: Schema, formula: Formula | None, task: Task, references: bool) -> Terms:
    if formula:
        return assembly.of_formula(formula, schema, references)
    return assembly.of_table(schema, references, task.intercept)


def _examples(
    schema: Schema, survey: Survey, with_blanks: set[int], factors: Floats | None, rows: Rows
) -> Examples:
    if schema.fields is None:
        encoded = Encoded(schema, rows.table.matrix(survey.positions))
    else:
        encoded = schema.encode(list(rows.columns.values()), len(rows), with_blanks)
    weights = rows.all_weights if factors is None else rows.all_weights * factors[rows.target.codes]
    training = weights if rows.split is None else weights * (rows.split == TRAIN)
    return Examples(rows, encoded, training, weights)


def _sample(
    data: Dataset[Rows], counts: census.Census, by_class: Floats, request: Request
) -> Sample:
    rows, kind = data.sample, request.weight_kind
    is_grouped = rows.units is not None
    if request.weights is None and kind != "sampling":
        # A bare proportion is no count, so its errors must come from how the rows vary.
        kind = "sampling" if is_grouped and request.trials is None else "count"
    kept = counts.kept if is_grouped else int(by_class[0].sum())
    return Sample(
        totals=by_class[2],
        rows=counts.training,
        dropped=data.total - kept,
        weights=rows.name_of("weights"),
        weight_kind=kind,
        class_weighted=request.class_weight is not None,
        grouped=is_grouped,
        trials=rows.name_of("trials"),
        binomial=[] if counts.binomial is None else counts.binomial.tolist(),
    )
