"""A table of the input columns: what each holds, and what was done to it."""

from collections import defaultdict

from logitlab.errors import counted
from logitlab.model.record import Record
from logitlab.report import text
from logitlab.report.document import Element, TextTable
from logitlab.table.fields import Field

_MOST_LINES = 100
_UNCHANGED = "no cleaning was needed"


def of(record: Record) -> list[Element]:
    """The columns that were changed come first. Notes on the file and its rows follow the table."""
    schema, done = record.schema, defaultdict[str, list[str]](list)
    for note in record.notes:
        for column, words in note.remarks:
            done[column] += [words] if words else []
    others = [
        text.printable(note)
        for note in record.notes
        if not note.remarks and note.topic in ("data", "rows", "columns")
    ]
    names = schema.inputs.names
    if schema.fields is None:
        return [f"The data is a matrix of {counted(len(names), 'column')} of numbers.", *others]
    used = dict(zip(names, schema.fields, strict=True))
    lines = [[name, one.kind, _values(one), "; ".join(done[name])] for name, one in used.items()]
    lines += [[name, "", "", "; ".join(done[name])] for name in done if name not in used]
    lines = [
        [*line[:-1], line[-1] or _UNCHANGED]
        for line in sorted(lines, key=lambda line: not line[-1])
    ]
    more = ""
    if len(lines) > _MOST_LINES:
        more = f"These are {_MOST_LINES} of {len(lines):,} columns."
    heading = ["column", "read as", "values in training", "what was done"]
    return [TextTable(heading, lines[:_MOST_LINES], more, words=len(heading)), *others]


def _values(field: Field) -> str:
    if field.kind == "category":
        return counted(len(field.levels), "level")
    if field.kind == "boolean":
        return "true or false"
    return f"{' to '.join(map(field.text_of, field.span))} {field.unit}".strip()
