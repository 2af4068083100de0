"""Tables of counts, in which one row stands for all the cases that share its values.

Holding out such a row holds out every case of its kind, and leaves in training only those with
the other outcome, so that the best model scores worst. Its count is therefore divided among the
folds, as the cases themselves would be.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from logitlab.arrays import Floats
from logitlab.dataset import copies
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.rows import Rows
from logitlab.metrics import intervals
from logitlab.options.request import Request
from logitlab.table.hashing import row_keys

_MOST_ROWS = 10_000  # In a longer table, one row has too little say for this to matter.
_LEAST_MEAN_COUNT = 2
_LEAST_OF_A_CLASS = 20  # With fewer cases, some fold might be left with none to fit.


def marked(
    data: Dataset[Rows], inputs_of: Callable[[Rows], Any], request: Request
) -> Dataset[Rows] | None:
    """The dataset marked as a table of counts, or None if it is not one.

    In such a table the columns have so few values that cases share them by chance. A repeated row
    of finer values is a copy, and dividing that would leak it.
    """
    rows, kind = data.sample, request.weight_kind
    if rows.weights is None or kind == "sampling" or data.total > _MOST_ROWS:
        return None
    used, inputs = np.flatnonzero(rows.weights), inputs_of(rows)
    counts = rows.weights[used]
    if (counts % 1).any() or counts.sum() < _LEAST_MEAN_COUNT * len(counts) or not len(counts):
        return None
    is_stated = kind == "count" or rows.units is not None
    by_class = np.bincount(rows.target.codes[used], counts)
    if not (is_stated or intervals.look_like_counts(counts)) or by_class.min() < _LEAST_OF_A_CLASS:
        return None
    if not copies.width_of(inputs) or not copies.match_by_chance(inputs, used, counts.sum()):
        return None

    def mark(part: Rows) -> Rows:
        # A split cannot divide a row, so it keeps together the outcomes of the same values.
        groups = row_keys(inputs_of(part)) if request.shares else part.groups
        return replace(part, is_divisible=True, groups=groups)

    return data.map(mark)


def divided(rows: Rows, folds: int, seed: int) -> Floats:
    """How many of each row's cases each fold holds out, with the shape (folds, rows).

    Each row has a generator of its own, so the answer does not depend on how the data is in parts.
    """
    even = np.full(folds, 1 / folds)
    found = [
        np.random.default_rng([seed, position, code]).multinomial(int(count), even)
        for position, code, count in zip(
            rows.positions, rows.target.codes, rows.all_weights, strict=True
        )
    ]
    return np.array(found, float).reshape(-1, folds).T
