"""Standard errors, tests and intervals, against R's values, statsmodels and arithmetic."""

import csv
import io
import json
import pickle
import zipfile

import numpy as np
import pandas
import pytest
import scipy.sparse
import statsmodels.api as sm
from pytest import approx
from scipy.optimize import minimize
from scipy.special import expit

import logitlab as ll
from oracles import M, T, line, simulate, tab


def glm(values, labels, weights=None, **options):
    model = sm.GLM(labels, sm.add_constant(values), sm.families.Binomial(), **weights or {})
    return model.fit(tol=1e-13, **options)


def saved(model, tmp_path):
    model.save(tmp_path / "m.logit")
    return ll.load(tmp_path / "m.logit")


def frame(rows=300, seed=0):
    random = np.random.default_rng(seed)
    table = pandas.DataFrame(
        {"kind": random.choice(list("abcd"), rows), "x": random.normal(5, 2, rows)}
    )
    odds = 0.5 * (table.x - 5) + (table.kind == "b")
    return table.assign(
        y=1 * (odds + random.logistic(size=rows) > 0), site=random.integers(0, 40, rows)
    )


def dummies(table):
    return (
        pandas.get_dummies(table[["kind"]], drop_first=True, dtype=float)
        .assign(x=table.x)
        .to_numpy()
    )


def test_the_small_tables():
    summary = ll.fit(*T, lam=0).summary(interval="profile")
    assert summary.se == approx([1.154701, 1.632993], abs=5e-7)
    assert (summary.p[1], summary.log_likelihood) == approx((0.178457, -4.498681), abs=5e-7)
    assert (summary.lower[1], summary.upper[1]) == approx((-0.738614, 6.037823), abs=2e-6)
    assert summary.odds_ratio[1] == approx(9)
    summary = ll.fit(*M, lam=0).summary()
    assert summary.coef[1:, 1] == approx(np.log([4, 16]))
    assert summary.se[1:, 1] == approx([1.5, 1.581139], abs=5e-7)


@pytest.mark.parametrize("factor", [1e-12, 1e9])
def test_scale_and_rare_events(factor):
    summary = ll.fit(
        tab(1, 1, 1, 1)[0] * factor,
        [0, 1, 0, 1],
        weights=[1e5, 1, 1e5, 4],
        weight_kind="count",
        lam=0,
    ).summary()
    assert summary.se[1] * factor == approx((2e-5 + 1 + 0.25) ** 0.5)


def test_admissions(data):
    model = ll.fit(data / "binary.csv", "admit", lam=0, categorical="rank")
    summary = model.summary(interval="profile")
    assert summary.se == approx(
        [1.139951, 0.00109400, 0.331819, 0.316490, 0.345306, 0.417832], rel=5e-6
    )
    assert summary.lower == approx([-6.2716, 0.000138, 0.1603, -1.3009, -2.0277, -2.4], rel=4e-3)
    assert summary.upper == approx([-1.7925, 0.004436, 1.4641, -0.0567, -0.6704, -0.7535], rel=1e-3)
    found = summary.log_likelihood, summary.aic, summary.null_deviance, *summary.tests[0][1:]
    assert found == approx((-229.25875, 470.51749, 499.97652, 21.82649, 3), abs=1e-5)
    robust = [1.13667, 0.00110131, 0.344704, 0.314075, 0.344095, 0.415534]
    assert model.summary(covariance="robust").se == approx(robust, rel=5e-6)


@pytest.mark.parametrize("seed", range(20))
def test_random_problems_agree_with_statsmodels(seed):
    random = np.random.default_rng(seed)
    values, labels = simulate(seed, random.choice([150, 2_000]), random.integers(1, 7))
    values = values * 10.0 ** random.integers(-2, 3, values.shape[1]) + random.choice([0, 3])
    offset = random.normal(size=len(labels)) * (seed % 2)
    data = scipy.sparse.csr_array(values) if seed % 3 == 0 else values
    model, oracle = (
        ll.fit(data, labels, lam=0, offset=offset),
        glm(values, labels, {"offset": offset}),
    )
    summary = model.summary(level=0.9)
    ours = [summary.coef, summary.se, summary.z, summary.p, summary.lower, summary.upper]
    theirs = [oracle.params, oracle.bse, oracle.tvalues, oracle.pvalues, *oracle.conf_int(0.1).T]
    assert np.array(ours) == approx(np.array(theirs), rel=1e-6, abs=1e-30)
    ours = summary.log_likelihood, summary.deviance, summary.null_deviance, summary.aic, summary.bic
    assert ours == approx(
        (oracle.llf, oracle.deviance, oracle.null_deviance, oracle.aic, oracle.bic_llf)
    )
    robust = glm(values, labels, {"offset": offset}, cov_type="HC0")
    assert model.summary(covariance="robust").se == approx(robust.bse, rel=1e-6)
    limits = oracle.get_prediction(sm.add_constant(values), offset=offset).conf_int()
    assert (
        approx(limits, rel=1e-6) == np.array(model.predict_interval(data, offset=offset))[:, :, 1].T
    )


