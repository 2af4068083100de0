"""Proximal Newton directions, for a lasso or group lasso: to the minimum of a quadratic model.

The KKT ratio picks the working set. It is a block's gradient norm over its strength, and above 1
the block should leave zero. The gradient is exact and covers all terms, so a term that was left out
is seen as soon as it matters. A model is kept until the passes lost to its staleness would have
paid for part of a new one.
"""

import math

import numpy as np

from logitlab import limits
from logitlab.arrays import Array, Floats
from logitlab.objective import Objective, Point, sampling
from logitlab.solvers.costs import NEGLIGIBLE, Costs
from logitlab.solvers.quadratic import AddedCurvature, Quadratic
from logitlab.solvers.quadratic_by_gram import ByGram

_GRAM_ALWAYS = 2e7  # nanoseconds


class ProximalDirections:
    def __init__(self, objective: Objective, costs: Costs, fits: int = 1) -> None:
        self._objective, self._costs, self._fits = objective, costs, fits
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
        kkt_ratio, was_fresh, self._is_fresh = self._kkt_ratio(point), self._is_fresh, False
        if self._proposed is not None:
            self.took_whole_step = not point.coefs[self._proposed == 0].any()
            self._waste += 0 if self.took_whole_step else 3
        if self._origin is not None and self._proposed is not None and self._objective.has_outliers:
            taken = np.abs(point.coefs - self._origin).sum()
            left = np.abs(point.coefs - self._proposed).sum()
            self._ran_wild |= bool(0 < taken < 0.1 * left)
            self._caution = 0.3 if taken < left else max(0.03, self._caution / 2)
        fall = self._estimate / point.value  # a step that lowers the loss changes the curvature
        stale = self._waste + (30 * fall if fall < math.inf else 0) >= 0.3 * self._price - 0.15
        model = self.model
        if not model or stale or model.effort > model.patience or self._misses(point, kkt_ratio):
            model = self._rebuild(point, kkt_ratio)
        elif self._waste > 4 or self._ran_wild:
            model.relax(self._added_curvature(point, kkt_ratio))
        looseness = min(0.3, max(0.12, 3 * math.sqrt(fall)))
        penalty = self._objective.penalty
        self._proposed = model.minimum(point.coefs, point.gradient, penalty, looseness)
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
        kkt_ratio = self._kkt_ratio(guess)
        if (model := self.model) is None or self._misses(guess, kkt_ratio):
            model = self._rebuild(self._objective.at(coefs), kkt_ratio)
        self._proposed = model.minimum(coefs, guess.gradient, penalty, 0.03)
        self._is_fresh = False
        return self._proposed

    def exact_minimum(self, point: Point, slack: float) -> Floats:
        """The model's minimum, with no KKT violation above `slack` times a block's strength."""
        assert self.model is not None
        assert self._proposed is not None
        if self.model.is_exact:
            return self._proposed
        penalty = self._objective.penalty
        return self.model.minimum(point.coefs, point.gradient, penalty, 0, slack, self._proposed)

    def proof_failed(self, looseness: float) -> None:
        """Adapt after a duality gap that was `looseness` times the estimate of it."""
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

    def _kkt_ratio(self, point: Point) -> Floats:
        norms = self._objective.penalty.norms
        assert norms is not None
        return norms.by_term(norms.dual_norms(point.gradient) / norms.strength)

    def _added_curvature(self, point: Point, kkt_ratio: Floats) -> AddedCurvature:
        """Extra curvature that stops one step from throwing a column's outlying rows far."""
        sizes, norms = self._objective.outlier_size, self._objective.penalty.norms
        assert norms is not None
        excess = np.abs(point.gradient) * (1 + 1e-6 - 1 / np.fmax(kkt_ratio, 1))
        added = np.zeros(len(sizes))
        if self._ran_wild:
            # Columns that share their few rows can throw them together, whatever their gradients.
            slopes = point.gradient + norms.subgradient(point.coefs)
            violation = np.where(point.coefs, slopes, excess)
            usual = np.sqrt(np.square(violation[:, sizes > 0] / sizes[sizes > 0]).mean())
            added = min(1.0, usual) * np.square(sizes)
        return AddedCurvature(excess * np.fmax(self._caution * sizes, 0.003), added)

    def _misses(self, point: Point, kkt_ratio: Floats) -> bool:
        return bool((((kkt_ratio > 1 + 1e-9) | (point.coefs != 0)) > self._covered).any())

    def _rebuild(self, point: Point, kkt_ratio: Floats) -> Quadratic:
        objective, costs, penalty = self._objective, self._costs, self._objective.penalty
        chosen = self._covered = self._working_set(point, kkt_ratio)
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
        if self._is_whole:
            sample = sampling.all_rows(objective)
        else:
            sample = sampling.by_curvature(objective, rows * (1 + 2 * most))
        parts = sample, objective.loss, penalty, chosen, self._added_curvature(point, kkt_ratio)

        entries = costs.entries_among(sample.design.rows, size)
        building = costs.gram(sample.design.rows, size) + size**3 / 100
        has_groups = penalty.norms and penalty.norms.groups is not None
        solving = 100 * size**2 + (size**3 / 10 if has_groups else 0)
        roomy = limits.fits_in_memory(32.0 * size**2)
        # Far from the minimum a few sweeps are enough. Near it, collinear columns take hundreds.
        far = self._fits == 1 and not self._estimate < 1e-2 * point.value
        sweeps = (300 if costs.dense else 40) / (1 + 9 * far)
        self._collinear |= self.model is not None and self.model.effort > self.model.patience
        self.model = None  # frees its memory first
        if roomy and (building + solving < sweeps * entries + _GRAM_ALWAYS or self._collinear):
            self.model = ByGram(*parts)
        else:
            from logitlab.solvers.quadratic_by_columns import ByColumns

            self.model = ByColumns(*parts)
            if roomy:
                product = 2 * costs.one_pass * sample.design.rows / costs.rows
                self.model.patience = max(200, (building + solving) / product)
            building = 10 * entries
        self._price = (building + 1.5e5) / (costs.one_pass + 1e5) + (not self._is_whole)
        self.is_cheap = building + costs.one_pass + 15 * costs.rows <= 0.2 * NEGLIGIBLE
        self._waste, self._is_fresh = 0.0, True
        return self.model

    def _working_set(self, point: Point, kkt_ratio: Floats) -> Array:
        """The coefficients that are not zero, and the blocks with the highest KKT ratios."""
        norms, useful = self._objective.penalty.norms, self._objective.useful_or_last
        assert norms is not None
        kept = np.empty(point.coefs.shape, bool)
        kept[:] = norms.by_term((norms.sizes(point.coefs) > 0) | (norms.strength == 0))
        support = int(np.count_nonzero(kept))
        if kept.size <= 1.5 * support + 130:
            return kept | useful
        others = np.broadcast_to(kkt_ratio, kept.shape)[~kept & useful]
        growth = max(100 * len(kept), min(1_000, len(others) // 200))
        room = min(int(np.count_nonzero(others > 1)), support + growth)
        room += 30 + int(0.15 * support)
        least = np.partition(others, -room)[-room] if room < len(others) else 0.0
        return kept | ((kkt_ratio >= least) & useful)
