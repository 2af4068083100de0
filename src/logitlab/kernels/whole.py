"""A whole small fit: proximal Newton steps on the exact Hessian, a line search and a duality gap.

It minimises the loss + sum ridge b^2 / 2 + sum strength |b|, for one output or many. A step costs
n s^2 for s coefficients in the working set. This is plain NumPy, which a fresh process runs as it
is; `compiled_whole` compiles the same code. It gives up on whatever needs more care.

Coefficients and their penalties are flat vectors, one output after another.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from logitlab.arrays import Floats, Indices
from logitlab.kernels.formulas import binomial_rows, multinomial_rows
from logitlab.kernels.quadratic import PenaltyBlocks, active_set, backward, dot, forward

MOST_STEPS = 60
SAFE_SHRINKAGE = 0.5  # On separated data a Newton step always takes the whole of some probability.
# Shares of the objective. From the first estimated gap, one more Newton step leaves only rounding.
_POLISHED, _ROUGH = 1e-10, 1e-6
_SAME_CURVATURE = (
    1e-3  # After a step that gains less than this share, a rough fit keeps its Hessian.
)
_DAMPING = 1e-13  # of the diagonal: a step along collinear columns then runs into a zero
_LEAST_PIVOT = 1e-8  # With less, a smooth fit needs the general solver's whitened basis.
_NEAR_ENTRY = 0.9  # the KKT ratio from which a zero joins the working set
_LEAST_GROWTH = 20  # So many zeros may join it at each step, or as many as it has members.
_SUFFICIENT_FALL = 0.05  # of what the slope promises, in Armijo's test
FARTHEST = 10.0  # that an unpenalised coefficient is from its optimum, if its slope is rounding
_ROUNDING = 1e-14  # of the objective, in it and in its gradient
_TINY = 1e-300  # keeps 0 / 0 at 0


class Problem(NamedTuple):
    columns: Floats  # (terms, rows), with the intercept's last
    signs: Floats  # (1, rows), for one output
    labels: Indices  # for more
    weights: Floats  # (1, rows)
    offset: Floats  # (outputs, rows)
    ridge: Floats
    strength: Floats
    is_smooth: bool  # Every strength is 0.


def solve(
    problem: Problem, coefs: Floats, is_rough: bool, most_terms: int, history: Floats
) -> tuple[int, float]:
    """Improve `coefs` in place, to rounding level, or if `is_rough` to about 1e-6 with no proof.

    It returns the number of steps, whose values are in `history`, and the duality gap. That is
    infinite if it gave up, as it does when the working set would pass `most_terms`.
    """
    outputs, rows = problem.offset.shape
    state = np.empty((3, outputs, rows))
    margins = np.dot(coefs.reshape((outputs, -1)), problem.columns) + problem.offset
    value, chosen = objective(problem, coefs, margins, state), problem.labels[:0]
    gram, slope = np.empty((0, 0)), -np.inf
    for steps in range(MOST_STEPS):
        was_chosen = chosen
        gradient = np.dot(state[0], problem.columns.T).ravel() + problem.ridge * coefs
        if steps == 0 or not problem.is_smooth:
            chosen = working_set(problem, coefs, gradient, state[1])
        step = np.zeros(len(coefs))
        if len(chosen) > most_terms:
            return steps, np.inf
        is_near = is_rough and -slope < _SAME_CURVATURE * value and len(chosen) == len(was_chosen)
        if not is_near or (chosen != was_chosen).any():
            gram = hessian(problem, state, chosen)
        if not newton_step(problem, gram, coefs, gradient, chosen, step):
            return steps, np.inf
        change = np.dot(step.reshape((outputs, -1)), problem.columns)
        slope = dot(gradient, step, len(step))
        if not problem.is_smooth:
            slope += dot(problem.strength, np.abs(coefs + step) - np.abs(coefs), len(step))
        if -slope <= 2 * (_ROUGH if is_rough else _POLISHED) * value:
            gap = 0.0 if is_rough else duality_gap(problem, state, coefs, gradient, change, value)
            if gap <= 100 * _POLISHED * value:
                coefs += step
                history[steps] = value + slope / 2
                return steps + 1, gap
        length = min(1.0, 20 * value / (_TINY - slope))  # No step can gain more than the value.
        while True:
            moved, moved_margins = coefs + length * step, margins + length * change
            trial = objective(problem, moved, moved_margins, state)
            if trial <= value * (1 + _ROUNDING) + _SUFFICIENT_FALL * length * slope:
                break
            length *= 0.4
            if not length > 1e-9:
                return steps, np.inf
        coefs += length * step
        margins = moved_margins
        history[steps] = value = trial
    return MOST_STEPS, np.inf


def objective(problem: Problem, coefs: Floats, margins: Floats, state: Floats) -> float:
    """Its value. `state` receives the rows' slopes, curvatures and (of many) probabilities."""
    if len(margins) == 1:
        loss = binomial_rows(margins, problem.signs, problem.weights, state.reshape((3, -1)))
    else:
        loss = multinomial_rows(margins, problem.labels, problem.weights[0], state)
    return loss + penalty(problem, coefs)


def penalty(problem: Problem, coefs: Floats) -> float:
    of_ridge = dot(problem.ridge * coefs, coefs, len(coefs)) / 2
    return of_ridge + (0 if problem.is_smooth else dot(problem.strength, np.abs(coefs), len(coefs)))


