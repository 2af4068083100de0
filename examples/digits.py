"""All ten handwritten digits: each against the rest, and one multinomial model.

    python examples/digits.py MNIST_FOLDER [FOLDER_FOR_PICTURES]

The folder holds the gzipped IDX files of MNIST, by LeCun, Cortes and Burges. One way to get them is
torchvision.datasets.MNIST(".", download=True), which puts them in MNIST/raw.
"""

import sys
from pathlib import Path

import logitlab as ll

train, test = (
    [Path(sys.argv[1], f"{part}-{kind}-ubyte.gz") for kind in ("images-idx3", "labels-idx1")]
    for part in ("train", "t10k")
)
folder = Path(sys.argv[2] if len(sys.argv) > 2 else ".")

for multiclass in ("ovr", "multinomial"):
    model = ll.fit(*train, lam=1, standardize="shared", multiclass=multiclass)
    scores = model.evaluate(*test)
    print(f"{multiclass}: {scores.accuracy:.2%} of the test images are right")
ll.plot.weights(model).savefig(folder / "digits-weights.png", dpi=100)
ll.plot.confusion(scores).figure.savefig(folder / "digits-confusion.png", dpi=110)
ll.plot.mistakes(model, *test, count=12).savefig(folder / "digits-mistakes.png", dpi=100)
