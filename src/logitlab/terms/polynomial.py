"""Polynomial terms: all products of columns up to a degree, ordered x1, x2, x1^2, x1 x2, x2^2, ...

Powers of a column far from zero, such as a year, are collinear beyond what float64 can hold. Such a
fit works in the powers of the centred columns. The change of basis is orthogonal in the penalised
coefficients, so the ridge penalty, and with it the answer, stays the same.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

from logitlab import limits
from logitlab.arrays import Array, Floats, Indices, as_dense
from logitlab.design.expanded import Expansion
from logitlab.errors import require
from logitlab.table.schema import Encoded, Schema
from logitlab.terms.block import Block, Rotation
from logitlab.terms.symbolic_row import Entry, SymbolicRow

_LOSS_OF_DIGITS = 1e4  # Raw powers may lose this factor of accuracy before a fit centres them.
_MAX_OFFSET = 10.0  # the largest |shift| / spread for x'Qx, which cannot centre its columns
_MOST_FORM_COLUMNS = 2**16 - 2  # Its kernels number the columns in 16 bits.


def products(
    columns: int, expanded: Sequence[int], degrees: Sequence[int], rows: int = 0
) -> Indices:
    """The column indices of each monomial of these degrees. Only `expanded` columns multiply.

    It refuses terms that would not fit in memory with their coefficients and so many `rows`.
    """
    counts = (math.comb(len(expanded) + degree - 1, degree) for degree in degrees)
    count = columns - len(expanded) + sum(counts)
    limits.require_memory(
        8.0 * count * (rows + 30),
        f"The polynomial expansion has {count:,} terms, and",
        "Lower the degree, or name fewer columns in expand.",
    )
    linear = range(columns) if 1 in degrees else sorted(set(range(columns)) - set(expanded))
    parts = [np.array(linear, np.intp)[:, None]]
    for degree in (degree for degree in degrees if degree > 1):
        terms = itertools.combinations_with_replacement(expanded, degree)
        parts.append(np.fromiter(itertools.chain.from_iterable(terms), np.intp).reshape(-1, degree))
    padding = [[(0, 0), (0, max(degrees) - part.shape[1])] for part in parts]
    return np.vstack(
        list(map(functools.partial(np.pad, constant_values=-1), parts, padding, strict=True))
    )


@dataclass(frozen=True)
class Polynomial(Block):
    kind, is_lazy = "polynomial", True
    factors: Indices  # each term's columns of `Encoded.numbers`, padded with -1; by rising degree
    shift: Floats  # a typical value of each column
    spread: Floats  # its standard deviation, or another size if that is 0
    centred: bool = False  # whether the factors are (x - shift) / spread, and not x itself

    @property
    def width(self) -> int:
        return len(self.factors)

    @property
    def degrees(self) -> Indices:
        return (self.factors >= 0).sum(axis=1)

    @property
    def is_linear(self) -> Array:
        return (self.degrees == 1) & (not self.centred)

    def names(self, schema: Schema) -> list[str]:
        def power(column: int, exponent: int) -> str:
            return columns[column] if exponent == 1 else f"{columns[column]}^{exponent}"

        columns = schema.numeric_names
        return [
            " ".join(power(at, len(list(run))) for at, run in itertools.groupby(term) if at >= 0)
            for term in self.factors.tolist()
        ]

    def inputs(self, schema: Schema) -> Indices:
        return np.where(self.factors < 0, -1, schema.numeric[self.factors])

    def values(self, encoded: Encoded) -> Expansion:
        pairs = self.factors if self._is_quadratic_form else None
        return Expansion(encoded.numbers, self._multiply, self.width, pairs)

    def entries(self, row: SymbolicRow) -> list[Entry]:
        columns = list(map(row.number, row.schema.numeric.tolist()))
        if self.centred:
            columns = [(x - self.shift[at]) / self.spread[at] for at, x in enumerate(columns)]
        return [
            Entry(term, math.prod(columns[at] for at in factors if at >= 0))
            for term, factors in enumerate(self.factors.tolist())
        ]

    def check(self, schema: Schema) -> None:
        columns, factors = len(schema.numeric), self.factors
        require(factors.ndim == 2 and 2 <= factors.shape[1] <= limits.MAX_DEGREE, "degree")
        require(factors.min() >= -1 and factors.max() < columns, "factors")
        require(self.shift.shape == self.spread.shape == (columns,), "shift")
        require(np.isfinite([self.shift, self.spread]).all() and self.spread.all(), "spread")

    def _multiply(self, numbers: Any, terms: Any) -> Floats:
        numbers = as_dense(numbers)
        columns = np.ones((numbers.shape[1] + 1, len(numbers)))  # The last is what -1 stands for.
        columns[:-1] = ((numbers - self.shift) / self.spread if self.centred else numbers).T
        factors = self.factors[terms]
        found = columns[factors[:, 0]]
        for factor in factors.T[1:]:
            first = np.searchsorted(factor >= 0, True)
            found[first:] *= columns[factor[first:]]
        return found.T

    @functools.cached_property
    def _expanded(self) -> list[int]:
        """The columns that are in a product."""
        return np.setdiff1d(self.factors[self.factors[:, 1] >= 0], [-1]).tolist()

    @functools.cached_property
    def _distance(self) -> float:
        """The largest |shift| / spread among the columns that are in a product."""
        return float((np.abs(self.shift) / self.spread)[self._expanded].max(initial=0))

    @property
    def _is_quadratic_form(self) -> bool:
        suitable = not self.centred and len(self.shift) <= _MOST_FORM_COLUMNS
        return suitable and self.factors.shape[1] == 2 and self._distance < _MAX_OFFSET

    def rotation(self, units: Floats, varies: Array, intercept: bool) -> Rotation | None:
        degree = self.factors.shape[1]
        if (1 + self._distance) ** degree < _LOSS_OF_DIGITS:
            return None
        lower = products(len(self.shift), self._expanded, range(1, degree + 1), 6 * self.width)
        with_constant = np.vstack([np.full_like(lower[:1], -1), lower])
        basis = Polynomial(with_constant, self.shift, self.spread, centred=True)
        expansion = (self._in_terms_of(basis) / units)[:, varies]
        constant = expansion[0].copy()
        expansion[0] *= not intercept

        # With sorted rows and pivoted columns, Householder QR is accurate on graded matrices.
        order = np.argsort(-np.abs(expansion).max(axis=0), kind="stable")
        q, r, pivots = scipy.linalg.qr(expansion.T[order], mode="economic", pivoting=True)
        sizes = np.abs(r.diagonal())
        mixing, scaled_q = np.empty((len(expansion), len(sizes))), np.empty_like(q)
        mixing[pivots], scaled_q[order] = r.T / sizes, q / sizes
        to_raw = np.zeros((len(sizes), self.width))
        to_raw[:, varies] = scaled_q.T / units[varies]
        return Rotation(basis, mixing, 1.0 / sizes, to_raw, -(constant @ scaled_q) * intercept)

    def _in_terms_of(self, basis: Polynomial) -> Floats:
        """Each raw term as a combination of the centred ones, of shape (centred, raw)."""
        row_of = {tuple(term): row for row, term in enumerate(basis.factors.tolist())}
        expansion = np.zeros((basis.width, self.width))
        for position, term in enumerate(self.factors.tolist()):
            # This multiplies out the product of (shift + spread u) over the term's columns.
            parts: dict[tuple[int, ...], float] = {(): 1.0}
            for at in itertools.takewhile(lambda column: column >= 0, term):
                grown = {part: size * self.shift[at] for part, size in parts.items()}
                for part, size in parts.items():
                    grown[*part, at] = grown.get((*part, at), 0.0) + size * self.spread[at]
                parts = grown
            for part, size in parts.items():
                expansion[row_of[part + (-1,) * (len(term) - len(part))], position] = size
        return expansion
