import mpmath
import numpy as np
import pytest
from pytest import approx
from sklearn.preprocessing import PolynomialFeatures

import logitlab as ll
from oracles import simulate

VALUES, LABELS = simulate(0, 200, 3)
TABLE = dict(zip("abc", VALUES.T, strict=True))


@pytest.mark.parametrize(
    ("options", "terms"),
    [
        ({"degree": 2}, "a,b,c,a^2,a b,a c,b^2,b c,c^2"),
        ({"degree": 3, "expand": ["c", "a"]}, "a,b,c,a^2,a c,c^2,a^3,a^2 c,a c^2,c^3"),
        ({"orders": (1, 3), "expand": "b"}, "a,b,c,b^3"),
        ({"orders": [2], "expand": [0, 1]}, "c,a^2,a b,b^2"),
    ],
)
def test_terms(options, terms):
    assert ll.fit(TABLE, LABELS, lam=1, **options).terms == terms.split(",")


@pytest.mark.parametrize("shift", [0, 30])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("orders", [(1, 2, 3), (1, 3), (3,)])
def test_the_same_as_expanding_first(shift, standardize, intercept, orders):
    expander = PolynomialFeatures(3).fit(VALUES)
    expanded = expander.transform(VALUES + shift)[:, np.isin(expander.powers_.sum(axis=1), orders)]
    options = {"lam": 1, "standardize": standardize, "intercept": intercept}
    model = ll.fit(VALUES + shift, LABELS, orders=orders, **options)
    plain = ll.fit(expanded, LABELS, **options)
    assert model.coef == approx(plain.coef, rel=1e-6, abs=1e-9)
    assert model.intercept == approx(plain.intercept, rel=1e-6)
    assert model.predict_proba(VALUES + shift) == approx(plain.predict_proba(expanded), abs=1e-8)


def test_shared_divides_before_expanding():
    model = ll.fit(VALUES, LABELS, lam=1, degree=3, standardize="shared")
    scaled = VALUES / np.abs(VALUES).max()
    plain = ll.fit(scaled, LABELS, lam=1, degree=3, standardize=False)
    assert model.predict_proba(VALUES) == approx(plain.predict_proba(scaled))


@pytest.mark.parametrize(("lam", "standardize"), [(0, True), (1, False), (1e-12, True)])
def test_years_to_the_sixth_against_exact_arithmetic(lam, standardize, tmp_path):
    generator = np.random.default_rng(1)
    years = generator.integers(2000, 2021, 80)
    labels = (np.sin(years / 2) + generator.logistic(size=80) > 0).astype(int)
    ll.fit(years, labels, lam=lam, degree=6, standardize=standardize).save(tmp_path / "m")
    with mpmath.workdps(120):
        powers = np.array([[mpmath.mpf(int(year)) ** k for k in range(7)] for year in years])
        ridge = lam * (powers.var(axis=0) if standardize else np.arange(7).clip(0, 1))
        coef = np.zeros(7, object)
        for _ in range(10):
            p = np.array([1 / (1 + mpmath.exp(-margin)) for margin in powers @ coef])
            hessian = (powers.T * (p * (1 - p))) @ powers + np.diag(ridge)
            gradient = powers.T @ (p - labels) + ridge * coef
            coef = coef - np.array(list(mpmath.lu_solve(hessian.tolist(), gradient.tolist())))
    model = ll.load(tmp_path / "m")
    assert model.predict_proba(years)[:, 1] == approx(p.astype(float), abs=1e-8)
    assert model.coef[-1] == approx(float(coef[-1]), rel=1e-6, abs=0)


@pytest.mark.parametrize("other", [np.full(200, 7.0), 2020 + (VALUES[:, 1] > 0)])
@pytest.mark.parametrize("lam", [0, 1e-9])
@pytest.mark.filterwarnings("ignore:.*aliased")
def test_columns_with_one_or_two_values(other, lam):
    far = ll.fit(np.column_stack([VALUES[:, 0] + 1e4, other]), LABELS, lam=0, degree=2)
    near = np.column_stack([VALUES[:, 0], other - other.min()])
    expected = ll.fit(near, LABELS, lam=lam, degree=2).scores["train"].log_loss
    assert far.scores["train"].log_loss == approx(expected, rel=1e-8)
