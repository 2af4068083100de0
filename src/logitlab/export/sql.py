"""A program as one query. A value that is used twice becomes a column of one of its stages."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Array
from logitlab.errors import InputError, listing
from logitlab.export import dialects, spellings
from logitlab.export.dialects import Dialect
from logitlab.export.program import Input, Program
from logitlab.table import cells
from logitlab.terms.symbols import Step

_LONGEST_CHAIN = 32  # terms of a sum, or branches of a CASE. More are taken by halves.
_DEEPEST = 6  # steps within each other, since SQLite's parser has a small stack
_HEADING = """\
-- A logistic regression, exported by logitlab for {dialect}.
-- Numbers are read as numbers, dates as dates or ISO text, and NULL is a blank.
-- A row that the model would refuse gets NULL.
"""


class _Sql(NamedTuple):
    text: str
    columns: frozenset[str] = frozenset()  # those of the stages that it reads
    depth: int = 0  # 0 for a constant or a column
    label: str = ""  # of the input that it comes from, to name a column by


def query(program: Program, dialect: str, table: str, keep: Sequence[str]) -> str:
    writer, steps = _Writer(dialects.named(dialect)), program.graph.steps
    names = Counter(one.name.lower() for one in program.inputs)
    alike = [one.name for one in program.inputs if names[one.name.lower()] > 1]
    if alike and writer.dialect.name not in ("postgres", "snowflake"):
        raise InputError(f"{dialect} cannot tell the columns {listing(alike)} apart. Rename one.")
    order = program.graph.needed(program.results.values())
    uses = Counter(operand for index in order for operand in steps[index].operands)
    found: dict[int, _Sql] = {}
    for index in order:
        if (step := steps[index]).operation == "input":
            one = writer.read(program.inputs[step.detail])
        else:
            one = writer.step(step, [found[at] for at in step.operands])
        found[index] = writer.staged(one) if uses[index] > 1 or one.depth >= _DEEPEST else one
    results = {name: writer.staged(writer.column(name)) for name in keep}
    results |= {name: found[symbol.index] for name, symbol in program.results.items()}
    return _HEADING.format(dialect=writer.dialect.name) + writer.finished(table, results)


class _Writer:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._columns: dict[str, tuple[int, _Sql]] = {}  # each with its stage, from 1

    def staged(self, value: _Sql) -> _Sql:
        """The value as a column of the first stage that can work it out."""
        if not value.depth:
            return value
        name = f"{value.label or 'v'}_{len(self._columns) + 1}"
        stage = 1 + max((self._columns[one][0] for one in value.columns), default=0)
        self._columns[name] = stage, value
        return _Sql(name, frozenset([name]), 0, value.label)

    def finished(self, table: str, results: dict[str, _Sql]) -> str:
        last = max((stage for stage, _ in self._columns.values()), default=1)
        quoted = self.dialect.identifier
        lines = [f"{value.text} AS {quoted(name)}" for name, value in results.items()]
        wanted = set[str]().union(*(value.columns for value in results.values()))
        text, parts = _select(lines, f"logitlab_{last}"), list[str]()
        for stage in range(last, 0, -1):
            if len(wanted) > self.dialect.most_columns:
                raise InputError(
                    f"This model needs {len(wanted):,} columns at once, and {self.dialect.name} "
                    f"allows {self.dialect.most_columns:,}. Export it to DuckDB, ONNX or Python."
                )
            chosen = [(name, *one) for name, one in self._columns.items() if name in wanted]
            own = {name: value for name, first, value in chosen if first == stage}
            passed = [", ".join(name for name, first, _ in chosen if first < stage)]
            lines = [*filter(None, passed), *(f"{one.text} AS {name}" for name, one in own.items())]
            wanted = (wanted - own.keys()).union(*(value.columns for value in own.values()))
            source = f"logitlab_{stage - 1}"
            if stage == 1:
                source = ".".join(map(quoted, table.split("."))) + " AS given"
            body = _select(lines or ["1 AS one"], source)
            parts.append(f"logitlab_{stage} AS (\n{body}{self.dialect.fence}\n)")
        return "WITH " + ",\n".join(reversed(parts)) + f"\n{text}\n"

    def _filled(self, template: str, *operands: _Sql) -> _Sql:
        """An operand that the template repeats is worked out once."""
        own = [
            self.staged(one) if template.count(f"${at}") > 1 and one.columns else one
            for at, one in enumerate(operands)
        ]
        return _made_of(re.sub(r"\$(\d)", lambda match: own[int(match[1])].text, template), own)

    def _do(self, operation: str, *operands: _Sql) -> _Sql:
        return self._filled(self.dialect.template(operation), *operands)

    def step(self, step: Step, operands: list[_Sql]) -> _Sql:
        match step:
            case Step("constant", _, value):
                return _Sql(_number(value))
            case Step("take", _, table):
                kind = "as_double" if table.dtype.kind == "f" else "as_integer"
                return self._do(kind, self._entry(table, operands[0]))
            case Step("bucket", _, edges):
                return self._filled(_bucket(edges.tolist(), 0), operands[0])
            case Step("sum", _, weights):
                pairs = zip(weights.tolist(), operands, strict=True)
                terms = [one.text if w == 1 else f"{_number(w)} * {one.text}" for w, one in pairs]
                return _made_of(_sum(terms), operands)
        return self._do(step.operation, *operands)

    def _entry(self, table: Array, index: _Sql) -> _Sql:
        texts = list(map(_number, table.tolist()))
        if len(texts) <= _LONGEST_CHAIN:
            branches = " ".join(f"WHEN {at} THEN {text}" for at, text in enumerate(texts))
            return self._filled(f"CASE $0 {branches} END", index)
        if self.dialect.element:
            return self._filled(self.dialect.element, _Sql(", ".join(texts)), index)
        # Without lists, the entries stand side by side in one text.
        texts = [text.strip("()") for text in texts]
        width = 1 + max(map(len, texts))
        padded = "".join(text.ljust(width) for text in texts)
        entry = f"SUBSTR('{padded}', $0 * {width} + 1, {width})"
        return self._filled(f"NULLIF({entry}, '{'NULL'.ljust(width)}')", index)

    def column(self, name: str) -> _Sql:
        # Without its table, SQLite would take the name of a column that is not there as a text.
        label = re.sub("[^a-z0-9]+", "_", name.lower()).lstrip("_0123456789")[:30].rstrip("_")
        return _Sql(f"given.{self.dialect.identifier(name)}", frozenset(), 1, label)

    def read(self, column: Input) -> _Sql:
        """A column of the table as a number or a code."""
        field, given = column.field, self.column(column.name)
        if field.kind == "category":
            return self.staged(self._level(column, self.staged(self._do("as_text", given))))
        text = self._do("as_text", given)
        key = f"LOWER(TRIM({text.text}))"
        is_blank = f"{key} IN ({self._strings(spellings.of_blank_numbers(field))})"
        invalid = self._do("as_double", _Sql(self.dialect.infinity))
        if field.kind == "date":  # A database would guess the order of the day and the month.
            days = f"{self._filled(self.dialect.seconds, text).text} / 86400"
            branches = f"WHEN {key} LIKE '____-__-__%' THEN {days} ELSE {invalid.text}"
        elif field.kind == "boolean":
            true = self._strings(sorted({*cells.TRUE_WORDS, "1", "1.0"}))
            false = self._strings(sorted({*cells.FALSE_WORDS, "0", "0.0"}))
            branches = f"WHEN {key} IN ({true}) THEN 1 WHEN {key} IN ({false}) THEN 0"
            branches += f" ELSE {invalid.text}"
        else:
            branches = f"ELSE {self._filled(self.dialect.number, given).text}"
            # Writing every number as a text would take longer than all of the rest.
            is_text = self._filled(self.dialect.is_text or "FALSE", given)
            is_blank = f"{is_text.text} AND {is_blank}"
        value = f"CASE WHEN {given.text} IS NULL OR {is_blank} THEN NULL {branches} END"
        for number in field.blank_numbers:
            if not math.isnan(number):
                value = f"NULLIF({value}, {_number(number)})"
        return self.staged(given._replace(text=value))

    def _level(self, column: Input, text: _Sql) -> _Sql:
        exact, loose = spellings.of_levels(column)
        spaced = self._do("spaced", text)
        key = self.staged(self._do("key", spaced))
        written = self.staged(spaced) if exact and column.merges_levels else text
        branches = [
            f"\n    WHEN {value.text} IN ({self._strings(texts)}) THEN {code}"
            for value, found in ((written, exact), (key, loose))
            for code, texts in found.items()
        ]
        case = f"CASE WHEN {key.text} IS NULL THEN {column.blank}{''.join(branches)}"
        return _made_of(f"{case}\n    ELSE {column.new} END", [key, *[written] * bool(exact)])

    def _strings(self, texts: Iterable[str]) -> str:
        return ", ".join(map(self.dialect.string, texts))


def _made_of(text: str, operands: Sequence[_Sql]) -> _Sql:
    labels = {one.label for one in operands if one.columns or one.label}
    columns = frozenset[str]().union(*(one.columns for one in operands))
    depth = 1 + max(one.depth for one in operands)
    return _Sql(text, columns, depth, labels.pop() if len(labels) == 1 else "")


def _select(lines: list[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(lines) + f"\nFROM {source}"


def _number(value: Any) -> str:
    """With an exponent, a database takes a number as a double and not as a decimal."""
    if not np.isfinite(value):
        return "NULL"
    text = repr(value) + "e0" * (isinstance(value, float) and "e" not in repr(value))
    return f"({text})" if text.startswith("-") else text


def _sum(terms: list[str]) -> str:
    if len(terms) > _LONGEST_CHAIN:
        terms = [_sum(terms[: len(terms) // 2]), _sum(terms[len(terms) // 2 :])]
    return "(" + "\n    + ".join(terms) + ")"


def _bucket(edges: list[float], first: int) -> str:
    if len(edges) > _LONGEST_CHAIN:
        half = len(edges) // 2
        below, above = _bucket(edges[:half], first), _bucket(edges[half + 1 :], first + half + 1)
        return f"CASE WHEN $0 < {_number(edges[half])} THEN {below} ELSE {above} END"
    branches = (f"WHEN $0 < {_number(edge)} THEN {first + at}" for at, edge in enumerate(edges))
    return f"CASE {' '.join(branches)} ELSE {first + len(edges)} END"
