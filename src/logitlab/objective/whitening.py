"""A basis in which nearly collinear columns can be told apart."""

import numpy as np

from logitlab.arrays import EPSILON, Floats
from logitlab.cholesky import TINY, add_to_diagonal
from logitlab.objective.evaluation import Evaluation
from logitlab.objective.objective import Objective


def whitening_basis(objective: Objective, point: Evaluation) -> tuple[Floats, Floats]:
    """A basis in which the columns are about orthonormal, and a basis of their null space.

    A Gram matrix resolves half of the digits. A second one, of the rotated rows, resolves the rest.
    """
    ridge = objective.penalty.ridge
    weight = float(point.output_curvature().mean())
    # Rows that have lost their curvature still count, or separation would pass for collinearity.
    floor = 1e-13 * weight / objective.source.rows + TINY
    gram = point.gram(None, floor)
    size = np.sqrt(gram.diagonal() + ridge)
    size[size == 0] = np.inf
    values, vectors = np.linalg.eigh(add_to_diagonal(gram, ridge) / np.outer(size, size))
    rough = vectors / np.sqrt(np.maximum(values, 1e-14 * values[-1] + TINY))
    basis = rough / size[:, None]

    values, vectors = np.linalg.eigh(point.gram(basis, floor) + (basis.T * ridge) @ basis)
    root = (vectors * np.sqrt(np.maximum(values, 0.0))).T @ np.linalg.inv(rough)
    _, singular, directions = np.linalg.svd(root)
    rounding = np.minimum(EPSILON * (1.0 + objective.level * np.sqrt(weight) / size), 1e-9)
    noise = 10 * np.linalg.norm(directions * rounding, axis=1)
    real = singular > np.maximum(noise, 3e-14 * singular[0])
    # A column of zeros is in neither.
    flat = directions[~real].T * (size < np.inf)[:, None]
    null, sizes, _ = np.linalg.svd(flat, full_matrices=False)
    return directions[real].T / singular[real] / size[:, None], null[:, sizes > 0.5] / size[:, None]
