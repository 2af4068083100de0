"""The classes of a fit: which there are, how they are modelled, and what each weighs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from logitlab.arrays import Floats
from logitlab.dataset.census import LevelSums
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.rows import Rows
from logitlab.errors import InputError, listing
from logitlab.losses.link import Link
from logitlab.notes import Note
from logitlab.options.request import Request
from logitlab.table import labels, levels
from logitlab.table.table import Coded


def coded(
    data: Dataset[Rows], counted: LevelSums, request: Request, notes: list[Note]
) -> tuple[Dataset[Rows], Floats]:
    """The rows with each label as a code into the sorted classes, and the sums by class.

    The first two of the sums are each label's rows and weight. A class without weight is dropped.
    """
    sample, column = data.sample, counted.as_column()
    spellings = column.levels
    if data.is_streamed and sample.table.is_text:  # One part may have read 1 where another has "1".
        column = labels.typed(column, sample.table.decimal)
    if "target" in sample.roles and request.merge_levels:
        column, joins = levels.tidied(column, counted.by(column)[0])
        if joins:
            notes.append(Note("rows", f"Merged classes: {listing(joins.values(), quoted=False)}."))
    has_weight = column.sums(counted.sums[1]) > 0
    column = labels.in_order(column, has_weight)
    is_unchanged = column.levels == spellings
    sums = counted.sums if is_unchanged else counted.by(column)
    labels.check_classes(column.levels, sums[1], sample.target_place)
    if is_unchanged and not data.is_streamed:
        return data, sums

    def recode(rows: Rows) -> Rows:
        found = labels.match(rows.target.levels, spellings)
        known = [-1 if at is None else column.codes[at] for at in found]
        codes = rows.target.mapped(known, -1, np.intp)
        rows = replace(rows, target=Coded(codes, column.levels, ordered=column.ordered))
        return rows if codes.min() >= 0 else rows.take(np.flatnonzero(codes >= 0))

    return data.map(recode), sums


def link_of(rows: Rows, totals: Floats, request: Request) -> Link:
    classes = rows.target.levels
    outputs = 1 if len(classes) == 2 else len(classes)
    if rows.offset is not None and len(rows.offset) != outputs:
        shape = "(rows,)" if outputs == 1 else f"(rows, {outputs})"
        raise InputError(f"With {len(classes)} classes, the offset must have shape {shape}.")
    if outputs > 1:
        if request.positive is not None or request.threshold is not None:
            raise InputError(
                f"positive, threshold and costs are for two classes, not {listing(classes)}."
            )
        if request.firth:
            raise InputError(f"firth is for two classes, not for {listing(classes)}.")
        return Link(request.multiclass, None)
    if request.positive is None:
        positive = labels.default_positive(rows.target, totals)
    else:
        positive = labels.find(request.positive, classes, "positive")
    threshold = request.threshold if isinstance(request.threshold, float) else 0.5
    return Link("binary", positive, threshold)


def class_weights(classes: list[Any], totals: Floats, given: Any) -> Floats:
    if not isinstance(given, Mapping):
        return totals.mean() / totals
    factors = np.ones(len(totals))
    for label, weight in given.items():
        factors[labels.find(label, classes, "class_weight")] = weight
    return factors
