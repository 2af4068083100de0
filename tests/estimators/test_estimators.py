import pickle

import numpy as np
import pandas
import pytest
import sklearn
from pytest import approx
from sklearn import linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import logitlab as ll
from oracles import simulate

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:.*penalty.*:UserWarning")
X, Y = simulate(0, 150, 5)
TIGHT = {"tol": 1e-12, "max_iter": 100_000}


@parametrize_with_checks(
    [
        ll.LogisticRegression(),
        ll.LogisticRegression(l1_ratio=0.5),
        ll.LogisticRegressionCV(Cs=3, cv=3),
    ]
)
@pytest.mark.filterwarnings("ignore::logitlab.FitWarning")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["LogisticRegression", "LogisticRegressionCV"])
def test_every_parameter_and_its_default_is_taken(name):
    theirs = getattr(linear_model, name)(**TIGHT)
    ours, same = getattr(ll, name)(**theirs.get_params()), getattr(ll, name)()
    assert ours.fit(X, Y).coef_ == approx(theirs.fit(X, Y).coef_, abs=1e-4)
    assert same.fit(X, Y).coef_ == approx(ours.coef_)
    assert type(getattr(same, "scores_", None)) is type(getattr(theirs, "scores_", None))


def their(estimator, **options):
    """The options in the words of the scikit-learn that is installed."""
    known = estimator().get_params()
    if known.get("penalty") == "l2" and ("l1_ratio" in options or "l1_ratios" in options):
        options["penalty"] = "elasticnet"
    if known.get("penalty") == "l2" and options.get("C") == np.inf:
        options["penalty"] = None
    if "use_legacy_attributes" in options and "use_legacy_attributes" not in known:
        pytest.skip("this scikit-learn has only the legacy attributes")
    return estimator(**options, **TIGHT)


@pytest.mark.parametrize("labels", [["no", "yes"], ["9", "10"], [7, -1, 3], ["9", "10", "8"]])
@pytest.mark.parametrize(
    "options",
    [
        {"C": 0.1},
        {"C": np.inf},
        {"fit_intercept": False},
        {"class_weight": "balanced"},
        {"l1_ratio": 0.5, "solver": "saga", "C": 0.2},
    ],
)
def test_the_same_answer_and_shapes(labels, options):
    values, codes = simulate(1, 150, 4, len(labels))
    y, weights = np.array(labels)[codes], 1.0 + np.arange(150) % 2
    ours = ll.LogisticRegression(**options).fit(values, y, weights)
    theirs = their(linear_model.LogisticRegression, **options).fit(values, y, weights)
    for name in ("coef_", "intercept_"):
        assert getattr(ours, name) == approx(getattr(theirs, name), abs=1e-5)
    assert (ours.classes_.tolist(), ours.n_iter_.shape) == (theirs.classes_.tolist(), (1,))
    assert ours.predict_proba(values) == approx(theirs.predict_proba(values), abs=1e-5)
    assert np.array_equal(ours.predict(values), ours.model_.predict(values))


def test_the_parameters_of_older_scripts():
    def coef(**options):
        return ll.LogisticRegression(**options).fit(X, Y).coef_

    assert coef(penalty="l1", solver="liblinear", max_iter=1, n_jobs=-1) == approx(coef(l1_ratio=1))
    assert coef(penalty="none") == approx(coef(C=np.inf))
    assert coef(penalty=None) == approx(coef(C=np.inf))
    assert coef(penalty="elasticnet", l1_ratio=0.3, solver="saga") == approx(coef(l1_ratio=0.3))
    assert coef(multi_class="multinomial") == approx(coef(C=2))
    values, labels = simulate(0, 150, 4, 3)
    ours = ll.LogisticRegression(multi_class="ovr").fit(values, labels)
    theirs = OneVsRestClassifier(linear_model.LogisticRegression(**TIGHT)).fit(values, labels)
    assert ours.predict_proba(values) == approx(theirs.predict_proba(values), abs=1e-6)


def test_a_warm_start_takes_fewer_steps_to_the_same_answer():
    warm = ll.LogisticRegression(warm_start=True).fit(X, Y).set_params(C=1.1).fit(X, Y)
    cold = ll.LogisticRegression(C=1.1).fit(X, Y)
    assert warm.coef_ == approx(cold.coef_)
    assert warm.n_iter_ < cold.n_iter_


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"refit": False, "fit_intercept": False},
        {"use_legacy_attributes": False, "class_weight": "balanced"},
        {"l1_ratios": [0.2, 0.8], "solver": "saga"},
        {"l1_ratios": [0.2, 0.8], "solver": "saga", "use_legacy_attributes": False},
    ],
)
def test_cross_validation_has_the_same_attributes(classes, options):
    values, labels = simulate(2, 150, 4, classes)
    options = options | {"Cs": [0.05, 0.4, 3], "cv": 3, "scoring": "neg_log_loss"}
    ours = ll.LogisticRegressionCV(**options).fit(values, labels)
    theirs = their(linear_model.LogisticRegressionCV, **options).fit(values, labels)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    for name in (
        "coef_",
        "intercept_",
        "C_",
        "Cs_",
        "l1_ratio_",
        "l1_ratios_",
        "scores_",
        "coefs_paths_",
    ):
        mine, expected = getattr(ours, name), getattr(theirs, name)
        if name == "l1_ratio_":  # releases differ in whether no ratio is None or 0
            mine, expected = (np.nan_to_num(np.array(one, float)) for one in (mine, expected))
        if isinstance(expected, dict):
            assert list(mine) == list(expected)
            mine, expected = np.array(list(mine.values())), np.array(list(expected.values()))
        assert mine == approx(expected, abs=1e-2 if name == "coefs_paths_" else 2e-3), name
    assert ours.score(values, labels) == approx(theirs.score(values, labels), abs=1e-3)


