"""Each feature's seconds from Python and as a command, at a usual size and at ten times that.

The table is simulated, with ten numbers, four categories, a date and some blanks.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import logitlab as ll

_FORMULA = "y ~ ns(n0, df=4) + n1 * c0 + n2 + n3 + n4 + c1 + c2"
_FIT = "fit rows.csv --target y --exclude note"
# Each has its call, of the rows and the fitted models, and its command.
_FEATURES: dict[str, tuple[Callable[[Any, Any], Any], str]] = {
    "default fit": (lambda rows, _: ll.fit(rows, "y", exclude="note"), _FIT),
    "pairs": (lambda rows, _: ll.fit(rows, "y", exclude="note", pairs=True), f"{_FIT} --pairs"),
    "monotone bins": (
        lambda rows, _: ll.fit(rows, "y", exclude="note", bins=True, monotone={"n2": 1}),
        f"{_FIT} --bins --monotone n2=1",
    ),
    "text": (
        lambda rows, _: ll.fit(rows, "y", include="note", text="note"),
        "fit rows.csv --target y --include note --text note",
    ),
    "predict": (
        lambda rows, saved: saved["pairs"].predict(rows),
        "predict pairs rows.csv -o o.csv",
    ),
    "three reasons": (
        lambda rows, saved: saved["pairs"].explain(rows, top=3).to_frame(),
        "predict pairs rows.csv --reasons 3 -o o.csv",
    ),
    "scores by group": (
        lambda rows, saved: str(saved["pairs"].evaluate(rows, by="day")),
        "evaluate pairs rows.csv --by day",
    ),
    "drift": (lambda rows, saved: saved["pairs"].drift(rows), "drift pairs rows.csv"),
    "SQL": (lambda _, saved: saved["pairs"].export("o.sql"), "export pairs -o o.sql"),
    "ONNX": (lambda _, saved: saved["pairs"].export("o.onnx"), "export pairs -o o.onnx"),
    "report": (
        lambda rows, saved: saved["pairs"].report("o.html", rows[1:]),
        "report pairs rows.csv -o o.html",
    ),
    "paired comparison": (
        lambda rows, saved: saved["pairs"].compare(saved["paper"], rows),
        "evaluate pairs rows.csv --against paper",
    ),
    "crude odds ratios": (
        lambda rows, saved: saved["paper"].summary(rows, crude=True),
        "summary paper rows.csv --crude",
    ),
    "clustered errors": (
        lambda rows, saved: saved["paper"].summary(rows, cluster=["c3", "day"]),
        "summary paper rows.csv --cluster c3,day",
    ),
    "adjusted risks": (
        lambda rows, saved: saved["paper"].adjusted_risks("c1", rows, by="c0"),
        "risks paper rows.csv --at c1 --by c0",
    ),
    "risk ratios": (
        lambda rows, saved: saved["paper"].marginal_effects(rows, scale="ratio"),
        "summary paper rows.csv --effects --scale ratio",
    ),
    "diagnostics": (
        lambda rows, saved: saved["paper"].diagnostics(rows),
        "diagnostics paper rows.csv",
    ),
    "20 bootstrap fits": (
        lambda rows, saved: saved["paper"].validate(rows, bootstrap=20),
        "validate paper rows.csv --bootstrap 20",
    ),
    "screen": (
        lambda rows, _: ll.screen(rows, "y", adjust=["n0", "c0"], exclude=["note", "c3"]),
        "screen rows.csv --target y --adjust n0,c0 --exclude note,c3",
    ),
}


def _table(count: int) -> Any:
    import pandas

    generator = np.random.default_rng(0)
    numbers = generator.normal(size=(10, count)).round(3)
    codes = [generator.integers(levels, size=count) for levels in (2, 4, 8, 200)]
    log_odds = np.sin(2 * numbers[0]) + numbers[1] * codes[0] + numbers[2:5].sum(axis=0) / 3
    labels = 1 * (log_odds + codes[1] / 4 + generator.logistic(size=count) > 2)
    numbers[9, generator.random(count) < 0.1] = np.nan
    words = generator.zipf(1.3, (count, 12)) % 5_000 + labels[:, None] * (np.arange(12) == 0)
    columns = {f"n{at}": values for at, values in enumerate(numbers)}
    columns |= {f"c{at}": np.char.add("level ", one.astype(str)) for at, one in enumerate(codes)}
    days = np.datetime64("2024-01-01") + generator.integers(700, size=count)
    notes = [" ".join(f"w{word}" for word in row) for row in words.tolist()]
    return pandas.DataFrame(columns | {"day": days, "note": notes, "y": labels})


def _seconds(job: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    """The lower of two runs, since the first may load libraries."""
    times = []
    for _ in range(2):
        started = time.perf_counter()
        job(*arguments, **options)
        times.append(time.perf_counter() - started)
    return min(times)


def _measured(count: int, names: list[str]) -> dict[str, tuple[float, float]]:
    (rows := _table(count)).to_csv("rows.csv", index=False)
    ll.fit(rows, "y", exclude="note", pairs=True).save("pairs")
    ll.fit(rows, _FORMULA, lam=0).save("paper")
    saved, found = {name: ll.load(name) for name in ("pairs", "paper")}, {}
    for name in names:
        call, line = _FEATURES[name]
        command = [sys.executable, "-m", "logitlab", *line.split()]
        found[name] = (
            _seconds(call, rows, saved),
            _seconds(subprocess.run, command, check=True, capture_output=True),
        )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    parser.add_argument("features", nargs="*", default=list(_FEATURES))
    parser.add_argument("--rows", type=int, default=20_000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        usual, large = (_measured(one * arguments.rows, arguments.features) for one in (1, 10))
    print("| Feature | Python | Ten times the rows | Command | Ten times the rows |")
    print("|---|--:|--:|--:|--:|")
    for name in arguments.features:
        cells = (f"{size[name][place]:.3g}" for place in (0, 1) for size in (usual, large))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
