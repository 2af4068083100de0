"""The schema: what a model makes of a table's columns, in training and at prediction."""

import datetime
import string

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.linear_model import LogisticRegression

import logitlab as ll
from oracles import line, simulate

ROWS = 300
RANDOM = np.random.default_rng(0)
VALUES, LABELS = simulate(0, ROWS, 3)
COLOURS = np.array(["blue", "green", "red"])[np.digitize(VALUES[:, 2], [-0.5, 0.5])]
FRAME = pd.DataFrame({"a": VALUES[:, 0], "colour": COLOURS, "b": VALUES[:, 1], "y": LABELS})
GAPPY = FRAME.assign(
    a=FRAME.a.mask(FRAME.index % 10 == 0), colour=FRAME.colour.mask(FRAME.index % 15 == 1)
)


def fit(frame=FRAME, **options):
    return ll.fit(frame, "y", **{"lam": 1} | options)


def test_against_a_pipeline_by_hand():
    filled = GAPPY.a.fillna(GAPPY.a.mean())
    levels = pd.get_dummies(GAPPY.colour, dummy_na=True)
    design = np.column_stack([filled, GAPPY.a.isna(), levels, GAPPY.b])
    units = np.array([filled.std(ddof=0), 1, 1, 1, 1, 1, GAPPY.b.std(ddof=0)])
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(design / units, LABELS)
    model = fit(GAPPY)
    colours = [f"colour={level}" for level in ("blue", "green", "red", "(missing)")]
    assert model.terms == ["a", "a=(missing)", *colours, "b"]
    assert model.coef * units == approx(peer.coef_[0], abs=1e-7)
    assert "30 in 'a', 20 in 'colour'" in str(model)
    with pytest.warns(ll.FitWarning, match="Blank cells.*30 in 'a', 20 in 'colour'"):
        assert model.predict_proba(GAPPY) == approx(peer.predict_proba(design / units), abs=1e-7)


def test_without_a_penalty_rows_with_blanks_are_dropped_and_levels_have_a_reference():
    model = fit(GAPPY, lam=0)
    assert model.terms == ["a", "colour=green", "colour=red", "b"]
    assert line(model) == approx(line(fit(GAPPY.dropna(), lam=0)))
    assert "Left out 50 of 300 rows for blanks in 'a', 'colour'" in str(model)


def test_without_an_intercept_the_first_category_keeps_all_levels():
    frame = FRAME.assign(side=np.where(FRAME.index % 2, "l", "r"))
    model = fit(frame, lam=0, intercept=False)
    assert model.terms == ["a", "colour=blue", "colour=green", "colour=red", "b", "side=r"]
    assert model.predict_proba(frame) == approx(fit(frame, lam=0).predict_proba(frame))


def test_missing_can_be_an_error():
    with pytest.raises(ll.InputError, match="column 'a', row index 0: the value is missing"):
        fit(GAPPY, missing="error")


def test_an_array_imputes_on_request():
    model = ll.fit(GAPPY[["a", "b"]].to_numpy(), LABELS, lam=1, missing="impute")
    assert model.coef == approx(fit(GAPPY, exclude=["colour"]).coef)


@pytest.mark.parametrize("na_values", [[-999, "unknown"], {"a": "-999", "colour": ["Unknown"]}])
def test_na_values(na_values):
    coded = GAPPY.fillna({"a": -999, "colour": "unknown"})
    assert line(fit(coded, na_values=na_values)) == approx(line(fit(GAPPY)))


def test_rows_without_a_label_are_dropped_and_counted():
    model = fit(FRAME.assign(y=FRAME.y.astype("Int64").mask(FRAME.index < 7)))
    assert line(model) == approx(line(fit(FRAME[7:])))
    assert "Left out 7 rows with no label" in str(model)
    assert model.classes.dtype.kind == "i"


def test_what_is_left_out_and_what_stays():
    rows = 12_000
    frame = pd.DataFrame(
        {
            "n": np.arange(1, rows + 1),
            "CustomerID": RANDOM.permutation(rows) * 7,
            "code": [f"c{row}" for row in range(rows)],
            "remark": [f"said {row} things about it" for row in range(rows)],
            "nothing": np.nan,
            "weight": RANDOM.permutation(rows) + 2_000,
            "height": RANDOM.normal(size=rows),
            "shop": [f"s{shop}" for shop in RANDOM.integers(3_000, size=rows)],
            "y": RANDOM.integers(2, size=rows),
        }
    )
    model = fit(frame)
    assert {term.partition("=")[0] for term in model.terms} == {"weight", "height", "shop"}
    assert len(model.terms) == 2 + frame.shop.nunique()
    assert all(repr(name) in str(model) for name in frame.columns[:5])
    assert fit(frame, include=["n"], exclude=["shop"]).terms == ["n", "weight", "height"]
    assert fit(frame, include=["n", "height"]).terms == ["n", "height"]
    assert fit(frame, split=(0.5, 0.5), exclude=["shop"]).terms == ["weight", "height"]


