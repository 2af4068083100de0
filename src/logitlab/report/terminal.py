"""What `logitlab fit` prints: the report's story, on one screen."""

import textwrap

from logitlab.model.record import Record
from logitlab.report import description, overview, text, verdict
from logitlab.report.document import Element, as_text
from logitlab.report.metrics import Metrics
from logitlab.report.summary import Summary

_WIDTH = 100
_MOST_COLUMNS, _MOST_CLASSES = 8, 8


def of(record: Record, parts: dict[str, Metrics], estimates: Summary | None) -> str:
    """Where the `estimates` are given, they take the place of the most important columns."""
    lines = [description.model_line(record), description.rows_line(record)]
    lines += description.fit_lines(record).splitlines()
    lines += [text.printable(note) for note in record.notes if note.topic != "caution"]
    elements: list[Element] = [_wrapped(lines, "  ")]
    elements += [
        _wrapped([one]) if isinstance(one, str) else one for one in verdict.of(parts, record)
    ]
    if estimates:
        elements += estimates._elements()[1:]
    elif len(record.terms) and record.status != "separated":
        elements += overview.of(record, _MOST_COLUMNS, _MOST_CLASSES)
    elements.append(
        _wrapped([f"Caution: {one}" for one in verdict.cautions(record, parts, [])], "  ")
    )
    return as_text(filter(None, elements))


def _wrapped(paragraphs: list[str], indent: str = "") -> str:
    wrapper = textwrap.TextWrapper(
        _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(map(wrapper.fill, paragraphs))
