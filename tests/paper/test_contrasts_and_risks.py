import numpy as np
import pandas
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import logitlab as ll


def test_the_covariance_is_statsmodels(births, votes):
    ours = ll.fit(births, "low ~ age + lwt + smoke", lam=0)
    theirs = smf.logit("low ~ age + lwt + smoke", births)
    assert ours.summary().vcov == approx(theirs.fit(disp=0).cov_params().to_numpy())
    robust = theirs.fit(disp=0, cov_type="HC0").cov_params().to_numpy()
    assert ours.summary(covariance="robust").vcov == approx(robust)
    many = ll.fit(votes, "vote ~ age + Blair", lam=0).summary().vcov
    wanted = sm.MNLogit(votes.vote, sm.add_constant(votes[["age", "Blair"]])).fit(disp=0)
    assert many[3:, 3:] == approx(wanted.cov_params().to_numpy())
    assert not many[:3].any()
    with pytest.raises(ll.InputError, match="A penalty biases"):
        _ = ll.fit(births, "low", lam=1).summary().vcov


def test_smoking_within_each_race(births, tmp_path):
    ll.fit(births, "low ~ age + lwt + race * smoke", lam=0).save(tmp_path / "m.logit")
    model, races = ll.load(tmp_path / "m.logit"), ["white", "black", "other"]
    found = model.contrast({"smoke": 1}, {"smoke": 0}, at={"race": races})
    assert found["race"].tolist() == races
    assert found["log_odds"] == approx([1.562501, 1.266167, 0.251032], abs=2e-6)
    assert found["se"] == approx([0.610562, 0.875937, 0.664395], abs=2e-5)
    assert found["upper"] == approx(np.exp(found["log_odds"] + 1.959964 * found["se"]))
    unasked = model.contrast({"smoke": 1}, {"smoke": 0})
    assert sorted(unasked["log_odds"]) == approx(sorted(found["log_odds"]))


def test_a_spline_has_contrasts_and_tests_but_no_odds_ratios(births, tmp_path):
    model = ll.fit(births, "low ~ ns(age, df=3) + ns(lwt, df=3) + smoke + race", lam=0)
    found, summary = model.contrast({"lwt": [150, 110]}, {"lwt": 110}), model.summary()
    assert summary.log_likelihood == approx(-104.18566, abs=1e-5)
    assert found["log_odds"] == approx([-0.028618, 0], abs=2e-6)
    assert found["se"][0] == approx(0.463172, abs=2e-5)
    is_basis = np.array([term.startswith("ns(") for term in summary.terms])
    assert np.isnan(summary.odds_ratio).tolist() == is_basis.tolist()
    assert len(ll.plot.odds_ratios(model).get_yticks()) == 3

    straight = ll.fit(births, "low ~ ns(age, df=3) + lwt + smoke + race", lam=0).summary()
    model.save(tmp_path / "m.logit")
    for one in (model, ll.load(tmp_path / "m.logit")):
        test = {test.name: test for test in one.summary().tests}["lwt, non-linear"]
        assert test.freedom == 2
        assert test.statistic == approx(2 * (summary.log_likelihood - straight.log_likelihood))


def test_a_column_is_tested_with_its_interactions(births):
    formula = "low ~ race * smoke + age + I(age ** 2) + lwt"
    model, oracle = (
        ll.fit(births, formula, lam=0),
        smf.logit(formula, births).fit(disp=0, cov_type="HC0"),
    )
    tests = {test.name: test for test in model.summary(tests="all").tests}
    for name, rest, freedom in [
        ("smoke", "race + age + I(age ** 2) + lwt", 3),
        ("age", "race * smoke + lwt", 2),
        ("age, non-linear", "race * smoke + age + lwt", 1),
        ("lwt", "race * smoke + age + I(age ** 2)", 1),
    ]:
        drop = oracle.llf - smf.logit(f"low ~ {rest}", births).fit(disp=0).llf
        assert tests[name][1:] == (approx(2 * drop), freedom)
    robust = {test.name: test for test in model.summary(covariance="robust").tests}
    assert robust["age, non-linear"].p == approx(oracle.pvalues["I(age ** 2)"])


