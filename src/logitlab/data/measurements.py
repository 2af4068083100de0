"""Text that is really a column of measurements: with a unit, or with some cells such as <2."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from logitlab.data import cells

_NUMBER = r"[-+]?\d[\d.,]*"
_UNIT = r"(?:[^\W\d_]|°)[\w/°^.]{0,9}"
_UNIT_AFTER = re.compile(rf"\s*(?P<number>{_NUMBER})(?P<space>\s*)(?P<unit>{_UNIT})\s*")
# Only a currency comes first, and only cents tell its amount from a key such as ABC 123.
_UNIT_BEFORE = re.compile(
    rf"\s*(?P<unit>[A-Z]{{3}}|[A-Za-z]{{1,2}}[$.]|[₹₩₽])\s*(?P<number>{_NUMBER})\s*"
)
_IN_PLACE_OF_A_NUMBER = re.compile(r"\s*(?:[<>≤≥~]=?\s*\d[\d.,]*.{0,10}|#[A-Z/0]+[!?]?)\s*")
_LEAST_VALUES = 10  # fewer are as well fitted by levels
_LEAST_FRACTIONS = 20  # beside plain words, which the answers to a question may have too
_LEAST_WHOLE_VALUES = 30  # and so may chromosomes or school grades
_MOST_WORDS = 5


def _stem(unit: str) -> str:
    """One for "day", "days" and "Days"."""
    return unit.casefold().removesuffix("s") if len(unit) > 2 else unit.casefold()


def common_unit(levels: Sequence[Any]) -> str:
    """The unit that most of these values have, if they look like measurements. Otherwise ""."""
    texts = [level for level in levels[:: 1 + len(levels) // 1_000] if isinstance(level, str)]
    found = [
        match
        for text in texts
        if (match := _UNIT_AFTER.fullmatch(text) or _UNIT_BEFORE.fullmatch(text))
    ]
    if len({match["number"] for match in found}) < _LEAST_VALUES or 2 * len(found) <= len(texts):
        return ""
    units = Counter(_stem(match["unit"]) for match in found)
    fractional = any(re.search(r"[.,]\d", match["number"]) for match in found)
    after = all(match.re is _UNIT_AFTER for match in found)
    others = sum(not cells.is_number(text) for text in texts) - len(found)
    # Seats such as 12A and 14C have several endings too, but neither fractions nor spaces.
    plain = fractional or (after and (len(units) == 1 or all(match["space"] for match in found)))
    if not plain or len(units) > _MOST_WORDS or others > _MOST_WORDS:
        return ""
    if not fractional and len(found) < _LEAST_WHOLE_VALUES and (len(units) > 1 or others):
        return ""  # such as "6 months", "1 year" and "10+ years"
    commonest = units.most_common(1)[0][0]
    return next(match["unit"] for match in found if _stem(match["unit"]) == commonest)


def without_unit(level: Any, unit: str) -> Any:
    match = isinstance(level, str) and (
        _UNIT_AFTER.fullmatch(level) or _UNIT_BEFORE.fullmatch(level)
    )
    return match["number"] if match and _stem(match["unit"]) == _stem(unit) else level


def are_spoiled(numbers: Sequence[Any], words: Sequence[Any]) -> bool:
    """Whether distinct `numbers` are measurements, and the `words` beside them no levels."""
    plain = [word for word in words if not _IN_PLACE_OF_A_NUMBER.fullmatch(str(word))]
    fractional = any(re.search(r"[.,]\d*[1-9]", str(number)) for number in numbers)
    least = _LEAST_VALUES if not plain else _LEAST_FRACTIONS if fractional else _LEAST_WHOLE_VALUES
    return len(plain) <= _MOST_WORDS and len(numbers) >= least
