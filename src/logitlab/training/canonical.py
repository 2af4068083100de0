"""Of the coefficients that are equally good, the one set that is reported.

Without this, the order of the rows would decide between them.
"""

import numpy as np

from logitlab.arrays import Floats
from logitlab.penalty import Penalty
from logitlab.training.problem import Problem


def canonical_form(problem: Problem, penalty: Penalty, coefs: Floats) -> Floats:
    lasso = penalty.norms is not None and penalty.norms.groups is None
    multinomial = problem.task.link.kind == "multinomial"
    if multinomial and not penalty.lam:
        return coefs - coefs[0]  # the first class is the reference
    if multinomial:
        coefs = coefs - _shift_of_classes(penalty, coefs, lasso)
    if lasso and problem.task.intercept:
        coefs = _with_commoner_levels_at_zero(problem, penalty, coefs.copy())
    if multinomial and problem.task.intercept:
        coefs[:, -1] -= problem.plain(coefs).intercept.mean()
    return coefs


def _shift_of_classes(penalty: Penalty, coefs: Floats, lasso: bool) -> Floats:
    """What to subtract from every class's coefficients, which leaves the probabilities alone.

    The penalty does not fix that shift for an unpenalised term. Nor does a lasso with an even
    number of classes, anywhere between a term's two middle values.
    """
    shift = coefs.mean(axis=0) * penalty.free
    if lasso and len(coefs) % 2 == 0:
        terms = np.flatnonzero(coefs.any(axis=0) & (penalty.ridge == 0) & ~penalty.free)
        low, high = np.sort(coefs[:, terms], axis=0)[len(coefs) // 2 - 1 :][:2]
        shift[terms] = np.where(coefs[:, terms].mean(axis=0) < (low + high) / 2, low, high)
    return shift


def _with_commoner_levels_at_zero(problem: Problem, penalty: Penalty, coefs: Floats) -> Floats:
    """Break the lasso's tie among an even number of levels, such as yes = 1 against no = -1."""
    assert penalty.norms is not None
    for terms in problem.features.categories:
        shares, strength = problem.features.statistics.mean[terms], penalty.norms.strength[terms]
        even = len(shares) % 2 == 0 and np.ptp(strength) == 0 and not penalty.ridge[terms].any()
        if not (even and shares.sum() > 1 - 1e-12):  # There is a tie only if each row has a level.
            continue
        for row in coefs:
            middle = np.sort(np.argsort(row[terms], kind="stable")[len(shares) // 2 - 1 :][:2])
            shift = row[terms][middle[shares[middle].round(12).argmax()]]
            row[terms] -= shift
            row[-1] += shift
    return coefs
