"""`fit`, with its signature and its documentation. The work is in `pipeline`."""

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec

from logitlab.api import pipeline
from logitlab.api.model import Model
from logitlab.options.declared import DECLARATIONS
from logitlab.options.request import Request

Given = ParamSpec("Given")


def _taking_options[**Given](
    request_of: Callable[Given, Request],
) -> Callable[[Callable[[Request], Model]], Callable[Given, Model]]:
    """A decorator that lets users call a function of a `Request` with the options themselves.

    Type checkers, `inspect` and `help` all see each option with its type and default.
    """

    def decorate(function: Callable[[Request], Model]) -> Callable[Given, Model]:
        @functools.wraps(function)
        def call(*data: Given.args, **options: Given.kwargs) -> Model:
            return function(request_of(*data, **options))

        lines = [f"    {name}: {one.help}" for name, one in DECLARATIONS.items()]
        call.__doc__ = "\n".join([inspect.getdoc(function) or "", *lines])
        signature = inspect.signature(request_of).replace(return_annotation=Model)
        call.__signature__ = signature  # type: ignore[attr-defined]
        return call

    return decorate


@_taking_options(Request)
def fit(request: Request) -> Model:
    """Minimise sum_i w_i logloss_i + lam ((1 - l1_ratio) |b|_2^2 / 2 + l1_ratio |b|_1).

    An option that has a value for each row takes an array or a column's name. Data or options that
    cannot be used raise an `InputError`.

    Args:
        data: A dense or sparse matrix, a data frame, a Dask array or DataFrame, or the path (or a
            `File`) of a file, folder or glob.
        target: The labels, the name of their column (or "first" or "last"), or a file of them.
            Or proportions; or a formula, such as "admit ~ gre + np.log(gpa) * C(rank)".
    """
    return Model(*pipeline.run(request))
