"""Importance samples of an objective's rows, for cheap Hessians and warm starts."""

import dataclasses

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.objective.evaluation import Evaluation
from logitlab.objective.objective import Objective
from logitlab.objective.source import Batch, MemorySource, all_rows

_HELD_ENTRIES = 4_000_000  # they take no more room than one chunk
# Measuring leverage takes two passes. It is kept for so many, and until f has moved by this share.
_LEVERAGE_PASSES, _MOVE = 7, 0.01


def held_if_small(objective: Objective) -> Objective:
    """The same objective, on a copy of its rows if they are streamed and there is room."""
    small = objective.fits_whole or objective.source.entries <= _HELD_ENTRIES
    if objective.source.held or not small:
        return objective
    return _on_rows(objective, all_rows(objective.source))


def thinned(objective: Objective, count: float, least: float) -> Objective:
    """The same problem on about `count` rows, with about `least` or all of each class."""
    totals, loss, key = objective.class_totals, objective.loss, (objective.seed, 0)
    rates = np.maximum(count / totals.sum(), least / totals)

    def choose(batch: Batch) -> tuple[Indices, Floats]:
        labels, weights, *_ = batch.response
        return _draw(key, batch, rates[loss.decode(labels)] * weights)

    found = _on_rows(objective, objective.source.sample(choose))
    found.seed += 1
    return found


def _on_rows(objective: Objective, rows: Batch) -> Objective:
    source = MemorySource(rows.design, rows.response, objective.loss.outputs)
    return dataclasses.replace(objective, source=source)


class Sampler:
    """Draws rows in proportion to what they add to the Hessian at a point."""

    def __init__(self, objective: Objective) -> None:
        self._objective, self._draws = objective, 0
        self._inverse: Floats | None = None  # of each column's curvature
        self._leverages: dict[int, Floats] = {}  # of the batches that are kept, by their start
        self._good_until, self._value = 0, 0.0  # the passes, and f when they were measured

    def measure_leverage(self, point: Evaluation, among: Array | bool = True) -> None:
        """Weigh rows by leverage too, so that samples do not miss the few rows of a rare column."""
        objective, has_moved = self._objective, abs(point.value - self._value) > _MOVE * point.value
        if objective.has_outliers and has_moved and objective.passes >= self._good_until:
            self._value = point.value
            self._inverse = among / (point.column_moments()[1] + objective.penalty.ridge + 1e-200)
            self._leverages, self._good_until = {}, objective.passes + _LEVERAGE_PASSES
            objective.count_pass()

    def draw(self, point: Evaluation, count: float, *, unbiased: bool = True) -> Batch:
        """At most about `count` rows.

        Unbiased, their weights are raised to stand for all rows. Otherwise their Hessian is a
        true lower bound on the whole one.
        """
        rate, key = self._allowed(count) / (self._totals(point).sum() or np.inf), self._next_key()

        def choose(batch: Batch) -> tuple[Indices, Floats]:
            rows, factors = _draw(key, batch, self._importance(batch).sum(axis=0) * rate)
            return rows, factors if unbiased else np.ones(len(rows))

        return point.rows.sample(choose)

    def draw_for_each_output(self, point: Evaluation, count: float) -> Batch:
        """One draw that holds a sample for each output. See `Batch.of_output`."""
        totals, key = self._totals(point)[:, None], self._next_key()
        rates = self._allowed(count, len(totals)) / np.where(totals > 0, totals, np.inf)

        def choose(batch: Batch) -> tuple[Indices, Floats]:
            probabilities, uniforms = self._importance(batch) * rates, _uniforms(key, batch)
            rows = np.flatnonzero(uniforms < probabilities.max(axis=0))
            probabilities = probabilities.take(rows, axis=1)
            return rows, (uniforms[rows] < probabilities) / np.clip(probabilities, 1e-300, 1)

        return point.rows.sample(choose)

    def _importance(self, batch: Batch) -> Floats:
        """What each row adds to each output's Hessian."""
        if self._inverse is None:
            return batch.local.curvature
        if (leverage := self._leverages.get(batch.start)) is None:
            leverage = batch.design.times(self._inverse, squared=True)
            if self._objective.source.held:
                self._leverages[batch.start] = leverage
        # No true leverage exceeds 1. A stale one may be so large as to crowd out all other rows.
        return np.minimum(batch.local.curvature * leverage, 1.0)

    def _totals(self, point: Evaluation) -> Floats:
        if self._inverse is None:
            return point.output_curvature()  # which takes no pass
        return point.rows.sum(lambda batch: self._importance(batch).sum(axis=1))

    def _allowed(self, count: float, outputs: int = 1) -> float:
        room = self._objective.source.capacity / outputs**0.5
        return count if self._objective.fits_whole else min(count, room)

    def _next_key(self) -> tuple[int, int]:
        self._draws += 1
        return self._objective.seed, self._draws


def _uniforms(key: tuple[int, int], batch: Batch) -> Floats:
    return np.random.default_rng([*key, batch.start]).random(batch.design.rows)


def _draw(key: tuple[int, int], batch: Batch, probabilities: Floats) -> tuple[Indices, Floats]:
    rows = np.flatnonzero(_uniforms(key, batch) < probabilities)
    return rows, np.maximum(1.0 / probabilities[rows], 1.0)
