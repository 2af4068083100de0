"""The posterior of a finished additive fit, in the user's terms. It holds no rows."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.model.reading import Smoothing
from logitlab.terms.terms import Terms
from logitlab.training.additive.hessian import Curvature, Posterior
from logitlab.training.additive.prior import PLAIN_ROLES, Prior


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
        by_block = [self.prior.effects_of(block) for block in self.terms.blocks]
        freedom = [sum(one.freedom for one in effects) for effects in by_block]
        bends = [any(one.role not in PLAIN_ROLES for one in effects) for effects in by_block]
        return Smoothing(np.array(freedom, float), bends)

    def variances(self, terms: Indices, values: Any, centre: Floats) -> Floats:
        """Of (values - centre) @ coef[terms], for each output. `values` is a sparse matrix."""
        import scipy.sparse

        columns = self.columns[terms]
        values, centre = (values * self.scale[columns]).tocsr(), centre * self.scale[columns]
        rows, middles, coordinates = [], [], []
        for effect, span in zip(self.prior.effects, self.prior.spans, strict=True):
            first, stop = effect.columns.start, effect.columns.stop
            own = np.flatnonzero((columns >= first) & (columns < stop))
            if not len(own):
                continue
            inner = columns[own] - first
            if effect.basis is None:
                rows.append(values[:, own])
                middles.append(centre[own])
                coordinates.append(span.start + inner)
            else:
                rows.append(scipy.sparse.csr_array(values[:, own] @ effect.basis[inner]))
                middles.append(centre[own] @ effect.basis[inner])
                coordinates.append(span.start + np.arange(effect.size))
        if not rows:
            return np.zeros((len(self.posterior.variances), values.shape[0]))
        found = self.dispersion * self.posterior.variances_along(
            scipy.sparse.hstack(rows, "csr"), np.concatenate(coordinates), np.concatenate(middles)
        )
        if (outputs := len(found)) == 1:
            return found
        # Each class is shown against the mean of the classes.
        return (1 - 2 / outputs) * found + found.mean(axis=0) / outputs

    def directions(self) -> Floats:
        """For one output: a square root of the covariance of the design's coefficients."""
        return self.prior.to_design(self.posterior.directions()) * self.dispersion**0.5
