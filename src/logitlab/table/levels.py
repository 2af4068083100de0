"""Cleaning the levels of a category or a target: blanks, and variants of one spelling."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from logitlab.arrays import Array
from logitlab.table import cells, labels
from logitlab.table.table import Coded, Column, Table

_SHORT_CODE = re.compile("[A-Z]{2,5}")
_MOST_CODES = 1_000
_WHOLE_FLOAT = re.compile(r"-?(?:0|[1-9]\d{0,14})[.,]0")


def as_text(level: Any) -> str:
    """The name of a level. 2 and 2.0 are one, since a gap turns a column of integers to floats."""
    if isinstance(level, str):
        return str(int(level[:-2])) if _WHOLE_FLOAT.fullmatch(level) else level
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)


def blank_test(na_values: Collection[Any], not_missing: Collection[Any]) -> Callable[[Any], bool]:
    extra = {cells.folded(as_text(value)) for value in na_values}
    spared = {cells.folded(value) for value in not_missing if isinstance(value, str)}

    def is_blank(level: Any) -> bool:
        if isinstance(level, str) and cells.is_missing(level) and cells.folded(level) not in spared:
            return True
        return bool(extra) and cells.folded(as_text(level)) in extra

    return is_blank


def without_blanks(
    column: Coded, na_values: Collection[Any] = (), not_missing: Collection[Any] = ()
) -> Coded:
    """Treat `na_values` and the usual spellings of a blank as missing, except `not_missing`."""
    if not na_values and set(map(type, column.levels)) <= {int, float}:
        return column
    gone = list(map(blank_test(na_values, not_missing), column.levels))
    if not any(gone):
        return column
    pairs = zip(column.levels, gone, strict=True)
    return labels.merged(column, [None if out else level for level, out in pairs])


def has_code_na(column: Column, table: Table) -> bool:
    """Whether NA is one short code among others, as North America is beside EU."""
    if not isinstance(column, Coded) or len(column.levels) > _MOST_CODES or table.na_is_blank:
        return False
    pairs = zip(column.levels, column.counts() > 0, strict=True)
    words = {str(level).strip() for level, used in pairs if used}
    others = {word for word in words if not cells.is_missing(word)}
    codes = all(map(_SHORT_CODE.fullmatch, others)) and not others & {"YES", "NO", "LOW", "HIGH"}
    codes &= not set("".join(others)) <= set("ACGT")  # genotypes
    return "NA" in words and codes and any(len(word) == 2 or word == "EMEA" for word in others)


def tidied(column: Coded, counts: Array) -> tuple[Coded, dict[Any, str]]:
    """Join the levels that differ only in spacing, case or a final dot, as the commonest one.

    `counts` are the training rows of each level. Also returns each join's description, by level.
    """
    spellings: dict[Any, dict[Any, float]] = defaultdict(lambda: defaultdict(float))
    trimmed = [" ".join(one.split()) if isinstance(one, str) else one for one in column.levels]
    keys = [cells.folded(one).removesuffix(".") if isinstance(one, str) else one for one in trimmed]
    if len(set(keys)) == len(keys):
        return replace(column, levels=trimmed), {}
    for key, level, count in zip(keys, trimmed, counts.tolist(), strict=True):
        spellings[key][level] += count
    names = trimmed
    if not _case_has_meaning(list(spellings.values())):
        names = [max(sorted(spellings[key]), key=spellings[key].__getitem__) for key in keys]
    joined = defaultdict(list)
    for level, name in zip(column.levels, names, strict=True):
        joined[name].append(level)
    several = {name: sorted(group) for name, group in joined.items() if len(group) > 1}
    joins = {name: " = ".join(map(repr, group)) for name, group in several.items()}
    return labels.merged(column, names), joins


def _case_has_meaning(groups: list[dict[Any, float]]) -> bool:
    """Whether these are codes that differ by case throughout, such as a to z and A to Z."""
    if len(groups) == 1:
        return True  # as in AA, Aa and aa
    words = [str(level) for group in groups for level in group]
    mixed = [w for w in words if w not in (w.lower(), w.upper(), w.title(), w.capitalize())]
    if 2 * len(mixed) > len(words):
        return True  # They are keys, such as aB3x.
    split = [group for group in groups if len(group) > 1]
    minority = sum(sum(group.values()) - max(group.values()) for group in split)
    codes = all(len(word) <= 2 or any(map(str.isdigit, word)) for word in words)
    balanced = minority >= 0.1 * sum(sum(group.values()) for group in split)
    return codes and balanced and len(split) >= max(3, len(groups) / 3)
