"""Features and labels in the terms of the solver, and its coefficients in the terms of the user."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from logitlab import limits, progress
from logitlab.arrays import Floats, Indices
from logitlab.design.dense import plainest
from logitlab.losses import Binomial, Loss, Multinomial, Response
from logitlab.model.link import Link
from logitlab.model.predictor import Predictor
from logitlab.objective import Objective
from logitlab.objective.source import MemorySource, Source
from logitlab.penalty import Penalty
from logitlab.table.schema import Encoded
from logitlab.terms.terms import coded_values
from logitlab.training import conditioning
from logitlab.training.features import Features

_KERNEL_MARGINS = 200_000  # below it, importing Numba takes longer than its losses save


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


def codes_against(
    codes: Indices, offset: Floats | None, against: int | None
) -> tuple[Indices, Floats | None]:
    """Those of one class against the rest, or as they are for None."""
    if against is None:
        return codes, offset
    own = offset if offset is None or len(offset) == 1 else offset[against : against + 1]
    return (codes == against).astype(np.intp), own


class Problem:
    """A task in the solver's terms: conditioned columns, and weights that average 1."""

    least_ridge = 0.0
    _extent: Floats | None = None

    def __init__(self, features: Features, task: Task, lam: float) -> None:
        """`lam` guides the conditioning; the problem can be solved for any."""
        totals, rows = np.bincount(task.codes, task.weights, task.classes), len(task.codes)
        offset = 0.0 if task.offset is None else task.offset @ task.weights / totals.sum()
        self._settle(features, task, lam, totals.astype(float), rows, offset)
        self._weights = task.weights if self.unit == 1 else task.weights / self.unit
        self._rows: Indices | None = None

    def _settle(
        self, features: Features, task: Task, lam: float, totals: Floats, rows: int, offset: Any
    ) -> None:
        """`totals` is each class's weight over the `rows`, and `offset` their mean one."""
        limits.require_memory(
            8.0 * task.classes * (5 * len(task.codes) + 15 * len(features.spread)),
            f"A model of {task.classes:,} classes on these rows and terms",
            "Use fewer classes, rows or terms.",
        )
        self.features, self.task, self.totals = features, task, totals
        self.unit = float(np.add.reduce(totals)) / rows
        self.per_row = self.unit / task.size  # from an objective's value to the user's, per row
        self.conditioning = conditioning.condition(features, lam / self.unit / rows, task.intercept)
        self.design = plainest(conditioning.design(features, self.conditioning))
        self.shape = 1 if task.link.kind == "binary" else task.classes, self.design.width
        self._mean_offset = np.zeros(self.shape[0]) + offset

    def skip_held_out_rows(self) -> None:
        """Objectives then cover only the rows with weight, if that takes no copy."""
        if self.design.takes_in_place and not self._weights.all():
            self._rows = np.flatnonzero(self._weights)

    def near(self, lam: float) -> Slopes | None:
        """A start that the solver could not find as cheaply."""
        return None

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
        for code in range(classes if link.kind == "ovr" else 0):
            clock.report(f"class {code + 1} of {classes}", code / classes)
            yield self._objective(Binomial(compiled), code, lam)

    def _source(self, loss: Loss, against: int | None) -> Source:
        codes, offset = codes_against(self.task.codes, self.task.offset, against)
        design, response = self.design, Response(loss.encode(codes), self._weights, offset)
        if self._rows is not None:
            design, response = design.take(self._rows), response.take(self._rows)
        return MemorySource(design, response, loss.outputs)

    def _objective(self, loss: Loss, against: int | None, lam: float) -> tuple[Objective, Floats]:
        (centre, scale, _, useful, _), task = self.conditioning, self.task
        totals, offset, penalty = self.totals / self.unit, self._mean_offset, self.penalty(lam)
        if against is not None:
            totals = np.array([np.delete(totals, against).sum(), totals[against]])
            offset = offset if len(offset) == 1 else offset[against : against + 1]
        level, reach = np.zeros((2, self.design.width))
        level[:-1], reach[:-1] = np.abs(centre * scale), self.features.statistics.reach * scale
        # A row that the penalty outweighs is no outlier.
        reach *= reach * reach > 0.1 * penalty.ridge
        start = np.zeros((loss.outputs, self.design.width))
        if task.intercept:
            start[:, -1] = loss.constant_fit(totals) - loss.canonical(offset)
        parts = penalty, totals, level, useful, task.intercept, reach, task.seed, self._extent
        return Objective(self._source(loss, against), loss, *parts), start

    def one_outcome_levels(self, encoded: Encoded) -> Indices:
        """The terms that are levels seen with only one class."""
        terms, task = self.features.terms, self.task
        if self.features.indicators is None:
            return np.zeros(0, np.intp)
        used, counts = task.weights > 0, []
        for span, codes in coded_values(terms.blocks, encoded):
            seen = np.zeros((span.stop - span.start + 1, task.classes), bool)
            seen[codes[used], task.codes[used]] = True
            counts.append(seen[:-1].sum(axis=1))
        numeric = np.zeros(len(terms) - sum(map(len, counts)))
        return np.flatnonzero(self.features.in_users_order(np.concatenate([numeric, *counts])) == 1)

    def plain(self, coefs: Floats) -> Slopes:
        centre, scale, _, useful, _ = self.conditioning
        slopes = np.where(useful, coefs[:, :-1] * scale, 0.0)
        return Slopes(slopes, coefs[:, -1] - slopes @ centre)

    def conditioned(self, plain: Slopes) -> Floats:
        centre, scale, _, useful, _ = self.conditioning
        coefs = np.divide(plain.slopes, scale, out=np.zeros_like(plain.slopes), where=useful)
        return np.column_stack([coefs, plain.intercept + plain.slopes @ centre])

    def reported(self, coefs: Floats) -> Slopes:
        """The coefficients of the user's terms, in the user's units and order."""
        slopes, intercept = self.plain(coefs)
        if rotation := self.features.rotation:
            numeric, levels = np.split(slopes, [len(rotation.units)], axis=1)
            slopes = np.hstack([numeric @ rotation.to_raw, levels])
            intercept = intercept + numeric @ rotation.constants
        return Slopes(self.features.in_users_order(slopes), intercept)

    def from_reported(self, coef: Floats, intercept: Floats) -> Slopes:
        """The inverse of `reported`, for terms that are not rotated."""
        return Slopes(self.features.in_stored_order(coef), intercept)

    def predictor(self, coefs: Floats) -> Predictor:
        features, (slopes, intercept) = self.features, self.plain(coefs)
        blocks, count = features.terms.blocks, features.values.shape[1]
        centre, numeric, levels = (
            self.conditioning.centre[:count],
            slopes[:, :count],
            slopes[:, count:],
        )
        if rotation := features.rotation:
            blocks = [rotation.basis, *(block for block in blocks if block.is_coded)]
            centre = np.zeros(rotation.basis.width)
            return Predictor(blocks, centre, numeric @ rotation.mixing.T, levels, intercept)
        if features.renumbered is not None:
            centre, numeric = features.in_users_order(centre), features.in_users_order(numeric)
        centre = centre * numeric.any(axis=0) + 0.0  # A sparse model's centre then stays sparse.
        return Predictor(blocks, centre, numeric, levels, coefs[:, -1].copy())
