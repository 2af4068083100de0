"""From features and labels to the solver's objective, and from its answer to the user's units."""

import copy
import functools
import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitlab import limits, progress
from logitlab.arrays import Floats, Indices
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.examples import Examples, Task
from logitlab.design import Design
from logitlab.design.dense import dense_if_faster
from logitlab.losses import Binomial, Loss, Multinomial, Response
from logitlab.model.predictor import Predictor
from logitlab.objective import Objective
from logitlab.objective.source import MemorySource, Source
from logitlab.penalty import Penalty
from logitlab.table.schema import Encoded
from logitlab.training import conditioning
from logitlab.training.features import Features
from logitlab.training.stream_source import Part, StreamSource

_KERNEL_MARGINS = 200_000  # below it, importing Numba takes longer than its losses save
# A sample that stands for more rows would follow its own noise, unless this ridge held it back.
_SAMPLE_RIDGE, _NEARLY_ALL = 0.3, 2 / 3


class Coefficients(NamedTuple):
    """Slopes and intercepts that do not depend on the conditioning."""

    slopes: Floats
    intercept: Floats


class Problem:
    """A task in the solver's terms: conditioned columns, and weights that average 1."""

    least_ridge = 0.0
    conditioning: conditioning.Conditioning
    design: Design
    features: Features

    def __init__(
        self, features: Features, task: Task, lam: float, like: Problem | None = None
    ) -> None:
        """`lam` guides the conditioning. The problem can be solved for any.

        It shares the design of `like`, another fold, where it can.
        """
        sample = features.examples.sample
        limits.require_memory(
            8.0 * task.classes * (5 * len(sample.rows) + 15 * len(features.spread)),
            f"A model of {task.classes:,} classes on these rows and terms",
            "Use fewer classes, rows or terms.",
        )
        self.features, self.task, self.totals = features, task, features.class_totals
        self.unit = float(np.add.reduce(self.totals)) / features.rows  # the mean weight of a row
        self.per_row = self.unit / task.size  # It turns an objective's value into the user's.
        lam_per_weight = lam / self.totals.sum()
        self.conditioning = conditioning.condition(features, lam_per_weight, task.intercept)
        first = features.numeric_width
        spans = [slice(one.start - first, one.stop - first) for one in features.categories]
        self._exclusive = max(spans, key=lambda span: span.stop - span.start, default=slice(0, 0))
        is_alike = like and all(
            map(operator.is_, features.sample, like.features.sample, strict=True)
        )
        if like and is_alike and (borrowed := self.conditioning.borrowing(like.conditioning)):
            self.conditioning, self.design = borrowed, like.design
        else:
            design = conditioning.design(features.sample, self.conditioning, self._exclusive)
            self.design = dense_if_faster(design)
        outputs = 1 if task.link.kind == "binary" else task.classes
        self.shape = outputs, self.design.width
        self._fitted_rows: Indices | None = None

    def _designer(self) -> Callable[[Encoded], Design]:
        """A function from encoded rows to their design. It holds no rows, so Dask can send it."""
        evaluate, settings = self.features.evaluator, (self.conditioning, self._exclusive)
        return lambda encoded: conditioning.design(evaluate(encoded), *settings)

    @property
    def designs(self) -> Dataset[tuple[Examples, Design]]:
        data, design_of = self.features.examples, self._designer()
        return data.map(lambda part: (part, design_of(part.encoded)), (data.sample, self.design))

    def skip_held_out_rows(self) -> None:
        """Leave rows of weight 0 out of the objectives, if the design can do so without a copy."""
        weights = self.features.examples.sample.weights
        if self.design.takes_without_copy and not weights.all():
            self._fitted_rows = np.flatnonzero(weights)

    def of_sample(self, lam: float) -> Problem | None:
        """The problem of a streamed dataset's sample, whose quick fit is a good start; or None."""
        data = self.features.examples
        if not data.is_streamed:
            return None
        sample = data.sample
        own = np.bincount(sample.codes, sample.weights, self.task.classes)
        if not own.all():
            return None
        features = copy.copy(self.features)
        features.rows, features.extent = len(sample.rows), None
        blown_up = replace(sample, weights=sample.weights * (self.totals / own)[sample.codes])
        features.examples = Dataset(blown_up, features.rows)
        problem = Problem(features, self.task._replace(firth=False), lam)
        if not lam or own.sum() < _NEARLY_ALL * self.totals.sum():
            problem.least_ridge = _SAMPLE_RIDGE
        return problem

    def penalty(self, lam: float) -> Penalty:
        penalty = self.conditioning.penalty(lam, self.unit, self.features.shrinkage)
        if self.least_ridge and penalty.norms is None:
            penalty.ridge[:-1] = np.maximum(penalty.ridge[:-1], self.least_ridge)
        return penalty

    def objectives(self, lam: float) -> Iterator[tuple[Objective, Floats]]:
        """Each objective to minimise, with a start. One against the rest has one for each class."""
        classes, link, clock = self.task.classes, self.task.link, progress.Clock()
        compiled = self.design.is_compiled or self.design.rows * self.shape[0] >= _KERNEL_MARGINS
        if link.kind != "ovr":
            loss = Binomial(compiled) if link.kind == "binary" else Multinomial(classes, compiled)
            yield self._objective(loss, 0 if link.positive == 0 else None, lam)
            return
        for code in range(classes):
            clock.report(f"class {code + 1} of {classes}", code / classes)
            yield self._objective(Binomial(compiled), code, lam)

    def _source(self, loss: Loss, against: int | None) -> Source:
        data = self.features.examples
        response_of = functools.partial(_response, loss, against, self.unit)
        if data.is_streamed:
            parts = data.map(lambda one: Part(one.encoded, response_of(one), one.rows.start))
            rows = self.features.rows
            return StreamSource(parts, self._designer(), self.design, rows, loss.outputs)
        design, response = self.design, response_of(data.sample)
        if self._fitted_rows is not None:
            design, response = design.take(self._fitted_rows), response.take(self._fitted_rows)
        return MemorySource(design, response, loss.outputs)

    def _objective(self, loss: Loss, against: int | None, lam: float) -> tuple[Objective, Floats]:
        (centre, scale, _, useful, _), task = self.conditioning, self.task
        totals, penalty = self.totals / self.unit, self.penalty(lam)
        offset = np.zeros(self.shape[0]) + self.features.mean_offset
        if against is not None:
            totals = np.array([np.delete(totals, against).sum(), totals[against]])
            offset = offset if len(offset) == 1 else offset[against : against + 1]
        level, outlier_size = np.zeros((2, self.design.width))
        level[:-1] = np.abs(centre * scale)
        outlier_size[:-1] = self.features.statistics.outlier_size * scale
        # A row that the penalty outweighs is no outlier.
        outlier_size *= outlier_size * outlier_size > 0.1 * penalty.ridge
        start = np.zeros((loss.outputs, self.design.width))
        if task.intercept:
            start[:, -1] = loss.null_intercepts(totals) - loss.canonical(offset)
        if (extent := self.features.extent) is not None:
            shift = np.abs(self.features.statistics.typical - centre)[: len(extent)]
            ones = np.ones(self.design.width - len(extent))
            extent = np.append((extent + shift) * scale[: len(extent)], ones)
        objective = Objective(
            source=self._source(loss, against),
            loss=loss,
            penalty=penalty,
            class_totals=totals,
            level=level,
            useful=useful,
            intercept=task.intercept,
            outlier_size=outlier_size,
            seed=task.seed,
            extent=extent,
            shared=self.features.candidate.shared,
        )
        return objective, start

    def plain(self, coefs: Floats) -> Coefficients:
        """The solver's coefficients with the centring and scaling undone, in the stored order."""
        centre, scale, _, useful, _ = self.conditioning
        slopes = np.where(useful, coefs[:, :-1] * scale, 0.0)
        return Coefficients(slopes, coefs[:, -1] - slopes @ centre)

    def conditioned(self, plain: Coefficients) -> Floats:
        centre, scale, _, useful, _ = self.conditioning
        coefs = np.divide(plain.slopes, scale, out=np.zeros_like(plain.slopes), where=useful)
        return np.column_stack([coefs, plain.intercept + plain.slopes @ centre])

    def reported(self, coefs: Floats) -> Coefficients:
        """The coefficients of the user's terms, in the user's units and order."""
        slopes, intercept = self.plain(coefs)
        if rotation := self.features.rotation:
            numeric, levels = np.split(slopes, [len(rotation.units)], axis=1)
            slopes = np.hstack([numeric @ rotation.to_raw, levels])
            intercept = intercept + numeric @ rotation.constants
        return Coefficients(self.features.in_users_order(slopes), intercept)

    def from_reported(self, coef: Floats, intercept: Floats) -> Coefficients:
        """The inverse of `reported`, for terms that are not rotated."""
        return Coefficients(self.features.in_stored_order(coef), intercept)

    def predictor(self, coefs: Floats) -> Predictor:
        features, (slopes, intercept) = self.features, self.plain(coefs)
        blocks, count = features.terms.blocks, features.numeric_width
        centre = self.conditioning.centre[:count]
        numeric, levels = slopes[:, :count], slopes[:, count:]
        if rotation := features.rotation:
            blocks = [rotation.basis, *(block for block in blocks if block.is_sparse)]
            centre = np.zeros(rotation.basis.width)
            return Predictor(blocks, centre, numeric @ rotation.mixing.T, levels, intercept)
        if features.renumbered is not None:
            centre, numeric = features.in_users_order(centre), features.in_users_order(numeric)
        centre = centre * numeric.any(axis=0) + 0.0  # A sparse model's centre then stays sparse.
        return Predictor(blocks, centre, numeric, levels, coefs[:, -1].copy())


def _response(loss: Loss, against: int | None, unit: float, examples: Examples) -> Response:
    """With `against`, the labels are those of that class against the rest."""
    rows, codes, offset = examples.rows, examples.codes, examples.rows.offset
    if against is not None:
        codes = (codes == against).astype(np.intp)
        offset = offset if offset is None or len(offset) == 1 else offset[against : against + 1]
    weights = examples.weights if unit == 1 else examples.weights / unit
    return Response(loss.encode(codes), weights, offset, rows.units, rows.repeats)
