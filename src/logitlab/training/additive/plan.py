"""What `curves`, `bins`, `pairs` and `monotone` ask of each input, and the blocks that give it."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from logitlab import limits, threads
from logitlab.arrays import Floats
from logitlab.dataset.preparation import Prepared
from logitlab.errors import InputError
from logitlab.options.request import Request
from logitlab.table.schema import Encoded
from logitlab.table.table import Coded
from logitlab.terms import placing
from logitlab.terms.axes import Axis, Calendar
from logitlab.terms.block import Block
from logitlab.terms.category import Category
from logitlab.terms.numeric import Numeric
from logitlab.terms.smooth import Smooth
from logitlab.terms.terms import Terms
from logitlab.training.additive.binning import FINE_STEPS

_USUAL_PAIRS = 40
_BYTES_PER_ENTRY = 60.0  # A pair has up to four in a row, and a fit holds them in two forms.


class Plan(NamedTuple):
    """Inputs are given by their positions in the schema."""

    curves: set[int]
    bins: set[int]
    directions: dict[int, int]
    ordered: set[int]  # the categories whose levels have an order
    pairs: list[tuple[int, int]]  # those that were named
    most_pairs: int  # to be found

    @classmethod
    def of(cls, prepared: Prepared, request: Request) -> Plan:
        schema, rows = prepared.schema, prepared.rows.sample
        names, numbers = schema.inputs.names, set(schema.numeric.tolist())
        categories = {at for at, one in enumerate(schema.fields or ()) if one.kind == "category"}
        ordered = {at for at, one in rows.columns.items() if isinstance(one, Coded) and one.ordered}
        if rows.table.is_sparse and (request.curves or request.bins or request.pairs):
            raise InputError("curves, bins and pairs do not apply to a sparse matrix.")

        def find(name: Any, role: str, allowed: set[int], kind: str) -> int:
            position = rows.table.find(name, role)
            if position not in prepared.positions:
                raise InputError(f"{role} names {name!r}, which is not an input of the model.")
            if (at := prepared.positions.index(position)) not in allowed:
                raise InputError(f"{role} names {names[at]!r}, which is not {kind}.")
            return at

        def chosen(given: Any, role: str, allowed: set[int], kind: str) -> set[int]:
            if given is True:
                return set(allowed)
            return {find(one, role, allowed, kind) for one in given or ()}

        either = numbers | categories, "a number or a category"
        bins = chosen(request.bins, "bins", *either)
        curves = chosen(request.curves, "curves", numbers, "a number")
        if request.pairs and not (request.curves or request.bins):
            curves = set(numbers)
        if request.curves is True:
            curves -= bins
        elif request.bins is True:
            bins -= curves
        if both := curves & bins:
            raise InputError(f"{names[both.pop()]!r} is named in both curves and bins.")
        has_order = numbers | ordered, "a number or a category with a declared order"
        directions = {
            find(name, "monotone", *has_order): sign
            for name, sign in (request.monotone or {}).items()
        }
        if directions and prepared.task.classes > 2:
            raise InputError("monotone is for two classes, since many have no one direction.")

        named = []
        most = _USUAL_PAIRS if request.pairs is True else request.pairs
        if not isinstance(most, int):
            found = ([find(name, "pairs", *either) for name in pair] for pair in most)
            named, most = sorted({(min(pair), max(pair)) for pair in found}), 0
        if alone := [first for first, second in named if first == second]:
            raise InputError(f"A pair needs two columns, not {names[alone[0]]!r} twice.")
        count = len(named)
        if request.pairs is not True:  # Only a number that the user gave is refused beforehand.
            count += min(most, math.comb(len(names), 2))
        size = count * (_BYTES_PER_ENTRY * len(rows) + limits.PAIR_BYTES * prepared.task.classes)
        limits.require_memory(size, f"{count:,} pairs", "Ask for fewer.")
        return cls(curves, bins, directions, ordered, named, most)


def axes_of(plan: Plan, encoded: Encoded, counts: Floats) -> list[Axis]:
    """An axis for each input that varies and will need one, and then the parts of the dates."""
    schema = encoded.schema

    def of(at: int) -> list[Axis]:
        kind = schema.fields[at].kind if schema.fields else "number"
        if kind == "text":
            return []
        if kind == "category":
            return [placing.groups(at, encoded, counts)] if schema.level_count(at) > 1 else []
        found = placing.Distribution.of_input(encoded, counts, at)
        if len(found.values) < 2:
            return []
        if at in plan.bins:
            return [placing.steps(at, found, FINE_STEPS)]
        is_free = at not in plan.directions
        curve = placing.knots(at, found, with_spikes=is_free and at in plan.curves)
        has_parts = kind == "date" and is_free and at in plan.curves
        return [curve, *(placing.calendars(at, encoded, counts, found.values) if has_parts else ())]

    wanted = plan.curves | plan.bins | set(itertools.chain(*plan.pairs))
    inputs = range(len(schema.inputs.names)) if plan.most_pairs else sorted(wanted)
    axes = threads.ordered_sum(of, inputs) if inputs else []
    return sorted(axes, key=lambda axis: isinstance(axis, Calendar))


def main_effects(straight: Terms, plan: Plan, axes: Sequence[Axis]) -> Terms:
    """The `straight` terms, with a smooth block in place of each input that is to have one."""
    schema = straight.schema
    smooth: list[Any] = [axis for axis in axes if axis.input in plan.curves | plan.bins]
    replaced = {axis.input for axis in smooth}
    if not replaced:
        return straight
    blocks: list[Block] = []
    runs = itertools.groupby(enumerate(schema.numeric.tolist()), lambda pair: pair[1] in replaced)
    for is_replaced, run in runs:
        if not is_replaced:
            columns = [column for column, _ in run]
            blocks.append(Numeric(columns[0], columns[-1] + 1))
    for block in straight.blocks[1:]:
        if not (isinstance(block, Category) and block.factors[0].input in replaced):
            blocks.append(block)
    return replace(straight, blocks=[*blocks, *(Smooth([axis]) for axis in smooth)])
