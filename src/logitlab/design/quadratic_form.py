"""Terms of degree 2 as a quadratic form: a row's margin is x'Qx, where x ends in a 1.

Dense rows take two matrix products. Rows that are mostly zeros take only their non-zeros' pairs.
"""

import functools
from typing import Any

import numpy as np

from logitlab.arrays import Floats, Indices, as_dense, slices

_DENSE = 0.4  # the share of non-zeros from which matrix products are faster
_LANES = 8  # outputs that the kernel takes at once. Importing its own constant would load Numba.
_TILE_CELLS, _LEAST_TILE = 50_000, 256  # A dense tile stays in the cache, but has so many rows.


class QuadraticForm:
    """Products with all terms of degree 2, for any subset of the rows.

    Where a method takes a `power`, it works on the terms raised to that power.
    """

    def __init__(self, inputs: Any, factors: Indices) -> None:
        rows, count = inputs.shape
        self._inputs = inputs
        self._tile_rows = max(_LEAST_TILE, _TILE_CELLS // (count + 1))
        self._left, self._right = (factors % (count + 1)).T  # -1 is the column of ones
        filled = (inputs != 0).sum(axis=1) + 1
        pairs = float(np.square(filled).mean() / 2)
        self._sparse = bool(pairs < _DENSE**2 * count**2 / 2) and rows * count > 50_000
        self.entries = int(2 * pairs if self._sparse else 0.7 * count**2)  # for each row

    @functools.cached_property
    def _compressed(self) -> tuple[Indices, Any, Floats]:
        import scipy.sparse

        ones = np.ones((self._inputs.shape[0], 1), self._inputs.dtype)
        matrix = scipy.sparse.hstack(list(map(scipy.sparse.csr_array, (self._inputs, ones))), "csr")
        matrix.sort_indices()
        return matrix.indptr.astype(np.intp), matrix.indices.astype(np.uint16), matrix.data * 1.0

    @functools.cached_property
    def _places(self) -> tuple[Indices, Indices]:
        """The packed upper triangle's layout: each row's offset, and each term's index."""
        side = self._inputs.shape[1] + 1
        firsts = np.cumsum(np.append(0, side - np.arange(side - 1))) - np.arange(side)
        return firsts, firsts[self._left] + self._right

    def _by_pairs(self, rows: Indices, power: int, given: Floats, transposed: bool) -> Floats:
        from logitlab.kernels import pairs

        (starts, columns, values), (firsts, places) = self._compressed, self._places
        if power > 1:
            span, powers = slice(starts[rows[0]], starts[rows[-1] + 1]), np.empty(len(values))
            powers[span] = values[span] ** power  # only these rows' pages are ever touched
            values = powers
        found = np.empty((len(given), len(places) if transposed else len(rows)))
        matrix = starts, columns, values, rows, firsts
        lanes, lane = (1, 0) if len(given) == 1 else (_LANES, slice(None))
        for group in slices(len(given), _LANES):
            count = group.stop - group.start
            by_pair, by_row = _aligned(firsts[-1] + len(firsts), lanes), _aligned(len(rows), lanes)
            source, used = (by_row, slice(None)) if transposed else (by_pair, places)
            source[used, :count] = given[group].T
            pairs.products(matrix, by_pair[:, lane], by_row[:, lane], transposed)
            found[group] = (by_pair[places, :count] if transposed else by_row[:, :count]).T
        return found

    def _tile(self, rows: Indices, power: int) -> Floats:
        part = self._inputs[rows]
        tile = np.ones((len(rows), part.shape[1] + 1))
        tile[:, :-1] = as_dense(part)
        return tile if power == 1 else tile**power

    def column_weights(self, weights: Floats) -> Floats | None:
        """One factor a for each column, such that term (j, l) has the weight a_j a_l; or None.

        A term of weight 0 must be one that is zero in every row.
        """
        side = self._inputs.shape[1] + 1
        if len(weights) != side * (side + 1) // 2 - 1:
            return None
        squares, linear = self._left == self._right, self._right == side - 1
        found = np.append(np.sqrt(weights[squares]), 0.0)
        used = found[:-1] > 0
        if not used.any() or (self._inputs[:1][:, ~used] != 0).sum():
            return None
        found[-1] = np.median(weights[linear][used] / found[:-1][used])
        products, used = found[self._left] * found[self._right], weights > 0
        return found if np.allclose(products[used], weights[used], rtol=1e-9, atol=0) else None

    def kernel(self, rows: Indices, column_weights: Floats) -> Floats:
        """The rows' weighted inner products over all terms, by the polynomial kernel's identity.

        A sum over the pairs j <= l is half of the square of a sum, plus half of its diagonal.
        """
        tile = self._tile(rows, 1) * np.sqrt(column_weights)
        total = tile @ tile.T
        np.square(total, out=total)
        np.square(tile, out=tile)
        total += tile @ tile.T
        total *= 0.5
        total -= column_weights[-1] ** 2
        return np.asarray(total)

    def times(self, rows: Indices, power: int, coefs: Floats) -> Floats:
        if self._sparse and len(rows):
            return self._by_pairs(rows, power, coefs, False)
        side, margins = self._inputs.shape[1] + 1, np.empty((len(coefs), len(rows)))
        forms = np.zeros((len(coefs), side, side))
        forms[:, self._left, self._right] = coefs
        for span in slices(len(rows), self._tile_rows):
            tile = self._tile(rows[span], power)
            margins[:, span] = [np.vecdot(tile @ form, tile) for form in forms]
        return margins

    def sums(self, rows: Indices, power: int, weights: Floats) -> Floats:
        if self._sparse and len(rows):
            return self._by_pairs(rows, power, weights, True)
        side = self._inputs.shape[1] + 1
        forms = np.zeros((len(weights), side, side))
        for span in slices(len(rows), self._tile_rows):
            tile = self._tile(rows[span], power)
            for form, own in zip(forms, weights[:, span], strict=True):
                form += (tile.T * own) @ tile
        return forms[:, self._left, self._right]


def _aligned(length: int, lanes: int) -> Floats:
    """Zeros whose rows do not straddle cache lines."""
    flat = np.zeros(length * lanes + _LANES)
    skip = -flat.ctypes.data // 8 % _LANES
    return flat[skip : skip + length * lanes].reshape(length, lanes)
