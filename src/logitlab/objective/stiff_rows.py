"""The part of the Hessian that comes from the few rows with the most curvature.

With a weak ridge on wide data, nearly all rows are fitted and lose their curvature. Those that
cannot be, such as copies with different labels, stay thousands of times stiffer than the rest.
"""

from collections.abc import Callable

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.design import Design
from logitlab.objective.source import Batch, Source

_ROWS = 300  # A hundred give most of the gain on text, and a thousand add nothing.


def _stiffest(source: Source) -> Batch:
    """Any number of rows may tie, so ties are left out. Each batch gives one row at least."""

    def largest(batch: Batch) -> list[Floats]:
        return [np.sort(batch.local.curvature.sum(axis=0))[-_ROWS - 1 :].copy()]

    bar = np.sort(np.concatenate(source.sum(largest)))[-_ROWS - 1 :][0]

    def choose(batch: Batch) -> tuple[Indices, Floats]:
        totals = batch.local.curvature.sum(axis=0)
        rows = np.union1d(np.flatnonzero(totals > bar), totals.argsort()[-1:])
        return rows, np.ones(len(rows))

    return source.sample(choose)


class StiffRows:
    """A matrix U, such that U' U is nearly these rows' Hessian.

    Each row gives one direction: with many classes, its stiffest class against the next.
    """

    def __init__(self, source: Source) -> None:
        """`source` has been evaluated at a point."""
        sample = _stiffest(source)
        curvature, self._count = sample.local.curvature, sample.design.rows
        leading, every = np.argsort(-curvature, axis=0)[:2], np.arange(self._count)
        contrasts = np.zeros_like(curvature)
        for outputs, sign in zip(leading, (1, -1), strict=False):
            contrasts[outputs, every] = sign * np.sqrt(curvature[leading[-1], every])
        self._design, self._contrasts = sample.design, contrasts
        # Each output meets only a few of the rows, so it gets a design of its own.
        self._by_output = [
            (output, rows, sample.design.take(rows), contrast[rows])
            for output, contrast in enumerate(contrasts)
            if len(rows := np.flatnonzero(contrast))
        ]

    def column_moments(self) -> Floats:
        """What these directions add to the sums of `Evaluation.column_moments`."""
        return self._design.moments(np.square(self._contrasts), 2)

    def kernel(self, row_gram: Callable[[Design, int], Floats]) -> Floats:
        """U A U', for an A with one block for each output. `row_gram` gives X A X' for a block."""
        kernel = np.zeros((self._count, self._count))
        for output, rows, design, roots in self._by_output:
            kernel[np.ix_(rows, rows)] += roots[:, None] * row_gram(design, output) * roots
        return kernel

    def times(self, coefs: Floats) -> Floats:
        product = np.zeros(self._count)
        for output, rows, design, roots in self._by_output:
            product[rows] += roots * design.times(coefs[output, None])[0]
        return product

    def subtract_from(self, coefs: Floats, factors: Floats) -> Floats:
        """coefs - U' factors."""
        rest = coefs.copy()
        for output, rows, design, roots in self._by_output:
            rest[output] -= design.transpose_times((roots * factors[rows])[None])[0]
        return rest
