"""Unpenalised fits with their standard errors, and Firth's fit."""

import functools
from typing import Any

import numpy as np
from scipy.special import expit

from benchmarks import datasets
from benchmarks.method import Contender, Outcome, Row


def _design(values: Any) -> Any:
    return np.column_stack([np.ones(len(values)), values])


def _badness(data: Any, outcome: Outcome, firth: bool) -> Any:
    """The criterion; and, within the same slack, errors that are right to 4 digits."""
    (values, labels), (coef, errors) = data, outcome.result
    design = _design(values)
    margins = design @ coef
    information = (design.T * (expit(margins) * expit(-margins))) @ design
    loss = np.logaddexp(0, margins).sum() - labels @ margins
    right = np.sqrt(np.linalg.inv(information).diagonal())
    off = np.abs(errors / right - 1).max()
    return np.array([loss - firth * np.linalg.slogdet(information)[1] / 2, 1 + (off > 1e-4)])


def _ours(data: Any, _: float, firth: bool) -> Outcome:
    import logitlab as ll

    model = ll.fit(*data, lam=0, firth=firth)
    assert model.status == "converged"
    summary = model.summary(interval="wald")
    return Outcome((summary.coef, summary.se), model.passes)


def _statsmodels(data: Any, tolerance: float) -> Outcome:
    from statsmodels.api import Logit

    found = Logit(data[1], _design(data[0]), check_rank=False).fit(disp=0, tol=10 * tolerance)
    return Outcome((found.params, found.bse))


def _glum(data: Any, tolerance: float) -> Outcome:
    from glum import GeneralizedLinearRegressor

    options = {"family": "binomial", "gradient_tol": tolerance, "robust": False}
    model = GeneralizedLinearRegressor(**options).fit(data[0], data[1] * 1.0)
    errors = model.std_errors(data[0], data[1] * 1.0, dispersion=1.0)
    return Outcome((np.append(model.intercept_, model.coef_), errors))


def _firthmodels(data: Any, tolerance: float, backend: str) -> Outcome:
    from firthmodels import FirthLogisticRegression

    model = FirthLogisticRegression(backend, gtol=100 * tolerance, xtol=100 * tolerance).fit(*data)
    coef = np.append(model.intercept_, model.coef_)
    return Outcome((coef, np.roll(model.bse_, 1)))


def row(rows: int, columns: int, firth: bool, target: float) -> Row:
    peers = {
        "glum": Contender(_glum, "glum"),
        "statsmodels": Contender(_statsmodels, "statsmodels"),
    }
    if firth:
        peers = {
            f"firthmodels-{name}": Contender(
                functools.partial(_firthmodels, backend=name), "firthmodels"
            )
            for name in ("numba", "numpy")
        }
    ours = Contender(functools.partial(_ours, firth=firth), "logitlab", False)

    def badness(data: Any, outcome: Outcome) -> Any:
        # firthmodels takes its errors from another matrix, so only its estimates are judged.
        return _badness(data, outcome, firth)[: 1 if firth else 2]

    return Row(
        functools.partial(datasets.gaussian, rows, columns),
        {"logitlab": ours} | peers,
        badness,
        target,
    )
