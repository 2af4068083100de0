"""Everything that a fitted model knows. It holds no training rows."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Floats, Indices, as_dense, sums_by
from logitlab.dataset.base_rates import Correction
from logitlab.dataset.preparation import Sample
from logitlab.errors import InputError
from logitlab.losses.link import Link
from logitlab.model.evidence import Evidence
from logitlab.model.predictor import Predictor
from logitlab.model.reading import Outline, Profile, Smoothing
from logitlab.notes import Note
from logitlab.options.declared import Method
from logitlab.penalty import Standardize
from logitlab.solvers import Status
from logitlab.table.schema import Encoded, Schema
from logitlab.terms.components import Components, values_of
from logitlab.terms.terms import Terms


class Trial(NamedTuple):
    """One candidate of a tuning run, with its held-out score."""

    lam: float
    degree: int
    standardize: Standardize
    score: float
    error: float  # the score's standard error
    l1_ratio: float = 0.0


def varied_settings(trials: Sequence[Trial]) -> list[str]:
    names = "lam", "degree", "l1_ratio", "standardize"
    return [name for name in names if len({getattr(trial, name) for trial in trials}) > 1]


class Trace(NamedTuple):
    """The strongest coefficients along a path, for its picture."""

    lams: Floats
    nonzero: Indices  # how many coefficients, at each lam
    places: Indices  # of those that are kept, in the flattened coefficients
    effects: Floats  # (lams, places): each times its term's standard deviation

    @classmethod
    def of(cls, lams: Floats, coefs: Sequence[Floats], spread: Floats) -> Trace:
        """Those that stay large for longest are kept, the strongest first."""
        totals = (sum(np.abs(one) for one in coefs) * spread).ravel()
        places = np.argsort(-totals, kind="stable")[: min(200, np.count_nonzero(totals))]
        effects = np.array([one.take(places) for one in coefs]) * spread[places % len(spread)]
        return cls(lams, np.array([np.count_nonzero(one) for one in coefs]), places, effects)


@dataclass(frozen=True)
class Record:
    terms: Terms
    target: str | None  # the name of its column
    offset: str | bool  # the name of its column, or whether the fit had one
    classes: list[Any]
    link: Link
    predictor: Predictor
    coef: Floats  # (outputs, terms) in the user's units and order
    intercept: Floats  # (outputs,)
    spread: Floats | None  # the standard deviation of each term
    mean: Floats | None  # of each term
    composite: Floats  # the variance of each of `Components.composite`
    smoothing: Smoothing | None  # if the strengths were learned
    outlines: list[Outline]
    outlier_size: Floats | None  # for a plain matrix: each column's `Statistics.outlier_size`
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
    notes: list[Note]  # what was decided on the way
    sample: Sample
    firth: bool
    one_outcome: Indices  # the columns of `coef` that are levels seen with only one class
    separating: list[str]  # the terms that do, if the status is "separated"
    separated_classes: list[list[int]]  # for each of those, the classes concerned, if over two
    evidence: Evidence | None
    correction: Correction | None = None  # for `base_rate`. The intercepts include it.
    bin_totals: Floats | None = None  # with `bins`: each class's weight in each term, (2, terms)
    profile: Profile | None = None
    options: dict[str, str] | None = None  # as `options.saved` writes them

    def corrected(self, correction: Correction) -> Record:
        shift, predictor, evidence = correction.shift, self.predictor, self.evidence
        return replace(
            self,
            correction=correction,
            intercept=self.intercept + shift,
            predictor=replace(predictor, bias=predictor.bias + shift),
            evidence=evidence and evidence.corrected(correction),
        )

    def design(self, encoded: Encoded) -> Floats:
        """Dense columns with the span of all terms and any intercept."""
        blocks = (as_dense(values_of(block, None, encoded)) for block in self.predictor.blocks)
        return np.hstack([np.ones((len(encoded), int(self.has_intercept))), *blocks])

    @property
    def fitted_intercept(self) -> Floats:
        """That of the sample, before any correction."""
        return self.intercept - self.correction.shift if self.correction else self.intercept

    @property
    def is_shifted(self) -> bool:
        """Whether class weights have moved the probabilities, and nothing has corrected them."""
        return self.sample.class_weighted and not self.correction

    @property
    def schema(self) -> Schema:
        return self.terms.schema

    @property
    def degree(self) -> int:
        return self.terms.degree

    @property
    def positive(self) -> Any:
        return None if self.link.positive is None else self.classes[self.link.positive]

    @property
    def parameters(self) -> int:
        """How many coefficients maximum likelihood estimates, an intercept's included."""
        return (self.coef.shape[1] + 1) * max(1, len(self.coef) - 1)

    @property
    def term_sizes(self) -> Floats:
        """How far each term moves the log-odds across the training rows, in any class."""
        return np.abs(self.coef).max(axis=0) * (1.0 if self.spread is None else self.spread)

    @functools.cached_property
    def components(self) -> Components:
        return Components(self.terms)

    @functools.cached_property
    def importance(self) -> Floats:
        """The standard deviation of each component. Over many classes, its root mean square."""
        if self.mean is None or self.spread is None:
            raise InputError(
                "This model's file is too old to hold its importances. Give the data too."
            )
        components, coef, is_level = (
            self.components,
            self.link.against_the_mean(self.coef),
            self.terms.is_level,
        )
        squares = np.where(is_level, self.mean, self.spread**2) * (coef**2).mean(axis=0)
        variances = sums_by(components.of_term, squares)
        for own in coef if is_level.any() else ():  # No row has two levels of one category.
            variances -= np.bincount(components.of_term, own * self.mean * is_level) ** 2 / len(
                coef
            )
        variances[components.composite] = self.composite
        return np.sqrt(np.maximum(variances, 0))
