"""Arithmetic that is recorded and not done, so that it can be written out in another language.

A `Symbol` stands for one value of one row. NumPy's functions and Python's operators take it as they
take an array, and each adds a step to its `Graph`.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from logitlab.arrays import Array, Floats

_LOGICAL = {"logical_and", "logical_or", "logical_not"}
_COMPARISONS = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal", "isnan"}
CONDITIONS = _LOGICAL | _COMPARISONS


class Step(NamedTuple):
    """`operation` is the name of a NumPy function, or else one of these:

    constant: the number `detail`.
    input: the column at the position `detail`, as a number, the code of a level, or a text.
    take: the entry of the table `detail` at the operand.
    bucket: how many of the increasing edges `detail` are at most the operand.
    sum: the sum of the operands times the weights `detail`.
    words: a text's TF-IDF, by the `Text` block `detail`.
    dot: the product of such a sparse vector with the weights `detail`.
    """

    operation: str
    operands: tuple[int, ...]  # earlier steps
    detail: Any = None


class Graph:
    """Steps in an order in which they can be done. None is there twice."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._known: dict[Any, int] = {}

    def add(self, operation: str, operands: Iterable[Any] = (), detail: Any = None) -> Symbol:
        step = Step(operation, tuple(self._symbol(one).index for one in operands), detail)
        if isinstance(detail, np.ndarray):
            key: Any = detail.dtype, detail.tobytes()
        else:  # 1 and 1.0 are equal, but only the first can be a position in a table.
            key = repr(detail) if isinstance(detail, int | float) else id(detail)
        index = self._known.setdefault((*step[:2], key), len(self.steps))
        if index == len(self.steps):
            self.steps.append(step)
        return Symbol(self, index)

    def _symbol(self, value: Any) -> Symbol:
        if isinstance(value, Symbol):
            return value
        if isinstance(value, str):
            raise TypeError("it mixes text with other columns")
        return self.add("constant", (), int(value) if _is_whole(value) else float(value))

    def needed(self, results: Iterable[Symbol]) -> list[int]:
        """The steps that lead to these results, in order."""
        found = {one.index for one in results}
        for index in range(max(found, default=0), -1, -1):
            if index in found:
                found.update(self.steps[index].operands)
        return sorted(found)

    def weighted_sum(self, pairs: Iterable[tuple[float, Any]]) -> Symbol:
        """The sum of weight times value. A weight of 0 leaves its value out."""
        kept = [pair for pair in pairs if pair[0]] or [(1.0, 0.0)]
        weights, values = zip(*kept, strict=True)
        return self.add("sum", map(_as_number, values), np.array(weights, np.float64))


class Symbol(NDArrayOperatorsMixin):
    def __init__(self, graph: Graph, index: int) -> None:
        self.graph, self.index = graph, index

    @property
    def step(self) -> Step:
        return self.graph.steps[self.index]

    def __bool__(self) -> bool:
        raise TypeError("a symbol has no value yet")

    def __array_ufunc__(self, function: Any, method: str, *operands: Any, **_: Any) -> Symbol:
        if function is np.multiply or function is np.add:
            neutral = 1 if function is np.multiply else 0
            others = [one for one in operands if isinstance(one, Symbol) or one != neutral]
            if len(others) == 1:
                return others[0]
        return _applied(function, operands)

    def __array_function__(self, function: Any, types: Any, operands: Any, _: Any) -> Symbol:
        if function is np.clip:
            value, low, high = operands
            value = value if low is None else np.maximum(value, low)
            return value if high is None else np.minimum(value, high)
        return _applied(function, operands) if function is np.where else NotImplemented


def _is_whole(value: Any) -> bool:
    return isinstance(value, int | np.integer | np.bool_)


def _as_number(value: Any) -> Any:
    if isinstance(value, Symbol) and value.step.operation in CONDITIONS:
        return value.graph.add("where", [value, 1.0, 0.0])
    return value


def _as_condition(graph: Graph, value: Any) -> Symbol:
    if isinstance(value, Symbol) and value.step.operation in CONDITIONS:
        return value
    return graph.add("not_equal", [value, 0])


def _applied(function: Callable[..., Any], operands: Sequence[Any]) -> Symbol:
    steps = [one.step for one in operands if isinstance(one, Symbol)]
    graph, name = next(one.graph for one in operands if isinstance(one, Symbol)), function.__name__
    # Whatever depends only on one category's level is worked out now, for every level.
    if all(step[:2] == ("take", steps[0].operands) for step in steps):
        tables = (one.step.detail if isinstance(one, Symbol) else one for one in operands)
        return take(function(*tables), Symbol(graph, steps[0].operands[0]))
    if any(step.operation == "take" and step.detail.dtype.kind == "U" for step in steps):
        raise TypeError("it mixes text with other columns")
    conditions = len(operands) if name in _LOGICAL else int(name == "where")
    first = [_as_condition(graph, one) for one in operands[:conditions]]
    return graph.add(name, [*first, *map(_as_number, operands[conditions:])])


def take(table: Array, index: Any) -> Any:
    """table[index], for a symbol as for numbers."""
    if not isinstance(index, Symbol):
        return table[index]
    if index.step.operation == "take":
        return take(table[index.step.detail], Symbol(index.graph, index.step.operands[0]))
    return index.graph.add("take", [index], table * 1.0 if table.dtype == bool else table)


def for_each_level(values: Any, function: Callable[[Array], Array]) -> Any:
    """A function of a category's values, which may be an array or a symbol."""
    if not isinstance(values, Symbol):
        distinct, codes = np.unique(values, return_inverse=True)
        return function(distinct)[codes]
    return take(function(values.step.detail), Symbol(values.graph, values.step.operands[0]))


def bucket(edges: Floats, value: Symbol) -> Any:
    """edges.searchsorted(value, "right")."""
    if not len(edges):
        return 0
    return value.graph.add("bucket", [_as_number(value)], np.asarray(edges, np.float64))
