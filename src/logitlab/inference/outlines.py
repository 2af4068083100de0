"""Each component's grid, the rows along it, and the uncertainty of its effect there."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from logitlab.arrays import Array, Floats, Indices, sums_by
from logitlab.cholesky import Cholesky, add_to_diagonal
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.examples import Examples, Task
from logitlab.dataset.rows import Rows
from logitlab.model.reading import Grid, Outline
from logitlab.model.record import Record
from logitlab.table import dates
from logitlab.table.schema import Encoded
from logitlab.terms import placing
from logitlab.terms.axes import Knots, Scale, Steps
from logitlab.terms.components import Components, Variable, values_of
from logitlab.terms.formula import UndefinedError
from logitlab.terms.smooth import Smooth
from logitlab.training.features import Candidate, features
from logitlab.training.problem import Problem

# Of some terms, their sparse values at some points, and their means: (outputs, points) variances.
type Variances = Callable[[Indices, Any, Floats], Floats]

MOST_KEPT = 100  # components of a model without curves, whose outlines its file keeps
_POINTS, _PAIR_POINTS = 33, 16  # at quantiles. A column by itself has as many again, evenly spaced.
_MOST_COEFFICIENTS = 1_000  # of a ridge fit that gets bands


def scale_of(components: Components, component: int, variable: Variable) -> Scale | None:
    """The axis on which a smooth block of the component has this number as it is."""
    blocks = (block for block, _, _ in components.blocks([component]) if isinstance(block, Smooth))
    axes = (axis for block in blocks for axis in block.factors if isinstance(axis, Scale))
    own = (axis for axis in axes if axis.input == variable.input and not axis.is_transformed)
    return None if variable.part else next(own, None)


def values_on(components: Components, component: int, grids: list[Grid]) -> tuple[Indices, Any]:
    """The component's terms, and their values at the points of the grids as a sparse matrix."""
    import scipy.sparse

    schema, places = (
        components.schema,
        np.indices([grid.size for grid in grids]).reshape(len(grids), -1),
    )
    encoded = Encoded(schema, np.zeros((places.shape[1], len(schema.numeric)), order="F"))
    pairs = list(zip(components.variables(component), grids, places, strict=True))
    for (at, _), (values, levels), own in pairs:
        encoded.codes[at] = np.append(np.full(len(values), -1), levels).astype(np.int32)[own]
        if (column := schema.number_column(at)) is not None:
            fill = schema.fields[at].fill if schema.fields else 0.0
            encoded.numbers[:, column] = np.append(values, np.full(len(levels), fill))[own]
    blocks = list(components.blocks([component]))
    parts = []
    for block, own, _ in blocks:
        # Two parts of one date cannot both be set by a single number, so each axis is set alone.
        is_calendar = isinstance(block, Smooth) and len({at for (at, _), _, _ in pairs}) < len(
            pairs
        )
        if is_calendar:
            parts.append(_of_two_parts(block, pairs, encoded))
        else:
            parts.append(scipy.sparse.csr_array(values_of(block, own, encoded), dtype=float))
    return np.concatenate([terms for _, _, terms in blocks]), scipy.sparse.hstack(parts, "csr")


def _of_two_parts(block: Any, pairs: list[Any], encoded: Encoded) -> Any:
    import scipy.sparse

    def alone(axis: Any, grid: Grid) -> Any:
        numbers = np.append(grid.values, np.zeros(len(grid.levels)))[:, None]
        codes = {axis.input: np.append(np.full(len(grid.values), -1), grid.levels)}
        width = len(encoded.schema.numeric)
        return Smooth([axis]).values(Encoded(encoded.schema, numbers.repeat(width, axis=1), codes))

    first, second = (
        alone(axis, grid) for axis, (_, grid, _) in zip(block.factors, pairs, strict=True)
    )
    return scipy.sparse.kron(first, second, "csr")


