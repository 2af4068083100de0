"""What a `Model` holds, and how its methods come by rows."""

from collections.abc import Mapping, Sequence
from typing import Any

from logitlab.api.readings import Reading
from logitlab.dataset.rows import Rows
from logitlab.dataset.target import Roles
from logitlab.inference.results import Inference
from logitlab.metrics import Scores
from logitlab.metrics.labelled import Scorable
from logitlab.model import prediction
from logitlab.model.prediction import KeptRows

Parts = Mapping[str, Scores | Scorable]


class ModelState:
    def __init__(
        self,
        inference: Inference,
        parts: Parts,
        rows: KeptRows | None = None,
        reading: Reading | None = None,
    ) -> None:
        """`parts` holds each split's scores, or the rows to work them out from."""
        self._inference, self._record = inference, inference.record
        self._parts, self._kept = parts, rows  # The rows are never saved or pickled.
        self._reading = reading or Reading(inference)

    def _reading_of(self, data: Any) -> Reading:
        if data is None:
            return self._reading
        offset = 0.0 if self._record.offset else None  # No effect depends on it.
        return self._reading.with_rows(
            prediction.rows_to_average(self._record, data, Roles(None, offset=offset))
        )

    def _rows_of(
        self, data: Any, target: Any = None, classes: Sequence[Any] | None = None
    ) -> Rows | None:
        """The labelled rows of `data` or, without it, those of the fit if they are remembered."""
        if data is None:
            return self._kept and self._kept.unchanged(self._record)
        offset = 0.0 if self._record.offset is True else None  # A picture needs no offset.
        roles = Roles(target, offset=offset, classes=classes)
        return prediction.rows_for(self._record, data, roles)
