"""What both estimators share: turning scikit-learn's parameters and results into `fit`'s."""

import inspect
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from logitlab.api.fitting import fit
from logitlab.arrays import Array, Floats, as_dense
from logitlab.errors import InputError
from logitlab.io import memory
from logitlab.io.file import Hints
from logitlab.io.reading import as_table
from logitlab.losses.link import Link
from logitlab.options import checks
from logitlab.table import labels
from logitlab.table.table import Coded

_PENALTIES = ("deprecated", "l2", "l1", "elasticnet", None, "none")
_SOLVERS = "auto lbfgs newton-cd newton-cd-gram liblinear newton-cg newton-cholesky sag saga"


def installed_default(estimator: Any, name: str, otherwise: Any) -> Any:
    """For the parameters whose default changes a result between scikit-learn's releases."""
    parameter = inspect.signature(estimator.__init__).parameters.get(name)
    return otherwise if parameter is None else parameter.default


def is_default(value: Any, default: Any) -> bool:
    return isinstance(value, str | numbers.Real) and value in (default, "deprecated")


def as_coded(y: Array) -> Coded:
    return labels.as_coded(memory.as_column(y, "y"))


def reciprocal(values: Any) -> Any:
    """From alpha to C, or back."""
    with np.errstate(divide="ignore"):
        return 1 / np.asarray(values, np.float64)


class Adapter:
    """A mixin that goes before scikit-learn's class, and reads the parameters that it declares."""

    penalty: Any
    solver: Any
    multi_class: Any
    class_weight: Any
    fit_intercept: Any
    random_state: Any

    def _checked(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Array, Floats | None]:
        """X, y and the weights. It sets `classes_`, which leaves out those without weight."""
        checks.choice(self.penalty, "penalty", _PENALTIES)
        checks.choice(self.solver, "solver", _SOLVERS.split())
        checks.choice(self.multi_class, "multi_class", ("deprecated", "auto", "multinomial", "ovr"))
        plain = type(X) is type(y) is np.ndarray and X.ndim == 2 and X.size and y.ndim == 1
        plain = bool(plain and X.dtype.kind in "fiub" and y.dtype.kind in "iub")
        # The fit finds NaN without a pass of its own.
        relaxed: Any = {} if plain else {"accept_sparse": "csr", "ensure_all_finite": False}
        X, y = validate_data(self, X, y, skip_check_array=plain, **relaxed)
        if not plain:
            check_classification_targets(y)
        weights = None if sample_weight is None else np.asarray(sample_weight, np.float64)
        if weights is not None and weights.shape not in ((), y.shape):
            raise InputError(f"sample_weight has shape {weights.shape}, not {y.shape}.")
        if isinstance(self.class_weight, Mapping):
            named, levels = set(self.class_weight), (coded := as_coded(y)).levels
            if named - set(levels) and set(levels) - named:
                raise InputError(f"class_weight names classes that y lacks: {self.class_weight}.")
            factors = coded.mapped([self.class_weight.get(one, 1) for one in levels], 1, float)
            weights = factors if weights is None else weights * factors
        present = y if weights is None or not weights.ndim or not weights.any() else y[weights > 0]
        self.classes_ = np.array(sorted(as_coded(present).levels), y.dtype)
        return X, y, weights

    def _table(self, X: Any) -> Any:
        table = as_table(X, Hints())
        if hasattr(self, "feature_names_in_"):
            table.names, table.has_header = self.feature_names_in_.tolist(), True
        return table

    def _options(self) -> dict[str, Any]:
        whole = isinstance(self.random_state, numbers.Integral)
        return {
            "standardize": False,
            "intercept": self.fit_intercept,
            "multiclass": "ovr" if self.multi_class == "ovr" else "multinomial",
            "positive": self.classes_.tolist()[1] if len(self.classes_) == 2 else None,
            "class_weight": None if isinstance(self.class_weight, Mapping) else self.class_weight,
            "seed": self.random_state if whole else 0,
        }

    def _penalty(self, C: Any, l1_ratio: Any) -> tuple[float, float]:
        """lam and l1_ratio."""
        if not isinstance(C, numbers.Real) or not float(C) > 0:
            raise InputError(f"C must be a number above zero, not {C!r}.")
        if self.penalty == "elasticnet" and l1_ratio is None:
            raise InputError("penalty='elasticnet' needs l1_ratio.")
        ratio = checks.l1_ratio({"l1": 1, "l2": 0}.get(self.penalty, l1_ratio or 0))
        lam = 0.0 if self.penalty in (None, "none") else 1 / float(C)
        if self.multi_class == "multinomial" and len(self.classes_) == 2:
            # Two classes then share the log-odds, which halves its ridge penalty.
            return lam * (1 + ratio) / 2, 2 * ratio / (1 + ratio)
        return lam, ratio

    def _in_order(self, coefs: Floats, classes: list[Any]) -> Floats:
        """Coefficients whose last axes are (classes, terms), as scikit-learn lays them out."""
        if len(classes) == 2:
            return coefs
        return coefs[..., [classes.index(label) for label in self.classes_.tolist()], :]

    def _fit_once(self, X: Any, y: Array, weights: Any, C: Any, l1_ratio: Any, start: Any) -> None:
        lam, ratio = self._penalty(C, l1_ratio)
        settings = self._options() | {"weights": weights, "start": start}
        self.model_ = model = fit(self._table(X), y, lam=lam, l1_ratio=ratio, **settings)
        record = model._record
        both = self._in_order(np.column_stack([record.coef, record.intercept]), record.classes)
        if record.link.kind == "multinomial" and not lam:
            both -= both.mean(axis=0)  # scikit-learn has no reference class
        self._set_coefficients(both, X)

    def _set_coefficients(self, both: Floats, X: Any) -> None:
        """Single-precision data gets single-precision results, as in scikit-learn."""
        kind = np.float32 if X.dtype == np.float32 else np.float64
        self.coef_ = np.array(both[:, :-1], kind, order="C")
        self.intercept_ = both[:, -1].astype(kind)

    def _start(self, coef: Any, intercept: Array) -> Floats:
        coef = as_dense(coef)
        return np.column_stack([intercept, coef]) if self.fit_intercept else coef

    def predict_proba(self, X: Any) -> Array:
        """Each class's probability, in the order of `classes_`."""
        return self._from_margins(X, Link.probabilities)

    def predict_log_proba(self, X: Any) -> Array:
        return self._from_margins(X, Link.log_probabilities)

    def _from_margins(self, X: Any, finish: Callable[[Link, Floats], Floats]) -> Array:
        """The inherited methods would pick a link by `solver`, which has no say in our fit."""
        margins = self.decision_function(X)  # type: ignore[attr-defined]
        link = Link("ovr" if self.multi_class == "ovr" else "multinomial", None)
        link = Link("binary", 1) if margins.ndim == 1 else link
        found = finish(link, np.array(margins.T, np.float64, order="C", ndmin=2))
        return np.ascontiguousarray(found.T, margins.dtype)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.sparse, tags.array_api_support = True, False
        return tags