def test_a_stray_word_among_numbers_is_named():
    frame = FRAME.assign(a=FRAME.a.astype(str).mask(FRAME.index == 250, "about 3"))
    with pytest.raises(ll.InputError, match="column 'a', row index 250: 'about 3' is not a number"):
        fit(frame)
    assert "a=(missing)" in fit(frame, na_values=["about 3"]).terms


def test_numbers_as_categories():
    frame = FRAME.assign(colour=FRAME.colour.map({"blue": 2, "green": 10, "red": 33}))
    for model in (fit(frame, categorical=["colour"]), fit(frame.astype({"colour": "category"}))):
        assert model.terms[1:4] == ["colour=2", "colour=10", "colour=33"]
        assert model.predict_proba(frame.astype(float)) == approx(fit().predict_proba(FRAME))


def test_booleans_are_one_term():
    expected = fit(FRAME.assign(b=1 * (FRAME.b > 0)))
    for column in (FRAME.b > 0, np.where(FRAME.b > 0, "TRUE", "false")):
        assert line(fit(FRAME.assign(b=column))) == approx(line(expected))


DAYS = RANDOM.integers(19_000, 19_400, ROWS)
DATES = pd.to_datetime(DAYS, unit="D")


@pytest.mark.parametrize(
    "column",
    [
        DATES,
        DATES.tz_localize("UTC"),
        DATES.to_period("D"),
        DATES.strftime("%Y-%m-%d %H:%M:%S UTC"),
        [moment.date() for moment in DATES],
        *(
            DATES.strftime(form)
            for form in ("%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y", "%m/%d/%y")
        ),
        *(DATES.strftime(form) for form in ("%d.%m.%Y %H:%M", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d")),
    ],
)
def test_dates_are_numbers(column):
    frame, expected = FRAME.assign(when=column), fit(FRAME.assign(when=DAYS))
    model = fit(frame)
    assert line(model) == approx(line(expected))
    assert model.predict_proba(frame[:3]) == approx(
        model.predict_proba(FRAME.assign(when=DATES)[:3])
    )


def test_a_bare_number_is_no_date():
    with pytest.raises(ll.InputError, match=r"'when', row index 0.*is not a date"):
        fit(FRAME.assign(when=DATES)).predict(FRAME.assign(when=20200201))


def test_binned_columns_and_numbered_names(tmp_path):
    frame = FRAME.assign(b=pd.cut(FRAME.b, [-9, 0, 9]), y=pd.cut(FRAME.y, [-1, 0, 1]))
    model = ll.fit(frame.set_axis([3, 2, 1, 0], axis=1), 0, lam=1)
    assert (model.terms[-1], model.classes.tolist()) == ("1=(0, 9]", ["(-1, 0]", "(0, 1]"])
    FRAME.assign(b=pd.Categorical(FRAME.index % 3)).to_parquet(tmp_path / "d.parquet")
    assert fit(tmp_path / "d.parquet").terms[-1] == "b=2"


def test_ambiguous_dates_are_not_guessed():
    dates = [datetime.date(2024, 1 + row % 12, 1 + row % 11) for row in range(ROWS)]
    frame = FRAME.assign(when=[f"{date:%d/%m/%Y}" for date in dates])
    with pytest.raises(ll.InputError, match=r"'when'.*day_first"):
        fit(frame)
    assert line(fit(frame, day_first=True)) == approx(line(fit(FRAME.assign(when=dates))))


def test_spacing_and_case_do_not_split_levels_or_classes():
    clean = FRAME.assign(y=np.where(LABELS, "yes", "no"))
    typed = clean.copy()
    typed.loc[::7, ["colour", "y"]] = clean.loc[::7, ["colour", "y"]].map(str.upper)
    typed.loc[::11, ["colour", "y"]] += " "
    typed.loc[1::77, "colour"] += "."
    model = fit(typed)
    assert (model.terms, line(model)) == (fit(clean).terms, approx(line(fit(clean))))
    assert "Merged levels of 'colour'" in str(model)
    assert "Merged classes" in str(model)
    assert model.evaluate(typed).accuracy == model.scores["train"].accuracy
    assert len(fit(typed, merge_levels=False).classes) == typed.y.nunique() > 2


def test_codes_that_differ_by_case_throughout_stay_apart():
    letters = RANDOM.choice(list(string.ascii_letters), (2, 1_500))
    model = fit(pd.DataFrame({"c": letters[0], "y": letters[1]}))
    assert (len(model.terms), len(model.classes)) == (52, 52)


def test_columns_are_matched_by_name():
    model = fit()
    shuffled = FRAME[["b", "colour", "a"]].assign(id=range(ROWS))
    assert np.array_equal(model.predict_proba(shuffled), model.predict_proba(FRAME))
    with pytest.raises(ll.InputError, match="lacks the model's column 'b'"):
        model.predict(shuffled.drop(columns="b"))


@pytest.mark.parametrize("lam", [0, 1])
def test_a_new_level_adds_nothing_and_is_named(lam):
    model = fit(lam=lam)
    with pytest.warns(ll.FitWarning, match="'colour' has levels not seen.*'pink'"):
        margin = model.decision_function({"a": [0], "colour": ["pink"], "b": [0]})
    assert margin == approx([model.intercept])


def test_a_column_that_has_gone_blank():
    with pytest.raises(ll.InputError, match="'b' is blank in all 300 rows"):
        fit().predict(FRAME.assign(b=None))
    with pytest.warns(ll.FitWarning, match="2 in 'b'"):
        filled = fit().predict_proba(FRAME[:2].assign(b=None))
    assert filled == approx(fit().predict_proba(FRAME[:2].assign(b=FRAME.b.mean())))


def test_codes_keep_their_zeros(tmp_path):
    frame = FRAME.assign(colour=FRAME.colour.map({"blue": "007", "green": "7", "red": "12"}))
    frame.to_csv(tmp_path / "all.csv", index=False)
    model = fit(tmp_path / "all.csv")
    assert model.terms[1:4] == ["colour=007", "colour=7", "colour=12"]
    for code in ("007", "7"):
        frame[frame.colour == code].to_csv(tmp_path / "one.csv", index=False)
        assert model.predict_proba(tmp_path / "one.csv") == approx(
            fit().predict_proba(FRAME)[frame.colour == code]
        )


def test_polynomial_terms_cover_the_numeric_columns():
    assert fit(degree=2).terms[4:] == ["b", "a^2", "a b", "b^2"]
    assert fit(include=["colour"], degree=2).terms == ["colour=blue", "colour=green", "colour=red"]
    by_hand = FRAME.assign(a=FRAME.a + 50, square=(FRAME.a + 50) ** 2, cube=(FRAME.a + 50) ** 3)
    model = fit(FRAME.assign(a=FRAME.a + 50), degree=3, expand=["a"])
    assert line(model) == approx(line(fit(by_hand)), rel=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_large_category_on_the_kernels(classes):
    rows = 150_000
    generator = np.random.default_rng(1)
    codes = generator.integers(0, [1_500, 12, 7, 5], (rows, 4))
    scores = generator.normal(size=(1_500, classes))[codes[:, 0]] + generator.gumbel(
        size=(rows, classes)
    )
    labels = scores.argmax(axis=1)
    frame = pd.DataFrame(codes, columns=list("abcd")).astype("category")
    frame["x"] = scores[:, 0] + 3 * generator.normal(size=rows)
    model = ll.fit(frame, labels, lam=2)
    # At the minimum, each level's residuals add up to the penalty's pull on it.
    residuals = (labels == classes - 1) - model.predict_proba(frame)[:, -1]
    pull = 2 * np.atleast_2d(model.coef)[-1, :1_500]
    # What is left, squared and over 2 lam, bounds the gap, which the promise holds to 1e-3.
    assert np.square(np.bincount(codes[:, 0], residuals) - pull).sum() / 4 < 1e-3


def test_a_saved_model_keeps_its_schema(tmp_path):
    frame = GAPPY.assign(when=DATES.strftime("%d/%m/%Y"), flag=FRAME.b > 1)
    model = fit(frame, lam="auto", degree=[1, 2], na_values=[np.int64(-1)], threshold="f1")
    model.save(tmp_path / "m.logit")
    copy = ll.load(tmp_path / "m.logit")
    assert (str(copy.summary()), copy.trials) == (str(model.summary()), model.trials)
    with pytest.warns(ll.FitWarning, match="Blank"):
        assert np.array_equal(copy.predict(frame), model.predict(frame))
