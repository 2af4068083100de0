"""A table's design: its dense numbers, then its indicators and the intercept."""

import numpy as np

from logitlab.arrays import Array, Floats, Indices, Precision, slices
from logitlab.design.base import Design, UntiledDesign


class JoinedDesign(UntiledDesign):
    """Two designs side by side. The intercept's column of `left` must be zero, and is left out."""

    def __init__(self, left: Design, right: Design) -> None:
        self._left, self._right, self._split = left, right, left.width - 1
        self.rows, self.width = left.rows, self._split + right.width
        self.is_implicit, self.is_compiled = left.is_implicit, left.is_compiled or right.is_compiled
        start, stop = right.exclusive.start, right.exclusive.stop
        self.exclusive = slice(self._split + start, self._split + stop)

    @property
    def entries(self) -> int:
        return self._left.entries + self._right.entries

    @property
    def gram_work(self) -> float:
        cross = 0.05 * (self._split + 8) * self._right.entries / max(1, self.rows)
        return self._left.gram_work + cross + self._right.gram_work

    def _halves(self, array: Floats) -> tuple[Floats, Floats]:
        left = array[..., : self._split + 1].copy()
        left[..., -1] = 0.0
        return left, array[..., self._split :]

    def times(self, coefs: Floats, squared: bool = False) -> Floats:
        left, right = self._halves(coefs)
        margins = self._right.times(right, squared)
        margins += self._left.times(left, squared)
        return margins

    def moments(self, weights: Floats, count: int) -> Floats:
        left, right = self._left.moments(weights, count), self._right.moments(weights, count)
        return np.concatenate([left[..., :-1], right], axis=-1)

    def take(self, rows: slice | Indices) -> Design:
        return JoinedDesign(self._left.take(rows), self._right.take(rows))

    def columns(self, chosen: Indices) -> Design:
        if chosen[0] >= self._split:
            return self._right.columns(chosen - self._split)
        left = self._left.columns(np.append(chosen[chosen < self._split], self._split))
        return JoinedDesign(left, self._right.columns(chosen[chosen >= self._split] - self._split))

    def scaled_rows(self, factors: Floats, precision: Precision) -> Array:
        left, right = (part.scaled_rows(factors, precision) for part in (self._left, self._right))
        return np.hstack([left[:, :-1], right])

    def cross_gram(self, weights: Floats, columns: Indices) -> Floats:
        split = self._split
        left, right = columns[columns < split], columns[columns >= split] - split
        cross, between = np.empty((self.width, len(columns))), np.zeros((split, self._right.width))
        cross[:split, : len(left)] = 0.0
        for rows in slices(self.rows, max(256, 4_000_000 // (split + 1))):
            numbers = self._left.take(rows)
            weighted = numbers.scaled_rows(weights[rows], np.float64)[:, :-1].T
            between += self._right.take(rows).transpose_times(weighted)
            plain = numbers.scaled_rows(np.ones(numbers.rows), np.float64)
            cross[:split, : len(left)] += weighted @ plain[:, left]
        cross[:split, len(left) :], cross[split:, : len(left)] = between[:, right], between[left].T
        cross[split:, len(left) :] = self._right.cross_gram(weights, right)
        return cross

    def has_kernel(self, weights: Floats) -> bool:
        return self._left.has_kernel(self._halves(weights)[0])

    def row_gram(self, weights: Floats) -> Floats:
        left, right = self._halves(weights)
        return self._left.row_gram(left) + self._right.row_gram(right)
