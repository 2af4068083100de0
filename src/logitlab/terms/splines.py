"""A formula's functions that learn from the training rows. Each learns a list of numbers."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Floats
from logitlab.limits import MAX_BASIS
from logitlab.terms import symbols
from logitlab.terms.symbols import Symbol


def _count(value: Any, name: str, least: int) -> int:
    if not isinstance(value, int) or not least <= value <= MAX_BASIS:
        raise ValueError(f"{name} must be a whole number from {least} to {MAX_BASIS}")
    return value


def _moments(ddof: int | None) -> Callable[..., list[float]]:
    """It learns a mean and a standard deviation. Without `ddof`, the deviation is taken as 1."""

    def learn(values: Floats, weights: Floats) -> list[float]:
        mean, total = np.average(values, weights=weights), weights.sum()
        if ddof is None:
            return [mean, 1.0]
        squares = weights @ np.square(values - mean)
        return [float(mean), float(squares / (total - ddof * (total > 1))) ** 0.5 or 1.0]

    return learn


def _scaled(values: Any, state: Sequence[float]) -> Any:
    return (values - state[0]) / state[1]


def _learn_poly(values: Floats, weights: Floats, degree: int = 1) -> list[float]:
    """The recurrence of orthonormal polynomials: the first's height, then a shift and size each."""
    if len(np.unique(values)) <= _count(degree, "degree", 1):
        raise ValueError("the degree must be below the number of different values")
    state = [float(weights.sum()) ** -0.5]
    earlier, last, size = 0.0 * values, np.full(len(values), state[0]), 0.0
    for _ in range(degree):
        shift = float(weights @ (values * last**2))
        following = (values - shift) * last - size * earlier
        size = float(weights @ following**2) ** 0.5
        earlier, last, state = last, following / size, [*state, shift, size]
    return state


def _poly_columns(values: Any, state: Sequence[float]) -> list[Any]:
    terms, sizes = [0.0, state[0]], [0.0, *state[2::2]]
    for shift, earlier, size in zip(state[1::2], sizes, sizes[1:], strict=False):
        terms.append(((values - shift) * terms[-1] - earlier * terms[-2]) / size)
    return terms[2:]


def _poly(values: Floats, state: Sequence[float]) -> Floats:
    return np.column_stack(_poly_columns(values, state))


def _in_pieces(value: Symbol, edges: Floats, starts: Floats, derivatives: Floats) -> list[Symbol]:
    """Splines as Taylor polynomials about `starts`, from (orders, pieces, splines) derivatives."""
    piece, columns = symbols.bucket(edges, value), []
    distance = value - symbols.take(starts, piece)
    for own in derivatives.transpose(2, 0, 1):
        total: Any = None
        for order in reversed(range(len(own))):
            factor = symbols.take(own[order] / math.factorial(order), piece)
            total = factor if total is None else total * distance + factor
        columns.append(total)
    return columns


def _knots(values: Floats, weights: Floats, inner: int, given: Any) -> list[float]:
    """The two ends, with the `given` knots or weighted quantiles between them."""
    order = np.argsort(values)
    values, weights = values[order], weights[order]
    if given is None:
        ends = np.cumsum(weights if (weights % 1 == 0).all() else weights / weights.min())
        places = np.linspace(0, ends[-1] - 1, inner + 2)[1:-1]
        below, above = (
            values[np.minimum(ends.searchsorted(at, "right"), len(ends) - 1)]
            for at in (np.floor(places), np.ceil(places))
        )
        given = below + places % 1 * (above - below)
        if not (np.diff([values[0], *given, values[-1]]) > 0).all():
            # Many rows share a value, as with debts of zero, so each value counts once.
            given = np.quantile(np.unique(values), np.linspace(0, 1, inner + 2)[1:-1])
    knots = [values[0], *sorted(given), values[-1]]
    if not (np.diff(knots) > 0).all() or len(knots) > MAX_BASIS:
        raise ValueError("its knots must differ and lie inside the data; lower df, or give knots")
    return knots


def _learn_bs(
    values: Floats, weights: Floats, df: int | None = None, knots: Any = None, degree: int = 3
) -> list[float]:
    inner = _count(df or degree, "df", _count(degree, "degree", 1)) - degree
    return [degree, *_knots(values, weights, inner, knots)]


