"""Estimators for scikit-learn: its own two, with logitlab doing the fitting, and `Classifier`."""

from logitlab.estimators.classifier import Classifier
from logitlab.estimators.plain import LogisticRegression
from logitlab.estimators.tuned import LogisticRegressionCV

__all__ = ["Classifier", "LogisticRegression", "LogisticRegressionCV"]
