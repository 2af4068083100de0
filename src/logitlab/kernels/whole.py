"""A whole small fit: proximal Newton steps on the exact Hessian, a line search and a duality gap.

It minimises the loss + sum ridge b^2 / 2 + sum over blocks of strength |units b|, for one output
or many, at each of a run of penalties. A step costs n s^2 for s coefficients in the working set.
A fresh process runs this code as it is, and `compiled_whole` compiles it. It gives up on whatever
needs more care, such as separation.

Coefficients are flat vectors, in which each block's lie side by side.
"""

import math
from typing import NamedTuple

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.kernels import active_blocks, formulas, quadratic, vectors
from logitlab.kernels.formulas import ROUNDING, SAFE_SHRINKAGE, SLOPES
from logitlab.kernels.quadratic import PenaltyBlocks
from logitlab.kernels.vectors import assign, block_norms, copied, dot, plus, product, scaled, taken

_MOST_STEPS = 60
LOG_LENGTH = _MOST_STEPS + 2
_LEAST_PIVOT = 1e-8  # With less, a smooth fit needs the general solver's whitened basis.
_LEAST_GROWTH = 20  # So many zero blocks may join the working set, or as many as are not zero.
# The zeros are ranked on a logarithmic scale of their KKT ratios, since a sort is slow to compile.
# The lowest rank is just below 1, which lets in the blocks that are about to enter.
_RANKS, _RANK_RATIO = 64, 1.1
_SUFFICIENT_FALL = 0.05  # of what the slope promises, in Armijo's test
_NOISE = 1e-11  # of the objective: a rise that may be no more than rounding in the margins
_GROUP_ROUNDS = 3  # of sweeps and a Newton step, for each quadratic model


class SmallRows(NamedTuple):
    columns: Floats  # (terms, rows), with the intercept's last
    places: Indices  # each coefficient's output * terms + its term
    signs: Floats  # (1, rows), for one output
    labels: Indices  # for more
    weights: Floats  # (1, rows)
    offset: Floats  # (outputs, rows)


class FlatPenalty(NamedTuple):
    starts: Indices  # of the blocks. A smooth penalty has only one, whose strength is 0.
    strength: Floats  # of each block
    units: Floats
    inverse_units: Floats
    ridge: Floats
    damping: Floats  # the share of its own curvature that is added to each coefficient's


class Goal(NamedTuple):
    share: float  # of the objective: the estimated distance to the minimum at which to stop
    largest_gap: float  # as in `promised_gap`; if infinite, nothing is proven
    most_terms: float  # in the working set


def solve(
    rows: SmallRows, penalty: FlatPenalty, goal: Goal, factors: Floats, fits: Floats, logs: Floats
) -> int:
    """Fit the penalty times each of `factors`, from a start in fits[0, 0]. Return how many worked.

    Each row of `fits` receives the coefficients and the loss's gradient. Each row of `logs`
    receives the duality gap, the number of steps, and the objective after each of them.
    """
    starts, strength, units, inverse_units, ridge, damping = penalty
    for number in range(len(factors)):
        coefs = fits[number, 0]
        for at in range(len(coefs) if number else 0):
            # The last two fits are extrapolated, but a lasso's coefficient stops at zero.
            last = fits[number - 1, 0, at]
            guess = 2 * last - fits[max(0, number - 2), 0, at]
            coefs[at] = guess if guess * last > 0 else 0.0
        own_strength, own_ridge = scaled(strength, factors[number]), scaled(ridge, factors[number])
        own = FlatPenalty(starts, own_strength, units, inverse_units, own_ridge, damping)
        if not minimise(rows, own, goal, coefs, fits[number, 1], logs[number]):
            return number
    return len(factors)


