"""`kernels.quadratic`, compiled. Its vector operations become loops without temporaries."""

import functools
from typing import Any

import numpy as np
from numba.extending import overload, register_jitable

from logitlab.kernels import quadratic
from logitlab.kernels.compiler import kernel

_OPTIONS = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}


def _dot(left: Any, right: Any, count: Any) -> Any:
    total = 0.0
    for at in range(np.uintp(count)):
        total += left[at] * right[at]
    return total


def _add_multiple(total: Any, factor: Any, vector: Any, count: Any) -> Any:
    for at in range(np.uintp(count)):
        total[at] += factor * vector[at]


def _forward(factor: Any, vector: Any, count: Any) -> Any:
    for place in range(count):
        vector[place] /= factor[place, place]
        if abs(vector[place]) > 0:
            rest, row = count - place - 1, factor[place, place + 1 :]
            quadratic.add_multiple(vector[place + 1 :], -vector[place], row, rest)


def _backward(factor: Any, vector: Any, count: Any) -> Any:
    for place in range(count - 1, -1, -1):
        known = quadratic.dot(factor[place, place + 1 :], vector[place + 1 :], count - place - 1)
        vector[place] = (vector[place] - known) / factor[place, place]


def _add_product(total: Any, vector: Any, matrix: Any) -> Any:
    for at in range(len(vector)):
        if vector[at] != 0:
            quadratic.add_multiple(total, vector[at], matrix[at], len(total))


def _close_up(matrix: Any, gone: Any, count: Any) -> Any:
    for row in range(gone):
        for place in range(gone, count - 1):
            matrix[row, place] = matrix[row, place + 1]


def _rotate(upper: Any, lower: Any, cosine: Any, sine: Any, count: Any) -> Any:
    ahead, beneath = upper[1:], lower[1:]
    for at in range(np.uintp(count)):
        first, second = ahead[at], beneath[at]
        upper[at], beneath[at] = cosine * first + sine * second, cosine * second - sine * first


def replace(plain: Any, loop: Any) -> None:
    overload(plain, _OPTIONS, strict=False)(functools.wraps(loop)(lambda *_: loop))


for _loop in (_dot, _add_multiple, _add_product, _forward, _backward, _close_up, _rotate):
    replace(getattr(quadratic, _loop.__name__[1:]), _loop)
for _name in ("column_slope", "column_move", "shrink", "remove"):
    register_jitable(error_model="numpy", _nrt=False)(getattr(quadratic, _name))

active_set, sweep = kernel(quadratic.active_set), kernel(quadratic.sweep)
columns_ceiling = kernel(quadratic.columns_ceiling)
