"""Rows with their margins and labels, which are ready to be scored."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.losses.link import Link
from logitlab.metrics import ranking
from logitlab.metrics.scores import Scores, score
from logitlab.metrics.tally import Tally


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
        log_probabilities, predicted = (
            link.log_probabilities(self.margins),
            link.decide(self.margins),
        )
        codes = self.codes.astype(np.intp, copy=False)
        return score(log_probabilities, predicted, codes, self.weights, classes, link.positive)

    def curve(self, positive: int) -> tuple[Floats, Floats, Floats]:
        """As `ranking.curve`, for two classes."""
        return ranking.curve(self.margins[0], self.codes == positive, self.weights)

    def tally(self, link: Link) -> Tally:
        """Sums that stand in for the rows, where those are too many to keep."""
        if link.positive is None:
            return Tally.of_many(link.log_probabilities(self.margins), self.codes, self.weights)
        return Tally.of_two(
            self.margins[0], self.codes, self.weights, link.positive, link.threshold
        )


Scorable: TypeAlias = Labelled | Tally


def joined(parts: list[Any]) -> Scorable:
    """Several sets of rows, or several tallies, as one."""
    if isinstance(parts[0], Tally):
        return sum(parts[1:], parts[0])
    weights = None if parts[0].weights is None else np.concatenate([one.weights for one in parts])
    codes = np.concatenate([one.codes for one in parts])
    return Labelled(np.hstack([one.margins for one in parts]), codes, weights)
