"""One outer loop, which picks its curvature by cost and proves where it ends."""

from logitlab.solvers.judge import Status, promised_gap
from logitlab.solvers.loop import Solution, minimise
from logitlab.solvers.path import PathSolver

__all__ = ["PathSolver", "Solution", "Status", "minimise", "promised_gap"]
