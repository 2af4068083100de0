"""The texts that stand for a category's levels, as lists, for languages that cannot run our reader.

Each candidate spelling is put to that reader, so a list never disagrees with it.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from logitlab.export import runtime
from logitlab.export.program import Input
from logitlab.table import cells, labels, levels
from logitlab.table.fields import Field

_MOST_DECIMALS = 2  # with which a database may write a level that is a number


class Spellings(NamedTuple):
    """Both map a code to its texts. No text is in both."""

    exact: dict[int, list[str]]  # If the model merges levels, spaces around these are ignored.
    loose: dict[int, list[str]]  # These are in lower case, with single spaces between words.


def of_levels(column: Input) -> Spellings:
    _, field, merges, blank, new = column
    settings = field.na_values, field.not_missing
    read = runtime.level_reader(field.levels, merges, *settings, blank, new)
    is_blank = levels.blank_test(*settings)
    by_key: dict[str, set[str]] = defaultdict(set)
    for text in _candidates(field):
        for key in _keys(text):
            by_key[key].add(text)
    exact: dict[int, set[str]] = defaultdict(set)
    loose: dict[int, set[str]] = defaultdict(set)
    for key, texts in by_key.items():
        if (merges or is_blank(key)) and len(set(map(read, [key, *texts]))) == 1:
            loose[read(key)].add(key)
        else:
            for text in texts:
                exact[read(text)].add(text)
    for code, level in enumerate(field.levels):
        exact[code] |= {text for text in _with_fewer_digits(level) if read(text) == new}

    def in_order(found: dict[int, set[str]]) -> dict[int, list[str]]:
        return {code: sorted(found[code]) for code in sorted(found) if found[code] and code != new}

    return Spellings(in_order(exact), in_order(loose))


def of_blank_numbers(field: Field) -> list[str]:
    """In lower case."""
    usual = cells.MISSING if field.kind == "boolean" else cells.MISSING_NUMBER
    return sorted(usual | {cells.folded(str(one)) for one in field.na_values})


def _with_fewer_digits(level: str) -> list[str]:
    """A level that is a fraction as SQLite writes it, and as a column of single precision does."""
    if not (level.replace(".", "", 1).lstrip("-").isdecimal() and "." in level):
        return []
    value = float(level)
    texts, single = [f"{value:.15g}"], np.float32(value)
    return [*texts, str(single)] if float(single) == value else texts


def _candidates(field: Field) -> Iterator[str]:
    truths = [*cells.TRUE_WORDS, *cells.FALSE_WORDS, "0", "1"]
    yield from cells.MISSING
    for text in [*field.levels, *field.spellings, *map(str, field.na_values), *truths]:
        yield from (text, text.removesuffix("."), text.removesuffix(".") + ".")
        if (value := cells.number(text)) is not None:
            yield from (f"{value:.{decimals}f}" for decimals in range(_MOST_DECIMALS + 1))
        if moment := labels.iso_moment(text):
            yield from (str(moment), moment.isoformat(), str(moment.date()))
        if not text.isascii():  # Databases differ in which letters they can put in lower case.
            cases = text, text.lower(), text.upper(), text.title(), text.capitalize()
            for form in ("NFC", "NFD", "NFKC"):
                for one in cases:
                    yield from (unicodedata.normalize(form, one + end) for end in ("", "."))


def _keys(text: str) -> set[str]:
    """The text in lower case, in each way that a database may put it so."""
    spaced = " ".join(text.split())
    by_letter = "".join(one.lower()[0] for one in spaced)
    only_ascii = "".join(one.lower() if one.isascii() else one for one in spaced)
    return {spaced.lower(), by_letter, only_ascii}
