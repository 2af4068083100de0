"""Polynomial terms that are never expanded give the model of those that are."""

import math

import numpy as np
import pytest
import scipy.sparse
from pytest import approx

import logitlab as ll
from logitlab.design import matrix_design
from logitlab.table.schema import Encoded
from logitlab.terms import polynomial
from oracles import simulate


def implicit(monkeypatch):
    monkeypatch.setattr("logitlab.training.features.QUADRATIC_CELLS", 0)
    monkeypatch.setattr("logitlab.training.features.HELD_CELLS", 0)


def pixels(rows, columns, classes):
    values, labels = simulate(0, rows, columns, classes, strength=4)
    values = np.where(values > 1, 40 * values, 0).astype(np.uint8)
    values[:, 0] = 0
    return values, labels


@pytest.mark.parametrize("outputs", [1, 3, 11])
@pytest.mark.parametrize("kind", ["dense", "zeros", "sparse", "cubic"])
def test_products_match_the_expanded_matrix(kind, outputs):
    values = simulate(0, 1_300, 7)[0] if kind in ("dense", "cubic") else pixels(1_300, 45, 2)[0]
    width, degree, random = values.shape[1], 2 + (kind == "cubic"), np.random.default_rng(0)
    factors = polynomial.products(width, range(width), range(1, degree + 1))
    block = polynomial.Polynomial(factors, np.zeros(width), np.ones(width))
    lazy = block.values(
        Encoded(None, scipy.sparse.csr_array(values) if kind == "sparse" else values)
    )
    scale = random.random(len(factors))
    rows = np.flatnonzero(random.random(1_300) < 0.9)
    design = matrix_design(lazy, 0 * scale, scale, True).take(rows)
    dense = np.column_stack([ll.polynomial_terms(values, degree)[0] * scale, np.ones(1_300)])[rows]
    coefs, weights = (
        random.normal(size=(outputs, design.width)),
        random.random((outputs, len(rows))),
    )
    np.testing.assert_allclose(design.times(coefs), coefs @ dense.T, atol=1e-7)
    np.testing.assert_allclose(design.times(coefs, True), coefs @ dense.T**2, rtol=1e-8)
    np.testing.assert_allclose(
        design.moments(weights, 3), [weights @ dense**power for power in (1, 2, 4)], rtol=1e-8
    )
    even = np.append(1 / scale**2, 0.0)
    assert design.has_kernel(even) == (kind != "cubic")
    for each in (even, random.random(design.width)):
        np.testing.assert_allclose(
            design.take(slice(50)).row_gram(each),
            (dense[:50] * each) @ dense[:50].T,
            atol=1e-6,
            rtol=1e-9,
        )


@pytest.mark.parametrize(
    "options",
    [
        {"degree": 2},
        {"degree": 2, "standardize": False, "intercept": False},
        {"degree": 2, "l1_ratio": 1},
        {"degree": 3, "standardize": "shared", "expand": ["a", "b"]},
        {"orders": [2]},
        {"degree": 4, "expand": ["year"]},
        {"degree": [1, 2], "lam": [1, 30]},
        {"degree": 2, "lam": 0, "exclude": "year"},
    ],
)
@pytest.mark.parametrize("classes", [2, 3])
def test_the_same_model(options, classes, monkeypatch, tmp_path):
    values, labels = simulate(0, 300, 4, classes)
    table = dict(zip("abc", values.T, strict=False)) | {
        "kind": np.where(values[:, 3] > 0, "p", "q")
    }
    table["year"] = np.arange(300) % 9 + (2010 if "year" in options.get("expand", ()) else 0)
    expected = ll.fit(table, labels, **{"lam": 2} | options)
    implicit(monkeypatch)
    ll.fit(table, labels, **{"lam": 2} | options).save(tmp_path / "m")
    model = ll.load(tmp_path / "m")
    assert (model.status, model.lam, model.terms) == ("converged", expected.lam, expected.terms)
    assert model.predict_proba(table) == approx(expected.predict_proba(table), abs=1e-4)


@pytest.mark.parametrize("classes", [2, 4])
def test_far_more_terms_than_rows(classes):
    values, labels = pixels(2_500, 150, classes)
    model = ll.fit(values, labels, degree=2, lam=1, standardize="shared")
    terms = ll.polynomial_terms(values / values.max(), 2)[0]
    expected = ll.fit(terms, labels, lam=1, standardize=False)
    assert model.history[-1] == approx(expected.history[-1], rel=1e-7)
    assert model.predict_proba(values) == approx(expected.predict_proba(terms), abs=1e-3)
    assert model.predict_proba(values[0]) == approx(model.predict_proba(values)[:1])


def test_too_many_coefficients_are_refused_at_once():
    with pytest.raises(ll.InputError, match=rf"has {math.comb(788, 4) - 1:,} terms.*GB"):
        ll.fit(*pixels(20, 784, 2), degree=4, lam=1)
