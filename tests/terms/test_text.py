"""Text columns, against scikit-learn's TF-IDF."""

import numpy as np
import pandas
import pytest
from pytest import approx
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

import logitlab as ll
from logitlab.table.table import Coded
from logitlab.table.words import Words


def reviews(rows, seed=0):
    """Random words, among which "good" counts for the class unless it follows "not"."""
    random = np.random.default_rng(seed)
    filler = random.choice([f"w{number}" for number in range(150)], (rows, 12))
    phrases = random.choice(["Good!", "not good", "BAD,", "not bad"], rows)
    texts = [
        " ".join([*words[:5], phrase, *words[5:]])
        for words, phrase in zip(filler, phrases, strict=True)
    ]
    frame = pandas.DataFrame({"review": texts, "stars": random.normal(size=rows)})
    odds = np.where(np.isin(phrases, ["Good!", "not bad"]), 3, -3) + frame.stars
    return frame.assign(liked=np.where(odds + random.logistic(size=rows) > 0, "yes", "no"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It's  HOT-ish_now\n42", ["it", "s", "hot", "ish", "now", "42"]),
        ("Straße—ÉTÉ e\u0301te\u0301 \ufb01n", ["strasse", "été", "été", "fin"]),
        ("Ж, жук… हिन्दी भाषा", ["ж", "жук", "हिन्दी", "भाषा"]),
        ("我爱abc猫。ok👍👍", ["我", "爱", "abc", "猫", "ok", "👍", "👍"]),
        ("\ud800 ...", []),
    ],
)
def test_words_in_any_script(text, words):
    found = Words.of(Coded(np.array([1, 0]), [text, "other"]))
    names, counts = found.words.to_pylist(), found.counts.toarray()[1]
    terms = [
        " ".join(names[at] for at in term if at >= 0)
        for term in found.terms.T.repeat(counts, axis=0)
    ]
    assert sorted(terms) == sorted(words + list(map(" ".join, zip(words, words[1:]))))  # noqa: B905, RUF007


def test_it_is_a_ridge_on_tf_idf():
    frame, new = reviews(600), reviews(100, 1)
    model = ll.fit(frame[["review", "liked"]], "liked", lam=0.5)
    vocabulary = [term.removeprefix("review=") for term in model.terms]
    every = TfidfVectorizer(ngram_range=(1, 2), binary=True, use_idf=False, norm=None).fit(
        frame.review
    )
    rows = zip(
        every.get_feature_names_out(), every.transform(frame.review).sum(axis=0).A1, strict=True
    )
    assert set(vocabulary) == {term for term, count in rows if count >= (5 if " " in term else 3)}
    vectoriser = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, vocabulary=vocabulary)
    lengths = [len(term.split()) for term in vocabulary]
    vectoriser.idf_ = vectoriser.fit(frame.review).idf_ / np.sqrt(lengths)
    oracle = LogisticRegression(C=2, tol=1e-10, max_iter=1_000).fit(
        vectoriser.transform(frame.review), frame.liked
    )
    assert model.predict_proba(new) == approx(
        oracle.predict_proba(vectoriser.transform(new.review)), abs=1e-4
    )


@pytest.mark.parametrize("options", [{}, {"pairs": True}, {"l1_ratio": 1, "lam": 0.3}])
def test_beside_other_columns_and_after_saving(options, tmp_path):
    frame, new = reviews(800), reviews(500, 1)
    ll.fit(frame, "liked", text=["review"], **options).save(tmp_path / "m.logit")
    model = ll.load(tmp_path / "m.logit")
    assert model.evaluate(new).accuracy > 0.85  # The stars alone give under 0.6.
    assert model.importance()["name"].tolist() == ["review", "stars"]
    lines = {line.split()[0]: line for line in str(model.summary()).splitlines() if line}
    assert "not bad" in lines["yes"]
    assert "not good" in lines["no"]
    empty = model.decision_function({"review": [None, "", "unheard of"], "stars": [0.0] * 3})
    assert empty == approx(model.intercept) or options.get("pairs")
    assert np.ptp(empty) == 0


def test_beside_other_columns_it_is_left_out_unless_asked_for():
    frame = reviews(200)
    assert ll.fit(frame, "liked", lam=1).terms == ["stars"]
    assert "review=good" in ll.fit(frame, "liked", lam=1, include=["review"]).terms


def test_test_rows_add_no_words():
    frame = reviews(400)
    frame.loc[300:, "review"] += " secret"
    assert (
        "review=secret"
        not in ll.fit(frame, "liked", text="review", split=(0.75, 0.25), ordered=True, lam=1).terms
    )


def test_a_streamed_file_gives_the_same_model(tmp_path):
    (frame := reviews(3_000)).to_csv(tmp_path / "rows.csv", index=False)
    streamed, whole = (
        ll.fit(tmp_path / "rows.csv", "liked", text="review", lam=1, memory=one)
        for one in ("500kB", None)
    )
    assert any(note.startswith("Streamed") for note in streamed.notes)
    assert streamed.decision_function(frame) == approx(whole.decision_function(frame), abs=1e-2)


def test_a_text_without_common_words_is_refused():
    with pytest.raises(ll.InputError, match="No word of 'note' is in 3 rows"):
        ll.fit({"note": [f"a{at} b{at}" for at in range(20)]}, np.arange(20) % 2, text="note")


def test_the_search_goes_as_weak_as_the_held_out_rows_want():
    frame = reviews(1_600)[["review"]]
    frame["liked"] = frame.review.str.contains("Good!|not bad")
    model = ll.fit(frame[:800], "liked", test=frame[800:])
    firmer = ll.fit(frame[:800], "liked", test=frame[800:], lam=0.01)
    assert model.lam < 0.001
    assert model.scores["test"].log_loss < firmer.scores["test"].log_loss / 2
