"""Rows with their margins and labels, which are ready to be scored."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from logitlab import threads
from logitlab.arrays import Floats, Indices
from logitlab.losses.link import Link
from logitlab.metrics import intervals, ranking
from logitlab.metrics.calibration import in_bins
from logitlab.metrics.scores import (
    Scores,
    assembled,
    log_odds_of,
    ranked,
    row_losses,
)
from logitlab.metrics.tally import Tally

_THREADED_MARGINS = 50_000


@dataclass
class Labelled:
    margins: Floats  # (outputs, rows)
    codes: Indices
    weights: Floats | None = None

    def take(self, rows: Indices) -> Labelled:
        weights = None if self.weights is None else self.weights[rows]
        return Labelled(self.margins[:, rows], self.codes[rows], weights)

    def losses(self, link: Link) -> Floats:
        return -link.log_probabilities(self.margins)[self.codes, np.arange(len(self.codes))]

    def scores(
        self, link: Link, classes: list[Any], weight_kind: str | None = None, in_full: bool = True
    ) -> Scores:
        """Unless `in_full`, there is no calibration, which tuning has no use for."""
        log_p, predicted = link.log_probabilities(self.margins), link.decide(self.margins)
        actual, weights, count = self.codes.astype(np.intp, copy=False), self.weights, len(classes)
        positive, rows, worth = link.positive, float(len(actual)), 1.0
        if weights is not None:
            worth = (rows := intervals.effective_rows(weights, weight_kind)) / weights.sum()

        def one_class(code: int) -> tuple[tuple[Any, ...], Floats | None]:
            curve = ranking.curve(log_odds_of(log_p[code]), actual == code, weights)
            bins = in_bins(*curve, rows) if in_full and code == positive else None
            return ranked(*curve, count, in_full and positive in (None, code), worth), bins

        with threads.parallel(log_p.size > _THREADED_MARGINS):
            by_class, bins = zip(*threads.ordered_map(one_class, range(count)), strict=True)
        calibration = None if positive is None else bins[positive]
        if positive is None and in_full:  # It is then of the predicted class's probability.
            confidence = log_odds_of(log_p.max(axis=0))
            calibration = in_bins(*ranking.curve(confidence, predicted == actual, weights), rows)
        losses = row_losses(log_p, actual, positive)
        moments = np.array([np.average(one, 1, weights) for one in (losses, losses**2)])
        confusion = np.bincount(actual * count + predicted, weights, count**2).reshape(count, -1)
        return assembled(classes, positive, confusion, moments, by_class, calibration, rows)

    def curve(self, positive: int) -> tuple[Floats, Floats, Floats]:
        """As `ranking.curve`, for two classes."""
        return ranking.curve(self.margins[0], self.codes == positive, self.weights)

    def tally(self, link: Link) -> Tally:
        """Sums that stand in for the rows, where those are too many to keep."""
        if link.positive is None:
            return Tally.of_many(link.log_probabilities(self.margins), self.codes, self.weights)
        return Tally.of_two(self.margins[0], self.codes, self.weights, link)


type Scorable = Labelled | Tally


def joined(parts: list[Any]) -> Scorable:
    """Several sets of rows, or several tallies, as one."""
    if isinstance(parts[0], Tally):
        return sum(parts[1:], parts[0])
    weights = None if parts[0].weights is None else np.concatenate([one.weights for one in parts])
    codes = np.concatenate([one.codes for one in parts])
    return Labelled(np.hstack([one.margins for one in parts]), codes, weights)
