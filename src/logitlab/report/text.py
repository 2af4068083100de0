"""Values as text."""

import math


def printable(value: object) -> str:
    """A user's text with its control characters spelled out, so that it cannot steer a terminal."""
    text = str(value)
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )


def fraction(value: float) -> str:
    return "undefined" if math.isnan(value) else f"{value:.4f}"


def amount(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.6g}"
