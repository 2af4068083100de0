"""Text that is really a column of measurements: with a unit, or with some cells such as <2."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from logitlab.table import cells

_NUMBER = r"[-+]?[$€£]?\d[\d.,]*"
_UNIT = r'(?:[^\W\d_]|[°"])[\w/°^.]{0,15}(?: [A-Za-z]{1,6})?'
_UNIT_AFTER = re.compile(rf"\s*(?P<number>{_NUMBER})(?P<space>\s*)(?P<unit>{_UNIT})\s*")
_CURRENCY = (
    r"USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|ZAR|[A-Z]{1,2}\$|Rs\.?|kr\.?|[₹₩₽]"
)
_UNIT_BEFORE = re.compile(rf"\s*(?P<unit>{_CURRENCY})\s*(?P<number>{_NUMBER})\s*")
# These end a code, a rank or a day, as in 7A, 4th and 2 Feb.
_NO_UNIT = re.compile(
    r'[^gmshlLkKMBVWyd"]|st|nd|rd|th|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}'
)
_MULTIPLIERS = {"k", "m", "b", "bn", "mm", "thousand", "million"}
_CODE = re.compile(r"\s*[A-Z]{1,2}\d")  # such as the diagnosis V45.81
_IN_PLACE_OF_A_NUMBER = re.compile(r"\s*(?:[<>≤≥~]=?\s*\d[\d.,]*.{0,10}|#[A-Z/0]+[!?]?)\s*")
_LEAST_VALUES = 10  # fewer are as well fitted by levels
_LEAST_FRACTIONS = 20  # beside plain words, which the answers to a question may have too
_LEAST_WHOLE_VALUES = 30  # and so may chromosomes or school grades
_MOST_WORDS = 5


def _stem(unit: str) -> str:
    """The same text for "day", "days" and "Days"."""
    return unit.casefold().removesuffix("s") if len(unit) > 2 else unit.casefold()


def _split(level: Any) -> re.Match[str] | None:
    if not isinstance(level, str):
        return None
    match = _UNIT_AFTER.fullmatch(level) or _UNIT_BEFORE.fullmatch(level)
    return match if match and not _NO_UNIT.fullmatch(match["unit"]) else None


def common_unit(levels: Sequence[Any]) -> str | None:
    """The unit that most of these values have, or None unless they look like measurements.

    It is "" where dropping it would be wrong, so that the cells which have it are refused.
    """
    texts = [level for level in levels[:: 1 + len(levels) // 1_000] if isinstance(level, str)]
    found = [match for match in map(_split, texts) if match]
    if len({match["number"] for match in found}) < _LEAST_VALUES:
        return None
    units = Counter(_stem(match["unit"]) for match in found)
    bare = sum(map(cells.is_number, texts))
    fractional = any(re.search(r"[.,]\d", match["number"]) for match in found)
    others = len(texts) - bare - len(found)
    if len(units) > _MOST_WORDS or others > _MOST_WORDS:
        return None
    if not fractional and len(found) < _LEAST_WHOLE_VALUES and (len(units) > 1 or others):
        return None  # such as "6 months", "1 year" and "10+ years"
    commonest = units.most_common(1)[0][0]
    if bare and commonest in _MULTIPLIERS:  # 900 and 1.2K
        return ""
    return next(match["unit"] for match in found if _stem(match["unit"]) == commonest)


def without_unit(level: Any, unit: str) -> Any:
    match = _split(level)
    return match["number"] if match and _stem(match["unit"]) == _stem(unit) else level


def are_spoiled(numbers: Sequence[Any], words: Sequence[Any]) -> bool:
    """Whether a column of `numbers` and `words` is measurements with some bad cells."""
    plain = [word for word in words if not _IN_PLACE_OF_A_NUMBER.fullmatch(str(word))]
    fractional = any(re.search(r"[.,]\d*[1-9]", str(number)) for number in numbers)
    least = _LEAST_VALUES
    if plain:
        least = _LEAST_FRACTIONS if fractional else _LEAST_WHOLE_VALUES
    few = len(plain) <= _MOST_WORDS or (fractional and len(plain) <= len(numbers))
    return few and len(numbers) >= least and not any(_CODE.match(str(word)) for word in plain)
