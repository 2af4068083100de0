"""The benchmark's referee. Nothing here is about how long anything takes."""

from pytest import approx

from benchmarks import datasets, ridge
from oracles import minimum


def test_the_evaluator_agrees_with_the_oracle_for_logitlab_and_a_peer():
    for classes in (2, 3):
        problem = ridge.Problem(*datasets.gaussian(300, 4, classes), lam=2)
        least = minimum(problem.values, problem.labels, 2.0)
        peer = ridge.scikit_learn(problem, 1e-10, solver="newton-cg", package="sklearn")
        assert ridge.objective(problem, ridge.logitlab(problem, None)) == approx(least, rel=1e-10)
        assert ridge.objective(problem, peer) == approx(least, rel=1e-10)
