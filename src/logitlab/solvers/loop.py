"""The outer loop: find a direction, ask whether the point is proven good enough, take a step."""

import math
from collections.abc import Callable
from typing import TypeAlias

from logitlab import progress
from logitlab.arrays import Floats
from logitlab.kernels.formulas import promised_gap
from logitlab.objective import Evaluation, Objective, Point
from logitlab.solvers import line_search
from logitlab.solvers.costs import Costs
from logitlab.solvers.protocols import IMPROVING, Ending, Solution
from logitlab.solvers.small import SmallProblem
from logitlab.solvers.smooth import bases, certificates
from logitlab.solvers.warm_starts import Method, descend, first_point, method_for, tempered_point

_MOST_STEPS = 5_000
_MOST_IDLE_STEPS = 15  # with no fall in the value or in the estimate: only rounding is left
_LEAST_FALL = 1e-13  # of the value
_PAST_THE_PROMISE = 1e-4  # of its gap: as far as a fit in an approximate basis is worth taking

OnStep: TypeAlias = Callable[[Point], None] | None


def minimise(
    objective: Objective,
    start: Floats,
    largest_gap: float,
    warm: bool = False,
    on_step: OnStep = None,
) -> Solution:
    """Bring f within min(1e-7 f, `largest_gap`) of its minimum, or say why not.

    A `warm` start is already close to it. A fit whose steps are watched takes them one at a time,
    on the columns as they are. The solution's point is an `Evaluation`.
    """
    small = None if on_step else SmallProblem.of(objective)
    if small and (solution := small.polished(start, largest_gap)):
        return solution
    costs, point = Costs(objective), None
    if on_step is None and (kind := bases.cheaper(objective, costs)):
        basis = kind(objective)
        solve = _nearly if basis.objective.source.design.is_approximate else minimise
        inner = solve(basis.objective, basis.start(start), largest_gap, warm and basis.keeps_start)
        if point := basis.lifted(inner.point.coefs):
            gap = certificates.penalty_bound(objective, point)
            if gap <= promised_gap(point.value, largest_gap):
                return Solution(point, "converged", gap, [*inner.history[:-1], point.value])
    point = point or _first(objective, costs, start, warm)
    return finish(objective, costs, method_for(objective, costs), point, largest_gap, on_step)


def _first(objective: Objective, costs: Costs, start: Floats, warm: bool) -> Evaluation:
    return tempered_point(objective, start) if warm else first_point(objective, costs, start)


def _nearly(objective: Objective, start: Floats, largest_gap: float, warm: bool) -> Solution:
    """Descend until the cheapest proof should succeed, or else well past the promise."""

    def enough(point: Point) -> float:
        promised = promised_gap(point.value, largest_gap)
        is_provable = certificates.gradient_bound(objective, point.gradient) < IMPROVING * promised
        return promised if is_provable else _PAST_THE_PROMISE * promised

    costs = Costs(objective)
    directions, first = (
        method_for(objective, costs).directions,
        _first(objective, costs, start, warm),
    )
    point, _, history = descend(objective, directions, first, enough, _MOST_STEPS)
    return Solution(point, "stopped", 0.0, history)


def finish(
    objective: Objective,
    costs: Costs,
    method: Method,
    point: Evaluation,
    largest_gap: float,
    on_step: OnStep = None,
    may_polish: bool = True,
) -> Solution:
    """The iterations of `minimise`."""
    directions, stopping, history = method.directions, method.stopping(largest_gap), list[float]()

    def note(reached: Point) -> None:
        history.append(reached.value)
        if on_step:
            on_step(reached)

    lowest_estimate, idle, first_estimate, clock = math.inf, 0, 0.0, progress.Clock()
    while True:
        direction = directions.direction(point, stopping.tolerance(point))
        slope, polish = (
            objective.slope(point, direction),
            directions.polish if may_polish else math.inf,
        )
        estimate = abs(slope) / 2
        if ending := stopping.ending(point, direction, estimate, polish, last=False):
            break
        lower = None
        if slope < 0 and idle < _MOST_IDLE_STEPS and len(history) < _MOST_STEPS:
            lower = line_search.search(objective, point, direction, slope)
        if lower is not None:
            has_fallen = lower.value < point.value * (1 - _LEAST_FALL)
            idle = 0 if has_fallen or estimate < IMPROVING * lowest_estimate else idle + 1
            lowest_estimate, first_estimate = (
                min(estimate, lowest_estimate),
                max(estimate, first_estimate),
            )
            note(point := lower)
            goal, share = stopping.tolerance(point), 0.0
            if first_estimate > estimate > goal > 0:
                share = math.log(first_estimate / estimate) / math.log(first_estimate / goal)
            clock.report(f"step {len(history)}", share)
        elif directions.recover():
            idle = 0
        else:
            ending = stopping.ending(point, direction, estimate, polish, last=True)
            ending = ending or Ending("stopped", min(estimate, point.value))
            break
    if ending.last_step is not None and costs.is_small:
        note(point := objective.at(point.coefs + ending.last_step))
    return Solution(point, ending.status, ending.gap, history or [point.value])
