"""The population stability index of each input and of the score, against a saved profile.

PSI = sum over bins of (new share - old share) log(new share / old share).
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats, sums_by
from logitlab.dataset.rows import Rows, per_row
from logitlab.metrics.labelled import Labelled
from logitlab.metrics.scores import log_odds_of
from logitlab.model.prediction import NewRows
from logitlab.model.reading import Histogram, Profile
from logitlab.model.record import Record
from logitlab.table import extremes, fields, labels, levels
from logitlab.table.fields import RARE_ROWS, Field
from logitlab.table.table import Coded, Column, Table
from logitlab.terms import placing

_BINS = 10
_LEAST_SHARE, _MOST_LEVELS = 0.01, 30  # A rarer level with a bin of its own is only noise.
_NUMBER = Field("number")


class Counts(NamedTuple):
    """The weight in each bin of one histogram. These add up across parts of the data."""

    bins: Floats
    outside: float = 0.0  # the weight beyond the training range
    new_levels: Sequence[str] = ()  # a few of the commonest


class Batch(NamedTuple):
    inputs: tuple[Counts, ...]
    scores: tuple[Counts, ...]
    weight: float
    squared_weight: float


def field_of(record: Record, at: int) -> Field:
    return record.schema.fields[at] if record.schema.fields else _NUMBER


def profile(record: Record, rows: Rows | None, weights: Floats, scored: Labelled) -> Profile:
    """From some training rows with their `weights`, and from the margins of some."""
    inputs, size = [], 0.0
    if rows is not None:
        positions = record.schema.inputs.locate(rows.table, rows.roles.values())
        table, weights = rows.table.take(np.flatnonzero(weights)), weights[weights > 0]
        for at, position in enumerate(positions):
            field = field_of(record, at)
            inputs.append(_histogram(field, _read(record, field, table, position), weights))
        size = effective_rows(record, weights.sum(), weights @ weights)
    own = np.ones(len(scored.codes)) if scored.weights is None else scored.weights
    scores = [_histogram(_NUMBER, one, own) for one in _log_odds(record, scored.margins)]
    return Profile(inputs, size, scores, effective_rows(record, own.sum(), own @ own))


def effective_rows(record: Record, weight: float, squared_weight: Any) -> float:
    is_count = record.sample.weight_kind == "count" and not record.correction
    return float(weight if is_count else weight**2 / squared_weight)


def count(record: Record, known: Profile, offset: Any, table: Table) -> Batch:
    """Blanks and other units are measured and not refused. A cell that cannot be scored is."""
    weights = np.ones(table.rows)
    for name in (record.sample.weights, record.sample.trials):
        if name and table.has(name):
            weights *= np.nan_to_num(np.asarray(per_row(table, name, "weights", {}))).clip(0)
    schema = replace(record.schema, strict=False)
    tolerant = replace(record, terms=replace(record.terms, schema=schema))
    new = NewRows.of(tolerant, replace(table, is_part=True), offset)
    inputs = []
    for at, (histogram, position) in enumerate(zip(known.inputs, new.positions, strict=False)):
        field = field_of(record, at)
        inputs.append(_counts(histogram, field, _read(record, field, table, position), weights))
    pairs = zip(known.scores, _log_odds(record, new.margins(quietly=True)), strict=True)
    scores = tuple(_counts(histogram, _NUMBER, one, weights) for histogram, one in pairs)
    return Batch(tuple(inputs), scores, float(weights.sum()), float(weights @ weights))


def shares(histogram: Histogram, field: Field, counts: Counts) -> tuple[Floats, Floats]:
    """Those of the training rows, and those of the new rows."""
    before, now = np.array(histogram.shares), counts.bins.copy()
    if field.dropped_share:  # The profile is of the rows that were left after those.
        before *= 1 - field.dropped_share
        before[-1] = field.dropped_share
    now /= now.sum()
    if field.kind == "category":  # A column of many rare levels always has some new ones.
        usual = min(before[-2], now[-2], before[-3])
        before[-3:-1] = before[-3] - usual, usual
    return before, now


def index_by_bin(before: Floats, now: Floats, rows: float) -> Floats:
    """A bin that is empty on one side counts as half a row of the smaller sample."""
    least = np.minimum(0.5 / rows, np.maximum(before, now)) + 1e-300
    before, now = (np.where(one > 0, one, least) for one in (before, now))
    return (now - before) * np.log(now / before)


def _log_odds(record: Record, margins: Floats) -> Floats:
    return margins if len(margins) == 1 else log_odds_of(record.link.log_probabilities(margins))


def _read(record: Record, field: Field, table: Table, position: int) -> Column:
    """Numbers or, for a category, codes in which new levels follow the known. A text's length."""
    column = fields.read(field, table, position)
    if not isinstance(column, Coded):
        return column.astype(np.float64, copy=False)
    texts = list(map(levels.as_text, column.levels))
    if field.kind == "text":
        return column.mapped([len(text) or np.nan for text in texts], np.nan, float)
    found = labels.match(texts, field.levels, record.schema.merge_levels)
    codes = [len(field.levels) + at if code is None else code for at, code in enumerate(found)]
    return Coded(column.mapped(codes, -1, np.intp), [*field.levels, *texts])


