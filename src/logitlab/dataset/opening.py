"""From the data as a user gives it to a `Dataset` of labelled rows, in memory or streamed."""

import functools
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from logitlab import limits, threads
from logitlab.arrays import row_bytes
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.rows import Rows, gather
from logitlab.dataset.target import Roles
from logitlab.errors import InputError
from logitlab.io import chunks, cluster
from logitlab.io.file import Hints, as_file, is_dask
from logitlab.io.parts import Parts, Spill
from logitlab.io.reading import as_table
from logitlab.options.request import Request
from logitlab.table import labels
from logitlab.table.joining import concatenated
from logitlab.table.table import Coded, Table

_SAMPLE_BYTES, _LEAST_SAMPLE = 60_000_000, 20_000
_LABEL_BYTES = 40  # for a row's label, weight, position and the like
_RUNS = 16  # Each part's share of the sample is so many runs of rows, which touch few pages.


@contextmanager
def opened(request: Request, may_stream: bool) -> Iterator[Dataset[Rows]]:
    """The request's rows: in memory if they fit, and otherwise streamed until the block ends."""
    target = request.formula.target if request.formula else request.target
    given = request.weights, request.offset, request.trials, request.group_by
    not_missing = list(map(str, request.not_missing)) or None
    roles = Roles(target, *given, request.classes, request.blank_codes, not_missing)
    hints, budget = _hints(request, roles), limits.budget(request.memory)
    if not (may_stream and (is_dask(request.data) or chunks.exceeds(request.data, request.memory))):
        table = as_table(request.data, hints)
        yield Dataset(gather(table, roles), table.rows)
        return

    for role in ("weights", "offset", "trials", "group_by"):
        if np.ndim(getattr(roles, role)):
            raise InputError(f"For data that is streamed, {role} must be the name of a column.")
    is_named = isinstance(target, str | int | None)
    if file := as_file(request.data):
        if not is_named or os.path.isfile(str(target)):
            raise InputError(
                f"{file.path} is too large for memory, so its target must be one of its columns."
            )
        tables = chunks.tables(file, hints, limits.chunk_size(budget))
        parts: Any = Spill(tables, os.fspath(file.path))
    else:
        parts = cluster.DaskParts(request.data, None if is_named else target, hints)
        roles = roles if is_named else roles._replace(target=None)  # Each partition has its own.
    with closing(parts):
        yield _streamed(parts, roles, budget)


def _hints(request: Request, roles: Roles) -> Hints:
    """The names that the options mention help a reader to find the header, and to keep text."""
    verbatim = [roles.target, roles.group_by, *request.categorical, *request.text]
    others = [*request.include]
    if request.like:
        verbatim += request.like.category_names
        others += request.like.inputs.names if request.like.inputs.named else []
    if request.formula:
        verbatim += request.formula.categorical
        others += request.formula.columns
    others += roles.weights, roles.offset, roles.trials
    names = [name for name in verbatim if isinstance(name, str)]
    return Hints([*names, *(name for name in others if isinstance(name, str))], names)


def _streamed(parts: Parts, roles: Roles, budget: float) -> Dataset[Rows]:
    total, room = sum(parts.sizes), min(_SAMPLE_BYTES, budget / 16)
    with threads.parallel():
        tables = parts.sum(functools.partial(_sample, roles, room, total))
    if not tables:
        raise InputError(f"There are no rows left to fit in {parts.origin}.")
    sample = gather(concatenated(tables, parts.origin), roles, partial=True)
    if len(sample.target.levels) > limits.MAX_CLASSES:
        labels.check_classes(sample.target.levels, sample.target.counts(), sample.target_place)
    # What the sample shows of the target holds for every part, whatever that shows by itself.
    spared = [*(roles.not_missing or ()), *map(str, sample.target.levels)]
    roles = roles._replace(not_missing=spared, proportions=sample.of_proportions)

    def read(table: Table, start: int) -> Rows:
        return gather(table, roles, start, partial=True)

    return Dataset(sample, total, parts, (read,), budget)


def _row_bytes(table: Table) -> float:
    if table.is_matrix:
        return row_bytes(table.cells)
    levels = (level for one in table.cells if isinstance(one, Coded) for level in one.levels)
    text_bytes = sum(len(level) for level in levels if isinstance(level, str))
    return 8 * len(table.names) + text_bytes // table.rows


def _sample(roles: Roles, room: float, total: int, table: Table, start: int) -> list[Table]:
    """One part's share of a sample of `room` bytes, from the rows that have a label and weight."""
    spared = ["NA", *(roles.not_missing or ())]
    plain = roles._replace(
        offset=None, trials=None, group_by=None, not_missing=spared, proportions=False
    )
    rows = gather(table, plain, partial=True)
    usable = rows.table.positions[rows.all_weights > 0]
    if not len(usable):
        return []
    wanted = max(_LEAST_SAMPLE, room / (_row_bytes(table) + _LABEL_BYTES)) * table.rows / total
    starts = np.arange(_RUNS)[:, None] + [0, min(1.0, wanted / len(usable))]
    runs = np.ceil(starts * (len(usable) / _RUNS)).astype(int)
    chosen = usable[np.concatenate([np.arange(*run) for run in runs])]
    # Joining makes a copy that keeps only its own levels.
    return [replace(concatenated([table.take(chosen)], table.origin), kept=start + chosen)]
