"""The wait for compiling: a first fit with an empty cache, less the same fit with a full one."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from typing import Any

import numpy as np
import scipy.sparse

from benchmarks import datasets


def _sparse() -> tuple[Any, Any]:
    generator = np.random.default_rng(0)
    values = scipy.sparse.random(20_000, 5_000, 0.01, "csr", random_state=generator)
    return values, values @ generator.normal(size=5_000) + generator.logistic(size=20_000) > 0


FITS: dict[str, tuple[Any, dict[str, Any]]] = {
    "dense": (lambda: datasets.gaussian(50_000, 50), {"lam": 1}),
    "multinomial": (lambda: datasets.gaussian(50_000, 50, 5), {"lam": 1}),
    "sparse": (_sparse, {"lam": 1, "standardize": False}),
    "sparse lasso": (_sparse, {"lam": 1, "l1_ratio": 1, "standardize": False}),
    "300 x 20 tuned lasso": (lambda: datasets.gaussian(300, 20), {"l1_ratio": 1}),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.first_fit", description=__doc__)
    parser.add_argument("--once", choices=FITS, help="time one fit in this process")
    if name := parser.parse_args().once:
        import logitlab as ll

        data, options = FITS[name][0](), FITS[name][1]
        started = time.perf_counter()
        ll.fit(*data, **options)
        print(time.perf_counter() - started)
        return
    print("| Fit | Empty cache | Full cache | Wait |\n|---|--:|--:|--:|")
    for name in FITS:
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-m", "benchmarks.first_fit", "--once", name]
            settings = os.environ | {"NUMBA_CACHE_DIR": cache}
            empty, full = (float(subprocess.check_output(command, env=settings)) for _ in range(2))
        print(f"| {name} | {empty:.2f} s | {full:.2f} s | {max(0, empty - full):.1f} s |")


if __name__ == "__main__":
    main()
