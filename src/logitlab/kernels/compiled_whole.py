"""`kernels.whole`, compiled, with the losses of `kernels.losses` and loops for its helpers."""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from logitlab.kernels import formulas, losses, quadratic, whole
from logitlab.kernels.compiled_quadratic import replace
from logitlab.kernels.compiler import kernel


def _scaled_columns(columns: Any, chosen: Any, factors: Any) -> Any:
    width, rows = columns.shape
    found = np.empty((len(chosen), rows))
    for at, place in enumerate(chosen):
        own, column, factor = found[at], columns[place % width], factors[place // width]
        for row in range(np.uintp(rows)):
            own[row] = column[row] * factor[row]
    return found


def _put(target: Any, places: Any, values: Any) -> Any:
    for at, place in enumerate(places):
        target[place] = values[at]


def _put_block(target: Any, first: Any, block: Any) -> Any:
    for row in range(len(block)):
        for at in range(len(block)):
            target[first + row, first + at] = block[row, at]


def _factorise(gram: Any, extra: Any, members: Any, factor: Any) -> Any:
    count, weakest = len(members), 1.0
    for row in range(count):
        own = factor[row, row:count]
        for at in range(count - row):
            own[at] = gram[members[row], members[row + at]]
        own[0] = diagonal = own[0] + extra[members[row]]
        for above in range(row):
            quadratic.add_multiple(own, -factor[above, row], factor[above, row:], count - row)
        if not own[0] > 0:
            return 0.0
        weakest, inverse = min(weakest, own[0] / diagonal), 1 / math.sqrt(own[0])
        for at in range(count - row):
            own[at] *= inverse
    return weakest


_binomial, _multinomial = losses.binomial, losses.multinomial
for _loop in (_scaled_columns, _put, _put_block, _factorise):
    replace(getattr(whole, _loop.__name__[1:]), _loop)
replace(formulas.binomial_rows, lambda m, s, w, out: _binomial(m, s, w, out))
replace(formulas.multinomial_rows, lambda m, k, w, out: _multinomial(m, k, w, out))
for _part in ("objective", "penalty", "working_set", "hessian", "newton_step", "duality_gap"):
    register_jitable(error_model="numpy")(getattr(whole, _part))
register_jitable(error_model="numpy")(quadratic.active_set)

solve = kernel(whole.solve)
