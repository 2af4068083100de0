"""`groups` and `penalty_weights`, from the ways in which users give them to one value a term."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.errors import InputError, counted
from logitlab.options.checks import listed
from logitlab.table.table import Table
from logitlab.terms.terms import Terms


def resolved(groups: Any, weights: Any, terms: Terms) -> tuple[Indices | None, Floats | None]:
    """Each term's group, and the weight of the term or of its group."""
    if groups is None and weights is None:
        return None, None
    codes, labelled = (np.arange(len(terms)), {}) if groups is None else _groups(groups, terms)
    by_group = _weights(weights, np.sqrt(np.bincount(codes)), codes, labelled, terms)
    return None if groups is None else codes, by_group[codes]


def _finder(terms: Terms, role: str) -> Callable[[Any], list[int]]:
    """A function from a position, a term's name or a category's name to the terms that it means."""
    groups = terms.groups()
    known = Table([*terms.names, *groups], [], True, "The model")

    def find(name: Any) -> list[int]:
        if isinstance(name, int | np.integer) and 0 <= name < len(terms):
            return [int(name)]
        at = known.find(str(name), role)
        return [at] if at < len(terms) else groups[known.names[at]].tolist()

    return find


def _groups(given: Any, terms: Terms) -> tuple[Indices, dict[Any, int]]:
    """Each term's group, and the groups that have labels. A term that is not named is alone."""
    count, items = len(terms.names), listed(given)
    if isinstance(given, str):
        if given != "columns":
            raise InputError(f"groups must be 'columns', lists of names or labels, not {given!r}.")
        given = {name: [name] for name in terms.groups()}
    elif not isinstance(given, Mapping) and all(np.ndim(item) == 0 for item in items):
        if len(items) != count:
            raise InputError(
                f"groups must give a label for each of the {counted(count, 'term')}, not "
                f"{len(items):,}, or else lists of names such as [['a', 'b'], ['c']]."
            )
        labels, codes = np.unique(items, return_inverse=True)
        return codes, {label: code for code, label in enumerate(labels.tolist())}
    named = given if isinstance(given, Mapping) else dict(enumerate(items))
    codes, find = np.full(count, -1), _finder(terms, "groups")
    for code, names in enumerate(named.values()):
        positions = [at for name in listed(names) for at in find(name)]
        if taken := [at for at in positions if codes[at] >= 0]:
            raise InputError(f"{terms.names[taken[0]]!r} is in more than one of the groups.")
        if not positions:
            raise InputError("One of the groups is empty.")
        codes[positions] = code
    codes[codes < 0] = len(named) + np.arange(np.count_nonzero(codes < 0))
    return codes, {label: code for code, label in enumerate(named)}


def _weights(
    given: Any, usual: Floats, codes: Indices, labelled: dict[Any, int], terms: Terms
) -> Floats:
    """One for each group."""
    if given is None:
        return usual
    try:
        values = np.array(list(given.values()) if isinstance(given, Mapping) else given, float)
    except TypeError, ValueError:
        values = np.array(np.nan)
    if values.ndim > 1 or not ((values >= 0) & (values < np.inf)).all():
        raise InputError("penalty_weights must be finite numbers that are not negative.")
    if isinstance(given, Mapping):
        find = _finder(terms, "penalty_weights")
        for name, value in zip(given, values, strict=True):
            own = labelled[name] if name in labelled else codes[find(name)]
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
