"""The posterior of a finished additive fit, in the user's terms. It holds no rows."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.model.reading import Smoothing
from logitlab.terms.terms import Terms
from logitlab.training.additive.hessian import Curvature, Posterior
from logitlab.training.additive.prior import Prior


@dataclass
class GaussianBelief:
    terms: Terms
    prior: Prior
    curvature: Curvature
    dispersion: float
    scale: Floats  # of the design's columns
    columns: Indices  # the design's column of each term

    @functools.cached_property
    def posterior(self) -> Posterior:
        """A prior variance that was learned to be 0 would leave no band at all.

        So for the bands it is at least its own standard error there.
        """
        ridge = self.prior.precision() * self.dispersion
        for effect, span in zip(self.prior.effects, self.prior.spans, strict=True):
            if effect.is_learned and not effect.is_optional:
                information = np.square(self.curvature.diagonal[:, span]).sum()
                ridge[span] = np.minimum(ridge[span], np.sqrt(information / 2) + self.dispersion)
        return Posterior(self.curvature, ridge)

    def smoothing(self) -> Smoothing:
        own = [
            [one for one in self.prior.effects if one.block is block] for block in self.terms.blocks
        ]
        freedom = np.array([sum(one.freedom for one in effects) for effects in own], float)
        return Smoothing(
            freedom,
            [any(one.role not in ("straight", "levels") for one in effects) for effects in own],
        )

    def variances(self, terms: Indices, values: Any, centre: Floats) -> Floats:
        """Of (values - centre) @ coef[terms], for each output. `values` is a sparse matrix."""
        import scipy.sparse

        columns = self.columns[terms]
        values, centre = (values * self.scale[columns]).tocsr(), centre * self.scale[columns]
        rows, middles, coordinates = [], [], []
        for effect, span in zip(self.prior.effects, self.prior.spans, strict=True):
            if len(
                own := np.flatnonzero(
                    (columns >= effect.columns.start) & (columns < effect.columns.stop)
                )
            ):
                inner, basis = columns[own] - effect.columns.start, effect.basis
                rows.append(
                    values[:, own]
                    if basis is None
                    else scipy.sparse.csr_array(values[:, own] @ basis[inner])
                )
                middles.append(centre[own] if basis is None else centre[own] @ basis[inner])
                coordinates.append(
                    span.start + (inner if basis is None else np.arange(effect.size))
                )
        if not rows:
            return np.zeros((len(self.posterior.variances), values.shape[0]))
        joined = (
            scipy.sparse.hstack(rows, "csr"),
            np.concatenate(coordinates),
            np.concatenate(middles),
        )
        found = self.posterior.variances_along(*joined) * self.dispersion
        # Each class is shown against the mean of the classes.
        return (
            found
            if len(found) == 1
            else (1 - 2 / len(found)) * found + found.mean(axis=0) / len(found)
        )

    def directions(self) -> Floats:
        """For one output: a square root of the covariance of the design's coefficients."""
        return self.prior.to_design(self.posterior.directions()) * self.dispersion**0.5
