"""The candidates that a fit chooses from."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from logitlab.dataset.preparation import Prepared
from logitlab.errors import InputError, listing
from logitlab.options.request import Request
from logitlab.terms import polynomial
from logitlab.terms.terms import Terms
from logitlab.training import penalty_groups, statistics
from logitlab.training.features import Candidate, Shrinkage


def candidates_of(prepared: Prepared, request: Request) -> list[Candidate]:
    """Every combination of degree, standardize and l1_ratio that makes a different model."""
    scalings, sample, found = request.scalings, prepared.examples.sample, []
    intercept = prepared.task.intercept
    if scalings is None:
        # Standardising a rare column all but lifts its penalty, which suits text badly.
        is_rare = statistics.mostly_rare(sample.encoded.numbers, sample.weights)
        scalings = [False, True] if is_rare else [True]
    for terms in terms_by_degree(prepared, request, references=request.unpenalised):
        groups, weights = penalty_groups.resolved(request.groups, request.penalty_weights, terms)
        for standardize, ratio in itertools.product(scalings, request.l1_ratios):
            # A rotation of the terms changes every penalty but a plain ridge.
            plain = request.unpenalised or (not ratio and weights is None)
            shrinkage = Shrinkage(ratio, groups, weights)
            may_rotate = plain and request.method == "auto"
            found.append(Candidate(terms, standardize, intercept, shrinkage, may_rotate, {}))
    return found


def terms_by_degree(prepared: Prepared, request: Request, references: bool) -> Iterator[Terms]:
    """The terms for each of the degrees that are to be tried."""
    terms, sample = prepared.terms(references), prepared.examples.sample
    numeric = prepared.schema.numeric
    columns: Sequence[int] = range(len(numeric))
    if request.expand is not None:
        column_of = {prepared.positions[at]: column for column, at in enumerate(numeric)}
        found = {name: sample.rows.table.find(name, "expand") for name in request.expand}
        if others := [name for name, position in found.items() if position not in column_of]:
            raise InputError(f"expand names {listing(others)}, which is not a numeric input.")
        columns = sorted({column_of[position] for position in found.values()})
    if not columns or max(request.term_degrees[0]) == 1:
        yield terms
    if columns and (higher := [one for one in request.term_degrees if max(one) > 1]):
        typical, _, deviation, *_ = statistics.of_matrix(sample.encoded.numbers, sample.weights)
        # A constant column keeps a spread, so that no raw term is a multiple of another.
        spread = np.where(deviation > 0, deviation, np.abs(typical) + 1)
        for degrees in higher:
            factors = polynomial.products(len(numeric), columns, degrees)
            block = polynomial.Polynomial(factors, typical, spread)
            yield replace(terms, blocks=[block, *terms.blocks[1:]])
