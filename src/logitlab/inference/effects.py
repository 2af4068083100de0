"""Uncertainty on the scale of probabilities, by the delta method."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Floats, slices
from logitlab.errors import InputError
from logitlab.inference import estimates
from logitlab.model.evidence import Evidence
from logitlab.model.predictor import Predictor
from logitlab.model.record import Record
from logitlab.table.fields import Field
from logitlab.table.schema import MISSING, Encoded
from logitlab.terms import expressions
from logitlab.terms.formula import Formula


def _class_scores(record: Record, margins: Floats) -> Floats:
    """Margins, whose last axes are (outputs, rows), with one score for each class."""
    if record.link.positive is None:
        return margins
    return margins * (np.arange(2) == record.link.positive)[:, None]


def probability_limits(
    record: Record,
    evidence: Evidence,
    encoded: Encoded,
    margins: Floats,
    sandwich: Floats | None,
    level: float,
) -> Floats:
    """Wald limits on each class's log-odds, as probabilities of shape (2, rows, classes)."""
    from scipy.special import expit, logsumexp, softmax

    scores, outputs = _class_scores(record, margins), len(margins)
    limits = np.empty((2, scores.shape[1], len(scores)))
    for rows in slices(scores.shape[1], 1 + 1_000_000 // len(evidence.predictor.bias)):
        changes = evidence.predictor.margins(encoded.take(rows))
        changes = _class_scores(record, changes.reshape(-1, outputs, changes.shape[1]))
        for code in range(len(scores)):
            others = np.delete(scores[:, rows], code, axis=0)
            against = (softmax(others, axis=0) * np.delete(changes, code, axis=1)).sum(axis=1)
            error = estimates.errors(changes[:, code] - against, evidence.rank, sandwich, 1e-6)
            odds = scores[code, rows] - logsumexp(others, axis=0)
            limits[:, rows, code] = expit(odds + np.outer([-1, 1], estimates.reach(level) * error))
    return limits


class _Average(NamedTuple):
    chances: Floats  # (classes,)
    changes: Floats  # (directions, classes)


def marginal_effects(
    record: Record,
    evidence: Evidence | None,
    encoded: Encoded,
    offset: Floats | None,
    weights: Floats,
    by_whole_unit: list[str],
) -> Iterator[tuple[str, Floats, Floats]]:
    """For each number and level: its name, its average effects by class, and their `changes`.

    The numbers that have no slope are added to `by_whole_unit`.
    """
    schema, shares = record.schema, weights / weights.sum()
    numbers = (
        encoded.numbers if isinstance(encoded.numbers, np.ndarray) else encoded.numbers.toarray()
    )
    numbers, codes = (
        np.array(numbers, float, order="F"),
        None if encoded.codes is None else encoded.codes.copy(),
    )
    changed = Encoded(numbers, codes, encoded.sizes)

    def average(held: tuple[str, float] | None = None, shares: Floats = shares) -> _Average:
        """`held` is an expression of the formula, and the value that it is given."""

        def holding(predictor: Predictor) -> Predictor:
            if held is None or not isinstance(predictor.basis, Formula):
                return predictor
            return replace(predictor, basis=predictor.basis.with_constant(*held))

        margins = holding(record.predictor).margins(changed) + (0 if offset is None else offset)
        chances = record.link.probabilities(margins)
        if evidence is None:
            return _Average(chances @ shares, np.zeros((0, len(chances))))
        outputs = range(len(chances)) if record.link.positive is None else [record.link.positive]
        own = np.eye(len(chances))[:, outputs, None]
        slopes = chances[:, None] * (own - chances[outputs]) * shares  # (classes, outputs, rows)
        return _Average(chances @ shares, holding(evidence.predictor).summed(changed, slopes))

    def difference(name: str, low: _Average, high: _Average) -> tuple[str, Floats, Floats]:
        return name, high.chances - low.chances, high.changes - low.changes

    def set_to(
        array: Floats, column: int, value: Floats | float, shares: Floats = shares
    ) -> _Average:
        before, array[:, column] = array[:, column].copy(), value
        found, array[:, column] = average(None, shares), before
        return found

    code_columns = schema.code_columns()
    formula, done = schema.formula, set[str]()
    for at, name in enumerate(schema.inputs.names):
        field = schema.fields[at] if schema.fields else None
        if field and field.kind == "category":
            if codes is None or at not in code_columns:
                continue
            column, levels = code_columns[at], [*field.levels, *[MISSING] * field.had_blanks]
            first, place_of_base = sum(encoded.sizes[:column]) - field.reference, field.base_level
            base = set_to(codes, column, -1 if field.reference else first + place_of_base)
            for place, level in enumerate(levels):
                if place != place_of_base:
                    moved = set_to(codes, column, first + place)
                    yield difference(f"{name}={level}", base, moved)
            continue
        uses = (
            [one.text for one in formula.computed if name in formula.inputs_of(one)]
            if formula
            else []
        )
        if uses and all(map(expressions.is_condition, uses)):
            for text in (text for text in uses if text not in done):
                yield difference(text, average((text, 0.0)), average((text, 1.0)))
            done.update(uses)
            continue
        column = schema.numeric.index(at)
        values = numbers[:, column].copy()
        step: Any = 1e-5 * (values.std() or 1.0)
        if formula and name in formula.transformed and (values > 0).all():
            step = np.minimum(step, 1e-5 * values)  # a logarithm bends sharply near zero
        low, high = values - step, values + step
        if _is_flag(field, column, encoded, values):
            low, high, step = 0 * values, 0 * values + 1, 0.5
        elif formula and (
            _jumps(formula, uses, changed, column) or not _is_defined(formula, changed, column, low)
        ):
            low, high, step = values, values + 1, 0.5  # there is no slope, so take one whole unit
            by_whole_unit.append(name)
        ends = (set_to(numbers, column, end, shares / (2 * step)) for end in (low, high))
        yield difference(name, *ends)


def _jumps(formula: Formula, uses: list[str], encoded: Encoded, column: int) -> bool:
    """Whether a term is discontinuous in this number. A hinge has a comparison, but no jump."""
    if not any(map(expressions.has_steps, uses)):
        return False

    def largest_changes(points: int) -> Floats:
        along = encoded.take(np.zeros(points, np.intp))
        values = encoded.numbers[:, column]
        along.numbers[:, column] = np.linspace(values.min(), values.max() + 1, points)
        return np.abs(np.diff(formula.of(along), axis=0)).max(axis=0)

    coarse, fine = largest_changes(200), largest_changes(2_000)
    return not coarse.any() or bool((fine > coarse / 2).any())


def _is_flag(field: Field | None, column: int, encoded: Encoded, values: Floats) -> bool:
    """Whether the input is only ever 0 or 1: in training, if that is known, and in these rows."""
    if field and field.kind == "boolean":
        return True
    for gapped, blank in encoded.gaps:
        values = values[~blank] if gapped == column else values
    span = field.span if field and field.span else [0, 1]
    return list(span) == [0, 1] and bool(((values == 0) | (values == 1)).all())


def _is_defined(formula: Formula, encoded: Encoded, column: int, values: Floats) -> bool:
    numbers = encoded.numbers.copy()
    numbers[:, column] = values
    try:
        formula.of(encoded._replace(numbers=numbers))
    except InputError:
        return False
    return True
