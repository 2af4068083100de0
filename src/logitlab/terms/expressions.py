"""The expressions of a formula. They are interpreted, never run, so a model file holds no code."""

import ast
import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from logitlab.arrays import Floats
from logitlab.errors import InputError, listing
from logitlab.terms import splines, symbols
from logitlab.terms.symbols import Symbol

_PLAIN = "log log2 log10 log1p exp sqrt abs sin cos tanh floor ceil sign minimum maximum clip where"
FUNCTIONS: dict[str, Callable[..., Any]] = {name: getattr(np, name) for name in _PLAIN.split()}
FUNCTIONS["I"] = lambda value: value
_FROM_R = {"ifelse": "where", "pmin": "minimum", "pmax": "maximum", "ceiling": "ceil"}
CATEGORIES = ("C", "factor", "relevel")
_ARITY = {"minimum": 2, "maximum": 2, "clip": 3, "where": 3}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Invert: np.logical_not,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}


@functools.lru_cache(256)
def parsed(text: str) -> ast.expr:
    quoted = re.sub(r"`([^`]*)`", lambda match: f"Q({match[1]!r})", text)
    try:
        return ast.parse(quoted if len(quoted) <= 2_000 else "(", mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        raise InputError(f"The formula cannot be read at {text[:80]!r}.") from None


def function_of(node: ast.AST) -> str | None:
    if not isinstance(node, ast.Call):
        return None
    name = re.sub(r"^(np|numpy)\.", "", ast.unparse(node.func))
    return "I" if name == "offset" else _FROM_R.get(name, name)


def column_of(node: ast.AST) -> str | None:
    """The column that the node is, if it is one."""
    match node:
        case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
            return name
        case ast.Attribute(owner, last) if (first := column_of(owner)) not in (None, "np", "numpy"):
            return f"{first}.{last}"  # as R names columns
    return None


def columns_in(node: ast.AST) -> Iterator[str]:
    if name := column_of(node):
        yield name
        return
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call):  # the first is the function, and C's last is a level
        children = children[1 : 2 if function_of(node) in CATEGORIES else None]
    for child in children:
        yield from columns_in(child)


def evaluate(
    text: str,
    column: Callable[[str], Any],
    states: list[list[float]],
    weights: Floats | None,
    orders: Mapping[str, Sequence[str]] = {},
) -> Any:
    """An expression's values, with shape (rows, columns). `column` gives a column by its name.

    With `weights`, splines and the like learn from the rows, and add their state to `states`.
    Without, they read it from there. `orders` has each category's levels, for comparisons.
    If the columns are symbols, the result is a symbol, or for a basis a list of them.
    """

    def ranks(name: str, level: str) -> tuple[Any, Any]:
        order, values = list(orders.get(name, ())), column(name)
        texts = values.step.detail if isinstance(values, Symbol) else values
        if level not in order or not (isinstance(texts, np.ndarray) and texts.dtype.kind == "U"):
            return values, level

        def places(distinct: Any) -> Any:
            return np.array([order.index(one) if one in order else -1 for one in distinct])

        return symbols.for_each_level(values, places), order.index(level)

    known = iter(list(states))

    def value(node: ast.AST) -> Any:
        name = function_of(node)
        match node:
            case _ if own := column_of(node):
                return column(own)
            case ast.Constant(constant) if isinstance(constant, str | int | float):
                return constant if isinstance(constant, str) else np.float64(constant)
            case ast.Compare(left, [sign], [ast.Constant(str(level))]) if own := column_of(left):
                if operation := _OPERATORS.get(type(sign)):
                    return operation(*ranks(own, level)) * 1.0
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                if operation := _OPERATORS.get(type(operator)):
                    return operation(value(left), value(right)) * 1.0
            case ast.UnaryOp(op=unary, operand=operand) if type(unary) in _OPERATORS:
                return _OPERATORS[type(unary)](value(operand)) * 1.0
            case ast.Call(_, arguments, []) if name in FUNCTIONS:
                if len(arguments) == _ARITY.get(name, 1):
                    return FUNCTIONS[name](*map(value, arguments))
            case ast.Call(_, [first, *others], keywords) if name in splines.BASES:
                learn, apply, as_symbols = splines.BASES[name]
                values = value(first)
                if isinstance(values, Symbol):
                    return as_symbols(values, next(known))
                values = np.asarray(values, np.float64)
                if weights is None:
                    return apply(values, next(known))
                settings = {str(one.arg): ast.literal_eval(one.value) for one in keywords}
                used = (weights > 0) & np.isfinite(values)
                constants = map(ast.literal_eval, others)
                state = learn(values[used], weights[used], *constants, **settings)
                states.append([float(number) for number in state])
                return apply(values, states[-1])
        raise InputError(
            f"A formula cannot hold {ast.unparse(node)[:60]!r}. It takes arithmetic, "
            "comparisons (in brackets, to join them with & or |), C "
            f"and {listing([*FUNCTIONS, *splines.BASES], 30, quoted=False)}."
        )

    try:
        with np.errstate(all="ignore"):
            found = value(parsed(text))
        if isinstance(found, Symbol | list):
            return found
        return np.asarray(found, np.float64).reshape(len(found), -1)
    except InputError:
        raise
    except (TypeError, ValueError, LookupError, StopIteration, OverflowError, RuntimeError) as bad:
        reason = re.sub(r"^\S+\(\)", "it", str(bad))  # without our function's name
        raise InputError(f"The formula's {text!r} cannot be worked out: {reason}") from None


def is_column(text: str) -> bool:
    return column_of(parsed(text)) is not None


def is_condition(text: str) -> bool:
    """Whether the expression is true or false, as I(age > 65) is."""
    node = parsed(text)
    while isinstance(node, ast.Call) and function_of(node) == "I" and node.args:
        node = node.args[0]
    is_logical = isinstance(getattr(node, "op", None), ast.BitAnd | ast.BitOr | ast.Invert)
    return is_logical or isinstance(node, ast.Compare)


def has_steps(text: str) -> bool:
    """Whether the expression can jump, so that it has no useful slope."""
    return any(
        isinstance(node, ast.Compare | ast.Mod | ast.FloorDiv)
        or function_of(node) in ("floor", "ceil", "sign", "where", "cut")
        for node in ast.walk(parsed(text))
    )
