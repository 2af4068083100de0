"""The penalty: sum_kj ridge_j coef_kj^2 / 2  +  sum over blocks of strength * |units * coefs|.

In a lasso each coefficient is a block. In a group lasso a block is some terms, in all outputs.
"""

from typing import Literal, NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats, Indices

# The scale on which the penalty sees the terms. See `standardize` in docs/python.md.
Standardize = bool | Literal["shared"]


class Norms(NamedTuple):
    """The non-smooth part of the penalty, which sets coefficients to zero."""

    strength: Floats  # of each term or, with `groups`, of each group
    groups: Indices | None = None  # each term's
    units: Floats | None = None  # each term's; without groups they are part of `strength`

    def sizes(self, coefs: Floats) -> Floats:
        """Each block's norm."""
        return np.abs(coefs) if self.units is None else self._norms(coefs * self.units)

    def dual_norms(self, gradient: Floats) -> Floats:
        """Each block's gradient norm. A block stays at zero while that is below `strength`."""
        return np.abs(gradient) if self.units is None else self._norms(gradient / self.units)

    def _norms(self, values: Floats) -> Floats:
        assert self.groups is not None
        return np.sqrt(np.bincount(self.groups, np.square(values).sum(axis=0), len(self.strength)))

    def by_term(self, by_block: Array) -> Array:
        return by_block if self.groups is None else by_block[self.groups]

    def value(self, coefs: Floats) -> float:
        return float(np.add.reduce(self.sizes(coefs).dot(self.strength), axis=None))

    def change(self, coefs: Floats, step: Floats) -> float:
        """value(coefs + step) - value(coefs), which keeps its digits when the step is tiny."""
        if self.groups is None or self.units is None:
            return float(np.add.reduce((np.abs(coefs + step) - np.abs(coefs)).dot(self.strength)))
        growth = (step * (2 * coefs + step)).sum(axis=0) * np.square(self.units)
        total = self.sizes(coefs) + self.sizes(coefs + step) + 1e-300
        return float(self.strength @ (np.bincount(self.groups, growth, len(total)) / total))

    def subgradient(self, coefs: Floats) -> Floats:
        """The gradient, taken as 0 for a block that is zero."""
        if self.units is None:
            return np.sign(coefs) * self.strength
        sizes = self.sizes(coefs)
        stiffness = np.divide(self.strength, sizes, out=np.zeros_like(sizes), where=sizes > 0)
        return coefs * np.square(self.units) * self.by_term(stiffness)

    def side_by_side(self, terms: Indices) -> tuple[Indices, Indices]:
        """The order that brings each block together, for coefficients of these terms.

        It also returns where each block then starts, and the end of the last.
        """
        if self.groups is None:
            return np.arange(len(terms)), np.arange(len(terms) + 1)
        order = np.argsort(self.groups[terms], kind="stable")
        return order, np.flatnonzero(np.diff(self.groups[terms[order]], prepend=-1, append=-1))

    def flat(self, terms: Indices, starts: Indices) -> tuple[Floats, Floats]:
        """Each block's strength and each coefficient's unit, in the order of `side_by_side`."""
        if self.groups is None or self.units is None:
            return self.strength[terms], np.ones(len(terms))
        strength, units = self.strength[self.groups[terms[starts[:-1]]]], self.units[terms]
        is_lasso = len(strength) == len(terms)  # as groups of one are
        return (strength * units, np.ones(len(terms))) if is_lasso else (strength, units)

    def of_terms(self, terms: Indices) -> Norms:
        if self.groups is None or self.units is None:
            return Norms(self.strength[terms])
        return Norms(self.strength, self.groups[terms], self.units[terms])


class Penalty(NamedTuple):
    ridge: Floats  # (width,), in the conditioned basis; the last entry is the intercept's
    norms: Norms | None = None
    lam: float = 1.0

    @property
    def free(self) -> Array:
        """Which terms have no penalty. Only they can grow without end."""
        if self.norms is None:
            return self.ridge == 0
        return (self.ridge == 0) & (self.norms.by_term(self.norms.strength) == 0)

    def evaluate(self, coefs: Floats) -> tuple[float, Floats]:
        """The whole value, and the gradient of the smooth part."""
        gradient = coefs * self.ridge
        value = 0.5 * float(np.vdot(gradient, coefs))
        return (value if self.norms is None else value + self.norms.value(coefs)), gradient

    def along(self, coefs: Floats, step: Floats) -> tuple[float, float]:
        """The smooth part's first and second derivatives along `step`."""
        scaled = step * self.ridge
        return float(np.vdot(scaled, coefs)), float(np.vdot(scaled, step))

    def at(self, lam: float) -> Penalty:
        """The same penalty at another lam above zero."""
        factor, norms = lam / self.lam, self.norms
        norms = norms and norms._replace(strength=norms.strength * factor)
        return Penalty(self.ridge * factor, norms, lam)

    def of_terms(self, terms: Indices) -> Penalty:
        return Penalty(self.ridge[terms], self.norms and self.norms.of_terms(terms), self.lam)
