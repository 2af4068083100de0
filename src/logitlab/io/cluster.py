"""Dask arrays and DataFrames. Their rows stay on the workers, and only sums come back."""

import copy
import dataclasses
import functools
import itertools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from logitlab import progress, threads
from logitlab.arrays import Array
from logitlab.errors import InputError
from logitlab.io import chunks, memory
from logitlab.io.file import File, Hints, is_dask
from logitlab.io.reading import as_table
from logitlab.table.table import Table, misaligned, row_labels

_FAN_IN = 16  # results that one task adds up, so that few are held at once or sent to the client
_PARTITION_BYTES = 100_000_000


def is_frame(data: Any) -> bool:
    return hasattr(data, "map_partitions")


def by_rows(array: Any) -> Any:
    """The array as a matrix whose chunks hold whole rows."""
    if array.ndim not in (1, 2):
        raise InputError(f"The data must be rows by columns, not of shape {array.shape}.")
    array = array[:, None] if array.ndim == 1 else array
    return (array.compute_chunk_sizes() if np.isnan(array.shape[0]) else array).rechunk({1: -1})


def _table(part: Any, number: int, labels: Any = None) -> Table:
    table = as_table(part, Hints())
    if table.is_sparse:
        raise InputError("A Dask array must be dense. Compute a sparse one, and pass the matrix.")
    table.origin, table.is_part = f"partition {number}", True
    if labels is not None:
        table.own_target = memory.as_column(labels, "the target")
        if len(table.own_target) != table.rows:
            raise InputError(
                f"Partition {number} has {table.rows:,} rows, but {len(table.own_target):,} "
                "labels. Take the data and the target from one collection."
            )
    table.index = None
    return table


def _index_sums(part: Any, labels: Any) -> Array:
    """Whether two indexes differ here, and a checksum of their labels that ignores the order."""
    ours, theirs = row_labels(part), row_labels(labels)
    if theirs is None or len(ours) != len(theirs) or ours.equals(theirs):
        return np.zeros(2, np.uint64)
    from pandas.util import hash_pandas_object

    difference = hash_pandas_object(ours).to_numpy() - hash_pandas_object(theirs).to_numpy()
    return np.array([1, difference.sum()], np.uint64)


def _quietly(work: Callable[[Table, int], Any], table: Table, start: int) -> Any:
    with np.errstate(all="ignore"):
        return work(table, start) if table.rows else None


def _total(*parts: Any) -> Any:
    """The sum of the parts. The first is copied, since a scheduler may reuse a result."""
    return functools.reduce(threads.add, parts[1:], copy.deepcopy(parts[0]))


class RemoteFiles(NamedTuple):
    """Files that the workers read for themselves, with the same readers as anywhere else."""

    file: File

    def __dask_graph__(self) -> None:
        return None


def _read(whole: File, path: str, hints: Hints) -> list[Table]:
    return list(chunks.tables(whole, hints, _PARTITION_BYTES, only=path))


def _remote_tables(file: File, hints: Hints) -> list[Any]:
    import dask

    file = dataclasses.replace(file, path=os.path.abspath(os.path.expanduser(file.path)))
    paths = dask.delayed(functools.partial(chunks.paths, file))().compute()
    reads = (functools.partial(_read, file, path, hints) for path in paths)
    lists = dask.persist(*(dask.delayed(read)() for read in reads))
    counts = dask.compute(*map(dask.delayed(len), lists))
    tables = [one[at] for one, count in zip(lists, counts, strict=True) for at in range(count)]
    if not tables:
        raise InputError(f"{file.path} has no rows of data.")
    first = dask.delayed(Table.take)(tables[0], np.arange(0))
    return [dask.delayed(chunks.with_columns_of)(table, first) for table in tables]


