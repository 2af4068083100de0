"""Starting points, from rough fits of easier problems."""

import numpy as np

from logitlab.arrays import Floats
from logitlab.objective import Evaluation, Objective, Point, sampling
from logitlab.solvers import line_search
from logitlab.solvers.costs import NEGLIGIBLE, Costs
from logitlab.solvers.loop import Descent

_THINNING = 8
_LEAST_THINNED = 30_000  # rows, unless a pass is dear
_SAMPLE_STEPS, _SAMPLE_CREDIT = 10, 60  # The credit is in passes over the sample, which are cheap.
_CLOSE_TO_NOISE, _CLOSE_TO_VALUE = 0.1, 0.03  # shares of each, within which a sample's fit ends
_SEPARABLE_ROWS = 10  # for each coefficient: more rows seldom come near to separation
_WEAK_RIDGE, _STRONG_RIDGE = 1e-7, 1e-2  # for each row
_STAGE_GAP = 1e-3  # of f, within which the fit of a stronger ridge ends
_LEAST_PENALTY = 0.02  # of f: with less, a weaker ridge changes little
_OVERCONFIDENT = 0.1  # of f: what shrinking a start must gain, to first order, to be tried


def first_point(objective: Objective, start: Floats, is_warm: bool = False) -> Evaluation:
    """A warm start is a fit of other rows. It is scaled down if it is confidently wrong here."""
    if is_warm:
        point = objective.at(start)
        slope = objective.slope(point, -start)
        is_overconfident = slope < -_OVERCONFIDENT * point.value
        return line_search.search(objective, point, -start, slope)[0] if is_overconfident else point
    costs, norms = Costs(objective), objective.penalty.norms
    may_separate = costs.rows < _SEPARABLE_ROWS * costs.coupled_width and not costs.is_small
    per_row = objective.typical_ridge / costs.rows if may_separate and not norms else 0.0
    if 0 < per_row < _WEAK_RIDGE:
        return objective.at(_by_continuation(objective, _STRONG_RIDGE / per_row, start))
    return objective.at(_from_fewer_rows(objective, costs, start))


def _by_continuation(objective: Objective, factor: float, start: Floats) -> Floats:
    """A start from rough fits of stronger ridges, the first of which is `factor` times stronger.

    Classes that nearly separate lose their curvature too fast for L-BFGS to follow. But their
    coefficients grow in line with log(1 / lam), so each decade's fit predicts the next.
    """
    target, descent, earlier = objective.penalty, Descent(objective), None
    for decade in range(round(np.log10(factor)), 0, -1):
        objective.penalty = target.at(target.lam * 10.0**decade)
        point = descent.rough(objective.at(start), lambda at: _STAGE_GAP * at.value)[0].point
        start = point.coefs if earlier is None else 2 * point.coefs - earlier
        earlier = point.coefs
        if objective.penalty.evaluate(earlier)[0] < _LEAST_PENALTY * point.value:
            break
    objective.penalty = target
    return start


def _from_fewer_rows(objective: Objective, costs: Costs, start: Floats) -> Floats:
    """A rough fit of an eighth of the rows, which is started in the same way."""
    rows = min(costs.rows / _THINNING, objective.source.capacity)
    is_quick = costs.one_pass < NEGLIGIBLE / 4 and costs.rows < _LEAST_THINNED
    if is_quick or rows < 1.5 * costs.width:
        return start
    each_class = min(10 * costs.width, rows / len(objective.class_totals) / 2)
    thinned = sampling.thinned(objective, rows, each_class)
    if thinned.source.rows > costs.rows / 2:
        return start
    # The sample must not overfit: it may be separable where the whole is not, and it sees
    # only a row or two of a rare column.
    floor = np.append((1 + 0.3 * np.square(objective.outlier_size[:-1])) * costs.rows / rows, 0.0)
    ridge = np.maximum(_THINNING * objective.penalty.ridge, floor)
    thinned.penalty = objective.penalty._replace(ridge=ridge)
    # Sampling alone puts the loss about this far off, so there is no use in going much closer.
    noise = start.size * objective.class_totals.sum() / thinned.source.rows

    def enough(at: Point) -> float:
        return min(_CLOSE_TO_NOISE * noise, _CLOSE_TO_VALUE * at.value)

    descent = Descent(thinned, _SAMPLE_CREDIT)
    return descent.rough(first_point(thinned, start), enough, _SAMPLE_STEPS)[0].point.coefs
