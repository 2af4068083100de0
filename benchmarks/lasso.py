"""Lasso fits and paths. glmnet and adelie run as programs of their own, and time themselves."""

import functools
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.special import logsumexp

from benchmarks.interfaces import SCRIPTS
from benchmarks.method import Contender, Outcome, Row
from benchmarks.ridge import COORDINATE_SOLVERS

# adelie needs NumPy 1, so it lives in an environment of its own.
_PROGRAMS = {
    "glmnet": ["Rscript", str(SCRIPTS / "glmnet.R")],
    "adelie": [os.environ.get("ADELIE_PYTHON", "adelie-python"), str(SCRIPTS / "with_adelie.py")],
}


class Problem(NamedTuple):
    """Its columns are standardised beforehand, if at all, so that every peer gets the same one."""

    values: Any
    labels: Any
    lams: Any
    weights: Any = None
    folds: int = 0


def objectives(problem: Problem, outcome: Outcome) -> Any:
    found, rows = [], np.arange(len(problem.labels))
    for lam, coef, intercept in zip(problem.lams, *outcome.result, strict=True):
        scores = problem.values @ np.atleast_2d(coef).T + intercept
        scores = np.column_stack([0 * scores, scores]) if scores.shape[1] == 1 else scores
        loss = (logsumexp(scores, axis=1) - scores[rows, problem.labels]).sum()
        found.append(loss + lam * np.abs(coef).sum())
    return np.array(found)


def logitlab(problem: Problem, _: float) -> Outcome:
    import logitlab as ll

    values, labels, lams, _, folds = problem
    if len(lams) == 1:
        model = ll.fit(values, labels, lam=lams[0], l1_ratio=1, standardize=False)
        assert model.status == "converged"
        return Outcome(([model.coef], [model.intercept]), model.passes)
    path = ll.path(values, labels, lams=lams, standardize=False, cv=folds or None)
    assert set(path.statuses) == {"converged"}
    return Outcome((path.coefs, path.intercepts), path.passes)


def program(problem: Problem, tolerance: float, name: str) -> Outcome:
    values, labels, lams, weights, folds = problem
    weights = np.ones(len(labels)) if weights is None else weights
    outputs = 1 if labels.max() == 1 else labels.max() + 1
    with tempfile.TemporaryDirectory() as folder:
        arrays = {"labels": labels, "weights": weights, "lams": lams / weights.sum()}
        if scipy.sparse.issparse(values):
            columns = values.tocsc()
            arrays |= {"values": columns.data, "rows": columns.indices, "starts": columns.indptr}
        else:
            arrays["values"] = values.T
        for file, array in arrays.items():
            np.asarray(array, float).tofile(Path(folder, file))
        arguments = [*_PROGRAMS[name], str(tolerance), str(folds), str(values.shape[1])]
        subprocess.run(arguments, cwd=folder, check=True, capture_output=True)
        seconds, *_ = found = np.fromfile(Path(folder, "found"))
    coefs = found[1:].reshape(-1, outputs, values.shape[1] + 1)
    coefs = coefs[np.minimum(np.arange(len(lams) or 1), len(coefs) - 1)]  # if it gave up early
    return Outcome((coefs[:, :, 1:], coefs[:, :, 0]), seconds=seconds)


def liblinear(problem: Problem, tolerance: float) -> Outcome:
    from liblinear import liblinearutil

    rows = liblinearutil.problem(problem.labels * 1.0, scipy.sparse.csr_matrix(problem.values))
    fits = []
    for lam in problem.lams:
        model = liblinearutil.train(rows, f"-s 6 -B 1 -R -c {1 / lam} -e {tolerance} -q")
        fits.append(model.get_decfun(model.get_labels().index(1)))
    return Outcome(tuple(zip(*fits, strict=True)))


def scikit_learn(problem: Problem, tolerance: float, solver: str) -> Outcome:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(
        l1_ratio=1, solver=solver, tol=tolerance, max_iter=100_000, warm_start=True
    )
    fits = []
    for lam in problem.lams:
        model.set_params(C=1 / lam).fit(problem.values, problem.labels, problem.weights)
        fits.append((model.coef_.copy(), model.intercept_.copy()))
    return Outcome(tuple(zip(*fits, strict=True)))


_OURS = {"logitlab": Contender(logitlab, "logitlab", False)}
_PATH_PEERS = {
    name: Contender(functools.partial(program, name=name), command[0], start_up=4)
    for name, command in _PROGRAMS.items()
}
_OTHER_PEERS = {"liblinear": Contender(liblinear, "liblinear")} | {
    solver: Contender(functools.partial(scikit_learn, solver=solver), "sklearn")
    for solver in (*COORDINATE_SOLVERS, "saga")
}


def peers(binary: bool, square_fits: bool) -> dict[str, Contender]:
    """For one lam."""
    names = [
        "glmnet",
        *["liblinear", "adelie"] * binary,
        *COORDINATE_SOLVERS[not square_fits :],
        "saga",
    ]
    return {name: (_PATH_PEERS | _OTHER_PEERS)[name] for name in names}


def standardised(data: Callable[[], tuple[Any, Any]], lowest: float, folds: int = 0) -> Problem:
    """With 100 values, from the least that zeroes everything down to `lowest` times that."""
    values, labels = data()
    deviation = values.std(axis=0)
    values = (values - values.mean(axis=0)) / np.where(deviation > 0, deviation, 1)
    largest = np.abs(values.T @ np.eye(labels.max() + 1)[labels]).max()
    return Problem(values, labels, largest * np.geomspace(1, lowest, 100), folds=folds)


def path(data: Callable[[], tuple[Any, Any]], lowest: float, target: float, folds: int = 0) -> Row:
    contenders = _OURS | _PATH_PEERS | ({} if folds else _OTHER_PEERS)
    return Row(lambda: standardised(data, lowest, folds), contenders, objectives, target, 1e-4)


def single(data: Callable[[], tuple[Any, Any]], lam: float, target: float) -> Row:
    contenders = _OURS | _OTHER_PEERS | _PATH_PEERS
    return Row(lambda: Problem(*data(), np.array([lam])), contenders, objectives, target)
