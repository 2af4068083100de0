"""Using a model on data that is read a part at a time."""

import dataclasses
import functools
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from logitlab import limits, threads
from logitlab.dataset.rows import unlabelled_notes
from logitlab.dataset.target import Roles
from logitlab.errors import FitWarning, InputError, counted, warn
from logitlab.io import chunks, cluster
from logitlab.io.file import as_file, is_dask
from logitlab.metrics.labelled import Scorable
from logitlab.metrics.tally import Tally
from logitlab.model import prediction
from logitlab.model.record import Record
from logitlab.notes import Note
from logitlab.table import ranges
from logitlab.table.table import Table

_MOST_WARNINGS = 5


def tables(record: Record, data: Any, memory: Any, verbatim: Sequence[Any] = ()) -> Iterator[Table]:
    """The data as one table or, if it is too large, as several."""
    if not (file := as_file(data)) or not chunks.exceeds(file, memory):
        yield prediction.table_for(record, data, verbatim)
        return
    size = limits.chunk_size(limits.budget(memory)) // max(1, len(record.classes) // 10)
    large = 0
    with warnings.catch_warnings(record=True, action="always", category=FitWarning) as caught:
        for table in chunks.tables(file, prediction.hints_for(record, verbatim), size):
            large += table.rows >= ranges.LARGE_BATCH
            yield dataclasses.replace(table, is_part=True)
    _warn_briefly(caught or [], large)


def _warn_briefly(caught: list[warnings.WarningMessage], parts: int) -> None:
    """Repeat a few of the parts' warnings. A `Refusal` from all large `parts` is an error."""
    texts = [one.message.args[0] for one in caught if isinstance(one.message, FitWarning)]
    refusals = [text for text in texts if isinstance(text, ranges.Refusal)]
    for refusal in refusals[:_MOST_WARNINGS]:
        if sum(other.column == refusal.column for other in refusals) >= parts:
            raise InputError(f"In every part of the data, as in the first: {refusal}")
    messages = list(dict.fromkeys(str(one.message) for one in caught))
    for message in messages[:_MOST_WARNINGS]:
        warn(f"In one part of the data: {message}")
    if len(messages) > _MOST_WARNINGS:
        warn(f"There were {counted(len(messages) - _MOST_WARNINGS, 'more warning')} like those.")


def scored(record: Record, data: Any, roles: Roles, memory: Any) -> tuple[Scorable, list[Note]]:
    """Labelled data, ready for its scores, and notes on how it was read."""
    if not (is_dask(data) or chunks.exceeds(data, memory)):
        rows = prediction.rows_for(record, data, roles)
        return prediction.labelled(record, rows), rows.notes + unlabelled_notes(rows.unlabelled)
    labels = None if isinstance(roles.target, str | int | None) else roles.target
    has_arrays = any(map(np.ndim, (roles.weights, roles.offset, roles.trials)))
    if has_arrays or (labels is not None and not is_dask(data)):
        raise InputError(
            "For data that is streamed, the target, weights and offset must be columns."
        )
    if labels is not None:
        roles = roles._replace(target="first")  # Each partition has its own.

    def of_part(table: Table, _: int = 0) -> tuple[Tally, int]:
        rows = prediction.rows_for(record, table, roles, partial=True)
        return prediction.labelled(record, rows).tally(record.link), rows.unlabelled

    verbatim = [record.target if roles.target is None else roles.target]
    if is_dask(data):
        hints = prediction.hints_for(record, verbatim)
        with closing(cluster.DaskParts(data, labels, hints)) as parts:
            total: Any = parts.sum(of_part)
    else:
        total = functools.reduce(threads.add, map(of_part, tables(record, data, memory, verbatim)))
    if total is None or not total[0].rows:
        raise InputError("There are no labelled rows to score.")
    return total[0], unlabelled_notes(total[1])
