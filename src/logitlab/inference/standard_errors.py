"""Which kind of standard error is asked for, and whether the fit can give it."""

import math
from typing import Any

import numpy as np

from logitlab.arrays import Floats
from logitlab.errors import InputError
from logitlab.inference import clusters, estimates
from logitlab.inference.estimates import Estimates
from logitlab.inference.results import Inference, obstacle, working
from logitlab.model.evidence import FTest, Hypothesis, Test
from logitlab.options import checks


class StandardErrors:
    """The chosen covariance. `obstacle` says why there is none, and `remark` describes it."""

    def __init__(
        self,
        inference: Inference,
        level: float = 0.95,
        covariance: str | None = None,
        cluster: Any = None,
        weight_kind: str | None = None,
        strata: Any = None,
    ) -> None:
        checks.choice(covariance, "covariance", (None, "model", "robust"))
        checks.choice(weight_kind, "weight_kind", (None, "count", "sampling"))
        if not isinstance(level, float) or not 0 < level < 1:
            raise InputError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
        self.level, self.weight_kind = level, weight_kind or inference.record.sample.weight_kind
        self.inference, self.evidence = inference, inference.evidence
        self.obstacle = self._obstacle(inference)
        self._options = level, covariance, cluster, weight_kind, strata
        is_clustered = cluster is not None or strata is not None
        self.is_asked_for, self.freedom = covariance is not None or is_clustered, math.inf
        self.sandwich: Floats | None = None  # None stands for the model's own covariance.
        self.remark = self.obstacle or ""
        if inference.record.smoothing and not self.obstacle:
            if covariance == "robust" or is_clustered:
                raise InputError("A model with curves has no robust or clustered errors.")
            self.remark = "Errors are posterior standard deviations, at the learned penalties."
            return
        if self.obstacle or not (self.evidence and self.weight_kind):
            return
        if covariance == "model" and (self.weight_kind == "sampling" or is_clustered):
            raise InputError(
                "Clusters, sampling weights and bare proportions need covariance='robust'."
            )
        if is_clustered:
            analysis, sample = inference.analysis_for("Clustering"), inference.record.sample
            is_survey = self.weight_kind == "sampling" and not sample.grouped
            with working():
                found = clusters.covariance(analysis, cluster, strata, is_survey)
            self.sandwich, self.remark, self.freedom = found
        elif self.weight_kind == "sampling" or covariance == "robust":
            if (inference.record.sample.rows or math.inf) <= (rank := self.evidence.rank):
                self.sandwich = np.full((rank, rank), np.nan)
                self.remark = "Robust errors need more rows than coefficients."
            else:
                self.sandwich = inference.sandwich(self.weight_kind)
                self.remark = "Standard errors are robust (HC0)."

    def like(self, other: Inference) -> StandardErrors:
        """The same kind, for another fit of the same rows."""
        return StandardErrors(other, *self._options)

    @property
    def critical_value(self) -> float:
        return estimates.critical_value(self.level, self.freedom)

    def wald(self, coef: Floats, se: Floats) -> Estimates:
        return estimates.wald(coef, se, self.level, self.freedom)

    def wald_test(self, hypothesis: Hypothesis) -> Test | FTest:
        assert self.evidence is not None
        assert self.sandwich is not None
        test = estimates.wald_test(hypothesis, self.evidence, self.sandwich, self.least_share)
        if self.freedom == math.inf:
            return test
        return FTest(
            test.name, test.statistic / max(1, test.freedom), test.freedom, int(self.freedom)
        )

    def _obstacle(self, inference: Inference) -> str | None:
        if reason := obstacle(inference.record):
            return reason
        if self.weight_kind is None and not inference.record.smoothing:
            return (
                "Standard errors depend on what the weights mean. Set weight_kind to 'count' for "
                "repeated rows, or to 'sampling'."
            )
        if self.evidence is None and inference.analysis:
            return "The separation could not be worked out in full, so there are no p-values."
        if self.evidence is None:
            return "This model holds no standard errors. For those, give the data of the fit too."
        return None

    @property
    def least_share(self) -> float:
        """A robust error below this share of the model's own is no more than rounding.

        That happens to a term that its own clusters or rows fit exactly, leaving no residuals.
        """
        if self.sandwich is None:
            return 0.0
        typical = float(np.sqrt(self.sandwich.trace() / max(1, len(self.sandwich))))
        return 0.1 if self.weight_kind == "count" else 0.01 * typical

    def of(self, changes: Floats, noise: Floats | float = 0.0) -> Floats:
        """The errors of quantities, given how each `changes` along the evidence's directions."""
        if self.obstacle or self.evidence is None:
            return np.full(changes.shape[1:], np.nan)
        se = estimates.errors(changes, self.evidence.rank, self.sandwich, noise)
        if self.sandwich is not None:
            usual = estimates.errors(changes, self.evidence.rank, None, noise)
            exact = se < self.least_share * usual
            if exact.any():
                se[exact] = np.nan
                self.remark += " Terms that their rows or clusters fit exactly have none."
        return se
