"""Minimising a quadratic plus the penalty's norms, over a working set of coefficients.

`point` holds the coefficients, and `slopes` the quadratic's gradient there; both change in place.
This is plain NumPy, which small fits run as it is. `compiled_quadratic` compiles the same code.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas

from logitlab.arrays import Array, Floats, Indices

_ENTRY_MARGIN = 1 + 1e-11  # a coefficient exactly on the brink stays at zero


class PenaltyBlocks(NamedTuple):
    """The penalty on the working set. A block's coefficients lie side by side."""

    starts: Indices
    strength: Floats  # of each block
    units: Floats
    extra: Floats  # added to the Hessian's diagonal
    ceiling: Floats  # a diagonal matrix that is no smaller than each block's Hessian


class Columns(NamedTuple):
    """A Hessian that is held as the sparse columns of X and the rows' weights."""

    starts: Indices
    rows: Array
    values: Floats
    column_of: Indices  # each coefficient's
    output_of: Indices
    weights: Floats  # (outputs, rows): the curvature or, with several outputs, weight * probability
    probabilities: Floats  # no rows with one output


def dot(left: Floats, right: Floats, count: int) -> float:
    return float(left[:count].dot(right[:count]))


def add_multiple(total: Floats, factor: float, vector: Floats, count: int) -> None:
    total[:count] += factor * vector[:count]


def column_slope(columns: Columns, at: int, change: Floats) -> float:
    """One entry of Hessian @ step. `change` holds the step's margins, with their means last."""
    column, output = columns.column_of[at], columns.output_of[at]
    weights, own, mean, total = columns.weights[output], change[output], change[-1], 0.0
    entries = range(np.uintp(columns.starts[column]), np.uintp(columns.starts[column + 1]))
    if len(columns.probabilities):
        for entry in entries:
            row = columns.rows[entry]
            total += columns.values[entry] * weights[row] * (own[row] - mean[row])
    else:
        for entry in entries:  # one output's `change` is weighted already
            total += columns.values[entry] * own[columns.rows[entry]]
    return total


def column_move(columns: Columns, at: int, amount: float, change: Floats) -> None:
    column, output = columns.column_of[at], columns.output_of[at]
    own, mean = change[output], change[-1]
    entries = range(np.uintp(columns.starts[column]), np.uintp(columns.starts[column + 1]))
    if len(columns.probabilities):
        probabilities = columns.probabilities[output]
        for entry in entries:
            row, part = columns.rows[entry], amount * columns.values[entry]
            own[row] += part
            mean[row] += part * probabilities[row]
    else:
        weights = columns.weights[0]
        for entry in entries:
            row = columns.rows[entry]
            own[row] += amount * columns.values[entry] * weights[row]


def columns_ceiling(columns: Columns, curvature: Floats, starts: Indices) -> Floats:
    """A diagonal upper bound on each block's Hessian, by Cauchy-Schwarz on each row."""
    ceiling, sums = np.zeros(starts[-1]), np.zeros(curvature.shape)
    for block in range(len(starts) - 1):
        coupled = 2.0 if len(curvature) > 1 and starts[block + 1] - starts[block] > 1 else 1.0
        for stage in range(3):
            for at in range(starts[block], starts[block + 1]):
                column, output = columns.column_of[at], columns.output_of[at]
                for entry in range(columns.starts[column], columns.starts[column + 1]):
                    row, size = columns.rows[entry], abs(columns.values[entry])
                    if stage == 1:
                        ceiling[at] += coupled * curvature[output, row] * size * sums[output, row]
                    else:
                        sums[output, row] = 0.0 if stage else sums[output, row] + size
    return ceiling


def shrink(blocks: PenaltyBlocks, block: int, aims: Floats) -> None:
    """One block's proximal step, in place: soft thresholding, generalised to a group.

    `aims` comes in as the ceiling times the block's minimum without its norm.
    """
    first, last, strength = blocks.starts[block], blocks.starts[block + 1], blocks.strength[block]
    size = 0.0  # of the answer; Newton's method on 1 / length(size) = 1 rises to it
    for _ in range(50 if strength else 0):
        square = bend = 0.0
        for at in range(first, last):
            below = blocks.ceiling[at] * size + strength * blocks.units[at] ** 2
            part = (blocks.units[at] * aims[at] / below) ** 2
            square, bend = square + part, bend + part * blocks.ceiling[at] / below
        if square <= (1.0 if size else _ENTRY_MARGIN**2):
            break
        rise = (math.sqrt(square) - 1) * square / bend
        size += rise
        if last - first == 1 or rise <= 1e-13 * size:
            break
    for at in range(first, last):
        if size or not strength:
            added = strength * blocks.units[at] ** 2 / size if size else 0.0
            aims[at] /= blocks.ceiling[at] + added
        else:
            aims[at] = 0.0


