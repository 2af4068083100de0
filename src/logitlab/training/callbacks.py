"""The options `start` and `callback`, whose coefficients are in the user's order and units."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Floats
from logitlab.errors import InputError
from logitlab.training.problem import Coefficients, Problem
from logitlab.training.solving import OnStep


class Step(NamedTuple):
    """What a callback is told. `coef` and `intercept` are as on `Model`."""

    number: int  # from 1
    objective: float  # per row
    coef: Floats
    intercept: Any


def start(given: Any, problem: Problem) -> Coefficients | None:
    if given is None:
        return None
    names = problem.features.terms.names
    if hasattr(given, "terms"):  # It is a model. A term that it lacks starts at zero.
        own = dict(zip(given.terms, np.atleast_2d(given.coef).T, strict=True))
        first = np.atleast_1d(given.intercept)
        columns = [own.get(name, 0 * first) for name in names]
        given = np.column_stack([first, *columns] if problem.task.intercept else columns)
    intercepts, coef = split_coefficients(given, "start", len(names), problem)
    return problem.from_reported(coef, intercepts)


def split_coefficients(
    given: Any, name: str, terms: int, problem: Problem
) -> tuple[Floats, Floats]:
    """Split numbers that are laid out as in `summary().coef` into intercepts and slopes."""
    outputs, intercept = problem.shape[0], problem.task.intercept
    try:
        values = np.array(given, np.float64).reshape(outputs, terms + intercept)
    except TypeError, ValueError:
        values = np.array(np.nan)
    if not np.isfinite(values).all():
        each = f" for each of {outputs} classes" if outputs > 1 else ""
        layout = "the intercept, then one for each term" if intercept else "one for each term"
        raise InputError(f"{name} must hold {terms + intercept:,} finite numbers{each}: {layout}.")
    return (values[:, 0], values[:, 1:]) if intercept else (np.zeros(outputs), values)


def listener(callback: Callable[[Step], object] | None, problem: Problem) -> OnStep:
    if callback is None:
        return None
    numbers = itertools.count(1)

    def on_step(coefs: Floats, value: float) -> None:
        coef, intercept = problem.reported(coefs)
        shown = (coef[0], float(intercept[0])) if len(coef) == 1 else (coef, intercept)
        callback(Step(next(numbers), value, *shown))

    return on_step
