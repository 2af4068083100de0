"""From a model's inference and the user's options to the summary, marginal effects and tests."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from logitlab.arrays import Array
from logitlab.dataset.rows import Rows
from logitlab.errors import InputError, counted, listing, warn
from logitlab.inference import effects, estimates, references
from logitlab.inference.estimates import Estimates
from logitlab.inference.fit_statistics import FitStatistics, fit_statistics, overdispersion
from logitlab.inference.results import Inference, obstacle, working
from logitlab.inference.standard_errors import StandardErrors
from logitlab.model.evidence import Evidence, Test
from logitlab.options import checks
from logitlab.report import description, overview, text
from logitlab.report.summary import Summary
from logitlab.terms.terms import INTERCEPT

_NO_PROFILE = (
    "Firth's intervals and p-values come from the profile likelihood, which this model does not "
    "hold. With the rows of the fit, set interval to 'profile' to work it out. Or set it to 'wald'."
)


def summarise(errors: StandardErrors, interval: Any, reference: Any) -> Summary:
    record = errors.inference.record
    if record.smoothing and (interval == "profile" or reference):
        raise InputError("A model that learns its penalties has no profiles or other references.")
    found = _by_term(errors, interval, reference)
    if (listed := overview.listed_terms(record)) is None:
        return found
    positions = [0] * (record.has_intercept and bool(len(listed))) + (
        listed + record.has_intercept
    ).tolist()
    return replace(found, _overview=overview.of(record), _listed=positions)


def _by_term(errors: StandardErrors, interval: Any, reference: Any) -> Summary:
    inference, record = errors.inference, errors.inference.record
    checks.choice(interval, "interval", (None, "wald", "profile"))
    if reference is not None and not isinstance(reference, Mapping):
        raise InputError(
            f"reference must map columns to levels, as in {{'rank': 4}}, not {reference!r}."
        )
    if record.lam and reference:
        record, reference = references.with_bases(record, reference), None
    if errors.obstacle and (interval or errors.is_asked_for or reference):
        raise InputError(errors.obstacle)
    # The summary shows the intercept first. Everywhere else it is last.
    order = np.arange(-record.has_intercept, len(record.terms))
    names = [INTERCEPT, *record.terms.names] if record.has_intercept else list(record.terms.names)
    if obstacle(record) or (evidence := inference.evidence) is None:
        coef = np.column_stack([record.coef, record.intercept])[:, order]
        marks = np.full(coef.shape, "", object)
        marks[:, np.isin(order, record.one_outcome)] = "one outcome"
        found = Estimates.without_errors(coef)
        return Summary.of(record, description.of(record), names, found, [errors.remark], marks)

    if record.smoothing:
        found = estimates.wald(
            evidence.coef[:, order], errors.of(evidence.directions[..., order]), errors.level
        )
        marks = np.full(found.coef.shape, "", object)
        return Summary.of(
            record, description.of(record), names, found, [errors.remark], marks, errors.level
        )

    shown, base_class = references.restated(evidence, order, record, names, reference or {})
    found = estimates.wald(shown.coef, errors.of(shown.directions), errors.level)
    heading, (coef, marks) = description.of(record, base_class), _marked(shown)
    found = found._replace(coef=coef)
    if errors.obstacle:
        return Summary.of(record, heading, names, found, [errors.remark], marks)

    kind, remarks = "Wald", []
    if interval == "profile" or (record.firth and interval is None and errors.sandwich is None):
        is_usual = record.firth and not reference and errors.level == 0.95
        profile = _profile(errors, shown, order if is_usual else None, bool(interval))
        kind = "penalised profile" if record.firth else "profile"
        if profile is None:
            profile, remarks = np.full((3, *coef.shape), np.nan), [_NO_PROFILE]
        elif record.firth:
            remarks = ["p-values are from penalised likelihood ratios."]
        p = profile[2] if record.firth else found.p
        found = found._replace(lower=profile[0], upper=profile[1], p=p)
    remarks.insert(0, f"Intervals are {100 * errors.level:g}% {kind}. {errors.remark}".strip())
    if len(record.trials) > 1:
        remarks.append("The model was chosen on these rows, so p-values are too small.")

    # A robust covariance has no likelihood to take the ratio of.
    test_kind = "likelihood-ratio" if errors.sandwich is None else "Wald"
    if errors.sandwich is None:
        tests = inference.tests
    else:
        tests = estimates.wald_tests(record.terms, evidence, errors.sandwich, errors.least_share)
    if tests is None and record.terms.joint_tests():
        remarks.append("This file holds no tests of its categories. For those, give the data too.")
    whole = FitStatistics()  # Sampling weights give no likelihood.
    if errors.weight_kind == "count":
        whole = fit_statistics(evidence, record.sample)
    remarks += overdispersion(whole, record.sample)
    table = Summary.of(record, heading, names, found, remarks, marks, errors.level)
    table = replace(table, tests=tests or [], _test_kind=test_kind, _reference=base_class)
    return replace(table, **vars(whole))


def _profile(errors: StandardErrors, shown: Evidence, usual: Array | None, insisted: bool) -> Any:
    """The profile limits and p-values, or None if they are too dear to work out unasked.

    `usual` is the order of the terms, if the profile wanted is the one that a Firth fit keeps.
    """
    inference = errors.inference
    if errors.sandwich is not None:
        raise InputError("A profile interval rests on the likelihood, so it cannot be robust.")
    if usual is not None and (known := inference.firth_profile) is not None:
        return known[..., usual]
    if not insisted and inference.firth_profile is None:
        return None
    if not insisted and inference.analysis is None:
        raise InputError(
            "Firth's intervals at another level, or against another reference, need the rows "
            "of the fit. Give the data, or set interval to 'wald'."
        )
    known = np.isfinite(errors.of(shown.directions))
    return inference.profile(shown.coef, shown.directions[: shown.rank], known, errors.level)


def _marked(evidence: Evidence) -> tuple[Array, Array]:
    """The coefficients, with NaN or infinity where they are not finite, and the mark of each."""
    changes, is_infinite = evidence.directions, evidence.infinite != 0
    aliased = changes[evidence.rank :][: evidence.aliases].any(axis=(0, 1))
    separated = changes[evidence.rank + evidence.aliases :].any(axis=0) & ~aliased
    coef = np.where(separated, np.nan, evidence.coef)
    coef[is_infinite] = np.inf * evidence.infinite[is_infinite]
    marks = np.full(coef.shape, "", object)
    marks[:, ~changes.any(axis=(0, 1))] = "constant"
    marks[:, aliased] = "aliased"
    marks[separated | is_infinite] = "separated"
    return coef, marks


def marginal_effects(rows: Rows, errors: StandardErrors) -> Summary:
    record, evidence = errors.inference.record, None if errors.obstacle else errors.evidence
    checks.whole_number(len(record.terms), "For marginal effects, the number of terms", 1, 10_000)
    rows, by_whole_unit = rows.take(np.flatnonzero(rows.all_weights)), list[str]()
    with working():
        each = list(effects.marginal_effects(record, evidence, rows, by_whole_unit))
    names, values, changes = (list(part) for part in zip(*each, strict=True))
    positive = record.link.positive
    shown = slice(None) if positive is None else [positive]
    coef = np.array(values).T[shown]
    found = Estimates.without_errors(coef)
    if evidence is not None:
        moves = np.moveaxis(np.array(changes), 0, -1)[:, shown]
        se = errors.of(moves, 1e-5 * np.abs(moves[: evidence.rank]).max(axis=0, initial=0))
        # Along a separation the probabilities have stopped moving, so its terms are found by name.
        unknown = evidence.directions[evidence.rank :, :, :-1].any(axis=(0, 1))
        se[:, np.isin(names, np.array(record.terms.names)[unknown])] = np.nan
        found = estimates.wald(coef, se, errors.level)
    coef[:, np.isin(names, record.separating)] = np.nan  # Its size is only how far the fit went.

    remark = errors.remark
    if by_whole_unit:
        remark += f" For {listing(by_whole_unit)}, it is the change for one more unit."
    if record.offset:
        remark += " The offset is held fixed."
    whose = "each class" if positive is None else text.printable(record.classes[positive])
    heading = (
        f"Average change in the probability of {whose}, over {counted(len(rows), 'row')}:\n"
        "for one unit of a number, for a flag from 0 to 1, or for a level against its reference"
    )
    return Summary.of(record, heading, names, found, [remark.strip()], None, errors.level)


def likelihood_ratio(*pair: Inference) -> Test:
    for inference in pair:
        if inference.record.smoothing:
            raise InputError("A likelihood-ratio test needs fits without learned penalties.")
        if inference.record.firth or inference.record.sample.weight_kind == "sampling":
            raise InputError(
                "A likelihood-ratio test needs plain fits, without firth or sampling weights."
            )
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
