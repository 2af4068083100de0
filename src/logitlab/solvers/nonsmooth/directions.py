"""Proximal Newton directions, for a lasso or group lasso: to the minimum of a quadratic model.

The KKT ratio picks the working set. It is a block's gradient norm over its strength, and above 1
the block should leave zero. The gradient is exact and covers all terms, so a term that was left out
is seen as soon as it matters. A model is kept until the passes lost to its staleness would have
paid for part of a new one.
"""

import math

import numpy as np

from logitlab.arrays import Array, Floats
from logitlab.objective import Evaluation, Objective, Point
from logitlab.objective.sampling import Sampler
from logitlab.objective.source import Batch, all_rows
from logitlab.penalty import Norms
from logitlab.solvers.costs import NEGLIGIBLE, Costs
from logitlab.solvers.damping import CUT_SHORT, Damping
from logitlab.solvers.nonsmooth.by_gram import ByGram
from logitlab.solvers.nonsmooth.by_products import ByProducts
from logitlab.solvers.nonsmooth.quadratic import Quadratic

# A Gram matrix is built if it costs fewer products than a model is likely to take. At first that is
# so many, and on dense columns, which are often collinear, as many for each fit. Later it is this
# many times the most so far, since models take more as the minimum nears.
_FIRST_PRODUCTS, _GROWTH = 10, 6
_GRAM_ALWAYS = 5e6  # nanoseconds
_ROWS_PER_TERM, _FEWEST_TERMS = 30.0, 100  # that a model's sample of the rows is drawn for
_FAST_FALL, _SLOW_FALL = 0.02, 0.3  # of the estimate in one step. A slower one wastes one or two.
_WASTE_PER_FALL = 30  # passes that are lost if f falls by its whole size, since curvature changes
_REBUILDING_WASTE = 0.3  # of a new model's price
_NEAR, _VERY_NEAR = 1e-2, 1e-4  # shares of f: estimates that are near the minimum
_TIGHTEST, _LOOSEST, _OF_A_PREDICTION = 0.12, 0.3, 0.03  # how far a model's minimum may be missed
_POLISH, _SPARE_COST = 1e-18, 0.3  # shares: of f; and of a pass, that more rows may always cost


