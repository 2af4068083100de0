"""`Metrics`: scores that print themselves."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from logitlab.arrays import Array
from logitlab.errors import InputError
from logitlab.metrics import TITLES, Scores, intervals
from logitlab.metrics.labelled import Scorable
from logitlab.metrics.scores import THRESHOLDS
from logitlab.metrics.tally import Tally
from logitlab.model.record import Record
from logitlab.report import text
from logitlab.report.document import Document, Element, TextTable
from logitlab.report.result_table import ResultTable

_WIDEST_CONFUSION = 30
SCORE_TITLES = TITLES | {
    name: name.replace("_", " ") for name in ("calibration_slope", "calibration_intercept")
}
PARTS = {"train": "training", "validation": "validation", "test": "test", "given": "given"}


def _plain(value: float) -> float | None:
    return None if math.isnan(value) else value


@dataclass(frozen=True, repr=False)
class Metrics(Document, Scores):
    """Scores of a model on some rows. A score that is undefined is NaN."""

    notes: Sequence[str] = ()  # on how the rows were read

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, with None for what is undefined."""
        positive = None if self.positive_index is None else self.classes[self.positive_index]
        return {
            "rows": self.rows,
            **{name: _plain(getattr(self, name)) for name in SCORE_TITLES},
            "intervals": {name: [*map(_plain, ends)] for name, ends in self.intervals.items()},
            "notes": list(self.notes),
            "classes": self.classes,
            "positive": positive,
            "counts": self.counts.tolist(),
            "confusion": self.confusion.tolist(),
            "per_class": {name: [*map(_plain, v.tolist())] for name, v in self.per_class.items()},
            "macro": {name: _plain(value) for name, value in self.macro.items()},
        }

    @functools.cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """Each score's 95% interval, by its name. The AUC's is DeLong's."""
        return intervals.of(self)

    @property
    def decision_curve(self) -> ResultTable:
        """The net benefit of acting on the rows from each probability on, and of acting on all."""
        true, false = self._of_each_class(self.sampling and self.sampling.decisions).swapaxes(0, 1)
        odds, events = THRESHOLDS / (1 - THRESHOLDS), self._of_each_class(self.counts)[:, None]
        columns = {
            "threshold": THRESHOLDS,
            "net_benefit": (true - odds * false) / self.rows,
            "treat_all": (events - odds * (self.rows - events)) / self.rows,
        }
        note = "Net benefit is true positives less false ones times the threshold's odds, per row."
        return self._by_class(columns, "The decision curve", note)

    @property
    def thresholds(self) -> ResultTable:
        """At each threshold: the share of the rows selected, recall, precision and specificity."""
        true, false = self._of_each_class(self.sampling and self.sampling.decisions).swapaxes(0, 1)
        events = self._of_each_class(self.counts)[:, None]
        with np.errstate(invalid="ignore"):
            columns = {
                "threshold": THRESHOLDS,
                "selected": (true + false) / self.rows,
                "recall": true / events,
                "precision": true / (true + false),
                "specificity": 1 - false / (self.rows - events),
            }
        return self._by_class(columns, "The trade-off at each threshold", "")

    def _of_each_class(self, values: Any) -> Array:
        """Of two classes, only the positive one's."""
        if values is None:
            raise InputError("This model's file is too old to hold that. Evaluate it on its data.")
        return values if self.positive_index is None else values[[self.positive_index]]

    def _by_class(self, columns: dict[str, Any], title: str, note: str) -> ResultTable:
        labels = self._of_each_class(np.array(self.classes, object))
        named = columns if len(labels) == 1 else {"class": labels[:, None]} | columns
        flat = {
            name: one.ravel()
            for name, one in zip(named, np.broadcast_arrays(*named.values()), strict=True)
        }
        whose = text.printable(labels[0]) if len(labels) == 1 else "each class"
        return ResultTable(flat, f"{title}, by the probability of {whose}", note)

    @property
    def lift(self) -> ResultTable:
        """The rows in ten equal parts, from the likeliest down, with their lift and gain."""
        so_far, lowest = self._of_each_class(self.deciles).swapaxes(0, 1)
        events, tenths = np.diff(so_far, prepend=0.0), np.arange(1, 11)
        with np.errstate(all="ignore"):
            gain = so_far / so_far[:, -1:]
            found: dict[str, Any] = {
                "decile": tenths,
                "lowest": 1 / (1 + np.exp(-lowest)),
                "rows": self.rows / 10,
                "events": events,
                "event_rate": events / (self.rows / 10),
                "lift": 10 * events / so_far[:, -1:],
                "gain": gain,
                "cumulative_lift": 10 * gain / tenths,
            }
        note = "lowest is the decile's lowest probability, and gain the share of the events so far."
        return self._by_class(found, "Lift and gain", note)

    def _elements(self) -> list[Element]:
        right = text.amount(self.confusion.trace().item())
        overall = [
            (title, text.fraction(getattr(self, name)), interval_text(self, name))
            for name, title in SCORE_TITLES.items()
        ]
        return [
            f"Accuracy {self.accuracy:.2%}: {right} of {rows_text(self, 'rows')} are right",
            TextTable(["score", "value", "95% interval"], overall, scope(self)),
            *by_class(self),
            *map(text.printable, self.notes),
        ]


