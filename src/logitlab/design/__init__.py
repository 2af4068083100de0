"""How a block of columns is stored, and the products that a fit needs from it.

The functions here choose the storage. A compiled one is imported only when it is chosen.
"""

from typing import Any

import numpy as np

from logitlab.arrays import Floats
from logitlab.design import dense, sparse
from logitlab.design.base import Design
from logitlab.design.expanded import ExpandedDesign, Expansion, QuadraticDesign
from logitlab.design.sparse import Compressed, ScipyDesign

__all__ = ["Design", "matrix_design", "sparse_design"]


def matrix_design(values: Any, centre: Floats, scale: Floats, intercept: bool) -> Design:
    """(values - centre) * scale, then a column of ones, or of zeros without an intercept."""
    if isinstance(values, Expansion):
        kind = ExpandedDesign if values.form is None else QuadraticDesign
        return kind(values, np.arange(values.shape[0]), centre, scale, intercept)
    if not isinstance(values, np.ndarray):
        return sparse_design(Compressed.of_csr(values, centre, scale), intercept)
    if values.size < dense.KERNEL_ENTRIES:
        return dense.array_design(values, centre, scale, intercept)
    from logitlab.design.tiled import TiledDesign

    return TiledDesign.over(values, centre, scale, intercept)


def sparse_design(matrix: Compressed, intercept: bool, exclusive: slice = slice(0, 0)) -> Design:
    products = len(matrix.columns) ** 2 / max(1, len(matrix.starts) - 1) * matrix.is_for_grams
    if len(matrix.columns) < sparse.KERNEL_ENTRIES and products < sparse.KERNEL_PRODUCTS:
        return ScipyDesign(matrix, float(intercept), exclusive)
    from logitlab.design.compressed import CompressedDesign

    return CompressedDesign(matrix, np.arange(len(matrix.starts) - 1), float(intercept), exclusive)
