"""`MetricsByGroup`: a mapping from each group to its scores, which prints as one table."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from logitlab.errors import listing
from logitlab.metrics.calibration import mean_probability
from logitlab.report import text
from logitlab.report.metrics import Metrics
from logitlab.report.result_table import ResultTable
from logitlab.table.fields import RARE_ROWS

_OF_MANY_CLASSES = "rows", "accuracy", "balanced_accuracy", "log_loss", "auc"
_OF_TWO_CLASSES = "recall", "specificity", "precision", "accuracy", "log_loss", "ks", "auc"
_MEANINGS = "predicted is the mean probability, and selected the share that is called positive."


class MetricsByGroup(Mapping[Any, Metrics]):
    def __init__(self, groups: dict[Any, Metrics], by: str, notes: Sequence[str]) -> None:
        self._groups, self._by, self.notes = groups, by, notes

    def __getitem__(self, group: Any) -> Metrics:
        if group not in self._groups:
            raise KeyError(f"There is no group {group!r}. There are {listing(self._groups)}.")
        return self._groups[group]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._groups)

    def __len__(self) -> int:
        return len(self._groups)

    @property
    def table(self) -> ResultTable:
        """One row for each group."""
        rows = list(map(_row, self.values()))
        columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        is_rare, notes = columns["rows"] < RARE_ROWS, list(map(text.printable, self.notes))
        notes[:0] = [_MEANINGS] * ("selected" in columns)
        notes += [f"Groups with under {RARE_ROWS} rows are not printed."] * bool(is_rare.any())
        groups = {"group": np.fromiter(self, object)}
        heading = f"Scores by {text.printable(self._by)}"
        printed = {name: text.rounded(one, 3) for name, one in columns.items() if name != "rows"}
        return ResultTable(groups | columns, heading, "\n".join(notes), is_rare, printed)

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str:
        return self.table._repr_html_()


def _row(metrics: Metrics) -> dict[str, float]:
    auc = dict(zip(("auc_lower", "auc_upper"), metrics.intervals["auc"], strict=True))
    if (positive := metrics.positive_index) is None:
        return {name: getattr(metrics, name) for name in _OF_MANY_CLASSES} | auc
    return (
        {
            "rows": metrics.rows,
            "event_rate": metrics.counts[positive] / metrics.rows,
            "predicted": mean_probability(metrics.calibration),
            "selected": metrics.confusion[:, positive].sum() / metrics.rows,
        }
        | {name: getattr(metrics, name) for name in _OF_TWO_CLASSES}
        | auc
    )
