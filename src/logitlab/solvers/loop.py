"""The outer loop: find a direction, ask whether the point is proven good enough, take a step."""

import math
from collections.abc import Callable
from typing import TypeAlias

from logitlab import progress
from logitlab.arrays import Floats
from logitlab.kernels.formulas import promised_gap
from logitlab.objective import Objective, Point
from logitlab.solvers import bases, certificates, line_search
from logitlab.solvers.costs import NEGLIGIBLE, Costs
from logitlab.solvers.duality import DualityStopping
from logitlab.solvers.proximal_directions import ProximalDirections
from logitlab.solvers.small import SmallProblem
from logitlab.solvers.smooth_directions import SmoothDirections
from logitlab.solvers.stopping import Ending, SmoothStopping, Solution
from logitlab.solvers.warm_starts import descend, directions_for, first_point, tempered_point

_MOST_STEPS = 2_000
_MOST_IDLE_STEPS = 15  # with no fall in the value or in the estimate: only rounding is left

OnStep: TypeAlias = Callable[[Point], None] | None


def minimise(
    objective: Objective,
    start: Floats,
    largest_gap: float,
    warm: bool = False,
    on_step: OnStep = None,
) -> Solution:
    """Bring f within min(1e-7 f, `largest_gap`) of its minimum, or say why not.

    A `warm` start is already close to it. Wide data is fitted afresh in its row space, which is
    faster than any start, unless the steps are being watched.
    """
    small = None if on_step else SmallProblem.of(objective)
    for solution in (
        small.solve([objective.penalty.lam], start, largest_gap, polish=True) if small else ()
    ):
        coefs = solution.point.coefs
        return solution._replace(
            point=objective.at(
                coefs if objective.penalty.norms else objective.loss.canonical(coefs)
            )
        )
    costs = Costs(objective)
    directions = directions_for(objective, costs)
    point = None
    if on_step is None and (kind := bases.cheaper(objective, costs)):
        basis = kind(objective)
        if kind is bases.RowSpace:
            inner, _, _, history = minimise(basis.objective, basis.start(start), largest_gap)
        else:
            inner, history = _nearly(basis.objective, basis.start(start), largest_gap, warm)
            objective.passes += basis.objective.passes  # They too were over all rows and columns.
        if point := basis.lifted(inner.coefs, inner.value):
            gap = certificates.penalty_bound(objective, point)
            polish = costs.row_form() <= NEGLIGIBLE
            if gap <= promised_gap(point.value, 0.0 if polish else largest_gap):
                return Solution(point, "converged", gap, [*history[:-1], point.value])
    if point is None:
        point = tempered_point(objective, start) if warm else first_point(objective, costs, start)
    return finish(objective, costs, directions, point, largest_gap, on_step)


def _nearly(
    objective: Objective, start: Floats, largest_gap: float, warm: bool
) -> tuple[Point, list[float]]:
    """Descend until the cheapest proof should succeed, or else well past the promise."""

    def enough(point: Point) -> float:
        promised = promised_gap(point.value, largest_gap)
        is_provable = certificates.gradient_bound(objective, point.gradient) < 0.7 * promised
        return promised if is_provable else 1e-4 * promised

    costs = Costs(objective)
    point = tempered_point(objective, start) if warm else first_point(objective, costs, start)
    return descend(objective, directions_for(objective, costs), point, enough, _MOST_STEPS)[::2]


def finish(
    objective: Objective,
    costs: Costs,
    directions: SmoothDirections | ProximalDirections,
    point: Point,
    largest_gap: float,
    on_step: OnStep = None,
    polish: bool = True,
) -> Solution:
    """The iterations of `minimise`. `point` must be where the objective was evaluated last."""
    stopping: SmoothStopping | DualityStopping
    if isinstance(directions, ProximalDirections):
        stopping = DualityStopping(objective, directions, largest_gap, polish)
    else:
        stopping = SmoothStopping(objective, costs, directions, largest_gap)
    history: list[float] = []

    def note(reached: Point) -> None:
        history.append(reached.value)
        if on_step:
            on_step(reached)

    lowest_estimate, idle, first_estimate, clock = math.inf, 0, 0.0, progress.Clock()
    while True:
        direction = directions.direction(point, stopping.tolerance(point))
        slope = objective.slope(point, direction)
        estimate = abs(slope) / 2
        if ending := stopping.ending(point, direction, estimate, last=False):
            break
        lower = None
        if slope < 0 and idle < _MOST_IDLE_STEPS and len(history) < _MOST_STEPS:
            lower = line_search.search(objective, point, direction, slope)
        if lower is not None:
            gained = lower.value < point.value * (1 - 1e-13) or estimate < 0.7 * lowest_estimate
            idle, lowest_estimate = 0 if gained else idle + 1, min(estimate, lowest_estimate)
            point = lower
            note(point)
            first_estimate = max(first_estimate, estimate)
            goal, share = stopping.tolerance(point), 0.0
            if first_estimate > estimate > goal > 0:
                share = math.log(first_estimate / estimate) / math.log(first_estimate / goal)
            clock.report(f"step {len(history)}", share)
        elif directions.recover():
            idle = 0
        else:
            ending = stopping.ending(point, direction, estimate, last=True)
            ending = ending or Ending("stopped", min(estimate, point.value))
            break
    if ending.last_step is not None and costs.exact <= NEGLIGIBLE:
        point = objective.at(point.coefs + ending.last_step)
        note(point)
    return Solution(point, ending.status, ending.gap, history or [point.value])
