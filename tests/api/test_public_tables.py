"""Real tables, as they come, with nothing but the target."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_svmlight_file
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import logitlab as ll
from oracles import line

pytestmark = pytest.mark.filterwarnings("ignore:Blank cells", "ignore:.*levels not seen")


@pytest.mark.parametrize(
    ("name", "target", "rows", "caution"),
    [
        ("ex2data1.txt", "last", 100, None),
        ("ex2data2.txt", "last", 118, "drifts"),
        ("ring.csv", "y", 200, "drifts"),
        ("bank-full.csv", "y", 45_211, "'duration' carries most"),
        ("binary.csv", "admit", 400, None),
        ("endometrial.csv", "HG", 79, None),
        ("heart_scale", None, 270, None),
        ("singh.csv.gz", "y", 102, "drifts"),
        ("flights.csv.gz", "origin", 336_776, None),
    ],
)
def test_it_fits(data, name, target, rows, caution):
    model = ll.fit(data / name, target)
    assert (model.status, model.scores["train"].rows) == ("converged", rows)
    assert caution is None or caution in str(model)


def test_adult_from_the_command_line(data, run):
    done = run(
        "fit", data / "adult.data", "--target", "last", "--test", data / "adult.test", "--json"
    )
    printed = json.loads(done.stdout)
    assert (printed["classes"], printed["positive"]) == (["<=50K", ">50K"], ">50K")
    assert printed["scores"]["test"]["rows"] == 16_281
    assert printed["scores"]["test"]["accuracy"] == approx(0.853, abs=0.002)


def test_titanic(data):
    model = ll.fit(data / "titanic_train.csv", "Survived")
    used = {term.partition("=")[0] for term in model.terms}
    assert used - {"Cabin"} == {"Pclass", "Sex", "Age", "SibSp", "Parch", "Fare", "Embarked"}


def test_admissions_match_r(data):
    model = ll.fit(data / "binary.csv", "admit", lam=0, categorical=["rank"])
    assert model.terms == ["gre", "gpa", "rank=2", "rank=3", "rank=4"]
    assert line(model) == approx(
        [-3.989979, 0.00226443, 0.804038, -0.675443, -1.340204, -1.551464], rel=3e-6
    )


def test_mnist_zero_against_one_with_a_split(data, run):
    images, labels = (
        data / f"mnist/train-{kind}-ubyte.gz" for kind in ("images-idx3", "labels-idx1")
    )
    done = run(
        "fit", images, "--target", labels, "--classes", "0,1", "--split", "70/15/15", "--json"
    )
    scores = json.loads(done.stdout)["scores"]
    assert [scores[part]["rows"] for part in ("train", "validation", "test")] == approx(
        [8865, 1900, 1900], abs=1
    )
    assert scores["test"]["accuracy"] >= 0.997


def read(data, name):
    if name == "a9a":
        matrix, labels = load_svmlight_file(data / name)
        return pd.DataFrame(matrix.toarray()), labels
    target, options = {
        "adult.data": (14, {"header": None, "skipinitialspace": True}),
        "bank-full.csv": ("y", {"sep": ";"}),
        "titanic_train.csv": ("Survived", {}),
        "letter-recognition.data": (0, {"header": None}),
    }[name]
    frame = pd.read_csv(data / name, **options)
    return frame.drop(columns=target).rename(columns=str), frame[target]


@pytest.mark.parametrize(
    "name", ["adult.data", "bank-full.csv", "titanic_train.csv", "a9a", "letter-recognition.data"]
)
def test_as_good_as_a_tuned_pipeline(data, name):
    frame, labels = read(data, name)
    if len(set(labels)) > 2:  # The peer is slow with 26 classes.
        frame, labels = frame[:4_000], labels[:4_000]
    # One split of Titanic's 891 rows moves either side by more than 1%, so several are averaged.
    seeds = range(8 if len(frame) < 1_000 else 1)
    ours, theirs = np.mean([held_out_losses(frame, labels, seed) for seed in seeds], axis=0)
    assert ours <= 1.01 * theirs


def held_out_losses(frame, labels, seed):
    train, test, train_labels, test_labels = train_test_split(frame, labels, random_state=seed)
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            make_column_selector(dtype_exclude="number"),
        ),
    )
    values = columns.fit_transform(
        train.drop(columns=["PassengerId", "Name", "Ticket"], errors="ignore")
    )
    grid = {"C": [1, 10] if len(set(labels)) > 2 else np.logspace(-2, 1, 4)}
    peer = GridSearchCV(
        LogisticRegression(solver="newton-cholesky"), grid, scoring="neg_log_loss", cv=2
    )
    theirs = log_loss(
        test_labels, peer.fit(values, train_labels).predict_proba(columns.transform(test))
    )
    return ll.fit(train, train_labels).evaluate(test, test_labels).log_loss, theirs


def test_the_a9a_test_file_lacks_the_last_feature(data):
    assert ll.fit(data / "a9a", test=data / "a9a.t").scores["test"].accuracy == approx(
        0.85, abs=0.003
    )
