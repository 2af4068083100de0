"""Microchips that pass or fail two tests: degree 6, with and without a penalty.

    python examples/chips.py ex2data2.txt [FOLDER_FOR_PICTURES]

The file comes with exercise 2 of Andrew Ng's Machine Learning course.
"""

import sys
from pathlib import Path

from matplotlib import pyplot

import logitlab as ll

data = ll.File(sys.argv[1], names=["test 1", "test 2", "passed"])
folder = Path(sys.argv[2] if len(sys.argv) > 2 else ".")

figure, panels = pyplot.subplots(1, 2, figsize=(11, 4.7), layout="constrained")
for lam, panel in zip((0, 1), panels, strict=True):
    model = ll.fit(data, "passed", degree=6, lam=lam, standardize=False, cv=5)
    fitted, held_out = (model.scores[part].accuracy for part in ("train", "validation"))
    print(f"lam {lam}: {fitted:.1%} of fitted rows are right, and {held_out:.1%} of held-out ones")
    ll.plot.boundary(model, ax=panel).set_title(f"Degree 6, lam {lam}")
figure.savefig(folder / "chips.png", dpi=100)
