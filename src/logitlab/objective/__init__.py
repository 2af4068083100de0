"""The function that a fit minimises: the loss over a source of rows, plus a penalty."""

from logitlab.objective.evaluation import Evaluation, Point
from logitlab.objective.objective import Objective

__all__ = ["Evaluation", "Objective", "Point"]
