"""Importance samples of an objective's rows, for cheap Hessians and warm starts."""

import dataclasses

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.objective.objective import Objective
from logitlab.objective.source import Batch, MemorySource

_HELD_ENTRIES = 4_000_000  # they take no more room than one chunk


def all_rows(objective: Objective) -> Batch:
    """Every row, in this process. It is for data that `fits_whole`."""
    if isinstance(objective.source, MemorySource):
        return objective.source.whole()
    return objective.gather(lambda one: (np.arange(one.design.rows), np.ones(one.design.rows)))


def held_if_small(objective: Objective) -> Objective:
    """The same objective, on a copy of its rows if they are streamed and there is room."""
    small = objective.fits_whole or objective.source.entries <= _HELD_ENTRIES
    if objective.source.keeps_state or not small:
        return objective
    rows = all_rows(objective)
    source = MemorySource(rows.design, rows.response, objective.loss.outputs)
    return dataclasses.replace(objective, source=source)


def by_curvature(objective: Objective, count: float, *, unbiased: bool = True) -> Batch:
    """At most about `count` rows, drawn in proportion to what they add to the Hessian.

    Unbiased, their weights are raised to stand for all rows. Otherwise their Hessian is a
    true lower bound on the whole one.
    """
    rate = _allowed(objective, count) / (_total_importance(objective).sum() or np.inf)
    key = _next_key(objective)

    def choose(batch: Batch) -> tuple[Indices, Floats]:
        rows, factors = _draw(key, batch, _importance(batch).sum(axis=0) * rate)
        return rows, factors if unbiased else np.ones(len(rows))

    return objective.gather(choose)


def for_each_output(objective: Objective, count: float) -> Batch:
    """One draw that holds a `by_curvature` sample for each output. See `Batch.of_output`."""
    totals, key = _total_importance(objective)[:, None], _next_key(objective)
    rates = _allowed(objective, count, len(totals)) / np.where(totals > 0, totals, np.inf)

    def choose(batch: Batch) -> tuple[Indices, Floats]:
        probabilities, uniforms = _importance(batch) * rates, _uniforms(key, batch)
        rows = np.flatnonzero(uniforms < probabilities.max(axis=0))
        probabilities = probabilities.take(rows, axis=1)
        return rows, np.where(
            uniforms[rows] < probabilities, 1 / np.clip(probabilities, 1e-300, 1), 0.0
        )

    return objective.gather(choose)


def thinned(objective: Objective, count: float, least: float) -> Objective:
    """The same problem on about `count` rows, with about `least` or all of each class."""
    totals, loss, key = objective.class_totals, objective.loss, _next_key(objective)
    rates = np.maximum(count / totals.sum(), least / totals)

    def choose(batch: Batch) -> tuple[Indices, Floats]:
        labels, weights, *_ = batch.response
        return _draw(key, batch, rates[loss.decode(labels)] * weights)

    rows = objective.gather(choose)
    source = MemorySource(rows.design, rows.response, loss.outputs)
    return dataclasses.replace(objective, source=source, seed=objective.seed + 1)


def refresh_leverage(objective: Objective, among: Array | bool = True) -> None:
    """Measure each row's leverage, so that samples do not miss the few rows of a rare column."""
    if not objective.has_outliers or objective.passes < objective.leverage_good_until:
        return
    inverse = among / (objective.column_moments()[1] + objective.penalty.ridge + 1e-200)

    def measure(batch: Batch) -> None:
        batch.leverage = batch.design.times(inverse, squared=True)

    if objective.source.keeps_state:
        objective.passes += 1
        objective.sum(measure)
    else:
        objective.leverage_weights = inverse
    objective.leverage_good_until = objective.passes + 6


def _importance(batch: Batch) -> Floats:
    """What each row adds to each output's Hessian."""
    own = batch.local.curvature
    return own if batch.leverage is None else own * batch.leverage


def _total_importance(objective: Objective) -> Floats:
    if not objective.source.keeps_state and objective.leverage_weights is None:
        return objective.output_curvature()  # which takes no pass
    return objective.sum(lambda batch: _importance(batch).sum(axis=1))


def _allowed(objective: Objective, count: float, outputs: int = 1) -> float:
    return count if objective.fits_whole else min(count, objective.source.capacity / outputs**0.5)


def _next_key(objective: Objective) -> tuple[int, int]:
    objective.draws += 1
    return objective.seed, objective.draws


def _uniforms(key: tuple[int, int], batch: Batch) -> Floats:
    return np.random.default_rng([*key, batch.start]).random(batch.design.rows)


def _draw(key: tuple[int, int], batch: Batch, probabilities: Floats) -> tuple[Indices, Floats]:
    rows = np.flatnonzero(_uniforms(key, batch) < probabilities)
    return rows, np.maximum(1.0 / probabilities[rows], 1.0)
