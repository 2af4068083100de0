"""Four pictures of a fit's diagnostics."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from logitlab.arrays import Floats
from logitlab.report.diagnostics import Diagnostics
from logitlab.report.figures import palette, style

_MOST_POINTS, _NAMED_ROWS, _MOST_COLUMNS, _MOST_BINS = 4_000, 3, 15, 40
_GUIDE: dict[str, Any] = {"color": palette.GREY, "linestyle": ":", "linewidth": 1}


def diagnostics(found: Diagnostics, is_binary: bool, figure: Any) -> Figure:
    figure, rows = style.canvas(figure, (9.6, 7.4)), found.rows
    first, second, third, fourth = (style.axes(figure.add_subplot(2, 2, at)) for at in (1, 2, 3, 4))
    cook, numbers = np.nan_to_num(rows["cook"]), rows["row"]
    order = np.argsort(-cook)
    # Of many rows, the most influential are all drawn, and a sample of the others.
    shown = np.union1d(order[: _MOST_POINTS // 2], order[:: 1 + 2 * len(order) // _MOST_POINTS])
    if is_binary:
        _binned(first, rows["probability"], rows["pearson"])
    else:
        first.hist(rows["probability"], 20, range=(0, 1), color=palette.SKY)
        first.set(xlabel="probability of the row's own class", ylabel="rows")
        style.title(first, "How likely the outcomes were")

    leverage, pearson = rows["leverage"], rows["pearson"]
    sizes = 6 + 120 * cook[shown] / (cook.max() or 1.0)
    second.scatter(leverage[shown], pearson[shown], sizes, palette.BLUE, alpha=0.45, linewidths=0)
    second.axhline(0, **_GUIDE)
    second.set(xlabel="leverage", ylabel="Pearson residual")
    style.title(second, "Residuals and leverage", "Area grows with Cook's distance.")
    third.vlines(numbers[shown], 0, cook[shown], color=palette.BLUE, linewidth=0.8)
    third.set(
        xlabel="row, counted from 0", ylabel="Cook's distance", ylim=(0, 1.1 * cook.max() or 1)
    )
    style.title(third, "Influence")
    for at in order[:_NAMED_ROWS]:
        for frame, point in (
            (second, (leverage[at], pearson[at])),
            (third, (numbers[at], cook[at])),
        ):
            frame.annotate(
                f"{numbers[at]}", point, (5, 3), textcoords="offset points", size="x-small"
            )

    factors = np.nan_to_num(found.columns["per_coefficient"])
    worst = np.argsort(-factors, kind="stable")[:_MOST_COLUMNS]
    fourth.barh(range(len(worst)), factors[worst], 0.7, color=palette.BLUE)
    fourth.set_yticks(
        range(len(worst)), [style.label(name, 24) for name in found.columns["name"][worst]]
    )
    fourth.axvline(1, **_GUIDE)
    fourth.set(
        xlabel="variance inflation for each coefficient", ylim=(max(4, len(worst)) - 0.4, -0.6)
    )
    style.title(fourth, "Collinearity", "1 is none, and over 10 is strong.")
    return figure


def _binned(frame: Axes, probabilities: Floats, pearson: Floats) -> None:
    """Single residuals of a binary outcome show nothing, but their means over bins do."""
    count = int(np.clip(len(pearson) ** 0.5, 1, _MOST_BINS))
    bins = np.array_split(np.argsort(probabilities, kind="stable"), count)
    middles, means = ([values[own].mean() for own in bins] for values in (probabilities, pearson))
    half = 2 * np.sqrt(np.mean(pearson**2) * count / len(pearson))
    frame.axhspan(-half, half, color="#ececec")
    frame.axhline(0, **_GUIDE)
    frame.plot(middles, means, "o", color=palette.BLUE, markersize=4)
    frame.set(xlabel="predicted probability", ylabel="mean Pearson residual")
    style.title(frame, "Binned residuals", "About 95% should lie in the band, with no pattern.")
