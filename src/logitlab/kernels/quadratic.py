"""Minimising a quadratic plus the penalty's norms, over a working set of coefficients.

`point` holds the coefficients, and `slopes` the quadratic's gradient there; both change in place.
Its Hessian is `gram`. Small fits run this code as it is, and `compiled_quadratic` compiles it.
"""

import math
from typing import NamedTuple

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.kernels import vectors
from logitlab.kernels.vectors import add_multiple, backward, copied, dot, forward, plus, product

_ENTRY_MARGIN = 1 + 1e-11  # a coefficient exactly on the brink stays at zero
DAMPING = 1e-13  # of the diagonal: a step along collinear columns then runs into a zero
_ENTRY_SHARE = 0.1  # Zeros enter together if their KKT violations are this share of the worst.


class PenaltyBlocks(NamedTuple):
    """The penalty on the working set. A block's coefficients lie side by side."""

    starts: Indices
    strength: Floats  # of each block
    units: Floats
    extra: Floats  # added to the Hessian's diagonal
    ceiling: Floats  # a diagonal matrix that is no smaller than each block's Hessian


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


def shrunk(blocks: PenaltyBlocks, aims: Floats) -> Floats:
    """`shrink` for every block."""
    for block in range(len(blocks.strength)):
        shrink(blocks, block, aims)
    return aims


def sweep(gram: Floats, blocks: PenaltyBlocks, point: Floats, slopes: Floats, count: int) -> float:
    """So many sweeps of coordinate descent. It returns how far the first one went."""
    aims, moved = np.empty(len(point)), 0.0
    for number in range(count):
        for block in range(len(blocks.strength)):
            members = range(blocks.starts[block], blocks.starts[block + 1])
            if 0 < number < count - 1 and not point[blocks.starts[block]]:
                continue  # most zeros stay, so only the first and last sweeps visit them
            for at in members:
                aims[at] = blocks.ceiling[at] * point[at] - slopes[at]
            shrink(blocks, block, aims)
            for at in members:
                amount = aims[at] - point[at]
                if amount != 0:
                    point[at] = aims[at]
                    moved += (number == 0) * blocks.ceiling[at] * amount**2
                    add_multiple(slopes, amount, gram[at], len(point))
                    slopes[at] += amount * blocks.extra[at]
    return moved


def remove(factor: Floats, members: Indices, solved: Floats, gone: int, count: int) -> None:
    """Take one member out of the factor, and out of a vector that `forward` has solved."""
    vectors.close_up(factor, gone, count)
    for row in range(gone, count - 1):
        members[row] = members[row + 1]
        length = math.hypot(factor[row, row + 1], factor[row + 1, row + 1])
        cosine, sine = factor[row, row + 1] / length, factor[row + 1, row + 1] / length
        vectors.rotate(factor[row, row:], factor[row + 1, row:], cosine, sine, count - 1 - row)
        first, second = solved[row], solved[row + 1]
        solved[row] = cosine * first + sine * second
        solved[row + 1] = cosine * second - sine * first


def factorise(
    gram: Floats, blocks: PenaltyBlocks, point: Floats, factor: Floats, members: Indices
) -> int:
    """Set up `active_set` for a lasso at `point`. It returns -1 if there is no factor."""
    count = 0
    for at in range(len(point)):
        if point[at] != 0 or blocks.strength[at] == 0:
            members[count] = at
            count += 1
    vectors.take_block(gram, members[:count], blocks.extra, factor)
    return count if vectors.cholesky(factor, count) else -1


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
    pulls, wanted, excess = np.empty(size), np.empty(size), np.empty(size)
    for at in range(size):  # The penalty's gradient, which is 0 for a coefficient held at zero.
        pulls[at] = math.copysign(strength[at], point[at]) if point[at] != 0 else 0.0
    for number in range(20 + size):
        origin = copied(point)
        for at in range(count):
            wanted[at] = -slopes[members[at]] - pulls[members[at]]
        forward(factor, wanted, count)
        while True:
            step, length, blocking = copied(wanted[:count]), 1.0, -1
            backward(factor, step, count)
            for at in range(count):
                here, pull = point[members[at]], pulls[members[at]]
                if pull * step[at] < 0 and pull * (here + length * step[at]) < 0:
                    length, blocking = max(0.0, -here / step[at]), at
            for at in range(count):
                point[members[at]] += length * step[at]
                wanted[at] *= 1 - length
            if blocking < 0:
                break
            point[members[blocking]] = pulls[members[blocking]] = 0.0
            remove(factor, members, wanted, blocking, count)
            count -= 1
        change, worst = plus(point, -1.0, origin), 0.0
        add_hessian_times(gram, blocks, change, slopes)
        for at in range(size):
            excess[at] = 0.0
            if pulls[at] == 0 and strength[at] > 0:
                over = abs(slopes[at]) - strength[at] * _ENTRY_MARGIN
                excess[at] = over / math.sqrt(blocks.ceiling[at])
                worst = max(worst, excess[at])
        if not worst > 0 or (number and not dot(change, change, size)):
            break
        most = count + 8 + count // 4  # Most of a larger crowd would have to leave again.
        for at in range(size):
            if excess[at] >= _ENTRY_SHARE * worst and count < most:
                pulls[at], members[count] = -math.copysign(strength[at], slopes[at]), at
                append(factor, vectors.taken(gram[at], members[: count + 1]), blocks.extra[at])
                count += 1
    return count


def append(factor: Floats, column: Floats, extra: float) -> None:
    """Extend the factor by one member. `column` is the Gram matrix's, with its own entry last."""
    count = len(column) - 1
    forward(factor, column, count)
    pivot = column[count] - dot(column, column, count)
    column[count] = math.sqrt(max(pivot, 0.0) + extra)
    for at in range(count + 1):
        factor[at, count] = column[at]


def add_hessian_times(gram: Floats, blocks: PenaltyBlocks, vector: Floats, total: Floats) -> None:
    add_multiple(total, 1.0, product(blocks.extra, vector), len(total))
    vectors.add_product(total, vector, gram)


def gram_ceiling(gram: Floats, starts: Indices) -> Floats:
    """A diagonal upper bound on each block's Hessian, by Gershgorin's on its correlations."""
    ceiling = np.empty(len(gram))
    for block in range(len(starts) - 1):
        for at in range(starts[block], starts[block + 1]):
            ceiling[at] = 0.0
            for other in range(starts[block], starts[block + 1]):
                ratio = gram[at, at] / (gram[other, other] + 1e-200)
                ceiling[at] += abs(gram[at, other]) * math.sqrt(ratio)
    return ceiling
