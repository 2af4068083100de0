"""f(coefs) = sum_i weight_i * loss_i + penalty, for coefficients of shape (outputs, width)."""

import copy
import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.losses import Local, Loss, Response
from logitlab.objective import curvature
from logitlab.objective.evaluation import Evaluation, Point
from logitlab.objective.source import Batch, Source
from logitlab.penalty import Penalty


@dataclass
class Objective:
    source: Source
    loss: Loss
    penalty: Penalty
    class_totals: Floats  # the weight of each class; the rows' weights average 1
    level: Floats  # how far each column was shifted, in its own units: its rounding is eps * level
    useful: Array  # which columns vary, the intercept's aside
    intercept: bool
    outlier_size: Floats  # as in `Statistics`, in the design's units
    seed: int
    extent: Floats | None = None  # no entry of a column is larger than this
    shared: dict[str, Any] | None = None  # what a fit's folds can reuse
    # Streamed rows give a Hessian along with the gradient, from this share of each batch.
    hessian_share: float = field(default=0.0, init=False)
    passes: int = field(default=0, init=False)

    @property
    def fits_whole(self) -> bool:
        return self.source.rows <= self.source.capacity

    @property
    def has_outliers(self) -> bool:
        return bool(self.outlier_size.any())

    @property
    def typical_ridge(self) -> float:
        """Its geometric mean over the columns that vary, which is 0 if one of them has none."""
        ridge = self.penalty.ridge[:-1][self.useful]
        return float(np.exp(np.log(ridge).sum() / max(1, len(ridge)))) if ridge.all() else 0.0

    def count_pass(self) -> None:
        self.passes += 1

    def at(self, coefs: Floats) -> Evaluation:
        loss, streamed, share = self.loss, not self.source.held, self.hessian_share
        coefs = coefs.copy() if streamed else coefs  # Later passes work the state out from them.

        def loss_and_gradient(batch: Batch) -> tuple[tuple[Any, ...], Local]:
            value, gradient, local = batch.design.loss_and_gradient(loss, coefs, batch.response)
            if not streamed:
                return (value, gradient), local
            batch, outputs = batch._replace(local=local), list(range(loss.outputs))
            hessian = None
            if share:
                part = batch.head(math.ceil(share * batch.design.rows))
                hessian = curvature.hessian(part, outputs, np.float64, None)
                hessian *= batch.design.rows / part.design.rows
            return (value, gradient, curvature.intercept_hessian(batch), hessian), local

        def state_of(batch: Batch) -> Local:
            return loss.state(batch.design.margins(coefs, batch.response), batch.response)

        self.passes += 1
        (value, gradient, *hessians), rows = self.source.evaluated(loss_and_gradient, state_of)
        penalty, slope = self.penalty.evaluate(coefs)
        gradient += slope
        return Evaluation(
            coefs,
            value + penalty,
            gradient,
            loss,
            rows,
            self.count_pass,
            self.extent,
            not (streamed and 0 < share < 1),
            *hessians,
        )

    def slope(self, point: Point, step: Floats) -> float:
        """f's slope along `step`. A non-smooth penalty counts by its change over the step."""
        norms, smooth = self.penalty.norms, float(np.vdot(point.gradient, step))
        return smooth if norms is None else smooth + norms.change(point.coefs, step)

    def line(self, start: Evaluation, step: Floats, end: Evaluation) -> Callable[[float], float]:
        """f's slope at start + length * step, as a function of the length. `end` is at length 1."""
        first, second = self.penalty.along(start.coefs, step)
        of_loss, norms = start.slope_towards(end), self.penalty.norms
        if norms is None:
            return lambda length: of_loss(length) + first + length * second
        used = np.flatnonzero(start.coefs.any(axis=0) | step.any(axis=0))
        norms, origin, step = norms.of_terms(used), start.coefs[:, used], step[:, used]

        def slope_at(length: float) -> float:
            of_norms = float(np.vdot(norms.subgradient(origin + length * step), step))
            return of_loss(length) + first + length * second + of_norms

        return slope_at

    def class_moments(self) -> Floats:
        """Each class's weighted sums of x and x^2, with shape (2, classes, width)."""

        def sums(batch: Batch) -> Floats:
            labels, weights, *_ = batch.response
            members = self.loss.decode(labels) == np.arange(len(self.class_totals))[:, None]
            return batch.design.moments(members * weights, 2)

        self.passes += 1
        return self.source.sum(sums)

    def with_response(self, change: Callable[[Response], Response]) -> Objective:
        return dataclasses.replace(self, source=self.source.changed(lambda design: design, change))

    def unpenalised(self) -> Objective:
        same = copy.copy(self)
        same.penalty = Penalty(np.zeros(self.source.width), lam=0.0)
        return same

    def narrowed(self, columns: Indices) -> Objective:
        """The objective on a copy of these columns, of which the last is the intercept's."""
        return dataclasses.replace(
            self,
            source=self.source.changed(lambda design: design.columns(columns), lambda same: same),
            extent=None,
            penalty=self.penalty.of_terms(columns),
            level=self.level[columns],
            useful=self.useful[columns[:-1]],
            outlier_size=self.outlier_size[columns],
        )

    def separates(self, direction: Floats, slack: float) -> bool:
        """Whether some rows gain along `direction` and none loses more than `slack` times that.

        Only its terms without a penalty count.
        """
        if not (free := self.penalty.free)[:-1].any():
            return False

        def extremes(batch: Batch) -> list[tuple[float, float]]:
            labels, weights, *_ = batch.response
            scores = self.loss.class_scores(batch.design.times(direction * free))
            own = scores[self.loss.decode(labels), np.arange(len(labels))]
            gains = np.where(weights > 0, own - scores, 0.0)
            return [(float(gains.min()), float(gains.max()))]

        least, most = zip(*self.source.sum(extremes), strict=True)
        return max(most) > 0 and min(least) >= -slack * max(most)
