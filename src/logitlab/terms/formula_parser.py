"""From a formula's text, which formulaic parses, to its terms."""

import ast
import difflib
import keyword
import math
import os
import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from logitlab import limits
from logitlab.errors import InputError
from logitlab.terms import expressions

_QUOTED = re.compile(r"""`([^`]*)`|"[^"]*"|'[^']*'|\^|\bas\.(?=factor\()""")
_PLACEHOLDER = re.compile(r"_column_(\d+)_")


class Formula(NamedTuple):
    target: str
    intercept: bool
    terms: list[list[str]]  # each factor's expression
    offset: str | None = None  # a column's name, or "offset(expression)"

    @property
    def _factors(self) -> list[str]:
        return [text for term in self.terms for text in term]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(_columns_of(self._factors)))

    @property
    def categorical(self) -> list[str]:
        return [found[0] for text in self._factors if (found := declared_category(text))]

    @property
    def has_curves(self) -> bool:
        return any(map(smoothed, self._factors))

    @property
    def bare(self) -> list[str]:
        """The columns that are a factor as they are."""
        return _columns_of(list(filter(expressions.is_column, self._factors)))

    def with_declared_categories(self) -> Formula:
        """A category that is declared anywhere is so everywhere, and has each term once."""
        found = ((declared_category(text), text) for text in self._factors)
        declared = {f"`{category[0]}`": text for category, text in found if category}
        terms = [[declared.get(text, text) for text in term] for term in self.terms]
        return self._replace(terms=list({frozenset(term): term for term in terms}.values()))

    def without(self, columns: Collection[str]) -> Formula:
        kept = [term for term in self.terms if not any(one in columns for one in _columns_of(term))]
        return self._replace(terms=kept)


def _columns_of(term: list[str]) -> list[str]:
    return [name for text in term for name in expressions.columns_in(expressions.parsed(text))]


def is_formula(target: Any) -> bool:
    """A path may start with ~, too."""
    return isinstance(target, str) and "~" in target[1:] and not os.path.isfile(target)


class _Spelling:
    """Plain stand-ins for awkward column names.

    formulaic confuses some quoted names with one another, and a column named 1 with the intercept.
    """

    def __init__(self, text: str) -> None:
        self._names: list[str] = []
        self.text = _QUOTED.sub(self._plain, text)

    def _plain(self, match: re.Match[str]) -> str:
        if (name := match[1]) is None:
            return {"^": "**", "as.": ""}.get(match[0], match[0])  # These are R's spellings.
        plain = all(part.isidentifier() and not keyword.iskeyword(part) for part in name.split("."))
        if not plain and name not in self._names:
            self._names.append(name)
        return self.of(name)

    def of(self, name: str) -> str:
        if name in ("0", "1") and name not in self._names:
            self._names.append(name)
        return f"_column_{self._names.index(name)}_" if name in self._names else name

    def restored(self, text: str, quote: str = "") -> str:
        return _PLACEHOLDER.sub(lambda match: quote + self._names[int(match[1])] + quote, text)


def parse(
    text: str, available: Sequence[str] = (), columns: Sequence[str] | None = None
) -> Formula:
    """Parse a formula, in which a dot stands for the `available` columns.

    Given all of the table's `columns`, it also refuses parts that would have no effect.
    """
    import formulaic.parser

    spelling = _Spelling(text)

    def context(names: Sequence[str]) -> dict[str, Any]:
        return {"__formulaic_variables_available__": list(map(spelling.of, names))}

    def spelled(factor: Any) -> str:
        if factor.eval_method.value == "lookup":
            return f"`{spelling.restored(factor.expr)}`"
        return spelling.restored(str(factor.expr), "`")

    try:
        parser = formulaic.parser.DefaultFormulaParser()
        nodes = _nodes(parser.get_ast(spelling.text, context=context(available)))
        _require_few_products(nodes, len(columns or available))
        whole: Any = formulaic.Formula(spelling.text, _context=context(available))
        if isinstance(whole.rhs, tuple):
            raise ValueError("it has no random effects or parts, so | belongs only inside I(...).")
        (target,) = whole.lhs[0].factors
        texts = [list(map(spelled, one.factors)) for one in whole.rhs]
        if columns is not None:
            known: dict[str, Any] = context(columns) | {"__formulaic_variables_used_lhs__": []}
            _require_effects(nodes, known, spelling, columns)
    except Exception as error:  # it raises Python's own errors too
        reason = spelling.restored(str(error).partition("\n")[0])
        raise InputError(f"The formula {text[:200]!r} cannot be read: {reason}") from None
    if len(whole.lhs) > 1 or target.eval_method.value != "lookup":
        raise InputError(f"The left of the formula {text!r} must be the name of one column.")
    offsets = [term for term in texts if len(term) == 1 and term[0].startswith("offset(")]
    terms = [term for term in texts if term != ["1"] and term not in offsets]
    if any(re.search(r"\boffset\(", text) for term in terms for text in term):
        raise InputError("An offset has no coefficient, so it cannot be part of another term.")
    terms = list({frozenset(one): one for term in terms for one in _without_by(term)}.values())
    parsed = Formula(spelling.restored(target.expr), ["1"] in texts, terms)
    return parsed._replace(offset=_offset([term[0] for term in offsets], parsed.columns))


