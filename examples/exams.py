"""Admission from two exam scores: a straight boundary, and gradient descent against the default.

    python examples/exams.py ex2data1.txt [FOLDER_FOR_PICTURES]

The file comes with exercise 2 of Andrew Ng's Machine Learning course.
"""

import sys
from pathlib import Path

import logitlab as ll

data = ll.File(sys.argv[1], names=["exam 1", "exam 2", "admitted"])
folder = Path(sys.argv[2] if len(sys.argv) > 2 else ".")

model = ll.fit(data, "admitted", lam=0)
print(model.summary())
print(
    f"Scores of 45 and 85 are admitted with probability {model.predict_proba([45, 85])[0, 1]:.3f}"
)
ll.plot.boundary(model).figure.savefig(folder / "exams-boundary.png", dpi=130)

fits = {"default": model}
for rate in (0.1, 1):
    fits[f"gd, rate {rate}"] = ll.fit(data, "admitted", lam=0, method="gd", rate=rate, steps=400)
ll.plot.loss(fits).figure.savefig(folder / "exams-loss.png", dpi=130)
