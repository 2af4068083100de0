"""`logitlab demo`."""

import time
from typing import Annotated

import numpy as np

from logitlab.api.fitting import fit
from logitlab.arrays import Array
from logitlab.cli import arguments
from logitlab.cli.arguments import flag


def ring(rows: int, seed: int) -> tuple[dict[str, Array], Array]:
    """A blob inside a noisy ring."""
    generator = np.random.default_rng(seed)
    inside = np.arange(rows) % 2 == 0
    angle = generator.uniform(0, 2 * np.pi, rows)
    radius = np.where(inside, generator.normal(0, 1.2, rows), generator.normal(3, 0.6, rows))
    points = {"x": radius * np.cos(angle), "y": radius * np.sin(angle)}
    return points, np.where(inside, "blob", "ring")


def demo(
    report: Annotated[
        str, flag("PAGE.html", "Where to write the first example's report.")
    ] = "logitlab-demo.html",
) -> None:
    """Fit and score two examples, and write a report. Nothing is downloaded."""
    arguments.check_output(report)
    print("1. A blob inside a ring: 400 points to fit, and 400 new ones to score\n")
    training, new = ring(400, seed=0), ring(400, seed=1)
    line, curve = (fit(*training, degree=degree) for degree in (1, [1, 2, 3, 4]))
    print(f"A straight line gets {line.evaluate(*new).accuracy:.1%} of the new points right.")
    print(
        f"With the degree chosen by validation, a curve gets {curve.evaluate(*new).accuracy:.1%}:"
        f"\n\n{curve.summary()}"
    )

    from sklearn.datasets import load_digits

    images, digits = load_digits(return_X_y=True)
    held_out = np.arange(len(digits)) % 4 == 0
    print(
        f"\n2. Handwritten digits from scikit-learn: {np.sum(~held_out):,} images to fit, "
        f"and {np.sum(held_out):,} others to score\n"
    )
    started = time.perf_counter()
    model = fit(images[~held_out], digits[~held_out], standardize="shared")
    print(f"{model}\nThe fit took {time.perf_counter() - started:.2f} s.\n")
    print(model.evaluate(images[held_out], digits[held_out]))
    curve.report(report, *new, title="A blob inside a ring")
    print(f"\nThe first example's report, with its boundary, is in {report}")
    print("Next: logitlab fit DATA.csv --target COLUMN -o my.logit --report my.html")
