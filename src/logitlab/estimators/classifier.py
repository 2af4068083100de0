"""`Classifier`: `fit` itself as a scikit-learn estimator, for raw tables."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from logitlab.api.fitting import fit
from logitlab.arrays import Array, Floats
from logitlab.errors import InputError
from logitlab.io import memory
from logitlab.io.file import Hints
from logitlab.io.reading import as_table
from logitlab.options.declared import Options


@dataclass(kw_only=True, repr=False, eq=False)
class Classifier(ClassifierMixin, BaseEstimator, Options):
    """Its parameters are the options of `fit`, and `model_` is the `Model`.

    `formula` is a formula's right-hand side, such as "np.log(income) + C(rank)". As scikit-learn
    expects, `classes_` is sorted, and for two classes `decision_function` favours the second.
    """

    formula: str | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        options = self.get_params(deep=False)
        if sample_weight is not None:
            if self.weights is not None:
                raise InputError("Give weights or sample_weight, not both.")
            options["weights"] = sample_weight
        if y is None:
            raise InputError("Classifier requires y to be passed, but the target y is None.")
        formula = options.pop("formula")
        self.model_ = model = fit(*_with_formula(X, y, formula) if formula else (X, y), **options)
        self._order = np.argsort(model.classes)
        self.classes_ = model.classes[self._order]
        inputs, target = model._record.schema.inputs, model._record.target
        names = [name for name in inputs.layout if name != target]
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if inputs.named:
            self.feature_names_in_ = np.array(names, object)
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.model_.predict(X)

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.model_.predict_proba(X)[:, self._order]

    def predict_log_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.model_.predict_log_proba(X)[:, self._order]

    def decision_function(self, X: Any) -> Floats:
        check_is_fitted(self)
        margins = self.model_.decision_function(X)
        if margins.ndim > 1:
            return margins[:, self._order]
        return margins if self._order[1] == self.model_._record.link.positive else -margins

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.string = tags.input_tags.categorical = True
        tags.input_tags.allow_nan = True
        return tags


def _with_formula(X: Any, y: Any, formula: str) -> tuple[Any, str]:
    """The table with the labels as one more column, and the formula with that on its left."""
    table, name = as_table(X, Hints()), "target"
    table.require_aligned(y, "y")
    while table.has(name):
        name += "_"
    columns = [*map(table.column, range(len(table.names))), memory.as_column(y, "y")]
    if len(columns[-1]) != table.rows:
        raise InputError(f"X has {table.rows:,} rows, but y has {len(columns[-1]):,}.")
    table = dataclasses.replace(table, names=[*table.names, name], cells=columns)
    return table, f"{name} ~ {formula.rpartition('~')[2]}"
