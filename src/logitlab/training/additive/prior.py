"""A Gaussian prior on the coefficients, in coordinates in which it is diagonal.

Each block has some `Subspace`s. The block's coefficients are the sum of basis @ z over those, and
z has the precision strengths @ penalties. So the fit is a ridge regression in z.
"""

from dataclasses import dataclass, field

import numpy as np

from logitlab.arrays import Floats
from logitlab.terms.block import Block, Subspace

# The first guess at how much each kind of effect varies, in log-odds squared.
_FIRST_VARIANCE = {"straight": 0.3, "levels": 0.3, "bends": 0.1, "spikes": 0.05, "pair": 0.05}
PLAIN_ROLES = "straight", "levels"  # A model without curves has these too, so they always stay.


@dataclass
class Effect:
    """One subspace, and the state of its fit."""

    role: str
    block: Block
    columns: slice  # of the design
    basis: Floats | None  # None is the identity
    penalties: Floats  # (2, coordinates). The second row may be zeros.
    strengths: Floats  # (2,)
    coefs: Floats  # (outputs, coordinates)
    is_optional: bool  # whether it is dropped if the data does not support it
    is_learned: bool = True  # whether its strengths are
    moves: Floats = field(default_factory=lambda: np.zeros(2))  # the last, in log(strengths)
    freedom: float = 0.0  # the effective number of its coefficients

    @classmethod
    def of(cls, subspace: Subspace, block: Block, columns: slice, outputs: int) -> Effect:
        role, basis, given = subspace
        size = columns.stop - columns.start if basis is None else basis.shape[1]
        given = np.ones((1, size)) if given is None else given
        penalties, strengths = np.zeros((2, size)), np.ones(2)
        penalties[: len(given)] = given
        variances = np.ones(1)  # of the effect, under each penalty at a strength of 1
        if role in ("bends", "pair"):
            assert basis is not None
            variances = np.square(basis).mean(axis=0) @ (1 / given).T
        strengths[: len(given)] = variances / _FIRST_VARIANCE[role] / len(given)
        coefs, is_optional = np.zeros((outputs, size)), role not in PLAIN_ROLES
        return cls(role, block, columns, basis, penalties, strengths, coefs, is_optional)

    @property
    def size(self) -> int:
        return self.coefs.shape[1]


class Prior:
    """All effects side by side. As everywhere, the last coordinate is the intercept."""

    def __init__(self, effects: list[Effect], width: int, has_intercept: bool) -> None:
        self.effects, self.width, self.has_intercept = effects, width, has_intercept
        self.starts = np.cumsum([0, *(effect.size for effect in effects)])
        self.spans = list(
            map(slice, self.starts[:-1].tolist(), self.starts[1:].tolist(), strict=True)
        )

    def effects_of(self, block: Block) -> list[Effect]:
        return [effect for effect in self.effects if effect.block is block]

    def precision(self) -> Floats:
        own = (effect.strengths @ effect.penalties for effect in self.effects)
        return np.concatenate([*own, [float(not self.has_intercept)]])

    def to_design(self, own: Floats) -> Floats:
        """The design's coefficients."""
        coefs = np.zeros((len(own), self.width))
        for effect, span in zip(self.effects, self.spans, strict=True):
            part = own[:, span]
            coefs[:, effect.columns] += part if effect.basis is None else part @ effect.basis.T
        coefs[:, -1] = own[:, -1]
        return coefs

    def from_design(self, gradient: Floats) -> Floats:
        """A gradient in the prior's coordinates."""
        parts = (
            gradient[:, one.columns] if one.basis is None else gradient[:, one.columns] @ one.basis
            for one in self.effects
        )
        return np.hstack([*parts, gradient[:, -1:]])
