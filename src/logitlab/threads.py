"""Worker threads for large jobs.

BLAS is held to one thread while they run: its own workers spin between calls and would take
the cores. A pool lives only as long as its job, so a forked child never inherits a dead one.
"""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_LIMIT_VARIABLES = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")


class _Pool(NamedTuple):
    executor: ThreadPoolExecutor | None
    size: int
    over: threading.Event


_NO_POOL = _Pool(None, 1, threading.Event())
_pool = ContextVar("pool", default=_NO_POOL)


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def allowed_threads() -> int:
    """The lowest of the usable cores, BLAS's current limit and the usual variables."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1, *(library["num_threads"] for library in _blas().info())]
    settings = (os.environ.get(name, "") for name in _LIMIT_VARIABLES)
    limits += [int(setting) for setting in settings if setting.isdecimal()]
    return min(limit for limit in limits if limit > 0)


class _BlasHold:
    """BLAS's limit is global, so jobs that overlap share one hold and the last one lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._restore = ExitStack()
        self._holders = 0
        self._threads = 1

    def __enter__(self) -> int:
        with self._lock:
            if not self._holders:
                self._threads = allowed_threads()
                self._restore.enter_context(_blas().limit(limits=1))
            self._holders += 1
            return self._threads

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._restore.close()

    def renew_lock(self) -> None:
        self._lock = threading.Lock()


_hold = _BlasHold()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_hold.renew_lock)


@contextmanager
def parallel(wanted: bool = True) -> Iterator[None]:
    """Let `ordered_map` use threads inside this block."""
    if not wanted or _pool.get() is not _NO_POOL:
        yield
        return
    with _hold as count:
        over = threading.Event()
        in_worker = _Pool(None, 1, over)
        executor = ThreadPoolExecutor(count, "logitlab", _pool.set, (in_worker,))
        token = _pool.set(_Pool(executor, count, over))
        try:
            yield
        finally:
            _pool.reset(token)
            over.set()
            executor.shutdown(cancel_futures=True)


def ordered_map(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield `function` of each item in order, holding only a few results at a time."""
    executor, count, over = _pool.get()
    if executor is None or count == 1 or len(items) == 1:
        for item in items:
            if over.is_set():  # a worker's inner loop ends early after Ctrl-C
                raise CancelledError
            yield function(item)
        return
    pending: deque[Future[Result]] = deque()
    for item in items:
        # NumPy's error state is per thread; the workers take the caller's.
        pending.append(executor.submit(np.errstate(**np.geterr())(function), item))
        if len(pending) > 2 * count:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def ordered_sum(function: Callable[[Item], Result], items: Sequence[Item]) -> Result:
    """The sum of `function` over the items. Tuples are added part by part."""
    if len(items) == 1:
        return function(items[0])
    return functools.reduce(_add, ordered_map(function, items))


def _add(total: Any, part: Any) -> Any:
    if isinstance(total, tuple):
        return tuple(map(_add, total, part))
    total += part
    return total
