"""The table that journals print: rows and events by level, and crude and adjusted odds ratios."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from logitlab import progress
from logitlab.api import summaries
from logitlab.api.summaries import Coefficients
from logitlab.arrays import Floats, as_dense
from logitlab.dataset.examples import Examples
from logitlab.errors import InputError
from logitlab.inference.standard_errors import StandardErrors
from logitlab.report.journal import Journal, Line
from logitlab.table.table import Table
from logitlab.terms.components import values_of
from logitlab.terms.numeric import Numeric
from logitlab.terms.terms import Terms


class _Level(NamedTuple):
    label: str
    term: str | None  # None for a reference, or for a curve
    members: Any  # which rows
    is_rare: bool = False


def table(errors: StandardErrors, interval: Any, reference: Any, names_rare: bool) -> Journal:
    inference, record = errors.inference, errors.inference.record
    if record.lam or record.smoothing or not record.has_intercept:
        raise InputError("Crude odds ratios need a fit with lam=0, an intercept and no curves.")
    if errors.obstacle:
        raise InputError(errors.obstacle)
    examples = inference.analysis_for("A crude odds ratio").problem.features.examples.sample
    adjusted, components = summaries.coefficients(errors, interval, reference), record.components
    crossed = components.inputs[(components.inputs[:, 1:] >= 0).any(axis=1)]
    # A reader expects the counts of the sample, and not those that sampling weights stand for.
    weights = (
        examples.weights
        if errors.weight_kind == "count" or record.sample.grouped
        else 1.0 * (examples.weights > 0)
    )
    classes = (
        [record.link.positive]
        if record.positive is not None
        else np.delete(np.arange(len(record.classes)), adjusted.base_class)
    )
    lines, clock, names = [], progress.Clock(), record.schema.inputs.names
    for at, name in enumerate(names):
        clock.report(f"the crude odds ratio of {name}", at / len(names))
        terms, crude = _own_terms(record.terms, at), None
        levels = list(_levels(terms, at, examples, adjusted.names))
        if any(level.term for level in levels):
            own = errors.like(inference.with_terms(terms))
            if not own.obstacle:
                crude = summaries.coefficients(own, interval, _for(reference, terms, at))
        for level, code in ((level, int(code or 0)) for code in classes for level in levels):
            output = 0 if len(classes) == 1 else code
            is_reference = level.term is None and len(levels) > 1
            pair = (
                _ratio(one, output, level.term, is_reference)
                for one in (crude, None if at in crossed else adjusted)
            )
            rows, events = (
                weights @ level.members,
                weights @ (level.members & (examples.codes == code)),
            )
            words, is_hidden = (
                (record.classes[code], name, level.label),
                level.is_rare and not names_rare,
            )
            lines.append(
                Line(
                    *words,
                    float(rows),
                    float(events),
                    next(pair),
                    next(pair),
                    is_reference,
                    is_hidden,
                )
            )
    if not lines:
        raise InputError("This model has no columns, so it has no odds ratios.")
    against = str(record.classes[adjusted.base_class or 0]) if len(classes) > 1 else None
    return Journal(lines, errors.level, against)


def _own_terms(terms: Terms, at: int) -> Terms:
    """The terms that are made of this input alone."""
    schema, blocks = terms.schema, []
    for block in terms.blocks:
        if (inputs := block.inputs(schema)).size and np.isin(inputs, [at, -1]).all():
            blocks.append(block)
        elif isinstance(block, Numeric) and at in inputs:
            column = int(schema.numeric.searchsorted(at))
            blocks.append(Numeric(column, column + 1))
    return replace(terms, blocks=blocks)


def _for(reference: Any, terms: Terms, at: int) -> dict[Any, Any]:
    """The entries of `reference` that are about this input, or about the classes."""
    given: Mapping[Any, Any] = reference or {}
    names = Table(terms.schema.inputs.names, [], True)
    return {key: level for key, level in given.items() if names.search([str(key)])[0] in (at, None)}


def _levels(terms: Terms, at: int, examples: Examples, named: list[str]) -> Iterator[_Level]:
    schema, encoded, everyone = terms.schema, examples.encoded, np.ones(len(examples.codes), bool)
    name, field = schema.inputs.names[at], schema.fields[at] if schema.fields else None
    if field and field.kind == "category" and terms.is_level.any():
        for code, level in enumerate(schema.level_names(at)):
            term = f"{name}={level}" if f"{name}={level}" in named else None
            yield _Level(level, term, encoded.codes[at] == code, code in field.rare)
        return
    by_block = [as_dense(values_of(block, None, encoded)) for block in terms.blocks]
    values = np.hstack([np.zeros((len(everyone), 0)), *by_block])
    own = [term for block in terms.blocks for term in block.names(schema)]
    is_indicator = ((values == 0) | (values == 1)).all(axis=0)
    if terms.is_basis.any() or np.count_nonzero(~is_indicator) > 1 or not own:
        yield _Level("(a curve)" if own else "", None, everyone)
        return
    is_boolean = field is not None and field.kind == "boolean"
    if is_indicator.all():
        label = ("false" if is_boolean else "0") if own == [name] else "(the rest)"
        yield _Level(label, None, ~values.any(axis=1))
    for term, column, is_flag in zip(own, values.T, is_indicator, strict=True):
        plain = ("true" if is_boolean else "1") if is_flag else "per unit"
        members = column == 1 if is_flag else ~values[:, is_indicator].any(axis=1)
        yield _Level(
            plain
            if term == name
            else term.rpartition("=")[2]
            if term.startswith((f"{name}=", "cut("))
            else term,
            term,
            members,
        )


def _ratio(found: Coefficients | None, output: int, term: str | None, is_reference: bool) -> Floats:
    """The log-odds ratio, its limits and its p-value."""
    if found is None or term not in found.names:
        return np.array([0.0 if found and is_reference else np.nan, np.nan, np.nan, np.nan])
    coef, _, p, lower, upper = (one[output, found.names.index(term)] for one in found.found)
    return np.array([coef, lower, upper, p])
