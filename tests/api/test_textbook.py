"""The textbook optimisers and the public pieces, against the same arithmetic written out."""

import warnings

import numpy as np
import pytest
import scipy.sparse
from pytest import approx
from scipy.optimize import approx_fprime, minimize
from scipy.special import expit
from sklearn.preprocessing import PolynomialFeatures

import logitlab as ll
from oracles import T, line, minimum, simulate, tab

X, Y = simulate(0, 200, 3)
X = X * [1, 3, 0.5] + [2, -1, 0]


def stopped(*arguments, **options):
    with pytest.warns(ll.FitWarning, match="stopped after"):
        model = ll.fit(*arguments, **options)
    assert model.status == "stopped"
    return model


def by_hand(values, lam):
    design = np.column_stack([np.ones(len(Y)), values])
    pull = lam * (np.arange(design.shape[1]) > 0)

    def function(theta):
        z = design @ theta
        value = np.logaddexp(0, z).sum() - Y @ z + pull @ theta**2 / 2
        return value / len(Y), (design.T @ (expit(z) - Y) + pull * theta) / len(Y)

    return function


def test_the_gradient_descent_trace_of_the_exams(data):
    rows = np.loadtxt(data / "ex2data1.txt", delimiter=",")[1:]
    scores = (rows[:, :2] - rows[:, :2].mean(axis=0)) / rows[:, :2].std(axis=0, ddof=1)
    options = {"lam": 0, "standardize": False, "method": "gd", "rate": 0.1, "steps": 200}
    model = stopped(scores, rows[:, 2], **options)
    expected = [0.678119310455579, 0.663817074174931, 0.262598240287489]
    assert model.history[[0, 1, 199]] == approx(expected, abs=1e-13, rel=0)
    assert model.scores["train"].confusion.trace() == 89


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    ("standardize", "seen"),
    [(False, X), (True, (X - X.mean(axis=0)) / X.std(axis=0)), ("shared", X / np.abs(X).max())],
)
def test_gradient_descent_has_no_hidden_conditioning(storage, standardize, seen):
    function, theta, trace = by_hand(seen, 2), np.zeros(4), []
    for _ in range(20):
        theta = theta - 0.2 * function(theta)[1]
        trace.append(function(theta)[0])
    model = stopped(storage(X), Y, lam=2, standardize=standardize, method="gd", rate=0.2, steps=20)
    assert model.history == approx(trace, rel=1e-12)
    assert model.decision_function(X) == approx(theta[0] + seen @ theta[1:])
    assert model.gap == approx(trace[-1] * 200 - minimum(seen, Y, 2.0), rel=1e-6)


def test_adam():
    function, (theta, first, second) = by_hand(X, 1), np.zeros((3, 4))
    for step in range(1, 31):
        gradient = function(theta)[1]
        first += 0.1 * (gradient - first)
        second += 0.001 * (gradient**2 - second)
        theta -= 0.05 * first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
    model = stopped(X, Y, lam=1, standardize=False, method="adam", rate=0.05, steps=30)
    assert line(model) == approx(theta, rel=1e-9)


@pytest.mark.parametrize("method", ["gd", "adam", "bfgs", "cg"])
@pytest.mark.parametrize("multiclass", ["multinomial", "ovr"])
def test_every_method_can_reach_the_minimum(method, multiclass):
    values, labels = simulate(1, 150, 2, 3)
    options = {"lam": 3, "multiclass": multiclass, "weights": np.arange(150) % 3}
    rate = {"gd": 1.5, "adam": 0.05}.get(method)
    model = ll.fit(values, labels, method=method, rate=rate, steps=500, **options)
    best = ll.fit(values, labels, **options)
    assert (model.status, model.method) == ("converged", method)
    assert model.summary().coef == approx(best.summary().coef, abs=1e-3)


@pytest.mark.parametrize("method", ["auto", "gd", "bfgs"])
def test_the_callback_sees_each_step_in_the_users_terms(method):
    table, steps = {"kind": ["a", "b"] * 100, "x": X[:, 0]}, []
    with warnings.catch_warnings(action="ignore"):
        model = ll.fit(table, Y, lam=1, method=method, callback=steps.append)
    assert [step.number for step in steps] == list(range(1, len(model.history) + 1))
    assert [step.objective for step in steps] == approx(model.history)
    assert [steps[-1].intercept, *steps[-1].coef] == approx(line(model))


def test_a_run_can_be_continued_from_a_model_or_its_numbers():
    table, options = {"kind": ["a", "b"] * 100, "x": X[:, 0]}, {"lam": 1, "method": "gd"}
    whole, half = (stopped(table, Y, steps=steps, **options) for steps in (20, 10))
    for start in (half, line(half)):
        rest = stopped(table, Y, steps=10, start=start, **options)
        assert rest.history == approx(whole.history[10:], rel=1e-12)


def test_a_start_does_not_change_the_default_answer():
    assert line(ll.fit(X, Y, lam=1, start=[30, -50, 9, 2])) == approx(line(ll.fit(X, Y, lam=1)))


def test_too_high_a_rate_is_named_and_never_overflows():
    with pytest.warns(ll.FitWarning, match="lower the rate"):
        model = ll.fit(X, Y, lam=100, method="gd", rate=1e3)
    assert model.status == "stopped"
    assert np.isfinite(model.predict_proba(X)).all()


def test_separation_is_named_whatever_the_method():
    with pytest.warns(ll.FitWarning, match="separated"):
        assert ll.fit(*tab(2, 2, 0, 4), lam=0, method="bfgs").status == "separated"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "sgd"}, "method must be"),
        ({"rate": 0.1}, "rate is for"),
        ({"steps": 5}, "steps is for"),
        ({"method": "gd", "rate": -1}, "above zero"),
        ({"method": "gd", "start": [1, 2, 3]}, "2 finite numbers"),
        ({"callback": 3}, "callback"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ll.InputError, match=message):
        ll.fit(*T, lam=1, **options)


def test_sigmoid():
    z = np.array([[-1e4, -700, -30], [0, 30, np.inf]])
    assert ll.sigmoid(z) == approx(expit(z), rel=1e-14, abs=0)
    assert ll.sigmoid(0) == 0.5
    assert np.isnan(ll.sigmoid(np.nan))


def test_polynomial_terms():
    oracle = PolynomialFeatures(3, include_bias=False)
    values, names = ll.polynomial_terms(X, 3)
    assert values == approx(oracle.fit_transform(X))
    assert names == oracle.get_feature_names_out(["x1", "x2", "x3"]).tolist()


def test_the_objective_is_the_one_in_the_textbook():
    objective, theta = ll.Objective(X, Y, lam=2), np.array([0.3, -1, 0.2, 2])
    assert objective(objective.zeros)[0] == approx(np.log(2))
    for ours, theirs in zip(objective(theta), by_hand(X, 2)(theta), strict=True):
        assert ours == approx(theirs, rel=1e-12)
    found = minimize(objective, objective.zeros, jac=True, tol=1e-10).x
    assert found == approx(line(ll.fit(X, Y, lam=2, standardize=False)), abs=1e-6)


@pytest.mark.parametrize("options", [{"standardize": True}, {"intercept": False, "degree": 2}])
def test_the_gradient_matches_the_objective(options):
    table = {"kind": ["a", "b"] * 100, "x": X[:, 0]}
    objective = ll.Objective(table, np.arange(200) % 3, lam=2, **options)
    theta = np.random.default_rng(0).normal(0, 0.2, len(objective.zeros))
    numerical = approx_fprime(theta, lambda theta: objective(theta)[0])
    assert objective(theta)[1] == approx(numerical, abs=1e-5)
