"""A whole model as one graph of steps, from a row's cells to its probabilities."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from logitlab import limits
from logitlab.errors import InputError
from logitlab.losses.link import Link
from logitlab.model.predictor import Predictor
from logitlab.model.record import Record
from logitlab.table.fields import Field
from logitlab.terms import expressions, symbols
from logitlab.terms.symbolic_row import SymbolicRow, level_codes
from logitlab.terms.symbols import Graph, Symbol

_LARGEST_EXPONENT = 300.0  # PostgreSQL raises an error where a result overflows or underflows.
_LARGEST_FINITE = 1e300


class Input(NamedTuple):
    name: str
    field: Field
    merges_levels: bool = False
    blank: int = 0  # the code of a blank, in a category
    new: int = 0  # and that of a level which training did not see


class Program(NamedTuple):
    """A row that the model would refuse has NaN for all of its `results`."""

    graph: Graph
    inputs: list[Input]
    margins: list[Symbol]
    results: dict[str, Symbol]
    decimal: str  # the mark in numbers that are text


def size_of(predictor: Predictor) -> int:
    """About how many steps its program has. A table of levels or of knots is a few steps."""
    return len(predictor.bias) * (len(predictor.centre) + 4 * len(predictor.blocks))


def of_probabilities(record: Record) -> Program:
    def results(margins: list[Symbol]) -> dict[str, Symbol]:
        found = _probabilities(record.link, margins)
        return {f"p_{label}": one for label, one in zip(record.classes, found, strict=True)}

    return of_margins(record, results)


def of_margins(record: Record, results: Callable[[list[Symbol]], dict[str, Symbol]]) -> Program:
    schema, predictor = record.schema, record.predictor
    if (size := size_of(predictor)) > limits.MAX_EXPORT:
        raise InputError(
            f"This model has {size:,} coefficients; an export holds up to {limits.MAX_EXPORT:,}."
        )
    row = SymbolicRow(schema)
    inputs = [
        Input(name, field, schema.merge_levels, *level_codes(schema, at))
        if (field := row.field(at)).kind == "category"
        else Input(name, field)
        for at, name in enumerate(schema.inputs.names)
    ]
    offset = [(1.0, _offset(record, row, inputs))] if record.offset else []
    by_output = zip(*_summands(predictor, row), strict=True)
    margins = [row.graph.weighted_sum([*pairs, *offset]) for pairs in by_output]

    # One sum is NaN or infinite if any of its parts is.
    total = row.graph.weighted_sum((1.0, one) for one in [*row.checks(margins), *margins])
    is_valid = abs(total) < _LARGEST_FINITE
    named: dict[str, Any] = results(margins)
    found: Any = {name: np.where(is_valid, one, np.nan) for name, one in named.items()}
    return Program(row.graph, inputs, margins, found, schema.inputs.decimal)


def _summands(predictor: Predictor, row: SymbolicRow) -> Iterator[list[tuple[float, Any]]]:
    """For each part of the margins: a weight and a value for every output."""
    bias = predictor.bias.copy()
    starts = {False: 0, True: 0}  # The sparse blocks' coefficients are kept apart from the others.
    for block in predictor.blocks:
        span = slice(starts[block.is_sparse], starts[block.is_sparse] + block.width)
        starts[block.is_sparse] = span.stop
        coefs = (predictor.effects if block.is_sparse else predictor.weights)[:, span]
        if not coefs.any():
            continue
        centre = np.zeros(block.width) if block.is_sparse else predictor.centre[span].copy()
        try:
            entries = block.entries(row)
        except InputError as error:
            title = ":".join(block.titles(row.schema))
            raise InputError(f"The term {title!r} cannot be exported. {error}") from None
        for term, value in entries:
            if isinstance(term, Symbol) and term.step.operation == "words":
                yield [(1.0, row.graph.add("dot", [term], own)) for own in coefs]
            elif isinstance(term, Symbol):
                yield [(1.0, symbols.take(own, term) * value) for own in coefs]
            else:
                if predictor.folded_bias is None and len(entries) == block.width:
                    # As in prediction, the centre is taken off first, since it would cancel later.
                    value, centre[term] = value - centre[term], 0.0
                yield [(weight, value) for weight in coefs[:, term].tolist()]
        bias -= coefs @ centre
    yield [(1.0, constant) for constant in bias.tolist()]


def _offset(record: Record, row: SymbolicRow, inputs: list[Input]) -> Any:
    """Its columns join the inputs. An offset that was an array becomes the column "offset"."""
    if len(record.coef) > 1:
        raise InputError("An offset for each of many classes cannot be exported.")

    def column(name: str) -> Symbol:
        names = [one.name for one in inputs]
        if name not in names:
            inputs.append(Input(name, Field("number")))
        at = [*names, name].index(name)
        if not inputs[at].field.is_numeric:
            raise InputError(f"{name!r} is a category and is in the offset, so it is not exported.")
        return row.input(at)

    if record.offset is True:
        taken = {one.name for one in inputs}
        names = ("offset" + "_" * count for count in itertools.count())
        return column(next(name for name in names if name not in taken))
    if (text := str(record.offset)) in record.schema.inputs.layout:
        return column(text)
    return expressions.evaluate(text, column, [], None)


def _probabilities(link: Link, margins: list[Any]) -> list[Any]:
    def exp(value: Any) -> Any:
        return np.exp(np.clip(value, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))

    if link.kind == "binary":
        odds = exp(margins[0])
        negative, positive = 1.0 / (1.0 + odds), odds / (1.0 + odds)
        return [negative, positive] if link.positive else [positive, negative]
    scores: Sequence[Any] = margins
    if link.kind == "ovr":
        scores = [np.minimum(one, 0.0) - np.log(1.0 + exp(-abs(one))) for one in margins]
    top = _largest(scores)
    odds = [exp(one - top) for one in scores]
    total = top.graph.weighted_sum((1.0, one) for one in odds)
    return [one / total for one in odds]


def _largest(values: Sequence[Any]) -> Any:
    """By halves, since a database limits how deep an expression may be."""
    half = len(values) // 2
    return np.maximum(_largest(values[:half]), _largest(values[half:])) if half else values[0]
