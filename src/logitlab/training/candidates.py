"""The candidates that a fit chooses from."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from logitlab import threads
from logitlab.dataset.preparation import Encoding, Prepared
from logitlab.dataset.reading import wishes_from
from logitlab.errors import InputError, listing
from logitlab.options.request import Request
from logitlab.table.inputs import refuse_nonfinite
from logitlab.terms import polynomial
from logitlab.terms.formula import naming_rows
from logitlab.terms.terms import Terms
from logitlab.training import penalty_groups, statistics
from logitlab.training.features import Candidate, Shrinkage
from logitlab.training.statistics import NotFiniteError


@contextmanager
def encoded(prepared: Prepared, request: Request) -> Iterator[tuple[Encoding, list[Candidate]]]:
    table = prepared.rows.table
    # A small fit leaves BLAS's threads alone, since it is too small for BLAS to use them.
    large = table.rows * len(table.names) * prepared.task.classes > 10_000
    large |= not (table.is_matrix and prepared.is_whole) or max(request.term_degrees[-1]) > 1
    with threads.parallel(large), np.errstate(all="ignore"), naming_rows(table):
        encoding = prepared.encode(wishes_from(request), with_references=request.unpenalised)
        try:
            yield encoding, candidates(prepared, encoding, request)
        except NotFiniteError:  # a matrix is not scanned beforehand: its statistics show NaN
            positions = [prepared.survey.positions[at] for at in encoding.schema.numeric]
            refuse_nonfinite(table, positions, encoding.encoded.numbers)
            raise InputError(
                f"The values in {table.place()} are so large that they overflow. Use smaller units."
            ) from None


def candidates(prepared: Prepared, encoding: Encoding, request: Request) -> list[Candidate]:
    """Every combination of degree, standardize and l1_ratio that makes a different model."""
    scalings = request.scalings
    if scalings is None:
        # Standardising a rare column all but lifts its penalty, which suits text badly.
        rare = statistics.mostly_rare(encoding.encoded.numbers, prepared.training.weights)
        scalings = [False, True] if rare else [True]
    found = []
    for terms in _expansions(prepared, encoding, request):
        groups, weights = penalty_groups.resolved(request.groups, request.penalty_weights, terms)
        for standardize, ratio in itertools.product(scalings, request.l1_ratios):
            # A rotation of the terms changes every penalty but a plain ridge.
            plain = request.unpenalised or (not ratio and weights is None)
            shrinkage, may_rotate = (
                Shrinkage(ratio, groups, weights),
                plain and request.method == "auto",
            )
            found.append(
                Candidate(terms, standardize, prepared.task.intercept, shrinkage, may_rotate)
            )
    return found


def _expansions(prepared: Prepared, encoding: Encoding, request: Request) -> Iterator[Terms]:
    """The terms for each of the degrees that are to be tried."""
    terms, numeric = encoding.terms, encoding.schema.numeric
    columns: Sequence[int] = range(len(numeric))
    if request.expand is not None:
        column_of = {prepared.survey.positions[at]: column for column, at in enumerate(numeric)}
        found = {name: prepared.rows.table.find(name, "expand") for name in request.expand}
        if others := [name for name, position in found.items() if position not in column_of]:
            raise InputError(f"expand names {listing(others)}, which is not a numeric input.")
        columns = sorted({column_of[position] for position in found.values()})
    if not columns or max(request.term_degrees[0]) == 1:
        yield terms
    if columns and (higher := [one for one in request.term_degrees if max(one) > 1]):
        typical, _, deviation, *_ = statistics.column_statistics(
            encoding.encoded.numbers, prepared.training.weights
        )
        if not np.isfinite(deviation).all():
            raise NotFiniteError
        # A constant column keeps a spread, so that no raw term is a multiple of another.
        spread = np.where(deviation > 0, deviation, np.abs(typical) + 1)
        for degrees in higher:
            factors = polynomial.products(len(numeric), columns, degrees)
            block = polynomial.Polynomial(factors, typical, spread)
            yield replace(terms, blocks=[block, *terms.blocks[1:]])
