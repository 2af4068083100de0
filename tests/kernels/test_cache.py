"""Compiled kernels are kept on disk, and never outlive their source."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from pytest import approx

import logitlab as ll

CODE = """
import numpy as np
from logitlab.kernels import losses
from logitlab.losses import Binomial, Response
loss = Binomial(compiled=True)
rows = Response(loss.encode(np.zeros(8, int)), np.ones(8), None)
value = loss.evaluate(np.zeros((1, 8)), rows)[0]
kernels = [one for one in vars(losses).values() if hasattr(one, "stats")]
print(value, sum(sum(one.stats.cache_hits.values()) for one in kernels))
"""


def test_the_cache_follows_every_kernel_file_and_survives_damage(tmp_path):
    package = tmp_path / "logitlab"
    shutil.copytree(Path(ll.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))

    def loss_and_hits():
        settings = os.environ | {
            "PYTHONPATH": str(tmp_path),
            "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
        }
        printed = subprocess.check_output([sys.executable, "-c", CODE], env=settings, text=True)
        return tuple(map(float, printed.split()))

    assert loss_and_hits() == approx((5.545177, 0))
    assert loss_and_hits() == approx((5.545177, 1))
    formulas = package / "kernels" / "formulas.py"
    formulas.write_text(formulas.read_text().replace("return loss,", "return loss + loss,"))
    assert loss_and_hits() == approx((11.090355, 0))
    for pattern, content in (("*.nbi", b""), ("*.nbc", b"damaged")):
        for path in (tmp_path / "cache").rglob(pattern):
            path.write_bytes(content)
        assert loss_and_hits() == approx((11.090355, 0))
    assert loss_and_hits() == approx((11.090355, 1))
