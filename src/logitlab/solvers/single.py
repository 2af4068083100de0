"""One fit, in the cheapest of three ways: whole, in another basis, or on its own columns."""

from logitlab.arrays import Floats
from logitlab.kernels.formulas import promised_gap
from logitlab.objective import Objective, Point
from logitlab.solvers.loop import Descent, OnStep
from logitlab.solvers.protocols import IMPROVING, Solution
from logitlab.solvers.small import POLISHED, SmallProblem
from logitlab.solvers.smooth import bases, certificates
from logitlab.solvers.warm_starts import first_point

_PAST_THE_PROMISE = 1e-4  # of its gap: as far as a fit in an approximate basis is worth taking


def minimise(
    objective: Objective,
    start: Floats,
    largest_gap: float,
    warm: bool = False,
    on_step: OnStep = None,
) -> Solution:
    """Bring f within min(1e-7 f, `largest_gap`) of its minimum, or say why not.

    A `warm` start is already close to it. A fit whose steps are watched takes them one at a time,
    on the columns as they are.
    """
    small = None if on_step else SmallProblem.of(objective)
    point, lam = None, objective.penalty.lam
    if small and (solutions := small.solve([lam], start, largest_gap, POLISHED)):
        return solutions[0]
    if on_step is None and (kind := bases.cheaper(objective)):
        basis = kind(objective)
        are_axes = basis.objective.source.design.is_approximate  # A row space takes no warm start.
        solve = _nearly if are_axes else minimise
        inner = solve(basis.objective, basis.start(start), largest_gap, warm and are_axes)
        if are_axes:  # They are as many as the columns, so their passes are as dear.
            objective.passes += basis.objective.passes
        if (coefs := basis.lifted(inner.point.coefs)) is not None:
            point = objective.at(coefs)
            gap = certificates.penalty_bound(objective, point)
            if gap <= promised_gap(point.value, largest_gap):
                return Solution(point, "converged", gap, [*inner.history[:-1], point.value])
    descent = Descent(objective)
    return descent.proven(point or first_point(objective, start, warm), largest_gap, on_step)


def _nearly(objective: Objective, start: Floats, largest_gap: float, warm: bool) -> Solution:
    """Descend until the cheapest proof should succeed, or else well past the promise."""

    def enough(point: Point) -> float:
        promised = promised_gap(point.value, largest_gap)
        is_provable = certificates.gradient_bound(objective, point.gradient) < IMPROVING * promised
        return promised if is_provable else _PAST_THE_PROMISE * promised

    solution, point = Descent(objective).rough(first_point(objective, start, warm), enough)
    return solution._replace(point=point)
