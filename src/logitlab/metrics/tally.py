"""Scores from sums that add up across parts of the data, however many rows there are.

Counts and losses are exact. Whatever depends on the order of the rows comes from histograms.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from logitlab.arrays import Array, Floats, Indices, slices
from logitlab.losses.link import Link
from logitlab.metrics.calibration import in_bins
from logitlab.metrics.scores import (
    Scores,
    assembled,
    log_odds_of,
    ranked,
    row_losses,
)

_BINNED_RANGE = 5.0  # asinh of the largest log-odds that has a bin of its own
_SUMS = "confusion", "losses", "weight_sums", "histograms"
_BLOCK = 12_000  # rows whose temporaries stay in the cache


def _bins(classes: int) -> int:
    return 1 << 15 if classes == 2 else max(256, 2 * (65_536 // classes))


def _histogram(log_odds: Floats, hits: Any, weights: Floats | None, bins: int) -> Array:
    """Shape (2, bins): the rows that miss, and those that hit."""
    places = np.empty(len(log_odds), np.intp)
    for rows in slices(len(places), _BLOCK):
        scaled = np.arcsinh(log_odds[rows]) * (bins / 2 / _BINNED_RANGE) + bins / 2
        places[rows] = scaled.clip(0, bins - 1) + bins * hits[rows]
    return np.bincount(places, weights, 2 * bins).reshape(2, bins) * 1.0


def _moments(losses: Floats, weights: Floats) -> Floats:
    return np.array([losses @ weights, np.square(losses) @ weights])


def _weight_sums(codes: Indices, weights: Floats | None) -> Floats:
    return np.array(
        [len(codes), 0.0] if weights is None else [weights @ weights, (weights % 1).sum()]
    )


@dataclass(frozen=True)
class Tally:
    confusion: Array
    losses: Floats  # the sums of the log losses and the squared errors, and then of their squares
    weight_sums: Floats  # of their squares, and of their fractional parts
    histograms: Floats  # of the positive's log-odds; or of each class's, then the predicted one's
    threshold: float = 0.5  # at which two classes' `confusion` was counted

    @classmethod
    def of_two(cls, margins: Floats, codes: Indices, weights: Floats | None, link: Link) -> Tally:
        """`margins` are the positive class's log-odds."""
        _, positive, threshold = link
        hits = codes == positive
        sums = np.zeros((2, 2))
        for rows in slices(len(codes), _BLOCK):
            against = margins[rows] * (1 - 2.0 * hits[rows])
            small = np.exp(-np.abs(against))
            losses = np.log1p(small) + np.maximum(against, 0)
            errors = np.square(np.maximum(against > 0, small) / (1 + small))
            sizes = np.ones(len(small)) if weights is None else weights[rows]
            sums += _moments(np.array([losses, errors]), sizes)
        called = margins >= np.log(threshold / (1 - threshold))
        confusion = np.bincount(2 * hits.view(np.uint8) + called, weights, 4).reshape(2, 2) * 1.0
        histogram = _histogram(margins, hits, weights, _bins(2))
        confusion = confusion if positive else confusion[::-1, ::-1]
        return cls(confusion, sums, _weight_sums(codes, weights), histogram[None], threshold)

    @classmethod
    def of_many(cls, log_probabilities: Floats, codes: Indices, weights: Floats | None) -> Tally:
        count, rows = len(log_probabilities), np.arange(len(codes))
        log_odds, predicted = log_odds_of(log_probabilities), log_probabilities.argmax(axis=0)
        sizes = np.ones(len(codes)) if weights is None else weights
        hits = codes == np.arange(count)[:, None]
        pairs = [*zip(log_odds, hits, strict=True), (log_odds[predicted, rows], predicted == codes)]
        return cls(
            np.bincount(codes * count + predicted, sizes, count**2).reshape(count, count) * 1.0,
            _moments(row_losses(log_probabilities, codes, None), sizes),
            _weight_sums(codes, weights),
            np.array([_histogram(*pair, weights, _bins(count)) for pair in pairs]),
        )

    def __add__(self, other: Tally) -> Tally:
        sums = (getattr(self, name) + getattr(other, name) for name in _SUMS)
        return replace(self, **dict(zip(_SUMS, sums, strict=True)))

    @property
    def rows(self) -> float:
        return float(self.confusion.sum())

    def _log_odds(self) -> Floats:
        bins = self.histograms.shape[2]
        return np.sinh((np.arange(bins) + 0.5 - bins / 2) * (2 * _BINNED_RANGE / bins))

    def curve(self, positive: int) -> tuple[Floats, Floats, Floats]:
        """As `ranking.curve`, for two classes."""
        used = self.histograms[0].any(axis=0)
        false, true = self.histograms[0][:, used][:, ::-1].cumsum(axis=1)
        return self._log_odds()[used][::-1], true, false

    @property
    def auc_error(self) -> float:
        """The most by which bins move any AUC: half the share of pairs that are in one bin."""
        misses, hits = self.histograms[: len(self.confusion)].swapaxes(0, 1)
        pairs = np.maximum(misses.sum(axis=1) * hits.sum(axis=1), 1e-300)
        return float((np.vecdot(misses, hits) / pairs).max() / 2)

    def scores(
        self, link: Link, classes: list[Any], weight_kind: str | None = None, in_full: bool = True
    ) -> Scores:
        confusion, histograms, positive = self.confusion, self.histograms, link.positive
        by_class = list(histograms[:-1])
        if positive is not None:
            by_class = [histograms[0, ::-1, ::-1], histograms[0]][:: 1 if positive else -1]
            if link.threshold != self.threshold:
                above = self._log_odds() >= np.log(link.threshold / (1 - link.threshold))
                confusion = histograms[0] @ np.column_stack([~above, above])
                confusion = confusion if positive else confusion[::-1, ::-1]
        log_odds, (squares, fractions) = self._log_odds(), self.weight_sums.tolist()
        rows = self.rows if weight_kind == "count" and not fractions else self.rows**2 / squares

        def curve(histogram: Floats) -> tuple[Floats, Floats, Floats]:
            used = histogram.any(axis=0)
            true, false = histogram[::-1, used][:, ::-1].cumsum(axis=1)
            return log_odds[used][::-1], true, false

        areas = [
            ranked(
                *curve(one), len(classes), in_full and positive in (None, code), rows / self.rows
            )
            for code, one in enumerate(by_class)
        ]
        calibration = in_bins(*curve(histograms[-1]), rows)
        return assembled(
            classes, positive, confusion, self.losses / self.rows, areas, calibration, rows
        )
