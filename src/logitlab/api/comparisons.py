"""Two models against each other: by their likelihoods if nested, or by their scores on rows."""

import math
from typing import Any

import numpy as np

from logitlab.arrays import Floats
from logitlab.dataset.target import Roles
from logitlab.errors import InputError, counted, warn
from logitlab.inference import estimates
from logitlab.inference.results import Inference
from logitlab.inference.standard_errors import StandardErrors
from logitlab.metrics import intervals, ranking
from logitlab.metrics.labelled import Labelled
from logitlab.metrics.scores import log_odds_of, row_losses
from logitlab.model import prediction
from logitlab.model.evidence import Hypothesis, Test
from logitlab.model.record import Record
from logitlab.report import metrics
from logitlab.report.result_table import ResultTable
from logitlab.table import labels

_PAIRED = "auc", "log_loss", "brier", "accuracy"


def likelihood_ratio(*pair: Inference) -> Test:
    for inference in pair:
        if inference.record.smoothing:
            raise InputError("A likelihood-ratio test needs fits without learned penalties.")
        if inference.record.sample.weight_kind == "sampling":
            raise InputError("A likelihood-ratio test needs fits without sampling weights.")
        if reason := StandardErrors(inference).obstacle:
            raise InputError(reason)
    fits = ((one.record, one.evidence) for one in pair if one.evidence)
    (small, less), (large, more) = sorted(fits, key=lambda fit: fit[1].parameters)
    totals = small.sample.totals, large.sample.totals
    if small.classes != large.classes or not np.allclose(*totals, 1e-12):
        sizes = " and ".join(f"{one.sum():,.12g}" for one in totals)
        raise InputError(
            f"The models were fitted to different rows ({sizes}). Rows with blanks may "
            "have been left out of one, or the weights may differ."
        )
    # Offsets that were arrays are not kept, but the null model's likelihood shows if they differ.
    same_null = math.isclose(less.null_log_likelihood, more.null_log_likelihood, rel_tol=1e-7)
    shifted = small.offset and small.has_intercept == large.has_intercept and not same_null
    if small.offset != large.offset or shifted:
        raise InputError("The models have different offsets, so neither is nested in the other.")
    if small.firth or large.firth:
        return _of_firth_fits(small, next(one for one in pair if one.record is large))
    statistic = 2 * (more.log_likelihood - less.log_likelihood)
    freedom = more.parameters - less.parameters
    has_inputs = set(small.schema.inputs.names) <= set(large.schema.inputs.names)
    has_constant = large.has_intercept or large.terms.is_level.any() or not small.has_intercept
    if not (has_inputs and has_constant and freedom) or statistic < 1e-6 * less.log_likelihood:
        raise InputError(
            "The models are not nested: neither has all of the other's terms and more."
        )
    if not set(small.terms.names) <= set(large.terms.names):
        warn(
            "The smaller model has terms that the larger lacks. The test holds only if it can "
            "express them."
        )
    return Test("likelihood ratio", max(statistic, 0.0), freedom)


def _of_firth_fits(small: Record, large: Inference) -> Test:
    """Each model has its own penalty, so the smaller is fitted again under the larger's."""
    if not (small.firth and large.record.firth):
        raise InputError("A Firth fit can be compared only with another.")
    names, kept = large.record.terms.names, set(small.terms.names)
    if not kept < set(names) or small.has_intercept != large.record.has_intercept:
        raise InputError(
            "The models are not nested: neither has all of the other's terms and more."
        )
    dropped = np.flatnonzero([name not in kept for name in names])
    large.analysis_for("Comparing Firth fits")
    if not (found := large.tests_of([Hypothesis("penalised likelihood ratio", dropped)])):
        raise InputError("These polynomial terms cannot be tested apart. Centre their columns.")
    return found[0]


def paired(first: Record, second: Record, data: Any, roles: Roles) -> ResultTable:
    """Each score of both models on the same rows, and the difference with its interval."""
    order = labels.match(first.classes, second.classes)
    if None in order or len(order) != len(second.classes):
        raise InputError("The two models have different classes.")
    ours, theirs = (
        prediction.labelled(one, prediction.rows_for(one, data, roles)) for one in (first, second)
    )
    codes = ours.codes.astype(np.intp)
    weights, others = (
        np.ones(len(one.codes)) if one.weights is None else one.weights for one in (ours, theirs)
    )
    if not (
        np.array_equal(np.take(np.array(order), codes), theirs.codes)
        and np.allclose(weights, others)
    ):
        raise InputError("The two models read other labels or weights from these rows. Give both.")
    with np.errstate(all="ignore"):
        (own, own_parts), (other, other_parts) = (
            _by_row(first, ours, weights),
            _by_row(second, theirs, weights),
        )
        squares = np.square(own_parts - other_parts) * weights
        rows = intervals.effective_rows(weights, metrics.weight_kind(first))
        # DeLong's variance takes the size of each class as given.
        sizes = np.bincount(codes, weights)[codes] * rows / weights.sum()
        variances = squares.sum(axis=1) * rows / (rows - 1)
        variances[0] = np.nansum(squares[0] * np.where(sizes > 1, sizes / (sizes - 1), 0))
        errors = np.sqrt(variances * weights.sum() / rows) + 0 * own
        found = estimates.wald(own - other, errors, 0.95)
        columns = {"name": np.array(_PAIRED), "this": own, "other": other, "difference": found.coef}
        columns |= {"se": errors, "lower": found.lower, "upper": found.upper}
        columns |= {"z": found.coef / errors, "p": np.where(own == other, 1.0, found.p)}
    heading = f"This model against the other, on the same {counted(len(codes), 'row')}"
    note = "Intervals are 95%, and the AUC's is DeLong's. Training rows flatter the larger model."
    return ResultTable(columns, heading, note)


def _by_row(record: Record, rows: Labelled, weights: Floats) -> tuple[Floats, Floats]:
    """The `_PAIRED` scores, and how far a unit of each row's weight moves each of them."""
    log_p, codes, link = record.link.log_probabilities(rows.margins), rows.codes, record.link
    totals = np.bincount(codes, weights, len(log_p))
    classes = np.flatnonzero((totals > 0) & (totals < totals.sum()))[
        : 1 if len(log_p) == 2 else None
    ]
    auc, of_auc = 0.0 if len(classes) else math.nan, np.zeros(len(codes))
    for code in classes:
        hits = codes == code
        (shares,) = ranking.placements(log_odds_of(log_p[[code]]), hits, weights)
        auc += (own := np.average(shares, weights=weights * hits)) / len(classes)
        sizes = np.where(hits, totals[code], totals.sum() - totals[code])
        of_auc += (shares - own) / sizes / len(classes)
    each = np.vstack([row_losses(log_p, codes, link.positive), link.decide(rows.margins) == codes])
    means = np.average(each, 1, weights)
    return np.append(auc, means), np.vstack([of_auc, (each - means[:, None]) / weights.sum()])
