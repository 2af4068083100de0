"""A model's inference: whether it has any, the rows behind it, and what a file keeps of it."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from logitlab import limits, threads
from logitlab.arrays import Array, Floats
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.examples import Examples, Task
from logitlab.dataset.rows import Roles, Rows, cluster_codes
from logitlab.errors import InputError, warn
from logitlab.inference import estimates
from logitlab.inference.analysis import Study
from logitlab.model import prediction
from logitlab.model.evidence import Evidence, Test
from logitlab.model.record import Record
from logitlab.table import fields
from logitlab.training.features import Candidate, features
from logitlab.training.problem import Problem
from logitlab.training.solving import train

_KEPT_AS = {"count": "counted", "sampling": "sampled"}
_QUICK = 1.5e9  # nanoseconds that a result may take without having been asked for


@contextlib.contextmanager
def working() -> Iterator[None]:
    with threads.parallel(), np.errstate(all="ignore"):
        yield


def obstacle(record: Record) -> str | None:
    """Why the model has no standard errors, and how to get them."""
    if record.lam:
        return (
            "A penalty biases the coefficients, so there are no p-values. For those, "
            "fit with lam=0."
        )
    if record.sample.class_weighted:
        return "class_weight distorts the likelihood, so there are no p-values. Fit without it."
    if record.link.kind == "ovr":
        return (
            "One against the rest is no single likelihood. For p-values, fit a multinomial model."
        )
    if record.status == "stopped":
        return "The fit did not reach the minimum, so there are no p-values."
    if (record.coef.shape[1] + 1) * max(1, len(record.coef) - 1) > limits.MAX_INFERENCE:
        return f"Standard errors are given for up to {limits.MAX_INFERENCE:,} coefficients."
    return None


class Inquiry:
    """Results come from the record if it has them, and otherwise from the rows."""

    def __init__(
        self, record: Record, study: Study | None = None, rows: Rows | None = None
    ) -> None:
        self.record, self._study, self.rows = record, study, rows
        self._sandwiches: dict[str, Floats] = {}

    @classmethod
    def with_rows(
        cls, record: Record, data: Any, target: Any, weights: Any, offset: Any
    ) -> "Inquiry":
        """From the rows of the fit, given again."""
        if obstacle(record):
            return cls(record)
        rows = training_rows(record, data, target, weights, offset)
        weights, codes, count = rows.all_weights, rows.target.codes, len(record.classes)
        other = InputError(
            "These are not the rows that the model was fitted to, with the same weights and offset."
        )
        if not np.bincount(codes, weights, count).all():
            raise other
        link, intercept, converged = record.link, record.has_intercept, record.status == "converged"
        task = Task(count, link, intercept, weights.sum(), firth=record.firth)
        with working():
            encoded = record.schema.read(rows.table, rows.roles.values())[0]
            examples = Dataset(Examples(rows, encoded, weights, weights), len(rows))
            problem = Problem(
                features(examples, Candidate(record.terms, record.standardize, intercept)),
                task,
                0.0,
            )
            warm = converged and not problem.features.rotation
            near = problem.from_reported(record.coef, record.intercept) if warm else None
            trained = train(problem, 0.0, near)
        same = np.isclose(
            trained.history[-1], record.history[-1], 1e-6 if converged else 1e-2, 1e-7
        )
        if not (same and np.allclose(np.bincount(codes, weights), record.sample.totals)):
            raise other
        study = Study(problem, trained.coefs, trained.status == "converged", trained.history[-1])
        return cls(dataclasses.replace(record, evidence=None), study, rows)

    @property
    def has_rows(self) -> bool:
        return self._study is not None

    def study(self, purpose: str) -> Study:
        if self._study is None:
            raise InputError(
                f"{purpose} needs the rows of the fit, which a saved or streamed model lacks. "
                "Give the data, if it fits in memory."
            )
        return self._study

    @functools.cached_property
    def evidence(self) -> Evidence | None:
        if obstacle(self.record) or self._study is None:
            return self.record.evidence
        with working():
            return self._study.evidence

    def is_quick(self, hessians: float) -> bool:
        return self._study is not None and self._study.cost * hessians <= _QUICK

    def sandwich(self, kind: str) -> Floats:
        known = self._sandwiches.get(kind, getattr(self.evidence, _KEPT_AS[kind]))
        if known is not None:
            return known
        study = self.study("A robust covariance")
        assert self.rows is not None
        repeats = self.rows.repeats if kind == "count" else None
        with working():  # a row's successes and failures are one observation
            self._sandwiches[kind] = study.sandwich(kind == "sampling", self.rows.units, repeats)
        return self._sandwiches[kind]

    def clustered(self, given: Any) -> tuple[Floats, int]:
        """The sandwich, and the number of clusters."""
        study = self.study("Clustering")
        assert self.rows is not None
        codes = cluster_codes(self.rows, given)
        count = len(np.unique(codes[study.problem.features.examples.sample.weights > 0]))
        if count < 2:
            raise InputError("Clustered errors need at least two clusters.")
        with working():
            return study.sandwich(True, codes) * count / (count - 1), count

    @functools.cached_property
    def tests(self) -> list[Test] | None:
        """The likelihood-ratio test of each category, unless those would take long."""
        named = self.record.terms.joint_tests()
        if self._study is None or not self.is_quick(2 * len(named)):
            return self.evidence and self.evidence.tests
        columns = {
            name: self._study.problem.features.columns_of(span) for name, span in named.items()
        }
        with working():
            return [self._study.test(name, own) for name, own in columns.items() if own is not None]

    def profile(self, coef: Floats, changes: Floats, known: Array, level: float) -> Floats:
        """Lower limits, upper limits and, for a Firth fit, p-values."""
        study, found = self.study("A profile interval"), np.full((3, *coef.shape), np.nan)
        with working():
            study.require_unchanged()
            for at in zip(*known.nonzero(), strict=True):
                contrast = changes[:, *at]
                found[:2, *at] = coef[at] + np.array(
                    study.profile(contrast, estimates.reach(level))
                )
                if self.record.firth:
                    found[2, *at] = Test("", study.deviance_at_zero(contrast, coef[at]), 1).p
        return found

    @functools.cached_property
    def usual_profile(self) -> Floats | None:
        """A small Firth fit's, at 95%."""
        evidence = self.evidence
        if evidence is None or not self.record.firth or not self.is_quick(100 * evidence.rank):
            return evidence and evidence.profile
        known = np.isfinite(estimates.errors(evidence.directions, evidence.rank, None))
        return self.profile(evidence.coef, evidence.directions[: evidence.rank], known, 0.95)

    def for_saving(self, however_long: bool = False) -> Record:
        """The record with all that its summary needs, if that is quick to work out."""
        if (
            obstacle(self.record)
            or not (however_long or self.is_quick(1))
            or self.study("").size > limits.MAX_SAVED_INFERENCE
        ):
            return self.record
        sample = self.record.sample
        kinds = [sample.weight_kind] if sample.weight_kind else ["count", "sampling"]
        try:
            if (evidence := self.evidence) is None:
                return self.record
            robust: Any = {
                _KEPT_AS[kind]: self.sandwich(kind)
                for kind in kinds
                if kind == "sampling" or however_long or self.is_quick(10)
            }
            evidence = evidence._replace(tests=self.tests, profile=self.usual_profile, **robust)
        except InputError as error:
            warn(f"The model is kept without its standard errors. {error}")
            return self.record
        return dataclasses.replace(self.record, evidence=evidence)


