"""One outer loop, which picks its curvature by cost and proves where it ends."""

from logitlab.solvers.judge import Status
from logitlab.solvers.loop import Solution, minimise

__all__ = ["Solution", "Status", "minimise"]
