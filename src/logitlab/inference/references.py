"""A model's coefficients against other reference levels, or another reference class."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from logitlab.arrays import Indices
from logitlab.errors import InputError
from logitlab.model.evidence import Evidence
from logitlab.model.record import Record
from logitlab.table import labels, levels
from logitlab.table.fields import Field
from logitlab.table.schema import Schema

ByColumn = Mapping[Any, Any]


def _named(schema: Schema, column: Any, level: Any) -> tuple[int, Field, int]:
    """The input and the level that one entry of `reference` names."""
    at = schema.find(column, "reference")
    name = schema.inputs.names[at]
    if not schema.fields or schema.fields[at].kind != "category":
        raise InputError(f"{name!r} has no reference level to change.")
    code = labels.find(levels.as_text(level), schema.level_names(at), f"The reference of {name!r}")
    return at, schema.fields[at], code


def with_bases(record: Record, reference: ByColumn) -> Record:
    """With a penalty every level has a term, so a reference changes only the odds ratios."""
    fields = list(record.schema.fields or ())
    for at, field, level in (_named(record.schema, *entry) for entry in reference.items()):
        fields[at] = field._replace(base=level)
    schema = replace(record.schema, fields=fields)
    return replace(record, terms=replace(record.terms, schema=schema))


def restated(
    evidence: Evidence, order: Indices, record: Record, names: list[str], reference: ByColumn
) -> tuple[Evidence, int]:
    """The evidence with its columns in `order`, and its reference class. It updates `names`.

    A new reference is a linear change of the coefficients, so their directions change likewise.
    """
    stack = np.concatenate([[evidence.coef, evidence.infinite], evidence.directions])[..., order]
    schema, base_class, first_flat = record.schema, 0, 2 + evidence.rank
    sizes = np.abs(stack[first_flat:]).max(axis=(1, 2), initial=0)[:, None, None]
    for column, level in reference.items():
        is_target = column in ("class", record.target) and column not in schema.inputs.names
        if is_target and len(record.classes) > 2:
            base_class = labels.find(level, record.classes, "reference")
            stack = stack - stack[:, [base_class]]
            continue
        at, field, new = _named(schema, column, level)
        name, known, terms = schema.inputs.names[at], schema.level_names(at), record.terms.using(at)
        if not (field.reference and record.has_intercept):
            raise InputError(f"{name!r} has no reference level to change.")
        if len(terms) != len(known) - 1 or not record.terms.is_level[terms].all():
            raise InputError(
                f"Set the reference of {name!r} in the formula: C({name}, Treatment(level))."
            )
        effects = np.insert(stack[..., terms + 1], field.base_level, 0.0, axis=-1)
        stack[..., terms + 1] = np.delete(effects - effects[..., [new]], new, axis=-1)
        stack[..., 0] += effects[..., new]
        for place, text in zip(terms + 1, known[:new] + known[new + 1 :], strict=True):
            names[place] = f"{name}={text}"
    if reference:  # What has cancelled to rounding level is zero.
        stack[first_flat:] *= np.abs(stack[first_flat:]) > 1e-9 * sizes
    infinite = np.sign(stack[1]) * stack[first_flat:].any(axis=0)
    return evidence._replace(coef=stack[0], infinite=infinite, directions=stack[2:]), base_class
