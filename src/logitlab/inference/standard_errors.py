"""Which kind of standard error is asked for, and whether the fit can give it."""

import math
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Floats
from logitlab.errors import InputError, counted
from logitlab.inference import estimates
from logitlab.inference.results import Inquiry, obstacle
from logitlab.model.record import Record
from logitlab.options import checks


class Errors(NamedTuple):
    """The kind of standard error that is asked for."""

    level: float = 0.95
    covariance: str | None = None
    cluster: Any = None
    weight_kind: str | None = None

    def kind(self, record: Record) -> str | None:
        checks.choice(self.covariance, "covariance", (None, "model", "robust"))
        checks.choice(self.weight_kind, "weight_kind", (None, "count", "sampling"))
        if not isinstance(self.level, float) or not 0 < self.level < 1:
            raise InputError(f"level must be between 0 and 1, such as 0.95, not {self.level!r}.")
        return self.weight_kind or record.sample.weight_kind

    def obstacle(self, inquiry: Inquiry) -> str | None:
        kind = self.kind(inquiry.record)
        if reason := obstacle(inquiry.record):
            return reason
        if kind is None:
            return (
                "Standard errors depend on what the weights mean. Set weight_kind to 'count' for "
                "repeated rows, or to 'sampling'."
            )
        if inquiry.evidence is None:
            if inquiry.has_rows:
                return "The separation could not be worked out in full, so there are no p-values."
            return "This file holds no standard errors. For those, give the data of the fit too."
        return None

    def sandwich(self, inquiry: Inquiry) -> tuple[Floats | None, str]:
        """None for the model's own covariance; and words for it."""
        kind = self.kind(inquiry.record)
        if self.covariance == "model" and (kind == "sampling" or self.cluster is not None):
            raise InputError(
                "Clusters, sampling weights and bare proportions need covariance='robust'."
            )
        if self.cluster is not None:
            sandwich, count = inquiry.clustered(self.cluster)
            few = " With so few, they tend to be too small." * (count < 30)
            return sandwich, f"Standard errors are robust to {counted(count, 'cluster')}.{few}"
        if kind == "sampling" or self.covariance == "robust":
            rank = inquiry.evidence.rank if inquiry.evidence else 0
            if (inquiry.record.sample.rows or math.inf) <= rank:
                return np.full(
                    (rank, rank), np.nan
                ), "Robust errors need more rows than coefficients."
            return inquiry.sandwich(kind or "count"), "Standard errors are robust (HC0)."
        return None, ""

    def least_share(self, record: Record, sandwich: Floats) -> float:
        """Of the model's own error, below which a robust one is no more than rounding.

        A term that its own clusters or rows fit exactly leaves no residuals to measure.
        """
        if self.kind(record) == "count":
            return 0.1
        return 0.01 * float(np.sqrt(sandwich.trace() / max(1, len(sandwich))))

    def of(
        self,
        inquiry: Inquiry,
        changes: Floats,
        sandwich: Floats | None,
        how: str,
        noise: Floats | float = 0.0,
    ) -> tuple[Floats, str]:
        """The errors of quantities with these `changes`, and the words `how` brought up to date."""
        rank = inquiry.evidence.rank if inquiry.evidence else 0
        se = estimates.errors(changes, rank, sandwich, noise)
        if sandwich is None:
            return se, how
        least = self.least_share(inquiry.record, sandwich)
        exact = se < least * estimates.errors(changes, rank, None, noise)
        withheld = " Terms that their rows or clusters fit exactly have none." * bool(exact.any())
        return np.where(exact, np.nan, se), how + withheld
