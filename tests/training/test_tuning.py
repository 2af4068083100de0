"""Held-out rows: how they are chosen, that nothing learns from them, and what they choose."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import logitlab as ll
from logitlab.cli.demo import ring
from logitlab.dataset import preparation
from logitlab.dataset.folds import folds_of
from logitlab.options.request import Request
from oracles import line, simulate

VALUES, LABELS = simulate(0, 400, 12)


def folds(labels, count=5, **options):
    """Masks of the rows that each fold fits and scores."""
    request = Request(np.arange(len(labels)), labels, cv=count, **options)
    with preparation.prepared(request) as prepared:
        found = folds_of(prepared.examples, request)[0]
    return [(fold.sample.weights > 0, fold.sample.held_out) for fold in found]


def split_of(labels, shares, **options):
    with preparation.prepared(
        Request(np.arange(len(labels)), labels, split=shares, **options)
    ) as found:
        return found.rows.sample.split


def fold_numbers(labels, count=5):
    return np.argmax([held for _, held in folds(labels, count)], axis=0)


def test_parts_are_stratified_and_seeded():
    labels, shares = np.repeat([0, 1, 2], [900, 80, 20]), (0.7, 0.15, 0.15)
    counts = pd.crosstab(labels, split_of(labels, shares)).to_numpy().tolist()
    assert counts == [[630, 135, 135], [56, 12, 12], [14, 3, 3]]
    assert np.array_equal(split_of(labels, shares), split_of(labels, shares))
    assert not np.array_equal(split_of(labels, shares), split_of(labels, shares, seed=1))


def test_a_rare_class_of_large_data_is_still_stratified():
    labels = np.zeros(400_000, int)
    labels[np.random.default_rng(0).choice(400_000, 20, replace=False)] = 1
    counts = pd.crosstab(labels, split_of(labels, (0.7, 0.15, 0.15))).to_numpy()
    assert counts == approx(np.array([[279_986, 59_997, 59_997], [14, 3, 3]]), abs=4)
    assert counts[1].tolist() == [14, 3, 3]


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("rows", [400, 300_000])
def test_groups_stay_whole(ordered, rows):
    groups = np.random.default_rng(0).integers(rows // 7, size=rows)
    found = folds(np.resize(LABELS, rows), 4, group_by=groups, ordered=ordered)
    assert len(found) == 4
    assert not any(set(groups[fitted]) & set(groups[held]) for fitted, held in found)


@pytest.mark.parametrize("rows", [400, 300_000])
def test_in_row_order_only_the_past_is_fitted(rows):
    for fitted, held in folds(np.resize(LABELS, rows), 4, ordered=True):
        assert np.flatnonzero(fitted).max() < np.flatnonzero(held).min()


def test_groups_take_away_a_score_that_was_too_good():
    values, labels = (
        np.random.default_rng(1).normal(size=(60, 80)).repeat(5, axis=0),
        np.arange(300) // 5 % 2,
    )
    values += np.random.default_rng(2).normal(size=values.shape) / 100
    assert ll.fit(values, labels).scores["validation"].accuracy > 0.95
    assert ll.fit(values, labels, group_by=np.arange(300) // 5).scores["validation"].accuracy < 0.7


@pytest.mark.parametrize("classes", [2, 3])
def test_cross_validation_matches_a_pipeline_fitted_inside_each_fold(classes):
    values, labels = simulate(1, 300, 3, classes)
    frame = pd.DataFrame(
        {"a": values[:, 0] ** 3, "b": values[:, 1], "c": (values[:, 2] * 9).round().astype(str)}
    )
    frame.loc[::6, "a"] = np.nan
    lams = [30, 3, 0.3]
    model = ll.fit(frame, labels, lam=lams, categorical=["c"])
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["a", "b"]),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["c"]),
        ("passthrough", ["blank"]),
    )
    frame = frame.assign(blank=1.0 * frame.a.isna(), c=frame.c.astype(float) + 0.0)
    losses = []
    for lam in lams:
        pipeline = make_pipeline(
            columns, LogisticRegression(C=1 / lam, solver="newton-cholesky", tol=1e-10)
        )
        folds = PredefinedSplit(fold_numbers(labels))
        held_out = cross_val_predict(pipeline, frame, labels, cv=folds, method="predict_proba")
        losses.append(metrics.log_loss(labels, held_out))
    assert [trial.score for trial in model.trials] == approx(losses, rel=1e-5)
    assert model.lam == lams[np.argmin(losses)]
    assert model.scores["validation"].log_loss == approx(min(losses), rel=1e-5)


@pytest.mark.parametrize(
    ("rows", "columns", "multiclass"), [(20_000, 150, "ovr"), (80, 3_000, "multinomial")]
)
def test_warm_starts_on_larger_data_match_separate_fits(rows, columns, multiclass):
    values, labels = simulate(2, rows, columns, 3)
    model = ll.fit(values, labels, lam=[1_000, 100, 10], cv=2, multiclass=multiclass)
    halves = fold_numbers(labels, 2) == 0
    for trial in model.trials:
        losses = [
            ll.fit(values[half], labels[half], lam=trial.lam, multiclass=multiclass)
            .evaluate(values[~half], labels[~half])
            .log_loss
            for half in (halves, ~halves)
        ]
        assert trial.score == approx(
            np.average(losses, weights=[(~halves).sum(), halves.sum()]), rel=2e-4
        )


def test_after_cross_validation_all_rows_are_refitted():
    model = ll.fit(VALUES, LABELS)
    assert line(model) == approx(line(ll.fit(VALUES, LABELS, lam=model.lam)))
    assert list(model.scores) == ["train", "validation"]


def test_a_split_fits_the_first_part_and_scores_the_others():
    model = ll.fit(VALUES, LABELS, split=(70, 15, 15), degree=[1, 2])
    parts = split_of(LABELS, (0.7, 0.15, 0.15))
    alone = ll.fit(VALUES[parts == 0], LABELS[parts == 0], lam=model.lam, degree=model.degree)
    assert (line(model), model.history[-1]) == (approx(line(alone)), approx(alone.history[-1]))
    for code, name in enumerate(("train", "validation", "test")):
        expected = alone.evaluate(VALUES[parts == code], LABELS[parts == code])
        assert (model.scores[name].rows, model.scores[name].log_loss) == approx(
            (expected.rows, expected.log_loss)
        )


@pytest.mark.parametrize("split", [(0.6, 0.2, 0.2), (0.8, 0.2)])
def test_the_test_part_has_no_say(split):
    tested = np.arange(400) >= 320
    changed = np.where(tested[:, None], VALUES * 100, VALUES), np.where(tested, 1 - LABELS, LABELS)
    first, second = (
        ll.fit(*data, split=split, ordered=True, threshold="f1")
        for data in ((VALUES, LABELS), changed)
    )
    assert (first.lam, first.threshold, line(first)) == (
        second.lam,
        approx(second.threshold),
        approx(line(second)),
    )


def test_fills_levels_and_scales_come_from_the_training_rows():
    frame = pd.DataFrame({"x": [1, 2, 3, 4, 1_000], "c": list("aabbz"), "y": [0, 1, 0, 1, 1]})
    model = ll.fit(frame, "y", lam=1, split=(0.8, 0.2, 0), ordered=True)
    assert model.terms == ["x", "c=a", "c=b"]
    assert line(model) == approx(line(ll.fit(frame[:4], "y", lam=1)))
    with pytest.warns(ll.FitWarning, match="Blank"):
        filled = model.predict_proba({"x": [None], "c": ["a"]})
    assert filled == approx(model.predict_proba({"x": [2.5], "c": ["a"]}))


@pytest.mark.parametrize(
    ("strength", "scale", "standardize"),
    [(0.01, 1, True), (1, 1, True), (9, 1, True), (2, 1e5, False), (2, 1e-5, False)],
)
def test_the_grid_finds_the_best_value(strength, scale, standardize):
    values, labels = simulate(3, 500, 20, strength=strength)
    wide = 10.0 ** np.arange(-5, 7, 0.25) * scale**2
    auto, best = (
        ll.fit(values * scale, labels, lam=lam, standardize=standardize) for lam in ("auto", wide)
    )
    assert auto.scores["validation"].log_loss <= 1.003 * best.scores["validation"].log_loss
    assert len(auto.trials) < 20


def test_the_grid_reaches_a_small_column_beside_a_large_one():
    values = np.random.default_rng(4).normal(size=(500, 2))
    labels = values[:, 0] + np.random.default_rng(5).logistic(size=500) / 3 > 0
    assert (
        ll.fit(values * [1e-2, 1e3], labels, standardize=False).scores["validation"].accuracy > 0.75
    )


def test_degree_and_standardize_are_chosen():
    assert ll.fit(*ring(400, seed=0), degree=[1, 2]).degree == 2
    values, labels = simulate(6, 300, 2, strength=3)
    noise = np.random.default_rng(6).normal(size=(300, 60)) / 100
    assert (
        ll.fit(np.hstack([values, noise]), labels, standardize=[True, "shared"]).standardize
        == "shared"
    )


def test_a_named_metric_and_the_one_standard_error_rule():
    lams = [0.1, 1, 10, 30, 100, 1_000]
    by_auc, plain, simple = (
        ll.fit(VALUES, LABELS, lam=lams, **options)
        for options in ({"metric": "auc"}, {}, {"one_se": True})
    )
    assert by_auc.scores["validation"].auc == max(trial.score for trial in by_auc.trials)
    best = min(plain.trials, key=lambda trial: trial.score)
    assert simple.lam == max(
        trial.lam for trial in plain.trials if trial.score <= best.score + best.error
    )
    assert simple.lam > plain.lam


def test_a_rare_class():
    values, labels = np.arange(13.0) % 5, ["a", "b"] * 6 + ["c"]
    with pytest.warns(ll.FitWarning, match="fewer rows than.*'c'"):
        model = ll.fit(values, labels, cv=3)
    assert model.predict_proba(values).shape == (13, 3)


@pytest.mark.parametrize(("options", "cut"), [({"threshold": 0.3}, 0.3), ({"costs": (1, 4)}, 0.2)])
def test_a_given_threshold(options, cut):
    model = ll.fit(VALUES, LABELS, lam=1, **options)
    said = model.predict_proba(VALUES)[:, 1] >= cut
    assert np.array_equal(model.predict(VALUES), said)
    assert model.scores["train"].accuracy == np.mean(said == LABELS)


@pytest.mark.parametrize("metric", ["f1", "accuracy", "balanced_accuracy"])
def test_a_chosen_threshold_is_the_best_on_the_validation_rows(metric):
    model = ll.fit(VALUES, LABELS, lam=1, split=(0.5, 0.5, 0), ordered=True, threshold=metric)
    chances, score = model.predict_proba(VALUES[200:])[:, 1], getattr(metrics, f"{metric}_score")
    best = max(score(LABELS[200:], chances >= cut) for cut in chances)
    assert getattr(model.scores["validation"], metric) == approx(best)


def test_test_labels_are_matched_loosely_and_reported():
    frame = pd.DataFrame({"x": VALUES[:, 0], "y": np.where(LABELS, ">50K", "<=50K")})
    model = ll.fit(frame, "y", lam=1, test=frame.assign(y=" " + frame.y.str.lower() + "."))
    assert model.scores["test"].accuracy == model.scores["train"].accuracy
    assert "' >50k.' as '>50K'" in str(model)
    with pytest.raises(ll.InputError, match="'>60K'"):
        ll.fit(frame, "y", lam=1, test=frame.replace(">50K", ">60K"))


def test_what_is_too_good_to_be_true_is_pointed_out():
    values = np.random.default_rng(7).normal(size=(400, 8))
    labels = values.sum(axis=1) + np.random.default_rng(8).logistic(size=400) > 0
    frame = pd.DataFrame(values).assign(y=labels)
    assert "Caution" not in str(ll.fit(frame, "y"))
    for leak in (labels + values[::-1, 0] / 5, np.where(labels, "refunded", "kept")):
        assert "'leak' carries most of the fit" in str(ll.fit(frame.assign(leak=leak), "y"))
    drifting = frame.iloc[np.argsort(labels + values[::-1, 1])]
    assert "drifts with row order" in str(ll.fit(drifting, "y"))


@pytest.mark.parametrize("scale", [1, 1e5, 1e8, 1e10])
def test_wide_data_in_which_one_column_dwarfs_the_others(scale):
    labels = np.arange(60) % 2
    values = np.random.default_rng(0).normal(size=(60, 400)) + 0.4 * labels[:, None]
    values[:, 0] *= scale
    options = {"standardize": False, "split": (0.7, 0.3, 0)}
    for trial in ll.fit(values, labels, lam=[1, 100, 1e4], **options).trials:
        proven = ll.fit(values, labels, lam=trial.lam, **options)
        assert trial.score == approx(proven.scores["validation"].log_loss, rel=1e-3)


def test_when_zero_wins_among_lams_the_model_is_the_unpenalised_one():
    random = np.random.default_rng(0)
    table = {"x": random.normal(size=600), "g": random.choice(list("abc"), 600)}
    labels = 1 * (2 * table["x"] + (table["g"] == "b") + random.logistic(size=600) > 0)
    chosen, given = (ll.fit(table, labels, lam=lam, degree=2) for lam in ([0, 1e4], 0))
    assert (chosen.lam, chosen.terms) == (0, given.terms)
    assert chosen.summary().se == approx(given.summary().se)
