"""What inference keeps of the training rows: sums, never the rows themselves."""

from typing import NamedTuple

from logitlab.arrays import Floats, Indices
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


class FTest(NamedTuple):
    """Wald's test on a survey design's degrees of freedom."""

    name: str
    statistic: float
    freedom: int
    denominator: int

    @property
    def p(self) -> float:
        from scipy.special import fdtrc

        return float(fdtrc(self.freedom, self.denominator, self.statistic))


class Hypothesis(NamedTuple):
    """That restrictions @ coef[terms] is 0 in every class. None says so of each coefficient."""

    name: str
    terms: Indices
    restrictions: Floats | None = None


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
    profile: Floats | None = None  # 95% limits and p-values, stacked: Firth's, or of a separation
    linearity: list[Hypothesis] | None = None  # of each number that has a curve

    @property
    def parameters(self) -> int:
        return len(self.directions) - self.aliases

    def corrected(self, correction: Correction | None) -> Evidence:
        coef = self.coef.copy()
        coef[:, -1] += correction.shift if correction else 0.0
        return self._replace(coef=coef)
