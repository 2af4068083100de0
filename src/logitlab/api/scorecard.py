"""`Scorecard`: a model with bins, as whole points that add up to a score.

score = points + double / log(2) x (the log-odds against the positive class - log(odds))
"""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from logitlab import files
from logitlab.arrays import Array, Floats
from logitlab.errors import InputError, listing
from logitlab.export import files as exporting
from logitlab.export import program
from logitlab.model import large_data
from logitlab.model.record import Record
from logitlab.options import checks
from logitlab.report import text
from logitlab.report.result_table import ResultTable
from logitlab.terms.block import Bin

POINTS, ODDS, DOUBLE = 600, 50, 20  # the customary scale
_EMPTY_BIN = 0.5  # rows of each class that are added to a bin which lacks one, as is the custom
_NOTE = (
    "woe is the log of the bin's share of the non-events over its share of the events, and iv is "
    "its column's information value.\notherwise is the points of a new level, or of a blank in a "
    "column that has no bin for one."
)


class Scorecard(ResultTable):
    """`name`, `bin`, `rows`, `event_rate`, `woe`, `iv`, `points` and `otherwise`."""

    _words = 2

    def __init__(
        self, record: Record, points: float = POINTS, odds: float = ODDS, double: float = DOUBLE
    ) -> None:
        if not (checks.is_number(points) and math.isfinite(points)):
            raise InputError(f"points must be a number, not {points!r}.")
        if not (checks.is_positive(odds) and checks.is_positive(double)):
            raise InputError(f"odds and double must be above zero, not {odds!r} and {double!r}.")
        bins, totals, positive = _bins(record), np.asarray(record.bin_totals), record.link.positive
        assert positive is not None
        owners, per_log_odds = record.components.of_term, double / math.log(2)
        terms = np.array(sorted(bins, key=lambda term: (owners[term], term)), np.intp)
        owners, count = owners[terms], len(set(owners[terms]))

        # The intercept is shared evenly, so that the score is a plain sum.
        share = (points - per_log_odds * (record.intercept[0] + math.log(odds))) / count
        given, usual = np.rint(share - per_log_odds * record.coef[0, terms]), round(share)
        otherwise = np.full(len(record.components), usual)
        takes_blanks = np.array([bins[term].takes_blanks for term in terms])
        otherwise[owners[takes_blanks]] = given[takes_blanks]
        self._record = _in_points(record, terms, given - usual, usual * count)

        events, others = totals[positive, terms], totals[1 - positive, terms]
        woe, information = _evidence(events, others, record.sample.totals[[positive, 1 - positive]])
        ratio = record.correction.factors[[positive, 1 - positive]] if record.correction else (1, 1)
        with np.errstate(invalid="ignore"):
            rate = ratio[0] * events / (ratio[0] * events + ratio[1] * others)
        columns = {
            "name": np.array(record.components.names, object)[owners],
            "bin": np.array([bins[term].label for term in terms], object),
            "rows": events + others,
            "event_rate": rate,
            "woe": woe,
            "iv": np.bincount(owners, information)[owners],
            "points": given.astype(np.int64),
            "otherwise": otherwise[owners],
        }
        printed = {name: text.rounded(columns[name], 3) for name in ("event_rate", "woe", "iv")} | {
            "bin": [bins[term].printed for term in terms]
        }
        against = "a success" if record.sample.grouped else text.printable(record.positive)
        heading = (
            f"{points:g} points are odds of {odds:g} to 1 against {against}, and {double:g} more "
            "double those odds"
        )
        super().__init__(columns, heading, _NOTE, printed=printed)

    def score(self, data: Any) -> Array:
        """Each row's total of points."""
        return large_data.applied(self._record, data, None, lambda total: total[0].astype(np.int64))

    def to_sql(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        dialect: str | None = None,
        table: str | None = None,
        keep: Sequence[str] = (),
    ) -> str:
        """A query that gives `score`. The options are those of `Model.export`."""
        whole = program.of_margins(self._record, lambda margins: {"score": margins[0]})
        return files.written(exporting.as_sql(whole, dialect, table, keep), path)


def _bins(record: Record) -> dict[int, Bin]:
    """By term."""
    if record.positive is None:
        raise InputError(f"A scorecard is for two classes, not for {listing(record.classes)}.")
    if record.bin_totals is None:
        raise InputError("A scorecard needs a model with bins. Fit it with bins=True.")
    if record.offset:
        raise InputError("An offset has no bins, so a model with one has no scorecard.")
    found, others = dict[int, Bin](), list[int]()
    for block, span in record.components.spans:
        if (own := block.bins(record.schema)) is None:
            others += record.components.of_term[span[record.coef[0, span] != 0]].tolist()
        else:
            found |= zip(span.tolist(), own, strict=True)
    if others or not found:
        names = listing(map(record.components.name, dict.fromkeys(others))) or "no column"
        raise InputError(
            f"A scorecard needs bins for {names}. Fit with bins=True, or exclude them."
        )
    return found


def _evidence(events: Floats, others: Floats, totals: Floats) -> tuple[Floats, Floats]:
    """Each bin's weight of evidence, and its part of the information value."""
    extra = _EMPTY_BIN * ((events == 0) | (others == 0))
    woe = np.log((others + extra) / totals[1] / ((events + extra) / totals[0]))
    woe[events + others == 0] = 0.0
    return woe, (others / totals[1] - events / totals[0]) * woe


def _in_points(record: Record, terms: Array, points: Floats, base: float) -> Record:
    """A record whose margin is the score."""
    predictor, places = record.predictor, record.terms.places
    stored = np.zeros((1, len(record.terms)))
    stored[0, terms if places is None else places[terms]] = points
    weights, effects = np.split(stored, [len(predictor.centre)], axis=1)
    changes: Any = {"weights": weights, "effects": effects, "bias": np.array([base], np.float64)}
    return replace(record, predictor=replace(predictor, **changes), outlier_size=None)
