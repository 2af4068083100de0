"""Curves on a million rows beside mgcv, and raw text beside scikit-learn's vectoriser."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.interfaces import in_r
from benchmarks.method import Contender, Outcome, Row

_TEST_ROWS = 100_000


def _curved(rows: int) -> tuple[Any, Any, Any, Any]:
    """Ten columns: two each of waves, bowls, steps, lines and noise. The test rows come last."""
    generator = np.random.default_rng(0)
    values = generator.normal(size=(rows + _TEST_ROWS, 10))
    shapes = np.sin(2 * values[:, :2]), values[:, 2:4] ** 2 / 3, np.tanh(4 * values[:, 4:6]) / 2
    log_odds = np.hstack([*shapes, values[:, 6:8] / 2]).sum(axis=1) - 1
    labels = (log_odds + generator.logistic(size=len(values)) > 0) * 1
    return values[:rows], labels[:rows], values[rows:], labels[rows:]


def _our_curves(data: Any, _: float) -> Outcome:
    import logitlab as ll

    model = ll.fit(*data[:2], curves=True)
    return Outcome(lambda: model.decision_function(data[2]), model.passes)


def _bam(data: Any, _: float) -> Outcome:
    found = in_r("bam.R", values=data[0], labels=data[1], test=data[2])
    return Outcome(lambda: found[1:], seconds=found[0])


def _log_loss(data: Any, outcome: Outcome) -> float:
    return float(np.logaddexp(0, outcome.result() * (1 - 2 * data[3])).mean())


def _posts() -> tuple[Path, Path, Any]:
    """The files of the training and test parts, and the labels of the latter."""
    import pandas

    posts = pandas.read_json(datasets.FOLDER / "20news-bydate.jsonl.gz", lines=True)

    def file(part: str) -> Path:
        write = functools.partial(posts[posts.split == part].to_json, orient="records", lines=True)
        return datasets.cached(f"news-{part}.jsonl", write)

    return file("train"), file("test"), posts.label[posts.split == "test"].to_numpy()


def _our_words(data: Any, _: float) -> Outcome:
    import logitlab as ll

    model = ll.fit(data[0], "label", include="text", lam=0.1)
    return Outcome(model.predict(data[1]), model.passes)


def _their_words(data: Any, tolerance: float, solver: str, longest: int) -> Outcome:
    import pandas
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    training, test = (pandas.read_json(path, lines=True) for path in data[:2])
    words = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, longest), min_df=3)
    pipeline = make_pipeline(words, LogisticRegression(C=10, solver=solver, tol=tolerance))
    return Outcome(pipeline.fit(training.text, training.label).predict(test.text))


_VECTORISERS = {
    f"{solver}, {name}": Contender(
        functools.partial(_their_words, solver=solver, longest=longest), "sklearn"
    )
    for name, longest in (("words", 1), ("pairs", 2))
    for solver in ("newton-cg", "sag", "lbfgs")
}
ROWS = {
    "additive-million": Row(
        functools.partial(_curved, 1_000_000),
        {
            "logitlab": Contender(_our_curves, "logitlab", False),
            "bam": Contender(_bam, "Rscript", False, start_up=10),
        },
        _log_loss,
        target=5,
        slack=0.01,
    ),
    # No peer reaches logitlab's accuracy, so one may make 6% more mistakes, which is near its best.
    "text": Row(
        _posts,
        {"logitlab": Contender(_our_words, "logitlab", False)} | _VECTORISERS,
        lambda data, outcome: np.mean(outcome.result != data[2]),
        target=4,
        slack=0.06,
    ),
}
