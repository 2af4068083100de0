"""scikit-learn's two estimators, with logitlab doing the fitting."""

from logitlab.estimators.plain import LogisticRegression
from logitlab.estimators.tuned import LogisticRegressionCV

__all__ = ["LogisticRegression", "LogisticRegressionCV"]
