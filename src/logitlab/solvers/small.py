"""Problems whose Hessian is small are solved whole, by `kernels.whole`.

It runs as plain NumPy until small fits have used as much time as loading the compiled form would,
or compiling it if it is not in the cache. So no job waits for much longer than it has already run.
"""

import math
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from logitlab.arrays import Floats
from logitlab.design.dense import ArrayDesign
from logitlab.kernels import whole
from logitlab.objective import Objective
from logitlab.objective.source import MemorySource
from logitlab.solvers.stopping import Solution, promised_gap

# Seconds in the solve, which is about half of a small fit's time.
_LOADING_SECONDS, _COMPILING_SECONDS = 0.2, 10.0
# Past these, the general solver's sampled and reused curvature pays. Work is rows x coefficients^2.
_MOST_MARGINS, _MOST_SMOOTH_WORK, _MOST_LASSO_WORK = 10_000, 3e6, 8e6
_FACTORISING_ROWS = 200  # Factorising a Hessian costs about as much as this many more rows.


class _Runner:
    """Runs the solve in whichever form has paid for itself."""

    def __init__(self) -> None:
        self.solve: Callable[..., tuple[int, float]] = whole.solve
        self._seconds, self._has_tried_cache = 0.0, False

    def __call__(self, *arguments: Any) -> tuple[int, float]:
        may_load = self._seconds > _LOADING_SECONDS or "numba" in sys.modules
        may_compile = self._seconds > _COMPILING_SECONDS
        if self.solve is whole.solve and (may_compile or (may_load and not self._has_tried_cache)):
            from logitlab.kernels import compiled_whole, compiler

            self._has_tried_cache = True
            if may_compile or compiler.is_ready(compiled_whole.solve):
                self.solve = compiled_whole.solve
        started = time.perf_counter()
        found = self.solve(*arguments)
        self._seconds += time.perf_counter() - started
        return found


run = _Runner()


class SmallProblem:
    """An objective's rows in the form that `kernels.whole` takes, for any of its penalties."""

    def __init__(self, objective: Objective, source: MemorySource, cells: Floats) -> None:
        labels, weights, offset, *_ = source.response
        self._objective = objective
        self._rows = (
            np.require(cells.T, requirements=("C", "W")),
            np.array(labels, np.float64, ndmin=2),
            np.array(labels, np.intp),
            np.array(weights, np.float64, ndmin=2),
            np.zeros((objective.loss.outputs, source.rows)) + (0.0 if offset is None else offset),
        )

    @classmethod
    def of(cls, objective: Objective) -> "SmallProblem | None":
        source, norms, outputs = objective.source, objective.penalty.norms, objective.loss.outputs
        if not isinstance(source, MemorySource) or type(source.design) is not ArrayDesign:
            return None
        if source.rows * outputs > _MOST_MARGINS or (norms and norms.groups is not None):
            return None
        if norms is None and source.width * outputs > _most_terms(objective):
            return None
        return cls(objective, source, source.design.cells)

    def solve(self, start: Floats, largest_gap: float | None) -> Solution | None:
        """Without `largest_gap`, a rough fit with no proof. None if it needs the general solver."""
        objective, (ridge, norms, _) = self._objective, self._objective.penalty
        penalties = [ridge, 0 * ridge if norms is None else norms.strength]
        if len(start) > 1:
            penalties = [np.tile(part, len(start)) for part in penalties]
        problem = whole.Problem(*self._rows, penalties[0], penalties[1], norms is None)
        flat, history = start.flatten(), np.empty(whole.MOST_STEPS)
        steps, gap = run(problem, flat, largest_gap is None, _most_terms(objective), history)
        objective.passes += 2 * steps
        if not gap < math.inf:
            return None
        coefs = flat.reshape(start.shape)
        point = objective.at(coefs if norms else objective.loss.canonical(coefs))
        values = [*history[: steps - 1].tolist(), point.value]
        if largest_gap is None:
            return Solution(point, "stopped", 0.0, values)
        is_proven = gap <= promised_gap(point.value, largest_gap)
        return Solution(point, "converged", gap, values) if is_proven else None


def _most_terms(objective: Objective) -> int:
    work = _MOST_LASSO_WORK if objective.penalty.norms else _MOST_SMOOTH_WORK
    return int(math.sqrt(work / (objective.source.rows + _FACTORISING_ROWS)))
