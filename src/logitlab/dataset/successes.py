"""A target that is successes out of trials, or a proportion."""

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.errors import InputError
from logitlab.table.table import Coded, Table


def are_proportions(target: Coded) -> bool:
    values = target.levels
    numeric = all(type(value) in (int, float) for value in values)
    return numeric and all(0 <= one <= 1 for one in values) and any(one % 1 for one in values)


def outcomes(
    target: Coded, trials: Floats | None, of_proportions: bool, table: Table
) -> tuple[Indices, Indices, Floats]:
    """Each row as its failures and its successes: the row, the class and the weight of each."""
    values = table.parsed(target)
    if None in values:
        raise InputError("With trials, the target must be numbers of successes, or proportions.")
    successes = target.mapped(values, np.nan, np.float64)
    if trials is None:
        trials = np.ones(len(successes))
    elif of_proportions:
        successes = successes * trials
    invalid = ~((successes >= 0) & (successes <= trials) & (trials < np.inf))
    row = invalid.argmax()
    table.refuse(invalid, None, f"{successes[row]:g} successes of {trials[row]:g} trials cannot be")
    counts = np.column_stack([trials - successes, successes])
    rows, codes = counts.nonzero()
    if not len(rows):
        raise InputError("All of the trials are zero.")
    return rows, codes, counts[rows, codes]


def binomial_terms(counts: Floats, trials: Floats) -> Floats:
    """Each count's part in three sums: saturated log-likelihood, log n-choose-k, and rows."""
    from scipy.special import gammaln

    share = counts / trials
    choices = share * gammaln(trials + 1) - gammaln(counts + 1)
    return np.array([counts * np.log(share), choices, share])
