"""From the options of `explain` to its table, for data in memory or in large files."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from logitlab.errors import InputError
from logitlab.inference.contributions import Contributions, Reasons
from logitlab.model.prediction import NewRows
from logitlab.model.record import Record
from logitlab.options import checks
from logitlab.report import explanation
from logitlab.report.explanation import Explanation
from logitlab.report.result_table import ResultTable
from logitlab.table import labels


class Explainer:
    def __init__(self, record: Record, top: int | None, toward: Any) -> None:
        if top is None and toward is not None:
            raise InputError("toward chooses among the reasons, so give top too.")
        if not len(record.components):
            raise InputError("This model has no columns, so it has no reasons.")
        self._record, self._top = record, top
        if top is not None:
            self._top = min(checks.whole_number(top, "top", 1), len(record.components))
        self._toward = None if toward is None else labels.find(toward, record.classes, "toward")
        coef = record.coef if top is None else record.link.against_the_mean(record.coef)
        self._contributions = Contributions(record, coef)

    def table(self, parts: Iterable[NewRows]) -> ResultTable:
        record, contributions = self._record, self._contributions
        if self._top is not None:
            first, *others = (contributions.largest(one, self._top, self._toward) for one in parts)
            joined = Reasons.joined([first, *others], record.components.inputs) if others else first
            return Explanation(record, joined)
        found, offsets = zip(
            *((contributions.of_rows(one), one.offset) for one in parts), strict=True
        )
        offset = None if offsets[0] is None else np.hstack(offsets)
        whole = found[0] if len(found) == 1 else np.concatenate(found, axis=1)
        return explanation.of_all_parts(record, contributions.base, whole, offset)

    def of_one_row(self, new: NewRows) -> tuple[Explanation, float, float, float]:
        """Its reasons, the log-odds that they start from and lead to, and its probability."""
        link, margins = self._record.link, new.margins(quietly=True)
        reasons = self._contributions.largest(new, self._top or 1, None)
        code = int(reasons.classes[0])
        both = link.against_the_mean(np.column_stack([self._contributions.base, margins]))
        base, total = both[code if link.positive is None else 0].tolist()
        return Explanation(self._record, reasons), base, total, link.probabilities(margins)[code, 0]
