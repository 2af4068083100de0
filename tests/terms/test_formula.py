"""Formulas, against the matrices that formulaic and statsmodels build."""

import json
import zipfile

import formulaic
import numpy as np
import pandas
import pytest
import statsmodels.api as sm
from pytest import approx

import logitlab as ll


def frame(seed=0, rows=500):
    random = np.random.default_rng(seed)
    table = pandas.DataFrame({"x": random.uniform(1, 4, rows), "my z": random.normal(size=rows)})
    table = table.assign(kind=random.choice(list("abc"), rows), rank=random.integers(1, 4, rows))
    return table.assign(
        y=1 * (np.sin(2 * table.x) + (table.kind == "b") + random.logistic(size=rows) > 0)
    )


def oracle(text):
    labels, matrix = formulaic.model_matrix(text, frame())
    return sm.Logit(labels, matrix).fit(disp=0, tol=1e-13), matrix


@pytest.mark.parametrize(
    "text",
    [
        "y ~ `my z` + np.log(x) * C(rank)",
        "y ~ kind * C(rank, Treatment(2))",
        "y ~ kind + x:kind",
        "y ~ 0 + kind + C(rank) + I(x ** 2 / 3)",
        "y ~ (x + `my z` + kind) ** 2 - x:kind",
        "y ~ bs(x, df=5) + scale(`my z`) + I(rank > 1)",
        "y ~ poly(x, 3) + center(rank):Q('my z')",
        "y ~ 1",
    ],
)
def test_the_same_coefficients_as_statsmodels(text, tmp_path):
    ll.fit(frame(), text, lam=0).save(tmp_path / "m")
    model, (expected, matrix) = ll.load(tmp_path / "m"), oracle(text)
    summary, order = model.summary(), np.argsort(model.summary().coef)
    assert summary.coef[order] == approx(np.sort(expected.params))
    assert summary.se[order] == approx(expected.bse.to_numpy()[np.argsort(expected.params)])
    new = frame(1, 20).query("1.1 < x < 3.9")
    assert model.predict_proba(new)[:, 1] == approx(
        expected.predict(matrix.model_spec.get_model_matrix(new.astype({"kind": object})))
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("y ~ ns(x, df=4)", "y ~ cr(x, df=4, constraints='center')"),
        ("y ~ kind:C(rank)",) * 2,
        ("y ~ .", "y ~ x + `my z` + kind + rank"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*aliased")
def test_the_same_fit_in_another_basis(ours, theirs):
    assert ll.fit(frame(), ours, lam=0).summary().aic == approx(oracle(theirs)[0].aic)


def test_names_tests_effects_and_pictures_speak_of_the_columns():
    model = ll.fit(frame(), "y ~ np.log(x) * kind + bs(`my z`, df=3)", lam=0)
    assert model.terms[:3] + model.terms[-1:] == [
        "np.log(x)",
        "kind=b",
        "kind=c",
        "np.log(x):kind=c",
    ]
    freedom = {test.name: test.freedom for test in model.summary().tests}
    assert list(freedom.values()) == [3, 2, 3, 4, 2]
    assert list(freedom)[2:] == ["x", "kind", "my z, non-linear"]
    chances = [
        model.predict_proba(frame().assign(x=frame().x + step))[:, 1] for step in (-1e-4, 1e-4)
    ]
    assert model.marginal_effects().coef[0] == approx(np.mean(chances[1] - chances[0]) / 2e-4)
    assert ll.plot.boundary(model).get_xlabel() == "x"


def test_with_a_penalty_it_is_the_plain_model():
    table = frame()
    table.loc[:9, "x"] = np.nan
    plain = ll.fit(table, "y", include=["x", "kind"], l1_ratio=0.5, groups="columns")
    model = ll.fit(table, "y ~ x + kind", l1_ratio=0.5, groups="columns")
    assert dict(zip(model.terms, model.coef, strict=True)) == approx(
        dict(zip(plain.terms, plain.coef, strict=True))
    )


def test_knots_do_not_see_held_out_rows():
    table = frame().sort_values("x")
    whole = ll.fit(table, "y ~ ns(x, df=3)", lam=1, split=(0.8, 0.2), ordered=True)
    assert whole.coef == approx(ll.fit(table[:400], "y ~ ns(x, df=3)", lam=1).coef)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ xx", "no column 'xx'"),
        ("y ~ x +", "cannot be read"),
        ("y + x ~ kind", "left of the formula"),
        ("y ~ np.log(x - 2)", "undefined or infinite"),
        ("y ~ np.log(kind)", "cannot be worked out"),
        ("y ~ x + I(y * 2)", "another role"),
        ("y ~ C(kind, Treatment('q'))", "no level 'q'"),
        ("y ~ bs(x, df=100000)", "df must be"),
        ("y ~ x.mean()", "cannot hold"),
        ("y ~ {open('made', 'w')}", "cannot hold"),
        ("y ~ I(x ** 9 ** 9 ** 9)", "infinite"),
    ],
)
def test_bad_formulas(text, message):
    with pytest.raises(ll.InputError, match=message):
        ll.fit(frame(), text, lam=1)


