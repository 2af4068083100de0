"""A full disk, a closed pipe, Ctrl-C, a read-only install and threads. No file is harmed."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import logitlab as ll
from oracles import simulate

resource = pytest.importorskip("resource")
COMMAND = [sys.executable, "-m", "logitlab"]
FIT = "fit rows.csv --target y --lam 0"
WRITERS = {
    "new.logit": f"{FIT} -o",
    "page.html": f"{FIT} --report",
    "scored.csv": "predict model.logit rows.csv -o",
    "scored.parquet": "predict model.logit rows.csv -o",
    "table.tex": "summary model.logit -o",
    "curve.png": "plot roc model.logit -o",
}


@pytest.fixture
def folder(tmp_path):
    values, labels = simulate(0, 20_000, 2)
    table = np.column_stack([values, labels])
    np.savetxt(tmp_path / "rows.csv", table, "%.4g", ",", header="a,b,y", comments="")
    ll.fit(tmp_path / "rows.csv", "y", lam=0).save(tmp_path / "model.logit")
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def little_room():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk(run, folder, name):
    (folder / name).write_text("last week's")
    before = contents(folder)
    done = run(*WRITERS[name].split(), name, status=2, preexec_fn=little_room)
    assert done.stderr.splitlines()[-1] == f"error: Cannot write {name}: File too large."
    assert contents(folder) == before


def test_a_full_disk_under_the_spill(run, folder):
    before, scratch = contents(folder), os.environ | {"TMPDIR": str(folder)}
    done = run(*FIT.split(), "--memory", "200kB", status=2, preexec_fn=little_room, env=scratch)
    assert "TMPDIR" in done.stderr
    assert contents(folder) == before


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
@pytest.mark.parametrize("command", [FIT, "predict model.logit rows.csv", "summary model.logit"])
def test_standard_output_is_full(folder, command):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [*COMMAND, *command.split()], cwd=folder, stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "No space left" in done.stderr


@pytest.mark.parametrize("command", [f"{FIT} -o new.logit", "predict model.logit rows.csv"])
def test_a_closed_pipe(folder, command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*COMMAND, *command.split()], cwd=folder, stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")
    assert (folder / "new.logit").exists() == ("-o" in command)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_while_writing(folder, sent):
    (folder / "scored.csv").write_text("last week's")
    before = contents(folder)
    os.mkfifo(folder / "pipe")
    arguments = [*COMMAND, "predict", "model.logit", "pipe", "-o", "scored.csv"]
    with (
        subprocess.Popen(arguments, cwd=folder, stderr=subprocess.PIPE) as process,
        open(folder / "pipe", "w"),  # it opens once the command has begun to read
    ):
        assert len(contents(folder)) == len(before) + 1
        process.send_signal(sent)
        assert (process.wait(), process.stderr.read()) == (128 + sent, b"")
    assert contents(folder) == before


@pytest.mark.parametrize("name", WRITERS)
def test_an_output_that_is_an_input_under_another_name(run, folder, name):
    os.link(folder / ("rows.csv" if "rows.csv" in WRITERS[name] else "model.logit"), folder / name)
    before = contents(folder)
    assert "also an input" in run(*WRITERS[name].split(), name, status=2).stderr
    assert contents(folder) == before


def test_a_read_only_install(folder):
    """Files stand where each cache's folder would go, which stops even the superuser."""
    package = folder / "install" / "logitlab"
    shutil.copytree(Path(ll.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for path in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (path / "__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(folder / "rows.csv"))
    code = (
        "import numpy as np, logitlab as ll\n"
        "print(ll.__file__, ll.fit(np.arange(210_000.0), np.arange(210_000) % 2, lam=1).status)"
    )
    before, settings = contents(folder), os.environ | nowhere | {"PYTHONPATH": str(package.parent)}
    done = subprocess.run(
        [sys.executable, "-c", code], env=settings, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == (f"{package / '__init__.py'} converged\n", "")
    assert contents(folder) == before


def test_every_kind_of_fit_from_several_threads_at_once(folder, kernels):
    values, labels = simulate(1, 600, 8, classes=3)
    jobs = [
        lambda: ll.fit(values, labels).coef,
        lambda: ll.fit(values, labels, lam=3, l1_ratio=1, degree=2).coef,
        lambda: ll.fit(scipy.sparse.csr_array(values), labels, lam=1).predict_proba(values),
        lambda: ll.path(values, labels > 0, count=10).coefs,
        lambda: ll.fit(folder / "rows.csv", "y ~ bs(a) + b", lam=0).summary().se,
        lambda: ll.fit(folder / "rows.csv", "y", lam=1, memory="1MB").coef,
    ]
    alone = [job() for job in jobs]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda job: job(), jobs * 3))
    for found, expected in zip(together, alone * 3, strict=True):
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-12)
