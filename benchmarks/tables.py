"""Rows that start from a data frame, and rows that choose lam."""

import functools
from typing import Any

import numpy as np

from benchmarks import datasets, ridge
from benchmarks.method import Contender, Outcome, Row
from benchmarks.shapes import one_hot

_NUMBERS = 2  # the frame's first columns; the others are categories
_LAMS = np.logspace(-2, 3, 10)


def flights() -> Row:
    """Encoding the frame is on everyone's clock."""

    def load() -> Any:
        frame, labels = datasets.flights()
        return frame, ridge.Problem(one_hot(frame, _NUMBERS), labels, 1)

    def ours(data: Any, _: float) -> Outcome:
        import logitlab as ll

        categories = data[0].columns[_NUMBERS:]
        model = ll.fit(data[0], data[1].labels, lam=1, standardize=False, categorical=categories)
        assert model.status == "converged"
        return Outcome((model.coef, model.intercept), model.passes)

    def encoding_first(data: Any, tolerance: float, peer: Contender) -> Outcome:
        return peer.run(data[1]._replace(values=one_hot(data[0], _NUMBERS)), tolerance)

    def glum(data: Any, tolerance: float) -> Outcome:
        frame = data[0].astype(dict.fromkeys(data[0].columns[_NUMBERS:], "category"))
        return ridge.glum(data[1]._replace(values=frame), tolerance)

    peers = list(ridge.row(datasets.flights, 1, 5, first="newton-cg").contenders.items())[1:]
    contenders = {
        name: peer._replace(run=functools.partial(encoding_first, peer=peer))
        for name, peer in peers
    }
    return Row(
        load,
        {
            "logitlab": Contender(ours, "logitlab", False),
            **contenders,
            "glum": Contender(glum, "glum"),
        },
        lambda data, outcome: ridge.objective(data[1], outcome),
        target=12,
    )


def tune() -> Row:
    """Ten values of lam on five folds, then a refit. Each side draws its own folds.

    The answer is the refit. It must be within 1e-6 of the minimum at the lam that it chose.
    """

    def ours(data: Any, _: float) -> Outcome:
        import logitlab as ll

        model = ll.fit(*data, lam=_LAMS, cv=5, standardize=False)
        return Outcome((model.coef, model.intercept, model.lam))

    def theirs(data: Any, tolerance: float, solver: str) -> Outcome:
        from sklearn.linear_model import LogisticRegressionCV

        options = {
            "scoring": "neg_log_loss",
            "solver": solver,
            "tol": tolerance,
            "max_iter": 10_000,
        }
        model = LogisticRegressionCV(Cs=1 / _LAMS[::-1], cv=5, **options).fit(*data)
        return Outcome((model.coef_, model.intercept_, 1 / np.ravel(model.C_)[0]))

    def excess(data: Any, outcome: Outcome) -> float:
        problem = ridge.Problem(*data, outcome.result[2])
        least = ridge.scikit_learn(problem, 1e-8, solver="newton-cholesky", package="sklearn")
        return ridge.objective(problem, outcome) / ridge.objective(problem, least)

    peers = {
        solver: Contender(functools.partial(theirs, solver=solver), "sklearn")
        for solver in ("newton-cholesky", "newton-cg")
    }
    return Row(
        datasets.digits_odd, {"logitlab": Contender(ours, "logitlab", False), **peers}, excess, 20
    )
