"""Rows that time an interface: prediction, and whole processes."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.method import Contender, Outcome, Row

SCRIPTS = Path(__file__).parent / "scripts"


def prediction(rows: int, columns: int, classes: int = 2) -> Row:
    def load() -> Any:
        from sklearn.linear_model import LogisticRegression

        import logitlab as ll

        values, labels = datasets.gaussian(max(rows, 2_000), columns, classes)
        sample = values[:2_000], labels[:2_000]
        ours = ll.fit(*sample, lam=1, standardize=False)
        theirs = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(*sample)
        return values[:rows], ours, theirs

    def contender(position: int, package: str) -> Contender:
        return Contender(
            lambda data, _: Outcome(data[position].predict_proba(data[0])), package, False
        )

    def disagreement(data: Any, outcome: Outcome) -> float:
        return float(1 + abs(outcome.result - data[2].predict_proba(data[0])).max())

    contenders = {"logitlab": contender(1, "logitlab"), "scikit-learn": contender(2, "sklearn")}
    return Row(load, contenders, disagreement, target=1, slack=1e-3)


def processes(path: Any, arguments: list[str], script: list[str], target: float) -> Row:
    """From a file to a saved model, as a whole process. `path` gives the file."""

    def contender(command: list[str], package: str) -> Contender:
        def run(file: Path, _: float | None) -> Outcome:
            with tempfile.TemporaryDirectory() as folder:
                whole = [sys.executable, *command, str(file), "-o", f"{folder}/model"]
                subprocess.run(whole, check=True, capture_output=True)
            return Outcome(None)

        return Contender(run, package, False)

    contenders = {
        "logitlab": contender(["-m", "logitlab", "fit", *arguments], "logitlab"),
        "script": contender([str(SCRIPTS / script[0]), *script[1:]], "pandas"),
    }
    return Row(path, contenders, lambda *_: 1.0, target)


def in_r(script: str, **arrays: Any) -> Any:
    """The numbers that one of the R scripts writes, given these arrays."""
    with tempfile.TemporaryDirectory() as folder:
        for name, array in arrays.items():
            (array.T * 1.0).tofile(Path(folder, name))
        one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # bam has threads of its own.
        subprocess.run(["Rscript", SCRIPTS / script], cwd=folder, env=one_thread, check=True)
        return np.fromfile(Path(folder, "found"))
