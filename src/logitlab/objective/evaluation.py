"""The objective at one point, and the sums over the rows that describe the loss around it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from logitlab.arrays import Array, Floats, Indices, Precision
from logitlab.losses import Loss
from logitlab.objective import curvature
from logitlab.objective.source import Batch, Source, all_rows


@dataclass
class Point:
    coefs: Floats
    value: float
    gradient: Floats  # of the smooth part

    @property
    def bare(self) -> Point:
        """Without what a subclass adds, so that keeping it keeps little memory."""
        return Point(self.coefs, self.value, self.gradient)


@dataclass
class Evaluation(Point):
    """A point with its rows' state, which takes as much memory as several copies of the margins."""

    loss: Loss
    rows: Source
    count_pass: Callable[[], None]
    extent: Floats | None  # no entry of a column is larger than this
    has_exact_hessian: bool
    # Streamed rows give these along with the gradient, since another pass would cost far more.
    intercept_hessian: Floats | None = None
    whole_hessian: Floats | None = None

    @property
    def margins(self) -> Floats:
        """Every row's, if the rows are held. Otherwise there are none."""
        by_batch = [batch.local.margins for batch in self.rows.batches] or [np.empty((1, 0))]
        return by_batch[0] if len(by_batch) == 1 else np.concatenate(by_batch, axis=1)

    def _pass[Total](self, work: Callable[[Batch], Total]) -> Total:
        """A sum that reads the columns, and so counts as a pass."""
        self.count_pass()
        return self.rows.sum(work)

    def sum_at_once[Total](self, work: Callable[[Batch], Total]) -> Total:
        """A pass that takes held rows as one batch, for work whose result is large."""
        self.count_pass()
        return work(all_rows(self.rows)) if self.rows.held else self.rows.sum(work)

    def slope_towards(self, other: Evaluation) -> Callable[[float], float]:
        """The loss's slope along the line to `other`, as a function of the share of the way."""
        loss, coefs = self.loss, self.coefs
        kept = {batch.start: batch.local.margins for batch in self.rows.batches}

        def slope(share: float, batch: Batch) -> float:
            own = kept[batch.start] if kept else batch.design.margins(coefs, batch.response)
            change = batch.local.margins - own
            return float(np.vdot(loss.evaluate(own + share * change, batch.response)[1], change))

        return lambda share: other.rows.sum(lambda batch: slope(share, batch))

    def hessian_times(self, vector: Floats) -> Floats:
        loss, moves_slopes = self.loss, vector[:, :-1].any()

        def product(batch: Batch) -> Floats:
            design, response, _, local, _ = batch
            change = design.times(vector) if moves_slopes else vector[:, -1:].repeat(design.rows, 1)
            return design.transpose_times(loss.hessian_times(change, response, local))

        return self._pass(product)

    def output_curvature(self) -> Floats:
        """The total curvature of each output."""
        if self.intercept_hessian is not None:
            return self.intercept_hessian.diagonal()
        return self.rows.sum(lambda batch: batch.local.curvature.sum(axis=1))

    def column_moments(self) -> tuple[Floats, Floats, Floats]:
        """For each output: the sums of x and x^2 by curvature, and its effective number of rows."""

        def sums(batch: Batch) -> tuple[Floats, Floats, Floats]:
            own = batch.local.curvature
            return batch.design.moments(own, 2), own.sum(axis=1), np.vecdot(own, own)

        (first, second), total, squares = self._pass(sums)
        return first, second, (np.square(total) + 1e-300) / (squares + 1e-300)

    def gram(self, basis: Floats | None, floor: float) -> Floats:
        """The columns' Gram matrix, by each row's mean curvature plus `floor` times its weight."""

        def part(batch: Batch) -> Floats:
            weights = batch.local.curvature.mean(axis=0) + floor * batch.response.weights
            return curvature.rotated_gram(batch.design, weights, basis)

        return self._pass(part)

    def hessian(self, outputs: list[int], precision: Precision, basis: Floats | None) -> Array:
        """The Hessian of the loss, in all coefficients of these outputs."""
        if (known := self.whole_hessian) is not None and basis is None:
            places = np.arange(len(known)).reshape(self.loss.outputs, -1)[outputs].ravel()
            return known[np.ix_(places, places)]
        return self._pass(lambda batch: curvature.hessian(batch, outputs, precision, basis))

    def hessian_among(self, outputs: Indices, terms: Indices) -> Floats:
        """The exact Hessian of the loss in a few coefficients."""
        columns = np.union1d(terms, self.rows.width - 1)
        if len(columns) == 1:
            known = self.intercept_hessian
            whole = self.rows.sum(curvature.intercept_hessian) if known is None else known
            return whole[np.ix_(outputs, outputs)]
        places = columns.searchsorted(terms)
        return self.rows.sum(
            lambda batch: curvature.hessian_among(
                batch.design.columns(columns), batch, outputs, places
            )
        )

    def log_determinant_gradient(self, root: Floats) -> Floats:
        """The gradient of log(det(Hessian)) / 2 for two classes, if root root' is its inverse."""
        return self._pass(lambda batch: curvature.log_determinant_gradient(batch, root))

    def score_products(self, directions: Floats, squared: bool, units: Array | None) -> Floats:
        """The sum of outer products of the rows' gradients, or of each unit's total.

        A weight counts as repeated rows or, if `squared`, as one row with a larger gradient.
        """
        if units is not None and self.rows.held:
            sums = self.score_sums(directions, units)
            return sums.T @ sums

        def part(batch: Batch) -> Floats:
            if units is None or (own := batch.response.units) is None:
                return curvature.scores(batch, self.loss, directions, squared)
            # A unit never spans two batches of streamed rows.
            sums = curvature.scores(batch, self.loss, directions, squared, own, int(own.max()) + 1)
            return sums.T @ sums

        return self.rows.sum(part)

    def score_sums(self, directions: Floats, clusters: Array) -> Floats:
        """Each cluster's total gradient along the directions, for rows in memory."""
        count, loss = clusters.max() + 1, self.loss
        return self.rows.sum(
            lambda one: curvature.scores(one, loss, directions, True, clusters[one.start :], count)
        )

    def largest_change(self, step: Floats, enough: float) -> float:
        """A bound on how far `step` moves any row's log-odds of one class against another.

        The rows are read only if the columns' extents give no bound that is small `enough`.
        """
        classes = min(2, self.loss.outputs)
        if self.extent is not None:
            most = classes * (np.abs(step) @ self.extent).max()
            if most <= enough:
                return float(most)
        return classes * max(self._pass(lambda batch: [np.abs(batch.design.times(step)).max()]))

    def shrinkage(self, step: Floats, sample: Batch | None = None) -> float:
        """The largest relative fall of any fitted probability along `step`, to first order."""
        loss = self.loss

        def largest(batch: Batch) -> list[float]:
            change = batch.design.times(step)
            if (most := 2 * float(np.abs(change).max(initial=0))) < 0.01:
                return [most]  # an upper bound that is small enough for any purpose
            probabilities = loss.probabilities(batch.local.margins)
            scores = loss.class_scores(change)
            loses = (probabilities * scores).sum(axis=0) - scores
            return [float(loses.max(where=probabilities * batch.response.weights > 0, initial=0))]

        if self.extent is not None and (most := 2 * (np.abs(step) @ self.extent).max()) < 0.1:
            return float(most)
        return max(self.rows.sum(largest) if sample is None else largest(sample))
