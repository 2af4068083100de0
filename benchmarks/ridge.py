"""Ridge fits at one lam: the contenders, and the neutral evaluator that scores them all."""

import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.special import logsumexp

from benchmarks.method import Contender, Outcome, Row


class Problem(NamedTuple):
    values: Any
    labels: Any
    lam: float
    weights: Any = None
    ovr: bool = False

    @property
    def binary_parts(self) -> list[Any]:
        """The labels of each fit that is needed."""
        return [self.labels == k for k in np.unique(self.labels)] if self.ovr else [self.labels]


def objective(problem: Problem, outcome: Outcome) -> float:
    coef, intercept = np.atleast_2d(outcome.result[0]).astype(float), np.ravel(outcome.result[1])
    margins = problem.values @ coef.T + intercept
    if len(coef) == 1 or problem.ovr:
        signs = np.where(np.column_stack(problem.binary_parts), 1, -1)
        loss = np.logaddexp(0, -signs * margins).sum()
    else:
        loss = (logsumexp(margins, axis=1) - margins[np.arange(len(margins)), problem.labels]).sum()
    return float(loss + problem.lam / 2 * np.square(coef).sum())


def logitlab(problem: Problem, _: float | None) -> Outcome:
    import logitlab as ll

    multiclass = "ovr" if problem.ovr else "multinomial"
    model = ll.fit(
        problem.values, problem.labels, lam=problem.lam, standardize=False, multiclass=multiclass
    )
    assert model.status == "converged"
    return Outcome((model.coef, model.intercept), model.passes)


def estimator(problem: Problem, _: float | None) -> Outcome:
    import logitlab as ll

    model = ll.LogisticRegression(C=1 / problem.lam).fit(problem.values, problem.labels)
    return Outcome((model.coef_, model.intercept_), model.model_.passes)


def as_estimator(plain: Row, target: float, only: str = "") -> Row:
    """The same row through `ll.LogisticRegression`, against peers whose package is `only`."""
    peers = {name: one for name, one in plain.contenders.items() if only in ("", one.package)}
    ours = Contender(estimator, "logitlab", False)
    return plain._replace(contenders={"logitlab": ours} | peers | {"logitlab": ours}, target=target)


def compile_small_fits() -> None:
    """Put this process in the state that a few hundred small fits would leave it in."""
    from logitlab.kernels import compiled_whole, tiers

    tiers.solve_whole = compiled_whole.solve


def after_many_fits(plain: Row) -> Row:
    """The same row, with small fits compiled from its first call on."""
    run = plain.contenders["logitlab"].run

    def ours(problem: Any, tolerance: float) -> Outcome:
        if "logitlab.kernels.compiled_whole" not in sys.modules:
            compile_small_fits()
        return run(problem, tolerance)

    contenders = plain.contenders | {"logitlab": Contender(ours, "logitlab", False)}
    return plain._replace(contenders=contenders)


def _each_part(fit: Callable[..., Any]) -> Callable[..., Outcome]:
    def run(problem: Problem, tolerance: float, **options: Any) -> Outcome:
        fits = [fit(problem, labels, tolerance, **options) for labels in problem.binary_parts]
        return Outcome((np.vstack([coef for coef, _ in fits]), np.hstack([one for _, one in fits])))

    return run


@_each_part
def scikit_learn(problem: Problem, labels: Any, tolerance: float, solver: str, package: str) -> Any:
    estimator = __import__(f"{package}.linear_model").linear_model.LogisticRegression
    model = estimator(C=1 / problem.lam, solver=solver, tol=tolerance, max_iter=100_000)
    model.fit(problem.values, labels, problem.weights)
    return model.coef_, model.intercept_


@_each_part
def glum(problem: Problem, labels: Any, tolerance: float) -> Any:
    from glum import GeneralizedLinearRegressor

    total = len(labels) if problem.weights is None else problem.weights.sum()
    model = GeneralizedLinearRegressor(
        family="binomial", alpha=problem.lam / total, l1_ratio=0, gradient_tol=tolerance
    ).fit(problem.values, labels.astype(float), problem.weights)
    return model.coef_, model.intercept_


@_each_part
def liblinear(problem: Problem, labels: Any, tolerance: float, dual: bool) -> Any:
    from liblinear import liblinearutil

    # Only the primal solver can leave the intercept unpenalised. The dual gets a large constant.
    kind = "-s 7 -B 10" if dual else "-s 0 -B 1 -R"
    settings = f"{kind} -c {1 / problem.lam} -e {tolerance * (100 if dual else 1)} -q"
    model = liblinearutil.train(labels * 1.0, scipy.sparse.csr_matrix(problem.values), settings)
    return model.get_decfun(model.get_labels().index(1))


def _scikit_learn(solver: str, package: str = "sklearn") -> Contender:
    return Contender(functools.partial(scikit_learn, solver=solver, package=package), package)


COORDINATE_SOLVERS = ["newton-cd-gram", "newton-cd"]
_ANY_CLASSES = {
    "newton-cholesky": _scikit_learn("newton-cholesky"),
    "newton-cg": _scikit_learn("newton-cg"),
    "intelex-lbfgs": _scikit_learn("lbfgs", "sklearnex"),
    "intelex-newton-cg": _scikit_learn("newton-cg", "sklearnex"),
    "lbfgs": _scikit_learn("lbfgs"),
    "sag": _scikit_learn("sag"),
} | {solver: _scikit_learn(solver) for solver in COORDINATE_SOLVERS}
_TWO_CLASSES = {
    "glum": Contender(glum, "glum"),
    "liblinear": Contender(functools.partial(liblinear, dual=False), "liblinear"),
    "liblinear-dual": Contender(functools.partial(liblinear, dual=True), "liblinear"),
}


def peers(binary: bool, first: str, square_fits: bool) -> dict[str, Contender]:
    """`first` is the peer to try first: the sooner a fast one is found, the sooner others stop."""
    found = _ANY_CLASSES | (_TWO_CLASSES if binary else {})
    squares = (
        () if square_fits else ("newton-cholesky", "newton-cd-gram", "glum")
    )  # they build terms x terms
    return {name: found[name] for name in (first, *found) if name not in squares}


def row(
    data: Callable[[], tuple[Any, Any]],
    lam: float,
    target: float,
    *,
    kind: str = "binary",
    first: str = "newton-cholesky",
    square_fits: bool = True,
) -> Row:
    return Row(
        load=lambda: Problem(*data(), lam, ovr=kind == "ovr"),
        contenders={"logitlab": Contender(logitlab, "logitlab", False)}
        | peers(kind != "multinomial", first, square_fits),
        badness=objective,
        target=target,
    )
