"""Sparse matrices and category codes, as compressed rows. A small one needs only SciPy."""

import functools
from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from logitlab import limits, threads
from logitlab.arrays import Array, Floats, Indices, Precision, slices
from logitlab.design.base import Design, UntiledDesign

# Below this many entries, importing Numba takes longer than its kernels save.
KERNEL_ENTRIES = 600_000
KERNEL_PRODUCTS = 3e6  # The same, for the work of each of a dozen Gram matrices.
_FEW_VECTORS = 6  # SciPy is faster with so many one at a time than together.
_LEAST_RENUMBERED = 20_000  # columns; the coefficients of fewer stay in the cache in any order
_FEW_ENTRIES = 20_000  # Summing so many takes less time than building a SciPy matrix.


class Compressed(NamedTuple):
    """CSR. Without `values` every entry is 1, and `columns` are simply the categories' codes."""

    starts: Indices
    columns: Array  # unsigned, which spares the kernels a test for negative indices
    values: Floats | None
    width: int
    is_for_grams: bool = False  # whether a fit will take many Gram matrices of it

    @classmethod
    def of_codes(cls, codes: Array, width: int) -> Compressed:
        """One entry for each code that is not -1."""
        rows, count = codes.shape
        if codes.min(initial=0) >= 0:
            return cls(np.arange(rows + 1) * count, codes.ravel().view(np.uint32), None, width)
        present = codes >= 0
        starts = np.append(0, np.cumsum(present.ravel())[count - 1 :: count])
        return cls(starts, codes[present].view(np.uint32), None, width)

    @classmethod
    def of_csr(cls, matrix: Any, centre: Floats, scale: Floats) -> Compressed:
        """(matrix - centre) * scale. Only a column without empty cells may have a centre."""
        values = matrix.data.astype(np.float64, copy=False)
        if centre.any():
            values = values - centre.take(matrix.indices)
        if (scale != 1).any():
            values = _scaled(values, matrix.indices, scale)
        return cls.of_scipy(matrix)._replace(values=values)

    @classmethod
    def of_scipy(cls, matrix: Any) -> Compressed:
        columns = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
        return cls(matrix.indptr.astype(np.intp), columns, matrix.data, matrix.shape[1])

    def as_scipy(self) -> Any:
        import scipy.sparse

        values = np.ones(len(self.columns)) if self.values is None else self.values
        shape = len(self.starts) - 1, self.width
        # With starts of another type, SciPy would copy the columns to match.
        starts = self.starts.astype(np.int32) if len(values) < 2**31 else self.starts
        return scipy.sparse.csr_array((values, self.columns.view(np.int32), starts), shape)


def _scaled(values: Floats, columns: Array, scale: Floats) -> Floats:
    scaled = np.empty(len(values))

    def part(span: slice) -> None:
        scale.take(columns[span], out=scaled[span], mode="wrap")  # "raise" would copy its output.
        scaled[span] *= values[span]

    threads.ordered_map(part, slices(len(values), 100_000))
    return scaled


def by_first_use(matrix: Any) -> tuple[Any, Array | None]:
    """A wide CSR matrix with its columns renumbered, and where each went. Others are left alone.

    All of the empty ones go to one last column. In a large matrix the others are numbered as they
    appear: common words then share the cache, and the rare words of one text lie side by side.
    One that is narrow enough for standard errors keeps its columns, since those need each of them.
    """
    if not hasattr(matrix, "indptr") or matrix.shape[1] <= limits.MAX_INFERENCE:
        return matrix, None
    places = np.full(matrix.shape[1], -1, np.int32)
    if matrix.nnz < KERNEL_ENTRIES:
        places[matrix.indices] = 0
        used = np.flatnonzero(places == 0)
        places[used] = np.arange(len(used))
        columns = places[matrix.indices]
    elif matrix.shape[1] >= _LEAST_RENUMBERED:
        from logitlab.kernels.sparse import renumber

        columns = np.empty(matrix.nnz, np.int32)
        renumber(matrix.indices, places, columns)
    else:
        return matrix, None
    places[places < 0] = places.max() + 1
    shape = matrix.shape[0], int(places.max()) + 1
    return type(matrix)((matrix.data, columns, matrix.indptr), shape), places


def origins(places: Array) -> Indices:
    """For each column that `by_first_use` made, one of the original columns that went there."""
    found = np.empty(places.max() + 1, np.intp)
    found[places] = np.arange(len(places))
    return found


