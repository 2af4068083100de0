"""From prepared rows to their encoding, and to the recipes of terms that are to be tried."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from logitlab import threads
from logitlab.dataset.preparation import Encoding, Prepared
from logitlab.dataset.reading import wishes_from
from logitlab.errors import InputError, listing
from logitlab.options.checks import listed
from logitlab.options.request import Request
from logitlab.table.inputs import refuse_nonfinite
from logitlab.terms.formula import naming_rows
from logitlab.training import penalty_groups, statistics
from logitlab.training.features import NotFiniteError, Recipe, Shrinkage


@contextmanager
def encoded(prepared: Prepared, request: Request) -> Iterator[tuple[Encoding, list[Recipe]]]:
    """The encoded rows and the candidates' recipes, in the setting that numerical work needs."""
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
                f"The values in {table.place()} are so large that they overflow."
            ) from None


def candidates(prepared: Prepared, encoding: Encoding, request: Request) -> list[Recipe]:
    """Every combination of degree, standardize and l1_ratio that makes a different model."""
    schema, scalings = encoding.schema, request.scalings
    if scalings is None:
        # Standardising a rare column all but lifts its penalty, which suits text badly.
        rare = statistics.mostly_rare(encoding.encoded.numbers, prepared.training.weights)
        scalings = [False, True] if rare else [True]
    numeric, wanted, expand = schema.numeric, request, request.expand
    columns: Sequence[int] = range(len(numeric))
    if expand is not None:
        column_of = {prepared.survey.positions[at]: column for column, at in enumerate(numeric)}
        found = {name: prepared.rows.table.find(name, "expand") for name in listed(expand)}
        if others := [name for name, position in found.items() if position not in column_of]:
            raise InputError(f"expand names {listing(others)}, which is not a numeric input.")
        columns = sorted({column_of[position] for position in found.values()})
    recipes = []
    for orders in wanted.term_degrees if columns else wanted.term_degrees[:1]:
        plain = Recipe(columns, orders, True, prepared.task.intercept, formula=schema.formula)
        groups, weights = None, None
        if request.groups is not None or request.penalty_weights is not None:
            factors = plain.factors(len(numeric)) if plain.expands else None
            given = request.groups, request.penalty_weights
            groups, weights = penalty_groups.resolved(*given, schema, factors)
        for standardize, ratio in itertools.product(scalings, wanted.l1_ratios):
            # Turning the terms leaves only an even ridge as it was.
            even = request.unpenalised or (not ratio and weights is None)
            turns, form = (
                even and request.method == "auto",
                Shrinkage(ratio, groups, weights),
            )
            recipes.append(
                plain._replace(standardize=standardize, shrinkage=form, may_rotate=turns)
            )
    return recipes
