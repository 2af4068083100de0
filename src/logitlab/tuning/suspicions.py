"""Signs that a score is too good to be true."""

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.data.schema import Encoded
from logitlab.model.problem import Task
from logitlab.model.record import Record

_SAMPLE = 20_000  # margins
_BLOCKS = 10


def drift(codes: Indices, classes: int) -> list[str]:
    """Whether the classes' shares change down the rows, by far more than chance."""
    rows = len(codes)
    if rows < 10 * _BLOCKS:
        return []
    cells = np.arange(rows) * _BLOCKS // rows * classes + codes
    counts = np.bincount(cells, minlength=_BLOCKS * classes).reshape(_BLOCKS, classes)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / rows
    chi_square = (np.square(counts - expected) / np.maximum(expected, 1.0)).sum()
    freedom = (_BLOCKS - 1) * (classes - 1)
    if chi_square < freedom + 7 * np.sqrt(2 * freedom) or chi_square - freedom < 0.005 * rows:
        return []
    return [
        "Caution: the target drifts with row order. If the rows are in time order, scores on "
        "shuffled rows are too good; set ordered to score only on later rows."
    ]


def dominant_column(record: Record, encoded: Encoded, task: Task) -> list[str]:
    """Whether one column carries most of the fit, as one that leaks the answer does."""
    schema, predictor = record.schema, record.predictor
    if (
        len(schema.inputs.names) < 2
        or schema.formula
        or not isinstance(encoded.numbers, np.ndarray)
    ):
        return []
    rows = np.flatnonzero(task.weights)
    count = max(1_000, min(_SAMPLE // task.classes, 2_000_000 // (predictor.weights.shape[1] + 1)))
    if len(rows) > count:
        rows = np.sort(np.random.default_rng(task.seed).choice(rows, count, replace=False))
    sample, weights = encoded.take(rows), task.weights[rows] / task.weights[rows].sum()
    numbers = sample.numbers.astype(np.float64)
    indicator_of = {at: column for column, (at, _) in enumerate(schema.indicators())}

    def without(at: int) -> Floats:
        """The margins with one input made the same in all rows."""
        changed = sample._replace(numbers=numbers.copy())
        if at in schema.numeric:
            column = schema.numeric.index(at)
            changed.numbers[:, column] = weights @ numbers[:, column]
        if sample.codes is not None and at in indicator_of:
            changed = changed._replace(codes=np.delete(sample.codes, indicator_of[at], axis=1))
        return predictor.margins(changed)

    sizes = numbers.std(axis=0)
    if record.factors is None:
        sizes *= np.abs(predictor.weights).max(axis=0)
    suspects = [schema.numeric[column] for column in np.argsort(-sizes)[:10]]
    suspects += list(indicator_of)[:50]
    margins = predictor.margins(sample)
    rests = {at: without(at) for at in suspects}
    at = max(
        rests, key=lambda at: np.abs(_centred(margins - rests[at], weights)).sum(axis=0) @ weights
    )

    def loss(scores: Floats) -> float:
        return _recalibrated_loss(scores, task.codes[rows], weights, record)

    nothing, whole = loss(0 * margins), loss(margins)
    gain = nothing - whole
    if not gain > 0.2 * nothing:
        return []
    lost, alone = (loss(rests[at]) - whole) / gain, (nothing - loss(margins - rests[at])) / gain
    if max(lost, alone) < (0.5 if len(schema.inputs.names) > 4 else 0.9) or lost < 0.3:
        return []
    return [
        f"Caution: {schema.inputs.names[at]!r} carries most of the fit. Check that it is known "
        "before the outcome is; if it is not, exclude it."
    ]


def _centred(margins: Floats, weights: Floats) -> Floats:
    return margins - (margins @ weights)[:, None]


def _recalibrated_loss(margins: Floats, codes: Indices, weights: Floats, record: Record) -> float:
    """About the least log loss of these margins times one factor, with fresh intercepts."""
    link, classes = record.link, len(record.classes)
    scores = _centred(link.log_probabilities(margins), weights)
    shares = np.bincount(codes, weights, classes) + 1e-9
    losses = []
    for factor in (0.0, 0.3, 0.6, 1.0, 1.5):
        odds = np.exp(factor * (scores - scores.max(axis=0))) + 1e-100
        prior = shares
        for _ in range(6):
            prior = shares / (odds @ (weights / (prior @ odds)))
        own = prior[codes] * odds[codes, np.arange(len(codes))]
        losses.append(-float(weights @ np.log(own / (prior @ odds))))
    return min(losses)
