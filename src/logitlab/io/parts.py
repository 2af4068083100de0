"""Rows that are too many to hold at once: a file's chunks, or a Dask collection's partitions."""

import contextlib
import io
import mmap
import pickle
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any, Protocol, TypeVar

import numpy as np

from logitlab import progress, threads
from logitlab.arrays import Array
from logitlab.errors import InputError
from logitlab.table.table import Table

Total = TypeVar("Total")


class Parts(Protocol):
    """Tables that can be read again and again, as `Spill` and `cluster.DaskParts` are."""

    origin: str
    sizes: list[int]  # the rows of each
    delay: float  # of a pass beyond its work, in rough nanoseconds
    passes: int

    def sum(self, work: Callable[[Table, int], Total | None]) -> Total:
        """Add up, in order, `work` of each part and its first row's position. None adds nothing."""


class _Writer(pickle.Pickler):
    """Pickles a table, but writes its arrays raw to `file`, so that they can be mapped back."""

    def __init__(self, skeleton: io.BytesIO, file: IO[bytes]) -> None:
        super().__init__(skeleton, pickle.HIGHEST_PROTOCOL)
        self._file, self._start = file, file.tell()

    def persistent_id(self, item: Any) -> Any:
        if not isinstance(item, np.ndarray):
            return None
        place = self._file.tell() - self._start
        self._file.write(np.ascontiguousarray(item).reshape(-1).view(np.uint8).data)
        self._file.write(bytes(-item.nbytes % 128 + 64))  # columns must not share cache sets
        return place, item.dtype.str, item.shape


class _Reader(pickle.Unpickler):
    def __init__(self, content: Array, skeleton: int) -> None:
        super().__init__(io.BytesIO(content[skeleton:].tobytes()))
        self._content = content

    def persistent_load(self, saved: Any) -> Any:
        place, dtype, shape = saved
        return np.ndarray(shape, dtype, self._content, place)


class Spill:
    """Parsed tables in a temporary file.

    The file has no name, so no one else can open it, and it is gone however the process ends.
    A chunk is mapped only while it is worked on, so memory does not grow with the rows.
    """

    delay = 0.0

    def __init__(self, tables: Iterable[Table], origin: str) -> None:
        self.origin, self.passes = origin, 1
        self.sizes: list[int] = []
        self._spans: list[tuple[int, int, int]] = []  # of the arrays, and then of the pickle
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (`close` does)
        try:
            with ThreadPoolExecutor(1) as writer:  # one chunk is written while the next is parsed
                writing: Any = writer.submit(int)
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
        file, skeleton = self._file, io.BytesIO()
        start = file.seek(-file.tell() % mmap.ALLOCATIONGRANULARITY, io.SEEK_CUR)

        try:
            _Writer(skeleton, file).dump(table)
            middle = file.tell()
            file.write(skeleton.getbuffer())
            file.flush()
        except OSError as error:
            raise InputError(
                f"There is no room in {tempfile.gettempdir()} for a parsed copy of {self.origin} "
                f"({error.strerror}). Set TMPDIR to a larger disk."
            ) from None
        self._spans.append((start, middle, file.tell()))
        self.sizes.append(table.rows)

    def _read(self, number: int) -> Table:
        start, middle, end = self._spans[number]
        mapped = mmap.mmap(self._file.fileno(), end - start, access=mmap.ACCESS_READ, offset=start)
        content = np.frombuffer(mapped, np.uint8)

        return _Reader(content, middle - start).load()

    def sum(self, work: Callable[[Table, int], Total | None]) -> Total:
        self.passes += 1
        starts, clock = np.cumsum([0, *self.sizes]).tolist(), progress.Clock()

        def part(number: int) -> Any:
            clock.report(f"pass {self.passes} over the rows", starts[number] / starts[-1])
            return work(self._read(number), starts[number])

        return threads.ordered_sum(part, range(len(self.sizes)))
