"""Newton steps on the blocks that are not zero, where the penalty's norms are smooth.

The arguments are those of `kernels.quadratic`, whose sweeps find which blocks these are.
"""

import math
from typing import NamedTuple

import numpy as np

from logitlab.arrays import Floats
from logitlab.kernels import vectors
from logitlab.kernels.quadratic import PenaltyBlocks, add_hessian_times, sweep
from logitlab.kernels.vectors import block_norms, copied, dot, product

_SHORTENING = 0.4  # of a step that does not lower the model
_MOST_TRIALS = 8


class ActiveBlocks(NamedTuple):
    """The penalty's derivatives, with one entry for each coefficient.

    In each block, its Hessian is diag(bend) - stiffness * outer(outward, outward).
    """

    moving: Floats  # 1, or 0 in a block that is held at zero
    sizes: Floats  # of each coefficient's block
    outward: Floats  # the gradient of that size
    stiffness: Floats
    bend: Floats  # with the blocks' extra curvature
    residual: Floats  # minus the gradient of the model and the penalty


def linearise(blocks: PenaltyBlocks, point: Floats, slopes: Floats) -> ActiveBlocks:
    sizes, found = (
        block_norms(blocks.starts, product(blocks.units, point)),
        np.empty((6, len(point))),
    )
    active = ActiveBlocks(found[0], found[1], found[2], found[3], found[4], found[5])
    for block in range(len(sizes)):
        first, last, strength = (
            blocks.starts[block],
            blocks.starts[block + 1],
            blocks.strength[block],
        )
        inverse = 1 / sizes[block] if sizes[block] > 0 else 0.0
        for at in range(first, last):
            square = blocks.units[at] * blocks.units[at]
            active.moving[at] = inverse > 0 or strength == 0
            active.sizes[at], active.outward[at] = sizes[block], square * point[at] * inverse
            active.stiffness[at] = strength * inverse if last > first + 1 else 0.0
            active.bend[at] = blocks.extra[at] + active.stiffness[at] * square
            active.residual[at] = -(slopes[at] + strength * active.outward[at]) * active.moving[at]
    return active


def minimise(
    gram: Floats,
    blocks: PenaltyBlocks,
    point: Floats,
    slopes: Floats,
    looseness: float,
    slack: float,
    rounds: int,
) -> None:
    """Sweeps and Newton steps in turn, until a sweep hardly moves.

    That is `looseness` times as far as the first, or as far as a KKT violation of `slack` would go.
    """
    least = math.inf
    for block in range(len(blocks.strength)):
        at, strength = blocks.starts[block], blocks.strength[block]
        if strength > 0:
            least = min(least, (slack * strength * blocks.units[at]) ** 2 / blocks.ceiling[at])
    enough = max(least, looseness**2 * sweep(gram, blocks, point, slopes, 2))
    for number in range(rounds):
        # On collinear columns a sweep hardly moves, so only Newton's step can show the end.
        if number and sweep(gram, blocks, point, slopes, 2) <= enough:
            break
        advance(gram, blocks, point, slopes, newton_step(gram, blocks, point, slopes))


def newton_step(gram: Floats, blocks: PenaltyBlocks, point: Floats, slopes: Floats) -> Floats:
    """Solve H d = residual on the moving coefficients. It is 0 if H has no Cholesky factor."""
    active = linearise(blocks, point, slopes)
    members, count = np.empty(len(gram), np.intp), 0
    for at in range(len(gram)):
        if active.moving[at]:
            members[count] = at
            count += 1
    factor, first = np.empty((len(gram), len(gram))), 0
    vectors.take_block(gram, members[:count], active.bend, factor)
    for block in range(len(blocks.strength)):
        start, length = blocks.starts[block], blocks.starts[block + 1] - blocks.starts[block]
        for at in range(length if active.moving[start] else 0):
            share, rest = -active.stiffness[start] * active.outward[start + at], length - at
            vectors.add_multiple(factor[first, first:], share, active.outward[start + at :], rest)
            first += 1
    step, solved = (
        np.zeros(len(gram)),
        vectors.taken(active.residual, members[:count]),
    )
    if vectors.cholesky(factor, count):
        vectors.forward(factor, solved, count)
        vectors.backward(factor, solved, count)
        vectors.put(step, members[:count], solved)
    return step


def advance(
    gram: Floats, blocks: PenaltyBlocks, point: Floats, slopes: Floats, step: Floats
) -> None:
    """Go along `step` as far as lowers the model. A block that would pass through zero stays there.

    The lengths that are tried include the longest at which no block does.
    """
    starts, size, scaled = blocks.starts, len(point), product(blocks.units, point)
    sizes, scaled_step = block_norms(starts, scaled), product(blocks.units, step)
    room, clear = np.empty(len(sizes)), 1.0
    for block in range(len(sizes)):
        first, count = starts[block], starts[block + 1] - starts[block]
        inward = -dot(scaled[first:], scaled_step[first:], count) * (blocks.strength[block] > 0)
        room[block] = sizes[block] * sizes[block] / inward if inward > 0 else math.inf
        clear = min(clear, room[block])
    length, change = 1.0, np.empty(size)
    for trial in range(_MOST_TRIALS):
        growth = 0.0  # of the penalty, in a form that keeps its digits when the step is tiny
        for block in range(len(sizes)):
            rise = square = 0.0
            for at in range(starts[block], starts[block + 1]):
                change[at] = length * step[at] if room[block] > length else -point[at]
                moved = blocks.units[at] * change[at]
                rise += moved * (2 * scaled[at] + moved)
                square += (scaled[at] + moved) * (scaled[at] + moved)
            growth += blocks.strength[block] * rise / (math.sqrt(square) + sizes[block] + 1e-300)
        ahead = copied(slopes)
        add_hessian_times(gram, blocks, change, ahead)
        if (dot(change, slopes, size) + dot(change, ahead, size)) / 2 + growth < 0:
            vectors.add_multiple(point, 1.0, change, size)
            vectors.assign(slopes, ahead)
            return
        shorter = _SHORTENING * length
        length = clear if length > clear and (shorter < clear or trial >= 2) else shorter
