"""The benchmark's referee. Nothing here is about how long anything takes."""

import numpy as np
import pytest
from pytest import approx

import logitlab as ll
from benchmarks import datasets, ridge, shapes, sweep
from benchmarks.minimum import Objective
from oracles import minimum

pytestmark = pytest.mark.filterwarnings("ignore:.*far beyond the rest")  # as heavy tails are


def test_the_evaluator_agrees_with_the_oracle_for_logitlab_and_a_peer():
    for classes in (2, 3):
        problem = ridge.Problem(*datasets.gaussian(300, 4, classes), lam=2)
        least = minimum(problem.values, problem.labels, 2.0)
        peer = ridge.scikit_learn(problem, 1e-10, solver="newton-cg", package="sklearn")
        assert ridge.objective(problem, ridge.logitlab(problem, None)) == approx(least, rel=1e-10)
        assert ridge.objective(problem, peer) == approx(least, rel=1e-10)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_independent_minimum_is_reached_from_afar(classes):
    values, labels = datasets.gaussian(300, 6, classes)
    zeros = np.zeros((1 if classes == 2 else classes, 7))
    least = Objective(values, labels, None, 2.0, 0.0).least(zeros, 50)
    assert least == approx(minimum(values, labels, 2.0), rel=1e-9)
    model, lasso = (
        ll.fit(values, labels, lam=9, l1_ratio=1, standardize=False),
        Objective(values, labels, None, 0.0, 9.0),
    )
    coefs = np.column_stack([np.atleast_2d(model.coef), np.ravel(model.intercept)])
    assert lasso.least(zeros, 200) == approx(lasso(coefs), rel=1e-9)


def test_the_sweep_spans_its_ranges():
    problems = shapes.shapes(1)
    assert (problems[0].rows, problems[-1].rows) == (50, 2_000_000)
    for trait, ends in (("terms", (2, 200_000)), ("classes", (2, 100))):
        values = [getattr(problem, trait) for problem in problems]
        assert (min(values), max(values)) == ends


@pytest.mark.parametrize(
    "shape",
    [
        one
        for seed in (3, 4)
        for one in shapes.shapes(seed)
        if one.rows * one.terms * one.classes < 1e6
    ],
    ids=str,
)
def test_the_promise_holds_on_small_problems_of_other_sweeps(shape):
    assert sweep.share_of_promise(shape) <= 1


@pytest.mark.parametrize(("seed", "number", "most"), [(88, 24, 600), (41, 21, 2_500)])
def test_conjugate_gradients_give_up_shortcuts_that_fail(seed, number, most):
    """With the shortcuts kept, these take over three times as many passes."""
    assert sweep.logitlab(shapes.draw(shapes.shapes(seed)[number]), 0, False).passes < most
