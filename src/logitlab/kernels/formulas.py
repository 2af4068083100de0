"""Pointwise formulas, written once: NumPy runs them on arrays, the kernels on vector registers."""

from typing import Any

import numpy as np

from logitlab.arrays import Floats, Indices

SAFE_SHRINKAGE = 0.5  # On separated data a Newton step always takes the whole of some probability.
_FARTHEST = 10.0  # that an unpenalised coefficient is from its optimum, if its slope is rounding
ROUNDING = 1e-14  # of the objective, in it and in its gradient
SLOPES, CURVATURES, PROBABILITIES = range(3)  # what a loss of many classes has for each margin


def promised_gap(value: float, largest_gap: float) -> float:
    return max(min(1e-7 * value, largest_gap), 1e-15 * value)


def infeasibility(excess: Any, strength: Any, ridge: Any) -> tuple[Any, Any]:
    """What a block adds to a duality gap, if its gradient's norm exceeds its strength by `excess`.

    The first result is added as it is. The second is the share by which the whole dual point must
    be scaled back, if the block has a norm but no ridge.
    """
    has_ridge, has_norm = ridge > 0, (ridge == 0) & (strength > 0)
    conjugate = has_ridge * excess * excess / (2 * ridge + 1e-300)
    unbounded = (ridge + strength == 0) * _FARTHEST * excess
    return conjugate + unbounded, has_norm * excess / (strength + 1e-300)


def binomial(margin: Floats, sign: Floats, weight: Floats) -> tuple[Floats, Floats, Floats]:
    """The loss w log(1 + exp(-sign margin)) and its first two derivatives in the margin.

    All three keep their relative accuracy in both tails.
    """
    error = -sign * margin
    small = np.exp(-np.abs(error))
    likelier = 1.0 / (1.0 + small)
    weighted = weight * likelier
    wrong = weighted * np.maximum(small, np.copysign(1.0, error))
    loss = weight * (np.log1p(small) + np.maximum(error, 0.0))
    return loss, -sign * wrong, weighted * likelier * small


def own_class(lead: Floats, odds: Floats, others: Floats, weight: Floats) -> tuple[Any, ...]:
    """The parts of a multinomial row's loss that concern its own class.

    `lead` is that class's margin less the largest, `odds` is exp(lead), and `others` is the sum of
    the other classes' odds. It returns the loss; the class's slope, curvature and probability; and
    1 / (the sum of all odds). None is computed as 1 - p, which would cancel in a confident row.
    """
    share = 1.0 / (odds + others)
    wrong, right = weight * others * share, odds * share
    return weight * (np.log1p(others + (odds - 1.0)) - lead), -wrong, wrong * right, right, share


def binomial_rows(margins: Floats, signs: Floats, weights: Floats, out: Floats) -> float:
    """The sum of the losses of one row of margins. `out` receives the slopes and curvatures."""
    losses, out[0], out[1] = binomial(margins[0], signs[0], weights[0])
    return float(np.add.reduce(losses))


def multinomial_rows(
    margins: Floats, labels: Indices, weights: Floats, first: int, out: Floats
) -> float:
    """The sum of the losses. The layers of `out` receive kinds of value, from the `first` on."""
    true_index = labels * len(labels) + np.arange(len(labels))
    odds = margins - margins.max(axis=0)
    lead = odds.take(true_index)
    true_odds = np.exp(odds, out=odds).take(true_index)
    odds.ravel()[true_index] = 0.0
    losses, *of_true, inverse_total = own_class(lead, true_odds, odds.sum(axis=0), weights)
    probabilities = np.multiply(odds, inverse_total, out=odds)
    for kind, layer in enumerate(out, first):
        np.multiply(probabilities, 1.0 if kind == PROBABILITIES else weights, out=layer)
        if kind == CURVATURES:
            layer *= 1.0 - probabilities
        layer.ravel()[true_index] = of_true[kind]
    return float(np.add.reduce(losses))
