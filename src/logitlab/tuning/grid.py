"""The values of lam to try: ... 0.3, 1, 3, 10 ..., from where the data says that they matter."""

import math
from collections.abc import Callable

import numpy as np

from logitlab.data.features import Features

_MOST_VALUES = 40


def search(
    features: Features, curvature: float, attempt: Callable[[float], tuple[float, float]]
) -> None:
    """Walk down from a strong penalty, then up, until the best value is clear of both edges.

    `attempt` gives a value's held-out log loss and its score, of which lower is better.
    `curvature` is the total weight times p (1 - p): about what halves a standardised coefficient.
    """
    sizes = np.square(features.statistics.deviation / features.units)
    sizes = sizes[sizes > 0] if sizes.any() else np.ones(1)
    first = round(2 * math.log10(0.1 * curvature * float(sizes.mean())))
    # In raw units, a small column may begin to count only after a long level stretch.
    quiet_below = curvature * float(np.quantile(sizes, 0.1, method="lower")) / 10
    results = {first: attempt(_value(first))}
    for step in (-1, 1):
        edge = first
        while len(results) < _MOST_VALUES and not _done(
            results, edge, step, _value(edge) < quiet_below
        ):
            edge += step
            results[edge] = attempt(_value(edge))
    # Where the loss is sharply curved, the lowest point of a parabola is worth one more try.
    best = min(results, key=results.__getitem__)
    if best - 1 in results and best + 1 in results:
        below, middle, above = (results[at][0] for at in (best - 1, best, best + 1))
        shift = (below - above) / (2 * (below + above - 2 * middle) + 1e-300)
        if shift * (below - above) / 4 > 1e-3 * middle:
            attempt(float(f"{_value(best) * 10 ** (shift / 2):.2g}"))


def _value(index: int) -> float:
    return float(f"{3 if index % 2 else 1}e{index // 2}")


def _done(results: dict[int, tuple[float, float]], edge: int, step: int, may_rest: bool) -> bool:
    if edge - step not in results:
        return False
    losses = [results[at][0] for at in (edge, edge - step, edge - 2 * step) if at in results]
    may_rest = may_rest or step > 0
    if may_rest and len(losses) == 3 and max(losses) - min(losses) < 1e-4 * max(losses[0], 0.1):
        return True  # lam no longer matters
    best = min(results, key=lambda at: results[at][::-1])
    lowest = min(results, key=results.__getitem__)
    clearly_worse = losses[0] > (1.002 if may_rest else 1.02) * results[lowest][0]
    return best != edge and (clearly_worse or (may_rest and abs(lowest - edge) >= 2))
