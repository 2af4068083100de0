"""Everything that a fitted model knows. It holds no training rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from logitlab.arrays import Floats, Indices
from logitlab.data import polynomial
from logitlab.data.features import Standardize
from logitlab.data.schema import Schema
from logitlab.model.link import Link
from logitlab.model.predictor import Predictor
from logitlab.solvers import Status
from logitlab.solvers.textbook import Method


class Trial(NamedTuple):
    """One candidate of a tuning run, with its held-out score."""

    lam: float
    degree: int
    standardize: Standardize
    score: float
    error: float  # the score's standard error


@dataclass(frozen=True)
class Record:
    schema: Schema
    target: str | None  # the name of its column
    offset: str | bool  # the name of its column, or whether the fit had one
    classes: list[Any]
    link: Link
    predictor: Predictor
    factors: Indices | None  # the polynomial terms that `coef` describes
    coef: Floats  # (outputs, terms) in the user's units: numeric terms, then indicators
    intercept: Floats  # (outputs,)
    spread: Floats | None  # the standard deviation of each term
    has_intercept: bool
    lam: float
    standardize: Standardize
    method: Method
    status: Status
    gap: float
    history: Floats
    passes: int  # over the rows
    metric: str  # what `trials` are scored by
    trials: list[Trial]
    notes: list[str]  # what was decided on the way

    @property
    def numeric_terms(self) -> int:
        return int(self.coef.shape[1] - self.predictor.effects.shape[1])


def named_terms(schema: Schema, factors: Indices | None) -> tuple[list[str], list[int]]:
    """The names in the user's order, and the column of `Record.coef` for each.

    Linear terms follow the table's columns. Terms of higher degree come after them.
    """
    numeric, inputs = schema.numeric, schema.inputs.names
    names, places = [inputs[at] for at in numeric], list(numeric)
    if factors is not None:
        names = polynomial.term_names(factors, names)
        places = [numeric[term[0]] if term[1] < 0 else len(inputs) for term in factors.tolist()]
    for at, levels in schema.indicators():
        names += levels
        places += [at] * len(levels)
    order = sorted(range(len(names)), key=places.__getitem__)
    return [names[at] for at in order], order
