"""What the model says of settings of its inputs: odds ratios, adjusted risks and their changes."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from logitlab.dataset import grouping
from logitlab.dataset.rows import Rows
from logitlab.errors import InputError, counted, listing
from logitlab.inference import effects, settings
from logitlab.inference.effects import Population
from logitlab.inference.estimates import Estimates
from logitlab.inference.results import working
from logitlab.inference.settings import Setting, Value
from logitlab.inference.standard_errors import StandardErrors
from logitlab.model.evidence import Evidence
from logitlab.model.record import Record
from logitlab.options import checks
from logitlab.report import text
from logitlab.report.effect import Effect, outcome
from logitlab.report.explanation import apart_from, as_text
from logitlab.report.result_table import ResultTable
from logitlab.report.summary import Summary

_MOST_TERMS = 10_000
_ROUNDING = 1e-6  # A smaller change along a direction that the rows leave open counts as none.


def contrast(errors: StandardErrors, first: Any, second: Any, at: Any) -> ResultTable:
    record, evidence = errors.inference.record, _evidence(errors)
    schema = record.schema
    ours, theirs = settings.grid(schema, first, "a"), settings.grid(schema, second, "b")
    held = settings.grid(schema, at, "at")
    if not ours[0] or ours[0].keys() != theirs[0].keys() or ours[0].keys() & held[0].keys():
        raise InputError("a and b must set the same columns, and at only others.")
    if len(theirs) not in (1, len(ours)):
        raise InputError("b must be one setting, or as many as a.")
    # The answer depends on each column that these interact with, so it is given for its values.
    inputs = record.components.inputs
    others = set(inputs[np.isin(inputs, list(ours[0])).any(axis=1)].flat) - {-1, *ours[0], *held[0]}
    for other in sorted(map(int, others)):
        held = [one | {other: value} for one in held for value in settings.usual(record, other)]
        checks.whole_number(len(held), "Without at, the number of settings", 1, _MOST_TERMS)
    cases = list(itertools.product(held, zip(ours, itertools.cycle(theirs))))
    sides = [
        settings.typical_rows(record, [own | pair[side] for own, pair in cases]) for side in (0, 1)
    ]

    with working():
        log_odds = record.predictor.margins(sides[0]) - record.predictor.margins(sides[1])
        changes = np.zeros((0, *log_odds.shape))
        if evidence:
            moves = evidence.predictor.margins(sides[0]) - evidence.predictor.margins(sides[1])
            changes = moves.reshape(-1, *log_odds.shape)
        is_against_first = record.link.kind == "multinomial"
        if is_against_first:
            log_odds, changes = log_odds[1:] - log_odds[0], changes[:, 1:] - changes[:, :1]
        if evidence:  # How far a separated or an aliased term got says nothing.
            log_odds[(np.abs(changes[evidence.rank :]) > _ROUNDING).any(axis=0)] = np.nan
        found = errors.wald(log_odds, errors.of(changes, _ROUNDING))
        if is_profiled := record.firth and evidence and errors.sandwich is None:
            known = changes[: evidence.rank]
            lower, upper, p = errors.inference.profile(log_odds, known, found.se > 0, errors.level)
            found = found._replace(lower=lower, upper=upper, p=p)
        ratios = np.exp([found.coef, found.lower, found.upper])
    numbers = {"log_odds": found.coef, "se": found.se}
    numbers |= dict(zip(("odds_ratio", "lower", "upper"), ratios, strict=True)) | {"p": found.p}
    labels = [settings.by_name(schema, own | (a if len(ours) > 1 else {})) for own, (a, _) in cases]
    compared = [
        "each setting" if len(side) > 1 else _in_words(settings.by_name(schema, side[0]))
        for side in (ours, theirs)
    ]
    whose = f"each class against {record.classes[0]}" if is_against_first else outcome(record)
    heading = f"{' against '.join(compared)}: {whose}"
    note = (
        errors.obstacle
        or f"The {100 * errors.level:g}% limits are of the odds ratio. {errors.remark}"
    )
    if is_profiled:
        note = f"{note.strip()} They and the p-values are from the profile of Firth's likelihood."
    if np.isnan(log_odds).any():
        note += " A blank row rests on terms that are separated or aliased."
    return _table(labels, record.classes[is_against_first:], numbers, heading, note)


def adjusted_risks(rows: Rows, errors: StandardErrors, at: Any, by: Any) -> ResultTable:
    record = errors.inference.record
    if isinstance(at, str | list | tuple):
        positions = [record.schema.find(name, "at") for name in checks.listed(at)]
        values = [_spread_over(record, position, rows) for position in positions]
        checks.whole_number(math.prod(map(len, values)), "The number of settings", 1, _MOST_TERMS)
        wanted = [dict(zip(positions, one, strict=True)) for one in itertools.product(*values)]
    else:
        wanted = settings.grid(record.schema, at, "at")
    with working():
        labels, averages = zip(
            *((label, one.average()) for label, one in _populations(rows, errors, wanted, by)),
            strict=True,
        )
    found, shown = effects.risk_limits(averages, errors), _shown_classes(record)
    numbers = {"risk": found.coef, "se": found.se, "lower": found.lower, "upper": found.upper}
    heading = (
        f"The average probability of {_whose(record)}, over {counted(rows.count(None), 'row')}"
    )
    heading += ", with these values set in all" * bool(wanted[0])
    note = (
        errors.obstacle
        or f"Intervals are {100 * errors.level:g}% Wald, on the log-odds. {errors.remark}"
    )
    if record.status == "separated" and np.isnan(found.se).any():
        note = f"{note.strip()} What is blank rests on separated terms. A Firth fit gives it."
    numbers = {name: one[shown] for name, one in numbers.items()}
    return _table(list(labels), record.classes, numbers, heading, note)


def on_the_probability_scale(effect: Effect, rows: Rows, errors: StandardErrors) -> Effect:
    """The adjusted risk at each point of an effect."""
    record, schema = effect.record, effect.record.schema
    variables, by_variable = record.components.variables(effect.component), []
    if any(part for _, part in variables):
        raise InputError("A part of a date cannot be set by itself, so it has no adjusted risk.")
    for (at, _), (values, levels) in zip(variables, effect.outline.grids, strict=True):
        fill = schema.fields[at].fill if schema.fields else 0.0
        own = [Value(one, one) for one in values] + [Value("", fill, one) for one in levels]
        by_variable.append([(at, value) for value in own])
    with working():
        whole = Population.of(record, _evidence(errors), rows)
        averages = [whole.at(dict(one)).average() for one in itertools.product(*by_variable)]
        overall = whole.average().probabilities
    found, shown = effects.risk_limits(averages, errors), _shown_classes(record)
    if np.isnan(found.coef).any():
        raise InputError("These risks rest on separated terms. Fit with a penalty, or firth=True.")
    note = f"The band is a pointwise {100 * errors.level:g}% interval."
    note = "Bands on this scale need lam=0 or a formula with s(...)." if errors.obstacle else note
    ends = {"lower": found.lower[shown], "upper": found.upper[shown]}
    return effect._replace(heights=found.coef[shown], **ends, note=note, risk=overall[shown])


def marginal_effects(rows: Rows, errors: StandardErrors, scale: str, at: Any, by: Any) -> Summary:
    record, evidence = errors.inference.record, _evidence(errors)
    as_ratio = checks.choice(scale, "scale", ("difference", "ratio")) == "ratio"
    checks.whole_number(
        len(record.terms), "For marginal effects, the number of terms", 1, _MOST_TERMS
    )
    by_whole_unit: list[str] = []
    with working():
        wanted = settings.grid(record.schema, at, "at")
        each = [
            (label, *found)
            for label, population in _populations(rows, errors, wanted, by)
            for found in effects.marginal_effects(population, as_ratio, by_whole_unit)
        ]
    if not each:
        raise InputError("This model has no number or category, so it has no marginal effects.")
    labels, terms, values, changes = (list(part) for part in zip(*each, strict=True))
    shown, moves = _shown_classes(record), None
    coef = np.array(values).T[shown]
    found = Estimates.without_errors(coef)
    if evidence is not None:
        moves = np.moveaxis(np.array(changes), 0, -1)[:, shown]
        se = errors.of(moves, 1e-5 * np.abs(moves[: evidence.rank]).max(axis=0, initial=0))
        # Along a separation the probabilities have stopped moving, so its terms are found by name.
        unknown = evidence.directions[evidence.rank :, :, :-1].any(axis=(0, 1))
        se[:, np.isin(terms, np.array(record.terms.names)[unknown])] = np.nan
        found = errors.wald(coef, se)
    coef[:, np.isin(terms, record.separating)] = np.nan  # Its size is only how far the fit went.

    remark = errors.remark
    if by_whole_unit:
        remark += (
            f" For {listing(dict.fromkeys(by_whole_unit))}, it is the change for one more unit."
        )
    if record.firth and evidence:
        remark += " The limits are Wald's, by the delta method, and not those of Firth's profile."
    if record.offset:
        remark += " The offset is held fixed."
    what = "Ratio of the average probability" if as_ratio else "Average change in the probability"
    heading = (
        f"{what} of {_whose(record)}, over {counted(rows.count(None), 'row')}:\n"
        "for one unit of a number, for a flag from 0 to 1, or for a level against its reference"
    )
    pairs = zip(terms, labels, strict=True)
    names = [f"{term} | {_in_words(label)}" if label else term for term, label in pairs]
    rare = {
        name: record.terms.rare[term]
        for name, term in zip(names, terms, strict=True)
        if term in record.terms.rare
    }
    summary = Summary.of(record, heading, names, found, [remark.strip()], None, errors, moves)
    return replace(summary, _ratio="risk" * as_ratio, _rare=rare)


def _evidence(errors: StandardErrors) -> Evidence | None:
    return None if errors.obstacle else errors.evidence


def _populations(
    rows: Rows, errors: StandardErrors, wanted: list[Setting], by: Any
) -> Iterator[tuple[dict[str, Any], Population]]:
    """Each group of the rows at each setting, with the words for both."""
    record, evidence = errors.inference.record, _evidence(errors)
    groups: Any = {None: np.flatnonzero(rows.all_weights)}
    if by is not None:
        groups = grouping.in_order(grouping.members(rows, by, None, record.schema))
    for group, members in groups.items():
        population = Population.of(record, evidence, rows.take(members))
        for setting in wanted:
            values, name = (
                settings.by_name(record.schema, setting),
                by if isinstance(by, str) else "group",
            )
            label = {} if by is None else {f"{name} (observed)" if name in values else name: group}
            yield label | values, population.at(setting)


def _spread_over(record: Record, at: int, rows: Rows) -> list[Value]:
    """All levels of a category or a flag, or else some quantiles of a number."""
    if len(usual := settings.usual(record, at)) > 1:
        return usual
    encoded = record.schema.read(rows.table, rows.roles.values())[0]
    if (column := record.schema.number_column(at)) is None:
        raise InputError(f"{record.schema.inputs.names[at]!r} has no values to go through.")
    shares = [0.1, 0.25, 0.5, 0.75, 0.9]
    values = np.quantile(
        encoded.column(column), shares, method="inverted_cdf", weights=rows.all_weights
    )
    field = record.schema.fields[at] if record.schema.fields else None
    is_date = field and field.kind == "date"
    return [
        Value(field.text_of(one) if field and is_date else one, one)
        for one in np.unique(values).tolist()
    ]


def _shown_classes(record: Record) -> Any:
    return slice(None) if record.link.positive is None else [record.link.positive]


def _whose(record: Record) -> str:
    if record.sample.grouped:
        return "a success"
    if record.positive is None:
        return "each class"
    return text.printable(
        f"{record.target} = {record.positive}" if record.target else record.positive
    )


def _in_words(label: dict[str, Any]) -> str:
    return ", ".join(f"{name}={as_text(value, 6)}" for name, value in label.items())


def _table(
    labels: list[dict[str, Any]],
    classes: list[Any],
    numbers: dict[str, Any],
    heading: str,
    note: str,
) -> ResultTable:
    """`numbers` have the shape (classes, labels)."""
    count, columns = len(next(iter(numbers.values()))), dict[str, Any]()
    if count > 1:
        columns["class"] = np.array(classes, object).repeat(len(labels))
    for name in labels[0]:
        values = np.fromiter((label[name] for label in labels), object)
        is_plain = all(map(checks.is_number, values))
        columns[apart_from(name, ["class", *numbers])] = np.tile(
            values.tolist() if is_plain else values, count
        )
    columns |= {name: one.ravel() for name, one in numbers.items()}
    return ResultTable(columns, text.printable(heading), note.strip())