def sweep(
    gram: Any, columns: Any, blocks: PenaltyBlocks, point: Floats, slopes: Floats, count: int
) -> tuple[float, float]:
    """Coordinate descent on `gram` or `columns`. It gives how far the first and last sweep went."""
    origin, aims, first, moved = point.copy(), np.zeros(len(point)), 0.0, 0.0
    change = np.zeros((1, 1))
    if columns is not None:
        change = np.zeros((len(columns.weights) + 1, columns.weights.shape[1]))
    for number in range(count):
        moved = 0.0
        for block in range(len(blocks.strength)):
            members = range(blocks.starts[block], blocks.starts[block + 1])
            if 0 < number < count - 1 and not point[blocks.starts[block]]:
                continue  # most zeros stay, so only the first and last sweeps visit them
            for at in members:
                slope = slopes[at] + blocks.extra[at] * (point[at] - origin[at])
                if columns is not None:
                    slope += column_slope(columns, at, change)
                aims[at] = blocks.ceiling[at] * point[at] - slope
            shrink(blocks, block, aims)
            for at in members:
                amount = aims[at] - point[at]
                if amount != 0:
                    point[at] = aims[at]
                    moved += blocks.ceiling[at] * amount**2
                    if gram is not None:
                        add_multiple(slopes, amount, gram[at], len(point))
                    if columns is not None:
                        column_move(columns, at, amount, change)
        first = moved if number == 0 else first
    for at in range(len(point)):
        slopes[at] += blocks.extra[at] * (point[at] - origin[at])
        if columns is not None:
            slopes[at] += column_slope(columns, at, change)
    return first, moved


def active_set(
    gram: Floats,
    blocks: PenaltyBlocks,
    point: Floats,
    slopes: Floats,
    factor: Floats,
    members: Indices,
    count: int,
) -> int:
    """The exact minimum of a lasso, by Newton steps that stop where a coefficient reaches zero.

    The first `count` of `members` are not held at zero. `factor` is their Hessian's upper
    Cholesky factor, which is updated as they come and go. It returns their new count.
    """
    size, strength = len(point), blocks.strength
    signs, wanted = np.sign(point), np.zeros(size)
    for number in range(20 + size):
        origin, free = point.copy(), members[:count]
        wanted[:count] = -slopes[free] - strength[free] * signs[free]
        forward(factor, wanted, count)
        while True:
            free, step = members[:count], wanted[:count].copy()
            backward(factor, step, count)
            here = point[free]
            crossing = np.flatnonzero(strength[free] * signs[free] * (here + step) < 0)
            if not len(crossing):
                point[free] = here + step
                break
            room = -here[crossing] / step[crossing]
            length, blocking = max(0.0, room.min()), crossing[room.argmin()]
            point[free] = here + length * step
            wanted[:count] *= 1 - length
            point[members[blocking]] = signs[members[blocking]] = 0.0
            remove(factor, members, wanted, blocking, count)
            count -= 1
        change = point - origin
        add_product(slopes, change, gram)
        slopes += blocks.extra * change
        excess = (np.abs(slopes) - strength * _ENTRY_MARGIN) / np.sqrt(blocks.ceiling)
        excess[members[:count]] = 0.0
        worst = excess.max()
        if not worst > 0 or (number and not change.any()):
            break
        for at in np.flatnonzero(excess >= 0.1 * worst)[: 8 + count // 4]:
            signs[at], members[count] = -np.sign(slopes[at]), at
            column = gram[at][members[:count]]
            forward(factor, column, count)
            factor[:count, count] = column
            pivot = gram[at, at] - dot(column, column, count)
            factor[count, count] = math.sqrt(max(pivot, 0.0) + blocks.extra[at])
            count += 1
    return count


def add_product(total: Floats, vector: Floats, matrix: Floats) -> None:
    total += vector.dot(matrix)


def close_up(matrix: Floats, gone: int, count: int) -> None:
    """Drop column `gone` from the rows above it."""
    matrix[:gone, gone : count - 1] = matrix[:gone, gone + 1 : count]


def forward(factor: Floats, vector: Floats, count: int) -> None:
    """Solve factor.T @ x = vector, in place."""
    if count:
        vector[:count] = blas.dtrsv(factor[:count, :count].T, vector[:count], lower=True)


def backward(factor: Floats, vector: Floats, count: int) -> None:
    """Solve factor @ x = vector, in place."""
    if count:
        vector[:count] = blas.dtrsv(factor[:count, :count].T, vector[:count], lower=True, trans=1)


def rotate(upper: Floats, lower: Floats, cosine: float, sine: float, count: int) -> None:
    """A plane rotation of two rows, which also moves them one place to the left."""
    first, second = upper[1 : count + 1].copy(), lower[1 : count + 1]
    upper[:count] = cosine * first + sine * second
    lower[1 : count + 1] = cosine * second - sine * first


def remove(factor: Floats, members: Indices, solved: Floats, gone: int, count: int) -> None:
    """Take one member out of the factor, and out of a vector that `forward` has solved."""
    close_up(factor, gone, count)
    for row in range(gone, count - 1):
        members[row] = members[row + 1]
        length = math.hypot(factor[row, row + 1], factor[row + 1, row + 1])
        cosine, sine = factor[row, row + 1] / length, factor[row + 1, row + 1] / length
        rotate(factor[row, row:], factor[row + 1, row:], cosine, sine, count - 1 - row)
        first, second = solved[row], solved[row + 1]
        solved[row] = cosine * first + sine * second
        solved[row + 1] = cosine * second - sine * first
