"""One outer loop, which chooses its search directions by cost and proves where it ends."""

from logitlab.kernels.formulas import promised_gap
from logitlab.solvers.path import PathSolver
from logitlab.solvers.protocols import Solution, Status
from logitlab.solvers.single import minimise

__all__ = ["PathSolver", "Solution", "Status", "minimise", "promised_gap"]
