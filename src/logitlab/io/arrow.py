"""Converting between Arrow and NumPy. Arrow's own conversions import pandas, which takes 0.4 s."""

from typing import Any

import numpy as np
import pyarrow as pa

from logitlab.arrays import Array
from logitlab.table.table import Coded, Column


def column(values: Any) -> Column:
    kind = values.type
    if pa.types.is_null(kind):
        return np.full(len(values), np.nan)
    if pa.types.is_floating(kind) or (pa.types.is_integer(kind) and not values.null_count):
        return _numbers(values, np.nan)
    return coded(values)


def coded(values: Any, declared: bool = False) -> Coded:
    if not pa.types.is_dictionary(values.type):
        values = values.dictionary_encode()
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    codes = _numbers(values.indices, -1).astype(np.int32, copy=False)
    return Coded(codes, values.dictionary.to_pylist(), declared)


def _numbers(values: Any, missing: float) -> Array:
    kind = values.type
    of_integers = "i" if pa.types.is_signed_integer(kind) else "u"
    letter = "f" if pa.types.is_floating(kind) else of_integers
    dtype = np.dtype(f"{letter}{kind.byte_width}")
    parts = [np.empty(0, dtype)] if not len(values) else []
    for chunk in filter(len, getattr(values, "chunks", [values])):
        validity, buffer = chunk.buffers()
        end = chunk.offset + len(chunk)
        part = np.frombuffer(buffer, dtype, end)[chunk.offset :]
        if chunk.null_count:
            valid = np.unpackbits(np.frombuffer(validity, np.uint8), count=end, bitorder="little")
            part = np.where(valid[chunk.offset :], part, np.array(missing))
        parts.append(part)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def array(values: Column) -> Any:
    """The inverse of `column`."""
    if not isinstance(values, Coded):
        return _from_numbers(values, np.isnan(values))
    if {type(level) for level in values.levels} in ({int}, {float}, {bool}):
        levels = _from_numbers(np.array(values.levels), np.zeros(len(values.levels), bool))
    else:
        texts = [str(level).encode() for level in values.levels]
        ends = np.cumsum([0, *map(len, texts)], dtype=np.int32)
        buffers = map(pa.py_buffer, (ends, b"".join(texts)))
        levels = pa.StringArray.from_buffers(len(texts), *buffers)
    return levels.take(_from_numbers(values.codes, values.codes < 0))


def _from_numbers(values: Array, missing: Array) -> Any:
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffers = np.packbits(~missing, bitorder="little"), np.ascontiguousarray(data)
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), list(map(pa.py_buffer, buffers)))


def buffer(*parts: bytes) -> Any:
    """A copy in Arrow's own memory.

    Given a buffer that Python owns, Arrow's threads can abort the process as it exits.
    """
    owned = pa.allocate_buffer(sum(map(len, parts)))
    with pa.FixedSizeBufferWriter(owned) as writer:
        writer.writelines(parts)
    return owned
