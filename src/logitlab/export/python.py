"""A program as Python on the standard library: a file of its own, or a function in this process.

The generated function holds only numbers and names of ours. A user's text is in its data.
"""

import bisect
import math
import operator
import pprint
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from logitlab.export import runtime
from logitlab.export.program import Input, Program
from logitlab.model.record import Record
from logitlab.terms.symbols import Step, Symbol

_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "equal": "==", "not_equal": "!="}
_SIGNS |= {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
_SIGNS |= {"logical_and": "and", "logical_or": "or"}
_FROM_MATH = "log log2 log10 log1p exp sqrt sin cos tanh floor ceil"
_TEMPLATES = (
    {name: f"({{0}} {sign} {{1}})" for name, sign in _SIGNS.items()}
    | {name: f"runtime.attempt(math.{name}, {{0}})" for name in _FROM_MATH.split()}
    | {
        "divide": "({0} / {1} if {1} else math.nan)",
        "floor_divide": "runtime.attempt(operator.floordiv, {0}, {1})",
        "remainder": "runtime.attempt(operator.mod, {0}, {1})",
        "power": "runtime.attempt(math.pow, {0}, {1})",
        "negative": "(-{0})",
        "positive": "{0}",
        "absolute": "abs({0})",
        "sign": "(({0} > 0) - ({0} < 0))",
        "minimum": "({1} if {1} < {0} else {0})",
        "maximum": "({1} if {1} > {0} else {0})",
        "logical_not": "(not {0})",
        "isnan": "({0} != {0})",
        "where": "({1} if {0} else {2})",
    }
)
_LONGEST_SUM = 50  # terms in one statement, since Python's compiler recurses on each
_LONGEST_INLINED = 100  # characters

_FILE = """\
\"\"\"A logistic regression, exported by logitlab. It needs only Python 3.11 or later.

predict_proba(record) takes a dict with the keys in COLUMNS, where None is a blank. It gives the
probability of each of CLASSES, in that order. predict(record) gives the class.
\"\"\"

from __future__ import annotations

{imports}
from math import inf, nan

CLASSES = {classes}
COLUMNS = {columns}


def predict_proba(record):
    probabilities = list(_results(*runtime.read_row(record, _READERS)))
    if math.isnan(probabilities[0]):
        raise ValueError("A value is infinite, or is blank or out of range where it may not be.")
    return probabilities


def predict(record):
    probabilities = predict_proba(record)
    return CLASSES[{decision}]


{function}


{support}


_READERS = {{
{readers}
}}
{tables}
"""


def file(program: Program, record: Record) -> str:
    from logitlab.export import bundle

    function, tables = _function(program, list(program.results.values()))
    readers = [(one.name, *_reader(one, program.decimal)) for one in program.inputs]
    used = {"read_row", *re.findall(r"runtime\.(\w+)", function), *(one[1] for one in readers)}
    imports, support = bundle.source(runtime.__name__, sorted(used))
    decision = "probabilities.index(max(probabilities))"
    if (positive := record.link.positive) is not None:
        is_positive = f"probabilities[{positive}] >= {record.link.threshold!r}"
        decision = f"{positive} if {is_positive} else {1 - positive}"
    return _FILE.format(
        imports="\n".join(sorted({*imports, "import bisect", "import math", "import operator"})),
        classes=_literal(record.classes),
        columns=_literal([one.name for one in program.inputs]),
        decision=decision,
        function=function,
        support=support,
        readers="\n".join(
            f"    {name!r}: runtime.{maker}{_literal(settings)},"
            for name, maker, settings in readers
        ),
        tables="\n".join(f"{name} = {_literal(table)}" for name, table in tables.items()),
    )


def compiled(program: Program, results: Sequence[Symbol]) -> Callable[..., tuple[float, ...]]:
    """A function from what the `readers` give to the results."""
    function, tables = _function(program, results)
    modules = {"bisect": bisect, "math": math, "operator": operator, "runtime": runtime}
    namespace: dict[str, Any] = tables | modules | {"inf": math.inf, "nan": math.nan}
    exec(function, namespace)
    return namespace["_results"]


def readers(program: Program) -> list[runtime.Reader]:
    """For cells that are in memory, where a number's decimal mark is always a point."""
    described = (_reader(one, ".") for one in program.inputs)
    return [getattr(runtime, maker)(*settings) for maker, settings in described]


def _reader(column: Input, decimal: str) -> tuple[str, tuple[Any, ...]]:
    """The function of `runtime` that makes the column's reader, and its arguments."""
    _, field, merges, blank, new = column
    codes = list(field.na_values)
    if field.kind == "category":
        spared = list(field.not_missing)
        return "level_reader", (list(field.levels), merges, codes, spared, blank, new)
    if field.kind == "text":
        return "text_reader", (codes,)
    settings = field.kind, codes, field.unit, field.date_order, field.century, decimal
    return "number_reader", settings


def _literal(value: Any) -> str:
    if isinstance(value, list) and not all(isinstance(one, str | int | float) for one in value):
        value = list(map(str, value))  # Dates may be classes, but have no literal.
    is_long = len(value) > 1_000
    return repr(value) if is_long else pprint.pformat(value, 4, 100, compact=True, sort_dicts=False)


def _function(program: Program, results: Sequence[Symbol]) -> tuple[str, dict[str, Any]]:
    """Its source, and the tables that it refers to."""
    steps, order = program.graph.steps, program.graph.needed(results)
    uses = Counter(one.index for one in results)
    for step in map(steps.__getitem__, order):
        template = _TEMPLATES.get(step.operation, "")
        for place, operand in enumerate(step.operands):
            uses[operand] += max(1, template.count(f"{{{place}}}"))
    texts: dict[int, str] = {}
    tables: dict[str, Any] = {}
    lines = [f"def _results({', '.join(f'x{at}' for at in range(len(program.inputs)))}):"]

    def table(values: Any) -> str:
        name = f"_TABLE_{len(tables)}"
        tables[name] = values
        return name

    for index in order:
        step, name = steps[index], f"v{index}"
        first, *rest = _expressions(step, [texts[at] for at in step.operands], table)
        is_simple = uses[index] == 1 and len(first) <= _LONGEST_INLINED and not rest
        if is_simple or not step.operands:
            texts[index] = first
        else:
            lines += [f"{name} = {first}", *(f"{name} += {more}" for more in rest)]
            texts[index] = name
    lines.append(f"return ({''.join(f'{texts[one.index]}, ' for one in results)})")
    return "\n    ".join(lines), tables


def _expressions(step: Step, operands: list[str], table: Callable[[Any], str]) -> list[str]:
    """One expression or, for a long sum, several that are to be added."""
    match step:
        case Step("constant", _, value):
            return [f"({value!r})" if value < 0 else repr(value)]
        case Step("input", _, position):
            return [f"x{position}"]
        case Step("take", _, values):
            return [f"{table(values.tolist())}[{operands[0]}]"]
        case Step("bucket", _, edges):
            return [f"bisect.bisect_right({table(edges.tolist())}, {operands[0]})"]
        case Step("words", _, block):
            known = table({phrase: term for term, phrase in enumerate(block.phrases())})
            return [f"runtime.tf_idf({operands[0]}, {known}, {table(block.rarity.tolist())})"]
        case Step("dot", _, weights):
            return [f"runtime.dot({operands[0]}, {table(weights.tolist())})"]
        case Step("sum", _, weights):
            pairs = zip(weights.tolist(), operands, strict=True)
            terms = [text if weight == 1 else f"{weight!r} * {text}" for weight, text in pairs]
            starts = range(0, len(terms), _LONGEST_SUM)
            return [f"({' + '.join(terms[start : start + _LONGEST_SUM])})" for start in starts]
    return [_TEMPLATES[step.operation].format(*operands)]
