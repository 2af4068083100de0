"""A model in its conditioned basis.

margins = (basis(numbers) - centre) @ weights.T + the row's level effects + bias
"""

import functools
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from logitlab.arrays import Floats, Indices, slices
from logitlab.design.expanded import Expansion
from logitlab.table.schema import Encoded
from logitlab.terms.formula import Formula
from logitlab.terms.polynomial import Polynomial


@dataclass(frozen=True)
class Predictor:
    basis: Polynomial | Formula | None
    centre: Floats
    weights: Floats  # (outputs, terms of the basis)
    effects: Floats  # (outputs, indicators)
    bias: Floats  # (outputs,)

    @functools.cached_property
    def _folded(self) -> tuple[Floats, bool]:
        """The bias with the centre folded in, which saves a copy, and whether that is accurate."""
        accurate = (np.abs(self.weights) @ np.abs(self.centre)).max() <= 1e3
        return self.bias - self.weights @ self.centre, bool(accurate)

    @functools.cached_property
    def _by_term(self) -> Floats:
        return np.ascontiguousarray(self.weights.T)

    @functools.cached_property
    def _by_level(self) -> Floats:
        return np.vstack([self.effects.T, np.zeros(len(self.bias))])  # the last is for code -1

    @functools.cached_property
    def _pruned(self) -> "tuple[Indices, Predictor] | None":
        """The terms in use and their predictor, if most are zero."""
        used = np.flatnonzero(self.weights.any(axis=0))
        if isinstance(self.basis, Formula) or len(used) >= len(self.centre) / (
            8 if self.basis is None else 1.5
        ):
            return None
        basis = self.basis and self.basis._replace(factors=self.basis.factors[used])
        return used, Predictor(
            basis, self.centre[used], self.weights[:, used], self.effects, self.bias
        )

    @functools.cached_property
    def _is_quadratic(self) -> bool:
        """Whether its many terms are better left as a quadratic form."""
        basis = self.basis
        return (
            isinstance(basis, Polynomial)
            and basis.is_quadratic_form
            and len(basis.factors) > 200
            and self._folded[1]
        )

    def parts(self, encoded: Encoded) -> list[slice]:
        """Runs of rows whose terms and margins fit in cache."""
        own = self._pruned[1] if self._pruned else self
        (outputs, terms), rows = own.weights.shape, encoded.numbers.shape[0]
        if own._is_quadratic:
            return slices(rows, max(2_000, 2_000_000 // encoded.numbers.shape[1]))
        if self.basis is not None:
            terms += encoded.numbers.shape[1]
        elif not isinstance(encoded.numbers, np.ndarray):
            terms = encoded.numbers.size // max(1, rows)  # a sparse matrix counts what it stores
        return slices(rows, max(16, min(2_000_000 // (terms + 1), 50_000 // outputs)))

    def margins(self, encoded: Encoded) -> Floats:
        """Shape (outputs, rows). They are not finite where a term in use is not."""
        if self._pruned and self.basis is not None:
            return self._pruned[1].margins(encoded)
        if self._pruned and isinstance(encoded.numbers, np.ndarray):
            used, pruned = self._pruned
            return pruned.margins(encoded._replace(numbers=encoded.numbers[:, used]))
        terms, codes = self._terms(encoded)
        bias, accurate = self._folded
        margins: Floats
        if isinstance(terms, Expansion):
            margins = terms.form.times(np.arange(terms.shape[0]), 1, self.weights)
        elif not isinstance(terms, np.ndarray):
            margins = np.ascontiguousarray((terms @ self._by_term).T)
        elif accurate:
            margins = self.weights @ terms.astype(np.float64, copy=False).T
        else:
            margins, bias = self.weights @ (terms - self.centre).T, self.bias
        margins += bias[:, None]
        for column in codes:
            margins += self._by_level[column].T
        return margins

    def _terms(self, encoded: Encoded, lazily: bool = True) -> tuple[Any, Any]:
        """The numeric terms, and the columns of codes that have `effects`."""
        if isinstance(self.basis, Formula):
            return self.basis.of(encoded), ()
        terms = encoded.numbers
        if self.basis is not None:
            lazy = lazily and self._is_quadratic and terms.shape[0] >= 16
            terms = self.basis.lazily(terms) if lazy else self.basis.of(terms)
        return terms, () if encoded.codes is None else encoded.codes.T

    def summed(self, encoded: Encoded, factors: Floats) -> Floats:
        """Sums of the margins times `factors`, whose shape is (sums, outputs of one model, rows).

        The outputs here are several models', one after another. The result is (models, sums).
        """
        (terms, codes), flat = self._terms(encoded, False), factors.reshape(-1, factors.shape[-1])
        totals, by_level = flat.sum(axis=1), np.zeros((len(flat), self.effects.shape[1] + 1))
        for column, (at, row) in itertools.product(codes, enumerate(flat)):
            by_level[at] += np.bincount(column + 1, row, by_level.shape[1])
        sums = np.column_stack(
            [flat @ terms - np.outer(totals, self.centre), by_level[:, 1:], totals]
        )
        own = np.column_stack([self.weights, self.effects, self.bias])
        return own.reshape(-1, sums.size // len(factors)) @ sums.reshape(len(factors), -1).T
