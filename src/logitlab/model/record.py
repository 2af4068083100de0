"""Everything that a fitted model knows. It holds no training rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.model.evidence import Evidence
from logitlab.model.link import Link
from logitlab.model.predictor import Predictor
from logitlab.penalty import Standardize
from logitlab.solvers import Status
from logitlab.solvers.textbook import Method
from logitlab.table.schema import Schema
from logitlab.terms import polynomial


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
    binomial: Sequence[float] = ()  # with trials: the sums of `shares.binomial_terms`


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
    reach: Floats | None  # of a plain matrix: how far out the few rows lie that carry a column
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
    separated_classes: list[list[int]]  # for each of those, the classes concerned, if over two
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


def categories(record: Record) -> dict[str, Sequence[int]]:
    """The columns of `Record.coef` that are tested together, by name.

    Those are a category's levels, or a number with the indicator of its blanks. In a formula, they
    are the terms with levels or several columns that no other term contains.
    """
    found: dict[str, Sequence[int]] = {}
    schema = record.schema
    if formula := schema.formula:
        titles = [[formula.title(factor) for factor in term] for term in formula.terms]
        for own, term, span in zip(titles, formula.terms, formula.spans, strict=True):
            variable = formula.variables.get(term[0].text) if len(term) == 1 else None
            if variable and variable.number >= 0 and term[0].levels is not None:  # its blanks
                found[own[0]] = [*formula.columns_using(variable.name)]
            elif (len(span) > 1 or any(factor.levels for factor in term)) and not any(
                set(own) < set(other) for other in titles
            ):
                found[":".join(own)] = span
        return found
    start = record.numeric_terms
    for at, levels in schema.indicators():
        numbers = []
        if at in schema.numeric and record.factors is None:
            numbers = [schema.numeric.index(at)]
        elif at in schema.numeric:
            numbers = np.flatnonzero(
                np.any(record.factors == schema.numeric.index(at), axis=1)
            ).tolist()
        found[schema.inputs.names[at]] = [*numbers, *range(start, start + len(levels))]
        start += len(levels)
    return found


def rare_terms(schema: Schema) -> dict[str, str]:
    """The terms that name a level with very few rows, each with its column."""
    pairs = zip(schema.inputs.names, schema.fields or (), strict=False)
    found = {f"{name}={field.levels[at]}": name for name, field in pairs for at in field.rare}
    if found and schema.formula:
        for parts in schema.formula.name_parts:
            found |= {":".join(parts): found[part] for part in parts if part in found}
    return found


def level_bases(schema: Schema) -> dict[str, str | None]:
    """For categories in which every level has a term: the term that each is to be compared with.

    It is None within an interaction, where no two terms alone make an odds ratio.
    """
    found: dict[str, str | None] = {}
    names = set(schema.formula.names) if schema.formula else None
    for at, terms in schema.indicators():
        assert schema.fields is not None
        field = schema.fields[at]
        if (
            field.kind == "category"
            and not field.reference
            and (names is None or names >= set(terms))
        ):
            found |= dict.fromkeys(terms, terms[field.base_level])
    for parts in schema.formula.name_parts if schema.formula else ():
        if len(parts) > 1 and (crossed := [part for part in parts if part in found]):
            found |= dict.fromkeys([":".join(parts), *crossed])
    return found


def discreet(terms: Sequence[str], rare: Mapping[str, str]) -> list[str]:
    """The names, with a stand-in for those that `rare_terms` gives."""
    return [f"{rare[term]}=(a rare level)" if term in rare else term for term in terms]
