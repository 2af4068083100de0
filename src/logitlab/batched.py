"""Many small unpenalised logistic regressions of the same rows at once, by Newton's method.

They share some columns. Each has its own weights and offset, and may have one column of its own.
All Hessians of a step then come from one matrix product. A fit that does not converge is only
marked, since its caller knows what to do next.
"""

from typing import NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats, slices

_BLOCK_CELLS = 64_000  # fits times rows, whose working arrays stay in the processor's cache
_TILE_CELLS = 640_000  # fits times rows in one call, which bounds a thread's memory
_MOST_FITS = 128  # in one call. The matrix products reach their full speed with about as many.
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


class _Problems(NamedTuple):
    """Each has the shape (fits, rows), or (1, rows) where all fits share it."""

    weights: Floats
    offset: Floats | None
    own: Floats | None

    def of_fits(self, kept: Array) -> _Problems:
        return _Problems._make(one if one is None or len(one) == 1 else one[kept] for one in self)

    def of_rows(self, rows: slice) -> _Problems:
        return _Problems._make(one if one is None else one[:, rows] for one in self)


def tiles(fits: int, cells_of_each: int) -> list[slice]:
    """The fits that should share a call."""
    return slices(fits, min(_MOST_FITS, _TILE_CELLS // cells_of_each))


class SharedColumns:
    def __init__(self, columns: Floats) -> None:
        """`columns` has the shape (rows, columns)."""
        self.columns, self._pairs = columns, np.triu_indices(columns.shape[1])
        self._longest_row = np.sqrt(np.vecdot(columns, columns).max())
        self._products = None
        if len(columns) * len(self._pairs[0]) <= _MOST_PRODUCTS:
            self._products = np.multiply(*(columns[:, at] for at in self._pairs), order="C")

    def fit(
        self,
        outcomes: Floats,
        weights: Floats,
        offset: Floats | None = None,
        own: Floats | None = None,
        own_start: float = 0.0,
    ) -> Fits:
        """`outcomes` are from 0 to 1. The other arrays have the shape (rows,) or (fits, rows)."""
        problems = _Problems._make(
            one if one is None else np.atleast_2d(one) for one in (weights, offset, own)
        )
        count, width = max(len(one) for one in problems if one is not None), self.columns.shape[1]
        coefs, signs = np.zeros((count, width + (own is not None))), 2 * outcomes - 1
        coefs[:, width:], own_extents = own_start, np.zeros((count, 1))
        if own is not None:
            own_extents[:, 0] = np.maximum(own.max(axis=-1), -own.min(axis=-1))
        found = Fits(coefs, np.full(coefs.shape, np.nan), np.zeros(count, bool))
        active, last_step, last_slope = np.arange(count), 0 * coefs, np.zeros(count)
        for _ in range(_MOST_STEPS):
            gradient, hessian = self._derivatives(coefs[active], signs, problems)
            covariance, is_regular = _inverse(hessian)
            step = np.vecdot(covariance, gradient[:, None])
            has_overshot = np.vecdot(gradient, last_step) < -_OVERSHOT * last_slope - 1e-9
            step[has_overshot] = -last_step[has_overshot] / 2
            last_step = np.where(has_overshot[:, None], -step, step)
            last_slope = np.where(has_overshot, last_slope / 2, np.vecdot(gradient, step))
            coefs[active] += step
            # No margin moves further than this.
            change = self._longest_row * np.hypot.reduce(step[:, :width], axis=1, initial=0)
            change += np.abs(step[:, width:] * own_extents[active]).sum(axis=1)
            is_done = (change < _SETTLED) & ~has_overshot
            found.converged[active] = is_done & is_regular
            found.errors[active] = np.sqrt(np.abs(covariance.diagonal(0, 1, 2)))
            if not len(going := np.flatnonzero(~is_done & (is_regular | has_overshot))):
                break
            if len(going) < len(active):
                active, problems = active[going], problems.of_fits(going)
                last_step, last_slope = last_step[going], last_slope[going]
        return found

    def _derivatives(
        self, coefs: Floats, signs: Floats, problems: _Problems
    ) -> tuple[Floats, Floats]:
        """The gradients of the log-likelihoods, and the information matrices."""
        (count, size), width, (first, second) = coefs.shape, self.columns.shape[1], self._pairs
        gradient, hessian = np.zeros((count, size)), np.zeros((count, size, size))
        triangle, halves, is_at_zero = np.zeros((count, len(first))), coefs / 2, not coefs.any()
        for rows in slices(len(signs), _BLOCK_CELLS // count):
            columns, (weights, offset, own) = self.columns[rows], problems.of_rows(rows)
            # At zero, fits with the same offset have the same margins, so one row serves them all.
            half_margins = np.zeros((1, len(columns)))
            if not is_at_zero:
                half_margins = np.dot(halves[:, :width], columns.T)
                if own is not None:
                    half_margins += halves[:, width:] * own
            if offset is not None:
                half_margins = half_margins + offset / 2
            centred = np.tanh(half_margins, out=half_margins)  # It is 2 p - 1, in one operation.
            residuals = (signs[rows] - centred) * weights
            curvature = np.subtract(1, np.square(centred, out=centred), out=centred) * weights
            gradient[:, :width] += residuals @ columns
            if self._products is None:
                triangle += [((columns.T * one) @ columns)[first, second] for one in curvature]
            else:
                triangle += curvature @ self._products[rows]
            if own is not None:
                weighted = curvature * own
                gradient[:, -1] += np.vecdot(residuals, own)
                hessian[:, -1, -1] += np.vecdot(weighted, own)
                hessian[:, -1, :-1] += weighted @ columns
        hessian[:, first, second] = hessian[:, second, first] = triangle
        hessian[:, :width, width:] = hessian[:, width:, :width].mT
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
