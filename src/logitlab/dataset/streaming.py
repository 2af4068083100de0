"""Preparing rows that are too many to hold: a sample stands in for them, and a census corrects it.

The sample is given a witness for each level, label and blank that it lacks. It then teaches the
same schema as all of the rows would.
"""

import copy
import dataclasses
import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from logitlab import limits, threads
from logitlab.arrays import Floats
from logitlab.dataset import classes, dependence, learning, preparation, reading, selection, splits
from logitlab.dataset.census import Census, Counting
from logitlab.dataset.learning import Survey, Wishes
from logitlab.dataset.preparation import Encoding, Prepared
from logitlab.dataset.rows import Rows
from logitlab.dataset.selection import Omissions, Selector
from logitlab.dataset.wild_values import Columns
from logitlab.diagnostics import shifts
from logitlab.errors import InputError, counted, listing
from logitlab.io import chunks, cluster
from logitlab.io.parts import Parts, Spill
from logitlab.io.reading import as_file, is_dask
from logitlab.model import large_data
from logitlab.model.prediction import Scorable
from logitlab.options.request import Request
from logitlab.table import fields, labels
from logitlab.table.joining import concatenated
from logitlab.table.schema import Schema
from logitlab.table.table import Column, Table
from logitlab.terms.formula_parser import Formula
from logitlab.training.features import Candidate
from logitlab.training.fold_scores import Bench, StreamBench
from logitlab.training.problem import Problem
from logitlab.training.solving import Trained
from logitlab.training.streamed import Reader, Span, Stream, StreamedProblem

_SAMPLE_BYTES = 60_000_000


@contextmanager
def opened(request: Request) -> Iterator[Prepared]:
    """The request's rows: in memory if they fit, and otherwise streamed until the block ends."""
    file, budget = as_file(request.data), limits.budget(request.memory)
    if not is_dask(request.data) and not large_data.is_streamed(request.data, request.memory):
        yield preparation.prepare(request)
        return
    for role in ("weights", "offset", "trials", "group_by"):
        if np.ndim(getattr(request, role)):
            raise InputError(f"For data that is streamed, {role} must be the name of a column.")
    if file:
        if not isinstance(request.target, str | int | None) or os.path.isfile(str(request.target)):
            raise InputError(
                f"{file.path} is too large for memory, so its target must be one of its columns."
            )
        tables = chunks.tables(file, reading.hints(request), limits.chunk_size(budget))
        parts: Any = Spill(tables, os.fspath(file.path))
    else:
        given = None if isinstance(request.target, str | int | None) else request.target
        parts = cluster.DaskParts(request.data, given, reading.hints(request))
        if given is not None:
            request = changed(request, target=None)  # each partition has its own
    with closing(parts):
        with threads.parallel(), np.errstate(all="ignore"):
            prepared = _prepare(parts, request, budget)
        yield prepared


