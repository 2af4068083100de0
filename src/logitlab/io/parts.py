"""Rows that are too many to hold at once: a file's chunks, or a Dask collection's partitions."""

import contextlib
import dataclasses
import io
import mmap
import pickle
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import numpy as np

from logitlab import progress, threads
from logitlab.errors import InputError
from logitlab.table.table import Table


class Parts(Protocol):
    """Tables that can be read again and again, as `Spill` and `cluster.DaskParts` are."""

    origin: str
    sizes: list[int]  # the rows of each
    delay: float  # of a pass beyond its work, in rough nanoseconds
    passes: int

    def sum[Total](self, work: Callable[[Table, int], Total | None]) -> Total:
        """Add up, in order, `work` of each part and its first row's position. None adds nothing."""


class Spill:
    """Parsed tables in a temporary file.

    The file has no name, so no one else can open it, and it is gone however the process ends.
    A chunk is mapped only while it is worked on, so memory does not grow with the rows.
    """

    delay = 0.0

    def __init__(self, tables: Iterable[Table], origin: str) -> None:
        self.origin, self.passes = origin, 1
        self.sizes: list[int] = []
        self._names: list[str] = []
        self._spans: list[list[slice]] = []  # of each part's pickle, and then of its arrays
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (`close` does)
        try:
            with ThreadPoolExecutor(1) as writer:  # one chunk is written while the next is parsed
                writing: Any = writer.submit(lambda: None)
                for table in tables:
                    writing.result()
                    writing = writer.submit(self._write, table)
                writing.result()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with contextlib.suppress(OSError):  # on a full disk, it fails again to write what is left
            self._file.close()

    def _write(self, table: Table) -> None:
        file, arrays, spans = self._file, list[pickle.PickleBuffer](), []
        # All parts have the same names, and sparse ones may have millions.
        self._names = table.names
        table = dataclasses.replace(table, names=[])
        skeleton = pickle.dumps(table, pickle.HIGHEST_PROTOCOL, buffer_callback=arrays.append)
        file.seek(-file.tell() % mmap.ALLOCATIONGRANULARITY, io.SEEK_CUR)
        try:
            for content in (memoryview(skeleton), *(array.raw() for array in arrays)):
                spans.append(slice(file.tell(), file.tell() + len(content)))
                file.write(content)
                file.write(bytes(-len(content) % 128 + 64))  # Columns must not share cache sets.
            file.flush()
        except OSError as error:
            raise InputError(
                f"There is no room in {tempfile.gettempdir()} for a parsed copy of {self.origin} "
                f"({error.strerror}). Set TMPDIR to a larger disk."
            ) from None
        self._spans.append(spans)
        self.sizes.append(table.rows)

    def _read(self, number: int) -> Table:
        spans = self._spans[number]
        start, size = spans[0].start, spans[-1].stop - spans[0].start
        mapped = mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=start)
        view = np.frombuffer(mapped, np.uint8)  # Columns of one array can be read as one matrix.
        skeleton, *arrays = (view[span.start - start : span.stop - start] for span in spans)
        table: Table = pickle.loads(skeleton.data, buffers=arrays)
        table.names = self._names
        return table

    def sum[Total](self, work: Callable[[Table, int], Total | None]) -> Total:
        self.passes += 1
        starts, clock = np.cumsum([0, *self.sizes]).tolist(), progress.Clock()

        def part(number: int) -> Any:
            clock.report(f"pass {self.passes} over the rows", starts[number] / starts[-1])
            return work(self._read(number), starts[number])

        return threads.ordered_sum(part, range(len(self.sizes)))
