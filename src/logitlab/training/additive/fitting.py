"""An additive model from start to end: main effects, any bins, rounds of pairs, and the proof."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from logitlab import progress
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.examples import Examples
from logitlab.dataset.preparation import Prepared
from logitlab.design import Design, threaded
from logitlab.options.request import Request
from logitlab.terms import placing
from logitlab.terms.axes import Axis, Calendar
from logitlab.terms.block import Block
from logitlab.terms.formula import naming_rows
from logitlab.terms.smooth import Smooth
from logitlab.terms.terms import Terms
from logitlab.training.additive import binning, screening
from logitlab.training.additive.learning import Learner, Start
from logitlab.training.additive.plan import Plan, axes_of, main_effects
from logitlab.training.additive.prior import Effect
from logitlab.training.additive.screening import Residuals, Screen
from logitlab.training.features import Candidate

_PAIRS_PER_ROUND = 20
_MOST_SCREENED = 50  # axes, whose main effects are the strongest
_MARGIN = 2.0  # of log marginal likelihood. With it, noise gets a pair in about one table of fifty.
# An axis of a pair has so many points for each cube root of the rows, within these limits.
_POINTS_PER_ROOT, _PAIR_POINTS = 0.8, (6, 16)


class AdditiveFit:
    """Everything here is learned from the rows that have weight in `examples`."""

    def __init__(
        self,
        prepared: Prepared,
        examples: Dataset[Examples],
        plan: Plan,
        request: Request,
        rows_per_weight: float,
    ) -> None:
        self._examples, self._task, self._plan = examples, prepared.task, plan
        self._rows_per_weight = rows_per_weight
        self._lam = request.lams[0] if request.lams else None
        self._standardize = request.scalings[0] if request.scalings else True
        encoded, counts = examples.sample.encoded, examples.sample.weights * rows_per_weight
        with naming_rows(examples.sample.rows.table):
            straight = prepared.terms(request.unpenalised).learned(encoded, counts)
        self._axes = axes_of(plan, encoded, counts)
        if plan.bins:
            # The cuts keep to a column's direction, so the fine steps that they come from need not.
            free = {at: sign for at, sign in plan.directions.items() if at not in plan.bins}
            self.learner = self._learned(main_effects(straight, plan, self._axes), free)
            self._axes = self._binned()
        self.learner = self._learned(main_effects(straight, plan, self._axes), plan.directions)
        own = {axis.input: axis for axis in self._axes if not isinstance(axis, Calendar)}
        own = {at: axis for at, axis in own.items() if axis.width > 1}  # One bin has no pairs.
        if named := [(own[a], own[b]) for a, b in plan.pairs if a in own and b in own]:
            self._add([tuple(map(self._coarse, pair)) for pair in named], is_optional=False)
        if plan.most_pairs:
            self._find_pairs()
        self._add([])  # This only sheds the terms that the last fit dropped.

    def _learner(
        self, terms: Terms, directions: dict[int, int], start: Start | None = None
    ) -> Learner:
        candidate = Candidate(terms, self._standardize, self._task.intercept, may_rotate=False)
        settings = self._task, self._lam, directions, self._rows_per_weight
        return Learner(self._examples, candidate, *settings, start)

    def _learned(self, terms: Terms, directions: dict[int, int]) -> Learner:
        learner = self._learner(terms, directions)
        learner.learn()
        return learner

    def _with_residuals(self) -> Dataset[tuple[Examples, Design, Residuals]]:
        coefs, link, rows_per_weight = self.learner.coefs, self._task.link, self._rows_per_weight

        def step(part: tuple[Examples, Design]) -> tuple[Examples, Design, Residuals]:
            examples, design = part
            margins = threaded.times(design, coefs) + examples.rows.offset_or_zero
            counts = examples.weights * rows_per_weight
            return examples, design, Residuals.of(examples.codes, counts, margins, link)

        return self.learner.problem.designs.map(step)

    def _binned(self) -> list[Axis]:
        progress.report("choosing the bins")
        learner, plan = self.learner, self._plan
        sums = self._with_residuals().sum(
            lambda part: np.array([threaded.moments(part[1], one, 1)[0] for one in part[2]])
        )
        rows, found = learner.problem.totals.sum() * self._rows_per_weight, {}
        for block, columns in learner.terms.stored_spans():
            if isinstance(block, Smooth) and (at := block.factors[0].input) in plan.bins:
                order = plan.directions.get(at, 0), at in plan.ordered
                found[at] = binning.binned(
                    block.factors[0], learner.coefs[:, columns], sums[..., columns], rows, *order
                )
        return [found.get(axis.input, axis) for axis in self._axes]

    def _coarse(self, axis: Axis) -> Axis:
        """More rows can fill a finer grid. What counts is those outside the commonest class."""
        totals = self.learner.problem.totals * self._rows_per_weight
        rows_per_class = (totals.sum() - totals.max()) / (len(totals) - 1)
        size = np.clip(_POINTS_PER_ROOT * rows_per_class ** (1 / 3), *_PAIR_POINTS)
        return placing.coarser(axis, round(float(size)))

    def _add(self, pairs: list[Any], is_optional: bool = True) -> None:
        """Add some pairs, and shed the terms that the last fit has no use for."""
        earlier, blocks, effects = self.learner, list[Block](), list[Effect]()
        for block in earlier.terms.blocks:
            own = earlier.prior.effects_of(block)
            if isinstance(block, Smooth) and (reduced := block.reduced({one.role for one in own})):
                block, kept = reduced
                own = [replace(one, block=block, basis=np.asarray(one.basis)[kept]) for one in own]
            is_pair = isinstance(block, Smooth) and len(block.factors) > 1
            if own or not is_pair:
                blocks.append(block)
                effects += own
        if not pairs and list(map(id, blocks)) == list(map(id, earlier.terms.blocks)):
            return
        new = [Smooth(list(pair)) for pair in pairs]
        start = Start(blocks, effects, earlier.point.coefs[:, -1:], earlier.passes)
        terms = replace(earlier.terms, blocks=[*blocks, *new])
        self.learner = self._learner(terms, self._plan.directions, start)
        for effect in self.learner.prior.effects:
            effect.is_optional &= is_optional or effect.role != "pair"
        if pairs:
            self.learner.learn()

    def _find_pairs(self) -> None:
        axes = [one for one in map(self._coarse, self._strongest_axes()) if one.width > 1]
        untried = list(itertools.combinations(range(len(axes)), 2))
        screen, room = Screen(axes), self._plan.most_pairs
        while untried and room:
            progress.report("looking for pairs")
            gains = screen.gains(
                self._with_residuals().sum(lambda part: screen.sums(part[0].encoded, part[2]))
            )
            untried.sort(key=lambda pair: -gains[pair])
            passed = screening.significant(
                np.array([gains[pair] for pair in untried]), self._plan.most_pairs - room, _MARGIN
            )
            if not (count := min(passed, _PAIRS_PER_ROUND, room)):
                return
            self._add([(axes[a], axes[b]) for a, b in untried[:count]])
            untried, room = untried[count:], room - count

    def _strongest_axes(self) -> list[Axis]:
        if len(self._axes) <= _MOST_SCREENED:
            return self._axes
        learner = self.learner
        terms = learner.problem.features
        sizes = np.abs(learner.problem.reported(learner.coefs).slopes).max(axis=0) * terms.spread
        by_input = learner.terms.largest_by_input(sizes)
        order = np.argsort([-by_input[axis.input] for axis in self._axes], kind="stable")
        return [self._axes[at] for at in np.sort(order[:_MOST_SCREENED])]
