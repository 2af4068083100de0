"""Known answers on public data. J is the objective per row; counts are TN, FP, FN, TP."""

import gzip
import json

import numpy as np
import pytest
from pytest import approx

import logitlab as ll
from oracles import line, objective


def counts(model):
    return model.scores["train"].confusion.ravel().tolist()


def test_exams(data):
    model = ll.fit(data / "ex2data1.txt", "last", lam=0)
    assert line(model) == approx([-25.16133, 0.20623, 0.20147], abs=5e-6)
    assert model.history[-1] == approx(0.203498, abs=5e-7)
    assert counts(model) == [34, 6, 5, 55]
    assert model.predict_proba([45, 85])[0, 1] == approx(0.776291, abs=5e-7)


def test_chips_coefficients(data):
    model = ll.fit(data / "ex2data2.txt", "last", lam=1, degree=6, standardize=False)
    assert len(model.terms) == 27
    assert line(model)[:4] == approx([1.27274, 0.62527, 1.18109, -2.01996], abs=5e-6)


@pytest.mark.parametrize(
    ("name", "options", "loss", "confusion"),
    [
        ("ex2data2.txt", {"degree": 6, "lam": 1, "standardize": False}, 0.529003, [45, 15, 5, 53]),
        ("ex2data2.txt", {"degree": 6, "lam": 1}, 0.365559, [48, 12, 8, 50]),
        ("ex2data2.txt", {"degree": 6, "lam": 0}, 0.219290, [51, 9, 4, 54]),
        ("ring.csv", {"degree": 2, "lam": 0}, 0.174379, [92, 8, 5, 95]),
        ("ring.csv", {"degree": 6, "lam": 1}, 0.237407, [91, 9, 4, 96]),
    ],
)
def test_polynomial_exercises(data, name, options, loss, confusion):
    model = ll.fit(data / name, "last", **options)
    assert model.status == "converged"
    assert model.history[-1] == approx(loss, abs=5e-7)
    assert counts(model) == confusion


def test_ring_precision_and_recall(data):
    scores = ll.fit(data / "ring.csv", "y", degree=2, lam=0).scores["train"]
    assert (scores.precision, scores.recall) == approx((0.922330, 0.95), abs=5e-7)


def test_ring_at_degree_six_is_separated(data):
    with pytest.warns(ll.FitWarning, match="separated"):
        model = ll.fit(data / "ring.csv", "y", degree=6, lam=0)
    assert model.status == "separated"
    assert model.evaluate(data / "ring.csv").accuracy == 1


def test_endometrial_keeps_the_finite_coefficients(data):
    with pytest.warns(ll.FitWarning, match="separated"):
        model = ll.fit(data / "endometrial.csv", "HG", lam=0)
    assert [model.intercept, *model.coef[1:]] == approx([4.304518, -0.042183, -2.902606], abs=1e-6)


def mnist(data, part):
    return data / f"mnist/{part}-images-idx3-ubyte.gz", data / f"mnist/{part}-labels-idx1-ubyte.gz"


def test_mnist_zero_against_one(data):
    model = ll.fit(*mnist(data, "train"), lam=15, classes=[0, 1])
    images, labels = (gzip.decompress(path.read_bytes()) for path in mnist(data, "train"))
    labels = np.frombuffer(labels, np.uint8, offset=8)
    images = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 784)[labels < 2]
    value = objective(model, images, labels[labels < 2], images.std(axis=0))
    assert value == approx(31.0835636, rel=1e-7)
    assert np.count_nonzero(model.coef) == 617
    scores = model.evaluate(*mnist(data, "t10k"), classes=[0, 1])
    assert (scores.rows, scores.confusion.trace()) == (2115, 2114)


def test_the_main_job(data, run, tmp_path):
    images, labels = mnist(data, "train")
    run("fit", images, "--target", labels, "--lam", 1, "--standardize", "shared", "-o", "m.logit")
    assert ll.load(tmp_path / "m.logit").history[-1] * 60_000 == approx(13927.0617, abs=1e-3)
    images, labels = mnist(data, "t10k")
    scores = json.loads(run("evaluate", "m.logit", images, "--target", labels, "--json").stdout)
    assert scores["accuracy"] == approx(0.926, abs=1e-3)
