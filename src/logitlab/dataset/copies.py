"""Grouping duplicate rows, so that no split or fold scores a row that it was fitted to."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Array, as_dense
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.rows import Rows
from logitlab.dataset.subjects import LEAST_SUBJECTS, MAX_CONFLICT_RATIO, conflicts
from logitlab.errors import counted
from logitlab.notes import Note
from logitlab.table.hashing import row_keys

_SKETCHED_ROWS = 2**18  # Duplicates that a sample of this size misses barely move a score.
_PREHASH_COLUMNS = 16  # They tell most rows apart, which spares reading the others.
_CHANCE_COPIES = 0.5  # chance matches for each row, from which equal rows are not grouped
_PROBE_ROWS, _PROBE_COLUMNS = 2_000, 200


class _Sketch(NamedTuple):
    """The rows with the lowest hashes. Unlike a random sample, it holds all copies of its rows."""

    keys: Array
    classes: Array
    groups: Array

    @classmethod
    def of(cls, data: Dataset[Rows], keys_of: Callable[[Rows], Array], share: float) -> _Sketch:
        highest = np.uint64(min(int(share * 2**64), 2**64 - 1))

        def lowest(rows: Rows) -> list[tuple[Array, ...]]:
            keys = keys_of(rows)
            chosen = keys <= highest
            groups = keys if rows.groups is None else rows.groups
            return [(keys[chosen], rows.target.codes[chosen], groups[chosen])]

        return cls(*map(np.concatenate, zip(*data.sum(lowest), strict=True)))

    def repeated(self) -> Array:
        ordered = np.sort(self.keys)
        return ordered[1:][ordered[1:] == ordered[:-1]]


def grouped(
    data: Dataset[Rows], inputs_of: Callable[[Rows], Any], notes: list[Note]
) -> Dataset[Rows] | None:
    """The dataset with duplicates grouped. None if there are none beyond what chance explains.

    `inputs_of` gives a list of columns or a matrix. The labels must be coded as classes.
    """
    inputs, share = inputs_of(data.sample), min(1.0, _SKETCHED_ROWS / data.total)
    width = width_of(inputs)
    if not width or data.sample.units is not None:
        return None
    stride = 1 if hasattr(inputs, "indptr") else 1 + width // _PREHASH_COLUMNS
    keys_of = functools.partial(_keys, inputs_of, stride, np.zeros(0))
    sketch = _Sketch.of(data, keys_of, share)
    # If those columns have few values, a sketch may miss all of them, and so come out too small.
    is_short = share < 1 and len(sketch.keys) < _SKETCHED_ROWS / 2
    if stride > 1 and (len(sketch.repeated()) or is_short):
        colliding = sketch.repeated() if share == 1 else None
        keys_of = functools.partial(_keys, inputs_of, stride, colliding)
        sketch = _Sketch.of(data, keys_of, share)
    count = len(sketch.repeated())
    if not count or len(sketch.keys) - count < LEAST_SUBJECTS:
        return None
    # Duplicates share a label, while rows that match by chance often differ in it.
    copies = np.unique(sketch.keys, return_inverse=True)[1]
    actual, by_chance = conflicts(copies, sketch.classes)
    if actual > MAX_CONFLICT_RATIO * by_chance:
        return None
    keys = keys_of(data.sample)
    sample = replace(data.sample, groups=keys)
    distinct = np.unique(keys, return_index=True)[1]
    if match_by_chance(inputs, distinct, data.total):
        return None
    amount = counted(count, "such row") if share == 1 else f"about {count / share:,.0f} such rows"
    notes.append(Note("rows", f"Copies of a row are held out together: {amount}."))
    if data.sample.groups is not None and (step := _joining_subjects(sketch.groups, copies)):
        return data.map(step)
    return data.map(lambda rows: replace(rows, groups=keys_of(rows)), sample)


def _keys(
    inputs_of: Callable[[Rows], Any], stride: int, colliding: Array | None, rows: Rows
) -> Array:
    """Each row's hash, from every `stride`th column.

    All columns are used for rows whose short hash is in `colliding`, or if that is None.
    """
    inputs = inputs_of(rows)
    if stride == 1 or colliding is None:
        return row_keys(inputs)
    keys = row_keys(inputs[::stride] if isinstance(inputs, list) else inputs[:, ::stride])
    if not len(colliding):
        return keys
    some = np.flatnonzero(np.isin(keys, colliding, kind="sort"))
    if len(some):
        part = [one[some] for one in inputs] if isinstance(inputs, list) else inputs[some]
        keys[some] = row_keys(part)
    return keys


def width_of(inputs: Any) -> int:
    return len(inputs) if isinstance(inputs, list) else int(inputs.shape[1])


def match_by_chance(inputs: Any, rows: Array, cases: float) -> bool:
    """Whether, among so many `cases` with values like those of `rows`, equal ones are usual."""
    return cases * _tie_probability(inputs, rows[:_PROBE_ROWS]) >= _CHANCE_COPIES


def _tie_probability(inputs: Any, rows: Array) -> float:
    """The probability that two rows are equal, if the columns are independent."""
    if isinstance(inputs, list):
        columns = [column[rows] for column in inputs[:: 1 + len(inputs) // _PROBE_COLUMNS]]
    else:
        part = inputs[rows]
        part = part[:, np.argsort(-(part != 0).sum(axis=0))[:_PROBE_COLUMNS]]
        columns = list(as_dense(part).T)
    counts = (np.unique(row_keys([column]), return_counts=True)[1] for column in columns)
    return float(np.prod([np.square(one / len(rows)).sum() for one in counts]))


def _joining_subjects(groups: Array, copies: Array) -> Callable[[Rows], Rows] | None:
    """A step that merges the groups of subjects who share a duplicated row.

    None if one group would then hold most rows. The rows are then grouped as duplicates only.
    """
    import scipy.sparse
    from scipy.sparse.csgraph import connected_components

    keys, subjects = np.unique(groups, return_inverse=True)
    size = len(keys) + copies.max() + 1
    edges = subjects, len(keys) + copies
    links = scipy.sparse.coo_array((np.ones(len(copies)), edges), (size, size))
    components = connected_components(links, directed=False)[1][: len(keys)]
    if 2 * np.bincount(components[subjects]).max() > len(subjects):
        return None
    leaders = keys[np.unique(components, return_index=True)[1]][components]

    def join(rows: Rows) -> Rows:
        assert rows.groups is not None
        at = keys.searchsorted(rows.groups) % len(keys)
        return replace(rows, groups=np.where(keys[at] == rows.groups, leaders[at], rows.groups))

    return join