@pytest.mark.parametrize("seed", range(6))
def test_several_classes_agree_with_statsmodels(seed):
    values, labels = simulate(seed, 400, 3, 3 + seed % 2)
    model, oracle = ll.fit(values, labels, lam=0), sm.MNLogit(labels, sm.add_constant(values))
    found, summary = oracle.fit(disp=0, tol=1e-13), model.summary()
    assert np.array([summary.coef[1:].T, summary.se[1:].T]) == approx(
        np.array([found.params, found.bse])
    )
    assert (summary.aic, summary.r2) == approx((found.aic, found.prsquared))
    assert (
        approx(oracle.fit(disp=0, cov_type="HC0").bse)
        == model.summary(covariance="robust").se[1:].T
    )
    effects, expected = model.marginal_effects(), found.get_margeff()
    assert np.array([effects.coef.T, effects.se.T]) == approx(
        np.array([expected.margeff, expected.margeff_se]), rel=1e-5
    )
    moved = sm.MNLogit((labels - 1) % (labels.max() + 1), sm.add_constant(values)).fit(disp=0)
    assert approx(moved.bse) == np.roll(model.summary(reference={"class": 1}).se, -1, axis=0)[1:].T


def test_a_multinomial_interval_of_a_saturated_model_is_the_binomial_one():
    lower, upper = ll.fit(*M, lam=0).predict_interval([[0]])
    reach = 1.959964 * (1 / 4 + 1 / 3) ** 0.5
    assert (lower[0, 0], upper[0, 0]) == approx(expit(np.log(4 / 3) + np.array([-reach, reach])))


def test_a_large_fit_on_the_kernels():
    values, labels = simulate(0, 70_000, 30)
    assert ll.fit(values, labels, lam=0).summary().se == approx(glm(values, labels).bse, rel=1e-4)


def test_powers_of_a_year_keep_their_digits():
    values, labels = simulate(0, 500, 1)
    year, near = (ll.fit(values + shift, labels, lam=0, degree=4) for shift in (2020, 0))
    assert year.summary().se[-1] == approx(near.summary().se[-1])
    assert np.array(year.predict_interval(values + 2020)) == approx(
        np.array(near.predict_interval(values))
    )


def test_intervals_cover_as_often_as_they_say():
    random, truth, covered = np.random.default_rng(0), np.array([-0.5, 1.0, 0.0]), []
    for _ in range(400):
        values = random.normal(size=(250, 2))
        model = ll.fit(values, truth[0] + values @ truth[1:] + random.logistic(size=250) > 0, lam=0)
        summary, (low, high) = model.summary(), model.predict_interval([1, 1])
        covered += [
            *(summary.lower < truth) & (truth < summary.upper),
            low[0, 1] < expit(0.5) < high[0, 1],
        ]
    assert np.mean(covered) == approx(0.95, abs=0.015)  # three standard errors


def test_categories_clusters_references_and_effects():
    table = frame()
    model, values = ll.fit(table, "y", lam=0, exclude="site"), dummies(table)
    oracle, without = glm(values, table.y.to_numpy()), glm(values[:, 3:], table.y.to_numpy())
    (test,), expected = model.summary().tests, 2 * (oracle.llf - without.llf)
    assert test == ("kind", approx(expected), 3)
    assert model.compare(ll.fit(table, "y", lam=0, include="x"))[1:] == (approx(expected), 3)
    options = {"groups": table.site.to_numpy(), "use_correction": False}
    clustered = glm(values, table.y.to_numpy(), cov_type="cluster", cov_kwds=options)
    for cluster in ("site", table.site):
        assert model.summary(cluster=cluster).se == approx(clustered.bse * (40 / 39) ** 0.5)
    wald = clustered.wald_test(np.eye(5)[1:4], scalar=True).statistic * 39 / 40
    assert model.summary(cluster="site").tests[0].statistic == approx(wald)

    other = model.summary(reference={"kind": "c"}, interval="profile")
    renamed = ll.fit(table.replace({"kind": {"c": "0"}}), "y", lam=0, exclude="site").summary(
        interval="profile"
    )
    assert other.terms == renamed.terms
    assert np.array([other.coef, other.se, other.lower]) == approx(
        np.array([renamed.coef, renamed.se, renamed.lower]), abs=1e-5
    )

    effects = model.marginal_effects()
    found = sm.Logit(table.y, sm.add_constant(values)).fit(disp=0).get_margeff()
    assert (effects.coef[3], effects.se[3]) == approx((found.margeff[3], found.margeff_se[3]))
    at_a, at_b = (sm.add_constant(values) * [1, 0, 0, 0, 1] + [0, b, 0, 0, 0] for b in (0, 1))
    slopes = [
        rows.T @ (expit(rows @ oracle.params) * expit(-rows @ oracle.params)) / 300
        for rows in (at_a, at_b)
    ]
    assert effects.coef[0] == approx(
        (expit(at_b @ oracle.params) - expit(at_a @ oracle.params)).mean()
    )
    assert effects.se[0] ** 2 == approx(
        (slopes[1] - slopes[0]) @ oracle.cov_params() @ (slopes[1] - slopes[0])
    )


