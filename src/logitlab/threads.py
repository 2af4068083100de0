"""Worker threads for large jobs.

BLAS is held to one thread while they run: its own workers spin between calls and would take
the cores. A pool lives only as long as its job, so a forked child never inherits a dead one.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import Context, ContextVar
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

from logitlab.arrays import reuse_freed_memory

_LIMIT_VARIABLES = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")


class _Pool(NamedTuple):
    executor: ThreadPoolExecutor | None
    helpers: int
    over: threading.Event


_NO_POOL = _Pool(None, 0, threading.Event())
_pool = ContextVar("pool", default=_NO_POOL)
_turn = threading.Lock()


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


@contextmanager
def parallel(wanted: bool = True) -> Iterator[None]:
    """Let `ordered_sum` use threads inside this block."""
    # BLAS's limit is shared, so one job at a time may set it. Others stay in their own thread.
    if not wanted or not (turn := _turn).acquire(blocking=False):
        yield
        return
    try:
        reuse_freed_memory()
        count, over = allowed_threads(), threading.Event()
        with _blas().limit(limits=1), ThreadPoolExecutor(count, "logitlab") as executor:
            token = _pool.set(_Pool(executor, count - 1, over))
            try:
                yield
            finally:
                _pool.reset(token)
                over.set()  # after Ctrl-C or an error, the helpers take no more tasks
    finally:
        turn.release()


def ordered_sum[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> Result:
    """The sum of `function` over the items, in their order. Tuples are added part by part."""
    if len(items) == 1:
        return function(items[0])
    pool, errors = _pool.get(), np.geterr()
    tasks, lock = iter(enumerate(items)), threading.Lock()
    waiting: dict[int, Result] = {}
    total: Any = None
    added = 0

    def work() -> None:
        nonlocal total, added
        _pool.set(pool._replace(helpers=0))  # a sum inside a task stays in its thread
        with np.errstate(**errors):
            while not pool.over.is_set():
                with lock:
                    index, item = next(tasks, (-1, items[0]))
                if index < 0:
                    return
                result = function(item)
                with lock:
                    waiting[index] = result
                    while added in waiting:
                        total = add(total, waiting.pop(added))
                        added += 1
        raise CancelledError

    def help_out() -> None:
        with _blas().select(internal_api="mkl").limit(limits=1):  # its limit is for each thread
            work()

    # The caller works too, which saves waking it for every result.
    helpers = range(min(pool.helpers, len(items) - 1))
    futures = [pool.executor.submit(Context().run, help_out) for _ in helpers if pool.executor]
    Context().run(work)
    for future in futures:
        future.result()
    return total


def ordered_map[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    return ordered_sum(lambda item: [function(item)], items)


def add(total: Any, part: Any) -> Any:
    """It may change `total`. None adds nothing."""
    if total is None or part is None:
        return part if total is None else total
    if isinstance(total, tuple):
        return getattr(total, "_make", tuple)(map(add, total, part, strict=True))
    total += part
    return total
