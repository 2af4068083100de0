"""Logistic regression that is right on raw data, explains itself, and is fast."""

import importlib
from typing import TYPE_CHECKING, Any

from logitlab.api.fitting import fit
from logitlab.api.model import Model, load
from logitlab.api.paths import Path, path
from logitlab.api.scorecard import Scorecard
from logitlab.api.screening import screen
from logitlab.api.textbook import TextbookObjective as Objective
from logitlab.api.textbook import polynomial_terms, sigmoid
from logitlab.errors import FitWarning, InputError
from logitlab.io.file import File
from logitlab.progress import listening as progress_to
from logitlab.report.metrics import Metrics
from logitlab.report.result_table import ResultTable as Table
from logitlab.report.summary import Summary
from logitlab.training.callbacks import Step
from logitlab.version import __version__ as __version__

if TYPE_CHECKING:
    from logitlab import plot
    from logitlab.estimators import Classifier, LogisticRegression, LogisticRegressionCV

__all__ = [
    "Classifier",
    "File",
    "FitWarning",
    "InputError",
    "LogisticRegression",
    "LogisticRegressionCV",
    "Metrics",
    "Model",
    "Objective",
    "Path",
    "Scorecard",
    "Step",
    "Summary",
    "Table",
    "fit",
    "load",
    "path",
    "plot",
    "polynomial_terms",
    "progress_to",
    "screen",
    "sigmoid",
]


def __getattr__(name: str) -> Any:
    """Matplotlib and scikit-learn load only when they are asked for."""
    if name == "plot":
        return importlib.import_module("logitlab.plot")
    if name in ("Classifier", "LogisticRegression", "LogisticRegressionCV"):
        return getattr(importlib.import_module("logitlab.estimators"), name)
    raise AttributeError(f"module 'logitlab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
