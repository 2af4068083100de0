"""One outer loop, which picks its curvature by cost and proves where it ends."""

from logitlab.solvers.loop import Solution, Status, minimise

__all__ = ["Solution", "Status", "minimise"]
