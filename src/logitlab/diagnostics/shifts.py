"""Signs that the rows which are scored are unlike those which were fitted."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from logitlab.arrays import Floats
from logitlab.metrics import Scores
from logitlab.metrics.calibration import mean_probability
from logitlab.metrics.labelled import Labelled, Scorable
from logitlab.notes import Note
from logitlab.options.request import Request

_OVERLAP = 0.05  # of the test rows
_CLEAR = 3.0  # standard errors
_MATERIAL = 0.05  # standard deviations of one outcome: 2.5 points at a rate of one half


def drift(counts: Floats) -> list[str]:
    """Whether the classes' shares change down the rows, by far more than chance.

    `counts` holds the rows of each class, in each of some runs of rows.
    """
    (runs, classes), rows = counts.shape, counts.sum()
    if rows < 10 * runs:
        return []
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / rows
    chi_square = (np.square(counts - expected) / np.maximum(expected, 1.0)).sum()
    freedom = (runs - 1) * (classes - 1)
    if chi_square < freedom + 7 * np.sqrt(2 * freedom) or chi_square - freedom < 0.005 * rows:
        return []
    return [
        "the target drifts with row order. If the rows are in time order, scores on "
        "shuffled rows are too good; set ordered to score only on later rows."
    ]


def selective_blanks(classes: Sequence[Any], dropped: Floats, kept: Floats, rows: int) -> list[str]:
    """Whether the `rows` left out for blanks have other outcomes. The totals are by class."""
    if not dropped.sum() or not kept.sum():
        return []
    gone, left, both = (one / one.sum() for one in (dropped, kept, dropped + kept))
    code = int(np.abs(gone - left)[::-1].argmax()) if len(classes) > 2 else 0
    code = len(classes) - 1 - code
    error = np.sqrt(both[code] * (1 - both[code]) / rows * (1 + dropped.sum() / kept.sum()))
    if abs(gone[code] - left[code]) <= _CLEAR * error:
        return []
    return [
        f"the rows left out for blanks differ in outcome: {gone[code]:.1%} of them are "
        f"{classes[code]!r}, against {left[code]:.1%} of the others. To keep them, set missing to "
        "'impute'."
    ]


def overlap(training: Floats, test: Floats) -> list[str]:
    """Whether test rows are copies of training rows, as their equal margins show."""
    seen, new = np.sort(training), np.sort(test)
    tolerance = 1e-11 * (1 + np.abs(new))
    # Margins tie by chance as often as they do among the training rows, as with bins.
    ties = np.diff(seen) <= 1e-9
    by_chance = np.mean(np.append(ties, False) | np.append(False, ties))
    copies = seen.searchsorted(new + tolerance) > seen.searchsorted(new - tolerance)
    if not len(new) or copies.mean() <= _OVERLAP + by_chance:
        return []
    return [f"{copies.sum():,} of the {len(new):,} test rows are copies of training rows."]


def rate_shift(training: Scores, held_out: Scores) -> list[str]:
    """Whether a class is commoner or rarer among the held-out rows than the model expects."""
    observed, expected = held_out.counts / held_out.rows, training.counts / training.rows
    code, source = int(np.abs(observed - expected).argmax()), "in training"
    if held_out.positive_index is not None and held_out.calibration is not None:
        code, source = held_out.positive_index, "predicted"
        expected[code] = mean_probability(held_out.calibration)
    variance = expected[code] * (1 - expected[code]) * (1 / held_out.rows + 1 / training.rows)
    least = max(_CLEAR**2 * variance, _MATERIAL**2 * expected[code] * (1 - expected[code]))
    if (observed[code] - expected[code]) ** 2 <= least:
        return []
    return [
        f"the event rate moved on the held-out rows: {expected[code]:.1%} {source}, "
        f"{observed[code]:.1%} observed, for {held_out.classes[code]!r}. They differ from the "
        "training rows in a way that the model does not account for."
    ]


def of_held_out_rows(
    rows: Mapping[str, Scorable], scores: Callable[[], Mapping[str, Scores]], request: Request
) -> list[Note]:
    """Cautions on the test or later rows. A random split cannot differ, so it is not checked."""
    training, test, found = rows["train"], rows.get("test"), []
    if request.test is not None and isinstance(training, Labelled) and isinstance(test, Labelled):
        both = training.margins, test.margins
        found = overlap(*(one[0] if len(one) == 1 else one[-1] - one[0] for one in both))
    may_differ = request.ordered or request.test is not None
    if may_differ and len(rows) > 1 and (request.class_weight is None or request.base_rate):
        first, *_, last = scores().values()
        found += rate_shift(first, last)
    return [Note("caution", text) for text in found]