def test_code_in_a_model_file_is_never_run(tmp_path):
    ll.fit(frame(), "y ~ np.log(x)", lam=1).save(tmp_path / "m")
    code = json.dumps(f"__import__('pathlib').Path({str(tmp_path / 'ran')!r}).touch()")
    with zipfile.ZipFile(tmp_path / "m") as source, zipfile.ZipFile(tmp_path / "bad", "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b'"np.log(x)"', code.encode()))
    with pytest.raises(ll.InputError, match="cannot hold"):
        ll.load(tmp_path / "bad").predict(frame())
    assert not (tmp_path / "ran").exists()


def test_terms_without_a_slope_and_with_a_limited_range(tmp_path):
    table = frame().assign(x=lambda table: table.x.round() - 1)
    model = ll.fit(table, "y ~ I(x > 1) + np.sqrt(rank - 1)", lam=0)
    now = model.predict_proba(table)[:, 1]
    low, high, later = (
        model.predict_proba(table.assign(**change))[:, 1]
        for change in ({"x": 0}, {"x": 2}, {"rank": table["rank"] + 1})
    )
    assert model.marginal_effects().coef == approx([np.mean(high - low), np.mean(later - now)])
    model.report(tmp_path / "r.html")
    assert "What the model predicts" in (tmp_path / "r.html").read_text()


def test_levels_that_stand_in_for_the_intercept_share_its_null_model():
    with_one, without = (
        ll.fit(frame(), f"y ~ {start}kind", lam=0).summary() for start in ("", "0 + ")
    )
    assert with_one.r2 == approx(without.r2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ x + x^2", r"I\(x\*\*2\)"),
        ("y ~ kind + x**2", r"I\(x\*\*2\)"),
        ("y ~ x + x:x", r"I\(x\*\*2\)"),
        ("y ~ . - Kind", "removes 'Kind'.*Did you mean 'kind'"),
        ("y ~ x - kind", "removes 'kind', which is not among its terms"),
        ("y ~ x * kind - x:rank", "not among its terms"),
    ],
)
def test_a_part_without_effect_is_refused(text, message):
    with pytest.raises(ll.InputError, match=message):
        ll.fit(frame(), text, lam=0)


@pytest.mark.parametrize(
    ("in_r", "in_python"),
    [
        ("y ~ x + I(x^2)", "y ~ x + I(x**2)"),
        ("y ~ I((x + rank)^2 + 1)", "y ~ I((x + rank)**2 + 1)"),
        ("y ~ factor(rank) + (x + kind)^2", "y ~ C(rank) + x * kind"),
        ("y ~ as.factor(rank)", "y ~ C(rank)"),
        ("y ~ relevel(factor(rank), ref = 2)", "y ~ C(rank, Treatment(2))"),
        ("y ~ log(Sepal.Length) + Sepal.Length", "y ~ np.log(x) + x"),
        ("y ~ ifelse(x > 2, 1, 0) + pmin(x, 3)", "y ~ I(x > 2) + np.minimum(x, 3)"),
        ("y ~ np.log(`n`) + `class`", "y ~ np.log(x) + rank"),
        ("y ~ I(`x 10` * `x 1`)", "y ~ I(x * rank)"),
    ],
)
def test_other_spellings(in_r, in_python, tmp_path):
    table = frame()
    table = table.assign(**dict.fromkeys(["Sepal.Length", "n", "x 10"], table["x"]))
    table = table.assign(**dict.fromkeys(["class", "x 1"], table["rank"]))
    ll.fit(table, in_r, lam=0).save(tmp_path / "m.logit")
    expected = oracle(in_python)[0].predict()
    assert ll.load(tmp_path / "m.logit").predict_proba(table)[:, 1] == approx(expected)


