"""With status "converged", f is within min(1e-7 f, 1e-3) of an independent minimum."""

import warnings

import numpy as np
import pytest
from pytest import approx

import logitlab as ll
from logitlab.solvers import loop
from logitlab.solvers.smooth import bases
from oracles import is_separated, minimum, objective, simulate


def rare_columns(values, generator):
    values[:, ::2] *= generator.random(values[:, ::2].shape) < 4 / len(values)
    return values


SHAPES = {
    "plain": lambda values, _: values,
    "heavy tails": lambda values, generator: values * generator.standard_t(1.5, values.shape),
    "collinear": lambda values, _: values[:, :1] + 1e-3 * values,
    "duplicate": lambda values, _: np.column_stack([values, values[:, 0] + values[:, 1]]),
    "indicators": lambda values, _: 1.0 * (values > 0.8),
    "rare columns": rare_columns,
}


def check(values, labels, lam, standardize=False, weights=None, scale=1.0, shift=0.0):
    """The oracle gets the well-scaled columns, and logitlab the awkward ones."""
    awkward = (values + shift) * scale
    values = awkward / scale - shift
    model = ll.fit(
        awkward, labels, lam=lam, standardize=standardize, weights=weights, extremes="keep"
    )
    mean = np.average(values, axis=0, weights=weights)
    deviation = np.sqrt(np.average((values - mean) ** 2, axis=0, weights=weights))
    units = np.where(deviation > 0, deviation, 1) if standardize else 1 / scale
    least = minimum(values, labels, lam * units**2, weights)
    value = objective(model, awkward, labels, units * scale, weights)
    assert model.status == "converged"
    assert abs(value - least) <= min(1e-7 * least, 1e-3)
    assert value - least <= 2 * model.gap + 1e-10 * least
    return model


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(12))
def test_small_awkward_problems(shape, seed, small_solver):
    generator = np.random.default_rng(seed)
    rows, columns = generator.choice([30, 100, 400]), generator.choice([2, 5, 40])
    values, labels = simulate(seed, rows, columns, 2 + seed % 3, generator.choice([1, 8]))
    values = SHAPES[shape](values, generator)
    check(
        values,
        np.unique(labels, return_inverse=True)[1],
        lam=generator.choice([1e-3, 1, 100]),
        standardize=bool(seed % 2),
        weights=generator.lognormal(0, 1.5, rows) if seed % 4 == 0 else None,
        scale=2.0 ** generator.integers(-30, 30 if seed % 2 else 5, values.shape[1]),
        shift=generator.choice([0, 1e6], values.shape[1]),
    )


@pytest.mark.parametrize(
    ("shape", "rows", "columns", "classes", "lam", "standardize"),
    [
        ("plain", 60_000, 60, 2, 0, False),
        ("plain", 30_000, 70, 4, 1, True),
        ("plain", 8_000, 10, 20, 1e-3, False),
        ("rare columns", 40_000, 80, 2, 1, True),
        ("rare columns", 10_000, 250, 3, 1, True),
        ("heavy tails", 40_000, 60, 2, 1e-6, False),
        ("collinear", 40_000, 60, 2, 0, False),
        ("duplicate", 40_000, 60, 3, 0, False),
        ("indicators", 40_000, 60, 2, 1, False),
        ("plain", 60, 900, 2, 1e-4, False),
        ("plain", 90, 400, 3, 1, True),
    ],
)
@pytest.mark.filterwarnings("ignore:.*aliased")
def test_large_problems(shape, rows, columns, classes, lam, standardize):
    values, labels = simulate(1, rows, columns, classes)
    order = np.argsort(labels)  # sorted by class, as files often are
    values = SHAPES[shape](values, np.random.default_rng(2))
    check(values[order], labels[order], lam, standardize, shift=100.0)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_diagonal_alone(monkeypatch, classes):
    """As when no matrix of terms x terms is affordable."""
    monkeypatch.setattr("logitlab.solvers.costs._factorised", lambda *_: np.inf)
    check(*simulate(3, 3_000, 120, classes), lam=1)


def test_rare_events_in_large_data():
    values, _ = simulate(4, 300_000, 8)
    labels = np.zeros(len(values), int)
    labels[np.argsort(values[:, 0])[[-5, -90, -4_000, -20_000, -70_000, -150_000]]] = 1
    check(values, labels, lam=0)


def test_very_wide():
    values, labels = simulate(5, 40, 60_000)
    model = ll.fit(values, labels, lam=1, standardize=False)
    _, triangle = np.linalg.qr(values.T)  # the solution lies in the span of the rows
    assert objective(model, values, labels) == approx(minimum(triangle.T, labels, 1.0), rel=1e-7)


