"""Logistic regression that is right on raw data, explains itself, and is fast."""

from logitlab.api.fitting import fit
from logitlab.api.model import Model, load
from logitlab.data.readers import File
from logitlab.errors import FitWarning, InputError
from logitlab.report.metrics import Metrics
from logitlab.report.summary import Summary

__version__ = "0.1.0"
__all__ = ["File", "FitWarning", "InputError", "Metrics", "Model", "Summary", "fit", "load"]
