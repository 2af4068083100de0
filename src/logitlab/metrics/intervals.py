"""95% intervals for scores, from the rows' being a sample. The model is taken as fixed."""

import math
from typing import Any

import numpy as np

from logitlab.arrays import Floats
from logitlab.metrics.scores import Scores

CRITICAL = 1.959963984540054
# Whole weights of no stated kind are counts if some are this small, or if the table is this short.
# Survey weights are in the hundreds throughout.
_SMALL_COUNT, _SHORT_TABLE = 5, 100


def look_like_counts(weights: Floats) -> bool:
    is_small = weights.min() <= _SMALL_COUNT or len(weights) < _SHORT_TABLE
    return bool(is_small and not (weights % 1).any())


def effective_rows(weights: Floats, kind: str | None) -> float:
    """A count is so many rows. Other weights come to Kish's effective sample size."""
    weights = weights[weights > 0]
    are_counts = (
        not (weights % 1).any() if kind == "count" else not kind and look_like_counts(weights)
    )
    return float(weights.sum() if are_counts else weights.sum() ** 2 / (weights @ weights))


def of(scores: Scores) -> dict[str, tuple[float, float]]:
    """None are known for scores from a file of format 1 or 2."""
    if (known := scores.sampling) is None or scores.curves is None:
        return {}
    rows, positive = known.effective_rows, scores.positive_index
    share, values = rows / scores.rows, scores.per_class
    actual, predicted = share * scores.counts, share * scores.confusion.sum(axis=0)
    right, others = share * scores.confusion.diagonal(), rows - actual
    with np.errstate(all="ignore"):
        # F1 rises with the share of hits among the rows that are of the class or are called so.
        overlap = wilson(right / (actual + predicted - right), actual + predicted - right)
        auc_half = CRITICAL * known.auc_errors
        # A perfect ranking has no spread. Its limit is that of a share of the smaller class.
        is_perfect = (auc_half == 0) & (values["auc"] == 1)
        auc_half = np.where(
            is_perfect, 1 - wilson(values["auc"], np.minimum(actual, others))[0], auc_half
        )
        by_class = {
            "precision": wilson(values["precision"], predicted),
            "recall": wilson(values["recall"], actual),
            "specificity": wilson(values["specificity"], others),
            "f1": 2 * overlap / (1 + overlap),
            "auc": _around(values["auc"], auc_half),
            "ks": _around(values["ks"], CRITICAL * _ks_errors(scores.curves, actual, others)),
            "average_precision": wilson(values["average_precision"], actual),
        }
        found: dict[str, Any] = {
            name: _of_the_mean(values[name], ends, name) if positive is None else ends[:, positive]
            for name, ends in by_class.items()
        }
        found["accuracy"] = wilson(np.array(scores.accuracy), rows)
        found["balanced_accuracy"] = _of_the_mean(values["recall"], by_class["recall"], "recall")
        found["gini"] = 2 * found["auc"] - 1
        for name, spread in (("log_loss", known.loss_spread), ("brier", known.brier_spread)):
            half = CRITICAL * spread / math.sqrt(rows - 1) if rows > 1 else math.nan
            found[name] = _around(getattr(scores, name), half, math.inf)
        for place, name in enumerate(("calibration_intercept", "calibration_slope")):
            middle, error = known.recalibration[:, place::2].T
            ends = middle + np.outer([-1, 1], CRITICAL * error)
            found[name] = (
                _of_the_mean(middle, ends, name) if positive is None else ends[:, positive]
            )
    return {name: (float(low), float(high)) for name, (low, high) in found.items()}


def _around(middle: Any, half: Any, most: float = 1.0) -> Floats:
    return np.clip([middle - half, middle + half], 0, most)


def wilson(share: Floats, rows: Any) -> Floats:
    """Wilson's interval for a share, which holds up with few rows, and at 0 and 1."""
    extra = CRITICAL**2
    half = CRITICAL * np.sqrt(rows * np.abs(share * (1 - share)) + extra / 4)
    return _around((rows * share + extra / 2) / (rows + extra), half / (rows + extra))


def _ks_errors(curves: Floats, hits: Floats, misses: Floats) -> Floats:
    """Those of the difference of two shares, at the threshold where that is largest."""
    rates = np.nan_to_num(curves / curves[..., -1:])
    widest = np.abs(rates[:, 0] - rates[:, 1]).argmax(axis=1)
    true, false = rates[np.arange(len(rates)), :, widest].T
    return np.sqrt(true * (1 - true) / hits + false * (1 - false) / misses)


def _of_the_mean(values: Floats, ends: Floats, name: str) -> Floats:
    """The interval of a mean over classes, from theirs.

    Their recalls are independent. In other scores a mistake counts against two classes, which at
    most doubles the variance.
    """
    is_defined = ~np.isnan(values)
    if not is_defined.any():
        return np.full(2, np.nan)
    reaches = (ends - values)[:, is_defined]
    half = (
        np.sqrt((1 if name == "recall" else 2) * np.square(reaches).sum(axis=1)) / is_defined.sum()
    )
    found = values[is_defined].mean() + np.array([-1, 1]) * half
    return found.clip(ends[0, is_defined].mean(), ends[1, is_defined].mean())
