"""From a model's inference and the user's options to its summary."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats
from logitlab.errors import InputError
from logitlab.inference import collinearity, hypotheses, references
from logitlab.inference.estimates import Estimates
from logitlab.inference.fit_statistics import FitStatistics, fit_statistics, overdispersion
from logitlab.inference.results import obstacle, working
from logitlab.inference.standard_errors import StandardErrors
from logitlab.model.evidence import Evidence
from logitlab.options import checks
from logitlab.report import description, overview
from logitlab.report.summary import Summary
from logitlab.terms.terms import INTERCEPT

_NO_PROFILE = (
    "Firth's intervals and p-values come from the profile likelihood, which this model does not "
    "hold. With the rows of the fit, set interval to 'profile' to work it out. Or set it to 'wald'."
)
_ONE_SIDED = (
    "A separated term's limit is from the profile likelihood, and its p-value from its ratio."
)
_NO_LIMITS = "For a separated term's limit and test, give the rows and set interval to 'profile'."


class Coefficients(NamedTuple):
    """The intercept is first. Everywhere else it is last."""

    names: list[str]
    found: Estimates
    marks: Array
    changes: Floats
    base_class: int
    remarks: list[str]


def summarise(errors: StandardErrors, interval: Any, reference: Any, tests: Any = None) -> Summary:
    record = errors.inference.record
    if record.smoothing and (interval == "profile" or reference or tests):
        raise InputError("A model that learns its penalties has no profiles, tests or references.")
    found = _by_term(errors, interval, reference, checks.choice(tests, "tests", (None, "all")))
    if (listed := overview.listed_terms(record)) is None:
        return found
    first = [0] * (record.has_intercept and bool(len(listed)))
    positions = first + (listed + record.has_intercept).tolist()
    return replace(found, _overview=overview.of(record), _listed=positions)


def _by_term(errors: StandardErrors, interval: Any, reference: Any, tests: Any) -> Summary:
    inference, record = errors.inference, errors.inference.record
    checks.choice(interval, "interval", (None, "wald", "profile"))
    if reference is not None and not isinstance(reference, Mapping):
        raise InputError(
            f"reference must map columns to levels, as in {{'rank': 4}}, not {reference!r}."
        )
    if record.lam and reference:
        record, reference = references.with_bases(record, reference), None
    if errors.obstacle and (interval or errors.is_asked_for or reference or tests):
        raise InputError(errors.obstacle)
    order, names = _order(errors)
    if obstacle(record) or (evidence := inference.evidence) is None:
        coef = np.column_stack([record.coef, record.intercept])[:, order]
        marks = np.full(coef.shape, "", object)
        marks[:, np.isin(order, record.one_outcome)] = "one outcome"
        found = Estimates.without_errors(coef)
        return Summary.of(
            record, description.of(record), names, found, [errors.remark], marks, errors
        )

    if record.smoothing:
        changes = evidence.directions[..., order]
        found = errors.wald(evidence.coef[:, order], errors.of(changes))
        marks, heading = np.full(found.coef.shape, "", object), description.of(record)
        return Summary.of(record, heading, names, found, [errors.remark], marks, errors, changes)

    names, found, marks, changes, base_class, remarks = coefficients(errors, interval, reference)
    heading = description.of(record, base_class)
    table = Summary.of(record, heading, names, found, remarks, marks, errors, changes)
    if errors.obstacle:
        return table
    if len(record.trials) > 1:
        remarks.append("The model was chosen on these rows, so p-values are too small.")
    with working():
        remarks += collinearity.cautions(record, evidence)

    wanted = [*hypotheses.of_no_effect(record.terms, bool(tests)), *inference.linearity]
    found_tests: Any
    if errors.sandwich is not None:  # A robust covariance has no likelihood to take the ratio of.
        kind, found_tests = "Wald", list(map(errors.wald_test, wanted))
    else:
        kind = "likelihood-ratio"
        found_tests = inference.tests_of(wanted) if tests else inference.tests
    if found_tests is None and wanted:
        remarks.append("This file holds no tests of its categories. For those, give the data too.")
    whole = FitStatistics()  # Sampling weights give no likelihood.
    if errors.weight_kind == "count":
        whole = fit_statistics(evidence, record.sample)
    remarks += overdispersion(whole, record.sample)
    table = replace(table, tests=found_tests or [], _test_kind=kind, _reference=base_class)
    return replace(table, **vars(whole))


def _order(errors: StandardErrors) -> tuple[Array, list[str]]:
    record = errors.inference.record
    names = [INTERCEPT] * record.has_intercept + record.terms.names
    return np.arange(-record.has_intercept, len(record.terms)), names


def coefficients(errors: StandardErrors, interval: Any, reference: Any) -> Coefficients:
    """Those of an unpenalised fit that has its `Evidence`, with their intervals."""
    record, evidence, (order, names) = errors.inference.record, errors.evidence, _order(errors)
    assert evidence is not None
    shown, base_class = references.restated(evidence, order, record, names, reference or {})
    coef, marks = _marked(shown)
    found, kind, remarks = errors.wald(shown.coef, errors.of(shown.directions)), "Wald", []
    found = found._replace(coef=coef)
    if errors.obstacle:
        return Coefficients(names, found, marks, shown.directions, base_class, [errors.remark])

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
    if evidence.infinite[:, :-1].any() and errors.sandwich is None and interval != "wald":
        # Another reference changes what the coefficients are, if it touches these at all.
        if (limits := _one_sided(errors, bool(interval))) is not None:
            is_same = np.isinf(coef) & (shown.directions == evidence.directions[..., order]).all(
                axis=0
            )
            lower, upper, p = np.where(
                is_same, limits[..., order], [found.lower, found.upper, found.p]
            )
            found = found._replace(lower=lower, upper=upper, p=p)
        remarks.append(_NO_LIMITS if limits is None else _ONE_SIDED)
    remarks.insert(0, f"Intervals are {100 * errors.level:g}% {kind}. {errors.remark}".strip())
    return Coefficients(names, found, marks, shown.directions, base_class, remarks)


def _one_sided(errors: StandardErrors, insisted: bool) -> Floats | None:
    inference = errors.inference
    if errors.level == 0.95 and inference.usual_profile is not None:
        return inference.usual_profile
    is_cheap = inference.usual_profile is not None and inference.analysis
    return inference.one_sided(errors.level) if insisted or is_cheap else None


def _profile(errors: StandardErrors, shown: Evidence, usual: Array | None, insisted: bool) -> Any:
    """The profile limits and p-values, or None if they are too dear to work out unasked.

    `usual` is the order of the terms, if the profile wanted is the one that a Firth fit keeps.
    """
    inference = errors.inference
    if errors.sandwich is not None:
        raise InputError("A profile interval rests on the likelihood, so it cannot be robust.")
    if usual is not None and (known := inference.usual_profile) is not None:
        return known[..., usual]
    if not insisted and inference.usual_profile is None:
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