def _without_by(term: list[str]) -> list[list[str]]:
    """s(x, by=g) stands for g + s(x) + s(x):g."""
    curves = list(map(smoothed, term))
    plain = [f"s({found[0]})" if found else text for found, text in zip(curves, term, strict=True)]
    if not any(found and found[1] for found in curves):
        return [plain]
    if len(term) > 1 or not (by := curves[0] and curves[0][1]):
        raise InputError("s(x, by=g) is an interaction already, so it cannot be part of another.")
    return [[by], plain, [*plain, by]]


def smoothed(text: str) -> tuple[str, str | None] | None:
    """The expressions x and g of s(x) or s(x, by=g)."""

    def spelled(node: ast.AST) -> str:
        return f"`{name}`" if (name := expressions.column_of(node)) else ast.unparse(node)

    match node := expressions.parsed(text):
        case ast.Call(ast.Name("s"), [first], []):
            return spelled(first), None
        case ast.Call(ast.Name("s"), [first], [ast.keyword("by", by)]):
            return spelled(first), spelled(by)
    if expressions.function_of(node) == "s":
        raise InputError(f"A curve is s(x) or s(x, by=g), not {text!r}. It has nothing to set.")
    return None


def _offset(calls: list[str], inputs: list[str]) -> str | None:
    if not calls:
        return None
    total = " + ".join(call.removeprefix("offset") for call in calls)
    name = expressions.column_of(expressions.parsed(total))
    expression = f"offset{total}" if len(calls) == 1 else f"offset({total})"
    return name if name and name not in inputs else expression


def _nodes(tree: Any) -> list[Any]:
    """All nodes of a parse tree, each before its arguments."""
    nodes = [tree]
    for node in nodes:
        nodes += getattr(node, "args", ())
    return nodes


def _require_effects(
    nodes: list[Any], context: dict[str, Any], spelling: _Spelling, columns: Sequence[str]
) -> None:
    """Refuse parts that formula algebra would silently drop, such as x**2 or an absent -z."""

    def terms(node: Any) -> set[str]:
        found = node.to_terms(context=context)
        return {":".join(sorted(one.expr for one in term.factors)) for term in found}

    for node in nodes:
        if len(getattr(node, "args", ())) != 2:
            continue
        symbol, (left, right) = node.operator.symbol, node.args
        if symbol == "-" and (absent := sorted(terms(right) - terms(left) - {"1"})):
            close = difflib.get_close_matches(spelling.restored(absent[0]), columns[:5000], 1)
            hint = f" Did you mean {close[0]!r}?" if close and close != absent[:1] else ""
            raise ValueError(f"it removes {absent[0]!r}, which is not among its terms.{hint}")
        power = symbol == "**" and str(right) != "1"
        if (power or symbol in (":", "*")) and len(own := terms(left)) == 1 and terms(node) == own:
            raise ValueError(
                f"{min(own)} times itself is {min(own)} there. For its square, write "
                f"I({min(own)}**2)."
            )


def _require_few_products(nodes: list[Any], columns: int) -> None:
    """A few characters can stand for more terms than could ever be written out."""
    terms: dict[int, int] = {}
    for node in reversed(nodes):
        symbol = node.operator.symbol if hasattr(node, "args") else None
        parts = [terms[id(one)] for one in getattr(node, "args", ())]
        products = math.prod(parts) if symbol in ("*", ":") else 0
        if symbol == "**" and str(node.args[1]).isdecimal():
            power = int(str(node.args[1]))
            products = max(power, parts[0] ** min(power, 30))
        if products > limits.MAX_PRODUCTS:
            raise ValueError(f"it multiplies out to over {limits.MAX_PRODUCTS:,} products.")
        plain = {None: 1, ".": columns, ":": 0}.get(symbol, sum(parts))
        terms[id(node)] = plain + products


def declared_category(text: str) -> tuple[str, Any] | None:
    """The column of C(column), and the reference level of C(column, Treatment(level))."""
    node = expressions.parsed(text)
    is_category = expressions.function_of(node) in expressions.CATEGORIES
    if not (is_category and isinstance(node, ast.Call)):
        return None
    arguments = [*node.args, *(one.value for one in node.keywords)]
    if inner := arguments and declared_category(ast.unparse(arguments[0])):
        arguments[0] = ast.Name(inner[0])  # It is nested, as in relevel(factor(k), "b").
    match arguments:
        case [first] if name := expressions.column_of(first):
            return name, None
        case [first, ast.Constant(level)] if name := expressions.column_of(first):
            return name, level
        case [first, ast.Call() as call] if (name := expressions.column_of(first)) and (
            expressions.function_of(call) in ("Treatment", "contr.treatment")
        ):
            given = [*call.args, *(one.value for one in call.keywords)]
            if all(isinstance(one, ast.Constant) for one in given):
                return name, ast.literal_eval(given[0]) if given else None
    raise InputError(f"A category is C(column) or C(column, Treatment(level)), not {text!r}.")
