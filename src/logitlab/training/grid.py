"""The values of lam to try, from where the data says that they matter.

A ridge takes ... 0.3, 1, 3, 10 ... With an L1 part the steps are finer, and they start from the
least lam that zeroes everything.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from logitlab.training.features import Features

_MOST_DECADES = 20
_SIGNAL_VARIANCE = 4.0  # of the log-odds, for a prior that spreads it evenly over the terms
_FIRST_FOR_TEXT = 0.01  # A text's values have unit length, and the best lam is seldom much larger.
# Shares of the held-out loss. Three values within the first are flat. A walk is past the best value
# once it is worse by the second or, where small columns may still come in, by the third.
_FLAT, _WORSE, _MUCH_WORSE = 1e-4, 0.002, 0.02
_WORTH_A_TRY = 1e-3  # the share of the loss that a value between two rungs must promise to gain
_RUNGS = {2: (1, 3), 6: (1, 1.5, 2.2, 3.3, 4.7, 6.8)}


class Grid(NamedTuple):
    density: int  # values in a decade
    first: int
    directions: tuple[int, ...]
    quiet_below: float  # Above this lam, a flat loss may still fall when small columns come in.

    def value(self, index: int) -> float:
        return float(f"{_RUNGS[self.density][index % self.density]}e{index // self.density}")


def of(features: Features, curvature: float, top: float | None) -> Grid:
    """The grid for some terms. `top` is the lam that zeroes a lasso, and None for a ridge.

    `curvature` is the total weight times p (1 - p). A ridge of that size about halves the slopes.
    """
    sizes = np.square(features.statistics.deviation / features.units)
    sizes = sizes[sizes > 0] if sizes.any() else np.ones(1)
    small = curvature * float(np.quantile(sizes, 0.1, method="lower"))
    if top is not None:
        return Grid(6, math.ceil(6 * math.log10(top) + 0.1), (-1,), small**0.5)
    sample = features.examples.sample
    if sample.encoded.texts:
        row_weight = features.class_totals.sum() / np.count_nonzero(sample.weights)
        start = _FIRST_FOR_TEXT * min(1.0, row_weight)
    else:  # Weak penalties are the dear ones, so wide data starts from a strong one and walks down.
        start = max(0.1 * curvature * float(sizes.mean()), float(sizes.sum()) / _SIGNAL_VARIANCE)
    return Grid(2, round(2 * math.log10(start)), (-1, 1), small / 10)


def search(grid: Grid, attempt: Callable[[float], tuple[float, float]]) -> None:
    """Walk down from a strong penalty, then up, until the best value is clear of both edges.

    `attempt` gives a value's held-out log loss and its score, of which lower is better.
    """
    results = {grid.first: attempt(grid.value(grid.first))}
    for step in grid.directions:
        edge = grid.first
        while len(results) < _MOST_DECADES * grid.density and not _done(grid, results, edge, step):
            edge += step
            results[edge] = attempt(grid.value(edge))
    # Where the loss is sharply curved, the lowest point of a parabola is worth one more try.
    best = min(results, key=results.__getitem__)
    if best - 1 in results and best + 1 in results:
        below, middle, above = (results[at][0] for at in (best - 1, best, best + 1))
        shift = (below - above) / (2 * (below + above - 2 * middle) + 1e-300)
        if shift * (below - above) / 4 > _WORTH_A_TRY * middle:
            attempt(float(f"{grid.value(best) * 10 ** (shift / grid.density):.2g}"))


def _done(grid: Grid, results: dict[int, tuple[float, float]], edge: int, step: int) -> bool:
    """Whether to stop walking in the direction `step`, which has got as far as `edge`."""
    density = grid.density
    if edge - step * (density // 2) not in results:
        return False
    losses = [results[at][0] for at in (edge, edge - step, edge - 2 * step) if at in results]
    may_rest = step > 0 or grid.value(edge) < grid.quiet_below
    if may_rest and len(losses) == 3 and max(losses) - min(losses) < _FLAT * max(losses[0], 0.1):
        return True  # lam no longer matters
    best = min(results, key=lambda at: results[at][::-1])
    lowest = min(results, key=results.__getitem__)
    clearly_worse = losses[0] > (1 + (_WORSE if may_rest else _MUCH_WORSE)) * results[lowest][0]
    past = abs(best - edge) >= density // 2
    return past and (clearly_worse or (may_rest and abs(lowest - edge) >= density))
