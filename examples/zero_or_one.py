"""Handwritten 0 against 1: fit on one part, choose lam on another, and test once on a third.

    python examples/zero_or_one.py MNIST_FOLDER [FOLDER_FOR_PICTURES]

The folder holds the gzipped IDX files of MNIST, by LeCun, Cortes and Burges. One way to get them is
torchvision.datasets.MNIST(".", download=True), which puts them in MNIST/raw.
"""

import sys
from pathlib import Path

import logitlab as ll

images = Path(sys.argv[1], "train-images-idx3-ubyte.gz")
labels = Path(sys.argv[1], "train-labels-idx1-ubyte.gz")
folder = Path(sys.argv[2] if len(sys.argv) > 2 else ".")

model = ll.fit(images, labels, classes=[0, 1], split=(0.7, 0.15, 0.15))
print(model)
for part, scores in model.scores.items():
    print(f"{part}: {scores.accuracy:.2%} of {scores.rows:,} are right")
ll.plot.validation(model).figure.savefig(folder / "zero-or-one.png", dpi=130)
