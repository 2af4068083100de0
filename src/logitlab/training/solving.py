"""Minimising a problem's objective, by the solver or by a textbook method."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from logitlab import limits, progress
from logitlab.arrays import Floats
from logitlab.errors import InputError
from logitlab.objective import Evaluation, Objective, Point
from logitlab.options.request import Request
from logitlab.penalty import Penalty
from logitlab.solvers import PathSolver, Solution, Status, minimise, promised_gap
from logitlab.solvers.smooth.firth import minimise_firth
from logitlab.training import textbook
from logitlab.training.canonical import canonical_form
from logitlab.training.coordinates import Coordinates
from logitlab.training.problem import Coefficients, Problem

LARGEST_GAP = 1e-3  # the most by which a converged fit's objective may exceed its minimum
_USUAL_RATE, _USUAL_STEPS = 0.1, 1_000
_WORST_FIRST: tuple[Status, ...] = ("stopped", "separated", "converged")

type OnStep = Callable[[Floats, float], None] | None  # coefficients, objective per row


class Trained(NamedTuple):
    coefs: Floats
    status: Status
    gap: float
    history: Floats
    margins: Floats  # of every row
    passes: int


def train(
    problem: Problem, lam: float, near: Coefficients | None = None, on_step: OnStep = None
) -> Trained:
    """Minimise the problem's objective. `near` is a fit of the same terms to start from."""
    solutions, margins, passes = [], [], 0
    if near is None and (sample := problem.of_sample(lam)):
        near = sample.plain(train(sample, lam).coefs)
    warm = near is not None
    coefs = problem.conditioned(near) if near else np.zeros(problem.shape)
    for index, (objective, cold) in enumerate(problem.objectives(lam)):
        own = coefs[index : index + len(cold)]

        def stepped(point: Point, own: Floats = own) -> None:
            if on_step:
                own[:] = point.coefs
                reached = canonical_form(problem, problem.penalty(lam), coefs)
                on_step(reached, point.value * problem.per_row)

        start = cold
        if warm:
            start = own.copy() if objective.penalty.norms else objective.loss.canonical(own.copy())
        if problem.task.firth:
            solutions.append(minimise_firth(objective, start, problem.unit))
        else:
            gap = LARGEST_GAP / problem.unit
            solutions.append(minimise(objective, start, gap, warm, stepped if on_step else None))
        end = solutions[-1].point
        margins.append(end.margins if isinstance(end, Evaluation) else _margins(objective, end))
        solutions[-1] = solutions[-1]._replace(point=end.bare)
        passes += objective.passes
    trained = _combined(problem, objective.penalty, solutions, passes)
    return trained._replace(margins=margins[0] if len(margins) == 1 else np.concatenate(margins))


def _margins(objective: Objective, point: Point) -> Floats:
    """A small problem is solved on a copy of its rows, so its point comes without them."""
    assert objective.source.held
    design, response, *_ = objective.source.held
    return design.margins(point.coefs, response)


class PathFitter:
    """Fits one problem for run after run of lam. Each fit starts from the earlier ones."""

    def __init__(self, problem: Problem, lam: float, count: int = 50) -> None:
        """`lam` is a typical one of the fits, and `count` about how many there will be."""
        self._problem, self._pairs = problem, list(problem.objectives(lam))
        self._paths = [PathSolver(*pair, count) for pair in self._pairs]
        self._form = self._pairs[0][0].penalty

    def fits(self, lams: list[float], proven: bool = False) -> Iterator[Trained]:
        """The fit of each of some falling lams, without margins."""
        problem = self._problem
        if problem.task.firth:
            yield train(problem, 0.0)
            return
        largest_gap = LARGEST_GAP / problem.unit if proven else None
        found = [path.solve(problem.penalty, lams, largest_gap) for path in self._paths]
        for solutions in zip(*found, strict=True):
            passes = sum(objective.passes for objective, _ in self._pairs)
            yield _combined(problem, self._form, solutions, passes)


def largest_useful_lam(problem: Problem) -> float:
    """The least lam that zeroes every penalised coefficient. A ridge counts as l1_ratio 0.001."""
    shrinkage, largest = problem.features.shrinkage, 0.0
    shrinkage = shrinkage._replace(l1_ratio=shrinkage.l1_ratio or 0.001)
    norms = problem.conditioning.penalty(1.0, problem.unit, shrinkage).norms
    assert norms is not None
    infinite = problem.conditioning.penalty(1e90, 1.0, shrinkage._replace(l1_ratio=1.0))
    for objective, start in problem.objectives(1.0):
        objective.penalty = infinite
        if infinite.free[:-1].any() or problem.features.examples.sample.rows.offset is not None:
            start = minimise(objective, start, LARGEST_GAP / problem.unit).point.coefs
        ratios = norms.dual_norms(objective.at(start).gradient) / norms.strength
        largest = max(largest, ratios.max(where=norms.strength > 0, initial=0.0))
    return largest if largest > 1e-60 else 1.0


def _combined(
    problem: Problem, penalty: Penalty, solutions: Sequence[Solution], passes: int
) -> Trained:
    steps = max(len(solution.history) for solution in solutions)
    histories = [one.history + one.history[-1:] * (steps - len(one.history)) for one in solutions]
    return Trained(
        canonical_form(problem, penalty, np.concatenate([one.point.coefs for one in solutions])),
        min((solution.status for solution in solutions), key=_WORST_FIRST.index),
        problem.unit * sum(solution.gap for solution in solutions),
        np.add.reduce(histories) * problem.per_row,
        np.empty((0, 0)),
        passes,
    )


def train_by_textbook(
    problem: Problem, lam: float, start: Coefficients | None, on_step: OnStep, request: Request
) -> Trained:
    """The solver runs too, but only to measure how far from the minimum the method ends."""
    method, rate, steps = request.method, request.rate or _USUAL_RATE, request.steps or _USUAL_STEPS
    coordinates = Coordinates(problem, lam)
    point = coordinates.point(start) if start else np.zeros(problem.shape)
    if method == "bfgs" and point.size > limits.MAX_BFGS_COEFFICIENTS:
        raise InputError(
            f"bfgs takes up to {limits.MAX_BFGS_COEFFICIENTS:,} coefficients, and this model has "
            f"{point.size:,}. Use cg, or the default method."
        )
    history: list[float] = []
    penalty, clock = problem.penalty(lam), progress.Clock()

    def function(flat: Floats) -> tuple[float, Floats]:
        value, gradient = coordinates.evaluate(flat.reshape(problem.shape))
        return value, gradient.ravel()

    def stepped(flat: Floats, value: float) -> None:
        point[:] = flat.reshape(problem.shape)
        history.append(value)
        clock.report(f"step {len(history):,} of {steps:,}", len(history) / steps)
        if on_step:
            on_step(canonical_form(problem, penalty, coordinates.coefs(point)), value)

    textbook.descend(function, point.flatten(), method, rate, steps, stepped)
    value, best = coordinates.evaluate(point)[0], train(problem, lam)
    gap = max(0.0, (value - best.history[-1]) * problem.task.size) + best.gap
    close = gap <= promised_gap(value * problem.task.size, LARGEST_GAP)
    return Trained(
        canonical_form(problem, penalty, coordinates.coefs(point)),
        best.status if close or best.status == "separated" else "stopped",
        gap,
        np.array(history or [value]),
        np.concatenate([one.margins for one in coordinates.evaluations(point)]),
        sum(objective.passes for objective in coordinates.objectives),
    )
