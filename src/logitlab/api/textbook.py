"""The parts of a fit, for people who write their own optimiser."""

from typing import Any

import numpy as np

from logitlab import limits
from logitlab.arrays import Floats
from logitlab.dataset import preparation
from logitlab.errors import InputError
from logitlab.io.file import Hints
from logitlab.io.reading import as_table
from logitlab.losses import Binomial
from logitlab.options import checks
from logitlab.options.request import Request
from logitlab.penalty import Standardize
from logitlab.table.inputs import Inputs
from logitlab.table.schema import Encoded, Schema
from logitlab.terms import polynomial
from logitlab.terms.terms import INTERCEPT
from logitlab.training import callbacks
from logitlab.training.candidates import candidates_of
from logitlab.training.coordinates import Coordinates
from logitlab.training.features import features
from logitlab.training.problem import Problem


def sigmoid(z: Any) -> Any:
    """1 / (1 + exp(-z)), of a number or an array. It never overflows."""
    values = np.asarray(z, np.float64)
    probabilities = Binomial().probabilities(values.reshape(1, -1))[1].reshape(values.shape)
    return np.where(np.isnan(values), np.nan, probabilities)[()]


def polynomial_terms(data: Any, degree: int) -> tuple[Floats, list[str]]:
    """All products of the columns up to a degree, and their names: x1, x2, x1^2, x1 x2, ..."""
    table = as_table(data, Hints())
    orders = range(1, checks.whole_number(degree, "degree", 1, limits.MAX_DEGREE) + 1)
    width = len(table.names)
    factors = polynomial.products(width, range(width), orders, table.rows)
    block = polynomial.Polynomial(factors, np.zeros(width), np.ones(width))
    schema = Schema(Inputs(table.names, table.names, table.has_header))
    return block.values(Encoded(schema, table.matrix(range(width)))).held(), block.names(schema)


class TextbookObjective:
    """J(theta), the objective per row that the textbook methods minimise.

    `theta` is the intercept and then the coefficients that the penalty sees, in the order of
    `terms`. With K > 2 classes it has K such rows, which may be flattened. The options are `fit`'s.
    """

    def __init__(
        self,
        data: Any,
        target: Any = None,
        *,
        lam: float = 0.0,
        standardize: Standardize = False,
        **options: Any,
    ) -> None:
        request = Request(data, target, lam=lam, standardize=standardize, **options)
        if request.has_several_candidates:
            raise InputError("An objective has one lam, one degree and one standardize.")
        with preparation.prepared(request, may_stream=False) as prepared:
            task, candidate = prepared.task, candidates_of(prepared, request)[0]
            terms = features(prepared.examples, candidate._replace(may_rotate=False))
            self._problem = Problem(terms, task, lam)
            self._coordinates = Coordinates(self._problem, lam)
        self.terms = [INTERCEPT] * task.intercept + terms.terms.names
        self._columns = terms.in_users_order(np.arange(len(terms.units)))

    @property
    def zeros(self) -> Floats:
        """A flat `theta` to start from."""
        return np.zeros(self._problem.shape[0] * len(self.terms))

    def __call__(self, theta: Any) -> tuple[float, Floats]:
        """J and its gradient, which has the shape of `theta`."""
        problem, columns = self._problem, self._columns
        point = np.empty(problem.shape)
        given = callbacks.split_coefficients(theta, "theta", len(columns), problem)
        point[:, -1], point[:, columns] = given
        with np.errstate(all="ignore"):
            value, gradient = self._coordinates.evaluate(point)
        ordered = gradient[:, np.append(-1, columns) if problem.task.intercept else columns]
        return value, ordered.reshape(np.shape(theta))