def test_in_scikit_learns_tools(tmp_path):
    def uses(module):
        pipeline = make_pipeline(StandardScaler(), module.LogisticRegression(**TIGHT))
        search = GridSearchCV(pipeline, {"logisticregression__C": [0.01, 1]}, n_jobs=2).fit(X, Y)
        calibrated = CalibratedClassifierCV(module.LogisticRegression(**TIGHT)).fit(X, Y)
        lasso = their(module.LogisticRegression, l1_ratio=1, C=0.1, solver="saga")
        chosen = SelectFromModel(lasso, threshold=1e-5).fit(X, Y).get_support()
        return [*search.predict_proba(X)[:, 0], *calibrated.predict_proba(X)[:, 0], *chosen * 1.0]

    assert uses(ll) == approx(uses(linear_model), abs=1e-5)


def test_metadata_routing():
    def scores(module):
        scorer = get_scorer("neg_log_loss").set_score_request(sample_weight=True)
        model = module.LogisticRegressionCV(Cs=2, cv=GroupKFold(3), scoring=scorer, **TIGHT)
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(scaler, model.set_fit_request(sample_weight=True))
        pipeline.fit(X, Y, groups=np.arange(150) % 7, sample_weight=1 + np.arange(150) % 3)
        return np.ravel(model.scores_[1] if isinstance(model.scores_, dict) else model.scores_)

    with sklearn.config_context(enable_metadata_routing=True):
        assert scores(ll) == approx(scores(linear_model), abs=1e-3)


def test_the_model_knows_the_columns_names_and_survives_a_pickle(tmp_path):
    frame = pandas.DataFrame(X, columns=list("abcde"))
    estimator = pickle.loads(pickle.dumps(ll.LogisticRegression().fit(frame, Y)))
    estimator.model_.save(tmp_path / "m")
    model = ll.load(tmp_path / "m")
    assert model.terms == list("abcde")
    assert model.predict_proba(frame[list("edcba")]) == approx(estimator.predict_proba(frame))


def test_alpha_is_one_over_c():
    assert ll.LogisticRegression(alpha=4).fit(X, Y).coef_ == approx(
        ll.LogisticRegression(C=0.25).fit(X, Y).coef_
    )
    by_alpha, by_c = (
        ll.LogisticRegressionCV(**one).fit(X, Y)
        for one in ({"alphas": [10, 0.5]}, {"Cs": [0.1, 2]})
    )
    assert (by_alpha.Cs_, by_alpha.alpha_, by_alpha.coef_) == (
        approx([0.1, 2]),
        approx(1 / by_c.C_),
        approx(by_c.coef_),
    )
    with pytest.raises(ll.InputError, match="alpha or C"):
        ll.LogisticRegression(alpha=2, C=2).fit(X, Y)


def test_the_solver_has_no_say_in_the_probabilities():
    values, labels = simulate(0, 150, 4, 3)
    estimator = ll.LogisticRegression(solver="liblinear").fit(values, labels)
    assert estimator.predict_proba(values) == approx(estimator.model_.predict_proba(values))
    assert estimator.predict_log_proba(values) == approx(estimator.model_.predict_log_proba(values))


@pytest.mark.parametrize("classes", ["ab", "abc"])
@pytest.mark.parametrize("scoring", ["neg_log_loss", "accuracy"])
def test_folds_that_lack_a_class(classes, scoring):
    labels = np.repeat(list(classes), 4)
    folds = KFold(len(classes))
    estimator = ll.LogisticRegressionCV(cv=folds, scoring=scoring, use_legacy_attributes=False)
    assert np.isfinite(estimator.fit(X[: len(labels)], labels).scores_).all()


@pytest.mark.parametrize("name", ["LogisticRegression", "LogisticRegressionCV"])
def test_single_precision_stays_single(name):
    estimator = getattr(ll, name)().fit(single := X.astype(np.float32), Y)
    results = estimator.coef_, estimator.intercept_, estimator.predict_proba(single)
    assert {one.dtype for one in results} == {np.dtype(np.float32)}