def test_models_that_cannot_be_compared():
    table = frame()
    for first, second, message in [
        ({"include": "x"}, {"include": "kind"}, "not nested"),
        (
            {"include": "x"},
            {"weights": np.arange(300) % 2, "weight_kind": "count"},
            "different rows",
        ),
        ({"include": "x"}, {"offset": "site", "include": ["x", "kind"]}, "different offsets"),
        ({"include": "x"}, {"lam": 1}, "lam=0"),
    ]:
        with pytest.raises(ll.InputError, match=message):
            ll.fit(table, "y", lam=0, **first).compare(ll.fit(table, "y", **{"lam": 0} | second))


def everything(summary):
    return np.hstack([summary.coef, summary.se, summary.lower, summary.log_likelihood, summary.bic])


@pytest.mark.parametrize("options", [{}, {"covariance": "robust"}, {"interval": "profile"}])
@pytest.mark.parametrize("firth", [False, True])
def test_count_weights_are_repeated_rows(options, firth):
    (values, labels), counts = simulate(0, 60, 2), np.arange(60) % 4
    weighted = ll.fit(values, labels, lam=0, weights=counts, weight_kind="count", firth=firth)
    repeated = ll.fit(values.repeat(counts, axis=0), labels.repeat(counts), lam=0, firth=firth)
    assert everything(weighted.summary(**options)) == approx(
        everything(repeated.summary(**options)), abs=1e-5
    )


def test_sampling_weights_get_robust_errors_at_any_scale():
    (values, labels), weights = simulate(0, 200, 2), np.random.default_rng(0).uniform(1, 5, 200)
    expected = glm(values, labels, {"var_weights": weights}, cov_type="HC0").bse
    for factor in (1e-3, 1, 1e4):
        summary = ll.fit(
            values, labels, lam=0, weights=weights * factor, weight_kind="sampling"
        ).summary()
        assert summary.se == approx(expected, rel=1e-6)
        assert "AIC" not in str(summary)


def test_weights_must_say_what_they_are(tmp_path):
    model = ll.fit(*T, lam=0, weights=[2] * 8)
    assert np.isnan(model.summary().se).all()
    assert "weight_kind" in str(model.summary())
    assert saved(model, tmp_path).summary(weight_kind="count").se[1] == approx(1.632993 / 2**0.5)


def test_successes_out_of_trials_and_proportions(tmp_path):
    table = pandas.DataFrame(
        {"dose": np.linspace(0, 2, 9), "n": [10, 12, 9, 20, 15, 8, 11, 14, 10]}
    )
    table["dead"] = [0, 2, 1, 8, 6, 6, 7, 13, 10]
    oracle = glm(table.dose.to_numpy(), np.column_stack([table.dead, table.n - table.dead]))
    shares = table.assign(dead=table.dead / table.n)
    for model in (
        ll.fit(table, "dead", trials="n", lam=0),
        ll.fit(shares, "dead", trials="n", lam=0),
        ll.fit(shares, "dead", weights="n", weight_kind="count", lam=0),
    ):
        summary = saved(model, tmp_path).summary()
        assert np.array([summary.coef, summary.se]) == approx(np.array([oracle.params, oracle.bse]))
        assert "9 used with a total weight of 109, 53 events" in str(summary)
    counted = saved(ll.fit(table, "dead", trials="n", lam=0), tmp_path)
    assert counted.evaluate(table).rows == 109
    assert counted.summary(table, interval="profile").lower[1] == approx(
        oracle.conf_int()[1, 0], rel=0.1
    )
    fractional = glm(table.dose.to_numpy(), shares.dead.to_numpy(), cov_type="HC0")
    assert ll.fit(shares, "dead", exclude="n", lam=0).summary().se == approx(fractional.bse)
    with pytest.raises(ll.InputError, match="13 successes of 12 trials"):
        ll.fit(table.assign(n=12), "dead", trials="n")