class Outliner:
    """Works outlines out from some rows, which stand for all of the training rows."""

    def __init__(
        self, record: Record, rows: Rows, variances: Variances | None, may_refit: bool = True
    ) -> None:
        self._may_refit = may_refit
        self._record, self._rows, self._given = record, rows, variances
        self._encoded = record.schema.read(rows.table, rows.roles.values())[0]
        weights = rows.training_weights
        self._weights = weights * (record.sample.totals.sum() / weights.sum())

    def of(self, component: int) -> Outline | None:
        """None for a text, or for a product of over two columns."""
        record, components = self._record, self._record.components
        variables, fields = components.variables(component), record.schema.fields
        if len(variables) not in (1, 2) or (fields and fields[variables[0].input].kind == "text"):
            return None
        placed = (self._grid(component, one, len(variables) > 1) for one in variables)
        grids, places = map(list, zip(*placed, strict=True))
        sizes, errors = [grid.size for grid in grids], None
        shown = np.min(places, axis=0) >= 0
        cells = np.ravel_multi_index([one[shown] for one in places], sizes)
        rows = sums_by(cells, self._weights[shown], math.prod(sizes))
        with contextlib.suppress(UndefinedError):
            if record.mean is not None and (
                variances := self._given or (self._may_refit and self._of_a_ridge)
            ):
                terms, values = values_on(components, component, grids)
                errors = np.sqrt(np.maximum(variances(terms, values, record.mean[terms]), 0))
        return Outline(component, grids, rows, errors)

    def _grid(self, component: int, variable: Variable, is_pair: bool) -> tuple[Grid, Array]:
        """A variable's grid, and each row's place on it or -1."""
        (at, part), encoded, schema = variable, self._encoded, self._record.schema
        codes = encoded.codes.get(at, np.full(len(encoded), -1))
        levels = np.arange(schema.level_count(at))
        if (column := schema.number_column(at)) is None:
            if is_pair and schema.fields:
                sizes = np.bincount(codes + 1, self._weights, len(levels) + 1)[1:]
                sizes[list(schema.fields[at].rare)] = -1
                levels = np.sort(np.argsort(-sizes, kind="stable")[: 2 * _PAIR_POINTS])
            places = np.full(schema.level_count(at) + 1, -1)
            places[levels] = np.arange(len(levels))
            return Grid(np.zeros(0), levels), places[codes]
        numbers = encoded.column(column)
        if part:
            places = np.where(codes < 0, dates.calendar_codes(numbers, part), -1)
            return Grid(dates.calendar_days(part), levels[:0]), places
        axis = scale_of(self._record.components, component, variable)
        if isinstance(axis, Steps):
            values, places = axis.points, axis.among_points(numbers).positions[0]
        else:
            values = axis.points if axis and is_pair else self._values(at, axis, is_pair)
            places = ((values[1:] + values[:-1]) / 2).searchsorted(numbers)
        return Grid(values, levels), np.where(codes < 0, places, len(values) + codes)

    def _values(self, at: int, axis: Scale | None, is_pair: bool) -> Floats:
        distinct, counts, _ = placing.Distribution.of_input(self._encoded, self._weights, at)
        values = [axis.points] if isinstance(axis, Knots) else [np.zeros(0)]
        if is_pair or len(distinct) <= 2 * _POINTS:
            return np.union1d(
                values[0],
                distinct[placing.spread_evenly(counts, _PAIR_POINTS if is_pair else 2 * _POINTS)],
            )
        even = itertools.pairwise(np.linspace(distinct[0], distinct[-1], _POINTS).tolist())
        values += [distinct[placing.spread_evenly(counts, _POINTS)]]
        return np.union1d(np.concatenate(values), list(itertools.starmap(placing.roundest, even)))

    @functools.cached_property
    def _of_a_ridge(self) -> Variances | None:
        """The posterior of a ridge fit, which is a Gaussian prior's mode."""
        record, rows = self._record, self._rows
        is_plain = not (record.l1_ratio or record.unpenalised or record.sample.class_weighted)
        is_known = record.sample.weight_kind == "count" and record.link.kind != "ovr"
        if (
            not (record.lam and is_plain and is_known)
            or record.smoothing
            or record.parameters > _MOST_COEFFICIENTS
        ):
            return None
        examples = Dataset(Examples(rows, self._encoded, self._weights, self._weights), len(rows))
        candidate = Candidate(
            record.terms, record.standardize, record.has_intercept, may_rotate=False
        )
        task = Task(len(record.classes), record.link, record.has_intercept, self._weights.sum())
        problem = Problem(features(examples, candidate), task, record.lam)
        ((objective, _),) = problem.objectives(record.lam)
        outputs, width = problem.shape
        point = objective.at(
            problem.conditioned(problem.from_reported(record.coef, record.fitted_intercept))
        )
        hessian = np.array(point.hessian(list(range(outputs)), np.float64, None))
        # The intercepts of many classes have a shift that nothing sets, so all get a slight ridge.
        ridge = np.tile(objective.penalty.ridge, outputs) + 1e-10 * hessian.diagonal()
        root = np.linalg.inv(np.triu(Cholesky(add_to_diagonal(hessian, ridge)).upper)).T
        directions = problem.reported(root.reshape(-1, width)).slopes.reshape(
            -1, outputs, width - 1
        )
        directions = record.link.against_the_mean(directions) / problem.unit**0.5
        unseen = problem.features.spread == 0

        def variances(terms: Indices, values: Any, centre: Floats) -> Floats:
            found = np.square(along(directions, terms, values, centre)).sum(axis=0)
            return np.where(abs(values) @ unseen[terms] > 0, np.nan, found)

        return variances


def along(directions: Floats, terms: Indices, values: Any, centre: Floats) -> Floats:
    """How the effect at each point moves along each direction: (directions, outputs, points)."""
    own = directions[..., terms].reshape(-1, len(terms)).T
    return (values @ own - centre @ own).T.reshape(*directions.shape[:2], -1)
