"""How much a fit's own rows flatter it, by Efron's bootstrap of the whole fit.

Each resample is fitted as the model was. Its score on the resample, less its score on the original
rows, is one estimate of the optimism.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from logitlab import batched, limits, progress, threads
from logitlab.api import pipeline
from logitlab.arrays import Array, Floats
from logitlab.dataset import preparation
from logitlab.dataset.rows import Rows
from logitlab.errors import FitWarning, InputError, counted
from logitlab.inference.results import working
from logitlab.metrics import calibration, intervals, ranking
from logitlab.metrics.scores import log_odds_of, row_losses
from logitlab.model.prediction import NewRows
from logitlab.model.record import Record
from logitlab.options import checks
from logitlab.report.result_table import ResultTable

_SCORES = "auc", "log_loss", "brier", "accuracy", "calibration_slope", "calibration_intercept"
_SEPARATED = "In {:,} of the resamples the classes were separated, which adds to the optimism."
_LEAST_FITTED = 0.5  # of the resamples
_MOST_SHARED = 200  # columns, past which one fit at a time is as fast
_OF_THE_ORIGINAL_ROWS = "split", "trials"  # options


def rows_of_the_fit(record: Record, data: Any, target: Any, options: dict[str, Any]) -> Rows:
    """The rows as the fit had them, with its split and its groups."""
    request = pipeline.request_like(record, data, target, options)
    with preparation.prepared(request, may_stream=False) as ready:
        totals = ready.sample.totals
        if totals.shape != record.sample.totals.shape or not np.allclose(
            totals, record.sample.totals
        ):
            raise InputError("These are not the rows that the model was fitted to.")
        return ready.rows.sample


def validate(record: Record, rows: Rows, count: int, seed: int) -> ResultTable:
    checks.whole_number(count, "bootstrap", 1, limits.MAX_BOOTSTRAP)
    checks.whole_number(seed, "seed", 0)
    if record.status == "separated":
        raise InputError(
            "The classes are separated, so each resample's scores would depend on where its fit "
            "stopped. Fit with a penalty, or firth=True."
        )
    rows = rows.take(np.flatnonzero(rows.training_weights))
    resamples, clock = _Resamples(record, rows), progress.Clock()
    margins = NewRows.read(record, rows.table, rows.roles, rows.offset).margins(quietly=True)
    tiles = batched.tiles(count, margins.size)

    def optimism(tile: slice) -> Floats:
        clock.report(f"resample {tile.start + 1} of {count}", tile.start / count)
        weights = np.array([resamples.weights(seed, at) for at in range(tile.start, tile.stop)])
        found, is_fitted = resamples.margins(weights)
        if not is_fitted.any():
            return np.zeros((0, len(_SCORES)))
        own, original = (
            _scores(record, rows, found[is_fitted], one)
            for one in (weights[is_fitted], rows.all_weights)
        )
        return own - original

    with working(), warnings.catch_warnings(action="ignore", category=FitWarning):
        (apparent,) = _scores(record, rows, margins[None], rows.all_weights)
        # Whole fits hold Python's lock, so only those that share their columns gain by threads.
        each = np.vstack(
            threads.ordered_map(optimism, tiles) if resamples.shared else [*map(optimism, tiles)]
        )
    if len(each) < _LEAST_FITTED * count:
        raise InputError(f"Most resamples could not be fitted. One said: {resamples.failures[0]}")
    is_defined = np.isfinite(each)
    mean = np.where(is_defined, each, 0).sum(axis=0) / np.where(
        is_defined.any(axis=0), is_defined.sum(axis=0), np.nan
    )
    columns = {"name": np.array(_SCORES), "apparent": apparent.round(9) + 0.0, "optimism": mean}
    heading = f"Scores on the training rows, corrected by {counted(len(each), 'resample')}"
    notes = [f"{len(resamples.failures):,} more could not be fitted."] * bool(resamples.failures)
    notes += [_SEPARATED.format(len(resamples.separated))] * bool(resamples.separated)
    return ResultTable(
        columns | {"corrected": columns["apparent"] - mean}, heading, " ".join(notes)
    )


class _Resamples:
    """A resample is a weight for each of the original rows."""

    def __init__(self, record: Record, rows: Rows) -> None:
        self._record, self._rows = record, rows
        self.failures: list[str] = []
        self.separated: list[bool] = []
        weights, sample = rows.all_weights, record.sample
        self._are_counts = intervals.effective_rows(weights, sample.weight_kind) == weights.sum()
        # Every row of trials has a group, which only keeps its two outcomes in one fold.
        is_of_trials = sample.grouped and "group_by" not in (record.options or {})
        self._groups = np.arange(len(rows))
        if rows.groups is not None and not (
            (is_of_trials or rows.is_divisible) and self._are_counts
        ):
            self._groups, self._are_counts = np.unique(rows.groups, return_inverse=True)[1], False
        self.shared = self._shared_columns()

    def weights(self, seed: int, number: int) -> Floats:
        """Whole groups are drawn. A row that counts as several is several draws."""
        generator, weights = np.random.default_rng([seed, number]), self._rows.all_weights
        if self._are_counts and weights.max() > 1:
            return generator.multinomial(round(weights.sum()), weights / weights.sum()).astype(
                float
            )
        count = int(self._groups.max()) + 1
        return (
            weights
            * np.bincount(generator.integers(count, size=count), minlength=count)[self._groups]
        )

    def _shared_columns(self) -> batched.SharedColumns | None:
        """If every resample is a plain maximum likelihood of the same columns: those."""
        record, rows = self._record, self._rows
        is_plain = not (record.lam or record.firth or record.smoothing or record.trials[1:])
        is_plain &= record.method == "auto" and not (
            record.correction or record.sample.class_weighted
        )
        is_chosen = "threshold" in (record.options or {}) and record.link.threshold != 0.5
        if not is_plain or is_chosen or record.positive is None or len(record.terms) > _MOST_SHARED:
            return None
        if any(block.is_learned for block in record.terms.blocks):
            return None
        encoded = record.schema.read(rows.table, rows.roles.values())[0]
        return batched.SharedColumns(batched.whitened(record.design(encoded), rows.all_weights))

    def margins(self, weights: Floats) -> tuple[Floats, Array]:
        """Each resample's model on all of the rows, and which could be fitted."""
        rows, outputs = self._rows, len(self._record.coef)
        found, is_fitted = (
            np.zeros((len(weights), outputs, len(rows))),
            np.zeros(len(weights), bool),
        )
        if self.shared:
            columns, offset = self.shared.columns, rows.offset_or_zero
            outcomes = 1.0 * (rows.target.codes == self._record.link.positive)
            fits = self.shared.fit(outcomes, weights, rows.offset)
            found[:, 0], is_fitted = fits.coefs @ columns.T + offset, fits.converged
        for at in np.flatnonzero(~is_fitted):
            try:
                found[at], is_fitted[at] = self._refitted(weights[at]), True
            except InputError as error:
                self.failures.append(str(error))
        return found, is_fitted

    def _refitted(self, weights: Floats) -> Floats:
        record, rows = self._record, self._rows
        drawn = rows.take(chosen := np.flatnonzero(weights))
        options: dict[str, Any] = dict.fromkeys(_OF_THE_ORIGINAL_ROWS)
        options |= {
            "weights": weights[chosen],
            "group_by": None if rows.is_divisible else drawn.groups,
        }
        options["weight_kind"] = "sampling" if record.sample.weight_kind == "sampling" else "count"
        if record.offset is True and drawn.offset is not None:
            options["offset"] = drawn.offset.T
        if len(record.trials) < 2 and record.link.threshold == 0.5:
            options["cv"] = None  # Folds that choose nothing would only give scores.
        table, target = replace(drawn.table, index=None, own_target=None, kept=None), drawn.target
        if has_formula := "target" in (record.options or {}):
            cells = list(map(table.column, range(len(table.names))))
            cells[drawn.roles["target"]] = target
            table = replace(table, cells=cells)
        request = pipeline.request_like(record, table, None if has_formula else target, options)
        fitted = pipeline.run(request)[0].record
        if fitted.classes != record.classes:
            raise InputError("A class is too rare to be in it.")
        self.separated += [True] * (fitted.status == "separated")
        whole = replace(rows.table, is_part=True)  # A part is not refused for its range.
        return NewRows.read(fitted, whole, rows.roles, rows.offset).margins(quietly=True)


