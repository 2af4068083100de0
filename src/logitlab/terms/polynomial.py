"""Polynomial terms: all products of columns up to a degree, ordered x1, x2, x1^2, x1 x2, x2^2, ...

A term is a row of column numbers, padded with -1.

Powers of a column far from zero, such as a year, are collinear beyond what float64 can hold. Such
a fit works in the powers of the centred columns. Its coefficients are a rotation of the raw
terms' penalised ones, so the ridge penalty, and with it the answer, stays the same.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from logitlab import threads
from logitlab.arrays import Array, Floats, Indices, slices
from logitlab.design.expanded import Expansion
from logitlab.design.quadratic import QuadraticForm


def term_count(columns: int, expanded: int, orders: Sequence[int]) -> int:
    return columns - expanded + sum(math.comb(expanded + order - 1, order) for order in orders)


def terms(columns: int, expanded: Sequence[int], orders: Sequence[int]) -> Indices:
    """The `expanded` columns' terms of these total degrees. Other columns stay linear."""
    linear = range(columns) if 1 in orders else sorted(set(range(columns)) - set(expanded))
    parts = [np.array(linear, np.intp)[:, None]]
    for order in (order for order in orders if order > 1):
        products = itertools.chain.from_iterable(
            itertools.combinations_with_replacement(expanded, order)
        )
        parts.append(np.fromiter(products, np.intp).reshape(-1, order))
    return np.vstack(
        [
            np.pad(part, [(0, 0), (0, max(orders) - part.shape[1])], constant_values=-1)
            for part in parts
        ]
    )


def term_names(factors: Indices, names: Sequence[str]) -> list[str]:
    def power(column: int, exponent: int) -> str:
        return names[column] + (f"^{exponent}" if exponent > 1 else "")

    return [
        " ".join(
            power(column, len(list(run))) for column, run in itertools.groupby(term) if column >= 0
        )
        for term in factors.tolist()
    ]


class Polynomial(NamedTuple):
    """The terms `factors` of the columns (x - shift) / spread."""

    factors: Indices
    shift: Floats
    spread: Floats

    def of(self, values: Any, terms: Any = slice(None)) -> Floats:
        values = values if isinstance(values, np.ndarray) else values.toarray()
        columns = np.ones((values.shape[1] + 1, len(values)))  # the last is what -1 stands for
        columns[:-1] = ((values - self.shift) / self.spread).T
        factors = self.factors[terms]
        products = columns[factors[:, 0]]
        for factor in factors.T[1:]:
            first = np.searchsorted(factor >= 0, True)
            products[first:] *= columns[factor[first:]]
        return products.T

    @property
    def is_quadratic_form(self) -> bool:
        raw = not self.shift.any() and (self.spread == 1).all() and (self.factors[:, 0] >= 0).all()
        return bool(raw) and self.factors.shape[1] == 2 and len(self.shift) < 2**16 - 1

    def lazily(self, values: Any) -> Expansion:
        form = QuadraticForm(values, self.factors) if self.is_quadratic_form else None
        return Expansion(values, self.of, len(self.factors), form)


def materialise(values: Any, expand: Callable[[Array], Floats], width: int) -> Floats:
    """`expand` of all rows, a few at a time so that only the result is large."""
    expanded = np.empty((values.shape[0], width))

    def fill(rows: slice) -> None:
        expanded[rows] = expand(values[rows])

    threads.ordered_map(fill, slices(len(expanded), max(16, 100_000 // width)))
    return expanded


class Rotation(NamedTuple):
    """A well-conditioned stand-in for raw terms.

    A fit sees `basis.of(x) @ mixing`. Its coefficients c are the raw ones `c @ to_raw`, whose
    penalised norm is |c * units|, and they add `c @ constants` to the intercept.
    """

    mixing: Floats
    units: Floats
    to_raw: Floats
    constants: Floats


def rotation(
    factors: Indices, basis: Polynomial, units: Floats, varies: Array, intercept: bool
) -> Rotation:
    """Restate the raw terms `factors`, penalised in `units`, in a basis whose first term is 1."""
    row_of = {tuple(term): row for row, term in enumerate(basis.factors.tolist())}
    degree = factors.shape[1]
    content = np.zeros((len(row_of), len(factors)))
    for position, term in enumerate(factors.tolist()):
        # Multiply out the product of (shift + spread u) over the term's columns.
        parts: dict[tuple[int, ...], float] = {(): 1.0}
        for column in itertools.takewhile(lambda column: column >= 0, term):
            grown = {part: size * basis.shift[column] for part, size in parts.items()}
            for part, size in parts.items():
                grown[*part, column] = grown.get((*part, column), 0.0) + size * basis.spread[column]
            parts = grown
        for part, size in parts.items():
            content[row_of[part + (-1,) * (degree - len(part))], position] = size / units[position]
    constant = content[0, varies].copy()
    content[0] *= not intercept
    content = content[:, varies]

    # With its rows sorted and its columns pivoted, Householder QR is accurate on graded matrices.
    order = np.argsort(-np.abs(content).max(axis=0), kind="stable")
    turn, triangle, pivots = scipy.linalg.qr(content.T[order], mode="economic", pivoting=True)
    sizes = np.abs(triangle.diagonal())
    mixing = np.empty((len(content), len(sizes)))
    mixing[pivots] = triangle.T / sizes
    turned = np.empty_like(turn)
    turned[order] = turn / sizes
    to_raw = np.zeros((len(sizes), len(factors)))
    to_raw[:, varies] = turned.T / units[varies]
    return Rotation(mixing, 1.0 / sizes, to_raw, -(constant @ turned) * intercept)
