"""Average marginal effects and intervals for probabilities, by the delta method."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from logitlab import limits, progress
from logitlab.arrays import Floats, Indices, slices
from logitlab.dataset.rows import Rows
from logitlab.inference import estimates, settings
from logitlab.inference.estimates import Estimates
from logitlab.inference.identifiability import VANISHING
from logitlab.inference.settings import Setting
from logitlab.inference.standard_errors import StandardErrors
from logitlab.model.evidence import Evidence
from logitlab.model.prediction import NewRows
from logitlab.model.record import Record
from logitlab.table.fields import Field
from logitlab.table.schema import Encoded
from logitlab.terms import expressions
from logitlab.terms.formula import UndefinedError
from logitlab.terms.terms import Terms, numeric_values

_PROBE_ROWS = 20
_STEP = 1e-5  # of a numerical derivative, in standard deviations


def _per_class(record: Record, margins: Floats) -> Floats:
    """Margins with one row for each class: a binary model's gets a row of zeros added."""
    if record.link.positive is None:
        return margins
    return margins * (np.arange(2) == record.link.positive)[:, None]


def probability_limits(errors: StandardErrors, new: NewRows) -> tuple[Floats, Floats]:
    """Wald's lower and upper limits on each class's log-odds, turned into probabilities."""
    from scipy.special import expit, logsumexp, softmax

    record, evidence, critical = new.record, errors.evidence, errors.critical_value
    assert evidence is not None
    scores, outputs = _per_class(record, new.margins()), len(record.coef)
    ends = np.empty((2, scores.shape[1], len(scores)))
    for rows in slices(scores.shape[1], 1 + 1_000_000 // len(evidence.predictor.bias)):
        changes = evidence.predictor.margins(new.encoded.take(rows))
        changes = _per_class(record, changes.reshape(-1, outputs, changes.shape[1]))
        for code in range(len(scores)):
            others = np.delete(scores[:, rows], code, axis=0)
            against = (softmax(others, axis=0) * np.delete(changes, code, axis=1)).sum(axis=1)
            moves = changes[:, code] - against
            error = estimates.errors(moves, evidence.rank, errors.sandwich, 1e-6)
            odds = scores[code, rows] - logsumexp(others, axis=0)
            ends[:, rows, code] = expit(odds + np.outer([-critical, critical], error))
    return ends[0], ends[1]


class Average(NamedTuple):
    probabilities: Floats  # (classes,)
    changes: Floats  # (directions, classes): their Jacobian along the directions of the `Evidence`


class Population(NamedTuple):
    """Rows to average the probabilities over."""

    record: Record
    evidence: Evidence | None
    encoded: Encoded
    shares: Floats
    offset: Floats | None

    @classmethod
    def of(cls, record: Record, evidence: Evidence | None, rows: Rows) -> Population:
        encoded = record.schema.read(rows.table, rows.roles.values())[0]
        size = 16.0 * math.prod(encoded.numbers.shape)
        limits.require_memory(size, "Averaging over these rows", "Give a sample of them.")
        return cls(
            record, evidence, encoded, rows.all_weights / rows.all_weights.sum(), rows.offset
        )

    def at(self, setting: Setting) -> Population:
        return self._replace(encoded=settings.applied(self.encoded, setting))

    def average(self, shares: Floats | None = None, **changes: Any) -> Average:
        """`changes` are to the fields of `encoded`."""
        record, evidence, encoded, own_shares, offset = self
        changed, shares = replace(encoded, **changes), own_shares if shares is None else shares
        margins = record.predictor.margins(changed) + (0 if offset is None else offset)
        probabilities = record.link.probabilities(margins)
        if evidence is None:
            return Average(probabilities @ shares, np.zeros((0, len(probabilities))))
        positive = record.link.positive
        outputs = range(len(probabilities)) if positive is None else [positive]
        own = np.eye(len(probabilities))[:, outputs, None]
        slopes = probabilities[:, None] * (own - probabilities[outputs]) * shares
        return Average(probabilities @ shares, evidence.predictor.weighted_sums(changed, slopes))


def risk_limits(averages: Sequence[Average], errors: StandardErrors) -> Estimates:
    """Of shape (classes, averages). The limits are Wald's on the log-odds of each risk."""
    from scipy.special import expit, logit

    risks = np.array([one.probabilities for one in averages]).T
    changes = np.stack([one.changes for one in averages], axis=-1)
    se, evidence = errors.of(changes, VANISHING), errors.evidence
    if evidence and errors.inference.record.status == "separated":
        # A risk that separation drives to 0 or 1 has no curvature left to give it an error. Any
        # other that moves along the separation is only where the fit happened to stop.
        is_certain = np.minimum(risks, 1 - risks) < VANISHING
        moves = (np.abs(changes[evidence.rank :]) > VANISHING).any(axis=0) | (evidence.rank == 0)
        se[is_certain | moves], risks[moves & ~is_certain] = np.nan, np.nan
    with np.errstate(all="ignore"):
        found = errors.wald(logit(risks), se / (risks * (1 - risks)))
    return Estimates(risks, se, found.p, expit(found.lower), expit(found.upper))


def marginal_effects(
    rows: Population, as_ratio: bool, by_whole_unit: list[str]
) -> Iterator[tuple[str, Floats, Floats]]:
    """The effect of each numeric input and each level on each class's average probability.

    It yields a name, the effects, and their Jacobian. If `as_ratio`, they are on the logarithm of
    that average. An input that is not differentiable gets the effect of one more unit, and is added
    to `by_whole_unit`.
    """
    rows = rows.at({})  # Its numbers are then a copy, which may be changed in place.
    record, encoded, shares, average = rows.record, rows.encoded, rows.shares, rows.average
    schema, numbers = record.schema, encoded.numbers

    def difference(name: str, low: Average, high: Average) -> tuple[str, Floats, Floats]:
        if not as_ratio:
            return name, high.probabilities - low.probabilities, high.changes - low.changes
        changes = high.changes / high.probabilities - low.changes / low.probabilities
        return name, np.log(high.probabilities / low.probabilities), changes

    def slope(name: str, low: Average, high: Average) -> tuple[str, Floats, Floats]:
        rise, changes = high.probabilities - low.probabilities, high.changes - low.changes
        if not as_ratio:
            return name, rise, changes
        risks, own = average()
        return name, rise / risks, (changes - rise / risks * own) / risks

    def at_level(at: int, level: int) -> Average:
        return average(codes=encoded.codes | {at: np.full(len(encoded), level)})

    def at_values(column: int, values: Floats, shares: Floats) -> Average:
        before, numbers[:, column] = numbers[:, column].copy(), values
        found, numbers[:, column] = average(shares), before
        return found

    terms, done, clock = record.terms, set[str](), progress.Clock()
    for at, name in enumerate(schema.inputs.names):
        clock.report(f"the effect of {name}", at / len(schema.inputs.names))
        field = schema.fields[at] if schema.fields else None
        if (column := schema.number_column(at)) is None:
            assert field is not None
            if field.kind == "text":
                continue
            base = at_level(at, field.base_level)
            for level, text in enumerate(schema.level_names(at)):
                if level != field.base_level:
                    yield difference(f"{name}={text}", base, at_level(at, level))
            continue
        uses = terms.expressions(at)
        if uses and all(map(expressions.is_condition, uses)) and at not in terms.linear_inputs:
            for text in (text for text in uses if text not in done):
                yield difference(text, average(held={text: 0.0}), average(held={text: 1.0}))
            done.update(uses)
            continue
        values = numbers[:, column].copy()
        step: Any = _STEP * (values.std() if np.ptp(values) else 1.0)
        if terms.transforms(at) and (values > 0).all():
            step = np.minimum(step, _STEP * values)  # A logarithm bends sharply near zero.
        low, high = values - step, values + step
        is_slope = False
        if _is_flag(field, values[~encoded.gaps[column]] if column in encoded.gaps else values):
            low, high = 0 * values, 0 * values + 1
        elif any(block.jumps(at) for block in terms.blocks) or (
            uses and not _is_differentiable(terms, uses, encoded, column, (low, high))
        ):
            low, high = values, values + 1
            by_whole_unit.append(name)
        else:
            is_slope = True
        ends = (
            at_values(column, end, shares / (2 * step) if is_slope else shares)
            for end in (low, high)
        )
        yield (slope if is_slope else difference)(name, *ends)


def _is_differentiable(
    terms: Terms, uses: list[str], encoded: Encoded, column: int, ends: Any
) -> bool:
    """Whether the terms are defined at both `ends` of each row's step, and nowhere jump.

    A hinge has a comparison but no jump, so jumps are found numerically: they do not shrink on a
    finer grid. Several rows are tried, since another input may be 0 in one and hide the jump.
    """
    values = encoded.numbers[:, column]

    def terms_at(values: Floats, rows: Indices) -> Floats:
        moved = encoded.take(rows)
        moved.numbers[:, column] = values
        return numeric_values(terms.blocks, moved)

    def largest_changes(points: int) -> Floats:
        grid = np.linspace(values.min(), values.max() + 1, points)
        rows = range(0, len(values), 1 + len(values) // _PROBE_ROWS)
        along = (terms_at(grid, np.full(points, row)) for row in rows)
        return np.max([np.abs(np.diff(one, axis=0)).max(axis=0) for one in along], axis=0)

    try:
        for end in ends:
            terms_at(end, np.arange(len(end)))
    except UndefinedError:
        return False
    if not any(map(expressions.has_steps, uses)):
        return True
    coarse, fine = largest_changes(200), largest_changes(2_000)
    return bool(coarse.any() and (fine <= coarse / 2).all())


def _is_flag(field: Field | None, values: Floats) -> bool:
    """Whether the input is only ever 0 or 1: in training, if that is known, and in these rows."""
    if field and field.kind == "boolean":
        return True
    span = field.span if field and field.span else [0, 1]
    return list(span) == [0, 1] and bool(((values == 0) | (values == 1)).all())
