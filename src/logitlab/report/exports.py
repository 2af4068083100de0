"""Results for a spreadsheet or a paper. In each format, a user's text stays text."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

from logitlab.report.document import Element, TextTable
from logitlab.table import cells

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
}


def inert(value: Any) -> str:
    """Text that a spreadsheet will not take for a formula."""
    text = str(value)
    dangerous = text.lstrip(" ").startswith(_FORMULA_STARTS) and not cells.is_number(text)
    return "'" + text if dangerous and len(text) > 1 else text


def as_csv(columns: dict[str, list[Any]]) -> str:
    def cell(value: Any) -> Any:
        return inert(value) if isinstance(value, str) else value if value == value else ""

    stream = io.StringIO()
    rows = [columns, *zip(*columns.values(), strict=True)]
    csv.writer(stream, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return stream.getvalue()


def as_markdown(elements: Iterable[Element]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|#~$&])", r"\\\1", text)

    def of(element: Element) -> str:
        if not isinstance(element, TextTable):
            return "  \n".join(map(escaped, str(element).splitlines()))
        heading, *rows = (f"| {' | '.join(map(escaped, row))} |" for row in element.cells())
        return "\n".join(
            [
                heading,
                "|" + ":--|" * element.words + "--:|" * (len(element.heading) - element.words),
                *rows,
            ]
        )

    return "\n\n".join(map(of, elements)) + "\n"


def as_latex(elements: Iterable[Element]) -> str:
    """It needs no packages."""

    def escaped(text: str) -> str:
        return "".join(_LATEX.get(character, character) for character in text)

    def of(element: Element) -> str:
        if not isinstance(element, TextTable):
            return "\\noindent " + "\\\\\n".join(map(escaped, str(element).splitlines()))
        heading, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in element.cells())
        sides = ("l" * element.words).ljust(len(element.heading), "r")
        start = f"\\noindent\\begin{{tabular}}{{{sides}}}"
        return "\n".join([start, r"\hline", heading, r"\hline", *rows, r"\hline", r"\end{tabular}"])

    return "\n\n\\medskip\n".join(map(of, elements)) + "\n"
