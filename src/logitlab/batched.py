"""Many small unpenalised logistic regressions of the same rows at once, by Newton's method.

They share some columns. Each has its own weights and offset, and may have one column of its own.
All Hessians of a step then come from one matrix product. A fit that does not converge is only
marked, since its caller knows what to do next.
"""

from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats

TILE_CELLS = 100_000  # fits times rows, whose working arrays stay in the processor's cache
_MOST_STEPS = 25
_SETTLED = 1e-6  # the largest change of a margin. Under separation, some margin always moves by 1.
_MOST_INFLATION = 1e9  # of a variance, past which a column counts as aliased
_OVERSHOT = 0.9  # A step is halved if it ends on a slope this much as steep, the other way.
_MOST_PRODUCTS = 20_000_000  # cells, in the table of each row's products of two columns


class Fits(NamedTuple):
    """A fit's own column has the last coefficient."""

    coefs: Floats  # (fits, coefficients)
    errors: Floats
    converged: Array


class SharedColumns:
    def __init__(self, columns: Floats) -> None:
        """`columns` has the shape (rows, columns)."""
        self.columns, self._pairs = columns, np.triu_indices(columns.shape[1])
        self._products = None
        if len(columns) * len(self._pairs[0]) <= _MOST_PRODUCTS:
            self._products = columns[:, self._pairs[0]] * columns[:, self._pairs[1]]

    def fit(
        self, outcomes: Floats, weights: Floats, offset: Any, own: Floats | None, start: Floats
    ) -> Fits:
        """`outcomes` are from 0 to 1. `weights`, `offset` and `own` broadcast to (fits, rows)."""
        shape = np.broadcast_shapes(
            weights.shape, np.shape(offset), (1, 1) if own is None else own.shape
        )
        weights, columns = np.broadcast_to(weights, shape), self.columns
        coefs, width = np.tile(start, (shape[0], 1)), columns.shape[1]
        found = Fits(coefs, np.full(coefs.shape, np.nan), np.zeros(len(coefs), bool))
        active, last_step, last_slope = np.arange(len(coefs)), 0 * coefs, np.zeros(len(coefs))

        def along(step: Floats) -> Floats:
            change = np.dot(step[:, :width], columns.T)
            return change if own is None else np.add(change, step[:, width:] * own, out=change)

        margins = along(coefs) + offset
        for _ in range(_MOST_STEPS):
            gradient, hessian = self._derivatives(margins, outcomes, weights, own)
            covariance, is_regular = _inverse(hessian)
            step = np.vecdot(covariance, gradient[:, None])
            has_overshot = np.vecdot(gradient, last_step) < -_OVERSHOT * last_slope - 1e-9
            step[has_overshot] = -last_step[has_overshot] / 2
            last_step = np.where(has_overshot[:, None], -step, step)
            last_slope = np.where(has_overshot, last_slope / 2, np.vecdot(gradient, step))
            coefs[active] += step
            margins += (change := along(step))
            is_done = (np.abs(change, out=change).max(axis=1) < _SETTLED) & ~has_overshot
            found.converged[active] = is_done & is_regular
            found.errors[active] = np.sqrt(np.abs(covariance.diagonal(0, 1, 2)))
            if not len(going := np.flatnonzero(~is_done & (is_regular | has_overshot))):
                break
            if len(going) < len(active):
                active, margins, weights = active[going], margins[going], weights[going]
                last_step, last_slope = last_step[going], last_slope[going]
                own = None if own is None else own[going]
        return found

    def _derivatives(
        self, margins: Floats, outcomes: Floats, weights: Floats, own: Floats | None
    ) -> tuple[Floats, Floats]:
        """The gradients of the log-likelihoods, and the information matrices."""
        centred = np.tanh(0.5 * margins)  # It is 2 p - 1, and is faster than an exponential.
        residuals = (2 * outcomes - 1 - centred) * weights
        curvature = np.subtract(1, np.square(centred, out=centred), out=centred) * weights
        columns, (first, second) = self.columns, self._pairs
        width = columns.shape[1]
        gradient = np.empty((len(margins), width + (own is not None)))
        hessian = np.empty((*gradient.shape, gradient.shape[1]))
        gradient[:, :width] = residuals @ columns
        if self._products is None:
            hessian[:, :width, :width] = [(columns.T * one) @ columns for one in curvature]
        else:
            hessian[:, first, second] = hessian[:, second, first] = curvature @ self._products
        if own is not None:
            curvature *= own
            gradient[:, -1], hessian[:, -1, -1] = (
                np.vecdot(residuals, own),
                np.vecdot(curvature, own),
            )
            hessian[:, -1, :-1] = hessian[:, :-1, -1] = curvature @ columns
        return gradient / 2, hessian / 4


def _inverse(matrices: Floats) -> tuple[Floats, Array]:
    """Also which of them are clearly not singular."""
    sizes = np.sqrt(matrices.diagonal(0, 1, 2)) + 1e-100
    scales, floor = (
        sizes[:, None] * sizes[:, :, None],
        np.eye(sizes.shape[1]) / _MOST_INFLATION**1.5,
    )
    inverse = np.linalg.inv(np.nan_to_num(matrices / scales) + floor)
    return inverse / scales, np.abs(inverse).max(axis=(1, 2), initial=0) < _MOST_INFLATION


def whitened(columns: Floats, weights: Floats) -> Floats:
    """Orthonormal columns with the same span on the rows that have weight."""
    roots = np.sqrt(weights / weights.sum())[:, None]
    scaled = columns / (np.linalg.norm(columns * roots, axis=0) + 1e-300)
    _, sizes, directions = np.linalg.svd(scaled * roots, full_matrices=False)
    real = sizes > 1e-11 * sizes.max(initial=0)
    return scaled @ (directions[real].T / sizes[real])
