"""Which blocks a model gets: one for each input of a table, or those that a formula names.

A penalised fit gives every level a term. Without a penalty that would make the terms collinear, so
`references` asks for one level of each category to be left out, by R's rule.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from logitlab import limits
from logitlab.errors import InputError, listing
from logitlab.table import labels, levels
from logitlab.table.schema import Schema
from logitlab.terms import expressions
from logitlab.terms.axes import Groups, Knots
from logitlab.terms.block import Block
from logitlab.terms.category import Category, Levels
from logitlab.terms.formula import Expression, FormulaTerm
from logitlab.terms.formula_parser import Formula, declared_category, smoothed
from logitlab.terms.numeric import Numeric
from logitlab.terms.smooth import Smooth
from logitlab.terms.terms import Terms

_BYTES_PER_TERM = 240.0  # for its name, statistics and coefficients


def of_table(schema: Schema, references: bool, intercept: bool) -> Terms:
    blocks: list[Block] = [Numeric(0, len(schema.numeric))]
    if schema.fields is None:
        return Terms(schema, blocks)
    # Without an intercept, the first category keeps all of its levels and stands in for one.
    fields, has_constant = list(schema.fields), intercept
    for at, field in enumerate(schema.fields):
        if field.kind == "category":
            has_reference = references and has_constant and bool(field.levels)
            fields[at] = field._replace(reference=has_reference)
            has_constant = True
        if kept := list(range(fields[at].reference, schema.level_count(at))):
            blocks.append(Category([Levels(at, kept)]))
    return Terms(replace(schema, fields=fields), blocks)


def of_formula(formula: Formula, schema: Schema, references: bool) -> Terms:
    """A formula's terms. Knots and the like are set later, by `Terms.learned`."""
    inputs = {name: schema.find(name, "the formula") for name in formula.columns}
    fields = list(schema.fields or ())

    def category(text: str) -> tuple[str, object] | None:
        """The column and the reference level that a factor names, if it is a category."""
        name = expressions.column_of(expressions.parsed(text))
        is_text = name is not None and schema.number_column(inputs[name]) is None
        return (name, None) if name and is_text else declared_category(text)

    def of_levels(name: str, reference: object, reduced: bool) -> Levels:
        at = inputs[name]
        known = schema.level_names(at)
        (base,) = [0] if reference is None else labels.match([levels.as_text(reference)], known)
        if base is None:
            raise InputError(f"{name!r} has no level {reference!r}. It has {listing(known)}.")
        if reference is not None or references:
            fields[at] = fields[at]._replace(base=base, reference=reduced or fields[at].reference)
        return Levels(at, [level for level in range(len(known)) if level != base or not reduced])

    def expression_of(text: str) -> Expression:
        names = expressions.columns_in(expressions.parsed(text))
        return Expression(text, {name: inputs[name] for name in names}, 1, [])

    def axis_of(text: str) -> Any:
        """A stand-in, until `Smooth.learned` has seen the rows."""
        if found := category(text):
            return Groups(inputs[found[0]], np.ones(1), np.zeros(0, np.intp))
        if curve := smoothed(text):
            text = curve[0]
        expression, none = expression_of(text), np.zeros(0, np.intp)
        used = expression.inputs
        if not used or any(schema.number_column(at) is None for at in used.values()):
            raise InputError(f"s(...) needs a numeric column, not {text!r}.")
        return Knots(min(used.values()), np.ones(2), np.arange(2.0), none, none, expression)

    # A factor loses its reference level if the rest of its term is already in the model.
    spanned: list[set[str]] = [set()] if formula.intercept else []
    blocks: list[Block] = []
    for texts in formula.terms:
        if any(map(smoothed, texts)):
            if len(texts) > 2:
                raise InputError(
                    f"A curve can be crossed with one factor, not as in {':'.join(texts)}."
                )
            blocks.append(Smooth(list(map(axis_of, texts))))
            continue
        keys = [(category(text) or [text])[0] for text in texts]
        factors: list[Expression | Levels] = []
        for text, key in zip(texts, keys, strict=True):
            if found := category(text):
                rest = set(keys) - {key}
                factors.append(of_levels(*found, references and rest in spanned))
                spanned.append(rest)
            else:
                factors.append(expression_of(text))
        spanned.append(set(keys))
        blocks.append(block_of(factors, schema))
    for at in dict.fromkeys(inputs.values()):
        if schema.number_column(at) is not None:  # Its levels are its blanks and codes.
            blocks.append(Category([Levels(at, list(range(schema.level_count(at))))]))
    count = sum(block.width for block in blocks)
    advice = "Use fewer levels or interactions."
    limits.require_memory(_BYTES_PER_TERM * count, f"The formula's {count:,} terms", advice)
    schema = replace(schema, fields=schema.fields and fields)
    return Terms(schema, [block for block in blocks if block.width], by_input=False)


def block_of(factors: list[Expression | Levels], schema: Schema) -> Block:
    """The simplest kind of block that can hold one term of a formula."""
    categories = [one for one in factors if isinstance(one, Levels)]
    if len(categories) == len(factors):
        return Category(categories)
    match factors:
        case [Expression(text, inputs)] if expressions.is_column(text):
            if (column := schema.number_column(*inputs.values())) is not None:
                return Numeric(column, column + 1)
    return FormulaTerm(factors)
