"""Time to the same answer. Each contender runs in a process of its own, under a time limit."""

import contextlib
import ctypes
import importlib
import importlib.util
import math
import multiprocessing
import os
import re
import shutil
import signal
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_DECISIVE = 1.5  # Whatever the limit, a peer gets so many times our own time, which decides a row.
TOLERANCES = [10.0**-power for power in range(2, 13)]


class Outcome(NamedTuple):
    result: Any
    passes: int | None = None
    seconds: float | None = None  # of a peer in another program, which times itself


class Contender(NamedTuple):
    run: Callable[[Any, Any], Outcome]  # of the data and a tolerance
    package: str
    has_tolerance: bool = True
    start_up: float = 0.0  # seconds that a run may take off the clock


class Row(NamedTuple):
    load: Callable[[], Any]
    contenders: dict[str, Contender]
    badness: Callable[[Any, Outcome], Any]  # the neutral evaluator, for each lam; lower is better
    target: float
    slack: float = 1e-6  # how far above the lowest badness a peer may be, relatively


class Run(NamedTuple):
    seconds: float
    badness: Any
    megabytes: float  # at the peak, beyond what the process held before
    passes: int | None


class Comparison(NamedTuple):
    ours: Run
    first_call: float  # seconds, with imports and the loading of kernels
    peer: str
    theirs: Run
    excess: float  # of our badness over the lowest, relatively

    @property
    def ratio(self) -> float:
        return self.theirs.seconds / self.ours.seconds


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{seconds * 1e3:.3g} ms"


def _peak_megabytes(reset: bool) -> float:
    if sys.platform != "linux":
        return math.nan
    if reset:
        ctypes.CDLL(None).malloc_trim(0)  # or memory freed by an earlier run would be reused unseen
        Path("/proc/self/clear_refs").write_text("5")
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def _serve(make: Callable[[], Row], name: str, connection: Any) -> None:
    os.setpgid(0, 0)
    warnings.simplefilter("ignore")
    row = make()
    data, (run, package, *_) = row.load(), row.contenders[name]
    if name != "logitlab" and not shutil.which(package):
        importlib.import_module(package)
    connection.send(None)
    while True:
        tolerance, repeats = connection.recv()
        before = _peak_megabytes(reset=True)
        times = []
        for _ in range(repeats):
            started = time.perf_counter()
            outcome = run(data, tolerance)
            times.append(outcome.seconds or time.perf_counter() - started)
            if outcome.seconds:
                break
        megabytes = _peak_megabytes(reset=False) - before
        connection.send(None)  # the evaluator is not on the clock
        seconds = statistics.median(times)
        connection.send(Run(seconds, row.badness(data, outcome), megabytes, outcome.passes))


class Worker:
    _latest: Worker | None = None

    def __init__(self, make: Callable[[], Row], name: str) -> None:
        # Ours starts with nothing imported, so that its first call is a real one.
        context = multiprocessing.get_context("spawn" if name == "logitlab" else "forkserver")
        context.set_forkserver_preload(["pandas", "sklearn.linear_model"])
        self.name, self.tolerance = name, math.nan
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(make, name, theirs))
        self._process.start()
        theirs.close()
        self._connection.recv()

    def run(self, tolerance: float, limit: float = 3_600, usual: float = 1.0) -> Run:
        """A call that `usual`ly takes little time is repeated, and its median taken."""
        if Worker._latest is not self:
            time.sleep(0.2)  # lets the last contender's threads stop spinning
        Worker._latest = self
        self._connection.send((tolerance, max(1, min(200, int(0.1 / usual)))))
        if not self._connection.poll(limit):
            raise TimeoutError
        self._connection.recv()
        return self._connection.recv()

    def close(self) -> None:
        if self._process.pid and self._process.is_alive():
            with contextlib.suppress(ProcessLookupError):  # One that failed may have just ended.
                os.killpg(self._process.pid, signal.SIGKILL)  # with any command that it is running
        self._process.join()


