"""What inference keeps of the training rows: sums, never the rows themselves."""

from typing import NamedTuple

from logitlab.arrays import Floats
from logitlab.dataset.base_rates import Correction
from logitlab.model.predictor import Predictor


class Test(NamedTuple):
    """A chi-squared test."""

    name: str
    statistic: float
    freedom: int

    @property
    def p(self) -> float:
        from scipy.special import chdtrc

        return float(chdtrc(self.freedom, self.statistic))

    def __repr__(self) -> str:
        statistic = f"chi-squared {self.statistic:.6g} on {self.freedom} df"
        return f"{self.name!r}: {statistic}: p = {self.p:.3g}"


class Evidence(NamedTuple):
    """The estimates and their covariance, from which standard errors and tests follow.

    Coefficients have the shape (outputs, terms + 1): those of `Record.coef`, then the intercept.

    The first `rank` directions are a square root of the covariance: summing their outer products
    gives it. The rows say nothing about the other directions. The next `aliases` of them change no
    row's margin, and the rest are those of a separation.
    """

    coef: Floats
    infinite: Floats  # the sign of each coefficient that separates, and otherwise 0
    directions: Floats  # (directions, outputs, terms + 1)
    predictor: Predictor  # the same directions, as its outputs
    rank: int
    aliases: int
    log_likelihood: float
    null_log_likelihood: float
    counted: Floats | None = None  # the sandwich in the first directions, for count weights or none
    sampled: Floats | None = None  # and for sampling weights
    tests: list[Test] | None = None  # likelihood-ratio tests of the categories
    profile: Floats | None = None  # Firth's 95% limits and p-values, stacked

    @property
    def parameters(self) -> int:
        return len(self.directions) - self.aliases

    def corrected(self, correction: Correction | None) -> "Evidence":
        coef = self.coef.copy()
        coef[:, -1] += correction.shift if correction else 0.0
        return self._replace(coef=coef)
