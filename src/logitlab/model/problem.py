"""Features and labels in the terms of the solver, and its coefficients in the terms of the user."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from logitlab import limits, progress
from logitlab.arrays import Floats, Indices
from logitlab.data import conditioning
from logitlab.data.features import Features
from logitlab.data.source import MemorySource
from logitlab.losses import Binomial, Loss, Multinomial, Response
from logitlab.model.link import Link
from logitlab.model.predictor import Predictor
from logitlab.objective import Objective
from logitlab.penalty import Penalty


class Task(NamedTuple):
    """What is to be predicted. A row of weight zero is held out: it gets margins, and no say."""

    codes: Indices  # each row's class
    classes: int
    weights: Floats
    offset: Floats | None
    link: Link
    intercept: bool
    seed: int
    size: float  # the weight of the training rows, class weights aside
    firth: bool = False


class Slopes(NamedTuple):
    """Coefficients in terms that do not depend on the conditioning."""

    slopes: Floats
    intercept: Floats


class Problem:
    """A task in the solver's terms: conditioned columns, and weights that average 1."""

    def __init__(self, features: Features, task: Task, lam: float) -> None:
        """`lam` guides the conditioning; the problem can be solved for any."""
        self.features, self.task = features, task
        limits.require_memory(
            8.0 * task.classes * (5 * len(task.codes) + 15 * len(features.units)),
            f"A model of {task.classes:,} classes on these rows and terms",
            "Use fewer classes, rows or terms.",
        )
        self.unit = float(np.add.reduce(task.weights)) / len(task.codes)
        self.per_row = self.unit / task.size  # from an objective's value to the user's, per row
        self._weights = task.weights if self.unit == 1 else task.weights / self.unit
        self.conditioning = conditioning.condition(
            features, lam / self.unit / len(task.codes), task.intercept
        )
        self._rows: Indices | None = None
        self.design = conditioning.design(features, self.conditioning)
        self.shape = 1 if task.link.kind == "binary" else task.classes, self.design.width

    def skip_held_out_rows(self) -> None:
        """Objectives then cover only the rows with weight, if that takes no copy."""
        if self.design.takes_in_place and not self._weights.all():
            self._rows = np.flatnonzero(self._weights)

    def penalty(self, lam: float) -> Penalty:
        return self.conditioning.penalty(lam, self.unit, self.features.shrinkage)

    def objectives(self, lam: float) -> Iterator[tuple[Objective, Floats]]:
        """Each objective to minimise, with a start. One against the rest has one for each class."""
        codes, classes, _, offset, link, *_ = self.task
        if link.kind == "multinomial":
            yield self._objective(Multinomial(classes), codes, offset, lam)
        elif link.kind == "binary":
            yield self._objective(Binomial(), codes if link.positive else 1 - codes, offset, lam)
        for code in range(classes if link.kind == "ovr" else 0):
            own = None if offset is None else offset[code : code + 1]
            with progress.stage(f"class {code + 1} of {classes}"):
                yield self._objective(Binomial(), (codes == code).astype(np.intp), own, lam)

    def _objective(
        self, loss: Loss, codes: Indices, offset: Floats | None, lam: float
    ) -> tuple[Objective, Floats]:
        (centre, scale, _, useful, _), task, weights = self.conditioning, self.task, self._weights
        totals, penalty = np.bincount(codes, weights).astype(np.float64), self.penalty(lam)
        level, reach = np.zeros((2, self.design.width))
        level[:-1], reach[:-1] = np.abs(centre * scale), self.features.statistics.reach * scale
        # A row that the penalty outweighs is no outlier.
        reach *= reach * reach > 0.1 * penalty.ridge
        design, response = self.design, Response(loss.encode(codes), weights, offset)
        if self._rows is not None:
            design, response = design.take(self._rows), response.take(self._rows)
        source = MemorySource(design, response, loss.outputs)
        start = np.zeros((loss.outputs, self.design.width))
        if task.intercept:
            start[:, -1] = loss.constant_fit(totals)
            if offset is not None:
                start[:, -1] -= loss.canonical(offset @ weights / len(weights))
        return Objective(
            source, loss, penalty, totals, level, useful, task.intercept, reach, task.seed
        ), start

    def plain(self, coefs: Floats) -> Slopes:
        centre, scale, _, useful, _ = self.conditioning
        slopes = np.where(useful, coefs[:, :-1] * scale, 0.0)
        return Slopes(slopes, coefs[:, -1] - slopes @ centre)

    def conditioned(self, plain: Slopes) -> Floats:
        centre, scale, _, useful, _ = self.conditioning
        coefs = np.divide(plain.slopes, scale, out=np.zeros_like(plain.slopes), where=useful)
        return np.column_stack([coefs, plain.intercept + plain.slopes @ centre])

    def from_reported(self, coef: Floats, intercept: Floats) -> Slopes:
        """The inverse of `reported`, for terms that are not rotated."""
        places = self.features.places
        return Slopes(coef if places is None else coef[:, np.argsort(places)], intercept)

    def reported(self, coefs: Floats) -> Slopes:
        """The coefficients of the user's terms, in the user's units."""
        slopes, intercept = self.plain(coefs)
        if (places := self.features.places) is not None:
            slopes = slopes[:, places]
        if (rotation := self.features.rotation) is None:
            return Slopes(slopes, intercept)
        numeric, levels = np.split(slopes, [self.features.values.shape[1]], axis=1)
        coef = np.hstack([numeric @ rotation.to_raw, levels])
        return Slopes(coef, intercept + numeric @ rotation.constants)

    def predictor(self, coefs: Floats) -> Predictor:
        centre, features = self.conditioning.centre, self.features
        (slopes, intercept), count = self.plain(coefs), features.values.shape[1]
        if features.places is not None:
            centre, slopes = centre[features.places], slopes[:, features.places]
        numeric, levels = slopes[:, :count], slopes[:, count:]
        if features.rotation is None:
            centre = centre[:count] * numeric.any(axis=0) + 0.0  # a sparse model's stays sparse
            return Predictor(features.basis, centre, numeric, levels, coefs[:, -1].copy())
        weights = numeric @ features.rotation.mixing.T
        return Predictor(features.basis, np.zeros(weights.shape[1]), weights, levels, intercept)