class SparseDesign(UntiledDesign):
    """What both sparse designs share. The intercept's column is not stored: it is `constant`."""

    constant: float
    stored: int  # entries

    @abstractmethod
    def csr(self) -> Any:
        """The stored columns for SciPy."""

    @abstractmethod
    def stored_cross_gram(self, weights: Floats, columns: Indices, out: Floats) -> None:
        """Fill the top left of `out` with `cross_gram` of the stored columns."""

    @property
    def entries(self) -> int:
        return 4 * (self.stored + self.rows)  # a scattered read costs about four in a run

    @property
    def gram_work(self) -> float:
        return 0.6 * (self.stored / max(1, self.rows) + 3) ** 2

    def cross_gram(self, weights: Floats, columns: Indices) -> Floats:
        cross = np.zeros((self.width, len(columns)))
        stored = columns[columns < self.width - 1]
        self.stored_cross_gram(weights, stored, cross)
        sums = self.transpose_times(weights[None])[0] * self.constant
        cross[-1] = sums[columns]
        cross[:, len(stored) :] = sums[:, None]
        return cross

    def row_gram(self, weights: Floats) -> Floats:
        matrix = self.csr()
        return ((matrix * weights[:-1]).tocsr() @ matrix.T).toarray() + self.constant * weights[-1]


class ScipyDesign(SparseDesign):
    def __init__(self, matrix: Compressed, constant: float, exclusive: slice) -> None:
        self._compressed, self.constant, self.exclusive = matrix, constant, exclusive
        self.rows, self.width = len(matrix.starts) - 1, matrix.width + 1
        self.stored = len(matrix.columns)

    @functools.cached_property
    def _matrix(self) -> Any:
        """A small table is made dense, and so never needs it."""
        return self._compressed.as_scipy()

    @functools.cached_property
    def _transposed(self) -> Any:
        return self._matrix.T

    @functools.cached_property
    def _squared(self) -> ScipyDesign:
        if (values := self._compressed.values) is None:
            return self
        return ScipyDesign(
            self._compressed._replace(values=values * values), self.constant, self.exclusive
        )

    def _by_entry(self, by_row: Array) -> Array:
        starts = self._compressed.starts
        return by_row.repeat(starts[1:] - starts[:-1])

    def _weighted_entries(self, weights: Floats) -> Floats:
        entries, values = self._by_entry(weights), self._compressed.values
        return entries if values is None else np.multiply(entries, values, out=entries)

    def csr(self) -> Any:
        return self._matrix

    def times(self, coefs: Floats, squared: bool = False) -> Floats:
        margins = _products((self._squared if squared else self)._matrix, coefs[:, :-1])
        return np.add(margins, self.constant * coefs[:, -1:], order="C")

    def moments(self, weights: Floats, count: int) -> Floats:
        sums, design = np.empty((count, len(weights), self.width)), self
        sums[:, :, -1] = self.constant * weights.sum(axis=1)
        for index in range(count):
            design = design._squared if index else design
            sums[index, :, :-1] = design._sums(weights)
        return sums

    def _sums(self, weights: Floats) -> Floats:
        if len(weights) > 1 or self.stored > _FEW_ENTRIES:
            return _products(self._transposed, weights)
        return np.bincount(
            self._compressed.columns, self._weighted_entries(weights[0]), self.width - 1
        )

    def columns(self, chosen: Indices) -> Design:
        if len(chosen) == self.width:
            return self
        return ScipyDesign(
            Compressed.of_scipy(self._matrix[:, chosen[:-1]]), self.constant, slice(0, 0)
        )

    def scaled_rows(self, factors: Floats, precision: Precision) -> Array:
        cells = np.zeros((self.width, self.rows), precision).T
        cells[self._by_entry(np.arange(self.rows)), self._compressed.columns] = (
            self._weighted_entries(factors)
        )
        cells[:, -1] = self.constant * factors
        return cells

    def take(self, rows: slice | Indices) -> Design:
        if isinstance(rows, slice) and rows.indices(self.rows) == (0, self.rows, 1):
            return self
        return ScipyDesign(Compressed.of_scipy(self._matrix[rows]), self.constant, self.exclusive)

    def stored_cross_gram(self, weights: Floats, columns: Indices, out: Floats) -> None:
        weighted = self._compressed._replace(values=self._weighted_entries(weights)).as_scipy()
        if len(columns) < self.width - 1:
            weighted = weighted[:, columns]
        out[:-1, : len(columns)] = (self._transposed @ weighted).toarray()


def _products(matrix: Any, vectors: Floats) -> Floats:
    """vectors @ matrix.T."""
    if len(vectors) > _FEW_VECTORS:
        return (matrix @ vectors.T).T
    return np.array([matrix @ vector for vector in vectors]).reshape(len(vectors), matrix.shape[0])
