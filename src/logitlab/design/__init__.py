"""How a block of columns is stored, and the products that a fit needs from it."""

from typing import Any

import numpy as np

from logitlab.arrays import Floats
from logitlab.design.base import Design
from logitlab.design.dense import dense_design
from logitlab.design.expanded import ExpandedDesign, Expansion
from logitlab.design.quadratic import QuadraticDesign
from logitlab.design.sparse import Compressed, sparse_design

__all__ = ["Design", "matrix_design"]


def matrix_design(values: Any, centre: Floats, scale: Floats, intercept: bool) -> Design:
    """(values - centre) * scale for a dense, CSR or implicit matrix, then the intercept's."""
    if isinstance(values, np.ndarray):
        return dense_design(values, centre, scale, intercept)
    if isinstance(values, Expansion):
        kind = ExpandedDesign if values.form is None else QuadraticDesign
        return kind(values, np.arange(values.shape[0]), centre, scale, intercept)
    return sparse_design(Compressed.of_csr(values, centre, scale), intercept)
