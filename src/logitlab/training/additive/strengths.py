"""The prior's strengths, from the marginal likelihood, by the Fellner-Schall update.

See Wood and Fasiolo (2017). For a penalty S, the prior's precision P and the posterior covariance
V, a strength is multiplied by (tr(P^-1 S) - tr(V S)) / (z' S z). Here P and S are diagonal.
"""

import math

import numpy as np

from logitlab.arrays import Floats
from logitlab.training.additive.prior import PLAIN_ROLES, Prior

_UPDATES = 5  # for each factorisation of the Hessian
_LONGEST_MOVE = math.log(20)  # of a strength, in one round
_WEAKEST, _STRONGEST = 1e-4, 1e9
# All slopes share one strength, as do all categories, and a column's spikes. Most effects are
# small and a few are large, so each slope, category and spike has its own factor on that strength.
# Its prior is that which gives the tails of Student's t, with so many degrees of freedom.
_TAIL_FREEDOM = 3.0
# An effect that may be dropped is charged so many more degrees of freedom, which noise cannot pay.
_CHARGE = 0.2


def update(prior: Prior, coefs: Floats, variances: Floats) -> float:
    """Move the effects' strengths, and return about how much log marginal likelihood that gains.

    `variances` are the posterior's. Each coordinate is treated as measured by itself, with the
    information that its variance shows. That gives the true slope at the present strengths, so the
    fixed point is the true one, and it allows several updates for the price of one.
    """
    effects, starts, sizes = prior.effects, prior.starts[:-1], np.diff(prior.starts)
    share = max(1, len(coefs) - 1) / len(coefs)  # of the classes' coefficients, which data can see
    penalties = np.hstack([one.penalties for one in effects])
    strengths = first = np.array([one.strengths for one in effects]).T
    is_learned = np.array([one.is_learned for one in effects])
    pools = [is_learned & [one.role == role for one in effects] for role in PLAIN_ROLES]
    is_shared = pools[0] | pools[1]
    is_heavy = (is_shared | [one.role == "spikes" for one in effects]).repeat(sizes)
    # Each coordinate has a factor of its own, but a category's levels have one together.
    is_first = np.array([one.role != "levels" for one in effects]).repeat(sizes)
    is_first[starts] = True
    factors = np.cumsum(is_first) - 1
    charges = _CHARGE * np.array([one.is_optional for one in effects])

    def precision() -> Floats:
        return (strengths.repeat(sizes, axis=1) * penalties).sum(axis=0) + 1e-300

    def evidence() -> float:
        own = precision()
        each = scores**2 / (information + own) - share * np.log1p(information / own)
        return float(each[:, is_learned.repeat(sizes)].sum()) / 2

    inverse = 1 / variances[:, :-1]
    information, scores = np.maximum(inverse - precision(), 0), coefs[:, :-1] * inverse
    before = evidence()
    for _ in range(_UPDATES):
        own = precision()
        total = information + own
        fitted = share * (information / total).sum(axis=0)
        squares = np.square(scores / total).sum(axis=0)
        factor_freedom = np.bincount(factors, fitted)[factors]
        factor_squares = np.bincount(factors, squares)[factors]
        # A large category has its own say through its factor, so it must not decide for the others.
        say = np.where(is_shared.repeat(sizes), 1 / (1 + factor_freedom / _TAIL_FREEDOM), 1.0)
        freedom = strengths * np.add.reduceat(say * fitted / own * penalties, starts, axis=1)
        freedom += charges * freedom / (freedom.sum(axis=0) + 1e-300)
        roughness = np.add.reduceat(say * squares * penalties, starts, axis=1)
        for sums in (freedom, roughness):
            for pool in pools:
                sums[0, pool] = sums[0, pool].sum()
        wanted = ((freedom + 1e-12) / (roughness + 1e-30)).clip(_WEAKEST, _STRONGEST)
        moves = np.log(wanted / first).clip(-_LONGEST_MOVE, _LONGEST_MOVE) * is_learned
        strengths = first * np.exp(moves)
        scaled_squares = strengths[0].repeat(sizes) * factor_squares
        tails = (factor_freedom + _TAIL_FREEDOM) / (scaled_squares + _TAIL_FREEDOM)
        penalties[0] = np.where(is_heavy, tails, penalties[0])

    # Effects that stand in for each other overshoot together, so a move that turns back is cut.
    last = np.array([one.moves for one in effects]).T
    moves = np.where(moves * last < 0, moves.clip(-np.abs(last) / 2, np.abs(last) / 2), moves)
    strengths = first * np.exp(moves)
    freedoms = share * np.add.reduceat((information / inverse).sum(axis=0), starts)
    for at, (effect, span) in enumerate(zip(effects, prior.spans, strict=True)):
        effect.strengths, effect.moves = strengths[:, at], moves[:, at]
        effect.penalties, effect.freedom = penalties[:, span], float(freedoms[at])
    return abs(evidence() - before)
