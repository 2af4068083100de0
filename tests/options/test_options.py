"""Each option of `fit`, against scikit-learn, statsmodels or an equivalent fit."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

import logitlab as ll
from oracles import line, simulate


def scikit_learn(lam=2, **options):
    return LogisticRegression(C=1 / lam, solver="newton-cholesky", tol=1e-12, **options)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 3.0}])
@pytest.mark.parametrize("standardize", [False, True, "shared"])
def test_against_scikit_learn(classes, intercept, class_weight, standardize):
    values, labels = simulate(0, 300, 4, classes)
    values = values * [1, 5, 0.2, 1] + [0, 3, -1, 0]
    model = ll.fit(
        values,
        labels,
        lam=2,
        intercept=intercept,
        class_weight=class_weight,
        standardize=standardize,
    )
    weights = np.ones(300) if class_weight is None else 1 + 2.0 * (labels == 1)
    weights = 1 / np.bincount(labels)[labels] if class_weight == "balanced" else weights
    deviation = np.sqrt(np.cov(values.T, aweights=weights, ddof=0).diagonal())
    units = {False: 1, True: deviation, "shared": np.abs(values).max()}[standardize]
    peer = scikit_learn(fit_intercept=intercept, class_weight=class_weight)
    peer.fit(values / units, labels)
    assert np.atleast_2d(model.coef * units) == approx(peer.coef_, abs=1e-7)
    assert model.predict_proba(values) == approx(peer.predict_proba(values / units), abs=1e-7)
    assert model.scores["train"].rows == 300
    assert ("shifts the probabilities" in str(model)) == (class_weight is not None)


def test_one_against_the_rest():
    values, labels = simulate(1, 300, 4, 3)
    model = ll.fit(values, labels, lam=2, standardize=False, multiclass="ovr")
    peer = OneVsRestClassifier(scikit_learn()).fit(values, labels)
    assert model.decision_function(values) == approx(peer.decision_function(values), abs=1e-7)
    assert model.predict_proba(values) == approx(peer.predict_proba(values), abs=1e-7)


def test_offset_against_statsmodels():
    values, labels = simulate(2, 300, 3)
    frame = pd.DataFrame(values, columns=["a", "b", "known"]).assign(y=labels)
    model = ll.fit(frame, "y", lam=0, offset="known")
    family = sm.families.Binomial()
    peer = sm.GLM(labels, sm.add_constant(values[:, :2]), family, offset=values[:, 2]).fit(
        tol=1e-13
    )
    assert line(model) == approx(peer.params)
    assert model.predict_proba(frame)[:, 1] == approx(peer.fittedvalues)


@pytest.mark.parametrize("multiclass", ["multinomial", "ovr"])
def test_an_offset_along_a_column_moves_its_coefficients(multiclass):
    values, labels = simulate(3, 300, 2, 3)
    offset = 40 + np.outer(values[:, 0], [0, 1, -2])
    plain = ll.fit(values, labels, lam=0, multiclass=multiclass)
    model = ll.fit(values, labels, lam=0, multiclass=multiclass, offset=offset)
    assert model.coef[:, 0] == approx(plain.coef[:, 0] - [0, 1, -2])
    assert model.predict_proba(values, offset=offset) == approx(plain.predict_proba(values))
    with pytest.warns(ll.FitWarning, match="offset"):
        model.predict(values)


@pytest.mark.parametrize("standardize", [True, "shared"])
@pytest.mark.parametrize("classes", [2, 3])
def test_weights_are_repeated_rows(standardize, classes):
    values, labels = simulate(4, 80, 3, classes)
    weights = np.random.default_rng(0).integers(0, 4, 80)
    values[weights == 0] = 1e9
    options = {"lam": 1, "standardize": standardize, "degree": 2}
    weighted = ll.fit(values, labels, weights=weights, **options)
    repeated = ll.fit(values.repeat(weights, axis=0), labels.repeat(weights), **options)
    assert weighted.coef == approx(repeated.coef, abs=1e-9)
    assert weighted.history[-1] == approx(repeated.history[-1])
    for name in ("accuracy", "auc", "average_precision", "log_loss", "brier", "rows"):
        pair = (getattr(model.scores["train"], name) for model in (weighted, repeated))
        assert next(pair) == approx(next(pair))


def test_a_class_without_weight_is_no_class():
    values, labels = simulate(5, 90, 2, 3)
    model = ll.fit(values, labels, weights=labels != 1, lam=1)
    assert model.classes.tolist() == [0, 2]
    assert model.coef == approx(ll.fit(values, labels, classes=[0, 2], lam=1).coef)


STORAGE = {
    "float64": lambda values: values.astype(float),
    "float32": lambda values: values.astype(np.float32),
    "float16": lambda values: values.astype(np.float16),
    "uint8": lambda values: values.astype(np.uint8),
    "big-endian": lambda values: values.astype(">f8"),
    "fortran": lambda values: np.asfortranarray(values, float),
    "strided": lambda values: values.astype(float).repeat(2, axis=1)[:, ::2],
    "lists": lambda values: values.tolist(),
    "frame": lambda values: pd.DataFrame(values.astype(float)),
}


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("compiled", [False, True])
def test_storage_and_row_order_do_not_matter(storage, compiled, request):
    values, labels = simulate(6, 203, 11)
    values = (values * 20 + 128).astype(int)
    expected = ll.fit(values, labels, lam=1)
    if compiled:
        request.getfixturevalue("kernels")
    stored = STORAGE[storage](values[::-1])
    before = np.array(stored)
    model = ll.fit(stored, labels[::-1], lam=1)
    assert line(model) == approx(line(expected), rel=1e-8)
    assert model.predict_proba(stored)[::-1] == approx(expected.predict_proba(values))
    assert np.array_equal(stored, before)


@pytest.mark.parametrize("storage", ["float64", "uint8", "fortran", "frame"])
def test_the_matrix_is_not_copied(storage):
    values, labels = simulate(7, 100_000, 100)
    stored = STORAGE[storage]((values * 15 + 128).round())
    ll.fit(stored, labels, lam=1)  # compiles
    tracemalloc.start()
    ll.fit(stored, labels, lam=1).predict_proba(stored)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * values.nbytes
