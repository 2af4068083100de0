"""The statistics that follow from a fit's likelihood: deviances, information criteria and R2."""

import math
from typing import NamedTuple

from logitlab.dataset.preparation import Sample
from logitlab.model.evidence import Test

_LEAST_TRIALS = 5  # for each row on average, from which the deviance is about chi-squared
_OVERDISPERSED = 0.01  # the p-value of the deviance


class Likelihood(NamedTuple):
    log_likelihood: float
    null_log_likelihood: float
    parameters: int
    sample: Sample

    def statistics(self) -> dict[str, float]:
        """With trials they are those of the grouped rows, as in R."""
        saturated, constant, rows = self.sample.binomial or (0, 0, self.sample.totals.sum())
        rows, own = round(float(rows), 6), self.log_likelihood + constant
        return {
            "log_likelihood": own + 0.0,
            "deviance": max(0.0, 2 * (saturated - self.log_likelihood)),
            "null_deviance": 2 * (saturated - self.null_log_likelihood),
            "residual_freedom": rows * (len(self.sample.totals) - 1) - self.parameters,
            "aic": 2 * (self.parameters - own),
            "bic": math.log(max(rows, 1)) * self.parameters - 2 * own,
            "r2": 1 - self.log_likelihood / self.null_log_likelihood,
        }

    def overdispersion(self) -> list[str]:
        found = self.statistics()
        deviance, freedom = found["deviance"], int(found["residual_freedom"])
        grouped = (
            self.sample.binomial
            and self.sample.totals.sum() >= _LEAST_TRIALS * self.sample.binomial[2]
        )
        if not grouped or freedom <= 0 or Test("", deviance, freedom).p > _OVERDISPERSED:
            return []
        return [
            f"The deviance is {deviance / freedom:.2g} times its degrees of freedom: the rows vary "
            "more than binomial counts do. Robust errors allow for that."
        ]
