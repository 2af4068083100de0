"""`logitlab demo`."""

import time
from typing import Annotated

import numpy as np

from logitlab.api.fitting import fit
from logitlab.arrays import Array
from logitlab.cli import arguments, output
from logitlab.cli.arguments import flag

_PLANS = "monthly", "yearly", "two years"


def ring(rows: int, seed: int) -> tuple[dict[str, Array], Array]:
    """A blob inside a noisy ring."""
    generator = np.random.default_rng(seed)
    inside = np.arange(rows) % 2 == 0
    angle = generator.uniform(0, 2 * np.pi, rows)
    radius = np.where(inside, generator.normal(0, 1.2, rows), generator.normal(3, 0.6, rows))
    points = {"x": radius * np.cos(angle), "y": radius * np.sin(angle)}
    return points, np.where(inside, "blob", "ring")


def customers(rows: int, seed: int) -> dict[str, Array]:
    """A simulated table with blanks, in which age bends and the charge's effect depends on plan."""
    generator = np.random.default_rng(seed)
    age, months = generator.integers(18, 85, rows), generator.exponential(20, rows).round()
    charge, plan = generator.uniform(20, 120, rows).round(2), generator.choice(_PLANS, rows)
    log_odds = ((age - 48) / 22) ** 2 + 2.5 * np.exp(-months / 6) - 3
    log_odds += np.where(plan == "monthly", 0.8 + (charge - 70) / 18, 0)
    leaves = log_odds + generator.logistic(size=rows) > 0
    return {
        "age": np.where(generator.random(rows) < 0.03, np.nan, age),
        "months": months,
        "charge": charge,
        "plan": plan,
        "region": generator.choice(["north", "east", "south", "west"], rows),
        "leaves": np.where(leaves, "yes", "no"),
    }


def demo(
    report: Annotated[
        str, flag("PAGE.html", "Where to write the first example's report.")
    ] = "logitlab-demo.html",
) -> None:
    """Fit and score three examples, and write a report. Nothing is downloaded."""
    arguments.check_output(report)
    _table(report)
    _ring()
    _digits()
    print(f"\nThe first example's report, with its curves and pairs, is in {report}")
    print("Next: logitlab fit DATA.csv --target COLUMN --pairs -o my.logit --report my.html")


def _table(report: str) -> None:
    print("1. Which customers leave? A simulated table of 6,000 rows, with 30% held out\n")
    table = customers(6_000, seed=0)
    straight, curved = (fit(table, "leaves", pairs=one, split=(0.7, 0.3)) for one in (False, True))
    print(f"Straight lines have an AUC of {straight.scores['test'].auc:.3f}. With pairs=True:\n")
    print(output.fit_as_text(curved, in_detail=False))
    curved.report(report, title="Which customers leave? A simulated table")


def _ring() -> None:
    print("\n2. A blob inside a ring: 400 points to fit, and 400 new ones to score\n")
    training, new = ring(400, seed=0), ring(400, seed=1)
    line, curve = (fit(*training, degree=degree) for degree in (1, [1, 2, 3, 4]))
    print(f"A straight line gets {line.evaluate(*new).accuracy:.1%} of the new points right.")
    print(
        f"With degree {curve.degree}, which cross-validation chose, a curve gets "
        f"{curve.evaluate(*new).accuracy:.1%}."
    )


def _digits() -> None:
    from sklearn.datasets import load_digits

    images, digits = load_digits(return_X_y=True)
    held_out = np.arange(len(digits)) % 4 == 0
    print(
        f"\n3. Handwritten digits from scikit-learn: {np.sum(~held_out):,} images to fit, "
        f"and {np.sum(held_out):,} others to score\n"
    )
    started = time.perf_counter()
    model = fit(images[~held_out], digits[~held_out], standardize="shared")
    seconds, scores = (
        time.perf_counter() - started,
        model.evaluate(images[held_out], digits[held_out]),
    )
    print(f"The fit took {seconds:.2f} s, and gets {scores.accuracy:.1%} of the others right.")
