"""Columns that look as if they were not known before the outcome."""

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.dataset import dependence
from logitlab.errors import listing
from logitlab.model.prediction import Labelled
from logitlab.model.record import Record
from logitlab.table.schema import Encoded
from logitlab.training.features import Recipe, features
from logitlab.training.problem import Problem, Task
from logitlab.training.solving import train

_SAMPLE = 20_000  # margins
_MOST_NUMBERS = 30  # those with the largest effects are looked at, and every category
_GIVEAWAY = 0.12  # of the class changes between neighbours that chance would give
_LEAST_CHANGES = 15  # by chance, for their absence to mean something
_LEAST_INPUTS = 5  # among fewer, it is no surprise that one does most of the work
_LEAST_GAIN = 0.3  # of the log loss of guessing: a weak model has nothing to be suspicious of
_MOST_OF_THE_FIT = 0.45  # of that gain, lost by a refit without the column
_ADVICE = "Check what is known before the outcome is, and exclude what is not."


def cautions(
    record: Record, encoded: Encoded, task: Task, recipe: Recipe, groups: Indices | None
) -> list[str]:
    """Of each of the rows' `groups`, or set of copies, only one row counts as evidence."""
    schema, random = record.schema, np.random.default_rng(task.seed)
    if len(schema.inputs.names) < 2 or record.sample.grouped:
        return []
    rows, width = np.flatnonzero(task.weights), record.predictor.weights.shape[1] + 1
    count = max(1_000, min(_SAMPLE // task.classes, 2_000_000 // width))
    rows = random.choice(rows, min(count, len(rows)), replace=False)
    sample, codes = encoded.take(rows), task.codes[rows]
    inputs, apart = _Inputs(record, sample), np.zeros(len(rows), bool)
    groups = dependence.copies(sample.numbers, codes) if groups is None else groups[rows]
    apart[slice(None) if groups is None else np.unique(groups, return_index=True)[1]] = True
    names = [
        schema.inputs.names[at]
        for at in inputs.likely
        if _gives_away(codes[(order := inputs.order(at))[apart[order]]])
    ]
    if len(names) > 1:
        return [f"Caution: {listing(names, 20)} each give the target away. {_ADVICE}"]
    if names:
        return [
            f"Caution: {names[0]!r} carries most of the fit, and gives the target away. {_ADVICE}"
        ]
    if len(schema.inputs.names) < _LEAST_INPUTS or schema.formula:
        return []
    offset = None if task.offset is None else task.offset[:, rows]
    part = task._replace(codes=codes, weights=task.weights[rows], offset=offset, firth=False)
    at = _dominant(record, inputs, part, recipe, len(rows) / np.count_nonzero(task.weights))
    if at is None:
        return []
    return [f"Caution: {schema.inputs.names[at]!r} carries most of the fit. {_ADVICE}"]


class _Inputs:
    """A sample of the rows, in random order, seen one input at a time."""

    def __init__(self, record: Record, sample: Encoded) -> None:
        schema, self.sample = record.schema, sample
        self._code_columns = schema.code_columns()
        count = len(schema.numeric)
        effects = np.ones(count)
        if record.spread is not None and record.factors is None and not schema.formula:
            effects = (np.abs(record.coef).max(axis=0) * record.spread)[:count]
        largest = np.argsort(-effects, kind="stable")[:_MOST_NUMBERS].tolist()
        self._number_columns = {schema.numeric[column]: column for column in largest}
        self.likely = sorted(self._number_columns | self._code_columns)

    def _values(self, at: int) -> Floats:
        part = self.sample.numbers[:, [self._number_columns[at]]]
        return np.ravel(part if isinstance(part, np.ndarray) else part.toarray())

    def order(self, at: int) -> Indices:
        """The rows sorted by this input. Its blanks are together, and ties stay in random order."""
        keys = [self._values(at)] if at in self._number_columns else []
        if self.sample.codes is not None and at in self._code_columns:
            keys.append(self.sample.codes[:, self._code_columns[at]])
        return np.lexsort(keys)

    def without(self, at: int) -> Encoded:
        """With this input the same in all rows."""
        numbers, codes = self.sample.numbers, self.sample.codes
        if at in self._number_columns:
            numbers, column = numbers.astype(np.float64), self._number_columns[at]
            if isinstance(numbers, np.ndarray):
                numbers[:, column] = numbers[:, column].mean()
            else:
                numbers.data[numbers.indices == column] = 0.0
        if codes is not None and at in self._code_columns:
            codes = np.where(np.arange(codes.shape[1]) == self._code_columns[at], -1, codes)
        return self.sample._replace(numbers=numbers, codes=codes)


def _gives_away(codes: Indices) -> bool:
    """Whether nearly every row has the class of its neighbour."""
    counts = np.bincount(codes)
    by_chance = len(codes) - counts @ counts / len(codes)
    changes = np.count_nonzero(np.diff(codes)) - (np.count_nonzero(counts) - 1)
    return bool(by_chance >= _LEAST_CHANGES and changes < _GIVEAWAY * by_chance)


def _dominant(
    record: Record, inputs: _Inputs, task: Task, recipe: Recipe, share: float
) -> int | None:
    """The input whose work no others can take over, if that is most of the fit."""
    totals, margins = np.bincount(task.codes, task.weights, task.classes), record.predictor.margins
    whole = margins(inputs.sample)
    sizes = {at: (whole - margins(inputs.without(at))).var(axis=1).sum() for at in inputs.likely}
    at = max(sizes, key=sizes.__getitem__)
    if not totals.all() or sizes[at] < _MOST_OF_THE_FIT * sum(sizes.values()):
        return None

    def loss(scores: Floats) -> float:
        return float(task.weights @ Labelled(scores, task.codes, None).losses(task.link))

    guessing = -float(totals @ np.log(totals / totals.sum()))
    fitted = loss(whole if task.offset is None else whole + task.offset)
    if guessing - fitted < _LEAST_GAIN * guessing:
        return None
    lam = record.lam * share or 0.01 * task.weights.mean()  # a small sample may separate
    problem = Problem(features(inputs.without(at), task.weights, recipe), task, lam)
    lost = loss(train(problem, lam).margins) - fitted
    return at if lost >= _MOST_OF_THE_FIT * (guessing - fitted) else None
