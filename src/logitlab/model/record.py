"""Everything that a fitted model knows. It holds no training rows."""

from dataclasses import dataclass
from typing import Any

from logitlab.arrays import Floats, Indices
from logitlab.data.features import Standardize
from logitlab.data.inputs import Inputs
from logitlab.model.link import Link
from logitlab.model.predictor import Predictor
from logitlab.solvers import Status


@dataclass(frozen=True)
class Record:
    inputs: Inputs
    target: str | None  # the name of its column
    offset: str | bool  # the name of its column, or whether the fit had one
    classes: list[Any]
    link: Link
    predictor: Predictor
    factors: Indices | None  # the polynomial terms that `coef` describes
    coef: Floats  # (outputs, terms), in the user's units
    intercept: Floats  # (outputs,)
    has_intercept: bool
    lam: float
    standardize: Standardize
    status: Status
    gap: float
    history: Floats
    passes: int  # over the rows
    notes: list[str]  # what was decided on the way
