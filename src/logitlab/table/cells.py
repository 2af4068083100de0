"""What the text of one cell means."""

import math
import re
import unicodedata

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n"})
MISSING_NUMBER = MISSING | {"none", "missing", ".", "-", "--", "n.a."}  # Text may mean these.

TRUE_WORDS = frozenset({"true", "yes", "t", "y"})
FALSE_WORDS = frozenset({"false", "no", "f", "n"})

_ORNAMENTS = str.maketrans({"\N{MINUS SIGN}": "-"} | dict.fromkeys("$€£¥"))
_NUMBER = {
    decimal: re.compile(
        rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{group}'’\s]\d{{3}})+(?:[{decimal}]\d*)?"
        rf"|(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?)"
    )
    for decimal, group in ((".", ","), (",", "."))
}
_SPREADSHEET_ERROR = re.compile(r"#(?:DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC)!|#NAME\?")
_GROUPING = {".": re.compile(r"[,'’\s]"), ",": re.compile(r"[.'’\s]")}


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in MISSING


def is_blank_number(cell: object) -> bool:
    """Among numbers or dates, a dash or a dot is a blank too."""
    return isinstance(cell, str) and cell.strip().casefold() in MISSING_NUMBER


def is_spreadsheet_error(cell: str) -> bool:
    return _SPREADSHEET_ERROR.fullmatch(cell.strip()) is not None


def _is_plain(text: str, decimal: str) -> bool:
    """Such as -12.5, which is by far the commonest kind of number."""
    return text.removeprefix("-").replace(decimal, "", 1).isdecimal()


def number(cell: str, decimal: str = ".") -> float | None:
    """The cell's value: NaN if it is blank, None if it is not a number.

    It may have thousands separators, a currency sign, a percent sign or an accountant's brackets.
    """
    text = cell.strip()
    if _is_plain(text, decimal):
        return float(text.replace(",", "."))
    if text.casefold() in MISSING_NUMBER:
        return math.nan
    if text.lstrip("+-").casefold() in ("inf", "infinity") and text[1] not in "+-":
        return float(text)
    text = text.translate(_ORNAMENTS).strip()
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    percent = text.endswith("%")
    text = text.removesuffix("%").rstrip()
    if not _NUMBER[decimal].fullmatch(text):
        return None
    return float(_GROUPING[decimal].sub("", text).replace(",", ".")) / (100 if percent else 1)


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark."""
    if _is_plain(cell, "."):
        return True
    values = (number(cell, decimal) for decimal in ".,")
    return any(value is not None and not math.isnan(value) for value in values)


def truth(cell: str) -> float | None:
    """1 or 0 for the usual spellings of true and false, and otherwise None."""
    word = folded(cell)
    if word in TRUE_WORDS or word == "1":
        return 1.0
    return 0.0 if word in FALSE_WORDS or word == "0" else None


def folded(text: str) -> str:
    """The text without the spacing, letter case and Unicode form that a typist varies."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()
