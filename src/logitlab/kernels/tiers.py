"""When the kernels that can also run as plain Python are compiled.

They run plain until that has taken about as long as the switch would. So no job waits for much
longer than it has already run, and a small one never does.
"""

import sys
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from logitlab.kernels import active_blocks, quadratic, whole

# Seconds in the plain solve, which is about half of a small fit's time. Compiling takes longer than
# the second figure, but it is done once for an installation and not for each process.
_LOADING_SECONDS, _COMPILING_SECONDS = 0.2, 1.5
_MOST_PLAIN_TERMS = 100  # In a larger working set, plain loops take longer than importing Numba.
_PLAIN = SimpleNamespace(**vars(quadratic) | vars(active_blocks))


class _WholeSolve:
    """`whole.solve`, in whichever form has paid for itself."""

    def __init__(self) -> None:
        self.form: Callable[..., int] = whole.solve
        self._seconds, self._has_tried_cache = 0.0, False

    def __call__(self, *arguments: Any) -> int:
        may_load = self._seconds > _LOADING_SECONDS or "numba" in sys.modules
        may_compile = self._seconds > _COMPILING_SECONDS
        if self.form is whole.solve and (may_compile or (may_load and not self._has_tried_cache)):
            from logitlab.kernels import compiled_whole, compiler

            self._has_tried_cache = True
            if may_compile or compiler.is_ready(compiled_whole.solve):
                self.form = compiled_whole.solve
        started = time.perf_counter()
        found = self.form(*arguments)
        self._seconds += time.perf_counter() - started
        return found


solve_whole: Callable[..., int] = _WholeSolve()


def for_working_set(terms: float) -> Any:
    """The functions of `quadratic` and `active_blocks`, for a model of so many coefficients."""
    if terms <= _MOST_PLAIN_TERMS and "numba" not in sys.modules:
        return _PLAIN
    from logitlab.kernels import compiled_quadratic

    return compiled_quadratic
