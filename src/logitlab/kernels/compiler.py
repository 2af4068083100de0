"""How kernels are compiled and cached."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


@functools.cache
def _sources_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()


class _Cache(FunctionCache):
    """Numba's cache, but stale when any kernel file changes, since kernels inline one another."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _sources_digest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a file that is empty or damaged fails to unpickle in many ways
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):  # a full disk costs only the next process's time
            super().save_overload(signature, compiled)


def helper(function: Function) -> Function:
    """A function that only kernels call."""
    compiled = numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
    return cast(Function, compiled)


def is_ready(compiled: Any) -> bool:
    """Whether a kernel of one signature can run without being compiled first."""
    cache = getattr(compiled._cache, "_cache_file", None)
    with contextlib.suppress(Exception):  # A damaged index fails to unpickle in many ways.
        return bool(compiled.overloads or (cache and cache._load_index()))
    return False


def kernel(function: Function) -> Function:
    """An entry point: compiled on first use, then kept on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # neither the install nor the user's cache is writable
        compiled._cache = _Cache(function)
    return cast(Function, compiled)
