"""The objective and its minimum, in plain NumPy and SciPy. Nothing here comes from logitlab."""

from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import softmax


class Objective:
    """Of coefficients with shape (outputs, terms + 1), the intercept last."""

    def __init__(self, values: Any, labels: Any, weights: Any, ridge: float, lasso: float) -> None:
        self.values, self.labels, self.ridge, self.lasso = values, labels, ridge, lasso
        if not scipy.sparse.issparse(values):
            self.values = np.asarray(values, float)
        self.weights = np.ones(len(labels)) if weights is None else weights
        self.is_large = (values.size + 10 * len(labels)) * (labels.max() + 1) > 3e7
        self.penalised = np.arange(values.shape[1] + 1) < values.shape[1]

    def _scores(self, coefs: Any) -> Any:
        scores = self.values @ coefs[:, :-1].T + coefs[:, -1]
        return np.column_stack([0 * scores, scores]) if len(coefs) == 1 else scores

    def _sums(self, values: Any, by_row: Any, outputs: int) -> Any:
        by_row = by_row[:, -outputs:] * self.weights[:, None]
        return np.column_stack([(values.T @ by_row).T, by_row.sum(axis=0)])

    def __call__(self, coefs: Any) -> float:
        scores, rows = self._scores(coefs), np.arange(len(self.labels))
        # The loss of a confident row is far below the rounding of its scores.
        leads = scores - scores[rows, self.labels][:, None]
        top = leads.argmax(axis=1)
        others = np.exp(leads - leads[rows, top][:, None])
        others[rows, top] = 0.0
        loss, slopes = leads[rows, top] + np.log1p(others.sum(axis=1)), coefs[:, :-1]
        penalty = self.ridge / 2 * np.square(slopes).sum() + self.lasso * np.abs(slopes).sum()
        return float(self.weights @ loss + penalty)

    def least(self, coefs: Any, steps: int) -> float:
        """The lowest value that Newton's steps reach from `coefs`, each within one orthant."""
        value = self(coefs)
        for _ in range(steps):
            before = value
            # A lasso's Hessian may be singular, and then only a damped step gets anywhere.
            for damping in (1e-10, 1e-2) if self.lasso else (1e-10,):
                step, signs = self._newton_step(coefs, damping)
                for length in 0.3 ** np.arange(12):
                    trial = coefs + length * step
                    trial[trial * signs < 0] = 0.0
                    if (found := self(trial)) < value:
                        coefs, value = trial, found
                        break
            if before - value < 1e-11 * value:
                break
        return value

    def _newton_step(self, coefs: Any, damping: float) -> tuple[Any, Any]:
        outputs, chances = len(coefs), softmax(self._scores(coefs), axis=1)
        ridge, lasso = self.ridge * self.penalised, self.lasso * self.penalised
        errors = chances - np.eye(chances.shape[1])[self.labels]
        gradient = self._sums(self.values, errors, outputs) + ridge * coefs
        signs = np.where(coefs == 0, -np.sign(gradient), np.sign(coefs)) * (lasso > 0)
        moving = (coefs != 0) | (np.abs(gradient) >= lasso)
        gradient = (gradient + lasso * signs) * moving
        sparse = scipy.sparse.issparse(self.values)
        squares = self.values.power(2) if sparse else np.square(self.values)
        diagonal = self._sums(squares, chances * (1 - chances), outputs) + ridge + 1e-100

        def hessian_times(flat: Any) -> Any:
            vector = flat.reshape(coefs.shape) * moving
            change = self._scores(vector)
            change -= (chances * change).sum(axis=1, keepdims=True)
            product = self._sums(self.values, chances * change, outputs)
            return ((product + (ridge + damping * diagonal) * vector) * moving).ravel()

        size = (coefs.size, coefs.size)
        hessian = LinearOperator(size, hessian_times, dtype=float)
        jacobi = scipy.sparse.diags(1 / diagonal.ravel())
        step = cg(
            hessian, -gradient.ravel(), rtol=1e-3, maxiter=30 if self.is_large else 100, M=jacobi
        )[0]
        return step.reshape(coefs.shape), signs
