"""From encoded rows to margins (linear predictors), in the basis in which the model was fitted.

margins = (numeric terms - centre) @ weights.T + sparse terms @ effects.T + bias
"""

import functools
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from logitlab.arrays import Floats, Indices, slices
from logitlab.design.expanded import Expansion
from logitlab.table.schema import Encoded
from logitlab.terms.block import Block
from logitlab.terms.terms import numeric_values, sparse_values

_LARGEST_CANCELLATION = 1e3  # Folding the centre into the bias may lose three digits.
_QUADRATIC_TERMS, _QUADRATIC_ROWS = 200, 16  # Below these, expanding is faster.
_CACHED_TERMS, _CACHED_MARGINS = 2_000_000, 50_000


@dataclass(frozen=True)
class Predictor:
    blocks: list[Block]
    centre: Floats
    weights: Floats  # coefficients, of shape (outputs, numeric terms)
    effects: Floats  # (outputs, sparse terms)
    bias: Floats  # (outputs,)

    @functools.cached_property
    def folded_bias(self) -> Floats | None:
        """The bias with the centre folded in, which saves a copy. None if that is inaccurate."""
        accurate = (np.abs(self.weights) @ np.abs(self.centre)).max() <= _LARGEST_CANCELLATION
        return self.bias - self.weights @ self.centre if accurate else None

    @functools.cached_property
    def _is_lazy(self) -> bool:
        return any(block.is_lazy for block in self.blocks)

    @functools.cached_property
    def _used(self) -> Indices | slice:
        """The numeric terms to compute. Picking them out pays only if many others are zero."""
        used = np.flatnonzero(self.weights.any(axis=0))
        return used if len(used) < len(self.centre) / (1.5 if self._is_lazy else 8) else slice(None)

    @functools.cached_property
    def _used_weights(self) -> Floats:
        return self.weights[:, self._used]

    @functools.cached_property
    def _by_term(self) -> Floats:
        return np.ascontiguousarray(self.weights.T)

    @functools.cached_property
    def _by_level(self) -> dict[int, Floats]:
        """Each sparse block's coefficients, by its start. An extra zero row serves code -1."""
        widths = [block.width for block in self.blocks if block.is_sparse]
        return {
            start: np.vstack([self.effects.T[start:stop], np.zeros(len(self.bias))])
            for start, stop in itertools.pairwise([0, *itertools.accumulate(widths)])
        }

    def _is_quadratic_form(self, values: Any) -> bool:
        return (
            isinstance(values, Expansion)
            and values.pairs is not None
            and values.shape[0] >= _QUADRATIC_ROWS
            and self._used_weights.shape[1] > _QUADRATIC_TERMS
            and self.folded_bias is not None
        )

    def row_batches(self, encoded: Encoded) -> list[slice]:
        """Runs of rows whose terms and margins fit in the processor's cache."""
        (outputs, terms), (rows, inputs) = self._used_weights.shape, encoded.numbers.shape
        if self._is_lazy:
            if self._is_quadratic_form(numeric_values(self.blocks, encoded)):
                return slices(rows, max(2_000, _CACHED_TERMS // inputs))
            terms += inputs
        elif not isinstance(encoded.numbers, np.ndarray):
            terms = encoded.numbers.size // max(1, rows)  # A sparse matrix counts what it stores.
        return slices(rows, max(16, min(_CACHED_TERMS // (terms + 1), _CACHED_MARGINS // outputs)))

    def margins(self, encoded: Encoded) -> Floats:
        """Shape (outputs, rows). A term that is not finite makes them so."""
        margins = self._numeric_margins(numeric_values(self.blocks, encoded))
        for span, values in sparse_values(self.blocks, encoded):
            own = self._by_level[span.start]
            margins += (own[values] if values.ndim == 1 else values @ own[:-1]).T
        return margins

    def _numeric_margins(self, values: Any) -> Floats:
        bias = self.folded_bias
        if self._is_quadratic_form(values):
            margins = values.form.times(np.arange(values.shape[0]), 1, self.weights)
        elif isinstance(values, np.ndarray | Expansion):
            used = self._used
            if isinstance(values, Expansion):
                values = values.cells(slice(None), used)
            else:
                values = values[:, used]
            if bias is None:
                values, bias = values - self.centre[used], self.bias
            margins = self._used_weights @ values.astype(np.float64, copy=False).T
        else:
            margins = np.ascontiguousarray((values @ self._by_term).T)
        margins += (self.bias - self.weights @ self.centre if bias is None else bias)[:, None]
        return margins

    def weighted_sums(self, encoded: Encoded, factors: Floats) -> Floats:
        """Sums over the rows of margins times `factors`, without forming the margins.

        The outputs here are several models', one after another. `factors` has the shape
        (sums, outputs of one model, rows), and the result (models, sums).
        """
        values, flat = numeric_values(self.blocks, encoded), factors.reshape(-1, len(encoded))
        values = values.held() if isinstance(values, Expansion) else values
        totals, by_level = flat.sum(axis=1), np.zeros((len(flat), self.effects.shape[1]))
        for span, own in sparse_values(self.blocks, encoded):
            for sums, row in zip(by_level, flat, strict=True):
                size = span.stop - span.start
                sums[span] = np.bincount(own + 1, row, size + 1)[1:] if own.ndim == 1 else row @ own
        sums = np.column_stack([flat @ values - np.outer(totals, self.centre), by_level, totals])
        own = np.column_stack([self.weights, self.effects, self.bias])
        return own.reshape(-1, sums.size // len(factors)) @ sums.reshape(len(factors), -1).T
