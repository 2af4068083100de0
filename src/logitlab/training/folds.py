"""Which rows in memory validate a fit."""

import numpy as np

from logitlab.arrays import Indices
from logitlab.dataset import splits
from logitlab.dataset.rows import Rows
from logitlab.dataset.splits import TRAIN, VALIDATION, Splitter
from logitlab.errors import InputError, counted, listing, warn
from logitlab.training.fold_scores import Fold
from logitlab.training.problem import Task


def folds_of(
    rows: Rows,
    parts: Indices | None,
    task: Task,
    splitter: Splitter,
    count: int | None,
    columns: int,
) -> tuple[list[Fold], str]:
    """The folds, and a few words for them."""
    usable = task.weights > 0
    if parts is not None and (parts == VALIDATION).any():
        held = np.flatnonzero((parts == VALIDATION) & usable)
        return [Fold(parts == TRAIN, held)], "the validation part"
    pool = np.flatnonzero(usable if parts is None else usable & (parts == TRAIN))
    codes, groups = task.codes[pool], None if rows.groups is None else rows.groups[pool]
    counts = np.bincount(codes)
    if not count and splits.one_part_will_do(
        len(pool), len(pool) - counts.max(), columns * task.classes
    ):
        last = splitter.parts(codes, groups, (0.8, 0.2)) == 1
        masks, how = [(~last, last)], counted(last.sum(), "held-out row")
    else:
        masks = splitter.folds(codes, groups, count or splits.USUAL_FOLDS)
        how = counted(len(masks), "fold")
    found = []
    for fitted, scored in masks:
        rescued = splits.rescue(fitted, codes, task.weights[pool])
        fitted[rescued], scored[rescued] = True, False
        whole = np.zeros(len(usable), bool)
        whole[pool[fitted]] = True
        found += [Fold(whole, pool[scored])] if scored.any() else []
    if not found:
        raise InputError("There are too few rows or groups to hold some out. Give lam.")
    sizes = zip(rows.target.levels, counts, strict=True)
    if rare := [label for label, size in sizes if size < (count or splits.USUAL_FOLDS)]:
        warn(
            "These classes have fewer rows than there are folds, so validation says little "
            f"of them: {listing(rare)}."
        )
    how += " in row order" * splitter.ordered + ", keeping groups whole" * (groups is not None)
    return found, how
