"""A cheap test of whether curves or pairs would clearly beat a fit's straight lines.

It is a score test on a sample of the rows: one Newton step for a few hat functions on each number,
and the screen for pairs after that step. What chance would gain is taken off.
"""

import numpy as np

from logitlab.arrays import Floats
from logitlab.cholesky import Cholesky, add_to_diagonal
from logitlab.model.record import Record
from logitlab.notes import Note
from logitlab.options.request import Request
from logitlab.table.schema import Encoded
from logitlab.terms import placing
from logitlab.terms.axes import Axis
from logitlab.training.additive.screening import Residuals, Screen, products
from logitlab.training.final_fit import Fitted

_LEAST_ROWS, _SAMPLE = 500, 6_000  # The second is shared among the classes' outputs.
_MOST_INPUTS, _MOST_CLASSES = 16, 30
_KNOTS, _PAIR_FUNCTIONS = 8, 3
_CLEAR = 5.0  # standard deviations of what chance gains
_WORTH_SAYING = 0.02  # of the log loss
_MOST_PAIRS = 3


def hint(record: Record, fitted: Fitted, request: Request) -> list[Note]:
    examples, task = fitted.prepared.examples.sample, fitted.problem.task
    is_default = (
        request.lams is None and not (record.smoothing or request.formula) and record.degree == 1
    )
    if (
        not is_default
        or record.schema.fields is None
        or record.sample.grouped
        or task.classes > _MOST_CLASSES
    ):
        return []
    if len(rows := np.flatnonzero(examples.weights)) < _LEAST_ROWS:
        return []
    count = min(len(rows), max(_LEAST_ROWS, int(_SAMPLE / len(record.coef) ** 0.5)))
    chosen = np.sort(np.random.default_rng(request.seed).choice(rows, count, replace=False))
    encoded, weights, offset = (
        examples.encoded.take(chosen),
        examples.weights[chosen],
        examples.rows.offset,
    )
    if len(axes := _axes(record, encoded, weights)) < 1:
        return []
    margins = record.predictor.margins(encoded) + (0.0 if offset is None else offset[:, chosen])
    # Weights are scaled to their effective number of rows, which is safe whatever they mean.
    weights = weights * (weights.sum() / (weights @ weights))
    residuals = Residuals.of(examples.codes[chosen], weights, margins, task.link)
    deviance = -2 * float(
        weights @ task.link.log_probabilities(margins)[examples.codes[chosen], np.arange(count)]
    )

    screen = Screen(axes)
    functions = screen.functions(encoded)
    is_number = np.repeat(
        [record.schema.number_column(one.input) is not None for one in axes], np.diff(screen.starts)
    )
    by_curves = _gain_of_curves(functions[:, is_number].astype(np.float64), residuals)
    by_pairs = _gain_of_pairs(screen, functions, residuals)
    by_curves, by_pairs = (gain / (deviance + 1e-9) for gain in (by_curves, by_pairs))
    if by_pairs >= _WORTH_SAYING:
        what, option, gain = "Curves and pairs", "pairs", by_curves + by_pairs
    elif by_curves >= _WORTH_SAYING:
        what, option, gain = "Curves", "curves", by_curves
    else:
        return []
    # A quadratic model can promise more than all of the loss, so its gain is taken as a rate.
    text = f"{what} would lower the log loss by roughly {-np.expm1(-gain):.0%}."
    return [Note("choice", f"{text} Set {option}=True, or --{option}.")]


def _axes(record: Record, encoded: Encoded, weights: Floats) -> list[Axis]:
    schema, found = record.schema, list[Axis]()
    for at in np.argsort(-record.components.by_input(record.importance), kind="stable")[
        :_MOST_INPUTS
    ].tolist():
        if schema.number_column(at) is not None:
            if len((own := placing.Distribution.of_input(encoded, weights, at)).values) > 1:
                found.append(placing.knots(at, own, False, _KNOTS))
        elif schema.level_count(at) > 1:
            found.append(placing.coarser(placing.groups(at, encoded, weights), _PAIR_FUNCTIONS))
    return found


def _gain_of_curves(functions: Floats, residuals: Residuals) -> float:
    """The deviance that they gain beyond chance, if that is clear. `residuals` take the step."""
    statistic, freedom = 0.0, functions.shape[1] * max(1, len(residuals.scores) - 1)
    for scores, curvature in zip(*residuals, strict=True) if freedom else ():
        scaled, gradient = functions * np.sqrt(curvature)[:, None], scores @ functions
        step = Cholesky(add_to_diagonal(scaled.T @ scaled, np.ones(len(gradient)))).solve(gradient)
        statistic += float(step @ gradient)
        scores -= curvature * (functions @ step)
    return statistic - freedom if statistic - freedom > _CLEAR * (2 * freedom) ** 0.5 else 0.0


def _gain_of_pairs(screen: Screen, functions: Floats, residuals: Residuals) -> float:
    """The deviance that the clearest few pairs gain, of those that share no column."""
    gains, total = np.triu(screen.gains(products(functions, residuals)), 1), 0.0
    for _ in range(_MOST_PAIRS):
        pair = list(np.unravel_index(gains.argmax(), gains.shape))
        total += 2 * gains.max() * (2 * gains.max() > _CLEAR**2)
        gains[pair], gains[:, pair] = 0.0, 0.0
    return float(total)
