"""Firth's fit of two classes."""

import numpy as np

from logitlab.arrays import Floats
from logitlab.kernels.formulas import promised_gap
from logitlab.objective import Objective
from logitlab.objective.firth import Firth
from logitlab.solvers.costs import NEGLIGIBLE, Costs
from logitlab.solvers.protocols import Solution, Status
from logitlab.solvers.smooth.lbfgs import lbfgs
from logitlab.solvers.smooth.preconditioners import Coupled

_START_RIDGE = 0.3  # on standardised columns, which shrinks about as much as Firth's penalty does


def minimise_firth(objective: Objective, start: Floats, unit: float) -> Solution:
    """Minimise Firth's criterion, from a weak ridge fit, which is finite even under separation."""
    plain = objective.penalty
    ridge = np.append(np.maximum(plain.ridge[:-1], _START_RIDGE / unit), plain.ridge[-1])
    objective.penalty = plain._replace(ridge=ridge)
    first = objective.at(start)
    near = lbfgs(objective.at, start, Coupled(objective, first, None).solve, 1e-7 * first.value)[0]
    start, value = near.coefs, near.value
    objective.penalty = plain
    firth = Firth(objective, unit)
    small = Costs(objective).exact < 0.25 * NEGLIGIBLE
    enough = 1e-14 / unit if small else 0.01 * promised_gap(value, 1e-3 / unit)
    point, gap, history = lbfgs(
        firth.at, start, lambda gradient: gradient @ firth.root @ firth.root.T, enough
    )
    last = objective.at(point.coefs)
    # The determinant's level depends on the conditioning, so the history is measured from the end.
    level = last.value - point.value
    status: Status = "converged" if gap <= max(enough, 1e-9 / unit) else "stopped"
    return Solution(last, status, gap, [one + level for one in history])
