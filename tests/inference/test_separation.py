"""Separation, against linear programmes over all rows."""

import warnings

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy.optimize import linprog

import logitlab as ll
from oracles import is_separated, simulate, tab


def separated(*arguments, match="separated", **options):
    with pytest.warns(ll.FitWarning, match=match):
        model = ll.fit(*arguments, lam=0, **options)
    assert model.status == "separated"
    return model


def test_the_term_is_named_and_the_rest_stands(tmp_path):
    separated(*tab(2, 2, 0, 4), match=r"by 'x1'.*penalty.*firth=True").save(tmp_path / "m")
    model = ll.load(tmp_path / "m")
    summary = model.summary()
    assert summary.coef.tolist() == [approx(0, abs=1e-9), np.inf]
    assert summary.se.tolist() == [approx(1), approx(np.nan, nan_ok=True)]
    assert model.predict_proba([[0], [1]])[:, 1] == approx([0.5, 1])
    assert np.isnan(model.predict_interval([[0], [1]])[0][:, 1]).tolist() == [False, True]


def test_a_bystander_is_not_blamed():
    values = np.random.default_rng(0).normal(size=(100, 4))
    summary = separated(values, values[:, 2] < 0.5, match="by 'x3', wholly").summary()
    assert np.array_equal(summary.coef, [np.inf, np.nan, np.nan, -np.inf, np.nan], equal_nan=True)
    assert np.isnan(summary.se).all()


def test_two_terms_that_separate_only_together():
    random = np.random.default_rng(0)
    values = np.column_stack([random.integers(0, 4, (300, 2)), random.normal(size=300)])
    tied = values[:, 0] == values[:, 1]
    labels = np.where(tied, random.random(300) < 0.5, values[:, 0] > values[:, 1])
    summary = separated(values, labels, match="'x1', 'x2'").summary()
    oracle = sm.Logit(labels[tied], sm.add_constant(values[tied, 1:])).fit(disp=0)
    assert summary.coef == approx([oracle.params[0], np.inf, -np.inf, oracle.params[2]])
    assert summary.se[[0, 3]] == approx(oracle.bse[[0, 2]])


def undetermined(values, labels):
    """For each coefficient, whether some direction that harms no row moves it."""
    design, classes = (
        np.column_stack([np.ones(len(labels)), values]),
        np.eye(labels.max() + 1)[:, 1:],
    )
    leads = np.array(
        [
            np.kron(classes[y] - other, x)
            for x, y in zip(design, labels, strict=True)
            for other in classes
        ]
    )
    axes = np.eye(leads.shape[1])
    ends = [
        [linprog(way * axis, -leads, np.zeros(len(leads)), bounds=(-1, 1)).fun for way in (-1, 1)]
        for axis in axes
    ]
    return np.min(ends, axis=1) < -1e-7


@pytest.mark.parametrize("seed", range(60))
def test_random_problems(seed):
    random = np.random.default_rng(seed)
    values, labels = simulate(
        seed, random.choice([14, 30, 60]), 3, random.choice([2, 3]), random.choice([1, 4])
    )
    labels = np.unique(labels, return_inverse=True)[1]
    values[:, : seed % 3] = values[:, : seed % 3] > 0.9
    with warnings.catch_warnings(action="ignore", category=ll.FitWarning):
        model = ll.fit(values, labels, lam=0)
    assert model.status == ("separated" if is_separated(values, labels) else "converged")
    errors = np.atleast_2d(model.summary().se)[-labels.max() :]
    assert np.array_equal(np.isnan(errors.ravel()), undetermined(values, labels))


def test_a_rare_level_in_large_data():
    values, labels = simulate(0, 60_000, 10)
    kinds = np.arange(60_000) % 5
    kinds[np.flatnonzero(labels)[:3]] = 9
    table = dict(zip("abcdefghij", values.T, strict=True)) | {"kind": kinds}
    summary = separated(table, labels, categorical="kind", match="by 'kind=9', wholly").summary()
    rest = ll.fit(
        table, labels, lam=0, categorical="kind", weights=kinds < 9, weight_kind="count"
    ).summary()
    assert summary.se[:-1] == approx(rest.se, rel=1e-4)
    assert summary.coef[:-1] == approx(rest.coef, abs=1e-3)


def test_a_separated_reference_level_spoils_only_comparisons_with_it():
    table = {"kind": np.repeat(list("abc"), 4)}
    model = separated(table, [0, 0, 0, 0, 0, 1, 1, 1, 0, 0, 1, 1])
    assert model.summary().coef.tolist() == [-np.inf, np.inf, np.inf]
    summary = model.summary(reference={"kind": "c"})
    assert summary.coef == approx([0, -np.inf, np.log(3)], abs=1e-9)
    assert summary.se[2] == approx((1 + 1 / 3 + 1) ** 0.5)


def test_endometrial(data):
    summary = separated(data / "endometrial.csv", "HG", match="'NV'").summary()
    assert summary.coef == approx([4.304518, np.inf, -0.042183, -2.902606], abs=1e-6)
    assert summary.se[[0, 2, 3]] == approx([1.637299, 0.044332, 0.845552], abs=1e-6)


def test_adult_names_its_separated_levels_and_aliased_columns(data, run):
    done = run("fit", data / "adult.data", "--target", "last", "--lam", 0)
    for words in ("x2=Without-pay", "x4=Preschool", "x14=Holand-Netherlands", "'x5'", "aliased"):
        assert words in done.stderr


@pytest.mark.filterwarnings("ignore::logitlab.FitWarning")
@pytest.mark.parametrize("labels", [[0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 2, 2]])
def test_a_completely_separated_model_is_saved(labels, tmp_path):
    ll.fit(np.arange(6.0), labels, lam=0).save(tmp_path / "model")
    model = ll.load(tmp_path / "model")
    assert model.predict(np.arange(6.0)).tolist() == labels
    assert np.isnan(model.summary(covariance="robust").se).all()