def minimise(
    rows: SmallRows, penalty: FlatPenalty, goal: Goal, coefs: Floats, gradient: Floats, log: Floats
) -> bool:
    outputs, count = rows.offset.shape
    state, wanted = np.empty((3, outputs, count)), np.zeros(len(penalty.strength))
    value = loss_of(rows, coefs, state) + penalty_of(penalty, coefs)
    assign(gradient, vectors.gradient_of(rows.columns, rows.places, state[0]))
    gram, chosen, starts, strength = rows.offset, rows.places, penalty.starts, penalty.strength
    # A step leaves its own distance times the distance at which its Hessian was taken, as shares.
    staleness = 1.0
    for steps in range(_MOST_STEPS):
        has_changed = (steps == 0 or len(wanted) > 1) and choose(penalty, coefs, gradient, wanted)
        if has_changed:
            chosen, starts, strength = restricted(penalty, wanted)
        if len(chosen) > goal.most_terms:
            return False
        is_fresh = has_changed or staleness * staleness * staleness > goal.share
        if is_fresh:
            gram = hessian(rows, state, taken(rows.places, chosen))
        point, ridge = taken(coefs, chosen), taken(penalty.ridge, chosen)
        slopes = plus(taken(gradient, chosen), 1.0, product(ridge, point))
        own = vectors.diagonal(gram)
        extra = plus(ridge, 1.0, product(taken(penalty.damping, chosen), own))
        units = taken(penalty.units, chosen)
        blocks = PenaltyBlocks(starts, strength, units, extra, plus(own, 1.0, extra))
        step, slope = model_minimum(gram, blocks, point, slopes, len(wanted) == 1)
        if not slope <= _NOISE * value:
            return False
        length = min(1.0, 20 * value / (abs(slope) + 1e-300))  # No step gains more than the value.
        origin = copied(coefs)
        while True:
            vectors.put(coefs, chosen, plus(point, length, step))
            trial = loss_of(rows, coefs, state) + penalty_of(penalty, coefs)
            if trial <= value * (1 + _NOISE) + _SUFFICIENT_FALL * length * slope:
                break
            length *= 0.4
            if not length > 1e-9:
                return False
        log[0], log[1], log[2 + steps] = 0.0, steps + 1, trial
        value, distance = trial, abs(slope) / (2 * trial + 1e-300)
        staleness = distance if is_fresh else staleness
        assign(gradient, vectors.gradient_of(rows.columns, rows.places, state[0]))
        if length == 1 and distance * staleness <= goal.share:
            if goal.largest_gap == math.inf:
                return True
            log[0] = duality_gap(rows, penalty, coefs, plus(coefs, -1.0, origin), gradient, value)
            if log[0] <= formulas.promised_gap(value, goal.largest_gap):
                return True
            staleness = 1.0
    return False


def loss_of(rows: SmallRows, coefs: Floats, state: Floats) -> float:
    """`state` receives the rows' slopes, curvatures and (of many outputs) probabilities."""
    margins = vectors.margins_of(rows.columns, rows.places, coefs, rows.offset)
    if len(margins) == 1:
        return formulas.binomial_rows(margins, rows.signs, rows.weights, state.reshape((3, -1)))
    return formulas.multinomial_rows(margins, rows.labels, rows.weights[0], SLOPES, state)


def penalty_of(penalty: FlatPenalty, coefs: Floats) -> float:
    total = dot(product(penalty.ridge, coefs), coefs, len(coefs)) / 2
    if len(penalty.strength) > 1:
        sizes = block_norms(penalty.starts, product(penalty.units, coefs))
        total += dot(penalty.strength, sizes, len(sizes))
    return total


def choose(penalty: FlatPenalty, coefs: Floats, gradient: Floats, wanted: Floats) -> bool:
    """Mark the blocks in use, and the zeros that are likeliest to enter. True if any is new."""
    sizes = block_norms(penalty.starts, coefs)
    pulls = block_norms(penalty.starts, product(gradient, penalty.inverse_units))
    ranks, counts = np.empty(len(sizes), np.intp), np.zeros(_RANKS + 2)
    for block in range(len(sizes)):
        rank, strength = 0, penalty.strength[block]
        if sizes[block] > 0 or strength == 0:
            rank = _RANKS + 1
        elif pulls[block] * _RANK_RATIO > strength:
            height = math.log(pulls[block] / strength) / math.log(_RANK_RATIO)
            rank = int(min(height + 2, _RANKS))
        ranks[block] = rank
        counts[rank] += 1
    room, lowest = max(counts[-1], float(_LEAST_GROWTH)), _RANKS
    while lowest > 1 and counts[lowest] < room:
        room -= counts[lowest]
        lowest -= 1
    is_new = False
    for block in range(len(sizes)):
        room -= ranks[block] == lowest
        is_wanted = ranks[block] > lowest or (ranks[block] == lowest and room >= 0)
        is_new = is_new or (is_wanted and not wanted[block])
        wanted[block] = is_wanted
    return is_new


def restricted(penalty: FlatPenalty, wanted: Floats) -> tuple[Indices, Indices, Floats]:
    """The coefficients of the wanted blocks, and those blocks' starts among them and strengths."""
    chosen, starts = np.empty(len(penalty.ridge), np.intp), np.empty(len(wanted) + 1, np.intp)
    strength, count, blocks = np.empty(len(wanted)), 0, 0
    for block in range(len(wanted)):
        if wanted[block]:
            starts[blocks], strength[blocks] = count, penalty.strength[block]
            blocks += 1
            for at in range(penalty.starts[block], penalty.starts[block + 1]):
                chosen[count] = at
                count += 1
    starts[blocks] = count
    return chosen[:count], starts[: blocks + 1], strength[:blocks]