def _histogram(field: Field, column: Column, weights: Floats) -> Histogram:
    if isinstance(column, Coded):
        sizes = sums_by(column.codes + 1, weights, len(field.levels) + 1)[1 : len(field.levels) + 1]
        sizes[list(field.rare)] = 0.0
        common = np.argsort(-sizes, kind="stable")[:_MOST_LEVELS]
        empty = Histogram(
            [], sorted(common[sizes[common] >= _LEAST_SHARE * weights.sum()].tolist()), []
        )
    else:  # Time always moves on, so a date has only one bin.
        is_plain = np.isfinite(column) & (extremes.code_numbers(column, field.codes) < 0)
        is_plain &= field.kind != "date"
        empty = Histogram(_edges(column[is_plain], weights[is_plain]), [], [])
    found = _counts(empty, field, column, weights).bins / weights.sum()
    if isinstance(column, Coded):  # Good and Turing's estimate, which is the share of singletons.
        found[-2] = np.count_nonzero(column.counts() == 1) / len(column)
    return empty._replace(shares=found.tolist())


def _edges(values: Array, weights: Floats) -> list[float]:
    """Deciles, as round numbers between neighbouring values, so that none is a row's own."""
    distinct, counts, _ = placing.Distribution.of(values, weights, None, 0)
    if len(distinct) < 2:
        return []
    totals = np.cumsum(counts) / counts.sum()
    places = totals.searchsorted(np.arange(1, _BINS) / _BINS - 1e-9)
    # A value that fills a decile by itself is set apart from both of its neighbours.
    places = np.union1d(places, places[counts[places] >= counts.sum() / _BINS] - 1)
    places = places[(places >= 0) & (places < len(distinct) - 1)]
    low, high = distinct[places], distinct[places + 1]
    is_gap = high - low > 1e-9 * np.abs(high)  # Equal rows can differ in their last bits.
    quarter = (high - low) / 4
    pairs = zip((low + quarter)[is_gap].tolist(), (high - quarter)[is_gap].tolist(), strict=True)
    return [placing.roundest(*pair) for pair in pairs]


def _counts(histogram: Histogram, field: Field, column: Column, weights: Floats) -> Counts:
    size = histogram.size(field)
    if isinstance(column, Coded):
        known, bins = len(field.levels), np.full(len(column.levels), size - 2)
        bins[:known] = size - 3
        bins[histogram.levels] = np.arange(len(histogram.levels))
        rows = column.counts()[known:]
        commonest = [at for at in np.argsort(-rows)[:3].tolist() if rows[at] >= RARE_ROWS]
        found = sums_by(column.mapped(bins, size - 1, np.intp), weights, size)
        return Counts(found, 0.0, [column.levels[known + at] for at in commonest])
    codes, places = (
        extremes.code_numbers(column, field.codes),
        np.searchsorted(histogram.edges, column),
    )
    places = np.where(codes < 0, places, len(histogram.edges) + 1 + codes)
    places[np.isnan(column)] = size - 1
    low, high = field.span or (-np.inf, np.inf)
    is_outside = ((column < low) | (column > high)) & (codes < 0)
    return Counts(sums_by(places, weights, size), float(weights @ is_outside), [])
