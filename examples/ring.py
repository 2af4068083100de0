"""A blob inside a ring: too simple, about right, overfitted, and cured by a penalty.

    python examples/ring.py ring.csv [FOLDER_FOR_PICTURES]

The file has two columns of coordinates and a label, y. If it does not exist, it is generated,
after a recipe of Donald Kinghorn's.
"""

import sys
from pathlib import Path

import numpy as np

import logitlab as ll

data = Path(sys.argv[1])
folder = Path(sys.argv[2] if len(sys.argv) > 2 else ".")
if not data.exists():
    random, inside = np.random.default_rng(1), np.arange(200) >= 100
    radius = np.where(inside, random.normal(0, 1.4, 200), random.normal(3, 0.5, 200))
    angle = random.uniform(0, 2 * np.pi, 200)
    rows = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), inside])
    np.savetxt(data, rows, "%.6g", ",", header="f1,f2,y", comments="")

for degree, lam in [(2, 0), (6, 0), (6, 1)]:
    model = ll.fit(data, "y", degree=degree, lam=lam, cv=5)
    fitted, held_out = (model.scores[part].accuracy for part in ("train", "validation"))
    print(
        f"degree {degree}, lam {lam}: {model.status}, {fitted:.1%} fitted, {held_out:.1%} held out"
    )
grid = ll.plot.boundaries(data, "y", degree=[1, 2, 6], lam=[0, 1], cv=5)
grid.savefig(folder / "ring.png", dpi=110)
