"""Held-out scores that would flatter, and the cautions that go with them."""

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from pytest import approx
from sklearn.metrics import log_loss

import logitlab as ll
from oracles import simulate, tab

SOURCES = {
    "memory": lambda frame: frame,
    "dask": lambda frame: dask.dataframe.from_pandas(frame, 3),
}


def oversampled(seed=0):
    """Noise, in which each of 20 events is there ten times."""
    random = np.random.default_rng(seed)
    rows = random.permutation(np.append(np.arange(200), np.tile(np.arange(20), 9)))
    return random.normal(size=(200, 60))[rows], 1 * (rows < 20)


@pytest.mark.parametrize("options", [{}, {"split": (0.5, 0.5), "lam": 1}, {"lam": 1, "cv": 4}])
@pytest.mark.parametrize("kind", ["matrix", "sparse", "table", "with ids", "dask"])
def test_copies_of_a_row_stay_in_one_part(kind, options):
    values, labels = oversampled()
    frame = pd.DataFrame(values).rename(columns=str).assign(y=labels)
    data = {
        "matrix": (values, labels),
        "sparse": (scipy.sparse.csr_array(values.clip(0)), labels),
        "table": (frame.assign(kind=np.where(values[:, 0] > 0, "a", "b")), "y"),
        "with ids": (frame.assign(id=np.arange(380) * 7), "y"),
        "dask": (SOURCES["dask"](frame), "y"),
    }[kind]
    assert list(ll.fit(*data, **options).scores.values())[-1].auc < 0.72


def test_rows_that_are_equal_by_chance_are_not_grouped():
    random = np.random.default_rng(0)
    values = random.integers(4, size=(2_000, 3))
    for data in (
        tab(30, 10, 10, 30),
        (values, values[:, 0] > 1),
        (values, random.random(2_000) < 0.5),
    ):
        assert "together" not in str(ll.fit(*data))


def visits(subjects=60):
    random = np.random.default_rng(0)
    subject = np.repeat(np.arange(subjects), 6)
    traits = (
        random.normal(size=(subjects, 40))[subject] + random.normal(size=(len(subject), 40)) / 9
    )
    return pd.DataFrame(traits).rename(columns=str).assign(y=subject % 2), subject


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    ("name", "spelling"),
    [("patient_id", "P{:03}"), ("patient_id", None), ("Subject", None), ("who", "K-{:04}")],
)
def test_an_id_that_repeats_is_no_input_and_keeps_its_rows_together(name, spelling, source):
    frame, subject = visits()
    frame[name] = [spelling.format(one) for one in subject] if spelling else subject + 100
    model = ll.fit(SOURCES[source](frame), "y")
    assert len(model.terms) == 40
    assert model.scores["validation"].auc < 0.7
    assert f"Left out {name!r} (an id that repeats)" in str(model)


def test_the_user_has_the_last_word_on_ids():
    frame, subject = visits()
    frame["patient_id"] = [f"P{one}" for one in subject]
    assert ll.fit(frame, "y", exclude=["patient_id"]).scores["validation"].auc < 0.7
    assert ll.fit(frame, "y", split=(0.5, 0.5)).scores["test"].auc < 0.75
    assert len(ll.fit(frame, "y", categorical=["patient_id"]).terms) == 100
    assert len(ll.fit(frame, "y", include=["patient_id"]).terms) == 100


def test_an_id_with_many_rows_each_is_a_category():
    random = np.random.default_rng(0)
    store = random.integers(12, size=3_000)
    frame = pd.DataFrame({"store_id": store + 100, "y": random.random(3_000) < 0.2 + store % 2 / 2})
    model = ll.fit(frame, "y")
    assert (len(model.terms), model.scores["validation"].auc > 0.7) == (12, True)


def honest(rows=1_000):
    values, labels = simulate(0, rows, 6)
    return pd.DataFrame(values, columns=list("abcdef")).assign(y=labels)


@pytest.mark.parametrize("target", ["y", "y ~ ."])
def test_every_column_that_gives_the_target_away_is_named(target):
    frame = honest()
    leaks = {
        "refund": frame.y * (20 + frame.a.abs()),
        "status": np.where(frame.y, "closed", "open"),
        "closed_at": np.where(frame.y, frame.b, np.nan),
    }
    assert "'refund', 'status', 'closed_at' each give" in str(ll.fit(frame.assign(**leaks), target))


