import numpy as np
import pandas
import pytest
import scipy.optimize
from pytest import approx

import logitlab as ll

ROUNDING = 1e-14  # Equal rows differ so much by their places in a matrix product.


def sweep(model, frame, name, values):
    """The log-odds of each row at each of the values, with shape (rows, values)."""
    rows = frame.loc[frame.index.repeat(len(values))].assign(**{name: np.tile(values, len(frame))})
    return model.decision_function(rows).reshape(len(frame), -1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"curves": True},
        {"pairs": True},
        {"pairs": [("line", "u"), ("line", "g"), ("line", "bent")]},
        {"pairs": [("line", "u")], "curves": ["bent"]},
        {"pairs": True, "bins": True},
        {"target": "y ~ s(bent, by=g) + s(line) + s(line):s(u)"},
    ],
    ids=str,
)
def test_the_model_never_moves_the_other_way(table, options):
    """The truth breaks both directions: `bent` waves, and `line` falls where `u` is low."""
    model = ll.fit(table, **{"target": "y", "monotone": {"line": 1, "bent": -1}} | options)
    assert model.status == "converged"
    assert (
        np.diff(rising := sweep(model, table[:150], "line", np.linspace(-3, 3, 121))).min()
        > -ROUNDING
    )
    assert np.diff(sweep(model, table[:150], "bent", np.linspace(-3, 3, 121))).max() < ROUNDING
    assert np.ptp(rising, axis=1).mean() > 0.5  # It is not merely flat.


@pytest.mark.parametrize("lam", [0, 5])
def test_on_straight_terms_it_is_a_sign_constraint(lam):
    random = np.random.default_rng(0)
    values = random.normal(size=(500, 4)) @ (np.eye(4) + 0.4) * [1, 10, 0.1, 1]
    signs = np.where(values @ [1, -0.1, 5, 0.2] + random.logistic(size=500) > 0, 1, -1)
    model = ll.fit(values, signs, lam=lam, standardize=False, monotone={"x2": 1, "x3": 1})

    def objective(coefs):
        return (
            np.logaddexp(0, -signs * (values @ coefs[1:] + coefs[0])).sum()
            + lam * coefs[1:] @ coefs[1:] / 2
        )

    bounds = [(None, None)] * 2 + [(0, None)] * 2 + [(None, None)]
    best = scipy.optimize.minimize(objective, np.zeros(5), bounds=bounds, tol=1e-13)
    assert [model.intercept, *model.coef] == approx(best.x, abs=2e-3)
    assert model.coef[1] == 0


@pytest.mark.parametrize("options", [{}, {"pairs": [("grade", "x")]}, {"bins": True}])
def test_an_ordered_category_can_be_monotone(options):
    random, order = np.random.default_rng(0), ["poor", "fair", "good", "best"]
    codes, x = random.integers(0, 4, 2_000), random.normal(size=2_000)
    frame = pandas.DataFrame(
        {"grade": pandas.Categorical.from_codes(codes, order, ordered=True), "x": x}
    )
    labels = np.array([-1, 0.5, 0, 1])[codes] + x * (codes == 1) + random.logistic(size=2_000) > 0
    odds = sweep(
        ll.fit(frame, labels, monotone={"grade": 1}, **options), frame[:50], "grade", order
    )
    assert np.diff(odds).min() > -1e-12
    assert np.ptp(odds, axis=1).mean() > 1.5


def test_bins_have_round_edges_at_the_true_jumps_and_merge_like_levels():
    random, rows = np.random.default_rng(1), 10_000
    frame = pandas.DataFrame(
        {"income": random.lognormal(10.5, 0.5, rows), "noise": random.normal(size=rows)}
    )
    frame["job"] = random.choice(list("abcdef"), rows)
    odds = (
        1.2 * (frame.income >= 30_000) + (frame.income >= 50_000) - 1.5 * frame.job.isin(["b", "e"])
    )
    model = ll.fit(frame, odds + random.logistic(size=rows) > 0.5, bins=True)
    income = model.effect("income")
    assert income["label"].tolist() == ["<30000", "[30000, 50000)", ">=50000"]
    assert np.diff(income["log_odds"]) == approx([1.2, 1], abs=0.15)
    assert {"job=b, e", "job=a, c, d, f"} <= set(model.terms)
    assert len(model.effect("noise")) <= 2


def test_bins_are_few_and_have_enough_rows(table):
    model = ll.fit(table, "y", bins=True)
    for name in ("bent", "line"):
        assert 3 <= len(rows := model.effect(name)["rows"]) <= 8
        assert rows.min() >= 0.02 * len(table)
    assert "one more unit" in str(model.marginal_effects())


def test_many_classes_have_no_direction(table):
    with pytest.raises(ll.InputError, match="two classes"):
        ll.fit(table, "g", monotone={"u": 1})
