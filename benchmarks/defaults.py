"""`ll.fit(X, y)` with no options, beside LogisticRegressionCV and cv.glmnet, on held-out rows."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import scipy.special

from benchmarks import datasets, lasso, shapes
from benchmarks.method import Contender, Outcome, Row

_TRAINING_SHARE = 0.7


class _Part(NamedTuple):
    ours: Any  # a table or a matrix
    matrix: Any
    labels: Any


def _split(matrix: Any, labels: Any, frame: Any = None) -> tuple[_Part, _Part]:
    from sklearn.model_selection import train_test_split

    rows = np.arange(len(labels))
    parts = train_test_split(rows, train_size=_TRAINING_SHARE, stratify=labels, random_state=0)
    training, test = (
        _Part(matrix[part] if frame is None else frame.iloc[part], matrix[part], labels[part])
        for part in parts
    )
    return training, test


def _of_shape(shape: shapes.Shape) -> tuple[_Part, _Part]:
    values, frame, labels, *_ = shapes.draw(shape)
    if frame is not None:
        frame = frame.astype(dict.fromkeys(frame.columns[3:], "category"))
    return _split(values, labels, frame)


def _logitlab(data: tuple[_Part, _Part], _: float) -> Outcome:
    import logitlab as ll

    model = ll.fit(data[0].ours, data[0].labels)
    return Outcome(lambda: model.predict_proba(data[1].ours))


def _scikit_learn(data: tuple[_Part, _Part], _: float, solver: str) -> Outcome:
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    scaler = "passthrough" if scipy.sparse.issparse(data[0].matrix) else StandardScaler()
    search = LogisticRegressionCV(solver=solver, scoring="neg_log_loss")
    model = make_pipeline(scaler, search).fit(data[0].matrix, data[0].labels)
    return Outcome(lambda: model.predict_proba(data[1].matrix))


def _glmnet(data: tuple[_Part, _Part], _: float) -> Outcome:
    problem = lasso.Problem(data[0].matrix, data[0].labels, np.zeros(0), folds=5)
    ((coef,), (intercept,)), _, seconds = lasso.program(problem, 0, "glmnet")
    scores = data[1].matrix @ coef.T + intercept
    scores = np.column_stack([0 * scores, scores]) if len(coef) == 1 else scores
    return Outcome(lambda: scipy.special.softmax(scores, axis=1), seconds=seconds)


def _log_loss(data: tuple[_Part, _Part], outcome: Outcome) -> float:
    labels = data[1].labels
    own = outcome.result()[np.arange(len(labels)), labels]
    return float(-np.log(np.maximum(own, 1e-15)).mean())


def _row(load: Callable[[], Any], coefficients: int) -> Row:
    """Any peer qualifies, so the row's excess says whether logitlab's log loss is worse."""
    solvers = ["newton-cholesky"] * (coefficients < 1_000) + ["newton-cg", "lbfgs"]
    peers = {
        solver: Contender(functools.partial(_scikit_learn, solver=solver), "sklearn", False)
        for solver in solvers
    }
    peers["cv.glmnet"] = Contender(_glmnet, "Rscript", False, start_up=4)
    ours = Contender(_logitlab, "logitlab", False)
    return Row(load, {"logitlab": ours} | peers, _log_loss, target=5, slack=math.inf)


_SHAPES = [
    shape
    for shape in shapes.shapes(1)
    if shape.rows >= 150 and shape.classes <= 10 and shape.quirk not in ("weights", "rare events")
][:12]
ROWS = {
    f"default-{shape.seed[1]}": _row(
        functools.partial(_of_shape, shape), shape.terms * (shape.classes - 1)
    )
    for shape in _SHAPES
} | {"default-probe-small": _row(lambda: _split(*datasets.embeddings(2_858)), 76_800)}
