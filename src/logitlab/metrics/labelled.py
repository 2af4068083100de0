"""Rows with their margins and labels, which are ready to be scored."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from logitlab import threads
from logitlab.arrays import Floats, Indices
from logitlab.losses.link import Link
from logitlab.metrics import ranking
from logitlab.metrics.scores import Scores, assembled, calibration_of, log_odds_of, ranked
from logitlab.metrics.tally import Tally

_THREADED_MARGINS = 50_000


@dataclass
class Labelled:
    margins: Floats  # (outputs, rows)
    codes: Indices
    weights: Floats | None = None

    def take(self, rows: Indices) -> "Labelled":
        weights = None if self.weights is None else self.weights[rows]
        return Labelled(self.margins[:, rows], self.codes[rows], weights)

    def losses(self, link: Link) -> Floats:
        return -link.log_probabilities(self.margins)[self.codes, np.arange(len(self.codes))]

    def scores(self, link: Link, classes: list[Any]) -> Scores:
        log_p, predicted = link.log_probabilities(self.margins), link.decide(self.margins)
        actual, weights, count = self.codes.astype(np.intp, copy=False), self.weights, len(classes)

        def one_class(code: int) -> tuple[Any, ...]:
            is_class = actual == code
            curve = ranking.curve(log_odds_of(log_p[code]), is_class, weights)
            squared_error = np.average(np.square(np.exp(log_p[code]) - is_class), weights=weights)
            return float(squared_error), ranked(*curve, count)

        with threads.parallel(log_p.size > _THREADED_MARGINS):
            errors, by_class = zip(*threads.ordered_map(one_class, range(count)), strict=True)
        if (positive := link.positive) is None:
            brier, claimed, happened = sum(errors), log_p.max(axis=0), predicted == actual
        else:
            brier, claimed, happened = errors[positive], log_p[positive], actual == positive
        log_loss = -float(np.average(log_p[actual, np.arange(len(actual))], weights=weights))
        confusion = np.bincount(actual * count + predicted, weights, count**2).reshape(count, -1)
        calibration = calibration_of(np.exp(claimed), happened, weights)
        return assembled(classes, positive, confusion, (log_loss, brier), by_class, calibration)

    def curve(self, positive: int) -> tuple[Floats, Floats, Floats]:
        """As `ranking.curve`, for two classes."""
        return ranking.curve(self.margins[0], self.codes == positive, self.weights)

    def tally(self, link: Link) -> Tally:
        """Sums that stand in for the rows, where those are too many to keep."""
        if link.positive is None:
            return Tally.of_many(link.log_probabilities(self.margins), self.codes, self.weights)
        return Tally.of_two(self.margins[0], self.codes, self.weights, link)


Scorable: TypeAlias = Labelled | Tally


def joined(parts: list[Any]) -> Scorable:
    """Several sets of rows, or several tallies, as one."""
    if isinstance(parts[0], Tally):
        return sum(parts[1:], parts[0])
    weights = None if parts[0].weights is None else np.concatenate([one.weights for one in parts])
    codes = np.concatenate([one.codes for one in parts])
    return Labelled(np.hstack([one.margins for one in parts]), codes, weights)