def _scores(record: Record, rows: Rows, margins: Floats, weights: Floats) -> Floats:
    """Of shape (models, scores), from margins of the shape (models, outputs, rows)."""
    link, codes, (count, outputs, size) = record.link, rows.target.codes, margins.shape
    weights = np.broadcast_to(weights, (count, size))
    weights = weights * record.correction.factors[codes] if record.correction else weights
    flat = margins.swapaxes(0, 1).reshape(outputs, -1)
    log_p = link.log_probabilities(flat).reshape(-1, count, size).swapaxes(0, 1)
    each = [
        *row_losses(log_p, codes, link.positive),
        link.decide(flat).reshape(count, size) == codes,
    ]
    by_class = []
    for code in range(outputs) if link.positive is None else [link.positive]:
        hits, log_odds = (
            codes == code,
            margins[:, 0] if outputs == 1 else log_odds_of(log_p[:, code]),
        )
        auc = np.vecdot(ranking.placements(log_odds, hits, weights), weights * hits) / (
            weights @ hits
        )
        intercept, slope = calibration.recalibration(log_odds, 1.0 * hits, weights)[:2]
        by_class.append([auc, slope, intercept])
    auc, slope, intercept = np.mean(by_class, axis=0)
    means = (np.vecdot(one, weights) / weights.sum(axis=1) for one in each)
    return np.column_stack([auc, *means, slope, intercept])
