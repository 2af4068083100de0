"""The scripts in examples: on the public data for their answers, and on stand-ins without it."""

import gzip
import runpy
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot
from sklearn.datasets import load_digits

from oracles import simulate

EXAMPLES = Path(__file__).parents[2] / "examples"
pytestmark = pytest.mark.filterwarnings("ignore::logitlab.FitWarning")
SCRIPTS = {
    "exams": ("ex2data1.txt", 2, "probability 0.776"),
    "chips": ("ex2data2.txt", 1, "lam 1: 83.1% of fitted rows"),
    "ring": ("ring.csv", 1, "degree 6, lam 0: separated, 100.0% fitted"),
    "zero_or_one": ("mnist", 1, "test: 99."),
    "digits": ("mnist", 3, "multinomial: 92.5"),
}


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    def run(name, folder):
        source, pictures, _ = SCRIPTS[name]
        monkeypatch.setattr(sys, "argv", [name, str(folder / source), str(tmp_path)])
        runpy.run_path(str(EXAMPLES / f"{name}.py"))
        pyplot.close("all")
        assert len(list(tmp_path.glob("*.png"))) == pictures
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("name", SCRIPTS)
def test_on_the_public_data(name, example, data):
    assert SCRIPTS[name][2] in example(name, data)


@pytest.mark.parametrize("name", SCRIPTS)
def test_on_stand_ins(name, example, tmp_path):
    for file in ("ex2data1.txt", "ex2data2.txt"):
        np.savetxt(tmp_path / file, np.column_stack(simulate(0, 400, 2)), "%g", ",")
    images, digits = load_digits(return_X_y=True)
    (tmp_path / "mnist").mkdir()
    for kind, array in (("images-idx3", images.reshape(-1, 8, 8)), ("labels-idx1", digits)):
        header = struct.pack(f">2xBB{array.ndim}I", 8, array.ndim, *array.shape)
        for part in ("train", "t10k"):
            content = gzip.compress(header + array.astype(np.uint8).tobytes())
            (tmp_path / "mnist" / f"{part}-{kind}-ubyte.gz").write_bytes(content)
    assert SCRIPTS[name][2].split()[0] in example(name, tmp_path)
