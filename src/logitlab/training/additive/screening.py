"""Which pairs of axes the residuals of a fit ask for.

Each axis gives a few uncorrelated functions. The product of two has a score and an information,
and two matrix products give those for all pairs at once. A pair's gain is the log marginal
likelihood that its products would add, at the best strength.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from logitlab import threads
from logitlab.arrays import Array, Floats, Indices, slices
from logitlab.losses.link import Link
from logitlab.table.schema import Encoded
from logitlab.terms.axes import Axis

_TILE_CELLS = 300_000
_VARIANCES = np.logspace(-3, 0.5, 6)  # of a pair's effect, in log-odds squared


class Residuals(NamedTuple):
    """Both have the shape (outputs, rows), and count rows as the likelihood does."""

    scores: Floats
    curvature: Floats

    @classmethod
    def of(cls, codes: Indices, weights: Floats, margins: Floats, link: Link) -> Residuals:
        probabilities = link.probabilities(margins)
        scores = (codes == np.arange(len(probabilities))[:, None]) - probabilities
        curvature = probabilities * (1 - probabilities)
        if link.positive is None:
            return cls(scores * weights, curvature * weights * len(scores) / (len(scores) - 1))
        return cls(scores[[link.positive]] * weights, curvature[:1] * weights)


class Screen:
    def __init__(self, axes: Sequence[Axis]) -> None:
        self.axes, self._bases = axes, list(map(_principal_functions, axes))
        self.starts = np.cumsum([0, *(basis.shape[1] for basis in self._bases)])

    def functions(self, encoded: Encoded) -> Array:
        """Their values, of shape (rows, functions)."""
        found = np.empty((len(encoded), self.starts[-1]), np.float32)
        for axis, basis, start in zip(self.axes, self._bases, self.starts, strict=False):
            positions, weights = axis.place(encoded)
            own = basis.take(positions, axis=0) * weights[:, :, None].astype(np.float32)
            found[:, start : start + basis.shape[1]] = own.sum(axis=0)
        return found

    def sums(self, encoded: Encoded, residuals: Residuals) -> Floats:
        """The products' scores and information, of shape (2, outputs, functions, functions)."""

        def of(rows: slice) -> Floats:
            functions = self.functions(encoded.take(rows))
            return products(functions, Residuals(*(part[:, rows] for part in residuals)))

        return threads.ordered_sum(
            of, slices(len(encoded), max(4_000, _TILE_CELLS // self.starts[-1]))
        )

    def gains(self, sums: Floats) -> Floats:
        """Each pair's, as a symmetric matrix."""
        (scores, information), starts = sums, self.starts[:-1]
        share = max(1, len(scores) - 1) / len(scores)

        def at(variance: float) -> Floats:
            fit = scores**2 / (information + 1 / variance)
            each = fit - share * np.log1p(information * variance)
            return np.add.reduceat(np.add.reduceat(each.sum(axis=0), starts, 0), starts, 1) / 2

        return np.stack(list(map(at, _VARIANCES))).max(axis=0)


def products(functions: Array, residuals: Residuals) -> Floats:
    squares = np.square(functions)
    scores = [(functions.T * one) @ functions for one in residuals.scores.astype(np.float32)]
    scaled = (squares.T * one for one in np.sqrt(residuals.curvature, dtype=np.float32))
    return np.array([scores, [one @ one.T for one in scaled]], np.float64)


def _principal_functions(axis: Axis) -> Array:
    """Functions that are uncorrelated in the rows, and independent in the prior.

    The prior's variance of their sum is 1.
    """
    basis, roughness = axis.contrasts()
    basis = basis / np.sqrt(roughness)
    variances, vectors = np.linalg.eigh((basis.T * axis.shares) @ basis)
    return (basis @ vectors / np.sqrt(variances.sum() + 1e-300)).astype(np.float32)


def significant(gains: Floats, found: int, margin: float) -> int:
    """How many of the falling `gains` pass Benjamini and Hochberg's rule, after so many `found`.

    Noise gives a gain above g with a probability of about exp(-g) / 7.
    """
    needed = np.log((found + len(gains)) / (found + np.arange(1, len(gains) + 1))) + margin
    return int(np.flatnonzero(gains > needed).max(initial=-1)) + 1
