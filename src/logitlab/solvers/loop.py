"""The outer loop: find a direction, ask whether the point is good enough, take a step."""

import dataclasses
import math
from collections.abc import Callable

from logitlab import progress
from logitlab.objective import Evaluation, Objective, Point
from logitlab.solvers import line_search
from logitlab.solvers.costs import Costs
from logitlab.solvers.nonsmooth.directions import ProximalDirections
from logitlab.solvers.nonsmooth.duality import DualityStopping
from logitlab.solvers.protocols import (
    IMPROVING,
    Directions,
    Ending,
    RoughStopping,
    Solution,
    Stopping,
)
from logitlab.solvers.smooth.directions import SmoothDirections
from logitlab.solvers.smooth.stopping import SmoothStopping

_MOST_STEPS = 2_000
_MOST_IDLE_STEPS = 15  # with no fall in the value or in the estimate: only rounding is left
_LEAST_FALL = 1e-13  # of the value

type OnStep = Callable[[Point], None] | None


class Descent:
    """Fits of one objective, whose penalty may change between them. They share their curvature."""

    def __init__(self, objective: Objective, credit: float = 20, fits: int = 1) -> None:
        """Curvature may cost `credit` passes at the start. About `fits` will use it."""
        self._objective, self._costs, self._polishes = objective, Costs(objective), fits == 1
        self.directions: Directions
        self._stopping: Callable[[float], Stopping]
        if objective.penalty.norms is None:
            self.directions = smooth = SmoothDirections(objective, self._costs, credit)
            self._stopping = lambda gap: SmoothStopping(objective, gap, self._costs, smooth)
        else:
            self.directions = proximal = ProximalDirections(objective, self._costs, fits)
            self._stopping = lambda gap: DualityStopping(objective, gap, proximal)

    def proven(self, point: Evaluation, largest_gap: float, on_step: OnStep = None) -> Solution:
        point, ending, history = self._run(point, self._stopping(largest_gap), on_step)
        if ending.last_step is not None and (self._costs.is_small or ending.gain):
            coefs = point.coefs + ending.last_step
            if ending.gain and not point.rows.held:  # No margins are kept, so no pass is needed.
                point = dataclasses.replace(point, coefs=coefs, value=point.value - ending.gain)
            else:
                point = self._objective.at(coefs)
            history.append(point.value)
            if on_step:
                on_step(point)
        return Solution(point, ending.status, ending.gap, history or [point.value])

    def rough(
        self, point: Evaluation, enough: Callable[[Point], float], steps: int = _MOST_STEPS
    ) -> tuple[Solution, Point]:
        """Stop once the estimated gap is `enough`, with no proof, and then take one more step.

        That step is not evaluated, so the point before it is returned too.
        """
        point, ending, history = self._run(point, RoughStopping(enough, steps), None)
        coefs = point.coefs if ending.last_step is None else point.coefs + ending.last_step
        guess = Point(coefs, point.value, point.gradient)
        return Solution(guess, "stopped", 0.0, history or [point.value]), point.bare

    def _run(
        self, point: Evaluation, stopping: Stopping | RoughStopping, on_step: OnStep
    ) -> tuple[Evaluation, Ending, list[float]]:
        objective, directions, history = self._objective, self.directions, list[float]()
        lowest, highest = math.inf, 0.0  # of the estimates
        idle, clock = 0, progress.Clock()
        while True:
            goal = stopping.tolerance(point)
            direction = directions.direction(point, goal)
            slope = objective.slope(point, direction)
            estimate = abs(slope) / 2  # of the gap, by the Newton decrement
            polish = directions.polish if self._polishes else math.inf
            if ending := stopping.ending(point, direction, estimate, polish, last=False):
                break
            start, taken = point.bare, 0.0
            if slope < 0 and idle < _MOST_IDLE_STEPS and len(history) < _MOST_STEPS:
                point, taken = line_search.search(objective, point, direction, slope)
            directions.learn(start, point, taken)
            if taken:
                has_fallen = point.value < start.value * (1 - _LEAST_FALL)
                idle = 0 if has_fallen or estimate < IMPROVING * lowest else idle + 1
                lowest, highest = min(estimate, lowest), max(estimate, highest)
                history.append(point.value)
                if on_step:
                    on_step(point)
                if highest > goal > 0 and isinstance(stopping, Stopping):
                    share = math.log(highest / max(estimate, goal)) / math.log(highest / goal)
                    clock.report(f"step {len(history)}", share)
            elif directions.recover():
                idle = 0
            else:
                ending = stopping.ending(point, direction, estimate, polish, last=True)
                break
        directions.release()
        return point, ending or Ending("stopped", min(estimate, point.value)), history
