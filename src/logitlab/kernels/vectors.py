"""The linear algebra that the small solvers are written in, as NumPy and LAPACK calls.

`compiled_vectors` has a loop for each. Numba could compile most of these as they are, but it takes
ten times as long over an array expression as over a loop.
"""

import numpy as np
from scipy.linalg import blas, lapack

from logitlab.arrays import Array, Floats, Indices


def dot(left: Floats, right: Floats, count: int) -> float:
    return float(left[:count].dot(right[:count]))


def add_multiple(total: Floats, factor: float, vector: Floats, count: int) -> None:
    total[:count] += factor * vector[:count]


def plus(vector: Floats, factor: float, other: Floats) -> Floats:
    return vector + factor * other


def scaled(vector: Floats, factor: float) -> Floats:
    return factor * vector


def copied(vector: Floats) -> Floats:
    return vector.copy()


def product(left: Floats, right: Floats) -> Floats:
    return left * right


def roots(vector: Floats) -> Floats:
    return np.sqrt(vector)


def taken(vector: Array, places: Indices) -> Array:
    return vector[places]


def put(target: Floats, places: Indices, values: Floats) -> None:
    target[places] = values


def assign(target: Floats, values: Floats) -> None:
    target[:] = values


def diagonal(matrix: Floats) -> Floats:
    return matrix.diagonal()


def block_norms(starts: Indices, vector: Floats) -> Floats:
    """The length of each run of `vector`, from one of the `starts` to the next."""
    if len(starts) > len(vector):
        return np.abs(vector)
    return np.sqrt(np.add.reduceat(vector * vector, starts[:-1]))


def add_product(total: Floats, vector: Floats, matrix: Floats) -> None:
    total += vector.dot(matrix)


def put_block(target: Floats, members: Indices, block: Floats) -> None:
    target[members[:, None], members] = block


def take_block(matrix: Floats, members: Indices, extra: Floats, out: Floats) -> None:
    """Put these rows and columns of matrix + diag(extra) at the top left of `out`."""
    count = len(members)
    out[:count, :count] = matrix if count == len(matrix) else matrix[members][:, members]
    out.ravel()[: count * (len(out) + 1) : len(out) + 1] += extra[members]


def cholesky(matrix: Floats, count: int) -> bool:
    """Turn the top left of `matrix` into its upper Cholesky factor. False if it has none."""
    lower, failed = lapack.dpotrf(matrix[:count, :count].T, lower=True, clean=False)
    matrix[:count, :count] = lower.T
    return not failed


def forward(factor: Floats, vector: Floats, count: int) -> None:
    """Solve factor.T @ x = vector, in place."""
    if count:
        vector[:count] = blas.dtrsv(factor[:count, :count].T, vector[:count], lower=True)


def backward(factor: Floats, vector: Floats, count: int) -> None:
    """Solve factor @ x = vector, in place."""
    if count:
        vector[:count] = blas.dtrsv(factor[:count, :count].T, vector[:count], lower=True, trans=1)


def close_up(matrix: Floats, gone: int, count: int) -> None:
    """Drop column `gone` from the rows above it."""
    matrix[:gone, gone : count - 1] = matrix[:gone, gone + 1 : count]


def rotate(upper: Floats, lower: Floats, cosine: float, sine: float, count: int) -> None:
    """A plane rotation of two rows, which also moves them one place to the left."""
    first, second = upper[1 : count + 1].copy(), lower[1 : count + 1]
    upper[:count] = cosine * first + sine * second
    lower[1 : count + 1] = cosine * second - sine * first


# In what follows, `columns` is X.T, and a coefficient's place is its output * width + its term.


def margins_of(columns: Floats, places: Indices, coefs: Floats, offset: Floats) -> Floats:
    by_output = np.empty(len(coefs))
    by_output[places] = coefs
    return by_output.reshape(len(offset), -1).dot(columns) + offset


def gradient_of(columns: Floats, places: Indices, slopes: Floats) -> Floats:
    return slopes.dot(columns.T).take(places)


def gram_of(columns: Floats, places: Indices, factors: Floats, sign: float) -> Floats:
    """`sign` times the Gram matrix of the coefficients' columns, each times its output's factors.

    `factors` holds one for each row, and for one output after another.
    """
    if len(factors) == columns.shape[1]:
        cells = columns[places] * factors
    else:
        outputs, terms = np.divmod(places, len(columns))
        cells = columns[terms] * factors.reshape(-1, columns.shape[1])[outputs]
    return cells.dot(cells.T) if sign == 1 else sign * cells.dot(cells.T)
