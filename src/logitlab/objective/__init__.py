"""Loss plus penalty over a source: all that a solver sees."""

from logitlab.objective.objective import Objective, Point

__all__ = ["Objective", "Point"]
