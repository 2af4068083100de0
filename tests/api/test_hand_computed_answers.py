"""Small inputs whose answers are arithmetic."""

from math import log

import numpy as np
import pytest
from pytest import approx

import logitlab as ll
from logitlab.losses.link import Link
from logitlab.metrics.labelled import Labelled
from logitlab.report.metrics import presented
from oracles import M, T, line, tab

X, Y = T


def fit(*data, **options):
    return ll.fit(*data, **{"lam": 0, "standardize": False} | options)


@pytest.mark.parametrize("factor", [1e-200, 1e-12, 1e-4, 1, 1e9, 1e200])
def test_scale(factor):
    model = fit(X * factor, Y)
    assert [model.intercept, model.coef[0] * factor] == approx([-log(3), log(9)], rel=1e-10)


@pytest.mark.parametrize("mean", [2020, 1e9, 1e15])
def test_large_mean(mean):
    x, y = tab(30, 10, 10, 20)
    model = fit(x + mean, y, lam=1)
    assert model.coef[0] == approx(1.40739, abs=5e-6)
    assert model.predict_proba(x + mean) == approx(fit(x, y, lam=1).predict_proba(x), rel=1e-10)


@pytest.mark.parametrize(
    ("counts", "lam", "answer"),
    [
        ((100_000, 1, 100_000, 4), 0, (-11.512925, 1.386294)),
        ((300, 100, 100, 300), 1, (-1.070272, 2.140544)),
        ((9, 1, 9, 1), 5, (-2.197225, 0)),
        ((3, 1, 1, 3), 1, (-0.334360, 0.668720)),
    ],
)
def test_weighted_and_in_full(counts, lam, answer):
    assert line(fit(*tab(*counts), lam=lam)) == approx(answer, abs=1e-6)
    assert line(fit(*tab(1, 1, 1, 1), weights=counts, lam=lam)) == approx(answer, abs=1e-6)


@pytest.mark.parametrize("standardize", [True, False, "shared"])
@pytest.mark.parametrize("lam", [0, 1])
def test_constant_column(standardize, lam):
    plain = fit(X, Y, lam=lam, standardize=standardize)
    model = fit(np.column_stack([X, np.full(8, 0.1)]), Y, lam=lam, standardize=standardize)
    assert model.coef[1] == 0
    assert line(model)[:2] == approx(line(plain))


@pytest.mark.parametrize("pair", [(False, True), ("no", "yes"), (-1, 1), (0.5, 2.5), ("9", "10")])
def test_labels(pair):
    labels = [pair[label] for label in Y]
    model = fit(X, labels)
    assert model.coef[0] == approx(log(9))
    assert model.positive == pair[1]
    assert f"class {pair[1]}" in str(model)
    assert model.predict([[0], [1]]).tolist() == list(pair)


def test_the_rarer_class_is_positive_unless_one_is_named():
    x, y = tab(6, 1, 2, 3)
    labels = np.where(y, "bad", "good")
    rarer, named = fit(x, labels), fit(x, labels, positive="good")
    assert (rarer.positive, rarer.classes.tolist()) == ("bad", ["bad", "good"])
    assert rarer.coef == approx(-named.coef)
    assert rarer.predict_proba([[0]])[0] == approx([1 / 7, 6 / 7])
    assert named.predict_proba([[0]])[0] == approx([1 / 7, 6 / 7])
    assert (rarer.scores["train"].recall, named.scores["train"].recall) == (0.75, 0.75)
    assert (rarer.scores["train"].precision, named.scores["train"].precision) == (0.6, 6 / 7)


@pytest.mark.parametrize("positive", [0, 1])
def test_one_half_predicts_the_positive_class(positive):
    assert fit(X, Y, intercept=False, positive=positive).predict([[0]])[0] == positive


def test_three_classes():
    model = fit(*M)
    assert model.predict_proba([[0], [1]]) == approx(np.array([[4, 2, 1], [1, 2, 4]]) / 7)
    assert model.coef[:, 0] == approx([0, log(4), log(16)])
    assert model.intercept[0] == 0


def test_penalised_intercepts_sum_to_zero():
    assert fit(*M, lam=1).intercept.sum() == approx(0, abs=1e-14)


def test_confident_rows():
    model = fit(X, Y)
    assert model.predict_log_proba([[20.5]])[0] == approx([-43.944, -(3.0**-40)], rel=2e-5, abs=0)
    assert model.predict_proba([[20.5]])[0, 0] == approx(3.0**-40, rel=1e-8, abs=0)
    with pytest.warns(ll.FitWarning, match="far outside"):
        assert model.predict_log_proba([[1e6]])[0, 0] == approx(log(3) - 1e6 * log(9))
    with pytest.warns(ll.FitWarning, match="far outside"):
        assert model.predict_proba([[1e6], [-1e6]]).tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("scores", "answer"),
    [
        ((0, 1, 2), (0.236759, 0.346169, 0.417073)),
        ((-800, -801, -802), (0.665241, 0.244728, 0.090031)),
    ],
)
def test_one_against_the_rest_probabilities(scores, answer):
    model = fit(*M, multiclass="ovr", intercept=False, lam=1)
    assert model.predict_proba([[0]], offset=[scores])[0] == approx(answer, abs=1e-6)
    assert np.exp(model.predict_log_proba([[0]], offset=[scores])[0]) == approx(answer, abs=1e-6)


def test_absent_class():
    probabilities = np.array([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1]])
    rows = np.arange(2)
    labelled = Labelled(np.log(probabilities).T, rows)
    scores = presented(labelled.scores(Link("multinomial", None), [0, 1, 2]))
    assert scores.log_loss == approx(0.289909, abs=1e-6)
    assert np.isnan(scores.per_class["auc"][2])
    assert scores.to_dict()["per_class"]["auc"] == [1, 1, None]
    assert "undefined" in str(scores)


def test_separation():
    with pytest.warns(ll.FitWarning, match="separated"):
        model = fit(*tab(2, 2, 0, 4))
    assert model.status == "separated"
    assert np.isfinite(model.coef).all()
    assert model.predict_proba([[0], [1]])[:, 1] == approx([0.5, 1])


def test_duplicates():
    with pytest.warns(ll.FitWarning, match="aliased"):
        model = fit(np.hstack([X, X]), Y)
    assert model.status == "converged"
    assert model.coef == approx([log(3), log(3)])


def test_no_columns_gives_the_base_rate():
    assert fit(np.empty((4, 0)), [0, 0, 0, 1]).intercept == approx(-log(3))
