"""Plain-text tables."""

import math
from collections.abc import Sequence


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


def table(rows: Sequence[Sequence[object]]) -> str:
    """The first column to the left and the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in cells
    )
