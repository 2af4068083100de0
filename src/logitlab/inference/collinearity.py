"""Generalised variance inflation factors (Fox and Monette 1992), from the estimates' covariance."""

from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.errors import listing
from logitlab.model.evidence import Evidence
from logitlab.model.record import Record

_STRONG = 10.0  # for one coefficient. Its interval is then over three times as wide as it need be.


class Inflation(NamedTuple):
    """Of each component. It is NaN if that has no estimate."""

    factors: Floats
    freedom: Indices

    @property
    def per_coefficient(self) -> Floats:
        return self.factors ** (1 / np.maximum(self.freedom, 1))


def inflation(record: Record, evidence: Evidence) -> Inflation:
    changes, components = evidence.directions[..., :-1], record.components
    is_known = changes[: evidence.rank].any(axis=0) & ~changes[evidence.rank :].any(axis=0)
    owners, known = (
        np.broadcast_to(components.of_term, is_known.shape)[is_known],
        changes[: evidence.rank, is_known],
    )
    known /= np.linalg.norm(known, axis=0)
    # A triangular factor keeps twice the digits that the correlations themselves would.
    root: Any = np.linalg.qr(known, "r")
    root[np.diag_indices_from(root)] += 1e-300
    inverse, freedom = np.linalg.inv(root), np.bincount(owners, minlength=len(components))
    factors = np.full(len(components), np.nan)
    for component in np.flatnonzero(freedom):
        parts = root[:, owners == component], inverse[owners == component].T
        factors[component] = np.exp(sum(np.linalg.slogdet(one.T @ one)[1] for one in parts))
    return Inflation(factors, freedom)


def cautions(record: Record, evidence: Evidence) -> list[str]:
    """A column of an interaction is collinear with it by construction, which does no harm."""
    inputs = record.components.inputs
    if len(inputs) < 2:
        return []
    factors, crossed = (
        inflation(record, evidence).per_coefficient,
        inputs[(inputs[:, 1:] >= 0).any(axis=1)],
    )
    strong = np.flatnonzero((factors > _STRONG) & ~np.isin(inputs[:, 0], crossed))
    named = [
        f"{record.components.name(at)!r} ({factors[at]:.3g})"
        for at in strong[np.argsort(-factors[strong])]
    ]
    caution = (
        f"Caution: strong collinearity inflates the variances of {listing(named, quoted=False)} by "
        "those factors. Their separate effects are poorly known, though predictions are not harmed."
    )
    return [caution] if named else []
