"""How kernels are compiled and cached."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import overload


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


class _LinkedOnly(JITCodeLibrary):
    """A helper's code, which is optimised and assembled only as a part of the kernels that use it.

    Numba would do both for the helper alone, and again at each level of the calls above it. That
    was a third of the wait for a first fit.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # This keeps a copy of the code, for the kernels.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_final_module()


class _HelperCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), "helper")
        return super().define_pipelines()


_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
OF_HELPERS = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": _HelperCompiler}


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that only kernels call. It is inlined."""
    return cast(Function, numba.njit(forceinline=True, **OF_HELPERS)(function))


def stand_in(plain: Callable[..., Any], compiled: Callable[..., Any], **options: Any) -> None:
    """Where a kernel calls `plain`, compile the other function, which may be the same one."""
    choose = functools.wraps(compiled)(lambda *_: compiled)
    overload(plain, OF_HELPERS | options, strict=False)(choose)


def as_they_are(module: Any, names: str, **options: Any) -> None:
    """Let kernels call these plain functions of a module, each compiled from its own code."""
    for name in names.split():
        stand_in(getattr(module, name), getattr(module, name), **options)


def is_ready(compiled: Any) -> bool:
    """Whether a kernel of one signature can run without being compiled first."""
    cache = getattr(compiled._cache, "_cache_file", None)
    with contextlib.suppress(Exception):  # A damaged index fails to unpickle in many ways.
        return bool(compiled.overloads or (cache and cache._load_index()))
    return False


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """An entry point: compiled on first use, then kept on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # neither the install nor the user's cache is writable
        compiled._cache = _Cache(function)
    return cast(Function, compiled)
