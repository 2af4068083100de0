"""Draw the ratios in docs/benchmarks.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
_ROW = re.compile(r"^\| `([\w-]+)`.*\*\*(?:over )?([\d.]+)x\*\* \| ([\d.]+)x \|", re.MULTILINE)
_PROBLEM = re.compile(r"^\| \d+ \| ([\d,]+) x ([^|]*)(?:\|[^|]*){3}\| (?:over )?([\d.]+) \|", re.M)
_BLUE, _ORANGE = "#0072b2", "#d55e00"


def main() -> None:
    page = (DOCS / "benchmarks.md").read_text()
    workloads = _ROW.findall(page[: page.index("## Other")])
    rows = sorted((float(ratio), float(target), name) for name, ratio, target in workloads)
    ratios, targets, names = zip(*rows, strict=True)
    figure = Figure((11, 5), layout="constrained")
    left, right = figure.subplots(1, 2)

    left.scatter(targets, names, marker="|", s=120, color="black", label="target")
    left.scatter(ratios, names, color=_BLUE, label="measured")
    left.axvline(1, color="grey", linewidth=1)
    left.set(xscale="log", xlabel="times faster than the fastest peer", title="The workloads")
    left.set_xticks([0.5, 1, 2, 5, 10, 20], ["0.5", "1", "2", "5", "10", "20"])
    left.grid(axis="y", alpha=0.25)

    for kind, colour, marker in (("ridge", _BLUE, "o"), ("lasso", _ORANGE, "^")):
        points = [
            (int(size.replace(",", "")), float(ratio))
            for size, words, ratio in _PROBLEM.findall(page)
            if ("lasso" in words) == (kind == "lasso")
        ]
        right.scatter(*zip(*points, strict=True), color=colour, marker=marker, label=kind)
    right.axhline(1, color="grey", linewidth=1)
    right.set(xscale="log", yscale="log", xlabel="rows", ylabel="times faster", title="The sweep")
    right.set_yticks([0.2, 0.5, 1, 2, 5, 10, 20], ["0.2", "0.5", "1", "2", "5", "10", "20"])
    for axes in (left, right):
        axes.legend(loc="lower right")
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "pictures" / "benchmarks.png", dpi=100)


if __name__ == "__main__":
    main()
