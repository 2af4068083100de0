"""A model's inference: whether it has any, and where each result comes from.

A fresh model works results out from its rows when they are first wanted. A saved one has those
that its file kept, and can be given its rows again for the others.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from logitlab import limits, progress, threads
from logitlab.arrays import Array, Floats
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.examples import Examples, Task
from logitlab.dataset.target import Roles
from logitlab.errors import InputError, warn
from logitlab.inference import estimates, hypotheses
from logitlab.inference.analysis import Analysis
from logitlab.model import prediction
from logitlab.model.evidence import Evidence, Hypothesis, Test
from logitlab.model.record import Record
from logitlab.terms.terms import Terms
from logitlab.training.features import Candidate, features
from logitlab.training.problem import Problem
from logitlab.training.solving import train

_SAVED_AS = {"count": "counted", "sampling": "sampled"}
_PENALISED = (
    "A penalty biases the coefficients, so there are no p-values. For those, fit with lam=0."
)
_LEARNED = (
    "The penalties were learned, so there are no p-values. effect gives each column's band. For "
    "two classes, a formula with s(...) also has standard errors and intervals for its predictions."
)
_OTHER_ROWS = (
    "These are not the rows that the model was fitted to, with the same weights and offset."
)


@contextlib.contextmanager
def working() -> Iterator[None]:
    with threads.parallel(), np.errstate(all="ignore"):
        yield


def obstacle(record: Record) -> str | None:
    """Why the model has no standard errors, and how to get them."""
    if record.smoothing:
        return None if record.evidence else _LEARNED
    if record.lam:
        return _PENALISED
    if record.sample.class_weighted:
        return "class_weight distorts the likelihood, so there are no p-values. Fit without it."
    if record.link.kind == "ovr":
        return (
            "One against the rest is no single likelihood. For p-values, fit a multinomial model."
        )
    if record.status == "stopped":
        return "The fit did not reach the minimum, so there are no p-values."
    if record.parameters > limits.MAX_INFERENCE:
        return f"Standard errors are given for up to {limits.MAX_INFERENCE:,} coefficients."
    return None


class Inference:
    """A model's record, and an `Analysis` of its rows if those are at hand."""

    def __init__(self, record: Record, analysis: Analysis | None = None) -> None:
        self.record, self.analysis = record, analysis
        self._sandwiches: dict[str, Floats] = {}

    @classmethod
    def with_rows(cls, record: Record, data: Any, roles: Roles) -> Inference:
        """Fit the given rows again, and refuse them unless they reach the model's own minimum."""
        if obstacle(record) or record.smoothing:
            return cls(record)
        roles = roles._replace(weights=record.sample.weights) if roles.weights is None else roles
        rows = prediction.rows_as_fitted(record, data, roles)
        weights, converged = rows.all_weights, record.status == "converged"
        totals = np.bincount(rows.target.codes, weights, len(record.classes))
        if not np.allclose(totals, record.sample.totals, atol=0):
            raise InputError(_OTHER_ROWS)
        total = weights.sum()
        task = Task(len(totals), record.link, record.has_intercept, total, firth=record.firth)
        task = task._replace(correction=record.correction)
        candidate = Candidate(record.terms, record.standardize, record.has_intercept)
        with working():
            encoded = record.schema.read(rows.table, rows.roles.values())[0]
            examples = Dataset(Examples(rows, encoded, weights, weights), len(rows))
            problem = Problem(features(examples, candidate), task, 0.0)
            warm = converged and not problem.features.rotation
            near = problem.from_reported(record.coef, record.fitted_intercept) if warm else None
            trained = train(problem, 0.0, near)
        tolerance = 1e-6 if converged else 1e-2
        if not np.isclose(trained.history[-1], record.history[-1], tolerance, 1e-7):
            raise InputError(_OTHER_ROWS)
        return cls(dataclasses.replace(record, evidence=None), Analysis(problem, trained))

    def analysis_for(self, purpose: str) -> Analysis:
        if self.analysis is None:
            raise InputError(
                f"{purpose} needs the rows of the fit, which a saved or streamed model lacks. "
                "Give the data, if it fits in memory."
            )
        return self.analysis

    @functools.cached_property
    def evidence(self) -> Evidence | None:
        if obstacle(self.record) or self.analysis is None:
            return self.record.evidence
        with working():
            return self.analysis.evidence

    def sandwich(self, weight_kind: str) -> Floats:
        """The robust covariance, in the evidence's first directions."""
        known = self._sandwiches.get(weight_kind, getattr(self.evidence, _SAVED_AS[weight_kind]))
        if known is None:
            analysis = self.analysis_for("A robust covariance")
            with working():  # A row's successes and failures are one observation.
                known = analysis.sandwich(weight_kind == "sampling", analysis.rows.units)
            self._sandwiches[weight_kind] = known
        return known

    @functools.cached_property
    def linearity(self) -> list[Hypothesis]:
        if self.analysis is None:
            return (self.evidence and self.evidence.linearity) or []
        with working():
            sample = self.analysis.problem.features.examples.sample
            return hypotheses.of_linearity(self.record.terms, sample.encoded)

    @functools.cached_property
    def tests(self) -> list[Test] | None:
        """The usual likelihood-ratio tests. Each takes one more fit."""
        if self.analysis is None:
            return self.evidence and self.evidence.tests
        return self.tests_of([*hypotheses.of_no_effect(self.record.terms), *self.linearity])

    def tests_of(self, wanted: list[Hypothesis]) -> list[Test]:
        """A term that a rotation has mixed with others has none."""
        analysis, found, clock = self.analysis_for("That test"), list[Test](), progress.Clock()
        for number, hypothesis in enumerate(wanted):
            name, terms, restrictions = hypothesis
            if (columns := analysis.problem.features.columns_of(terms)) is None:
                continue
            with working(), clock.stage(f"testing {name}", number / len(wanted)):
                if restrictions is None:
                    found.append(analysis.test(name, columns))
                elif evidence := self.evidence:
                    changes, values = estimates.restricted(evidence, hypothesis)
                    sizes = np.linalg.norm(changes, axis=0)
                    if not changes[evidence.rank :].any():
                        known = changes[: evidence.rank] / sizes
                        found.append(analysis.test_of_zero(name, known, values / sizes))
        return found

    def profile(self, coef: Floats, changes: Floats, known: Array, level: float) -> Floats:
        """The lower limits, upper limits and Firth's p-values of the `known` coefficients."""
        analysis = self.analysis_for("A profile interval")
        found = np.full((3, *coef.shape), np.nan)
        places, clock = np.argwhere(known), progress.Clock()
        with working():
            analysis.require_unchanged()
            for number, (output, term) in enumerate(places):
                clock.report(f"profile {number + 1} of {len(places)}", number / len(places))
                contrast, estimate = changes[:, output, term], coef[output, term]
                found[:2, output, term] = estimate + analysis.profile(contrast, level)
                if self.record.firth:
                    found[2, output, term] = analysis.test_of_zero(
                        "", contrast[:, None], estimate[None]
                    ).p
        return found

    def one_sided(self, level: float) -> Floats:
        """The same for the coefficients that separation makes infinite."""
        analysis, evidence = self.analysis_for("A profile interval"), self.evidence
        assert evidence is not None
        found, places = (
            np.full((3, *evidence.coef.shape), np.nan),
            np.argwhere(evidence.infinite[:, :-1]),
        )
        clock = progress.Clock()
        for number, (output, term) in enumerate(places):
            with (
                working(),
                clock.stage(f"limit {number + 1} of {len(places)}", number / len(places)),
            ):
                sign = evidence.infinite[output, term]
                found[:, output, term] = analysis.one_sided(output, term, sign, level)
        return found

    @functools.cached_property
    def usual_profile(self) -> Floats | None:
        """At 95%: a Firth fit's `profile`, or else `one_sided`. None if too dear, or not saved."""
        record, evidence = self.record, self.evidence
        if evidence is None or self.analysis is None:
            return evidence and evidence.profile
        rows, infinite = self.analysis.problem.features.rows, np.count_nonzero(evidence.infinite)
        if not record.firth:
            work = infinite * (rows + evidence.parameters) * evidence.parameters**2
            return self.one_sided(0.95) if 0 < work <= limits.MAX_ONE_SIDED else None
        if rows * evidence.rank**3 > limits.MAX_PROFILE:
            return None
        known = np.isfinite(estimates.errors(evidence.directions, evidence.rank, None))
        return self.profile(evidence.coef, evidence.directions[: evidence.rank], known, 0.95)

    def with_terms(self, terms: Terms) -> Inference:
        """The fit of other terms to the same rows. Its record serves only for its estimates."""
        problem, record = self.analysis_for("A crude odds ratio").problem, self.record
        candidate = Candidate(terms, record.standardize, record.has_intercept)
        with working():
            problem = Problem(features(problem.features.examples, candidate), problem.task, 0.0)
            trained = train(problem, 0.0, None)
            coef, intercept = problem.reported(trained.coefs)
            changes: Any = {"coef": coef, "intercept": intercept, "status": trained.status}
            record = dataclasses.replace(record, terms=terms, evidence=None, **changes)
            return Inference(record, Analysis(problem, trained))

    def for_saving(self) -> Record:
        """The record with all that its summary needs, so that it can do without the rows."""
        if obstacle(self.record) or self.analysis is None:
            return self.record
        stated = self.record.sample.weight_kind
        kinds = [stated] if stated else list(_SAVED_AS)
        try:
            if (evidence := self.evidence) is None:
                return self.record
            robust: Any = {_SAVED_AS[kind]: self.sandwich(kind) for kind in kinds}
            evidence = evidence._replace(
                tests=self.tests, profile=self.usual_profile, linearity=self.linearity, **robust
            )
        except InputError as error:
            warn(f"The model is kept without its standard errors. {error}")
            return self.record
        return dataclasses.replace(self.record, evidence=evidence)
