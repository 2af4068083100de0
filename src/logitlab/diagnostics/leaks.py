"""Columns that look as if they were not known before the outcome."""

import contextlib
from dataclasses import replace

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.dataset import copies
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.examples import Examples
from logitlab.errors import InputError, listing
from logitlab.metrics.labelled import Labelled
from logitlab.model.record import Record
from logitlab.options.request import Request
from logitlab.table.schema import Encoded
from logitlab.training.features import features
from logitlab.training.final_fit import Fitted
from logitlab.training.problem import Problem
from logitlab.training.solving import train

_SAMPLE = 20_000  # margins
_MOST_NUMBERS = 30  # those with the largest effects are looked at, and every category
_GIVEAWAY = 0.12  # of the class changes between neighbours that chance would give
_LEAST_CHANGES = 15  # by chance, for their absence to mean something
_LEAST_INPUTS = 5  # among fewer, it is no surprise that one does most of the work
_LEAST_GAIN = 0.3  # of the log loss of guessing: a weak model has nothing to be suspicious of
_MOST_OF_THE_FIT = 0.45  # of that gain, lost by a refit without the column
_ADVICE = "Check what is known before the outcome is, and exclude what is not."


def cautions(record: Record, fitted: Fitted, request: Request) -> list[str]:
    schema, examples = record.schema, fitted.prepared.examples.sample
    if len(schema.inputs.names) < 2 or record.sample.grouped:
        return []
    rows, width = np.flatnonzero(examples.weights), record.predictor.weights.shape[1] + 1
    count = max(1_000, min(_SAMPLE // len(record.classes), 2_000_000 // width))
    random = np.random.default_rng(request.seed)
    examples = examples.take(random.choice(rows, min(count, len(rows)), replace=False))
    sample, codes, likely = examples.encoded, examples.codes, _likely_inputs(record)

    # Of one subject's rows, or of a set of copies, only one counts as evidence.
    groups = None if request.group_by is not None else examples.rows.groups
    apart = np.zeros(len(codes), bool)
    if groups is None:
        alone = Dataset(replace(examples.rows, groups=None), len(codes))
        groups = (copies.grouped(alone, lambda _: sample.numbers, []) or alone).sample.groups
    apart[slice(None) if groups is None else np.unique(groups, return_index=True)[1]] = True
    orders = ((schema.inputs.names[at], _sorted_by(sample, at)) for at in likely)
    names = [name for name, order in orders if _gives_away(codes[order[apart[order]]])]
    if len(names) > 1:
        return [f"{listing(names, 20)} each give the target away. {_ADVICE}"]
    if names:
        return [f"{names[0]!r} carries most of the fit, and gives the target away. {_ADVICE}"]
    if len(schema.inputs.names) < _LEAST_INPUTS:
        return []
    # A formula may be undefined where an input is held constant.
    with contextlib.suppress(InputError):
        if (at := _dominant(record, examples, fitted)) is not None:
            return [f"{schema.inputs.names[at]!r} carries most of the fit. {_ADVICE}"]
    return []


def _likely_inputs(record: Record) -> list[int]:
    """The numbers with the largest effects, and every input that has levels."""
    schema = record.schema
    sizes = record.terms.largest_by_input(record.term_sizes)[schema.numeric]
    strongest = schema.numeric[np.argsort(-sizes, kind="stable")[:_MOST_NUMBERS]]
    with_levels = filter(schema.level_count, range(len(schema.fields or ())))
    return sorted({*strongest.tolist(), *with_levels})


def _sorted_by(sample: Encoded, at: int) -> Indices:
    """The rows sorted by one input. Its blanks are together, and ties stay in random order."""
    keys = [] if (column := sample.schema.number_column(at)) is None else [sample.column(column)]
    return np.lexsort([*keys, sample.codes[at]] if at in sample.codes else keys)


def _without(sample: Encoded, at: int) -> Encoded:
    """The rows with one input made the same in all of them."""
    numbers, codes = sample.numbers, dict(sample.codes)
    if (column := sample.schema.number_column(at)) is not None:
        numbers = numbers.astype(np.float64)
        if isinstance(numbers, np.ndarray):
            middle = len(numbers) // 2
            numbers[:, column] = np.partition(numbers[:, column], middle)[middle]
        else:
            numbers.data[numbers.indices == column] = 0.0
    if at in codes:
        codes[at] = np.zeros_like(codes[at])
    return replace(sample, numbers=numbers, codes=codes)


def _gives_away(codes: Indices) -> bool:
    """Whether the classes, sorted by some input, change far less often than at random."""
    counts = np.bincount(codes)
    by_chance = len(codes) - counts @ counts / len(codes)
    changes = np.count_nonzero(np.diff(codes)) - (np.count_nonzero(counts) - 1)
    return bool(by_chance >= _LEAST_CHANGES and changes < _GIVEAWAY * by_chance)


def _dominant(record: Record, examples: Examples, fitted: Fitted) -> int | None:
    """The input without which a refit loses about half of the model's gain, if there is one."""
    sample, weights, task = examples.encoded, examples.weights, fitted.problem.task
    totals, margins = np.bincount(examples.codes, weights, task.classes), record.predictor.margins
    whole = margins(sample)
    if not totals.all():
        return None

    def loss(scores: Floats) -> float:
        return float(weights @ Labelled(scores, examples.codes).losses(task.link))

    own = loss(whole if examples.rows.offset is None else whole + examples.rows.offset)
    guessing = -float(totals @ np.log(totals / totals.sum()))
    if guessing - own < _LEAST_GAIN * guessing:
        return None
    inputs = _likely_inputs(record)
    sizes = record.components.by_input(record.importance**2)[inputs]
    if not inputs or sizes.max() < _MOST_OF_THE_FIT * (record.importance**2).sum():
        return None
    at = inputs[sizes.argmax()]
    share = len(weights) / fitted.prepared.census.weighted
    lam = record.lam * share or 0.01 * weights.mean()  # A small sample may separate.
    lam = weights.mean() if record.smoothing else lam
    rest = Dataset(replace(examples, encoded=_without(sample, at)), len(weights))
    problem = Problem(features(rest, fitted.choice.candidate), task._replace(firth=False), lam)
    lost = loss(train(problem, lam).margins) - own
    return at if lost >= _MOST_OF_THE_FIT * (guessing - own) else None
