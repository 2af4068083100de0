"""Everything that a fitted model knows. It holds no training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.data import polynomial
from logitlab.data.features import Standardize
from logitlab.data.schema import Schema
from logitlab.model.evidence import Evidence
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
    l1_ratio: float = 0.0


class Trace(NamedTuple):
    """The strongest coefficients along a path, for its picture."""

    lams: Floats
    nonzero: Indices  # how many coefficients, at each lam
    places: Indices  # of those that are kept, in the flattened coefficients
    effects: Floats  # (lams, places): each times its term's standard deviation

    @classmethod
    def of(cls, lams: Floats, coefs: Sequence[Floats], spread: Floats) -> "Trace":
        """Those that stay large for longest are kept, the strongest first."""
        totals = (sum(np.abs(one) for one in coefs) * spread).ravel()
        places = np.argsort(-totals, kind="stable")[: min(200, np.count_nonzero(totals))]
        effects = np.array([one.take(places) for one in coefs]) * spread[places % len(spread)]
        return cls(lams, np.array([np.count_nonzero(one) for one in coefs]), places, effects)


class Sample(NamedTuple):
    """The rows of a fit."""

    totals: Floats  # the weight of each class
    rows: int | None = None  # these two are None in the oldest files
    dropped: int | None = None
    weights: str | None = None  # the name of their column
    weight_kind: str | None = "count"  # None if there are weights of no stated kind
    class_weighted: bool = False
    grouped: bool = False  # whether the target was successes or proportions
    trials: str | None = None  # the name of their column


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
    l1_ratio: float
    groups: int  # how many the penalty has, or 0
    unpenalised: int  # how many terms have a penalty weight of 0
    standardize: Standardize
    method: Method
    status: Status
    gap: float
    history: Floats
    passes: int  # over the rows
    metric: str  # what `trials` are scored by
    trials: list[Trial]
    trace: Trace | None  # of one fold's fits, if tuning walked a path with zeros
    notes: list[str]  # what was decided on the way
    sample: Sample
    firth: bool
    one_outcome: Indices  # the columns of `coef` that are levels seen with only one class
    separating: list[str]  # the terms that do, if the status is "separated"
    evidence: Evidence | None

    @property
    def numeric_terms(self) -> int:
        return int(self.coef.shape[1] - self.predictor.effects.shape[1])


def named_terms(schema: Schema, factors: Indices | None) -> tuple[list[str], list[int]]:
    """The names in the user's order, and the column of `Record.coef` for each.

    Linear terms follow the table's columns. Terms of higher degree come after them.
    """
    if schema.formula:
        return (names := schema.formula.names), list(range(len(names)))
    numeric, inputs = schema.numeric, schema.inputs.names
    if schema.fields is None and factors is None:
        return list(inputs), list(numeric)
    names, places = [inputs[at] for at in numeric], list(numeric)
    if factors is not None:
        names = polynomial.term_names(factors, names)
        places = [numeric[term[0]] if term[1] < 0 else len(inputs) for term in factors.tolist()]
    for at, levels in schema.indicators():
        names += levels
        places += [at] * len(levels)
    order = sorted(range(len(names)), key=places.__getitem__)
    return [names[at] for at in order], order


def categories(record: Record) -> dict[str, range]:
    """The columns of `Record.coef` that are tested together, by name.

    In a formula, those are the terms with levels or several columns that no other term contains.
    """
    if formula := record.schema.formula:
        titles = [[formula.title(factor) for factor in term] for term in formula.terms]
        return {
            ":".join(own): span
            for own, term, span in zip(titles, formula.terms, formula.spans, strict=True)
            if span and (len(span) > 1 or any(factor.levels is not None for factor in term))
            if not any(set(own) < set(other) for other in titles)
        }
    found, start = {}, record.numeric_terms
    for at, levels in record.schema.indicators():
        if at not in record.schema.numeric:
            found[record.schema.inputs.names[at]] = range(start, start + len(levels))
        start += len(levels)
    return found