def presented(scores: Scores, notes: Sequence[str] = ()) -> Metrics:
    known: dict[str, Any] = vars(scores) | {"notes": notes}
    return Metrics(**known)


def of(record: Record, rows: Scores | Scorable, about: Sequence[object] = ()) -> Metrics:
    """The scores of some rows, with any notes on how they were read."""
    if isinstance(rows, Scores):
        return rows if isinstance(rows, Metrics) else presented(rows)
    notes = list(map(str, about))
    if isinstance(rows, Tally):
        error = f"{rows.auc_error:.0e}"
        notes.append(f"The AUC comes from bins, and is within {error} of its exact value.")
    return presented(rows.scores(record.link, record.classes, weight_kind(record)), notes)


def weight_kind(record: Record) -> str | None:
    """What any weights of the scored rows mean. A fit without weights does not say."""
    sample = record.sample
    is_stated = sample.grouped or sample.rows != sample.totals.sum() or sample.weights
    return sample.weight_kind if is_stated else None


def rows_text(metrics: Metrics, noun: str) -> str:
    """Such as "500 test rows". Weights that are not counts add up to no number of rows."""
    if metrics.sampling and not math.isclose(metrics.sampling.effective_rows, metrics.rows):
        return f"{noun} of total weight {text.amount(metrics.rows)}"
    return f"{text.amount(metrics.rows)} {noun}"


def interval_text(metrics: Metrics, name: str) -> str:
    low, high = metrics.intervals.get(name, (math.nan, math.nan))
    return "" if math.isnan(low) else f"{low:.3f} to {high:.3f}"


def scope(metrics: Metrics) -> str:
    if metrics.positive_index is None:
        whose = "means over the classes where they are defined"
    else:
        whose = f"for class {text.printable(metrics.classes[metrics.positive_index])}"
    return f"The scores from precision to average precision are {whose}."


def by_class(metrics: Metrics) -> list[Element]:
    return [class_table(metrics), confusion_table(metrics)]


def class_table(
    metrics: Metrics, others: Sequence[str] = ("precision", "specificity", "f1", "auc")
) -> TextTable:
    """Each class's recall, and its `others` scores."""
    per_class, names = metrics.per_class, ["recall", *others]
    heading = ["class", "rows", "accuracy (recall)", *(TITLES[name] for name in names[1:])]
    columns = (map(text.fraction, per_class[name]) for name in names)
    rows = list(
        zip(metrics.classes, map(text.amount, metrics.counts.tolist()), *columns, strict=True)
    )
    return TextTable(heading, rows)


def confusion_table(metrics: Metrics) -> TextTable:
    if len(metrics.classes) <= _WIDEST_CONFUSION:
        pairs = zip(metrics.classes, metrics.confusion.tolist(), strict=True)
        rows = [[label, *map(text.amount, counts)] for label, counts in pairs]
        return TextTable(["true \\ predicted", *metrics.classes], rows)
    wrong = metrics.confusion * ~np.eye(len(metrics.classes), dtype=bool)
    worst = zip(*np.unravel_index(np.argsort(-wrong, axis=None)[:10], wrong.shape), strict=True)
    rows = [
        [metrics.classes[true], metrics.classes[said], text.amount(wrong[true, said].item())]
        for true, said in worst
        if wrong[true, said]
    ]
    return TextTable(["true", "predicted", "rows"], rows, "These are the commonest mistakes.")


def comparison(parts: dict[str, Metrics]) -> TextTable:
    """The parts' scores side by side. A last part that was held out has intervals too."""
    part, last = list(parts.items())[-1]
    heading, titles = (
        ["", *(PARTS[part] for part in parts)],
        TITLES if part == "train" else SCORE_TITLES,
    )
    rows = [["rows", *(text.amount(metrics.rows) for metrics in parts.values())]]
    rows += [
        [title, *(text.fraction(getattr(metrics, name)) for metrics in parts.values())]
        for name, title in titles.items()
    ]
    if part == "train" or not last.intervals:
        return TextTable(heading, rows)
    ends = ["", *(interval_text(last, name) for name in titles)]
    return TextTable(
        [*heading, "its 95% interval"], [[*a, b] for a, b in zip(rows, ends, strict=True)]
    )
