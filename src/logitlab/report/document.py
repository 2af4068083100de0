"""A result as a list of paragraphs, tables and pictures, which is shown as text or as HTML."""

import base64
import html
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from logitlab.report.text import printable

_MOST_HTML_ROWS = 500  # a browser chokes on 200,000 terms


class TextTable(NamedTuple):
    """The first columns hold `words` and are set to the left. The others are set to the right."""

    heading: Sequence[object]
    rows: Sequence[Sequence[object]]
    note: str = ""
    words: int = 1
    bars: Sequence[float] = ()  # by row, from 0 to 1. Only HTML draws them, after the last cell.

    def cells(self) -> list[list[str]]:
        return [[printable(cell) for cell in row] for row in (self.heading, *self.rows)]


class Picture(NamedTuple):
    svg: bytes
    caption: str  # It also stands for the picture, for those who cannot see that.
    is_captioned: bool = True


class Tile(NamedTuple):
    """One leading score, as text."""

    title: str
    value: str
    interval: str
    baseline: str  # what a model without columns would get, or what is ideal


class Tiles(NamedTuple):
    tiles: Sequence[Tile]

    def as_table(self) -> TextTable:
        return TextTable(["", "model", "95% interval", ""], self.tiles)


class Grid(NamedTuple):
    """Cells that stand side by side, so many `across` where the page is wide enough."""

    cells: Sequence[Element]
    across: int = 2


class Code(NamedTuple):
    text: str


type Element = str | TextTable | Picture | Tiles | Grid | Code


class Document:
    """Something that shows itself in a terminal and in a notebook."""

    def _elements(self) -> list[Element]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._elements())

    def _repr_html_(self) -> str:
        return as_html(self._elements())


def as_text(elements: Iterable[Element]) -> str:
    tables = (one.as_table() if isinstance(one, Tiles) else one for one in elements)
    return "\n\n".join(
        _text_table(one) if isinstance(one, TextTable) else str(one) for one in tables
    )


def _text_table(table: TextTable) -> str:
    cells = table.cells()
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(
            [
                *map(str.ljust, row[: table.words], widths[: table.words], strict=True),
                *map(str.rjust, row[table.words :], widths[table.words :], strict=True),
            ]
        ).rstrip()
        for row in cells
    ]
    return "\n".join(lines + [table.note] * bool(table.note))


def as_html(elements: Iterable[Element]) -> str:
    """All text is escaped here. The classes stop a notebook from reading $...$ as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_html, elements))}</div>'


def _html(element: Element) -> str:
    match element:
        case str():
            return f"<p>{'<br>'.join(map(html.escape, element.splitlines()))}</p>\n"
        case Code():
            return f"<pre>{html.escape(element.text)}</pre>\n"
        case Tiles():
            return f'<div class="tiles">{"".join(map(_html_tile, element.tiles))}</div>\n'
        case Grid():
            cells = "".join(f"<div>{_html(cell)}</div>" for cell in element.cells)
            return f'<div class="grid across-{element.across}">{cells}</div>\n'
        case Picture():
            source, caption = base64.b64encode(element.svg).decode(), html.escape(element.caption)
            under = f"<figcaption>{caption}</figcaption>" if element.is_captioned else ""
            image = f'<img alt="{caption}" src="data:image/svg+xml;base64,{source}">'
            return f"<figure>{image}{under}</figure>\n"
    return _html_table(element)


def _html_tile(tile: Tile) -> str:
    title, value, interval, baseline = map(html.escape, tile)
    details = "<br>".join(filter(None, [interval and f"95% CI: {interval}", baseline]))
    return f"<div>{title}<strong>{value}</strong><small>{details}</small></div>"


def _html_table(table: TextTable) -> str:
    heading, *rows = table._replace(rows=table.rows[:_MOST_HTML_ROWS]).cells()
    hidden = len(table.rows) - len(rows)
    note = f"{hidden:,} more rows are not shown. {table.note}" if hidden else table.note
    bars = [f'<td class="bar"><div style="width:{one:.1%}"></div></td>' for one in table.bars]
    head = _html_cells(heading, "th", table.words) + ('<th class="bar"></th>' if bars else "")
    body = "".join(
        f"<tr>{_html_cells(row, 'td', table.words)}{bars[at] if bars else ''}</tr>\n"
        for at, row in enumerate(rows)
    )
    return (
        f'<div style="overflow-x:auto"><table><thead><tr>{head}</tr></thead>\n'
        f"<tbody>{body}</tbody></table></div>\n"
    ) + (f"<p><small>{html.escape(note)}</small></p>\n" if note else "")


def _html_cells(cells: list[str], tag: str, words: int) -> str:
    styles = [' style="text-align:left"'] * words + [""] * (len(cells) - words)
    pairs = zip(styles, map(html.escape, cells), strict=True)
    return "".join(f"<{tag}{style}>{cell}</{tag}>" for style, cell in pairs)
