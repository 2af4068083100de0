"""From an inquiry and the user's options to tables: the summary, marginal effects and tests."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from logitlab.arrays import Indices
from logitlab.dataset.rows import Rows
from logitlab.errors import InputError, counted, listing, warn
from logitlab.inference import effects, estimates
from logitlab.inference.estimates import Estimates
from logitlab.inference.fit_statistics import Likelihood
from logitlab.inference.results import Inquiry, obstacle, working
from logitlab.inference.standard_errors import Errors
from logitlab.model.evidence import Evidence, Test
from logitlab.model.record import Record
from logitlab.options import checks
from logitlab.report import summary
from logitlab.report.summary import Summary
from logitlab.table import labels, levels
from logitlab.terms.terms import INTERCEPT

_MOST_AVERAGED_CELLS = 5_000_000


def summarise(inquiry: Inquiry, errors: Errors, interval: Any, reference: Any) -> Summary:
    record = inquiry.record
    checks.choice(interval, "interval", (None, "wald", "profile"))
    reason = errors.obstacle(inquiry)
    if record.lam and reference:
        record, reference = _with_bases(record, reference), None
    if reason and (interval or errors.covariance or errors.cluster is not None or reference):
        raise InputError(reason)
    names, order = record.terms.names, np.arange(-record.has_intercept, len(record.terms))
    names = [INTERCEPT, *names] if record.has_intercept else list(names)
    evidence = None if obstacle(record) else inquiry.evidence
    if evidence is None:
        coef = np.column_stack([record.coef, record.intercept])[:, order]
        marks = np.full(coef.shape, "", object)
        marks[:, np.isin(order, record.one_outcome)] = "one outcome"
        return summary.of(record, names, Estimates.without_errors(coef), marks, [reason or ""])

    shown, names, base = _against(evidence, record, names, order, reference)
    rank, changes = evidence.rank, shown.directions
    sandwich, how = (None, reason) if reason else errors.sandwich(inquiry)
    se, how = errors.of(inquiry, changes, sandwich, how or "")
    found = estimates.wald(shown.coef, se * (np.nan if reason else 1), errors.level)
    if interval == "profile" and sandwich is not None:
        raise InputError("A profile interval rests on the likelihood, so it cannot be robust.")
    by_profile = interval == "profile" or (record.firth and interval is None)
    profile = None
    if by_profile and not reason and sandwich is None:
        usual = None if interval and (reference or errors.level != 0.95) else inquiry.usual_profile
        if usual is not None and not reference and errors.level == 0.95:
            profile = usual[..., order]
        elif interval or (usual is not None and inquiry.has_rows):
            profile = inquiry.profile(shown.coef, changes[:rank], np.isfinite(se), errors.level)
        elif usual is not None:
            raise InputError(
                "Firth's intervals at another level, or against another reference, need the rows "
                "of the fit. Give the data, or set interval to 'wald'."
            )
    if profile is not None:
        found = found._replace(
            lower=profile[0], upper=profile[1], p=profile[2] if record.firth else found.p
        )

    separated = changes[rank + evidence.aliases :].any(axis=0)
    aliased = np.broadcast_to(
        changes[rank : rank + evidence.aliases].any(axis=(0, 1)), separated.shape
    )
    coef = np.where(separated & ~aliased, np.nan, found.coef)
    coef[shown.infinite != 0] = np.inf * shown.infinite[shown.infinite != 0]
    marks = np.full(coef.shape, "", object)
    marks[:, ~changes.any(axis=(0, 1))] = "constant"
    marks[aliased] = "aliased"
    marks[(separated & ~aliased) | (shown.infinite != 0)] = "separated"
    if reason:
        return summary.of(record, names, found._replace(coef=coef), marks, [reason])
    kind = "Wald" if profile is None else "penalised profile" if record.firth else "profile"
    remarks = [f"Intervals are {100 * errors.level:g}% {kind}. {how}".strip()]
    remarks += ["p-values are from penalised likelihood ratios."] * (kind == "penalised profile")
    remarks += ["The model was chosen on these rows, so p-values are too small."] * (
        len(record.trials) > 1
    )
    tests, by = (inquiry.tests if sandwich is None else None), "likelihood-ratio"
    if tests is None:
        matrix, by = np.eye(rank) if sandwich is None else sandwich, "Wald"
        least = 0.0 if sandwich is None else errors.least_share(record, sandwich)
        tests = [
            estimates.wald_test(name, evidence, np.array(span), matrix, least)
            for name, span in record.terms.joint_tests().items()
        ]
    likelihood = None
    if errors.kind(record) == "count":
        likelihood = Likelihood(
            evidence.log_likelihood,
            evidence.null_log_likelihood,
            evidence.parameters,
            record.sample,
        )
    return summary.of(
        record,
        names,
        found._replace(coef=coef),
        marks,
        remarks,
        likelihood,
        tests,
        by,
        base,
        errors.level,
    )


def _with_bases(record: Record, reference: Any) -> Record:
    """With a penalty every level has a term, so a reference changes only the odds ratios."""
    if not isinstance(reference, Mapping):
        raise InputError(f"reference must map columns to levels, not {reference!r}.")
    schema = record.schema
    fields = list(schema.fields or ())
    for column, level in reference.items():
        at = schema.find(column, "reference")
        if not fields or fields[at].kind != "category":
            raise InputError(f"{schema.inputs.names[at]!r} has no reference level to change.")
        base = labels.find(levels.as_text(level), fields[at].levels, f"The reference of {column!r}")
        fields[at] = fields[at]._replace(base=base)
    return replace(record, terms=replace(record.terms, schema=replace(schema, fields=fields)))


def _against(
    evidence: Evidence, record: Record, names: list[str], order: Indices, reference: Any
) -> tuple[Evidence, list[str], int]:
    """In the user's order and against other reference levels, with the reference class."""
    stack = np.concatenate([[evidence.coef, evidence.infinite], evidence.directions])[..., order]
    names, base, schema = list(names), 0, record.schema
    if reference is not None and not isinstance(reference, Mapping):
        raise InputError(
            f"reference must map columns to levels, as in {{'rank': 4}}, not {reference!r}."
        )
    before = np.abs(stack[2 + evidence.rank :]).max(axis=(1, 2), initial=0)[:, None, None]
    for column, level in (reference or {}).items():
        if (
            column in ("class", record.target)
            and len(record.classes) > 2
            and column not in schema.inputs.names
        ):
            base = labels.find(level, record.classes, "reference")
            stack = stack - stack[:, base : base + 1]
            continue
        at = schema.find(column, "reference")
        name, known, own = (
            schema.inputs.names[at],
            schema.level_names(at),
            record.terms.using(at) + 1,
        )
        if not (schema.fields and schema.fields[at].reference and record.has_intercept):
            raise InputError(f"{name!r} has no reference level to change.")
        if len(own) != len(known) - 1 or not record.terms.is_level[own - 1].all():
            raise InputError(
                f"Set the reference of {name!r} in the formula: C({name}, Treatment(level))."
            )
        new = labels.find(levels.as_text(level), known, f"The reference of {name!r}")
        effects = np.insert(stack[..., own], schema.fields[at].base_level, 0.0, axis=-1)
        stack[..., own] = np.delete(effects - effects[..., [new]], new, axis=-1)
        stack[..., 0] += effects[..., new]
        for place, text in zip(own, known[:new] + known[new + 1 :], strict=True):
            names[place] = f"{name}={text}"
    flat = stack[2 + evidence.rank :]
    if reference:
        flat *= np.abs(flat) > 1e-9 * before  # what has cancelled
    infinite = np.sign(stack[1]) * flat.any(axis=0)
    return evidence._replace(coef=stack[0], infinite=infinite, directions=stack[2:]), names, base


