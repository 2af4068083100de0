"""What a summary tests: that a column has no effect at all, and that its effect is straight."""

import contextlib
from dataclasses import replace

import numpy as np

from logitlab.arrays import Floats, Indices, as_dense
from logitlab.model.evidence import Hypothesis
from logitlab.table.schema import Encoded
from logitlab.terms.components import values_of
from logitlab.terms.formula import UndefinedError
from logitlab.terms.terms import Terms

_PROBES_PER_TERM, _ROUNDING = 30, 1e-9


def of_no_effect(terms: Terms, with_single_terms: bool = False) -> list[Hypothesis]:
    """Those of `Terms.joint_tests`, and then all terms of each column, interactions included."""
    found = [Hypothesis(*pair) for pair in terms.joint_tests().items()]
    if terms.are_the_inputs and not with_single_terms:
        return found
    known = {tuple(one.terms) for one in found}
    for at, name in enumerate(terms.schema.inputs.names):
        if len(own := terms.using(at)) > (not with_single_terms) and tuple(own) not in known:
            known.add(tuple(own))
            found.append(Hypothesis(name, own))
    return found


def of_linearity(terms: Terms, encoded: Encoded) -> list[Hypothesis]:
    """For each number whose terms can make both a straight line and something else."""
    found = []
    for column, at in enumerate([] if terms.are_the_inputs else terms.schema.numeric.tolist()):
        own = terms.using(at)
        if len(own := own[~terms.is_level[own]]) > 1:
            with contextlib.suppress(UndefinedError):
                if 0 < len(bends := _bends(terms, own, encoded, column)) < len(own):
                    name = f"{terms.schema.inputs.names[at]}, non-linear"
                    found.append(Hypothesis(name, own, bends))
    return found


def _bends(terms: Terms, chosen: Indices, encoded: Encoded, column: int) -> Floats:
    """A basis of the combinations of these coefficients that bend the effect in some row.

    It comes from second differences, so it needs no knowledge of any kind of spline.
    """
    generator, count = np.random.default_rng(0), _PROBES_PER_TERM * len(chosen)
    rows = encoded.take(generator.integers(len(encoded), size=count))
    a, b, c = np.sort(generator.choice(np.unique(encoded.column(column)), (3, count)), axis=0)

    def values_at(values: Floats) -> Floats:
        numbers, found = np.array(as_dense(rows.numbers), float), np.zeros((count, len(terms)))
        numbers[:, column] = values
        for block, span in terms.spans():
            if np.isin(span, chosen).any():
                found[:, span] = as_dense(values_of(block, None, replace(rows, numbers=numbers)))
        return found[:, chosen]

    low, middle, high = map(values_at, (a, b, c))
    share = ((b - a) / np.where(c > a, c - a, 1.0))[:, None]
    sizes = np.linalg.norm(middle, axis=0) + 1e-300
    differences = (middle - low - share * (high - low)) / sizes
    _, strengths, directions = np.linalg.svd(differences, full_matrices=False)
    return directions[strengths > _ROUNDING] * sizes
