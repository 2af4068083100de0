"""A quadratic model held as its columns, for supports that are too large for a Gram matrix.

A sweep, and each conjugate-gradient iteration, reads the columns' entries twice.
"""

from typing import Any

import numpy as np

from logitlab import threads
from logitlab.arrays import Floats
from logitlab.design import threaded
from logitlab.kernels import compiled_quadratic as kernels
from logitlab.kernels.active_blocks import ActiveBlocks
from logitlab.kernels.quadratic import Columns
from logitlab.objective.source import Batch
from logitlab.solvers.nonsmooth.quadratic import Quadratic


class ByColumns(Quadratic):
    def __init__(self, *model: Any) -> None:
        super().__init__(*model)
        whole, response, _, local, factors = self.sample
        reuses = whole.keeps_columns and not np.ndim(factors)  # It is the same from model to model.
        matrix = (whole if reuses else self.design).by_column()
        places = self.terms if reuses else self.places
        _, curvature, probabilities = local
        weights = curvature if probabilities is None else probabilities * response.weights
        rows = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
        shares = np.empty((0, 0)) if probabilities is None else probabilities
        rest: Any = map(np.ascontiguousarray, (places, self.outputs, weights, shares))
        self._columns = Columns(matrix.indptr.astype(np.intp), rows, matrix.data, *rest)
        self._kernels, self._hessian = kernels, (None, self._columns)
        self._batches = [
            Batch(self.design.take(rows), response.take(rows), local=local.take(rows))
            for rows in threaded.batch_rows(self.design, self.loss.outputs)
        ]

        first, second = threaded.moments(self.design, curvature, 2)
        self.diagonal = self.ceiling = second[self.outputs, self.places]
        if self.grouped:
            contiguous = np.ascontiguousarray(curvature)
            self.ceiling = kernels.columns_ceiling(self._columns, contiguous, self.starts)
        # Columns that are not centred all lean on their output's intercept, if that can move.
        self._intercepts = np.flatnonzero(self.terms == self.columns[-1])
        leans = np.isin(self.outputs, self.outputs[self._intercepts])
        leans[self._intercepts] = False
        sums = first[self.outputs, self.places] * leans
        self._means = sums / (second[self.outputs, -1] + 1e-300) * (second[self.outputs, -1] > 0)
        self._centred = np.maximum(self.diagonal - sums * self._means, 1e-8 * self.diagonal)

    def _times(self, vector: Floats) -> Floats:
        self.effort += 1
        spread, loss = np.zeros((self.loss.outputs, self.design.width)), self.loss
        spread[self.outputs, self.places] = vector
        product = threads.ordered_sum(
            lambda batch: batch.design.hessian_times(loss, spread, batch.response, batch.local),
            self._batches,
        )
        return product[self.outputs, self.places]

    def _by_block(self, values: Floats) -> Floats:
        """For each coefficient, the sum of `values` over its block."""
        if not self.grouped:
            return values
        return np.add.reduceat(values, self.starts[:-1]).repeat(np.diff(self.starts))

    def _newton_step(self, active: ActiveBlocks, looseness: float) -> Floats:
        """By conjugate gradients, which stop early if many blocks pass through zero."""
        moving, sizes, outward, stiffness, bend, residual = active
        own = np.maximum(bend - stiffness * outward**2, self._blocks.extra)
        inverse, means = moving / (self._centred + own), self._means * moving
        outputs, intercepts, count = self.outputs, self._intercepts, self.loss.outputs

        def preconditioned(values: Floats) -> Floats:
            of_intercepts = np.bincount(outputs[intercepts], values[intercepts], count)
            scaled = inverse * (values - means * of_intercepts[outputs])
            scaled[intercepts] -= np.bincount(outputs, means * scaled, count)[outputs[intercepts]]
            return scaled

        penalised = (sizes > 0) & (self._blocks.strength > 0).repeat(np.diff(self.starts))
        step, search = np.zeros(len(sizes)), preconditioned(residual)
        size = residual @ search
        goal, astray = size * looseness**2, 0
        for iteration in range(1, 500):
            product = self._times(search) + bend * search
            if self.grouped:
                product -= stiffness * outward * self._by_block(outward * search)
            if not (curved := search @ product) > 0:
                break
            step += size / curved * search
            residual -= size / curved * product
            scaled = preconditioned(residual)
            size, earlier = residual @ scaled, size
            crossing = np.count_nonzero(penalised & (self._by_block(outward * step) < -sizes))
            astray += bool(crossing)
            if size <= goal or astray > 15 or crossing * iteration > 0.3 * len(sizes) + 50:
                break
            search = scaled + size / earlier * search
        return step