def _qualify(
    worker: Worker, tolerances: list[float], goal: Any, limit: float, best: float
) -> Run | None:
    """The run at the loosest tolerance that reaches the goal, unless it is far behind `best`."""
    for position, tolerance in enumerate(tolerances):
        # The first call also pays for some imports.
        run = worker.run(tolerance, limit + (0 if position else 1))
        if np.all(run.badness <= goal):
            if position and np.all(worker.run(3 * tolerance, 2 * limit).badness <= goal):
                tolerance *= 3
            worker.tolerance = tolerance
            return (
                run
                if run.seconds > 20 and not position
                else worker.run(tolerance, usual=run.seconds / 10)
            )
        if position and run.seconds > 2 * best:
            break
    return None


def measure(
    name: str,
    make: Callable[[], Row],
    runs: int,
    limit: float,
    only: Collection[str] = (),
    enough: float = math.inf,
) -> Comparison:
    """`only` may hold peers' names, each with an optional "@tolerance" to start from.

    A peer is not waited for once it is `enough` times slower than we are.
    """
    row, ours = make(), Worker(make, "logitlab")
    workers = [ours]
    try:
        first_call, warm = ours.run(math.nan), ours.run(math.nan)
        lowest, best, fastest = warm.badness, math.inf, None
        timed_out, limit = False, min(limit, 2 + enough * warm.seconds)
        limit = max(limit, _DECISIVE * warm.seconds)
        starts = dict(item.partition("@")[::2] for item in only)
        for peer, contender in list(row.contenders.items())[1:]:
            if (only and peer not in starts) or not _installed(contender.package):
                continue
            start = float(starts.get(peer) or TOLERANCES[0])
            tolerances = [start, *(t for t in TOLERANCES if t < start and contender.has_tolerance)]
            workers.append(worker := Worker(make, peer))
            try:
                patience = min(limit, 1.2 * best + 0.1) + contender.start_up
                run = _qualify(worker, tolerances, lowest * (1 + row.slack), patience, best)
                verdict = (
                    f"{run.seconds:.4g} s at {worker.tolerance:g}" if run else "not close enough"
                )
            except (TimeoutError, EOFError) as error:
                timed_out |= isinstance(error, TimeoutError)
                run, verdict = (
                    None,
                    "over the limit" if isinstance(error, TimeoutError) else "failed",
                )
            print(f"  {name}, {peer}: {verdict}", file=sys.stderr, flush=True)
            loser: Worker | None = worker
            if run and run.seconds < best:
                loser, fastest, best = fastest, worker, run.seconds
            lowest = np.minimum(lowest, run.badness) if run else lowest
            if loser:
                loser.close()
        if not best < math.inf and not timed_out:
            raise SystemExit(f"No peer finished {name}. Install them: pip install '.[peers]'")
        too_slow = Run(limit, math.nan, math.nan, None)  # then the ratio is a lower bound
        pairs = [
            (
                ours.run(math.nan, usual=warm.seconds),
                fastest.run(fastest.tolerance, usual=best) if fastest else too_slow,
            )
            for _ in range(runs)
        ]
    finally:
        for worker in workers:
            worker.close()
    mine, theirs = (
        Run(*map(_median, zip(*side, strict=True))) for side in zip(*pairs, strict=True)
    )
    peer = _title(fastest, row) if fastest else "none within the limit"
    excess = float(np.max(mine.badness / lowest - 1))
    return Comparison(mine, first_call.seconds, peer, theirs, excess)


def _installed(package: str) -> bool:
    """A Python package, or a program."""
    return bool(shutil.which(package) or ("/" not in package and importlib.util.find_spec(package)))


def _title(worker: Worker, row: Row) -> str:
    return worker.name + f"@{worker.tolerance:.0e}" * row.contenders[worker.name].has_tolerance


def _median(values: tuple[Any, ...]) -> Any:
    return None if any(one is None for one in values) else np.median(values, axis=0)