def test_a_saved_model_keeps_its_summary_and_no_rows(tmp_path):
    table = frame(2_000)
    table.loc[:4, "x"] = np.nan
    model = ll.fit(table, "y", lam=0, exclude="site")
    assert "Rows: 1,995 used" in str(model.summary())
    assert "; 5 dropped" in str(model.summary())
    for copy in (saved(model, tmp_path), pickle.loads(pickle.dumps(model))):
        for options in ({}, {"covariance": "robust", "level": 0.5}):
            assert str(copy.summary(**options)) == str(model.summary(**options))
        assert np.array(copy.predict_interval(table[5:])) == approx(
            np.array(model.predict_interval(table[5:]))
        )
        for options in ({"cluster": "site"}, {"interval": "profile"}):
            with pytest.raises(ll.InputError, match="Give the data"):
                copy.summary(**options)
            assert everything(copy.summary(table, **options)) == approx(
                everything(model.summary(**options)), abs=1e-5
            )
        with pytest.raises(ll.InputError, match="not the rows"):
            copy.summary(table.assign(x=table.x.round()), cluster="site")
    with zipfile.ZipFile(tmp_path / "m.logit") as archive:
        shapes = [
            np.load(archive.open(name)).shape for name in archive.namelist() if name.endswith("npy")
        ]
    assert max(map(max, shapes)) <= 300


def test_data_that_changed_after_the_fit_is_noticed():
    values, labels = simulate(0, 80_000, 200)
    model = ll.fit(values, labels, lam=0)
    values[:, 0] *= 2
    with pytest.raises(ll.InputError, match="changed since the fit"):
        model.summary(covariance="robust")


@pytest.mark.parametrize(
    ("options", "words"),
    [({"lam": 1}, "fit with lam=0"), ({"lam": 0, "class_weight": "balanced"}, "class_weight")],
)
def test_no_p_values_where_they_would_mislead(options, words):
    model = ll.fit(*T, **options)
    assert np.isnan(model.summary().p).all()
    assert words in str(model.summary())
    assert list(model.summary().to_dict()) == ["term", "coef"]
    with pytest.raises(ll.InputError, match=words):
        model.predict_interval(T[0])


@pytest.mark.parametrize("target", ["y", "y ~ x + kind"])
def test_a_penalised_fit_marks_a_level_with_one_outcome(target, tmp_path):
    table = frame()
    table.loc[table.kind == "c", "y"] = 1
    assert saved(ll.fit(table, target, lam=1), tmp_path).summary().marks == {
        "kind=c": "one outcome"
    }


def test_duplicates_are_named_and_get_no_error():
    with pytest.warns(ll.FitWarning, match="'x1', 'x2' are aliased"):
        model = ll.fit(np.hstack([T[0], T[0]]), T[1], lam=0)
    summary = model.summary()
    assert model.coef.sum() == approx(2.197225, abs=1e-6)
    assert np.isnan(summary.p[1:]).all()
    assert (summary.se[0], summary.aic) == approx((1.154701, 4 + 2 * 4.498681))
    assert np.isfinite(model.predict_interval([[1, 1]])).all()
    assert np.isnan(model.predict_interval([[1, 0]])).all()


def test_each_set_of_aliases_is_named_and_the_rest_keep_their_errors():
    values, labels = simulate(0, 200, 4)
    wider = np.column_stack(
        [values, 3 * values[:, 0] + 7, values[:, 1] - values[:, 2] + 1, np.ones(200)]
    )
    with pytest.warns(ll.FitWarning) as caught:
        summary = ll.fit(wider, labels, lam=0).summary()
    assert [str(one.message).split(" are")[0] for one in caught] == [
        "'x1', 'x5'",
        "'x2', 'x3', 'x6'",
    ]
    assert (summary.marks["x7"], summary.se[4]) == ("constant", approx(glm(values, labels).bse[4]))