@dataclasses.dataclass
class Streamed(Prepared):
    """What it inherits describes the sample, but for `sample` and the task's link and size."""

    source: Parts
    selector: Selector
    counting: Counting
    census: Census
    factors: Floats | None
    capacity: int
    shares: tuple[float, ...]

    is_whole = False

    def _learn(self, wishes: Wishes) -> tuple[Schema, list[Column], list[str]]:
        schema, columns, notes = super()._learn(wishes)
        if schema.fields is None:
            return schema, columns, notes
        exact = [
            field._replace(
                dropped_blanks=at in self.census.omitted.columns,
                rare=self.counting.rare_levels(self.census, at, field.levels),
                fill=self.counting.mean(self.census, at),
                span=fields.span_of(np.array(self.census.spans[at])),
            )
            for at, field in enumerate(schema.fields)
        ]
        blanks = zip(
            schema.inputs.names, self.census.columns[:, 0].astype(int).tolist(), strict=True
        )
        notes = [note for note in notes if not note.startswith("Blank cells")]
        return (
            dataclasses.replace(schema, fields=exact),
            columns,
            notes + learning.filling_note(dict(blanks)),
        )

    def scan(self, work: Callable[[Columns], Any]) -> Any:
        selector = self.selector

        def of_part(table: Table, start: int) -> Any:
            if (found := selector.rows(table, start, Omissions())) is None:
                return None
            rows, columns = found
            weights = selector.training_weights(rows, start)
            return work(Columns.of(rows.table, selector.positions, columns, weights))

        return self.source.sum(of_part)

    def _stream(self, encoding: Encoding) -> Stream:
        counts, known = self.census.counts, self.rows.target.levels
        has_blanks = bool(counts["columns with blanks"])
        reader = Reader(self.selector, encoding.schema, known, self.factors, has_blanks)
        return Stream(
            self.source, reader, encoding.encoded, self.task, counts["rows"], self.capacity
        )

    @property
    def _spans(self) -> dict[str, Span]:
        ends = [0, *np.cumsum(self.shares)[:-1].tolist(), 1]
        spans = zip(("train", "validation", "test"), ends, ends[1:], strict=False)
        return {name: (low, high) for name, low, high in spans if high - low > 1e-9}

    @property
    def holds_out(self) -> bool:
        return len(self._spans) > 1

    def problem(self, encoding: Encoding, candidate: Candidate, lam: float) -> Problem:
        return StreamedProblem(self._stream(encoding), candidate, [self._spans["train"]], lam)

    def bench(self, encoding: Encoding, plan: Request) -> tuple[Bench, str]:
        spans, stream = self._spans, self._stream(encoding)
        row_weight = min(1.0, self.task.size / self.census.counts["used"])
        if "validation" in spans:
            only = [spans["train"]], spans["validation"]
            return StreamBench(stream, [only], row_weight), "the validation part"
        top, ordered, rows = spans["train"][1], plan.ordered, self.census.counts["used"]
        minority = rows * (1 - self.sample.totals.max() / self.sample.totals.sum())
        coefficients = encoding.encoded.numbers.shape[1] * self.task.classes
        if not plan.folds and splits.one_part_will_do(rows, minority, coefficients):
            only = [(0.0, 0.8 * top)], (0.8 * top, top)
            return StreamBench(stream, [only], row_weight), "a fifth of the rows"
        count = plan.folds or splits.USUAL_FOLDS
        edges = np.linspace(0, top, count + ordered + 1).tolist()[ordered:]
        folds = [
            ([(0.0, low), (top if ordered else high, top)], (low, high))
            for low, high in itertools.pairwise(edges)
        ]
        return StreamBench(stream, folds, row_weight), counted(count, "fold")

    def scored(self, problem: Problem, trained: Trained) -> dict[str, Scorable]:
        assert isinstance(problem, StreamedProblem)
        tallies = problem.tallies(trained.coefs, list(self._spans.values()))
        return {
            name: tally for name, (tally, _) in zip(self._spans, tallies, strict=True) if tally.rows
        }


