"""The statistics of a whole fit: its deviances, information criteria and R2.

A new one is a field here, with its value in `fit_statistics` and its words in `_lines`. `Summary`
inherits it, and the command line's JSON gives it.
"""

import math
from dataclasses import dataclass

from logitlab.dataset.preparation import Sample
from logitlab.model.evidence import Evidence, Test

_LEAST_TRIALS = 5  # With so many for each row on average, the deviance is about chi-squared.
_OVERDISPERSED = 0.01  # the p-value of the deviance


@dataclass(frozen=True, kw_only=True)
class FitStatistics:
    """With trials they are those of the grouped rows, as in R. What cannot be known is NaN."""

    log_likelihood: float = math.nan
    deviance: float = math.nan
    null_deviance: float = math.nan
    residual_freedom: float = math.nan
    aic: float = math.nan
    bic: float = math.nan
    r2: float = math.nan  # McFadden's

    def _lines(self) -> str:
        if math.isnan(self.aic):
            return ""
        return (
            f"Log-likelihood {self.log_likelihood:.7g}, deviance {self.deviance:.7g} "
            f"on {self.residual_freedom:,.12g} df (null {self.null_deviance:.7g})\n"
            f"AIC {self.aic:.7g}, BIC {self.bic:.7g}, McFadden's R2 {self.r2:.4f}"
        )


def fit_statistics(evidence: Evidence, sample: Sample) -> FitStatistics:
    saturated, constant, rows = sample.binomial or (0, 0, sample.totals.sum())
    fitted, null = evidence.log_likelihood, evidence.null_log_likelihood
    rows, log_likelihood = round(float(rows), 6), fitted + constant + 0.0
    return FitStatistics(
        log_likelihood=log_likelihood,
        deviance=max(0.0, 2 * (saturated - fitted)),
        null_deviance=2 * (saturated - null),
        residual_freedom=rows * (len(sample.totals) - 1) - evidence.parameters,
        aic=2 * (evidence.parameters - log_likelihood),
        bic=math.log(max(rows, 1)) * evidence.parameters - 2 * log_likelihood,
        r2=1 - fitted / null,
    )


def overdispersion(found: FitStatistics, sample: Sample) -> list[str]:
    if math.isnan(found.aic) or not sample.binomial or found.residual_freedom < 1:
        return []
    freedom = int(found.residual_freedom)
    has_few_trials = sample.totals.sum() < _LEAST_TRIALS * sample.binomial[2]
    if has_few_trials or Test("", found.deviance, freedom).p > _OVERDISPERSED:
        return []
    return [
        f"The deviance is {found.deviance / freedom:.2g} times its degrees of freedom: the rows "
        "vary more than binomial counts do. Robust errors allow for that."
    ]
