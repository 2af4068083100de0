"""`Model`: a thin face over the record of a fit."""

import dataclasses
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from logitlab import files, limits, metrics
from logitlab.api import summaries
from logitlab.arrays import Array, Floats
from logitlab.dataset.rows import Roles, Rows, per_row
from logitlab.errors import InputError
from logitlab.inference import effects
from logitlab.inference.analysis import Study
from logitlab.inference.results import Inquiry, averaged_rows
from logitlab.inference.standard_errors import Errors
from logitlab.io import chunks, cluster
from logitlab.io.reading import is_dask
from logitlab.metrics.labelled import Scorable
from logitlab.metrics.tally import Tally
from logitlab.model import large_data, prediction
from logitlab.model.evidence import Test
from logitlab.model.prediction import KeptRows
from logitlab.model.record import Record, Trace, Trial
from logitlab.notes import Note
from logitlab.report import description, document
from logitlab.report.metrics import Metrics, comparison, presented
from logitlab.report.summary import Summary
from logitlab.solvers import Status
from logitlab.table import labels


class Model:
    """A fitted logistic regression. `fit` and `load` make one."""

    def __init__(
        self,
        record: Record,
        scores: dict[str, metrics.Scores] | None = None,
        unscored: dict[str, Scorable] | None = None,
        rows: KeptRows | None = None,
        study: Study | None = None,
    ) -> None:
        self._inquiry = Inquiry(record, study, rows and rows.rows)
        self._record, self._kept = record, rows  # the rows are never saved or pickled
        self._scores = {part: presented(one) for part, one in (scores or {}).items()}
        self._unscored = unscored or {}

    @property
    def _rows(self) -> Rows | None:
        return self._kept and self._kept.unchanged(self._record)

    @property
    def _trace(self) -> Trace | None:
        return self._record.trace

    @property
    def _trace_terms(self) -> list[str]:
        return self._record.terms.discreet(self.terms)

    @property
    def coef(self) -> Floats:
        """In the data's units: shape (terms,) for two classes, else (classes, terms)."""
        coef = self._record.coef.copy()
        return coef[0] if len(coef) == 1 else coef

    @property
    def intercept(self) -> Any:
        """A float for two classes, else shape (classes,)."""
        intercept = self._record.intercept
        return float(intercept[0]) if len(intercept) == 1 else intercept.copy()

    @property
    def terms(self) -> list[str]:
        return list(self._record.terms.names)

    @functools.cached_property
    def classes(self) -> Array:
        """The labels, sorted."""
        return labels.as_array(self._record.classes)

    @property
    def positive(self) -> Any:
        """The class whose log-odds a binary model describes. None with more classes."""
        position = self._record.link.positive
        return None if position is None else self._record.classes[position]

    @property
    def lam(self) -> float:
        return self._record.lam

    @property
    def l1_ratio(self) -> float:
        return self._record.l1_ratio

    @property
    def degree(self) -> int:
        return self._record.terms.degree

    @property
    def standardize(self) -> bool | str:
        return self._record.standardize

    @property
    def threshold(self) -> float | None:
        """The least probability at which a binary model predicts its positive class."""
        return None if self.positive is None else self._record.link.threshold

    @property
    def metric(self) -> str:
        """The score that tuning chose by."""
        return self._record.metric

    @property
    def trials(self) -> list[Trial]:
        """Each candidate that tuning tried, with its held-out score."""
        return list(self._record.trials)

    @property
    def method(self) -> str:
        return self._record.method

    @property
    def status(self) -> Status:
        return self._record.status

    @property
    def gap(self) -> float:
        """How far the objective is above its minimum."""
        return self._record.gap

    @property
    def history(self) -> Floats:
        """The objective per row after each step."""
        return self._record.history

    @property
    def passes(self) -> int:
        """How many times the fit read all of the rows."""
        return self._record.passes

    @property
    def notes(self) -> list[str]:
        """What was decided on the way."""
        return list(map(str, self._record.notes))

    @property
    def scores(self) -> dict[str, Metrics]:
        """The scores of each part of the data that the fit used."""
        # Sorting for the AUC can take as long as the fit, so it waits until it is wanted.
        if unscored := self._unscored:
            fresh = {part: self._score(rows) for part, rows in unscored.items()}
            self._scores, self._unscored = fresh | self._scores, {}
        return self._scores

    def decision_function(self, data: Any, *, offset: Any = None) -> Floats:
        """The log-odds: shape (rows,) for two classes, else (rows, classes)."""
        return self._apply(
            data, offset, lambda margins: margins[0] if len(margins) == 1 else margins
        )

    def predict_proba(self, data: Any, *, offset: Any = None) -> Floats:
        """Shape (rows, classes), in the order of `classes`."""
        return self._apply(data, offset, self._record.link.probabilities)

    def predict_log_proba(self, data: Any, *, offset: Any = None) -> Floats:
        return self._apply(data, offset, self._record.link.log_probabilities)

    def predict(self, data: Any, *, offset: Any = None) -> Array:
        """Each row's class: the likeliest, or as the threshold says."""
        classes, link = self.classes, self._record.link
        return self._apply(data, offset, lambda margins: classes.take(link.decide(margins)))

    def evaluate(
        self,
        data: Any,
        target: Any = None,
        *,
        weights: Any = None,
        offset: Any = None,
        classes: Sequence[Any] | None = None,
        trials: Any = None,
        memory: int | str | None = None,
    ) -> Metrics:
        """Score the model. `target`, `weights`, `offset` and `trials` default to the fit's own."""
        roles = Roles(target, weights, offset, trials, classes=classes)
        return self._score(*large_data.scored(self._record, data, roles, memory))

    def summary(
        self,
        data: Any = None,
        target: Any = None,
        *,
        level: float = 0.95,
        interval: Literal["wald", "profile"] | None = None,
        covariance: Literal["model", "robust"] | None = None,
        cluster: Any = None,
        reference: Mapping[str, Any] | None = None,
        weight_kind: Literal["count", "sampling"] | None = None,
        weights: Any = None,
        offset: Any = None,
        rare_levels: bool = False,
    ) -> Summary:
        """The coefficients and, without a penalty, their standard errors, tests and intervals.

        Args:
            data: The rows of the fit, with `target`, `weights` and `offset` if those were arrays.
                A saved model needs them for clusters and profile intervals.
            level: That of the intervals.
            interval: By default "wald", and for a small Firth fit "profile".
            covariance: By default "model", and "robust" for sampling weights and clusters.
            cluster: A column's name or an array. Rows of one cluster need not be independent.
            reference: Other reference levels, by column; "class" is a multinomial model's.
            weight_kind: What the weights mean, if the fit was not told.
            rare_levels: Also print the levels that have under 5 rows, which may identify people.
        """
        inquiry = self._inquiry
        if data is not None:
            inquiry = Inquiry.with_rows(self._record, data, target, weights, offset)
        errors = Errors(level, covariance, cluster, weight_kind)
        found = summaries.summarise(inquiry, errors, interval, reference)
        return dataclasses.replace(found, _rare={}) if rare_levels else found

    def marginal_effects(
        self,
        data: Any = None,
        target: Any = None,
        *,
        level: float = 0.95,
        covariance: Literal["model", "robust"] | None = None,
        cluster: Any = None,
        weights: Any = None,
        offset: Any = None,
    ) -> Summary:
        """Each input's effect on the probability, averaged over `data` or the rows of the fit."""
        rows, inquiry = self._rows if data is None else None, self._inquiry
        if data is not None:
            rows = averaged_rows(self._record, data, target, weights, offset)
            if cluster is not None and not inquiry.has_rows:
                inquiry = Inquiry.with_rows(self._record, data, target, weights, offset)
        if rows is None:
            raise InputError("Marginal effects are averages over rows. Give the data.")
        return summaries.marginal_effects(inquiry, rows, Errors(level, covariance, cluster))

    def predict_interval(
        self,
        data: Any,
        *,
        level: float = 0.95,
        covariance: Literal["model", "robust"] | None = None,
        cluster: Any = None,
        offset: Any = None,
    ) -> tuple[Floats, Floats]:
        """Lower and upper confidence limits for `predict_proba`. NaN is what cannot be told."""
        errors, record = Errors(level, covariance, cluster), self._record
        if (reason := errors.obstacle(self._inquiry)) or not (evidence := self._inquiry.evidence):
            raise InputError(reason)
        table = prediction.table_for(record, data)
        margins = self._apply(table, offset, lambda margins: margins).T
        roles: dict[str, int] = {}
        if isinstance(column := record.offset if offset is None else offset, str):
            per_row(table, column, "offset", roles)
        encoded = record.schema.read(table, roles.values())[0]
        sandwich = errors.sandwich(self._inquiry)[0]
        lower, upper = effects.probability_limits(
            record, evidence, encoded, margins, sandwich, level
        )
        return lower, upper

    def compare(self, other: "Model") -> Test:
        """The likelihood-ratio test of two nested models of the same rows."""
        return summaries.likelihood_ratio(self._inquiry, other._inquiry)

    def report(
        self,
        path: str | os.PathLike[str],
        data: Any = None,
        target: Any = None,
        *,
        classes: Sequence[Any] | None = None,
        title: str | None = None,
    ) -> None:
        """Write one self-contained HTML page. With `data`, it also scores and draws those rows."""
        from logitlab.report import page

        files.require_writable(path)
        text = page.of(self, self._rows_of(data, target, classes), data is not None, title)
        with files.replacing(path) as stream:
            stream.write(text.encode())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, whole or not at all."""
        from logitlab.model import file

        file.save(self._inquiry.for_saving(), dict(self.scores), path)

    def __repr__(self) -> str:
        return description.of(self._record)

    def _repr_html_(self) -> str:
        return document.as_html([description.of(self._record), comparison(self.scores)])

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._inquiry.for_saving(), self.scores)  # nothing of the training rows

    def _rows_of(self, data: Any, target: Any, only: Sequence[Any] | None = None) -> Rows | None:
        """The labelled rows of `data` or, without it, those of the fit if they are remembered."""
        if data is None:
            return self._rows
        # Pictures of rows do without an offset that was an array.
        offset = 0.0 if self._record.offset is True else None
        return prediction.rows_for(self._record, data, Roles(target, offset=offset, classes=only))

    def _apply(self, data: Any, offset: Any, finish: Callable[[Floats], Array]) -> Array:
        record = self._record
        if is_dask(data):
            like = finish(np.zeros((len(record.coef), 0))).T
            return cluster.lazily(
                lambda part: prediction.apply(record, part, offset, finish), data, like
            )
        if np.ndim(offset) or not chunks.exceeds(data, limits.budget(None)):
            return prediction.apply(record, data, offset, finish)
        tables = large_data.tables(record, data, None)
        return np.concatenate([prediction.apply(record, table, offset, finish) for table in tables])

    def _score(self, rows: Scorable, about: Sequence[Note] = ()) -> Metrics:
        notes = list(map(str, about))
        if isinstance(rows, Tally):
            notes.append(
                f"The AUC comes from bins, and is within {rows.auc_error:.0e} of its exact value."
            )
        return presented(rows.scores(self._record.link, self._record.classes), notes)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. No code in the file is ever run."""
    from logitlab.model import file

    return Model(*file.load(path))
