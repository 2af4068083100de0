"""`LogisticRegression`."""

import numbers
from typing import Any, Self

import numpy as np
from sklearn import linear_model

from logitlab.errors import InputError
from logitlab.estimators.base import Adapter, is_default, reciprocal


class LogisticRegression(Adapter, linear_model.LogisticRegression):
    """scikit-learn's estimator of this name, solved to a proven optimum.

    `solver`, `tol`, `max_iter`, `dual`, `intercept_scaling`, `n_jobs` and `verbose` are accepted,
    and change nothing. After `fit`, `model_` is the `Model`, for its summary, plots and saving.
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        alpha: float = 1.0,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        multi_class: str = "deprecated",
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        given = locals()
        self.__dict__.update({name: given[name] for name in given if name != "self"})

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, weights = self._checked(X, y, sample_weight)
        shape = 1 if len(self.classes_) == 2 else len(self.classes_), X.shape[1]
        warm = self.warm_start and hasattr(self, "coef_") and self.coef_.shape == shape
        start = self._start(self.coef_, self.intercept_) if warm else None
        self._fit_once(X, y, weights, self._C(), self.l1_ratio, start)
        self.n_iter_ = np.array([len(self.model_.history)], np.int32)
        return self

    def _C(self) -> Any:
        if not is_default(self.C, 1):
            if not is_default(self.alpha, 1):
                raise InputError("Give alpha or C, not both.")
            return self.C
        if not isinstance(self.alpha, numbers.Real) or not 0 <= float(self.alpha) < np.inf:
            raise InputError(f"alpha must be finite and not negative, not {self.alpha!r}.")
        return float(reciprocal(self.alpha))
