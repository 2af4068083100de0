"""`LogisticRegressionCV`."""

import copy
import inspect
import numbers
from typing import Any, Self

import numpy as np
from sklearn import config_context, get_config, linear_model
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import process_routing

from logitlab.api import paths
from logitlab.arrays import Array, Floats, Indices
from logitlab.dataset import splits
from logitlab.errors import InputError
from logitlab.estimators.base import Adapter, as_coded, installed_default, is_default, reciprocal
from logitlab.estimators.plain import LogisticRegression

_THEIRS = linear_model.LogisticRegressionCV
# From that release on, the grid is in alphas, and class weights count in the scores too.
_FROM_1_10 = installed_default(_THEIRS, "alphas", None) is not None
_USUAL_RATIOS = installed_default(_THEIRS, "l1_ratios", None)
_USUAL_SCORING = installed_default(_THEIRS, "scoring", None)
_USUAL_LAYOUT = installed_default(_THEIRS, "use_legacy_attributes", "warn")


def _is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value == "warn")


class LogisticRegressionCV(Adapter, linear_model.LogisticRegressionCV):
    """scikit-learn's estimator of this name, with the same folds, scorers and attributes.

    See `LogisticRegression` for the parameters that change nothing. With refit=False, `model_` is
    None.
    """

    coefs_paths_: Any
    scores_: Any
    alpha_: Any
    _C: Any
    l1_ratio_: Any

    def __init__(
        self,
        *,
        alphas: Any = 10,
        Cs: Any = 10,
        l1_ratios: Any = _USUAL_RATIOS,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str | None = "deprecated",
        scoring: Any = _USUAL_SCORING,
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        multi_class: str = "deprecated",
        random_state: Any = None,
        use_legacy_attributes: Any = _USUAL_LAYOUT,
    ) -> None:
        given = locals()
        self.__dict__.update({name: given[name] for name in given if name != "self"})

    def _get_scorer(self) -> Any:
        return get_scorer("accuracy" if _is_unset(self.scoring) else self.scoring)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        X, y, weights = self._checked(X, y, sample_weight)
        given, weights = weights, self._balanced(y, weights)
        for_splitter, for_scorer = self._routed(weights if _FROM_1_10 else sample_weight, params)
        self._Cs = self._grid()
        self.alphas_ = reciprocal(self._Cs)
        ratios = [None] if _is_unset(self.l1_ratios) else list(self.l1_ratios)
        self.l1_ratios_ = np.asarray(ratios)
        folds = list(check_cv(self.cv, y, classifier=True).split(X, y, **for_splitter))
        # The axes are folds, ratios and Cs; then outputs, and terms with the intercept last.
        walks = [[self._walk(X, y, weights, fitted, one) for one in ratios] for fitted, _ in folds]
        coefs, steps = (np.array([[one[at] for one in row] for row in walks]) for at in (0, 1))
        pairs = zip(folds, coefs, strict=True)
        scores = np.array([self._scored(X, y, held, own, for_scorer) for (_, held), own in pairs])
        # Of equal scores, the first C wins, and then the first ratio.
        by_fold = (scores.sum(axis=0, keepdims=True) if self.refit else scores).swapaxes(1, 2)
        of_C, of_ratio = np.divmod(by_fold.reshape(len(by_fold), -1).argmax(axis=1), len(ratios))
        mean = coefs[range(len(folds)), of_ratio, of_C].mean(axis=0)
        C, ratio = float(self._Cs[of_C].mean()), np.mean([ratios[at] or 0.0 for at in of_ratio])
        if self._counts_in_alphas():
            C = float(reciprocal(self.alphas_[of_C].mean()))
        self._set_coefficients(mean, X)
        self.model_ = None  # type: ignore[assignment]
        if self.refit:
            self._fit_once(X, y, given, C, ratio, self._start(mean[:, :-1], mean[:, -1]))
        coefs = coefs if self.fit_intercept else coefs[..., :-1]
        if self.use_legacy_attributes not in (False, "deprecated"):
            self._describe_by_class(coefs, scores, steps, C, ratio)
        else:
            self.coefs_paths_, self.scores_, self.n_iter_ = coefs, scores, steps
            self._C, self.l1_ratio_ = C, 1.0 if self.penalty == "l1" else float(ratio)
        self.alpha_ = reciprocal(self._C)[()]
        return self

    # From 1.10 on, scikit-learn's class has these two as properties that cannot be set.
    @property
    def Cs_(self) -> Floats:
        return self._Cs

    @property
    def C_(self) -> Any:
        return self._C

    def _counts_in_alphas(self) -> bool:
        """Without a refit, the folds' best values are averaged on the scale that they came in."""
        return is_default(self.Cs, 10) and (_FROM_1_10 or not is_default(self.alphas, 10))

    def _grid(self) -> Floats:
        """The values of C."""
        by_C = not is_default(self.Cs, 10)
        if by_C and not is_default(self.alphas, 10):
            raise InputError("Give alphas or Cs, not both.")
        given = self.Cs if by_C else self.alphas
        if isinstance(given, numbers.Integral):
            return np.logspace(-4, 4, int(given))
        return np.array(given, np.float64) if by_C else reciprocal(given)

    def _balanced(self, y: Array, weights: Any) -> Any:
        """The classes are balanced once, over all rows, and not again in each fold."""
        if not (isinstance(self.class_weight, str) and self.class_weight == "balanced"):
            return weights
        codes = as_coded(y).codes
        weights = np.ones(len(y)) * (1 if weights is None else weights)
        totals = np.bincount(codes, weights)
        return weights * totals[totals > 0].mean() / np.where(totals > 0, totals, 1)[codes]

    def _routed(self, sample_weight: Any, params: dict[str, Any]) -> tuple[Any, Any]:
        """What goes to the splitter, and what to the scorer."""
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", sample_weight=sample_weight, **params)
            return routed.splitter.split, routed.scorer.score
        if params:
            raise InputError(f"Passing {sorted(params)} to fit needs enable_metadata_routing=True.")
        return {}, {} if sample_weight is None else {"sample_weight": sample_weight}

    def _walk(
        self, X: Any, y: Array, weights: Any, fitted: Indices, l1_ratio: Any
    ) -> tuple[Floats, Indices]:
        """One fold's coefficients and steps for each C. Its held-out rows get the weight 0."""
        codes = as_coded(y).codes
        weights = np.ones(len(y)) * (1 if weights is None else weights)
        counts = np.bincount(fitted, minlength=len(y)).astype(np.float64)
        lacking = splits.one_of_each_lacking_class(counts > 0, codes, weights)
        counts[lacking] = 1e-6  # The fold then keeps every class.
        lams, ratios = zip(*(self._penalty(C, l1_ratio) for C in self._Cs), strict=True)
        settings = self._options() | {"weights": weights * counts, "class_weight": None}
        settings |= {"l1_ratio": ratios[0], "extremes": "keep"}  # The refit warns, once.
        path = paths.walk(X, y, settings, lams, proven=False)
        coefs = path.coefs.reshape(len(lams), -1, X.shape[1])
        both = np.concatenate([coefs, path.intercepts.reshape(len(lams), -1, 1)], axis=2)
        return self._in_order(both, path.classes), path.steps

    def _scored(self, X: Any, y: Array, held: Indices, coefs: Floats, params: Any) -> Floats:
        candidate, scorer = LogisticRegression(multi_class=self.multi_class), self._get_scorer()
        candidate.classes_, candidate.n_features_in_ = self.classes_, X.shape[1]
        own = {name: _part(value, held, len(y)) for name, value in params.items()}
        if hasattr(scorer, "_score_func"):  # a fold may lack a class, which the score must know of
            taken = inspect.signature(scorer._score_func).parameters
            known = {"labels": self.classes_}
            known |= {"pos_label": self.classes_[1]} if len(self.classes_) == 2 else {}
            scorer = copy.copy(scorer)
            scorer._kwargs = {key: known[key] for key in known if key in taken} | scorer._kwargs
        X, y, scores = X[held], y[held], np.empty(coefs.shape[:2])
        with config_context(assume_finite=True):  # the fits have seen these rows
            for at in np.ndindex(scores.shape):
                candidate.coef_, candidate.intercept_ = coefs[at][:, :-1], coefs[at][:, -1]
                scores[at] = scorer(candidate, X, y, **own)
        return scores

    def _describe_by_class(
        self, coefs: Floats, scores: Floats, steps: Array, C: float, ratio: Any
    ) -> None:
        """The layout of use_legacy_attributes: by class, and without an axis for no l1_ratios."""
        unset = _is_unset(self.l1_ratios)
        coefs, scores, steps = (
            one[:, 0] if unset else one.swapaxes(1, 2) for one in (coefs, scores, steps)
        )
        named = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        self.coefs_paths_ = {label: coefs[..., at, :] for at, label in enumerate(named)}
        self.scores_, self.n_iter_ = {label: scores.copy() for label in named}, steps[None]
        self._C = np.full(len(named), C)
        self.l1_ratio_ = np.full(len(named), None if unset and self.refit else ratio)


def _part(value: Any, rows: Indices, total: int) -> Any:
    """Metadata with one entry for each row is cut down to these rows."""
    array = np.asarray(value)
    return array[rows] if array.shape[:1] == (total,) else value
