"""Names for the array types that the layers pass around."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The model file is read by its fields' annotations, so these three are not lazy aliases.
Array = NDArray[Any]
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
type Precision = type[np.float32] | type[np.float64]

EPSILON = float(np.finfo(np.float64).eps)


def as_dense(matrix: Any) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def stacked(matrices: Sequence[Any]) -> Any:
    """Dense or CSR matrices, one under another."""
    if isinstance(matrices[0], np.ndarray):
        return np.concatenate(matrices)
    import scipy.sparse

    return scipy.sparse.vstack(matrices, "csr")


def row_bytes(matrix: Any) -> float:
    """What one row of a dense or CSR matrix takes, in double precision."""
    return (
        8.0 * matrix.shape[1]
        if isinstance(matrix, np.ndarray)
        else 12.0 * matrix.nnz / max(1, matrix.shape[0])
    )


def slices(total: int, size: int) -> list[slice]:
    """Cut `total` items into equal runs of at most `size`."""
    count = max(1, -(-total // max(1, size)))
    return [slice(total * part // count, total * (part + 1) // count) for part in range(count)]


@functools.cache
def reuse_freed_memory() -> None:
    """Spare a fit's temporary arrays the cost of fresh pages, which is a quarter of its time.

    glibc hands a freed array back to the system unless it has seen a larger one, up to 32 MB.
    """
    np.empty(31_000_000, np.uint8)


def sums_by(codes: Array, weights: Array, count: int = 0) -> Floats:
    """The sum of the weights of each code. NumPy gives integers when there are none."""
    return np.bincount(codes, weights, count).astype(np.float64, copy=False)