class ProximalDirections:
    def __init__(self, objective: Objective, costs: Costs, fits: int) -> None:
        self._objective, self._costs = objective, costs
        self._sampler, self._damping = Sampler(objective), Damping(objective)
        self.model: Quadratic | None = None
        self.looseness, self.polish = 3.0, math.inf  # The first is of the duality gap.
        self.took_whole_step = False
        self._covered = np.zeros(0, bool)
        self._price = self._waste = 0.0  # passes: to build the model, and lost to its staleness
        self._rows_per_term, self._failures = _ROWS_PER_TERM, 0
        self._is_whole = self._is_fresh = False  # whether it has every row; and their latest state
        self._proposed = np.zeros(0)
        self._likely_products = _FIRST_PRODUCTS * (fits if costs.dense else 1)
        self._estimate = math.inf  # of the distance to the minimum

    @property
    def _norms(self) -> Norms:
        assert self._objective.penalty.norms is not None
        return self._objective.penalty.norms

    def direction(self, point: Evaluation, tolerance: float) -> Floats:
        kkt_ratio, was_fresh, self._is_fresh = self._kkt_ratio(point), self._is_fresh, False
        fall, model = min(self._estimate / point.value, 1.0), self.model
        waste = self._waste + _WASTE_PER_FALL * fall * (self._estimate < math.inf)
        is_stale = waste >= _REBUILDING_WASTE * (self._price - 0.5)
        if not model or is_stale or model.is_spent or self._misses(point, kkt_ratio):
            model = self._rebuild(point, kkt_ratio)
        looseness = min(_LOOSEST, max(_TIGHTEST, 3 * math.sqrt(fall)))
        self._proposed = model.minimum(point, self._objective.penalty, looseness)
        direction = self._proposed - point.coefs
        estimate = abs(self._objective.slope(point, direction)) / 2
        if not self._is_fresh:
            self._waste += estimate > _FAST_FALL * self._estimate
            self._waste += estimate > _SLOW_FALL * self._estimate
        if was_fresh and _SLOW_FALL * self._estimate < estimate < _VERY_NEAR * point.value:
            self._enlarge_sample(2)  # Even a fresh model was poor.
        self._estimate = estimate
        return direction

    def learn(self, start: Point, end: Point, taken: float) -> None:
        self._damping.learn(start, end, taken)
        self.took_whole_step = taken == 1
        if taken < CUT_SHORT:  # The sample may lack the rows that cut the step short.
            self._enlarge_sample(2)

    def release(self) -> None:
        self._estimate, self._failures, self.took_whole_step = math.inf, 0, True

    def predicted(self, coefs: Floats, loss_gradient: Floats) -> Floats:
        penalty = self._objective.penalty
        guess = Point(coefs, 0.0, loss_gradient + penalty.ridge * coefs)
        kkt_ratio = self._kkt_ratio(guess)
        if (model := self.model) is None or self._misses(guess, kkt_ratio):
            model = self._rebuild(self._objective.at(coefs), kkt_ratio)
        self._proposed, self._is_fresh = model.minimum(guess, penalty, _OF_A_PREDICTION), False
        return self._proposed

    def exact_minimum(self, point: Point, slack: float) -> Floats:
        """The model's minimum, with no KKT violation above `slack` times a block's strength."""
        assert self.model is not None
        if self.model.is_exact:
            return self._proposed
        return self.model.minimum(point, self._objective.penalty, 0, slack, self._proposed)

    def proof_failed(self, looseness: float) -> None:
        """Adapt after a duality gap that was `looseness` times the estimate of it."""
        assert self.model is not None
        # A sample's bound is looser by the share of the rows that it lacks, however good the step.
        if looseness <= _ROWS_PER_TERM * self._costs.rows / max(1, self.model.design.rows):
            self.looseness = looseness
        else:
            self._waste += 1 + _REBUILDING_WASTE * self._price / 2
            self._enlarge_sample(1 + self._is_fresh)

    def recover(self) -> bool:
        """Try a fresh model, and then a larger one."""
        self._failures += self._is_fresh and self._is_whole
        self._enlarge_sample(3 if self._is_fresh else 1)
        self._waste = math.inf
        return self._failures < 2

    def _enlarge_sample(self, factor: float) -> None:
        self._rows_per_term = min(factor * self._rows_per_term, 1e12)

    def _kkt_ratio(self, point: Point) -> Floats:
        return self._norms.by_term(self._norms.dual_norms(point.gradient) / self._norms.strength)

    def _misses(self, point: Point, kkt_ratio: Floats) -> bool:
        return bool((((kkt_ratio > 1 + 1e-9) | (point.coefs != 0)) > self._covered).any())

    def _sample(self, point: Evaluation, chosen: Array) -> Batch:
        costs, size = self._costs, int(np.count_nonzero(chosen))
        rows = self._rows_per_term * max(size / costs.outputs**0.5, _FEWEST_TERMS)
        rows = max(rows, _SPARE_COST * costs.one_pass / costs.gram(1, size))
        most = rows > costs.rows / 2  # Then only rows with next to no curvature are left out.
        is_cheap = costs.rows < 2_000 or not costs.dense
        self._is_whole = rows > _ROWS_PER_TERM * costs.rows or (most and is_cheap)
        self._is_whole &= self._objective.fits_whole
        if self._is_whole:
            return all_rows(point.rows)
        self._sampler.measure_leverage(point, chosen)
        return self._sampler.draw(point, rows * (3 if most else 1))

    def _rebuild(self, point: Evaluation, kkt_ratio: Floats) -> Quadratic:
        objective, costs, penalty = self._objective, self._costs, self._objective.penalty
        chosen = self._covered = self._working_set(point, kkt_ratio)
        sample, size = self._sample(point, chosen), int(np.count_nonzero(chosen))
        of_zeros = point.gradient * (1 - 1 / np.fmax(kkt_ratio, 1))
        of_others = point.gradient + self._norms.subgradient(point.coefs)
        violation = np.where(point.coefs, of_others, of_zeros)
        damping, rows = self._damping.at(violation), sample.design.rows
        building, solving = costs.gram_model(rows, size, self._norms.groups is not None)
        product = costs.product(rows, int(np.count_nonzero(chosen.any(axis=0))), size)
        patience = (building + solving) / product
        if self.model:
            self._likely_products = max(self._likely_products, _GROWTH * self.model.products)
        self.model = None  # frees its memory first
        if patience < self._likely_products or building + solving < _GRAM_ALWAYS:
            if costs.outputs > 1:  # a shift of all classes changes nothing, so one is held still
                chosen = chosen.copy()
                chosen[point.output_curvature().argmax(), penalty.free] = False
            self.model = ByGram(sample, objective.loss, penalty, chosen, damping)
        else:
            self.model = ByProducts(sample, objective.loss, penalty, chosen, damping)
            self.model.patience, building = patience, 2 * product
        self._price = (building + 1.5e5) / (costs.one_pass + 1e5) + (not self._is_whole)
        self.polish = _POLISH if building + costs.one_pass <= NEGLIGIBLE / 8 else math.inf
        self._waste, self._is_fresh = 0.0, True
        return self.model

    def _working_set(self, point: Point, kkt_ratio: Floats) -> Array:
        """The coefficients that are not zero, and the blocks with the highest KKT ratios.

        It may double at each step, and has some room for zeros that are only close to entering.
        """
        norms, useful = self._norms, np.append(self._objective.useful, True)
        kept = np.empty(point.coefs.shape, bool)
        kept[:] = norms.by_term((norms.sizes(point.coefs) > 0) | (norms.strength == 0))
        support = int(np.count_nonzero(kept))
        if kept.size <= 1.5 * support + 130:
            return kept | useful
        others = np.broadcast_to(kkt_ratio, kept.shape)[~kept & useful]
        growth = max(100 * len(kept), min(1_000, len(others) // 200))
        room = min(int(np.count_nonzero(others > 1)), support + growth) + 30 + int(0.15 * support)
        least = np.partition(others, -room)[-room] if room < len(others) else 0.0
        return kept | ((kkt_ratio >= least) & useful)
