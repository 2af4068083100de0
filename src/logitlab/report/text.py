"""Values as text."""

import math
from collections.abc import Iterable

import numpy as np


def printable(value: object) -> str:
    """A user's text with its control characters spelled out, so that it cannot steer a terminal."""
    if (text := str(value)).isprintable():
        return text
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def fraction(value: float) -> str:
    return "undefined" if math.isnan(value) else f"{round(value, 4) + 0.0:.4f}"


def rounded(values: Iterable[float], digits: int) -> list[str]:
    """With so many decimals each, and nothing for NaN."""
    return ["" if one != one else f"{round(one, digits) + 0.0:.{digits}f}" for one in values]


def p_value(value: float) -> str:
    return "" if math.isnan(value) else "<1e-16" if value < 1e-16 else f"{value:.3g}"


def amount(value: float) -> str:
    return f"{value:,.0f}" if isinstance(value, int) or value >= 1e5 else f"{value:,.6g}"


def odds(middle: float, low: float, high: float) -> list[str]:
    """Log-odds and their limits as odds, with enough digits to tell the three apart."""
    digits = int(np.clip(2.7 - np.log10(high - low), 3, 9)) if 0 < high - low < math.inf else 4
    with np.errstate(over="ignore"):
        ratios = np.exp([middle, low, high])
    return [
        "" if math.isnan(ratio) else f"{ratio:#.{digits}g}".removesuffix(".") for ratio in ratios
    ]