def _b_splines(state: Sequence[float]) -> Any:
    """B-splines without the first. Beyond the data, they go on as their last polynomials."""
    from scipy.interpolate import BSpline

    degree = _count(int(state[0]), "degree", 1)
    knots = np.pad(state[1:], degree, "edge")
    return BSpline(knots, np.eye(len(knots) - degree - 1)[:, 1:], degree)


def _bs(values: Floats, state: Sequence[float]) -> Floats:
    return _b_splines(state)(values)


def _bs_as_symbols(value: Symbol, state: Sequence[float]) -> list[Symbol]:
    splines, starts = _b_splines(state), np.array(state[1:-1])
    derivatives = np.array([splines(starts, order) for order in range(splines.k + 1)])
    return _in_pieces(value, starts[1:], starts, derivatives)


def _learn_ns(values: Floats, weights: Floats, df: int = 3, knots: Any = None) -> list[float]:
    return _knots(values, weights, _count(df, "df", 1) - 1, knots)


def _natural_splines(state: Sequence[float]) -> Any:
    """Natural cubic splines that are each 1 at one knot after the first."""
    from scipy.interpolate import CubicSpline

    return CubicSpline(state, np.eye(len(state))[:, 1:], bc_type="natural")


def _ns(values: Floats, state: Sequence[float]) -> Floats:
    """Beyond the data, they go on straight."""
    splines, inside = _natural_splines(state), np.clip(values, state[0], state[-1])
    return splines(inside) + splines(inside, 1) * (values - inside)[:, None]


def _ns_as_symbols(value: Symbol, state: Sequence[float]) -> list[Symbol]:
    splines, starts = _natural_splines(state), np.array([state[0], *state])
    derivatives = np.array([splines(starts, order) for order in range(4)])
    derivatives[2:, [0, -1]] = 0.0
    return _in_pieces(value, starts[1:], starts, derivatives)


def _learn_cut(values: Floats, weights: Floats, breaks: Any) -> list[float]:
    """The inner edges. As in R, a number asks for so many intervals of equal width."""
    low, high = values.min(), values.max()
    if np.ndim(breaks) == 0:
        breaks = np.linspace(low, high, _count(breaks, "the number of intervals", 2) + 1)[1:-1]
    edges = np.unique(np.array(breaks, np.float64))
    edges = edges[(edges >= low) & (edges < high)]
    if not 0 < len(edges) <= MAX_BASIS:
        raise ValueError(f"it needs from 1 to {MAX_BASIS} breaks inside the data")
    return edges.tolist()


def _cut(values: Floats, state: Sequence[float]) -> Floats:
    """An indicator of each interval (a, b] but the first. The two outer ones have no end."""
    steps = np.searchsorted(state, values)[:, None] == np.arange(1, len(state) + 1)
    return np.where(np.isnan(values)[:, None], np.nan, steps)


def _cut_as_symbols(value: Symbol, state: Sequence[float]) -> list[Symbol]:
    # Negating both sides closes each interval on the right.
    from_the_top = symbols.bucket(-np.array(state[::-1]), -value)
    return [symbols.take(own, from_the_top) for own in np.eye(len(state) + 1)[::-1][1:]]


class Basis(NamedTuple):
    learn: Callable[..., list[float]]
    apply: Callable[[Floats, Sequence[float]], Floats]
    as_symbols: Callable[[Symbol, Sequence[float]], Any]


BASES: dict[Any, Basis] = {
    "center": Basis(_moments(None), _scaled, _scaled),
    "scale": Basis(_moments(1), _scaled, _scaled),
    "standardize": Basis(_moments(0), _scaled, _scaled),
    "poly": Basis(_learn_poly, _poly, _poly_columns),
    "cut": Basis(_learn_cut, _cut, _cut_as_symbols),
    "bs": Basis(_learn_bs, _bs, _bs_as_symbols),
    "ns": Basis(_learn_ns, _ns, _ns_as_symbols),
    "cr": Basis(_learn_ns, _ns, _ns_as_symbols),
}