def firth_by_hand(values, labels, fixed=None):
    design = sm.add_constant(values)

    def penalised(free):
        z = design @ (free if fixed is None else np.insert(free, *fixed))
        information = (design.T * expit(z) * expit(-z)) @ design
        return np.logaddexp(0, z).sum() - labels @ z - np.linalg.slogdet(information)[1] / 2

    return minimize(
        penalised,
        np.zeros(design.shape[1] - (fixed is not None)),
        method="Nelder-Mead",
        options={"xatol": 1e-9, "fatol": 1e-13, "maxiter": 9_000},
    )


@pytest.mark.parametrize("strength", [1, 30])
def test_firth_against_its_definition(strength, tmp_path):
    values, labels = simulate(0, 25, 2, strength=strength)
    summary, best = (
        saved(ll.fit(values, labels, firth=True), tmp_path).summary(),
        firth_by_hand(values, labels),
    )
    assert summary.coef == approx(best.x, abs=1e-6)
    for limit in (summary.lower[1], summary.upper[1]):
        assert 2 * (firth_by_hand(values, labels, (1, limit)).fun - best.fun) == approx(
            3.841459, abs=1e-4
        )


def test_firth_adds_a_half_to_each_cell():
    assert line(ll.fit(*tab(2, 2, 0, 4), firth=True, cv=2)) == approx([0, 2.197225], abs=1e-6)
    with pytest.warns(ll.FitWarning, match="aliased"):
        assert ll.fit(np.hstack([T[0], T[0]]), T[1], firth=True).coef.sum() == approx(
            2 * np.log(3.5 / 1.5)
        )
    for options in ({"lam": 1}, {"method": "gd"}):
        with pytest.raises(ll.InputError, match="firth"):
            ll.fit(*T, firth=True, **options)
    with pytest.raises(ll.InputError, match="two classes"):
        ll.fit(*M, firth=True)


def test_firth_on_endometrial(data):
    summary = ll.fit(data / "endometrial.csv", "HG", firth=True).summary()
    assert summary.coef == approx([3.774560, 2.929273, -0.034752, -2.604164], abs=1e-6)
    assert summary.se == approx([1.488692, 1.550764, 0.039578, 0.776018], abs=1e-6)


def test_exports_keep_names_as_text():
    summary = ll.fit({"=a|b_c & $5%": T[0][:, 0]}, T[1], lam=0).summary()
    rows = list(csv.DictReader(io.StringIO(summary.to_csv())))
    assert (rows[1]["term"], float(rows[1]["se"])) == ("'=a|b_c & $5%", summary.se[1])
    assert r"| =a\|b\_c \& \$5% | 2.19722 | 1.633 |" in summary.to_markdown()
    assert r"=a\textbar{}b\_c \& \$5\% & 2.19722 & 1.633" in summary.to_latex()
    assert summary.to_frame().odds_upper[1] == approx(np.exp(summary.upper[1]))


def test_the_picture_and_the_report(tmp_path):
    model = ll.fit(frame(), "y", lam=0, exclude="site")
    ends = np.array(ll.plot.odds_ratios(model).collections[0].get_segments())[:, :, 0]
    assert np.log(ends.T) == approx(
        np.array([model.summary().lower[1:], model.summary().upper[1:]])
    )
    model.report(tmp_path / "r.html")
    for words in ("multiplies the odds", "likelihood-ratio test", "AIC", "Average change"):
        assert words in (tmp_path / "r.html").read_text()


def test_the_command_line(run, tmp_path):
    frame().to_csv(tmp_path / "d.csv", index=False)
    assert (
        "odds ratio"
        in run("fit", "d.csv", "--target", "y ~ kind + x", "--lam", 0, "-o", "m").stdout
    )
    found = json.loads(run("summary", "m", "d.csv", "--cluster", "site", "--json").stdout)
    assert found["summary"]["se"] == approx(
        ll.fit(frame(), "y ~ kind + x", lam=0).summary(cluster="site").se
    )
    run("summary", "m", "d.csv", "--effects", "-o", "t.md")
    assert "| effect |" in (tmp_path / "t.md").read_text()
    assert run("predict", "m", "d.csv", "--interval", 0.9).stdout.startswith(
        "prediction,p_0,p_1,lower_0"
    )
    assert "Give the data" in run("summary", "m", "--interval", "profile", status=2).stderr


def test_robust_errors_without_residuals_are_not_shown():
    table = frame().assign(kind=lambda rows: [f"k{at % 6}" for at in rows.index])
    assert np.isnan(ll.fit(table, "y ~ kind", lam=0).summary(cluster="kind").p).all()
    saturated = ll.fit({"x": list("abc"), "k": [3, 5, 8]}, "k", trials=10, lam=0)
    assert np.isnan(saturated.summary(covariance="robust").p).all()
