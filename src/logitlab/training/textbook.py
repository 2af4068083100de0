"""The optimisers of the textbooks, for watching. They take every step as taught, and prove nothing.

gd:    x <- x - rate * gradient
adam:  x <- x - rate * (running mean of the gradient) / (its running root mean square)
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from logitlab.arrays import Floats
from logitlab.options.declared import Method

type Function = Callable[[Floats], tuple[float, Floats]]  # the value and the gradient
type OnStep = Callable[[Floats, float], None]  # It gets the point and the value after a step.

_OVERFLOWING = 1e100


def descend(
    function: Function, start: Floats, method: Method, rate: float, steps: int, on_step: OnStep
) -> None:
    if method in ("bfgs", "cg"):
        from scipy.optimize import minimize

        def report(intermediate_result: Any) -> None:  # SciPy goes by this parameter's name.
            on_step(intermediate_result.x.copy(), float(intermediate_result.fun))

        options = {"maxiter": steps, "gtol": 1e-10}
        minimize(function, start, method=method, jac=True, callback=report, options=options)
        return
    point, gradient = start, function(start)[1]
    mean = square = np.zeros_like(start)
    for step in range(1, steps + 1):
        if method == "adam":  # with Kingma and Ba's constants
            mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
            gradient = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        point = point - rate * gradient
        value, gradient = function(point)
        if not value < _OVERFLOWING:
            return
        on_step(point, value)