def marginal_effects(inquiry: Inquiry, rows: Rows, errors: Errors) -> Summary:
    record, reason = inquiry.record, errors.obstacle(inquiry)
    evidence = None if reason else inquiry.evidence
    sandwich, how = (None, reason) if reason else errors.sandwich(inquiry)
    weights = rows.all_weights
    used, most = np.flatnonzero(weights), max(2_000, _MOST_AVERAGED_CELLS // (record.coef.size + 1))
    over = counted(len(used), "row")
    if len(used) > most:
        used, over = (
            np.sort(np.random.default_rng(0).choice(used, most, replace=False)),
            f"a sample of {most:,} of {over}",
        )
    rows = rows.take(used)
    encoded = record.schema.read(rows.table, rows.roles.values())[0]
    checks.whole_number(
        record.coef.shape[1], "For marginal effects, the number of terms", 1, 10_000
    )
    by_whole_unit: list[str] = []
    with working():
        names, values, changes = zip(
            *effects.marginal_effects(
                record, evidence, encoded, rows.offset, weights[used], by_whole_unit
            ),
            strict=True,
        )
    shown = slice(None) if record.link.positive is None else [record.link.positive]
    coef = np.array(values).T[shown]
    found = Estimates.without_errors(coef)
    if evidence is not None:
        moves = np.moveaxis(np.array(changes), 0, -1)[:, shown]
        noise = 1e-5 * np.abs(moves[: evidence.rank]).max(axis=0, initial=0)
        # Along a separation the probabilities have stopped moving, so its terms are found by name.
        se, how = errors.of(inquiry, moves, sandwich, how or "", noise)
        unknown = evidence.directions[evidence.rank :, :, :-1].any(axis=(0, 1))
        se[:, np.isin(names, np.array(record.terms.names)[unknown])] = np.nan
        found = estimates.wald(coef, se, errors.level)
    remarks = [
        how,
        f"For {listing(by_whole_unit)}, it is the change for one more unit." * bool(by_whole_unit),
        "The offset is held fixed." * bool(record.offset),
    ]
    # A separating term's size is only how far the fit went.
    found.coef[:, np.isin(names, record.separating)] = np.nan
    return summary.of_effects(
        record, list(names), found, over, " ".join(filter(None, remarks)), errors.level
    )


def likelihood_ratio(first: Inquiry, second: Inquiry) -> Test:
    for inquiry in (first, second):
        if reason := Errors().obstacle(inquiry):
            raise InputError(reason)
        if inquiry.record.firth or inquiry.record.sample.weight_kind == "sampling":
            raise InputError(
                "A likelihood-ratio test needs plain fits, without firth or sampling weights."
            )
    (small, less), (large, more) = sorted(
        ((one.record, one.evidence) for one in (first, second) if one.evidence),
        key=lambda pair: pair[1].parameters,
    )
    shifted = small.has_intercept == large.has_intercept and not math.isclose(
        less.null_log_likelihood, more.null_log_likelihood, rel_tol=1e-7
    )
    if small.classes != large.classes or not np.allclose(
        small.sample.totals, large.sample.totals, 1e-12
    ):
        sizes = " and ".join(f"{one.sample.totals.sum():,.12g}" for one in (small, large))
        raise InputError(
            f"The models were fitted to different rows ({sizes}). Rows with blanks may "
            "have been left out of one, or the weights may differ."
        )
    if small.offset != large.offset or (small.offset and shifted):
        raise InputError("The models have different offsets, so neither is nested in the other.")
    statistic, freedom = (
        2 * (more.log_likelihood - less.log_likelihood),
        more.parameters - less.parameters,
    )
    nested = set(small.schema.inputs.names) <= set(
        large.schema.inputs.names
    ) and small.has_intercept <= large.has_intercept + bool(large.terms.joint_tests())
    if not nested or not freedom or statistic < -1e-6 * math.fabs(less.log_likelihood):
        raise InputError(
            "The models are not nested: neither has all of the other's terms and more."
        )
    fewer, all_terms = (set(one.terms.names) for one in (small, large))
    if not fewer <= all_terms:
        warn(
            "The smaller model has terms that the larger lacks. The test holds only if "
            "it can express them."
        )
    return Test("likelihood ratio", max(statistic, 0.0), freedom)