@pytest.mark.parametrize(
    ("text", "offset"),
    [
        ("offset(x)", "x"),
        ("offset(log(x))", "log(x)"),
        ("offset(x) + offset(rank / 2)", "x + rank / 2"),
    ],
)
def test_an_offset(text, offset, tmp_path):
    table = frame()
    labels, matrix = formulaic.model_matrix("y ~ C(kind)", table)
    expected = sm.GLM(labels, matrix, sm.families.Binomial(), table.eval(offset)).fit(tol=1e-13)
    ll.fit(table, f"y ~ kind + {text}", lam=0).save(tmp_path / "m.logit")
    model = ll.load(tmp_path / "m.logit")
    assert model.summary().se == approx(expected.bse.to_numpy())
    assert model.predict_proba(table)[:, 1] == approx(expected.predict())
    assert model.predict_interval(table)[0].shape == (500, 2)


def test_a_dot_is_the_columns_of_a_plain_fit():
    table = frame().assign(customer=[f"C{at}" for at in range(500)], id=range(500))
    plain = ll.fit(table, "y", lam=1).terms
    assert sorted(ll.fit(table, "y ~ . + np.log1p(x)", lam=1).terms) == sorted(
        [*plain, "np.log1p(x)"]
    )
    assert sorted(ll.fit(table, "y ~ . - customer + id", lam=1).terms) == sorted([*plain, "id"])


def test_columns_that_are_numbered():
    table = pandas.DataFrame(np.random.default_rng(0).normal(size=(500, 3))).assign(y=frame().y)
    assert ll.fit(table, "y ~ .", lam=0).terms == ["0", "1", "2"]
    assert ll.fit(table, "y ~ . - `1` - 1", lam=0).summary().terms == ["0", "2"]


@pytest.mark.parametrize("spline", ["ns(debt, df=3)", "bs(debt, df=5)"])
def test_tied_knots(spline):
    table = frame().assign(debt=lambda table: (table.x - 3.4).clip(lower=0))
    model = ll.fit(table, f"y ~ {spline}", lam=0)
    assert np.isfinite(model.summary().se).all()
    assert model.history[-1] <= ll.fit(table, "y ~ debt", lam=0).history[-1]


def test_levels_compare_in_their_declared_order():
    table = frame().astype({"kind": pandas.CategoricalDtype(list("cab"), ordered=True)})
    expected = ll.fit(table.assign(kind=table.kind > "c")[["kind", "y"]], "y", lam=0).coef
    assert ll.fit(table, "y ~ I(kind > 'c')", lam=0).coef == approx(expected)


def test_a_declared_category_has_its_terms_once():
    table = frame()[["x", "kind", "rank", "y"]]
    model = ll.fit(table, "y ~ . + C(kind, Treatment('b')) + C(rank)", lam=0)
    assert model.terms == ["x", "kind=a", "kind=c", "rank=2", "rank=3"]
    assert ll.fit(table, "y ~ I(rank) + x:C(rank)", lam=0).terms[0] == "I(rank)"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ rank + x:C(rank)", "both as a number and as a category"),
        ("y ~ x * offset(rank)", "offset has no coefficient"),
        ("y ~ x | kind", "no random effects"),
        ("y ~ poly(x, 2, raw=True)", "out: it got an unexpected keyword"),
    ],
)
def test_what_cannot_be_meant(text, message):
    with pytest.raises(ll.InputError, match=message):
        ll.fit(frame(), text, lam=0)
