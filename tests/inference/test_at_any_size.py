"""The size of the data may choose an algorithm, but never which statistic is reported."""

import numpy as np
import pandas
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy.special import expit
from scipy.stats import norm

import logitlab as ll


def numbers(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, columns))
    return values, 1 * (values[:, 0] + random.logistic(size=rows) > 0)


def test_firth_keeps_its_profile_with_many_rows_and_columns():
    summary = ll.fit(*numbers(620, 100), firth=True).summary()
    assert "penalised profile" in summary.remarks[0]
    assert summary.p[1] != approx(2 * norm.sf(abs(summary.z[1])), rel=0.5, abs=0)


def test_past_its_limit_firth_gives_no_interval_until_one_is_chosen(monkeypatch):
    values, labels = numbers(60, 2)
    usual = ll.fit(values, labels, firth=True).summary()
    monkeypatch.setattr("logitlab.limits.MAX_PROFILE", 10)
    model = ll.fit(values, labels, firth=True)
    assert np.isnan([model.summary().p, model.summary().lower]).all()
    assert "set interval to 'profile'" in str(model.summary())
    assert model.summary(interval="profile").lower == approx(usual.lower)


def test_a_category_keeps_its_likelihood_ratio_test_beside_many_others():
    random = np.random.default_rng(1)
    table = pandas.DataFrame(
        {f"c{at}": random.choice(list("abcdefgh"), 20_000) for at in range(30)}
    )
    labels = 1 * ((table.c0 == "a") + random.logistic(size=len(table)) > 0)
    whole, rest = (ll.fit(one, labels, lam=0) for one in (table, table.drop(columns="c0")))
    summary = whole.summary()
    assert "likelihood-ratio test" in str(summary)
    assert summary.tests[0].statistic == approx(rest.summary().deviance - summary.deviance)


def test_a_large_model_is_saved_with_its_standard_errors(tmp_path):
    values, labels = numbers(6_000, 1_100)
    model = ll.fit(values, labels, lam=0)
    model.save(tmp_path / "m.logit")
    design, p = sm.add_constant(values), model.predict_proba(values)[:, 1]
    expected = np.sqrt(np.linalg.inv((design.T * p * (1 - p)) @ design).diagonal())
    assert ll.load(tmp_path / "m.logit").summary().se == approx(expected, rel=1e-4)


def test_a_large_fit_warns_of_aliased_columns():
    values, labels = numbers(60_000, 400)
    values[:, 7] = values[:, 3] - values[:, 5]
    with pytest.warns(ll.FitWarning, match="'x4', 'x6', 'x8' are aliased"):
        ll.fit(values, labels, lam=0)


def test_marginal_effects_average_over_every_row():
    values, labels = numbers(300_000, 20)
    model = ll.fit(values, labels, lam=0)
    p = expit(model.decision_function(values))
    assert model.marginal_effects().coef == approx(np.mean(p * (1 - p)) * model.coef, rel=1e-6)


def test_a_formula_takes_another_reference_in_its_summary():
    values, labels = numbers(300, 1)
    table = pandas.DataFrame({"x": values[:, 0], "g": list("abc") * 100, "y": labels})
    moved = ll.fit(table, "y ~ x + g", lam=0).summary(reference={"g": "c"})
    refitted = ll.fit(table, "y ~ x + C(g, Treatment('c'))", lam=0).summary()
    assert moved.terms == refitted.terms
    assert [moved.coef, moved.se] == [approx(refitted.coef), approx(refitted.se)]