def test_many_classes_are_contrasted_against_the_first(votes):
    model = ll.fit(votes, "vote ~ age + gender", lam=0)
    found, summary = model.contrast({"age": 50}, {"age": 40}), model.summary(tests="all")
    assert found["class"].tolist() == model.classes[1:].tolist()
    assert found["log_odds"] == approx(10 * summary.coef[1:, 1])
    assert found["se"] == approx(10 * summary.se[1:, 1])
    assert {test.name: test.freedom for test in summary.tests} == {"gender": 2, "age": 2}


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ({"race": "green"}, {"race": "white"}, "no level 'green'"),
        ({"agee": 1}, {"agee": 2}, "Did you mean 'age'"),
        ({"age": 30}, {"lwt": 100}, "the same columns"),
        ({"age": "old"}, {"age": 20}, "not a number"),
        ({"age": None}, {"age": 20}, "needs a value"),
        ("age", "lwt", "must map columns to values"),
    ],
)
def test_a_bad_setting_is_refused(model, a, b, message):
    with pytest.raises(ll.InputError, match=message):
        model.contrast(a, b)


def test_a_penalised_contrast_has_no_interval(births):
    model = ll.fit(births, "low", lam=1)
    found = model.contrast({"age": 30}, {"age": 20})
    assert found["log_odds"] == approx(10 * model.coef[0])
    assert np.isnan(found["se"]).all()
    assert "A penalty biases" in str(found)


def by_term(summary):
    return {term: pair for term, *pair in zip(summary.terms, summary.coef, summary.se, strict=True)}


def test_risk_differences_and_ratios_are_rs(model):
    differences, ratios = (
        by_term(model.marginal_effects(scale=one)) for one in ("difference", "ratio")
    )
    assert differences["smoke"] == approx([0.173039, 0.072877], abs=3e-6)
    assert differences["ht"] == approx([0.369287, 0.127212], abs=3e-6)
    assert differences["race=black"] == approx([0.233807, 0.099299], abs=3e-6)
    assert differences["race=other"] == approx([0.154113, 0.076087], abs=3e-6)
    assert ratios["smoke"] == approx([np.log(1.707076), 0.221908], abs=1e-5)
    assert ratios["race=black"] == approx([np.log(2.041038), 0.268980], abs=1e-5)
    assert model.adjusted_risks("smoke")["risk"] == approx([0.244725, 0.417765], abs=1e-6)
    assert model.marginal_effects(scale="ratio").to_frame().risk_ratio[4] == approx(1.707076)


def test_at_sets_values_and_by_picks_rows(model, births):
    found = by_term(model.marginal_effects(scale="ratio", at={"age": [20, 30]}, by="race"))
    rows = births[births.race == "black"].assign(age=30)
    alone = by_term(model.marginal_effects(rows, scale="ratio"))
    assert found["smoke | race=black, age=30"] == approx(alone["smoke"])

    def log_risk(change):
        return np.log(model.predict_proba(rows.assign(lwt=rows.lwt + change))[:, 1].mean())

    assert found["lwt | race=black, age=30"][0] == approx((log_risk(0.01) - log_risk(-0.01)) / 0.02)
    risks = model.adjusted_risks({"age": 30}, by="race").to_frame().set_index("race")
    assert risks.risk["black"] == approx(np.exp(log_risk(0)))


def test_one_rows_risk_has_the_interval_of_its_prediction(votes):
    model = ll.fit(votes, "vote ~ age + gender", lam=0)
    found, (lower, upper) = model.adjusted_risks(None, votes[:1]), model.predict_interval(votes[:1])
    assert found["risk"] == approx(model.predict_proba(votes[:1])[0])
    assert (found["lower"], found["upper"]) == (approx(lower[0]), approx(upper[0]))