def training_rows(record: Record, data: Any, target: Any, weights: Any, offset: Any) -> Rows:
    """Chosen as the fit chose them: of its classes, and without the blanks that it dropped."""
    weights = record.sample.weights if weights is None else weights
    only = None if record.sample.grouped else record.classes
    rows = prediction.rows_for(record, data, Roles(target, weights, offset, classes=only))
    return _complete(record, rows)


def averaged_rows(record: Record, data: Any, target: Any, weights: Any, offset: Any) -> Rows:
    """Rows to average an effect over. Any labels only say which rows the fit used."""
    table = prediction.table_with(record, data, target)
    if target is None and prediction.own_target(record, table) is None and table.own_target is None:
        # One class stands in for the labels. Counting every trial as a failure weighs rows by them.
        has_trials = table.has(record.sample.trials or "")
        target = (
            np.zeros(table.rows, int) if record.sample.grouped else record.classes[:1] * table.rows
        )
        trials = None if has_trials or not record.sample.trials else 1.0
        return _complete(
            record, prediction.rows_for(record, table, Roles(target, weights, offset, trials))
        )
    only = None if record.sample.grouped else record.classes
    rows = prediction.rows_for(
        record, table, Roles(target, weights, offset, classes=only), partial=True
    )
    if not rows.table.rows:
        raise InputError(f"No row of {table.place()} has one of the model's classes.")
    return _complete(record, rows)


def _complete(record: Record, rows: Rows) -> Rows:
    positions = record.schema.inputs.locate(rows.table, rows.roles.values())
    pairs = zip(record.schema.fields or (), positions, strict=False)
    columns = [fields.read(field, rows.table, at) for field, at in pairs if not field.had_blanks]
    incomplete = fields.any_blank(columns)
    return rows if incomplete is None else rows.take(np.flatnonzero(~incomplete))
