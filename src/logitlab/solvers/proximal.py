"""Directions for a penalty with corners: to the minimum of a quadratic model plus the penalty.

One score picks the working set: how hard the gradient pulls on a block, over its strength. The
gradient is exact and covers all terms, so a term that was left out is seen as soon as it matters.
A model is kept until the passes lost to its staleness would have paid for part of a new one.
"""

import math

import numpy as np

from logitlab import limits
from logitlab.arrays import Array, Floats
from logitlab.objective import Objective, Point, sampling
from logitlab.solvers.by_gram import ByGram
from logitlab.solvers.costs import NEGLIGIBLE, Costs
from logitlab.solvers.quadratic import Quadratic, Restraint

_SMALL = 150  # coefficients times fits; below it, importing Numba takes longer than it saves
_GRAM_ALWAYS = 2e7  # nanoseconds


class Proximal:
    def __init__(self, objective: Objective, costs: Costs, fits: int = 1) -> None:
        self._objective, self._costs, self._fits = objective, costs, fits
        self._compiled = costs.coupled_width * fits > _SMALL
        self.model: Quadratic | None = None
        self.looseness = 3.0  # of the duality gap, over the estimate
        self.took_whole_step = self.is_cheap = False
        self._covered = np.zeros(0, bool)
        self._price = 0.0  # of building the model, in passes
        self._waste = 0.0  # passes lost to its staleness
        self._rows_per_term = 30.0
        self._is_whole = self._is_fresh = False  # whether it has every row; and their latest state
        self._proposed: Floats | None = None
        self._estimate = math.inf  # of the distance to the minimum
        self._failures, self._collinear = 0, False
        self._origin: Floats | None = None  # of the last direction
        self._caution = 0.3  # of the floor under an outlying column's curvature
        self._ran_wild = False  # whether some step was cut to almost nothing

    def direction(self, point: Point, tolerance: float) -> Floats:
        """A descent direction at the point that was evaluated last."""
        pressure, was_fresh, self._is_fresh = self._pressure(point), self._is_fresh, False
        if self._proposed is not None:
            self.took_whole_step = not point.coefs[self._proposed == 0].any()
            self._waste += 0 if self.took_whole_step else 3
        if self._origin is not None and self._proposed is not None and self._objective.has_outliers:
            taken, left = (
                np.abs(point.coefs - end).sum() for end in (self._origin, self._proposed)
            )
            self._ran_wild |= bool(0 < taken < 0.1 * left)
            self._caution = 0.3 if taken < left else max(0.03, self._caution / 2)
        fall = self._estimate / point.value  # a step that lowers the loss changes the curvature
        stale = self._waste + (30 * fall if fall < math.inf else 0) >= 0.3 * self._price - 0.15
        if (
            (model := self.model) is None
            or stale
            or model.effort > model.patience
            or self._misses(point, pressure)
        ):
            model = self._rebuild(point, pressure)
        elif self._waste > 4 or self._ran_wild:
            model.relax(self._restraint(point, pressure))
        looseness = min(0.3, max(0.12, 3 * math.sqrt(fall)))
        self._proposed = model.minimum(
            point.coefs, point.gradient, self._objective.penalty, looseness
        )
        direction, self._origin = self._proposed - point.coefs, point.coefs
        estimate = abs(self._objective.slope(point, direction)) / 2
        if estimate > 0.02 * self._estimate and not self._is_fresh:
            self._waste += 1 if estimate < 0.3 * self._estimate else 2
        if was_fresh and 0.3 * self._estimate < estimate < 1e-4 * point.value:
            self._rows_per_term = min(2 * self._rows_per_term, 1e12)
        self._estimate = estimate
        return direction

    def predicted(self, coefs: Floats, loss_gradient: Floats) -> Floats:
        """The minimum for a new penalty, from a guess at a point and at the gradient there."""
        penalty = self._objective.penalty
        self._estimate, self._failures, self._origin = math.inf, 0, None
        guess = Point(coefs, 0.0, loss_gradient + penalty.ridge * coefs)
        pressure = self._pressure(guess)
        if (model := self.model) is None or self._misses(guess, pressure):
            model = self._rebuild(self._objective.at(coefs), pressure)
        self._proposed = model.minimum(coefs, guess.gradient, penalty, 0.03)
        self._is_fresh = False
        return self._proposed

    def exact_minimum(self, point: Point, slack: float) -> Floats:
        """The last direction's end, with no block off balance by over `slack` of its strength."""
        assert self.model is not None
        assert self._proposed is not None
        if self.model.is_exact:
            return self._proposed
        penalty = self._objective.penalty
        return self.model.minimum(point.coefs, point.gradient, penalty, 0, slack, self._proposed)

    def disappointed(self, looseness: float) -> None:
        """A proof failed, with a gap of this many times the estimate."""
        assert self.model is not None
        if looseness <= 30 * self._costs.rows / max(1, self.model.design.rows):
            self.looseness = looseness
            return
        self._waste += 1 + 0.2 * self._price
        self._rows_per_term = min(self._rows_per_term * (1 + self._is_fresh), 1e12)

    def recover(self) -> bool:
        """Try a fresh model, and then a larger one. False if there is nothing else."""
        if self._is_fresh and self._is_whole:
            self._failures += 1
        elif self._is_fresh:
            self._rows_per_term *= 3
        self._waste = math.inf
        return self._failures < 2

    def _pressure(self, point: Point) -> Floats:
        norms = self._objective.penalty.norms
        assert norms is not None
        return norms.by_term(norms.pulls(point.gradient) / norms.strength)

    def _restraint(self, point: Point, pressure: Floats) -> Restraint:
        """An outlying row without curvature must not be thrown far by one step."""
        reach, norms = self._objective.reach, self._objective.penalty.norms
        assert norms is not None
        excess = np.abs(point.gradient) * (1 + 1e-6 - 1 / np.fmax(pressure, 1))
        added = np.zeros(len(reach))
        if self._ran_wild:
            # Columns that share their few rows can throw them together, whatever pulls on each.
            imbalance = np.where(
                point.coefs, point.gradient + norms.subgradient(point.coefs), excess
            )
            usual = np.sqrt(np.square(imbalance[:, reach > 0] / reach[reach > 0]).mean())
            added = min(1.0, usual) * np.square(reach)
        return Restraint(excess * np.fmax(self._caution * reach, 0.003), added)

    def _misses(self, point: Point, pressure: Floats) -> bool:
        return bool((((pressure > 1 + 1e-9) | (point.coefs != 0)) > self._covered).any())

    def _rebuild(self, point: Point, pressure: Floats) -> Quadratic:
        objective, costs, penalty = self._objective, self._costs, self._objective.penalty
        chosen = self._covered = self._working_set(point, pressure)
        if costs.outputs > 1:  # a shift of all classes changes nothing, so one is held still
            chosen = chosen.copy()
            chosen[objective.output_curvature().argmax(), penalty.free] = False
        size = int(np.count_nonzero(chosen))
        rows = self._rows_per_term * max(size / costs.outputs**0.5, 100)
        rows = max(rows, min(0.3 * costs.one_pass / costs.gram(1, size), 100 * rows))
        most = rows > 0.5 * costs.rows  # then only rows with next to no curvature are left out
        self._is_whole = rows > 30 * costs.rows or (most and (costs.rows < 2000 or not costs.dense))
        self._is_whole |= costs.gram(costs.rows, size) < 0.15 * NEGLIGIBLE
        self._is_whole &= objective.fits_whole
        if not (most or self._is_whole):
            sampling.refresh_leverage(objective, chosen)
        sample = (
            sampling.all_rows(objective)
            if self._is_whole
            else sampling.by_curvature(objective, rows * (1 + 2 * most))
        )
        parts = sample, objective.loss, penalty, chosen, self._restraint(point, pressure)

        entries = costs.entries_among(sample.design.rows, size)
        building = costs.gram(sample.design.rows, size) + size**3 / 100
        solving = 100 * size**2 + (
            size**3 / 10 if penalty.norms and penalty.norms.groups is not None else 0
        )
        roomy = limits.fits_in_memory(32.0 * size**2)
        # Far from the minimum a few sweeps are enough. Near it, collinear columns take hundreds.
        far = self._fits == 1 and not self._estimate < 1e-2 * point.value
        sweeps = (300 if costs.dense else 40) / (1 + 9 * far)
        self._collinear |= self.model is not None and self.model.effort > self.model.patience
        self.model = None  # frees its memory first
        if roomy and (building + solving < sweeps * entries + _GRAM_ALWAYS or self._collinear):
            self.model = ByGram(*parts, compiled=self._compiled)
        else:
            from logitlab.solvers.by_columns import ByColumns

            self.model = ByColumns(*parts)
            if roomy:
                product = 2 * costs.one_pass * sample.design.rows / costs.rows
                self.model.patience = max(200, (building + solving) / product)
            building = 10 * entries
        self._price = (building + 1.5e5) / (costs.one_pass + 1e5) + (not self._is_whole)
        self.is_cheap = building + costs.one_pass + 15 * costs.rows <= 0.2 * NEGLIGIBLE
        self._waste, self._is_fresh = 0.0, True
        return self.model

    def _working_set(self, point: Point, pressure: Floats) -> Array:
        """What is not zero, and the blocks that are nearest to leaving it."""
        norms, useful = self._objective.penalty.norms, self._objective.useful_or_last
        assert norms is not None
        kept = np.empty(point.coefs.shape, bool)
        kept[:] = norms.by_term((norms.sizes(point.coefs) > 0) | (norms.strength == 0))
        support = int(np.count_nonzero(kept))
        if kept.size <= 1.5 * support + 130:
            return kept | useful
        others = np.broadcast_to(pressure, kept.shape)[~kept & useful]
        growth = max(100 * len(kept), min(1_000, len(others) // 200))
        room = min(int(np.count_nonzero(others > 1)), support + growth)
        room += 30 + int(0.15 * support)
        least = np.partition(others, -room)[-room] if room < len(others) else 0.0
        return kept | ((pressure >= least) & useful)
