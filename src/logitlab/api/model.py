"""`Model`: the public face of a fit. It holds the record, and delegates the work."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from logitlab import files
from logitlab.api import monitoring, pipeline, reporting
from logitlab.api.explaining import Explainer
from logitlab.api.monitoring import Drift
from logitlab.api.scorecard import DOUBLE, ODDS, POINTS, Scorecard
from logitlab.api.statistics import Statistics
from logitlab.arrays import Array, Floats
from logitlab.dataset import grouping
from logitlab.dataset.target import Roles
from logitlab.errors import InputError
from logitlab.export import files as exporting
from logitlab.export.records import RecordScorer
from logitlab.inference.results import Inference
from logitlab.model import large_data, prediction
from logitlab.model.record import Record, Trial
from logitlab.options import checks
from logitlab.report import description, document, effect, metrics
from logitlab.report.groups import MetricsByGroup
from logitlab.report.metrics import Metrics, comparison
from logitlab.report.result_table import ResultTable
from logitlab.solvers import Status
from logitlab.table import labels


class _Recorded[Value]:
    """A read-only attribute of a model, which is the field of that name in its record."""

    def __init__(self, doc: str) -> None:
        self.__doc__ = doc

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: Any, owner: type) -> Value:
        return self if model is None else getattr(model._record, self._name)  # type: ignore[return-value]

    def __set__(self, model: Any, value: Value) -> None:
        raise AttributeError(f"A model's {self._name} cannot be changed. Fit another.")


class Model(Statistics):
    """A fitted logistic regression. `fit` and `load` make one."""

    lam = _Recorded[float]("The strength of the penalty.")
    l1_ratio = _Recorded[float]("The L1 share of the penalty.")
    degree = _Recorded[int]("The degree of the polynomial terms.")
    positive = _Recorded[Any]("The class whose log-odds a binary model describes, or else None.")
    standardize = _Recorded[bool | str]("The scale on which the terms were penalised.")
    metric = _Recorded[str]("The score that tuning chose by.")
    trials = _Recorded[list[Trial]]("Each candidate that tuning tried, with its held-out score.")
    method = _Recorded[str]("The optimiser.")
    status = _Recorded[Status]("How the fit ended.")
    gap = _Recorded[float]("The objective less its minimum: within the promise if it converged.")
    history = _Recorded[Floats]("The objective per row after each step.")
    passes = _Recorded[int]("How many times the fit read all of the rows.")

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
    def threshold(self) -> float | None:
        """The least probability at which a binary model predicts its positive class."""
        return None if self.positive is None else self._record.link.threshold

    @property
    def notes(self) -> list[str]:
        """The fit's decisions and cautions, as sentences."""
        return list(map(str, self._record.notes))

    @functools.cached_property
    def scores(self) -> dict[str, Metrics]:
        """The scores of "train" and, if rows were held out, of "validation" and "test"."""
        # Sorting for the AUC can take as long as the fit, so it waits until it is wanted.
        scores = {name: metrics.of(self._record, part) for name, part in self._parts.items()}
        self._parts = scores
        return scores

    def decision_function(self, data: Any, *, offset: Any = None) -> Floats:
        """The linear predictor: log-odds of shape (rows,), or class scores (rows, classes)."""
        return self._apply(data, offset, lambda found: found[0] if len(found) == 1 else found)

    def predict_proba(self, data: Any, *, offset: Any = None) -> Floats:
        """Shape (rows, classes), in the order of `classes`."""
        if type(data) is dict and offset is None and (found := self._of_record(data)):
            return np.array(found[1:])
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
        by: Any = None,
        period: Literal["day", "week", "month", "quarter", "year"] | None = None,
    ) -> Any:
        """The `Metrics` of some rows. `target`, `weights`, `offset` and `trials` are the fit's own.

        With `by`, a column's name or an array, it is a mapping from each group to its `Metrics`.
        Dates are grouped by `period`, which by default is the month.
        """
        record, roles = self._record, Roles(target, weights, offset, trials, classes=classes)
        if checks.choice(period, "period", (None, *grouping.PERIODS)) and by is None:
            raise InputError("period groups a column of dates, so name that as by.")
        groups, notes = large_data.scored_by(record, data, roles, memory, by, period)
        if by is None:
            return metrics.of(record, groups[None], notes)
        scores = {group: metrics.of(record, rows) for group, rows in groups.items()}
        return MetricsByGroup(scores, by if isinstance(by, str) else "group", list(map(str, notes)))

    def explain(
        self,
        data: Any,
        *,
        top: int | None = None,
        toward: Any = None,
        offset: Any = None,
        reference: Any = None,
    ) -> ResultTable:
        """Each column's and pair's part of each row's log-odds. With `base`, they add up to it.

        Args:
            top: Give only so many reasons for each row, with their values and sizes.
            toward: A class. Only what favours it is then a reason, as for a refusal of credit.
            reference: Rows whose average the parts are measured from, in place of training's.
        """
        explainer = Explainer(self._reading_of(reference).record, top, toward)
        return explainer.table(large_data.new_rows(self._record, data, offset))

    def scorecard(
        self, points: float = POINTS, odds: float = ODDS, double: float = DOUBLE
    ) -> Scorecard:
        """The points of each bin. `points` are `odds` to 1 against the positive class.

        Each `double` more points double those odds.
        """
        return Scorecard(self._record, points, odds, double)

    def drift(
        self,
        data: Any,
        *,
        limit: float = monitoring.USUAL_LIMIT,
        reference: Any = None,
        offset: Any = None,
        memory: int | str | None = None,
    ) -> Drift:
        """How far each input and the score have moved from the training rows, or `reference`."""
        if (profile := self._reading_of(reference).profile) is None:
            raise InputError(
                "This model holds no profile of its training rows. Give those as reference, or "
                "fit the model again."
            )
        return monitoring.measured(self._record, profile, data, limit, offset, memory)

    def refit(self, data: Any, target: Any = None, **options: Any) -> Model:
        """A model of new rows, with the same kinds of column and options, but for those given."""
        return Model(*pipeline.run(pipeline.request_like(self._record, data, target, options)))

    def importance(self, data: Any = None) -> ResultTable:
        """For each column or pair, the standard deviation of its part of the log-odds.

        It is over the training rows, or else over `data`. The largest is first.
        """
        return effect.importance(self._reading_of(data).record)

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
        files.require_writable(path)
        files.write_text(path, reporting.page(self, self.scores, data, target, classes, title))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, atomically."""
        from logitlab.model import file

        file.save(self._for_saving(), dict(self.scores), path)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        dialect: str | None = None,
        table: str | None = None,
        keep: Sequence[str] = (),
    ) -> None:
        """Write the model with all of its preprocessing as a .sql, .onnx or .py file.

        Args:
            dialect: duckdb (the default), sqlite, postgres, bigquery, snowflake or spark.
            table: The table that the query reads, such as "loans.applicants". By default "data".
            keep: Columns, such as an id, that the query gives beside the probabilities.
        """
        exporting.write(self._record, path, dialect, table, keep)

    def __repr__(self) -> str:
        return description.of(self._record)

    def _repr_html_(self) -> str:
        return document.as_html([description.of(self._record), comparison(self.scores)])

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (Inference(self._for_saving()), self.scores)

    def _of_record(self, row: Mapping[Any, Any]) -> tuple[tuple[float, ...], ...] | None:
        """The margins and probabilities of an ordinary record, by a way that has no fixed cost."""
        return self._scorer(row) if self._scorer else None

    @functools.cached_property
    def _scorer(self) -> RecordScorer | None:
        return RecordScorer.of(self._record)

    def _for_saving(self) -> Record:
        return self._reading.for_saving(self._inference.for_saving())

    def _apply(self, data: Any, offset: Any, finish: Callable[[Floats], Array]) -> Array:
        row = prediction.as_record(self._record, data)
        if row is not None and offset is None and (found := self._of_record(row)):
            return finish(np.array(found[0])[:, None]).T
        return large_data.applied(self._record, data, offset, finish)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. No code in the file is ever run."""
    from logitlab.model import file

    record, scores = file.load(path)
    return Model(Inference(record), scores)
