"""Wide sparse data, a weak ridge, and a few copied rows whose labels disagree."""

from unittest.mock import Mock

import numpy as np
import pytest
import scipy.sparse
from scipy.special import logsumexp
from sklearn.datasets import dump_svmlight_file
from sklearn.preprocessing import normalize

import logitlab as ll
from logitlab.objective import sampling
from logitlab.solvers.smooth import directions

LAM = 1e-4


def posts(classes, rows=6_000, words=30_000, length=40, copies=60):
    generator = np.random.default_rng(0)
    labels = generator.integers(classes, size=rows)
    columns = (words ** generator.random((rows, length))).astype(int)
    columns[:, :10] = (columns[:, :10] * classes + labels[:, None]) % words
    columns[:copies], labels[:copies] = columns[-copies:], (labels[-copies:] + 1) % classes
    starts = np.arange(rows + 1) * length
    counts = scipy.sparse.csr_matrix((np.log1p(columns).ravel(), columns.ravel(), starts))
    counts.sum_duplicates()
    return normalize(counts), labels


def objective(model, values, labels, weights):
    margins = values @ np.atleast_2d(model.coef).T + model.intercept
    if margins.shape[1] == 1:
        margins = np.column_stack([np.zeros(len(labels)), margins])
    losses = logsumexp(margins, axis=1) - margins[np.arange(len(labels)), labels]
    return weights @ losses + LAM / 2 * np.square(model.coef).sum()


@pytest.mark.parametrize(("classes", "intercept"), [(2, True), (2, False), (4, True)])
def test_they_cost_fewer_passes_and_change_no_answer(classes, intercept, monkeypatch):
    values, labels = posts(classes)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(labels))
    options = {"lam": LAM, "standardize": False, "weights": weights, "intercept": intercept}
    model = ll.fit(values, labels, **options)
    monkeypatch.setattr(
        directions,
        "DiagonalAndRows",
        lambda objective, point: directions.Diagonal(objective, point.column_moments()),
    )
    plain = ll.fit(values, labels, **options)
    assert model.status == plain.status == "converged"
    assert model.passes < 0.6 * plain.passes
    ours, theirs = (objective(one, values, labels, weights) for one in (model, plain))
    assert ours == pytest.approx(theirs, rel=1e-7)


def test_a_streamed_file_gives_the_same_answer(tmp_path, monkeypatch):
    values, labels = posts(2, rows=24_000, words=60_000, length=14)
    dump_svmlight_file(values, labels, str(tmp_path / "posts.svm"), zero_based=False)
    held = ll.fit(values, labels, lam=LAM, standardize=False)
    monkeypatch.setattr(
        directions, "DiagonalAndRows", spy := Mock(wraps=directions.DiagonalAndRows)
    )
    monkeypatch.setattr(sampling, "_HELD_ENTRIES", 0)
    streamed = ll.fit(tmp_path / "posts.svm", lam=LAM, standardize=False, memory="8MB")
    assert spy.call_args.args[0].source.held is None
    ours, theirs = (objective(one, values, labels, np.ones(24_000)) for one in (streamed, held))
    assert streamed.status == "converged"
    assert ours == pytest.approx(theirs, rel=1e-7)


@pytest.mark.parametrize("classes", [2, 3])
def test_rows_that_all_tie_for_the_most_curvature(classes):
    values, labels = posts(classes)
    values = scipy.sparse.vstack([values, scipy.sparse.csr_matrix((600, values.shape[1]))])
    labels = np.append(labels, np.arange(600) % classes)
    weights = np.repeat([1.0, 10.0], [6_000, 600])
    model = ll.fit(values, labels, lam=LAM, standardize=False, weights=weights)
    assert model.status == "converged"
    assert model.passes > 50  # Only then are the stiffest rows looked for.