def test_a_strong_column_that_others_can_replace_gets_no_caution():
    random = np.random.default_rng(0)
    frame = honest(3_000)
    frame["score"] = frame.a + frame.b + frame.c + random.normal(size=3_000) / 3
    frame["y"] = 2 * frame.score + random.logistic(size=3_000) > 0
    assert "Caution" not in str(ll.fit(frame, "y"))
    assert "'score' carries most" in str(ll.fit(frame.assign(a=0, b=0, c=0), "y"))


@pytest.mark.parametrize("source", SOURCES)
def test_held_out_rows_with_blanks_are_scored(source):
    frame = honest()
    frame.loc[(frame.y == 1) & (frame.index % 3 == 0), "a"] = np.nan
    model = ll.fit(SOURCES[source](frame), "y", lam=0, split=(0.7, 0.3))
    filled = ll.fit(SOURCES[source](frame), "y", lam=1, split=(0.7, 0.3))
    assert model.scores["test"].rows == filled.scores["test"].rows
    assert "differ in outcome: 100.0% of them are 1" in str(model)
    with pytest.warns(ll.FitWarning, match="Blank cells were filled"):
        assert len(model.predict(frame[frame.a.isna()])) > 100


def test_blanks_at_random_get_no_caution():
    frame = honest()
    frame.loc[::4, "a"] = np.nan
    assert "Caution" not in str(ll.fit(frame, "y", lam=0))


def test_later_rows_with_another_event_rate_and_a_new_level(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": random.normal(size=2_000), "month": random.choice(["a", "b"], 2_000)}
    )
    frame["y"] = frame.x + random.logistic(size=2_000) > np.where(frame.index < 1_600, 2.5, 0)
    frame.loc[1_900:, "month"] = "sep"
    model = ll.fit(frame, "y", split=(0.8, 0.2), ordered=True)
    with pytest.warns(ll.FitWarning, match="'sep'"):
        predicted = model.predict_proba(frame[1_600:])[:, 1].mean()
    rates = f"{predicted:.1%} predicted, {frame.y[1_600:].mean():.1%} observed"
    model.report(tmp_path / "page.html")
    for text in (str(model), (tmp_path / "page.html").read_text()):
        assert rates in text
        assert "sep" in text
        assert "overfits" not in text
    assert "rate moved" not in str(ll.fit(frame[:1_600], "y", split=(0.8, 0.2), ordered=True))


@pytest.mark.parametrize("source", SOURCES)
def test_evaluate_uses_the_column_of_weights_again(source):
    frame = honest().assign(w=lambda rows: np.where((rows.a > 0) == rows.y, 20, 1))
    model = ll.fit(frame, "y", weights="w", lam=1)
    chances = model.predict_proba(frame)
    weighted = log_loss(frame.y, chances, sample_weight=frame.w)
    assert model.evaluate(SOURCES[source](frame)).log_loss == approx(weighted)
    for plain in (model.evaluate(frame, weights=1), model.evaluate(frame.drop(columns="w"))):
        assert plain.log_loss == approx(log_loss(frame.y, chances))


@pytest.mark.parametrize("subjects", [30, 300])
def test_copies_stay_together_beside_an_id(subjects):
    values, labels = oversampled()
    ids = np.random.default_rng(1).integers(subjects, size=380)
    model = ll.fit(pd.DataFrame(values).assign(user_id=ids), labels)
    assert model.scores["validation"].auc < 0.72
    assert "target away" not in str(model)


def test_test_rows_that_are_training_rows():
    frame = honest()
    assert "100 of the 300 test rows are copies" in str(ll.fit(frame[:800], "y", test=frame[700:]))
    assert "copies" not in str(ll.fit(frame[:800], "y", test=frame[800:]))


def test_an_id_of_numbers_with_a_few_letters():
    frame, subject = visits()
    frame["subject"] = [f"{one}a" if one == 7 else str(one + 100) for one in subject]
    assert "Left out 'subject' (an id that repeats)" in str(ll.fit(frame, "y"))
