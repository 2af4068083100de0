"""A program as an ONNX graph, in double precision throughout."""

import functools
import json
import math
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from logitlab.errors import InputError
from logitlab.export import spellings
from logitlab.export.program import Input, Program
from logitlab.terms.symbols import Step

_OPSET, _FILE_VERSION = 20, 9  # the first with regular expressions, which match a level's spellings
_OUTPUT = "probabilities"
_MOST_ALTERNATIVES = 500  # in one regular expression, which has a limit on its memory
_SPACE = r"[\s\p{Z}]"
_OPERATORS = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow"}
_OPERATORS |= {"negative": "Neg", "positive": "Identity", "absolute": "Abs", "isnan": "IsNaN"}
_OPERATORS |= {"minimum": "Min", "maximum": "Max", "logical_not": "Not"}
_OPERATORS |= {"logical_and": "And", "logical_or": "Or"}
_OPERATORS |= {"less_equal": "LessOrEqual", "greater_equal": "GreaterOrEqual"}
_MEANINGS = {
    "number": "A number. NaN is a blank.",
    "boolean": "1 for true and 0 for false. NaN is a blank.",
    "date": "Days since 1970-01-01 UTC. NaN is a blank.",
    "category": "A level, as text. An empty text is a blank.",
}


def serialised(program: Program, classes: list[Any]) -> bytes:
    writer, steps, names = _Writer(program), program.graph.steps, dict[int, str]()
    for index in program.graph.needed(program.results.values()):
        if (step := steps[index]).operation == "input":
            names[index] = writer.read(program.inputs[step.detail])
        else:
            names[index] = writer.step(step, tuple(names[at] for at in step.operands))
    found = writer.side_by_side(tuple(names[one.index] for one in program.results.values()))
    writer.nodes.append(helper.make_node("Identity", [found], [_OUTPUT]))
    inputs = [
        helper.make_tensor_value_info(
            name,
            TensorProto.STRING if field.kind == "category" else TensorProto.DOUBLE,
            ["rows", 1],
            _MEANINGS[field.kind],
        )
        for name, field, *_ in program.inputs
    ]
    output = helper.make_tensor_value_info(_OUTPUT, TensorProto.DOUBLE, ["rows", len(classes)])
    graph = helper.make_graph(writer.nodes, "logitlab", inputs, [output], writer.constants)
    versions = [helper.make_opsetid("", _OPSET)]
    model = helper.make_model(
        graph, producer_name="logitlab", opset_imports=versions, ir_version=_FILE_VERSION
    )
    helper.set_model_props(model, {"classes": json.dumps(classes, default=str)})
    return model.SerializeToString()


class _Writer:
    """Each value has the shape (rows, 1), or is a constant. Methods return its name."""

    def __init__(self, program: Program) -> None:
        names = [one.name for one in program.inputs]
        if clash := {_OUTPUT, ""} & set(names):
            raise InputError(
                f"ONNX cannot have an input named {clash.pop()!r}. Rename that column."
            )
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._prefix = "v"
        while any(name.startswith(self._prefix) and name[-1].isdigit() for name in names):
            self._prefix += "_"
        self._first = names[0]
        # Every output of many classes reads the same columns.
        self.side_by_side = functools.cache(self._side_by_side)

    def _name(self) -> str:
        return f"{self._prefix}{len(self.nodes) + len(self.constants)}"

    def _node(self, operator: str, *operands: str, **attributes: Any) -> str:
        name = self._name()
        self.nodes.append(helper.make_node(operator, operands, [name], **attributes))
        return name

    def _constant(self, value: Any) -> str:
        name = self._name()
        self.constants.append(numpy_helper.from_array(np.array(value, np.float64), name))
        return name

    def _as_double(self, value: str) -> str:
        return self._node("Cast", value, to=TensorProto.DOUBLE)

    @functools.cached_property
    def _shape(self) -> str:
        return self._node("Shape", self._first)

    def _side_by_side(self, values: tuple[str, ...]) -> str:
        columns = (self._node("Expand", value, self._shape) for value in values)
        return self._node("Concat", *columns, axis=1)

    def step(self, step: Step, operands: tuple[str, ...]) -> str:
        node, constant = self._node, self._constant
        match step:
            case Step("constant", _, value):
                return constant(value)
            case Step("take", _, table):
                position = node("Cast", operands[0], to=TensorProto.INT64)
                return node("Gather", constant(table), position)
            case Step("bucket", _, edges):
                passed = self._as_double(node("GreaterOrEqual", operands[0], constant([edges])))
                return node("MatMul", passed, constant(np.ones((len(edges), 1))))
            case Step("sum", _, weights):
                return node("MatMul", self.side_by_side(operands), constant(weights[:, None]))
            case Step("not_equal"):
                return node("Not", node("Equal", *operands))
            case Step("log2" | "log10" as name):
                return node("Div", node("Log", *operands), constant(math.log(int(name[3:]))))
            case Step("log1p"):
                return node("Log", node("Add", *operands, constant(1.0)))
            case Step("floor_divide"):
                return node("Floor", node("Div", *operands))
            case Step("remainder"):
                whole = node("Mul", node("Floor", node("Div", *operands)), operands[1])
                return node("Sub", operands[0], whole)
        return node(_OPERATORS.get(step.operation, step.operation.title()), *operands)

    def read(self, column: Input) -> str:
        if column.field.kind == "category":
            return self._level(column)
        value = column.name
        for number in column.field.blank_numbers:
            is_blank = self._node("Equal", value, self._constant(number))
            value = self._node("Where", is_blank, self._constant(math.nan), value)
        return value

    def _level(self, column: Input) -> str:
        """One regular expression for each bit of the code, so that many levels take few."""
        exact, loose = spellings.of_levels(column)
        around = f"{_SPACE}*" * column.merges_levels
        patterns = [
            (code + 1, f"{around}{_escaped(text)}{around}")
            for code, texts in exact.items()
            for text in texts
        ]
        words = ((code, text.split()) for code, texts in loose.items() for text in texts)
        patterns += [
            (code + 1, f"{_SPACE}*(?i:{f'{_SPACE}+'.join(map(_escaped, own))}){_SPACE}*")
            for code, own in words
        ]
        number = self._constant(0.0)
        for bit in range((column.new + 2).bit_length()):
            chosen = [pattern for code, pattern in patterns if code >> bit & 1]
            starts = range(0, len(chosen), _MOST_ALTERNATIVES)
            groups = ("|".join(chosen[start : start + _MOST_ALTERNATIVES]) for start in starts)
            if found := [self._node("RegexFullMatch", column.name, pattern=one) for one in groups]:
                is_set = functools.reduce(functools.partial(self._node, "Or"), found)
                worth = self._node("Mul", self._as_double(is_set), self._constant(2**bit))
                number = self._node("Add", number, worth)
        codes = self._constant([column.new, *range(column.new + 2)])
        return self._node("Gather", codes, self._node("Cast", number, to=TensorProto.INT64))


def _escaped(text: str) -> str:
    return "".join(one if one.isalnum() else f"\\x{{{ord(one):x}}}" for one in text)