def _prepare(parts: Parts, request: Request, budget: float) -> Streamed:
    plan, total = request, sum(parts.sizes)
    shares, room = tuple(plan.shares or (1.0,)), min(_SAMPLE_BYTES, budget / 16)
    if plan.ordered and request.group_by is not None:
        raise InputError("For data that is streamed, give ordered or group_by, not both.")
    sample = selection.sample_of(parts, lambda width: room / (8 * width + 40))
    rows, formula = reading.read(changed(request, data=sample, classes=None))
    survey, selector = _selecting(rows, formula, request, total)

    counting = Counting(selector)
    sample = counting.learn_from(sample)
    census = parts.sum(counting)
    if not census.totals or sum(table.rows for table in census.witnesses) > limits.MAX_RARE_ROWS:
        why = "too many rare levels or labels" if census.totals else "no rows left to fit"
        raise InputError(f"There are {why} in {parts.origin}.")

    table = dataclasses.replace(concatenated([sample, *census.witnesses], parts.origin), notes=[])
    in_memory = changed(request, data=table, shares=None)
    prepared = preparation.prepare(in_memory, survey)
    prepared.rows.notes = _notes(rows.notes, prepared.rows.notes, census, parts)
    known, counts, outcome = prepared.rows.target.levels, census.counts, request
    totals, factors = _class_totals(census.totals, known), None
    gone = np.array([census.omitted.labels[label] for label in known], float)
    prepared.rows.notes += shifts.selective_blanks(known, gone, totals, census.omitted.incomplete)
    if outcome.class_weight is not None:
        factors = classes.weights(known, totals, outcome.class_weight)
    link = classes.link_of(prepared.rows, totals, outcome)
    return Streamed(
        prepared.rows,
        None,
        prepared.survey,
        prepared.task._replace(link=link, size=totals.sum()),
        prepared.sample._replace(
            totals=totals,
            rows=counts["used"],
            dropped=total - counts["kept"],
            binomial=[]
            if census.binomial is None or request.trials is None
            else census.binomial.tolist(),
        ),
        prepared.formula,
        source=parts,
        selector=selector._replace(dropping=bool(census.omitted.incomplete)),
        counting=counting,
        census=census,
        factors=factors,
        capacity=max(20_000, int(budget / 8 / (8 * len(table.names) + 40 * len(known)))),
        shares=shares,
    )


def _selecting(
    sample: Rows, formula: Formula | None, request: Request, total: int
) -> tuple[Survey, Selector]:
    """The columns, as the sample shows them, and how each part's rows are to be picked."""
    wishes, splitter = reading.wishes_of(formula, sample, request), request
    wishes, subject = reading.with_repeated_ids(sample, wishes, request.shuffles_rows)
    survey, grouped = reading.surveyed(sample, slice(None), wishes), sample.units is not None
    identity: list[int] = []
    if request.shuffles_rows and not (subject or grouped):
        columns = survey.columns or [sample.table.column(at) for at in survey.positions[:1_000]]
        identity = dependence.identifying(columns, sample.target.codes, total)
    if request.trials is not None and sample.of_proportions:
        raise InputError("For data that is streamed, give trials with numbers of successes.")
    target = formula.target if formula else request.target
    return survey, Selector(
        roles=(
            target,
            request.weights,
            request.offset,
            subject or request.group_by,
            request.trials,
        ),
        only=request.classes,
        wishes=wishes._replace(not_missing=[*wishes.not_missing, *map(str, sample.target.levels)]),
        grouped=grouped,
        positions=survey.positions,
        fields=survey.fields,
        dropping=request.drops_blanks,
        seed=None if splitter.ordered else splitter.seed,
        total=total,
        identity=identity,
        training=(request.shares or (1.0,))[0],
    )


def _class_totals(totals: Counter[Any], known: list[Any]) -> Floats:
    codes = labels.match(list(totals), known)
    if None in codes:
        spellings = listing(totals)
        raise InputError(f"The target's labels are spelled too differently: {spellings}.")
    return np.bincount(np.array(codes), list(totals.values()), len(known)).astype(float)


def _notes(of_sample: list[str], later: list[str], census: Census, parts: Parts) -> list[str]:
    """The census's counts take the place of the sample's."""
    notes = [note for note in of_sample if " with no label" not in note]
    notes += [note for note in later if note not in notes]
    omitted = census.omitted
    for count, why in ((omitted.unlabelled, "with no label"), (omitted.incomplete, "for blanks")):
        if count:
            notes.append(f"Left out {counted(count, 'row')} {why}.")
    return [*notes, f"Streamed {sum(parts.sizes):,} rows in {counted(len(parts.sizes), 'part')}."]


def changed(request: Request, **changes: Any) -> Request:
    other = copy.copy(request)
    vars(other).update(changes)
    return other