def test_an_effect_as_probabilities_is_the_adjusted_risk(model):
    effect = model.effect("lwt", scale="probability")
    risks = model.adjusted_risks({"lwt": effect["value"]})
    assert effect["probability"] == approx(risks["risk"])
    assert effect["upper"] == approx(risks["upper"])
    frame = ll.plot.effect(model, "lwt", scale="probability")
    assert frame.lines[0].get_ydata() == approx(risks["risk"])
    assert frame.get_yticks().min() == 0


def test_the_intervals_cover_about_95_percent():
    random, rows, covered = np.random.default_rng(0), 400, []
    x, z = random.normal(size=rows), random.integers(0, 2, rows)

    def log_odds(x, z):
        return -0.5 + 0.8 * x + z * (0.7 - 0.4 * x)

    ratio = np.log(expit(log_odds(x, 1)).mean() / expit(log_odds(x, 0)).mean())
    scorer, population = (
        ll.fit({"x": [0, 0, 1, 1, 1, 0]}, [0, 0, 1, 1, 0, 1], lam=0),
        random.normal(size=400_000),
    )
    auc = roc_auc_score(population + random.logistic(size=400_000) > 1, population)
    for _ in range(400):
        labels = log_odds(x, z) + random.logistic(size=rows) > 0
        model = ll.fit({"x": x, "z": z, "y": labels}, "y ~ x * z", lam=0)
        contrast = model.contrast({"z": 1}, {"z": 0}, at={"x": 1})
        effects, new = model.marginal_effects(scale="ratio"), random.normal(size=rows) / 2
        low, high = scorer.evaluate(
            {"x": new}, 1 * (2 * new + random.logistic(size=rows) > 1)
        ).intervals["auc"]
        covered.append(
            [
                contrast["lower"][0] < np.exp(0.3) < contrast["upper"][0],
                effects.lower[1] < ratio < effects.upper[1],
                low < auc < high,
            ]
        )
    assert np.mean(covered, axis=0) == approx(0.95, abs=0.025)


def test_from_the_command_line(births, command):
    births.to_csv("births.csv", index=False)
    (model := ll.fit(births, "low ~ age + race * smoke", lam=0)).save("m.logit")
    command("contrast m.logit smoke=1 smoke=0 --at race=white,black -o found.csv")
    wanted = model.contrast({"smoke": 1}, {"smoke": 0}, {"race": ["white", "black"]})
    assert pandas.read_csv("found.csv").upper.to_numpy() == approx(wanted["upper"])
    command("risks m.logit births.csv --at smoke --by race -o found.csv")
    assert pandas.read_csv("found.csv").se.to_numpy() == approx(
        model.adjusted_risks("smoke", by="race")["se"]
    )
    command("summary m.logit births.csv --effects --scale ratio --at age=25 -o found.csv")
    wanted = model.marginal_effects(scale="ratio", at={"age": 25})
    assert pandas.read_csv("found.csv").coef.to_numpy() == approx(wanted.coef)
    assert "is for --effects" in command("summary m.logit --by race", 2)


def test_risks_over_several_columns_and_among_the_exposed(births, command):
    births.to_csv("births.csv", index=False)
    (model := ll.fit(births, "low ~ age + race * smoke", lam=0)).save("m.logit")
    command("risks m.logit births.csv --at race --at smoke -o both.csv")
    wanted = model.adjusted_risks({"race": ["black"], "smoke": [1]})["risk"]
    found = pandas.read_csv("both.csv").query("race == 'black' and smoke == 1").risk
    assert found.to_numpy() == approx(wanted)
    exposed = model.adjusted_risks("smoke", by="smoke").to_frame()
    as_they_are = exposed[exposed["smoke (observed)"] == exposed.smoke].risk
    assert as_they_are.to_numpy() == approx(births.groupby("smoke").low.mean().to_numpy())
