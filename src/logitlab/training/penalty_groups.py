"""`groups` and `penalty_weights`, from the ways in which users give them to one value a term."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.errors import InputError, counted
from logitlab.model.record import named_terms
from logitlab.options.checks import listed
from logitlab.table.schema import Schema
from logitlab.table.table import Table


class _Terms:
    """The terms in the user's order, which can be found by their own name or their column's."""

    def __init__(self, schema: Schema, factors: Indices | None) -> None:
        self.names, self.order = named_terms(schema, factors)
        self.of_column: dict[str, list[int]] = {}
        position_of = {name: position for position, name in enumerate(self.names)}
        if formula := schema.formula:
            for term, span in zip(formula.terms, formula.spans, strict=True):
                if len(span) > 1:
                    self.of_column[":".join(map(formula.title, term))] = list(span)
        for at, levels in () if formula else schema.indicators():
            if at not in schema.numeric:
                self.of_column[schema.inputs.names[at]] = [position_of[name] for name in levels]

    def find(self, name: Any, role: str) -> list[int]:
        if isinstance(name, int | np.integer) and 0 <= name < len(self.names):
            return [int(name)]
        known = [*self.names, *self.of_column]
        at = Table(known, [], True, "The model").find(str(name), role)
        return self.of_column[known[at]] if at >= len(self.names) else [at]


def resolved(
    groups: Any, weights: Any, schema: Schema, factors: Indices | None
) -> tuple[Indices | None, Floats | None]:
    """Each term's group, and its own or its group's weight, in the order of `Record.coef`."""
    terms = _Terms(schema, factors)
    codes, members = (np.arange(len(terms.names)), {}) if groups is None else _groups(groups, terms)
    found = _weights(weights, np.sqrt(np.bincount(codes)), codes, members, terms)[codes]
    back = np.argsort(terms.order)
    return None if groups is None else codes[back], found[back]


def _groups(given: Any, terms: _Terms) -> tuple[Indices, dict[Any, int]]:
    """Each term's group, and the groups that have labels. A term that is not named is alone."""
    count, items = len(terms.names), listed(given)
    if isinstance(given, str):
        if given != "columns":
            raise InputError(f"groups must be 'columns', lists of names or labels, not {given!r}.")
        given = {name: [name] for name in terms.of_column}
    elif not isinstance(given, Mapping) and all(np.ndim(item) == 0 for item in items):
        if len(items) != count:
            raise InputError(
                f"groups must give a label for each of the {counted(count, 'term')}, not "
                f"{len(items):,}, or else lists of names such as [['a', 'b'], ['c']]."
            )
        labels, codes = np.unique(items, return_inverse=True)
        return codes, {label: code for code, label in enumerate(labels.tolist())}
    named = given if isinstance(given, Mapping) else dict(enumerate(items))
    codes = np.full(count, -1)
    for code, names in enumerate(named.values()):
        positions = [at for name in listed(names) for at in terms.find(name, "groups")]
        if taken := [at for at in positions if codes[at] >= 0]:
            raise InputError(f"{terms.names[taken[0]]!r} is in more than one of the groups.")
        if not positions:
            raise InputError("One of the groups is empty.")
        codes[positions] = code
    codes[codes < 0] = len(named) + np.arange(np.count_nonzero(codes < 0))
    return codes, {label: code for code, label in enumerate(named)}


def _weights(
    given: Any, usual: Floats, codes: Indices, labelled: dict[Any, int], terms: _Terms
) -> Floats:
    """One for each group."""
    if given is None:
        return usual
    try:
        values = np.array(list(given.values()) if isinstance(given, Mapping) else given, float)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if values.ndim > 1 or not ((values >= 0) & (values < np.inf)).all():
        raise InputError("penalty_weights must be finite numbers that are not negative.")
    if isinstance(given, Mapping):
        for name, value in zip(given, values, strict=True):
            own = labelled[name] if name in labelled else codes[terms.find(name, "penalty_weights")]
            usual[own] = value
    elif values.size == len(codes) or not values.ndim:
        usual[codes] = values
        if (usual[codes] != values).any():
            raise InputError("penalty_weights must be the same for all terms of a group.")
    elif values.size == len(usual):
        return values
    else:
        groups = f" or the {counted(len(usual), 'group')}" * (len(usual) < len(codes))
        raise InputError(
            f"penalty_weights must have one number for each of the {counted(len(codes), 'term')}"
            f"{groups}, not {values.size:,}, or else map names to numbers."
        )
    return usual
