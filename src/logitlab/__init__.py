"""Logistic regression that is right on raw data, explains itself, and is fast."""

import importlib
from typing import TYPE_CHECKING, Any

from logitlab.api.fitting import fit
from logitlab.api.model import Model, load
from logitlab.api.pieces import Objective, polynomial_terms, sigmoid
from logitlab.api.watching import Step
from logitlab.data.readers import File
from logitlab.errors import FitWarning, InputError
from logitlab.report.metrics import Metrics
from logitlab.report.summary import Summary

if TYPE_CHECKING:
    from logitlab import plot

__version__ = "0.2.0"
__all__ = [
    "File",
    "FitWarning",
    "InputError",
    "Metrics",
    "Model",
    "Objective",
    "Step",
    "Summary",
    "fit",
    "load",
    "plot",
    "polynomial_terms",
    "sigmoid",
]


def __getattr__(name: str) -> Any:
    """Matplotlib loads only when it is asked for."""
    if name == "plot":
        return importlib.import_module("logitlab.plot")
    raise AttributeError(f"module 'logitlab' has no attribute {name!r}")
