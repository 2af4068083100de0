"""A result as a list of paragraphs, tables and pictures, which is shown as text or as HTML."""

import base64
import html
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from logitlab.report.text import printable

_MOST_HTML_ROWS = 500  # a browser chokes on 200,000 terms


class TextTable(NamedTuple):
    """The first columns hold `words` and are set to the left. The others are set to the right."""

    heading: Sequence[object]
    rows: Sequence[Sequence[object]]
    note: str = ""
    words: int = 1

    def cells(self) -> list[list[str]]:
        return [[printable(cell) for cell in row] for row in (self.heading, *self.rows)]


class Picture(NamedTuple):
    svg: bytes
    caption: str
    wide: bool = False


Element: TypeAlias = str | TextTable | Picture


class Document:
    """Something that shows itself in a terminal and in a notebook."""

    def _elements(self) -> list[Element]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._elements())

    def _repr_html_(self) -> str:
        return as_html(self._elements())


def as_text(elements: Iterable[Element]) -> str:
    return "\n\n".join(
        _text_table(one) if isinstance(one, TextTable) else str(one) for one in elements
    )


def _text_table(table: TextTable) -> str:
    cells = table.cells()
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(
            [
                *map(str.ljust, row[: table.words], widths),
                *map(str.rjust, row[table.words :], widths[table.words :]),
            ]
        ).rstrip()
        for row in cells
    ]
    return "\n".join(lines + [table.note] * bool(table.note))


def as_html(elements: Iterable[Element]) -> str:
    """All text is escaped here. The classes stop a notebook from reading $...$ as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_html, elements))}</div>'


def _html(element: Element) -> str:
    if isinstance(element, str):
        return f"<p>{'<br>'.join(map(html.escape, element.splitlines()))}</p>\n"
    if isinstance(element, Picture):
        source, caption = base64.b64encode(element.svg).decode(), html.escape(element.caption)
        return (
            f'<figure class="{"wide" if element.wide else "half"}">'
            f'<img alt="{caption}" src="data:image/svg+xml;base64,{source}">'
            f"<figcaption>{caption}</figcaption></figure>\n"
        )
    heading, *rows = element._replace(rows=element.rows[:_MOST_HTML_ROWS]).cells()
    hidden = len(element.rows) - len(rows)
    note = f"{hidden:,} more rows are not shown. " * bool(hidden) + element.note
    head = _html_row(heading, "th", element.words)
    body = "".join(_html_row(row, "td", element.words) for row in rows)
    return (
        f'<div style="overflow-x:auto"><table><thead>{head}</thead>\n'
        f"<tbody>{body}</tbody></table></div>\n"
    ) + f"<p><small>{html.escape(note)}</small></p>\n" * bool(note)


def _html_row(cells: list[str], tag: str, words: int) -> str:
    styles = [' style="text-align:left"'] * words + [""] * (len(cells) - words)
    pairs = zip(styles, map(html.escape, cells), strict=True)
    return "<tr>" + "".join(f"<{tag}{style}>{cell}</{tag}>" for style, cell in pairs) + "</tr>\n"
