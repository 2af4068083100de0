"""Which fitted probabilities a separation takes to 0, and which terms do it.

Only a row's probability of a class other than its own can vanish. Masks of such probabilities have
the shape (classes, rows).
"""

from typing import Any

import numpy as np

from logitlab import limits
from logitlab.arrays import Array, Floats
from logitlab.design import threaded
from logitlab.losses import Response
from logitlab.objective import Evaluation, Objective
from logitlab.objective.source import all_rows

_LARGEST_PROGRAMME = 2_000_000  # entries
_LARGEST_NAMING = 100_000
_LARGEST_RISE = 1e4  # a mix that must be this much longer without a term leans on rounding errors


def probabilities_below(point: Evaluation, least: float) -> Array:
    rows, loss = all_rows(point.rows), point.loss
    small = (loss.probabilities(rows.local.margins) < least) & (rows.response.weights > 0)
    small[loss.decode(rows.response.labels), np.arange(small.shape[1])] = False
    return small


def without(objective: Objective, gone: Array) -> Objective:
    """The objective with these probabilities held at 0."""

    def masked(response: Response) -> Response:
        if objective.loss.outputs == 1:
            return response._replace(weights=response.weights * ~gone.any(axis=0))
        offset = 0.0 if response.offset is None else response.offset
        return response._replace(offset=np.where(gone, -1e30, offset))

    return objective.with_response(masked)


def gains_along(objective: Objective, suspects: Array, directions: Floats) -> Floats:
    """For each suspect: the slope of the true class's log-odds against it, in each direction."""
    whole, loss = all_rows(objective.source), objective.loss
    others, rows = suspects.nonzero()
    used, places = np.unique(rows, return_inverse=True)
    design, own = whole.design.take(used), loss.decode(whole.response.labels[rows])
    found = np.zeros((len(rows), len(directions)))
    for at, direction in enumerate(directions if len(rows) else ()):
        scores = loss.class_scores(threaded.times(design, direction))
        found[:, at] = scores[own, places] - scores[others, places]
    return found


def among(objective: Objective, suspects: Array, directions: Floats, coefs: Floats) -> Array | None:
    """The suspects that vanish: those that a mix of `directions` lowers while it raises none.

    None if the linear programme would be too large.
    """
    if not limits.fits_in_memory(40.0 * np.count_nonzero(suspects) * len(directions)):
        return None
    gains = gains_along(objective, suspects, directions)
    sizes = np.linalg.norm(gains, axis=1)
    moved = sizes > 1e-7 * sizes.max(initial=0)
    gains, vanishing = gains[moved] / sizes[moved, None], suspects.copy()
    # The fit's own direction is usually a certificate for all of them.
    fitted = gains_along(objective, suspects, coefs[None])[moved, 0] / sizes[moved]
    if moved.any() and not (gains @ np.linalg.lstsq(gains, fitted)[0] > 1e-6 * fitted).all():
        gains, back = np.unique(gains.round(12), axis=0, return_inverse=True)
        if gains.size > _LARGEST_PROGRAMME or (lowered := _lowered(gains)) is None:
            return None
        moved[moved] = lowered[back]
    vanishing[suspects] = moved
    return vanishing


def _lowered(gains: Floats) -> Array | None:
    """Maximise the sum of t, where 0 <= t <= 1 and t <= gains @ z."""
    import scipy.sparse
    from scipy.optimize import linprog

    count, size = gains.shape
    constraints = scipy.sparse.hstack([-gains, scipy.sparse.eye(count)])
    bounds = [(None, None)] * size + [(0, 1)] * count
    found = linprog(np.repeat([0, -1], [size, count]), constraints, np.zeros(count), bounds=bounds)
    return found.x[size:] > 0.5 if found.success else None


def fewest_terms(gains: Floats, terms: Floats) -> Floats | None:
    """A separating mix of the directions that uses as few terms as it can: none can be dropped.

    `terms` holds each term's size along each direction. None if the programme would be too large.
    """
    import scipy.sparse
    from scipy.optimize import linprog

    gains = np.unique((gains / np.linalg.norm(gains, axis=1)[:, None]).round(12), axis=0)
    (count, size), width = gains.shape, len(terms)
    if (count + 2 * width) * size > _LARGEST_NAMING:
        return None
    sizes = -scipy.sparse.eye(width)
    constraints = scipy.sparse.bmat([[-gains, None], [terms, sizes], [-terms, sizes]], "csc")

    def smallest(allowed: Array, most: float | None = None) -> Any:
        bounds = [(None, None)] * size + [(0, most if one else 0) for one in allowed]
        floors = np.repeat([-1, 0], [count, 2 * width])
        return linprog(np.repeat([0, 1], [size, width]), constraints, floors, bounds=bounds).x

    if (best := smallest(np.ones(width, bool))) is None:
        return None
    allowed = best[size:] > 1e-9 * best[size:].max(initial=0)
    most = _LARGEST_RISE * best[size:].sum()
    for term in np.argsort(best[size:])[width - min(40, allowed.sum()) :]:
        allowed[term] = False
        if (fewer := smallest(allowed, most)) is None:
            allowed[term] = True
        else:
            best = fewer
    return np.asarray(best[:size])
