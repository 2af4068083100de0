"""Using a model on data that is read a part at a time."""

import dataclasses
import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from logitlab import limits, threads
from logitlab.arrays import Array, Floats
from logitlab.dataset import grouping
from logitlab.dataset.rows import Rows, unlabelled_notes
from logitlab.dataset.target import Roles
from logitlab.errors import FitWarning, InputError, counted, warn
from logitlab.io import chunks, cluster
from logitlab.io.file import as_file, is_dask
from logitlab.metrics.labelled import Labelled, Scorable
from logitlab.metrics.tally import Tally
from logitlab.model import prediction
from logitlab.model.prediction import NewRows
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


def applied(record: Record, data: Any, offset: Any, finish: Callable[[Floats], Array]) -> Array:
    """Apply `finish` to each row's margins, for data in memory, in large files or on Dask."""
    if not is_dask(data):
        found = [part.finished(finish) for part in new_rows(record, data, offset)]
        return found[0] if len(found) == 1 else np.concatenate(found)
    if np.ndim(offset):
        raise InputError("For data that is streamed, offset must be the name of a column.")
    like = finish(np.zeros((len(record.coef), 0))).T
    return cluster.lazily(
        lambda part: NewRows.of(record, part, offset).finished(finish), data, like
    )


def new_rows(record: Record, data: Any, offset: Any, memory: Any = None) -> Iterator[NewRows]:
    """The data in parts. With an array of offsets it is in memory, and so is one part."""
    is_whole = offset is not None and np.ndim(offset) > 0
    for part in [data] if is_whole else tables(record, data, memory):
        yield NewRows.of(record, part, offset)


def summed(
    record: Record,
    data: Any,
    memory: Any,
    work: Callable[[Table], Any],
    verbatim: Sequence[Any] = (),
    labels: Any = None,
) -> Any:
    """Add up `work` of each part of the data, by the rules of `threads.add`."""
    if not is_dask(data):
        return functools.reduce(threads.add, map(work, tables(record, data, memory, verbatim)))
    with closing(cluster.DaskParts(data, labels, prediction.hints_for(record, verbatim))) as parts:
        return parts.sum(lambda table, _: work(table))


def scored(record: Record, data: Any, roles: Roles, memory: Any) -> tuple[Scorable, list[Note]]:
    """Labelled data, ready for its scores, and notes on how it was read."""
    groups, notes = scored_by(record, data, roles, memory)
    return groups[None], notes


def scored_by(
    record: Record, data: Any, roles: Roles, memory: Any, by: Any = None, period: str | None = None
) -> tuple[dict[Any, Scorable], list[Note]]:
    """The same for each group. Without `by`, there is the one group None."""
    verbatim = [record.target if roles.target is None else roles.target]

    def by_group(rows: Rows) -> dict[Any, Labelled]:
        whole = prediction.labelled(record, rows)
        if by is None or not rows:
            return {None: whole} if rows else {}
        members = grouping.members(rows, by, period, record.schema)
        return {group: whole.take(own) for group, own in members.items()}

    if not (is_dask(data) or chunks.exceeds(data, memory)):
        rows = prediction.rows_for(record, data, roles)
        found: Any = by_group(rows)
        notes = rows.notes + unlabelled_notes(rows.unlabelled)
        return found if by is None else grouping.in_order(found), notes
    labels = None if isinstance(roles.target, str | int | None) else roles.target
    has_arrays = any(map(np.ndim, (roles.weights, roles.offset, roles.trials, by)))
    if has_arrays or (labels is not None and not is_dask(data)):
        raise InputError(
            "For data that is streamed, the target, weights, offset and groups must be columns."
        )
    if labels is not None:
        roles = roles._replace(target="first")  # Each partition has its own.

    def of_part(table: Table) -> tuple[_Tallies, int]:
        rows = prediction.rows_for(record, table, roles, partial=True)
        tallies = {
            grouping.key(group, record.schema): (group, own.tally(record.link))
            for group, own in by_group(rows).items()
        }
        return _Tallies(tallies), rows.unlabelled

    total = summed(record, data, memory, of_part, verbatim, labels)
    if not (
        found := {group: one for group, one in (total[0] if total else {}).values() if one.rows}
    ):
        raise InputError("There are no labelled rows to score.")
    return found if by is None else grouping.in_order(found), unlabelled_notes(total[1])


class _Tallies(dict[Any, tuple[Any, Tally]]):
    """Each group's name and tally, by its key."""

    def __add__(self, other: _Tallies) -> _Tallies:
        for key, (group, tally) in other.items():
            self[key] = (self[key][0], self[key][1] + tally) if key in self else (group, tally)
        grouping.require_few(len(self))
        return self
