"""Small problems are solved whole, compiled or not, and never wait for the compiler."""

import os
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

import logitlab as ll
from logitlab.kernels import compiled_whole, compiler, tiers, whole
from logitlab.solvers import loop, path, small
from oracles import simulate


def refuse(*_, **__):
    raise AssertionError("the general solver was called")


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("lam", "ratio"), [(0, 0), (2, 0), (2, 0.3), (2, 1), (15, 1)])
@pytest.mark.parametrize("groups", [None, [0, 1, 2, 0, 1, 2, 3, 3, 3, 4, 5, 5]])
def test_it_agrees_with_the_general_solver(classes, lam, ratio, groups, whole_solver, monkeypatch):
    values, labels = simulate(1, 300, 12, classes)
    random = np.random.default_rng(0)
    offset = random.normal(size=300) if classes == 2 else None
    options = {"lam": lam, "l1_ratio": ratio, "weights": random.integers(0, 4, 300)}
    options["groups"] = groups if ratio else None
    with monkeypatch.context() as patch:
        patch.setattr(loop.Descent, "proven", refuse)
        model = ll.fit(values, labels, offset=offset, **options)
    monkeypatch.setattr(small, "_MOST_MARGINS", 0)
    general = ll.fit(values, labels, offset=offset, **options)
    assert model.status == "converged"
    assert model.coef == approx(general.coef, abs=1e-7)
    assert np.array_equal(model.coef == 0, general.coef == 0)


@pytest.mark.parametrize(("columns", "ratio"), [(10, 0), (10, 1), (200, 1)])
def test_tuning_chooses_what_the_general_solver_would(columns, ratio, whole_solver, monkeypatch):
    values, labels = simulate(2, 120, 10)
    values = np.column_stack([values, np.random.default_rng(0).normal(size=(120, columns - 10))])
    with monkeypatch.context() as patch:
        patch.setattr(path._Walk, "_by_steps", refuse)
        model = ll.fit(values, labels, l1_ratio=ratio)
    monkeypatch.setattr(small, "_MOST_MARGINS", 0)
    assert model.lam == approx(ll.fit(values, labels, l1_ratio=ratio).lam, rel=0.02)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("ratio", [0, 0.5, 1])
def test_the_gap_bounds_the_distance_to_the_minimum(classes, ratio, monkeypatch):
    """The proof is tried away from the minimum too, where a wrong bound would show."""
    bounds, exact = [], whole.duality_gap

    def recorded(*arguments):
        bounds.append((arguments[-1], exact(*arguments)))
        return bounds[-1][1] if len(bounds) > 7 else np.inf

    monkeypatch.setattr(small, "_MOST_MARGINS", 10_000)
    monkeypatch.setattr(whole, "duality_gap", recorded)
    monkeypatch.setattr(whole, "SAFE_SHRINKAGE", np.inf)
    monkeypatch.setattr("logitlab.solvers.single.POLISHED", 1.0)
    ll.fit(*simulate(3, 200, 6, classes), lam=2, l1_ratio=ratio)
    values, gaps = np.array(bounds).T
    distances = values - values.min()
    assert (distances <= gaps + 1e-12).all()
    assert ((distances > 1e-8) & (gaps < 1e-2 * values)).any()


@pytest.mark.parametrize(("is_cached", "seconds"), [(False, 1.0), (False, 2.0), (True, 1.0)])
def test_it_is_compiled_only_once_that_has_paid_for_itself(is_cached, seconds, monkeypatch):
    runner = tiers._WholeSolve()
    runner._seconds = seconds
    monkeypatch.setattr(small, "_MOST_MARGINS", 10_000)
    monkeypatch.setattr(tiers, "solve_whole", runner)
    monkeypatch.setattr(compiler, "is_ready", lambda _: is_cached)
    assert ll.fit(*simulate(4, 50, 3), lam=1).status == "converged"
    assert (runner.form is compiled_whole.solve) == (is_cached or seconds > 1.5)


def test_a_small_tuned_lasso_compiles_nothing(tmp_path):
    code = """
import numpy as np, logitlab as ll
values = np.random.default_rng(0).normal(size=(300, 20))
ll.fit(values, values[:, :3].sum(axis=1) + values[::-1, 0] > 0, l1_ratio=1)
"""
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], env=settings, check=True)
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("groups", [None, np.arange(12) // 3])
def test_a_path_gives_the_fits_of_its_lams(classes, groups, whole_solver, monkeypatch):
    values, labels = simulate(5, 150, 12, classes)
    with monkeypatch.context() as patch:
        patch.setattr(path._Walk, "_by_steps", refuse)
        found = ll.path(values, labels, count=40, lowest=0.02, groups=groups)
    monkeypatch.setattr(small, "_MOST_MARGINS", 0)
    for at in (3, 17, 39):
        alone = ll.fit(values, labels, lam=found.lams[at], l1_ratio=1, groups=groups)
        assert found.coefs[at] == approx(alone.coef, abs=1e-5)
