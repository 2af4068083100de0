"""Cholesky factors of matrices that may be singular to working precision."""

import numpy as np
from scipy.linalg import blas, lapack

from logitlab.arrays import Array, Floats

TINY = 1e-280  # Added to a divisor, it keeps 0 / 0 at 0.


class Cholesky:
    """Factorises `matrix`, raising its diagonal by as little as makes that possible.

    `weakest_pivot` is the least share of any column that the columns before it do not explain.
    """

    def __init__(self, matrix: Array) -> None:
        single = matrix.dtype == np.float32
        factorise = lapack.spotrf if single else lapack.dpotrf
        self._substitute = blas.strsv if single else blas.dtrsv
        # The transpose of a symmetric matrix is the same matrix in LAPACK's order.
        self._factor, failed = factorise(matrix.T, lower=True, clean=False)
        diagonal = matrix.diagonal()
        if not failed:
            shares = np.square(self._factor.diagonal()) / diagonal
            self.weakest_pivot = float(np.minimum.reduce(shares, initial=1.0))
            return
        self.weakest_pivot = 0.0
        damping = 10 * float(np.finfo(matrix.dtype).eps)
        sizes = np.where(diagonal > 0, diagonal, diagonal.max() or 1.0)
        while failed and damping < 1e3:
            damped = matrix.copy()
            np.fill_diagonal(damped, diagonal + damping * sizes)
            self._factor, failed = factorise(damped.T, lower=True, clean=False, overwrite_a=True)
            damping *= 10

    @property
    def upper(self) -> Array:
        """The factor is this matrix's upper triangle."""
        return self._factor.T

    def solve(self, right: Floats) -> Floats:
        half = self._substitute(self._factor, right, lower=True)
        return np.asarray(self._substitute(self._factor, half, lower=True, trans=1), np.float64)


def add_to_diagonal(matrix: Array, values: Floats) -> Array:
    matrix.flat[:: len(matrix) + 1] += values
    return matrix