def _partitions(data: Any, labels: Any) -> list[Any]:
    import dask

    data = data if is_frame(data) else by_rows(data)
    others = [] if labels is None else _label_blocks(labels, data)
    blocks = _blocks(data)
    if is_frame(data) and hasattr(labels, "index"):
        blocks, others = dask.persist(blocks, others)
        sums = np.sum(
            dask.compute(*map(dask.delayed(_index_sums), blocks, others, strict=True)), axis=0
        )
        if sums[0] and not sums[1]:
            raise misaligned("the target")
    pairs = enumerate(itertools.zip_longest(blocks, others))
    return [dask.delayed(_table)(part, number, own) for number, (part, own) in pairs]


def _label_blocks(labels: Any, data: Any) -> list[Any]:
    """The labels, cut like the data. They pair by position, since Dask's index may repeat."""
    import dask

    if is_frame(labels) and is_frame(data) and labels.npartitions == data.npartitions:
        return _blocks(labels)
    sizes = tuple(data.map_partitions(len).compute()) if is_frame(data) else data.chunks[0]
    if is_dask(labels):
        labels = by_rows(labels.to_dask_array(lengths=True) if is_frame(labels) else labels)
    elif not hasattr(labels, "iloc"):
        labels = memory.as_column(labels, "the target")
    if len(labels) != sum(sizes):
        raise InputError(f"There are {sum(sizes):,} rows, but {len(labels):,} labels.")
    if is_dask(labels):
        return _blocks(labels.rechunk({0: sizes}))
    runs = itertools.starmap(slice, itertools.pairwise(np.cumsum([0, *sizes])))
    return [dask.delayed(getattr(labels, "iloc", labels)[run], traverse=False) for run in runs]


def _blocks(data: Any) -> list[Any]:
    return list(data.to_delayed() if is_frame(data) else data.to_delayed().ravel())


class DaskParts:
    """The partitions, each converted to a table once and kept. Dask remakes any that it loses."""

    origin, delay = "the Dask collection", 5e7

    def __init__(self, data: Any, labels: Any, hints: Hints) -> None:
        import dask

        progress.report("loading the partitions")
        remote = isinstance(data, RemoteFiles)
        tables = _remote_tables(data.file, hints) if remote else _partitions(data, labels)
        self._tables = dask.persist(*tables)
        self.sizes = list(dask.compute(*(table.rows for table in self._tables)))
        self.passes = 1

    def close(self) -> None:
        self._tables = ()

    def sum[Total](self, work: Callable[[Table, int], Total | None]) -> Total:
        import dask

        self.passes += 1
        progress.report(f"pass {self.passes} over the rows")
        shared = dask.delayed(_Opaque(work), traverse=False)
        starts = itertools.accumulate(self.sizes, initial=0)
        run, add = dask.delayed(_quietly), dask.delayed(_total)
        level = [run(shared, *pair) for pair in zip(self._tables, starts, strict=False)]
        while len(level) > _FAN_IN:
            level = [add(*level[at : at + _FAN_IN]) for at in range(0, len(level), _FAN_IN)]
        return _total(*dask.compute(*level))


class _Opaque:
    """Hides a function's contents from Dask, which then sends it once to each worker, as it is."""

    def __init__(self, work: Callable[[Table, int], Any]) -> None:
        self._work = work

    def __call__(self, table: Table, start: int) -> Any:
        return self._work(table, start)


def lazily(function: Callable[[Table], Any], data: Any, like: Any) -> Any:
    """A Dask array of `function` of each partition. `like` is an array of its type and width."""

    def of_part(part: Any, number: int) -> Any:
        return function(_table(part, number)) if len(part) else like[:0]

    import dask
    import dask.array

    if is_frame(data):
        sizes = [np.nan] * data.npartitions
    else:
        data = by_rows(data)
        sizes = data.chunks[0]
    blocks = []
    for number, (part, size) in enumerate(zip(_blocks(data), sizes, strict=True)):
        block = dask.delayed(of_part)(part, number)
        blocks.append(dask.array.from_delayed(block, (size, *like.shape[1:]), like.dtype))
    return dask.array.concatenate(blocks)
