"""Every row of the benchmark. A target of 1 marks a row that only has to beat its peer."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import (
    additive,
    datasets,
    defaults,
    features,
    inference,
    interfaces,
    lasso,
    paper,
    production,
    ridge,
    scale,
    tables,
)
from benchmarks.datasets import FOLDER, gaussian, table
from benchmarks.method import Row

_LETTERS = partial(table, "letter-recognition.data", 0, header=None)
_GENES = partial(table, "singh.csv.gz", "y")
_BY_CG = {"first": "newton-cg", "square_fits": False}
_MANY = {"kind": "multinomial", **_BY_CG}


def _file_rows(name: str, path: Callable[[], Path], target: str | None) -> dict[str, Row]:
    """A file to a saved model: with lam 1 on both sides, and with both choosing it."""
    ours, script = (
        ["--target", target or "last"],
        ["pipeline.py", *["--target", str(target)] * bool(target)],
    )
    return {
        f"file-{name}": interfaces.processes(path, [*ours, "--lam", "1"], script, 2),
        f"file-{name}-tuned": interfaces.processes(path, ours, [*script, "--tune"], 2),
    }


ROWS = {
    "digits-01": ridge.row(datasets.digits_01, 15, 3, first="intelex-lbfgs"),
    "digits-odd": ridge.row(datasets.digits_odd, 1, 20),
    "digits-10": ridge.row(datasets.digits, 1, 20, kind="multinomial", **_BY_CG),
    "digits-ovr": ridge.row(datasets.digits, 1, 12, kind="ovr", first="newton-cg"),
    "tall": ridge.row(partial(gaussian, 1_000_000, 100), 1, 20),
    "chips": ridge.after_many_fits(ridge.row(datasets.chips, 1, 1.5)),
    "cold": interfaces.processes(
        lambda: FOLDER / "ex2data1.txt",
        ["--target", "last", "--lam", "1", "--standardize", "false"],
        ["exams.py"],
        2,
    ),
    "flights": tables.flights(),
    "news": ridge.row(datasets.news, 0.1, 3, **_BY_CG),
    "news-20": ridge.row(partial(datasets.news, True), 0.1, 5, kind="multinomial", **_BY_CG),
    "tune": tables.tune(),
    "path-digits": lasso.path(datasets.digits_35, 0.001, 3),
    "path-genes": lasso.path(_GENES, 0.01, 3),
    "path-genes-folds": lasso.path(_GENES, 0.01, 3, folds=5),
    "path-digits-10": lasso.path(datasets.digits_10_000, 0.001, 3),
    "news-lasso": lasso.single(datasets.news, 0.1, 3),
    "inference": inference.row(1_000_000, 100, False, 12),
    "firth": inference.row(20_000, 50, True, 3),
    "quadratic": scale.quadratic(),
    "files": scale.files(50_000_000),
    "files-tenth": scale.files(5_000_000),
    "cluster": scale.cluster(10_000_000),
    **_file_rows("adult", lambda: FOLDER / "adult.data", None),
    **_file_rows("flights", lambda: FOLDER / "flights.csv.gz", "origin"),
    **_file_rows("mnist", datasets.mnist_csv, "label"),
    "probe-small": ridge.row(partial(datasets.embeddings, 2_000), 0.1, 3, **_MANY),
    "probe": ridge.row(partial(datasets.embeddings, 20_000), 0.1, 5, **_MANY),
    "probe-sentences": ridge.row(datasets.sentences, 0.1, 5, **_MANY),
    "classes-1000": ridge.row(partial(gaussian, 5_000, 20, 1_000), 1, 5, **_MANY),
    "letters": ridge.row(_LETTERS, 1, 1, kind="multinomial"),
    "genes": ridge.row(_GENES, 1, 1, **_BY_CG),
    "narrow": ridge.row(partial(gaussian, 3_000_000, 8), 1, 1),
    "square": ridge.row(partial(gaussian, 4_000, 3_000), 1, 1, first="newton-cg"),
    "predict-one": interfaces.prediction(1, 30),
    "predict-million": interfaces.prediction(1_000_000, 30),
    "predict-million-10": interfaces.prediction(1_000_000, 30, 10),
}
ROWS |= features.ROWS | defaults.ROWS | additive.ROWS | production.ROWS | paper.ROWS
ROWS |= {
    "estimator-digits-odd": ridge.as_estimator(ROWS["digits-odd"], 10),
    "estimator-tall": ridge.as_estimator(ROWS["tall"], 8),
    "estimator-chips": ridge.as_estimator(ROWS["chips"], 1, only="sklearn"),
}


def named(name: str) -> Row:
    return ROWS[name]
