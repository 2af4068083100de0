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


def term_count(columns: int, expanded: int, orders: Sequence[int]) -> int:
    return columns - expanded + sum(math.comb(expanded + order - 1, order) for order in orders)


def terms(columns: int, expanded: Sequence[int], orders: Sequence[int]) -> Indices:
    """The `expanded` columns' terms of these total degrees. Other columns stay linear."""
    linear = range(columns) if 1 in orders else sorted(set(range(columns)) - set(expanded))
    products = [(column,) for column in linear] + [
        product
        for order in orders
        if order > 1
        for product in itertools.combinations_with_replacement(expanded, order)
    ]
    degree = max(orders)
    padded = [product + (-1,) * (degree - len(product)) for product in products]
    return np.array(padded, np.intp).reshape(-1, degree)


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

    def of(self, values: Any) -> Floats:
        values = values if isinstance(values, np.ndarray) else values.toarray()
        columns = np.ones((values.shape[1] + 1, len(values)))  # the last is what -1 stands for
        columns[:-1] = ((values - self.shift) / self.spread).T
        products = columns[self.factors[:, 0]]
        for factor in self.factors.T[1:]:
            first = np.searchsorted(factor >= 0, True)
            products[first:] *= columns[factor[first:]]
        return products.T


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
