"""f(coefs) = sum_i weight_i * loss_i + penalty, for coefficients of shape (outputs, width).

`at` leaves each row's state with its batch. The other methods describe the point evaluated last.
"""

import copy
import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from logitlab.arrays import Array, Floats, Indices, Precision
from logitlab.losses import Loss, Response
from logitlab.objective import curvature
from logitlab.objective.source import Batch, RowChooser, Source
from logitlab.penalty import Penalty

Total = TypeVar("Total")


class Point(NamedTuple):
    coefs: Floats
    value: float
    gradient: Floats  # of the smooth part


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
    expects_hessians: bool = field(default=False, init=False)
    passes: int = field(default=0, init=False)
    leverage_good_until: float = field(default=0, init=False)
    draws: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self.useful_or_last = np.append(self.useful, True)
        # For a source that keeps no state: the last point, and sums that were taken there.
        self._coefs: Floats | None = None
        self._by_products: list[Any] = []
        self.leverage_weights: Floats | None = None

    @property
    def fits_whole(self) -> bool:
        return self.source.rows <= self.source.capacity

    @property
    def has_outliers(self) -> bool:
        return bool(self.outlier_size.any())

    def at(self, coefs: Floats) -> Point:
        loss, streamed, eager = self.loss, not self.source.keeps_state, self.expects_hessians

        def loss_and_gradient(batch: Batch) -> tuple[Any, ...]:
            batch.earlier = batch.local.margins
            value, gradient, batch.local = batch.design.loss_and_gradient(
                loss, coefs, batch.response
            )
            if not streamed:
                return value, gradient
            # Another pass would cost far more than these do.
            outputs = list(range(loss.outputs))
            hessian = curvature.hessian(batch, outputs, np.float64, None) if eager else None
            return value, gradient, curvature.intercept_hessian(batch), hessian

        self.passes += 1
        value, gradient, *self._by_products = self.source.sum(loss_and_gradient)
        self._coefs = coefs.copy() if streamed else None
        penalty, slope = self.penalty.evaluate(coefs)
        return Point(coefs, value + penalty, gradient + slope)

    def _with_state(self, work: Callable[[Batch], Total]) -> Callable[[Batch], Total]:
        """Wrap `work` so that a streamed batch first recomputes its state at the last point."""
        loss, coefs, weighting = self.loss, self._coefs, self.leverage_weights
        if coefs is None:
            return work

        def restored(batch: Batch) -> Total:
            margins = batch.design.margins(coefs, batch.response)
            batch.local = loss.evaluate(margins, batch.response)[2]
            if weighting is not None:
                batch.leverage = batch.design.times(weighting, squared=True)
            return work(batch)

        return restored

    def sum(self, work: Callable[[Batch], Total]) -> Total:
        return self.source.sum(self._with_state(work))

    def _pass(self, work: Callable[[Batch], Total]) -> Total:
        """A sum that reads the columns, and so counts as a pass."""
        self.passes += 1
        return self.source.sum(self._with_state(work))

    def gather(self, choose: RowChooser) -> Batch:
        return self.source.sample(self._with_state(choose))

    def slope(self, point: Point, step: Floats) -> float:
        """f's slope along `step`. A non-smooth penalty counts by its change over the step."""
        norms, smooth = self.penalty.norms, float(np.vdot(point.gradient, step))
        return smooth if norms is None else smooth + norms.change(point.coefs, step)

    def line(self, start: Point, step: Floats) -> Callable[[float], float]:
        """f's slope at start + length * step, as a function of the length.

        The last two points evaluated must be `start` and then start + step.
        """

        first, second = self.penalty.along(start.coefs, step)
        used = np.flatnonzero(start.coefs.any(axis=0) | step.any(axis=0))
        norms = self.penalty.norms and self.penalty.norms.of_terms(used)

        def slope_at(length: float) -> float:
            def part(batch: Batch) -> float:
                if batch.earlier is None:
                    batch.earlier = batch.design.margins(start.coefs, batch.response)
                change = batch.local.margins - batch.earlier
                _, slope, _ = self.loss.evaluate(batch.earlier + length * change, batch.response)
                return float(np.vdot(slope, change))

            smooth = self.sum(part) + first + length * second
            if norms is None:
                return smooth
            there = start.coefs[:, used] + length * step[:, used]
            return smooth + float(np.vdot(norms.subgradient(there), step[:, used]))

        return slope_at

    def hessian_times(self, vector: Floats, roughly: bool = False) -> Floats:
        """`roughly` leaves out rows that together hold a few percent of the curvature."""

        def product(batch: Batch) -> Floats:
            rows = batch.curved() if roughly else batch
            return rows.design.hessian_times(self.loss, vector, rows.response, rows.local)

        total = self._pass(product)
        total += self.penalty.ridge * vector
        return total

    def output_curvature(self) -> Floats:
        """The total curvature of each output."""
        if self._by_products:
            return self._by_products[0].diagonal()
        return self.sum(lambda batch: batch.local.curvature.sum(axis=1))

    def column_moments(self) -> tuple[Floats, Floats, Floats]:
        """For each output: the sums of x and x^2 by curvature, and its effective number of rows."""

        def sums(batch: Batch) -> tuple[Floats, Floats, Floats]:
            own = batch.local.curvature
            return batch.design.moments(own, 2), own.sum(axis=1), np.vecdot(own, own)

        (first, second), total, squares = self._pass(sums)
        return first, second, (np.square(total) + 1e-300) / (squares + 1e-300)

    def class_moments(self) -> Floats:
        """Each class's weighted sums of x and x^2, with shape (2, classes, width)."""

        def sums(batch: Batch) -> Floats:
            labels, weights, *_ = batch.response
            members = self.loss.decode(labels) == np.arange(len(self.class_totals))[:, None]
            return batch.design.moments(members * weights, 2)

        return self._pass(sums)

    def gram(self, basis: Floats | None, floor: float) -> Floats:
        """The columns' Gram matrix, by each row's mean curvature plus `floor` times its weight."""

        def part(batch: Batch) -> Floats:
            weights = batch.local.curvature.mean(axis=0) + floor * batch.response.weights
            return curvature.rotated_gram(batch.design, weights, basis)

        return self._pass(part)

    def hessian(
        self, sample: Batch | None, outputs: list[int], precision: Precision, basis: Floats | None
    ) -> Array:
        """The Hessian of the loss over a sample, or over all rows."""
        if sample is not None:
            return curvature.hessian(sample, outputs, precision, basis)
        if self._by_products and (known := self._by_products[1]) is not None and basis is None:
            places = np.arange(len(known)).reshape(self.loss.outputs, -1)[outputs].ravel()
            return known[np.ix_(places, places)]
        return self._pass(lambda batch: curvature.hessian(batch, outputs, precision, basis))

    def with_response(self, change: Callable[[Response], Response]) -> "Objective":
        return dataclasses.replace(self, source=self.source.changed(lambda design: design, change))

    def unpenalised(self) -> "Objective":
        """The objective without its penalty. It shares its batches, and so its last point."""
        same = copy.copy(self)
        same.penalty = Penalty(np.zeros(self.source.width), lam=0.0)
        return same

    def narrowed(self, columns: Indices) -> "Objective":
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

    def log_determinant_gradient(self, root: Floats) -> Floats:
        """The gradient of log(det(Hessian)) / 2 for two classes, if root root' is its inverse."""
        return self._pass(lambda batch: curvature.log_determinant_gradient(batch, self.loss, root))

    def score_products(self, directions: Floats, squared: bool, clusters: Array | None) -> Floats:
        """The sum of outer products of the rows' gradients, or of each cluster's total.

        A weight counts as repeated rows or, if `squared`, as one row with a larger gradient.
        Streamed rows can be clustered only by `Response.units`, since a unit never spans two
        batches.
        """
        streamed = not self.source.keeps_state

        def part(batch: Batch) -> Floats:
            if clusters is None:
                return curvature.scores(batch, self.loss, directions, squared)
            own = batch.response.units if streamed else clusters[batch.start :]
            assert own is not None
            count = (own if streamed else clusters).max() + 1
            sums = curvature.scores(batch, self.loss, directions, squared, own, count)
            return sums.T @ sums if streamed else sums

        total = self.sum(part)
        return total if clusters is None or streamed else total.T @ total

    def hessian_among(self, outputs: Indices, terms: Indices) -> Floats:
        """The exact Hessian of the loss in a few coefficients."""
        columns = np.union1d(terms, self.source.width - 1)

        if self._by_products and len(columns) == 1:
            return self._by_products[0][np.ix_(outputs, outputs)]

        def part(batch: Batch) -> Floats:
            if len(columns) == 1:
                return curvature.intercept_hessian(batch)
            design, places = batch.design.columns(columns), columns.searchsorted(terms)
            return curvature.hessian_among(design, batch, outputs, places)

        total = self.sum(part)
        return total[np.ix_(outputs, outputs)] if len(columns) == 1 else total

    def shrinkage(self, step: Floats, sample: Batch | None = None) -> float:
        """The largest relative fall of any fitted probability along `step`, to first order."""

        def largest(batch: Batch) -> list[float]:
            change = batch.design.times(step)
            if (most := 2 * float(np.abs(change).max(initial=0))) < 0.01:
                return [most]  # an upper bound that is small enough for any purpose
            probabilities = self.loss.probabilities(batch.local.margins)
            scores = self.loss.class_scores(change)
            loses = (probabilities * scores).sum(axis=0) - scores
            return [float(loses.max(where=probabilities * batch.response.weights > 0, initial=0))]

        if self.extent is not None and (most := 2 * (np.abs(step) @ self.extent).max()) < 0.1:
            return float(most)
        return max(self.sum(largest) if sample is None else largest(sample))

    def leads(self, direction: Floats) -> tuple[float, float]:
        """The least and the most that a row's own class gains on another along `direction`."""

        def extremes(batch: Batch) -> list[tuple[float, float]]:
            labels, weights, *_ = batch.response
            scores = self.loss.class_scores(batch.design.times(direction))
            own = scores[self.loss.decode(labels), np.arange(len(labels))]
            gains = np.where(weights > 0, own - scores, 0.0)
            return [(float(gains.min()), float(gains.max()))]

        least, most = zip(*self.sum(extremes), strict=True)
        return min(least), max(most)
