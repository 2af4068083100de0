"""How logitlab behaves as a guest in a process: imports, threads, forks and Ctrl-C."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import logitlab as ll
from logitlab import progress, threads
from oracles import simulate

LARGE = simulate(0, 60_000, 50)


def python(code, **variables):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)} | variables
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def large_coef(_=None):
    return ll.fit(*LARGE, lam=1).coef


def test_a_small_fit_imports_nothing_heavy(tmp_path):
    (tmp_path / "d.csv").write_text("x,y\n1,0\n2,1\n3,0\n4,1\n")
    code = f"""
import sys
import logitlab.cli, logitlab as ll
ll.fit({str(tmp_path / "d.csv")!r}, "y", lam=1, degree=2).predict([[1]])
heavy = {{"numba", "sklearn", "pandas", "matplotlib", "scipy.sparse"}}
print(sorted(heavy & set(sys.modules)))
"""
    assert python(code) == "[]"


@pytest.mark.parametrize("name", ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"])
def test_thread_limit_variables(name):
    code = "from logitlab import threads; print(threads.allowed_threads())"
    assert python(code, **{name: "1"}) == "1"


def test_one_thread_gives_the_same_bits():
    expected, before, seen = large_coef(), threading.active_count(), set()
    with threadpool_limits(1), progress.listening(lambda _: seen.add(threading.active_count())):
        assert np.array_equal(large_coef(), expected)
    assert seen == {before}


def test_fits_from_several_threads_restore_the_blas_limit():
    expected, before = large_coef(), threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        assert all(
            np.allclose(coef, expected, rtol=1e-9) for coef in pool.map(large_coef, range(6))
        )
    assert threadpool_info() == before


def test_inside_joblib_workers():
    expected = large_coef()
    models = joblib.Parallel(2)(joblib.delayed(ll.fit)(*LARGE, lam=1) for _ in range(2))
    assert all(np.array_equal(model.coef, expected) for model in models)


def test_after_a_fork(tmp_path):
    np.savetxt(tmp_path / "d.csv", np.column_stack(LARGE)[:5000], delimiter=",")
    code = f"""
import multiprocessing, logitlab as ll, oracles
def work(_):
    large = ll.fit(*oracles.simulate(0, 60_000, 50), lam=1)
    return [*large.coef, *ll.fit({str(tmp_path / "d.csv")!r}, "last", lam=1).coef]
first = work(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(work, range(2)) == [first, first])
"""
    assert python(code) == "True"


def test_ctrl_c_abandons_the_remaining_tasks():
    started, before = [], (threading.active_count(), threadpool_info())

    def task(number):
        started.append(number)
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        threading.Event().wait(0.01)
        return 1

    with pytest.raises(KeyboardInterrupt), threads.parallel():
        threads.ordered_sum(task, range(1_000))
    assert len(started) < 500
    assert (threading.active_count(), threadpool_info()) == before