def working_set(problem: Problem, coefs: Floats, gradient: Floats, curvatures: Floats) -> Indices:
    """The places of the coefficients in use, and of the zeros that are likeliest to enter."""
    in_use = (coefs != 0) | (problem.strength == 0)
    if len(curvatures) > 1:  # A shift of all classes changes nothing, so one is held still.
        width = len(problem.columns)
        first = width * np.dot(curvatures, problem.weights[0]).argmax()
        for place in range(first, first + width):
            in_use[place] &= problem.ridge[place] + problem.strength[place] > 0
    if problem.is_smooth:
        return in_use.nonzero()[0]
    ratios = np.abs(gradient) * (~in_use & (problem.strength > 0)) / (problem.strength + _TINY)
    room, least, highest = max(in_use.sum(), _LEAST_GROWTH), _NEAR_ENTRY, ratios.max()
    # The bar rises by steps, because a sort would take seconds to compile.
    while (ratios >= least).sum() > room and least < 0.99 * highest:
        least += 0.1 * (highest - least)
    return (in_use | (ratios >= least)).nonzero()[0]


def hessian(problem: Problem, state: Floats, chosen: Indices) -> Floats:
    """Of the loss. A row adds w (diag(p) - p p') times x x', or for one output its curvature."""
    width, outputs = len(problem.columns), state.shape[1]
    cells = scaled_columns(problem.columns, chosen, np.sqrt(state[1]))
    if outputs == 1:
        return np.dot(cells, cells.T)
    spread = scaled_columns(problem.columns, chosen, state[2] * np.sqrt(problem.weights))
    found, first = -np.dot(spread, spread.T), 0
    for output in range(outputs):  # p - p^2 would cancel, so its blocks come from the curvature.
        last = (chosen < (output + 1) * width).sum()
        put_block(found, first, np.dot(cells[first:last], cells[first:last].T))
        first = last
    return found


def newton_step(
    problem: Problem, gram: Floats, coefs: Floats, gradient: Floats, chosen: Indices, step: Floats
) -> bool:
    """Put into `step` the way to the minimum of the quadratic model. False if that is singular."""
    slopes, count = gradient[chosen], len(chosen)
    diagonal, factor = gram.ravel()[:: count + 1], np.empty((count, count))
    extra = problem.ridge[chosen] + _DAMPING * diagonal + 1e-100
    if problem.is_smooth:
        if not factorise(gram, extra, np.arange(count), factor) > _LEAST_PIVOT:
            return False
        forward(factor, slopes, count)
        backward(factor, slopes, count)
        put(step, chosen, -slopes)
        return True
    point, strength = coefs[chosen], problem.strength[chosen]
    in_use, members = ((point != 0) | (strength == 0)).nonzero()[0], np.arange(count)
    if not factorise(gram, extra, in_use, factor) > 0:
        return False
    put(members, np.arange(len(in_use)), in_use)
    blocks = PenaltyBlocks(chosen, strength, extra, extra, diagonal + extra)
    active_set(gram, blocks, point, slopes, factor, members, len(in_use))
    put(step, chosen, point - coefs[chosen])
    return True


def duality_gap(
    problem: Problem, state: Floats, coefs: Floats, gradient: Floats, change: Floats, value: float
) -> float:
    """The bound of `solvers.duality`, at the dual point of a Newton step's `change` of margins."""
    curvatures, ridge, strength = state[1], problem.ridge, problem.strength
    if len(change) == 1:
        moves = curvatures * change
        wrong = np.abs(state[0]) / (problem.weights + _TINY)  # the other class's probability
        shrinkage = np.abs(change * ((problem.signs * change > 0) - wrong))
    else:
        shrinkage = np.dot(np.ones(len(change)), state[2] * change) - change
        moves = -shrinkage * state[2] * problem.weights
    if (shrinkage * (curvatures > 0)).max() > SAFE_SHRINKAGE:
        return np.inf
    balance = gradient - ridge * coefs + np.dot(moves, problem.columns.T).ravel()
    excess = np.maximum(np.abs(balance) - strength - _ROUNDING * value, 0.0)
    conjugate = dot(excess * (ridge > 0) / (2 * ridge + _TINY), excess, len(coefs))
    gap = dot(moves.ravel(), change.ravel(), moves.size)
    gap += abs(penalty(problem, coefs) + dot(balance, coefs, len(coefs)) + conjugate)
    excess *= ridge == 0
    gap += value * (excess * (strength > 0) / (strength + _TINY)).max()
    return gap + FARTHEST * (excess * (strength == 0)).sum()


# What follows are loops in `compiled_whole`.


def scaled_columns(columns: Floats, chosen: Indices, factors: Floats) -> Floats:
    """The column of each chosen coefficient, times its output's factor for each row."""
    if len(factors) > 1:
        return columns[chosen % len(columns)] * factors[chosen // len(columns)]
    return (columns if len(chosen) == len(columns) else columns[chosen]) * factors


def put(target: Floats | Indices, places: Indices, values: Floats | Indices) -> None:
    target[places] = values


def put_block(target: Floats, first: int, block: Floats) -> None:
    target[first : first + len(block), first : first + len(block)] = block


def factorise(gram: Floats, extra: Floats, members: Indices, factor: Floats) -> float:
    """Put the upper Cholesky factor of these members of gram + diag(extra) into `factor`.

    It returns the least share of any column that those before it do not explain, or 0 on failure.
    """
    count = len(members)
    matrix = gram.copy() if count == len(gram) else gram.take(members, 0).take(members, 1)
    diagonal = matrix.ravel()[:: count + 1]
    diagonal += extra[members]
    lower, failed = lapack.dpotrf(matrix.T, lower=True, clean=False)
    factor[:count, :count] = lower.T
    return 0.0 if failed else float((lower.diagonal() ** 2 / diagonal).min(initial=1.0))
