"""Converting records to JSON plus separate arrays, and back, guided by their type annotations."""

import contextlib
import dataclasses
import functools
import math
import types
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from logitlab import limits
from logitlab.arrays import Array, Floats, Indices
from logitlab.errors import require
from logitlab.table.table import position_names
from logitlab.terms.block import Block

_LONG = 1_000  # from this length, zeros and numbered names are not written out
_SHORT = 100  # An array of up to this size is read faster from JSON than from a file of its own.
_ARRAYS: Any = {Floats: ("f", float), Indices: ("i", None), Array: ("if", None)}


@functools.cache
def _fields(kind: Any) -> dict[str, Any]:
    """The fields of a dataclass or named tuple, with their types. Other kinds have none."""
    has_fields = dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")
    hints = get_type_hints(kind) if has_fields else {}
    return {name: hint for name, hint in hints.items() if get_origin(hint) is not ClassVar}


@functools.cache
def _taken_apart(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(kind), get_args(kind)


def plain(value: Any, name: str, arrays: dict[str, Array]) -> Any:
    """The value as JSON. Each array goes into `arrays`, and is replaced by its name there."""
    kind: Any = type(value)
    if fields := _fields(kind):
        saved = {key: plain(getattr(value, key), f"{name}/{key}", arrays) for key in fields}
        return {"kind": value.kind} | saved if isinstance(value, Block) else saved
    match value:
        case np.ndarray() if value.size > _LONG + 3 * np.count_nonzero(value):
            places = np.flatnonzero(value)
            parts = {"shape": value.shape, "places": places, "values": value.take(places)}
            return plain(parts, name, arrays)
        case np.ndarray() if (
            value.size <= _SHORT
            and (value.size or value.shape == (0,))
            and np.isfinite(value).all()
        ):
            return value.tolist()
        case np.ndarray():
            arrays[f"{name}.npy"] = value
            return f"{name}.npy"
        case dict():
            return {key: plain(item, f"{name}/{key}", arrays) for key, item in value.items()}
        case ["x1", *_] if len(value) > _LONG and value == position_names(len(value)):
            return {"numbered": len(value)}
        case list() | tuple():
            if set(map(type, value)) <= {str, int, float}:
                return list(value)
            return [plain(item, f"{name}/{at}", arrays) for at, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def typed(kind: Any, saved: Any, name: str, read: Callable[[str], Array]) -> Any:
    """The inverse of `plain`. It raises ValueError unless `saved` is of this kind throughout."""
    origin, arguments = _taken_apart(kind)
    if kind in _ARRAYS:
        return _array(saved, kind, name, read)
    if origin in (Union, types.UnionType):
        for option in arguments:
            with contextlib.suppress(ValueError):
                return typed(option, saved, name, read)
        raise ValueError(f"bad {name}")
    if dataclasses.is_dataclass(saved):  # A migration has built it.
        return saved
    if kind is Block:
        kind = {one.kind: one for one in Block.__subclasses__()}[saved.pop("kind")]
    if fields := _fields(kind):
        require(isinstance(saved, dict) and saved.keys() == fields.keys(), name)
        return kind(**{key: typed(fields[key], saved[key], key, read) for key in fields})
    if origin is dict:
        require(isinstance(saved, dict), name)
        return {key: typed(arguments[1], item, name, read) for key, item in saved.items()}
    if origin in (list, Sequence):
        if arguments == (str,) and isinstance(saved, dict):
            return position_names(saved["numbered"])
        require(isinstance(saved, list), name)
        if arguments in ((str,), (int,)) and set(map(type, saved)) <= {*arguments}:
            return saved
        if arguments == (float,) and set(map(type, saved)) <= {float}:
            require(all(map(math.isfinite, saved)), name)
            return saved
        return [typed(arguments[0], item, name, read) for item in saved]
    if origin is Literal:
        require(saved in arguments, name)
    elif kind in (bool, int, float):
        require(isinstance(saved, int | float) and math.isfinite(saved), name)
        require(kind is float or kind(saved) == saved, name)
        return kind(saved)
    else:
        require(kind is Any or isinstance(saved, kind), name)
    return saved


def _array(saved: Any, kind: Any, name: str, read: Callable[[str], Array]) -> Array:
    kinds, dtype = _ARRAYS[kind]
    if isinstance(saved, dict):
        shape, values = (
            typed(list[int], saved["shape"], name, read),
            _array(saved["values"], Array, name, read),
        )
        require(limits.fits_in_memory(32.0 * math.prod(shape)), "size")
        array = np.zeros(shape, dtype or values.dtype)
        array.put(_array(saved["places"], Indices, name, read), values)
    elif isinstance(saved, list):
        array = np.array(saved) if saved else np.zeros(0, dtype or np.intp)
    else:
        array = read(saved) if isinstance(saved, str) else saved
    require(isinstance(array, np.ndarray) and array.dtype.kind in kinds, name)
    return np.asarray(array, dtype)
