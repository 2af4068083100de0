"""From a formula's text, which formulaic parses, to its terms."""

import ast
import math
import os
from typing import Any, NamedTuple

from logitlab import limits
from logitlab.data import expressions, labels, levels
from logitlab.data.formula import Factor, Formula, Variable
from logitlab.data.schema import MISSING, Schema
from logitlab.data.table import Table
from logitlab.errors import InputError, listing


class Parsed(NamedTuple):
    target: str
    intercept: bool
    terms: list[list[str]]  # each factor's expression

    @property
    def columns(self) -> list[str]:
        nodes = [expressions.parsed(text) for term in self.terms for text in term]
        return list(dict.fromkeys(name for node in nodes for name in expressions.columns_in(node)))

    @property
    def categorical(self) -> list[str]:
        return [found[0] for term in self.terms for text in term if (found := _declared(text))]


def is_formula(target: Any) -> bool:
    """A path may start with ~, too."""
    return isinstance(target, str) and "~" in target[1:] and not os.path.isfile(target)


def parse(text: str, available: list[str]) -> Parsed:
    """A dot stands for the `available` columns, but for the target."""
    import formulaic.parser

    context = {"__formulaic_variables_available__": available}
    try:
        tree = formulaic.parser.DefaultFormulaParser().get_ast(text, context=dict(context))
        _require_few_products(tree, len(available))
        whole: Any = formulaic.Formula(text, _context=context)
        (target,), terms = whole.lhs[0].factors, [term.factors for term in whole.rhs]
    except Exception as error:  # it raises Python's own errors too
        reason = str(error).partition("\n")[0]
        raise InputError(f"The formula {text[:200]!r} cannot be read: {reason}") from None
    if len(whole.lhs) > 1 or target.eval_method.value != "lookup":
        raise InputError(f"The left of the formula {text!r} must be the name of one column.")

    def spelled(factor: Any) -> str:
        return f"`{factor.expr}`" if factor.eval_method.value == "lookup" else str(factor.expr)

    texts = [list(map(spelled, term)) for term in terms]
    return Parsed(target.expr, ["1"] in texts, [term for term in texts if term != ["1"]])


def _require_few_products(tree: Any, columns: int) -> None:
    """A few characters can stand for more terms than could ever be written out."""
    nodes = [tree]
    terms: dict[int, int] = {}
    for node in nodes:
        nodes += getattr(node, "args", ())
    for node in reversed(nodes):
        symbol = node.operator.symbol if hasattr(node, "args") else None
        parts = [terms[id(one)] for one in getattr(node, "args", ())]
        products = math.prod(parts) if symbol in ("*", ":") else 0
        if symbol in ("**", "^") and str(node.args[1]).isdecimal():
            power = int(str(node.args[1]))
            products = max(power, parts[0] ** min(power, 30))
        if products > limits.MAX_PRODUCTS:
            raise ValueError(f"it multiplies out to over {limits.MAX_PRODUCTS:,} products.")
        plain = {None: 1, ".": columns, ":": 0}.get(symbol, sum(parts))
        terms[id(node)] = plain + products


def _declared(text: str) -> tuple[str, Any] | None:
    """The column of C(column), and the reference level of C(column, Treatment(level))."""
    node = expressions.parsed(text)
    if not isinstance(node, ast.Call) or expressions.function_of(node) != "C":
        return None
    match [*node.args, *(keyword.value for keyword in node.keywords)]:
        case [first] if name := expressions.column_of(first):
            return name, None
        case [first, ast.Constant(level)] if name := expressions.column_of(first):
            return name, level
        case [first, ast.Call() as call] if (name := expressions.column_of(first)) and (
            expressions.function_of(call) in ("Treatment", "contr.treatment")
        ):
            given = [*call.args, *(keyword.value for keyword in call.keywords)]
            if all(isinstance(one, ast.Constant) for one in given):
                return name, ast.literal_eval(given[0]) if given else None
    raise InputError(f"A category is C(column) or C(column, Treatment(level)), not {text!r}.")


def build(parsed: Parsed, schema: Schema, with_references: bool) -> Formula:
    """The schema gives every level a code. A level is left out here, by R's rule."""
    coded = {at: column for column, (at, _) in enumerate(schema.indicators())}
    inputs, numeric, variables = Table(schema.inputs.names, [], True), schema.numeric, {}
    for name in parsed.columns:
        at = inputs.find(name, "the formula")
        field = schema.fields[at] if schema.fields else None
        known = [*field.levels, *[MISSING] * field.had_blanks] if field else []
        number = numeric.index(at) if at in numeric else -1
        variables[name] = Variable(inputs.names[at], number, coded.get(at, -1), known)

    def category(text: str) -> tuple[str, Any] | None:
        name = expressions.column_of(expressions.parsed(text))
        return (name, None) if name and variables[name].number < 0 else _declared(text)

    spanned: list[set[str]] = [set()] * parsed.intercept
    terms = []
    for texts in parsed.terms:
        keys, factors = [(category(text) or [text])[0] for text in texts], []
        for text, key in zip(texts, keys, strict=True):
            if (found := category(text)) is None:
                factors.append(Factor(text))
                continue
            known, rest = variables[key].levels, set(keys) - {key}
            (first,) = [0] if found[1] is None else labels.match([levels.as_text(found[1])], known)
            if first is None:
                raise InputError(f"{key!r} has no level {found[1]!r}. It has {listing(known)}.")
            reduced = with_references and rest in spanned
            factors.append(
                Factor(key, [at for at in range(len(known)) if at != first or not reduced])
            )
            spanned.append(rest)
        spanned.append(set(keys))
        terms.append(factors)
    terms += [
        [Factor(name, list(range(len(variable.levels))))]  # a number's codes and blanks
        for name, variable in variables.items()
        if variable.number >= 0 and variable.levels
    ]
    return Formula(variables, terms)