def hessian(rows: SmallRows, state: Floats, places: Indices) -> Floats:
    """Of the loss. A row adds w (diag(p) - p p') times x x', or for one output its curvature."""
    flat, outputs = state.reshape((3, -1)), state.shape[1]
    roots = vectors.roots(flat[1])
    if outputs == 1:
        return vectors.gram_of(rows.columns, places, roots, 1.0)
    spread, root_weights = np.empty(len(roots)), vectors.roots(rows.weights[0])
    for output in range(outputs):
        span = slice(output * len(root_weights), (output + 1) * len(root_weights))
        assign(spread[span], product(state[2, output], root_weights))
    found, members = (
        vectors.gram_of(rows.columns, places, spread, -1.0),
        np.empty(len(places), np.intp),
    )
    for output in range(outputs):  # p - p^2 would cancel, so its blocks come from the curvature.
        count, first, last = 0, output * len(rows.columns), (output + 1) * len(rows.columns)
        for at in range(len(places)):
            if first <= places[at] < last:
                members[count] = at
                count += 1
        block = vectors.gram_of(rows.columns, taken(places, members[:count]), roots, 1.0)
        vectors.put_block(found, members[:count], block)
    return found


def model_minimum(
    gram: Floats, blocks: PenaltyBlocks, origin: Floats, gradient: Floats, is_smooth: bool
) -> tuple[Floats, float]:
    """The step to the minimum of the model and the penalty, and their slope along it.

    The slope is infinite if the Hessian is singular.
    """
    size, slopes, point = len(origin), copied(gradient), copied(origin)
    factor, members = np.empty((size, size)), np.arange(size)
    if is_smooth:
        vectors.take_block(gram, members, blocks.extra, factor)
        if not vectors.cholesky(factor, size):
            return point, math.inf
        for at in range(size):
            if not factor[at, at] * factor[at, at] > _LEAST_PIVOT * blocks.ceiling[at]:
                return point, math.inf
        vectors.forward(factor, slopes, size)
        vectors.backward(factor, slopes, size)
        return scaled(slopes, -1.0), -dot(gradient, slopes, size)
    if len(blocks.strength) < size:
        ceiling = plus(quadratic.gram_ceiling(gram, blocks.starts), 1.0, blocks.extra)
        blocks = PenaltyBlocks(blocks.starts, blocks.strength, blocks.units, blocks.extra, ceiling)
        active_blocks.minimise(gram, blocks, point, slopes, 0.0, 0.0, _GROUP_ROUNDS)
    else:
        count = quadratic.factorise(gram, blocks, point, factor, members)
        if count < 0:
            return point, math.inf
        quadratic.active_set(gram, blocks, point, slopes, factor, members, count)
    before = block_norms(blocks.starts, product(blocks.units, origin))
    growth = plus(block_norms(blocks.starts, product(blocks.units, point)), -1.0, before)
    step = plus(point, -1.0, origin)
    return step, dot(gradient, step, size) + dot(blocks.strength, growth, len(growth))


def duality_gap(
    rows: SmallRows,
    penalty: FlatPenalty,
    coefs: Floats,
    step: Floats,
    gradient: Floats,
    value: float,
) -> float:
    """The gap to the dual point of the rows' own slopes, after a Newton `step` to `coefs`.

    Only if that step moved no margin far does a small gradient show that the optimum is finite.
    """
    margins = vectors.margins_of(
        rows.columns, rows.places, step, np.zeros(rows.offset.shape)
    ).ravel()
    if not 2 * math.sqrt(dot(margins, margins, len(margins))) <= SAFE_SHRINKAGE:
        return math.inf
    starts, added, rescaling = penalty.starts, 0.0, 0.0
    if len(penalty.strength) == 1:
        starts = np.arange(len(coefs) + 1)
    pulls = block_norms(starts, product(gradient, penalty.inverse_units))
    for block in range(len(pulls)):
        first, strength = starts[block], penalty.strength[min(block, len(penalty.strength) - 1)]
        if pulls[block] > strength:
            inverse = penalty.inverse_units[first]
            excess = max(0.0, pulls[block] - strength - ROUNDING * value * inverse)
            ridge = penalty.ridge[first] * inverse * inverse
            amount, share = formulas.infeasibility(excess, strength, ridge)
            added, rescaling = added + amount, max(rescaling, share)
    of_penalty = penalty_of(penalty, coefs) + dot(gradient, coefs, len(coefs))
    return abs(of_penalty + added) + rescaling * value
