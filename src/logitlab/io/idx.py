"""IDX, the format of MNIST: two zero bytes, a type, a rank, big-endian sizes, then the numbers."""

import math
import struct

import numpy as np

from logitlab.errors import InputError
from logitlab.table.table import Table, position_names

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def recognises(content: bytes) -> bool:
    return len(content) >= 4 and content[:2] == b"\0\0" and content[2] in _TYPES and content[3] > 0


def read(content: bytes, path: str) -> Table:
    """Each item, such as an image, becomes one row."""
    dtype, start = np.dtype(_TYPES[content[2]]), 4 + 4 * content[3]
    if len(content) < start:
        raise InputError(f"{path} is an IDX file that ends inside its header.")
    shape = struct.unpack_from(f">{content[3]}I", content, 4)
    promised = math.prod(shape) * dtype.itemsize
    if len(content) - start != promised or not promised:
        raise InputError(
            f"{path} is an empty, incomplete or damaged IDX file: its header gives the shape "
            f"{shape[:8]}, and {len(content) - start:,} bytes follow it."
        )
    values = np.frombuffer(content, dtype, offset=start).reshape(shape[0], -1)
    values = values.astype(dtype.newbyteorder("="), copy=False)
    return Table(position_names(values.shape[1]), values, has_header=False, origin=path)
