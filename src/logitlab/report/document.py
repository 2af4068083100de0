"""A result is a list of blocks, written once and shown as text or as HTML."""

import base64
import html
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from logitlab.report.text import printable

_MOST_HTML_ROWS = 500  # a browser chokes on 200,000 terms


class Table(NamedTuple):
    """The first column is set to the left, and the others to the right."""

    heading: Sequence[object]
    rows: Sequence[Sequence[object]]
    note: str = ""

    def cells(self) -> list[list[str]]:
        return [[printable(cell) for cell in row] for row in (self.heading, *self.rows)]


class Picture(NamedTuple):
    svg: bytes
    caption: str
    wide: bool = False


Block: TypeAlias = str | Table | Picture


class Document:
    """Something that shows itself in a terminal and in a notebook."""

    def _blocks(self) -> list[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        return as_html(self._blocks())


def as_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(_text_table(one) if isinstance(one, Table) else str(one) for one in blocks)


def _text_table(table: Table) -> str:
    cells = table.cells()
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in cells
    ]
    return "\n".join(lines + [table.note] * bool(table.note))


def as_html(blocks: Iterable[Block]) -> str:
    """All text is escaped here. The classes stop a notebook from reading $...$ as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_html, blocks))}</div>'


def _html(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{'<br>'.join(map(html.escape, block.splitlines()))}</p>\n"
    if isinstance(block, Picture):
        source, caption = base64.b64encode(block.svg).decode(), html.escape(block.caption)
        return (
            f'<figure class="{"wide" if block.wide else "half"}">'
            f'<img alt="{caption}" src="data:image/svg+xml;base64,{source}">'
            f"<figcaption>{caption}</figcaption></figure>\n"
        )
    heading, *rows = block._replace(rows=block.rows[:_MOST_HTML_ROWS]).cells()
    hidden = len(block.rows) - len(rows)
    note = f"{hidden:,} more rows are not shown. " * bool(hidden) + block.note
    return (
        f'<div style="overflow-x:auto"><table><thead>{_html_row(heading, "th")}</thead>\n'
        f"<tbody>{''.join(_html_row(row, 'td') for row in rows)}</tbody></table></div>\n"
    ) + f"<p><small>{html.escape(note)}</small></p>\n" * bool(note)


def _html_row(cells: list[str], tag: str) -> str:
    first, *others = map(html.escape, cells)
    rest = "".join(f"<{tag}>{cell}</{tag}>" for cell in others)
    return f'<tr><{tag} style="text-align:left">{first}</{tag}>{rest}</tr>\n'
