"""Each row's residuals and influence, and tests of the fit as a whole, as R's glm defines them."""

import math
from typing import NamedTuple

import numpy as np

from logitlab.arrays import Floats, Indices, as_dense, slices, sums_by
from logitlab.dataset.examples import Examples
from logitlab.model.evidence import Evidence, Test
from logitlab.model.record import Record
from logitlab.table.schema import Encoded

_TILE_CELLS = 1_000_000
_DECILES = np.arange(1, 10) / 10
_LEAST_REPEATS = 5  # outcomes for each distinct row, from which Pearson's statistic is chi-squared


class Cases(NamedTuple):
    """The rows that were fitted. A row of successes out of trials is one case."""

    positions: Indices  # in the data as it was given
    encoded: Encoded
    counts: Floats  # (classes, cases)
    probabilities: Floats

    @classmethod
    def of(cls, record: Record, examples: Examples) -> Cases:
        used, rows = np.flatnonzero(examples.weights), examples.rows
        units = used if rows.units is None else rows.units[used]
        _, first, which = np.unique(units, return_index=True, return_inverse=True)
        counts, own = np.zeros((len(record.classes), len(first))), used[first]
        np.add.at(counts, (examples.codes[used], which), examples.weights[used])
        encoded = examples.encoded.take(own)
        margins = record.predictor.margins(encoded) + (
            0 if rows.offset is None else rows.offset[:, own]
        )
        margins += (record.fitted_intercept - record.intercept)[:, None]
        return cls(rows.table.positions[own], encoded, counts, record.link.probabilities(margins))

    @property
    def sizes(self) -> Floats:
        return self.counts.sum(axis=0)

    @property
    def expected(self) -> Floats:
        return self.probabilities * self.sizes


def residuals(cases: Cases, positive: int | None) -> tuple[Floats, Floats]:
    """Pearson's and the deviance's. With many classes they have no sign."""
    counts, expected = cases.counts, cases.expected + 1e-300
    signs = 1.0 if positive is None else np.sign(counts[positive] - expected[positive])
    return signs * np.sqrt(_pearson(counts, expected)), signs * np.sqrt(_deviance(counts, expected))


def _pearson(counts: Floats, expected: Floats) -> Floats:
    return (np.square(counts - expected) / (expected + 1e-300)).sum(axis=0)


def _deviance(counts: Floats, expected: Floats) -> Floats:
    return np.abs(2 * (counts * np.log((counts + 1e-300) / (expected + 1e-300))).sum(axis=0))


def influence(cases: Cases, evidence: Evidence, positive: int | None) -> tuple[Floats, Floats]:
    """Each case's leverage, and Cook's distance by one Newton step without it."""
    own = slice(None) if positive is None else [positive]
    probabilities, excess = cases.probabilities[own].T, (cases.counts - cases.expected)[own].T
    outputs, sizes, found = probabilities.shape[1], cases.sizes, np.empty((2, len(probabilities)))
    for rows in slices(len(sizes), 1 + _TILE_CELLS // (len(evidence.predictor.bias) + outputs**2)):
        p, changes = probabilities[rows], evidence.predictor.margins(cases.encoded.take(rows))
        changes = changes.reshape(-1, outputs, len(p))[: evidence.rank].transpose(2, 1, 0)
        covariance = changes @ changes.mT  # of each case's margins
        hat = sizes[rows, None, None] * p[..., None] * (np.eye(outputs) - p[:, None]) @ covariance
        pull = np.linalg.solve((1 + 1e-12) * np.eye(outputs) - hat, excess[rows, :, None])
        cook = (pull.mT @ covariance @ pull)[:, 0, 0] / max(1, evidence.rank)
        found[:, rows] = hat.trace(0, 1, 2), cook
    found[1, found[0] > max(1, outputs - 1) - 1e-8] = np.nan  # The case has a term to itself.
    return found[0], found[1]


def hosmer_lemeshow(cases: Cases, positive: int | None) -> Test | None:
    """On deciles of risk. Many classes are ranked by the risk of any but the first."""
    risks = (
        cases.probabilities[1:].sum(axis=0) if positive is None else cases.probabilities[positive]
    )
    order, risks = np.argsort(risks), risks.round(12)
    ends = np.cumsum(cases.sizes[order])
    # Each edge lies between two outcomes, and the group below it ends with the lower one.
    edges = risks[order][
        ends.searchsorted(np.floor(_DECILES * (ends[-1] - 1) + 1e-9), "right").clip(
            0, len(ends) - 1
        )
    ]
    groups = np.unique(edges.searchsorted(risks), return_inverse=True)[1]
    if (freedom := int(groups.max() - 1) * (len(cases.counts) - 1)) < 1:
        return None
    return Test("Hosmer-Lemeshow", float(_pearson(*_pooled(cases, groups)).sum()), freedom)


def _pooled(cases: Cases, groups: Indices) -> list[Floats]:
    return [
        np.array([sums_by(groups, one) for one in table])
        for table in (cases.counts, cases.expected)
    ]


def sum_of_squares(cases: Cases, evidence: Evidence, positive: int) -> float:
    """The z of the unweighted sum of squares (Hosmer and others 1997), or NaN if it has none."""
    p, hits = cases.probabilities[positive], cases.counts[positive]
    curvature = cases.sizes * p * (1 - p)
    excess = hits @ (1 - p) ** 2 + (cases.sizes - hits) @ p**2 - curvature.sum()
    total, factors = curvature @ (1 - 2 * p) ** 2, (curvature * (1 - 2 * p))[None, None]
    explained = np.square(
        evidence.predictor.weighted_sums(cases.encoded, factors)[: evidence.rank]
    ).sum()
    return excess / math.sqrt(total - explained) if total - explained > 1e-9 * total else math.nan


def of_repeats(cases: Cases, parameters: int, has_trials: bool) -> list[Test]:
    """Pearson's and the deviance's tests, where rows have many trials or many rows are alike."""
    groups = np.arange(len(cases.sizes))
    if not has_trials:
        inputs = [
            as_dense(cases.encoded.numbers),
            *(one[:, None] for one in cases.encoded.codes.values()),
        ]
        if len(np.unique(cases.probabilities[0].round(12))) * _LEAST_REPEATS > cases.sizes.sum():
            return []
        groups = np.unique(
            np.hstack([*inputs, cases.probabilities.T.round(9)]), axis=0, return_inverse=True
        )[1].ravel()
    count = int(groups.max()) + 1
    freedom = count * (len(cases.counts) - 1) - parameters
    if freedom < 1 or cases.sizes.sum() < _LEAST_REPEATS * count:
        return []
    pooled = _pooled(cases, groups)
    named = ("Pearson", _pearson), ("deviance", _deviance)
    return [Test(name, float(statistic(*pooled).sum()), freedom) for name, statistic in named]
