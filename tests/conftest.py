import os
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

from logitlab import cli
from logitlab.kernels import whole

os.environ["MPLBACKEND"] = "agg"

DATA = Path(os.environ.get("LOGITLAB_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip(f"the public data sets are not in {DATA}; set LOGITLAB_DATA")
    return DATA.resolve()


@pytest.fixture(autouse=True)
def small_fits_in_plain_numpy(monkeypatch):
    """Left to itself, the form of the whole solve would depend on which tests ran before."""
    monkeypatch.setattr("logitlab.kernels.tiers.solve_whole", whole.solve)


@pytest.fixture
def kernels(monkeypatch):
    """Send even small data through the compiled kernels, in several batches."""
    monkeypatch.setattr("logitlab.design.dense.KERNEL_ENTRIES", 0)
    monkeypatch.setattr("logitlab.design.sparse.KERNEL_ENTRIES", 0)
    monkeypatch.setattr("logitlab.design.threaded._SMALLEST_BATCH", 500)


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """The command line, in a scratch folder.

    A new process takes a second, so there is one only for `subprocess.run`'s own options.
    """

    def here(words):
        capfd.readouterr()
        with monkeypatch.context() as patch, warnings.catch_warnings(action="default"):
            patch.chdir(tmp_path)
            patch.setattr("signal.signal", lambda *_: None)
            patch.setattr("sys.argv", ["logitlab", *words])
            with pytest.raises(SystemExit) as ended:
                cli.main()
        return subprocess.CompletedProcess(words, ended.value.code or 0, *capfd.readouterr())

    def command(*arguments, status=0, **options):
        words = list(map(str, arguments))
        if options:
            options |= {"cwd": tmp_path, "capture_output": True, "text": True}
        done = (
            subprocess.run([sys.executable, "-m", "logitlab", *words], **options)
            if options
            else here(words)
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return command


@pytest.fixture
def command(run, tmp_path, monkeypatch):
    """The same from one line, with the test in that folder too. It gives what was printed."""
    monkeypatch.chdir(tmp_path)

    def printed(line, status=0):
        done = run(*line.split(), status=status)
        return done.stderr if status == 2 else done.stdout

    return printed


@pytest.fixture
def write(tmp_path):
    def to_file(content, name="data.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return to_file


@pytest.fixture(autouse=True)
def no_figure_outlives_its_test():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
