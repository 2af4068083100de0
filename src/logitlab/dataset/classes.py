"""The classes of a fit: which there are, how they are modelled, and what each weighs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.dataset.rows import Rows
from logitlab.errors import InputError, listing
from logitlab.model.link import Link
from logitlab.options.request import Request
from logitlab.table import labels


def settled(rows: Rows) -> tuple[Rows, Floats, Indices | slice]:
    """Sort the classes and drop those without weight. Also gives their totals and the rows kept."""
    kept: Indices | slice = slice(None)
    totals = np.bincount(rows.target.codes, rows.weights, len(rows.target.levels))
    target = labels.in_order(rows.target, totals > 0)
    if target is not rows.target:
        rows.target = target
        if target.codes.min() < 0:
            rows = rows.take(kept := np.flatnonzero(target.codes >= 0))
        totals = np.bincount(rows.target.codes, rows.weights)
    labels.check_classes(target.levels, totals, rows.target_place)
    return rows, totals.astype(np.float64), kept


def link_of(rows: Rows, totals: Floats, outcome: Request) -> Link:
    classes = rows.target.levels
    outputs = 1 if len(classes) == 2 else len(classes)
    if rows.offset is not None and len(rows.offset) != outputs:
        shape = "(rows,)" if outputs == 1 else f"(rows, {outputs})"
        raise InputError(f"With {len(classes)} classes, the offset must have shape {shape}.")
    if outputs > 1:
        if outcome.positive is not None or outcome.threshold is not None:
            raise InputError(
                f"positive, threshold and costs are for two classes, not {listing(classes)}."
            )
        return Link(outcome.multiclass, None)
    if outcome.positive is None:
        positive = labels.default_positive(rows.target, totals)
    else:
        positive = labels.find(outcome.positive, classes, "positive")
    return Link(
        "binary", positive, outcome.threshold if isinstance(outcome.threshold, float) else 0.5
    )


def weights(classes: list[Any], totals: Floats, class_weight: Any) -> Floats:
    if not isinstance(class_weight, Mapping):
        return totals.mean() / totals
    factors = np.ones(len(totals))
    for label, weight in class_weight.items():
        factors[labels.find(label, classes, "class_weight")] = weight
    return factors