@pytest.mark.parametrize("closeness", [1e-6, 1e-9])
def test_the_signal_is_in_a_tiny_difference_of_columns(closeness, small_solver):
    values, labels = simulate(6, 500, 3)
    close = values.copy()
    close[:, 2] = values[:, 0] + closeness * values[:, 2]
    values[:, 2] = (close[:, 2] - close[:, 0]) / closeness
    model = ll.fit(close, labels, lam=0)
    assert objective(model, close, labels) == approx(minimum(values, labels, 0.0), rel=1e-7)


@pytest.mark.parametrize("far", [1e6, 1e10])
def test_one_far_outlier_does_not_hide_the_slope(far, small_solver):
    values, labels = simulate(7, 200, 1)
    plain = ll.fit(values, labels, lam=0)
    model = ll.fit(
        np.append(values, far), np.append(labels, int(plain.coef[0] > 0)), lam=0, extremes="keep"
    )
    assert model.coef == approx(plain.coef, rel=1e-7)


@pytest.mark.parametrize("seed", range(60))
def test_separation_agrees_with_linear_programming(seed, small_solver):
    generator = np.random.default_rng(seed)
    values, labels = simulate(seed, generator.choice([15, 40, 90]), 4, 2 + seed % 2, 3)
    values = 1.0 * (values > 1) if seed % 3 == 0 else values
    labels = np.unique(labels, return_inverse=True)[1]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = ll.fit(values, labels, lam=0)
    separated = is_separated(values, labels)
    assert model.status == ("separated" if separated else "converged")
    assert sum("separated" in str(one.message) for one in caught) == separated


def test_one_rare_column_separates_large_data():
    values, labels = simulate(8, 50_000, 60)
    values[:, 7] = 0
    values[np.flatnonzero(labels)[:3], 7] = 1
    with pytest.warns(ll.FitWarning, match="separated"):
        model = ll.fit(values, labels, lam=0)
    others = values[:, 7] == 0
    least = minimum(np.delete(values[others], 7, axis=1), labels[others], 0.0)
    assert objective(model, values, labels) == approx(least, rel=1e-6)


def test_a_fit_that_gives_up_says_so(monkeypatch):
    monkeypatch.setattr(loop, "_MOST_STEPS", 1)
    with pytest.warns(ll.FitWarning, match="stopped"):
        model = ll.fit(*simulate(9, 200, 5, strength=5), lam=1)
    assert model.status == "stopped"
    assert model.gap > 1e-3


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(4))
def test_many_classes_on_their_principal_axes(shape, seed, monkeypatch):
    """The start is in single precision, yet the promise is kept."""
    used = []
    monkeypatch.setattr(bases.PrincipalAxes, "start", lambda _, coefs: used.append(1) or coefs)
    generator = np.random.default_rng(seed)
    values, labels = simulate(seed, 500, 24, 18, generator.choice([1, 6]))
    values = SHAPES[shape](values, generator)
    check(
        values,
        np.unique(labels, return_inverse=True)[1],
        lam=[1e-3, 1, 30, 1][seed],
        standardize=bool(seed % 2),
        weights=generator.lognormal(0, 1.5, 500) * (np.arange(500) % 7 > 0) if seed < 2 else None,
        scale=2.0 ** generator.integers(-20, 20 if seed % 2 else 3, values.shape[1]),
    )
    assert used or len(set(labels)) < 16


def test_folds_share_their_axes_and_score_as_exact_fits_do(monkeypatch):
    values, labels = simulate(0, 900, 40, 20, 2)
    calls, eigh = [], bases.scipy.linalg.eigh
    monkeypatch.setattr(
        bases.scipy.linalg, "eigh", lambda *a, **k: calls.append(1) or eigh(*a, **k)
    )
    shared = ll.fit(values, labels, lam=[1, 10, 100])
    assert len(calls) == 1
    monkeypatch.setattr(bases, "cheaper", lambda *_: None)
    plain = ll.fit(values, labels, lam=[1, 10, 100])
    assert [one.score for one in shared.trials] == approx([one.score for one in plain.trials], 1e-3)
    assert shared.predict_proba(values) == approx(plain.predict_proba(values), abs=1e-3)


@pytest.mark.parametrize(
    ("rows", "columns", "classes"), [(200, 15, 20), (500, 25, 8), (300, 400, 2)]
)
def test_classes_that_nearly_separate_take_few_passes(rows, columns, classes):
    values, labels = simulate(1, rows, columns, classes, 20)
    assert check(values, np.unique(labels, return_inverse=True)[1], lam=1e-5).passes < 400


@pytest.mark.parametrize("lam", [0, 1])
def test_a_row_without_weight_adds_nothing_to_the_hessian_of_many_classes(lam):
    values, labels = simulate(1, 3_000, 40, 4)
    weights = 1.0 * (np.arange(3_000) != 5)
    clean = ll.fit(values, labels, lam=lam, weights=weights)
    values[5, 2] = 1e150
    wild = ll.fit(values, labels, lam=lam, weights=weights)
    assert (wild.status, wild.passes) == ("converged", clean.passes)
    assert wild.coef == approx(clean.coef, abs=1e-10)
