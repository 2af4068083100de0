"""Small data sets, and answers worked out without logitlab."""

import numpy as np
from scipy.optimize import linprog
from scipy.special import logsumexp, softmax


def tab(a, b, c, d):
    """At x = 0, a rows of class 0 and b of class 1. At x = 1, c and d."""
    counts = [a, b, c, d]
    return np.repeat([0.0, 0.0, 1.0, 1.0], counts)[:, None], np.repeat([0, 1, 0, 1], counts)


T = tab(3, 1, 1, 3)
M = (
    np.repeat([0.0, 1.0], 7)[:, None],
    np.repeat(list("ABCABC"), [4, 2, 1, 1, 2, 4]),
)


def simulate(seed, rows, columns, classes=2, strength=1.5):
    generator = np.random.default_rng(seed)
    values = generator.standard_normal((rows, columns)) + 0.7 * generator.standard_normal((rows, 1))
    scores = values @ generator.standard_normal((columns, classes))
    scores *= strength / scores.std()
    return values, (scores + generator.gumbel(size=scores.shape)).argmax(axis=1)


def line(model):
    return [model.intercept, *model.coef]


def as_scores(margins):
    return np.column_stack([0 * margins, margins]) if margins.ndim == 1 else margins


def log_loss(scores, labels, weights):
    return weights @ (logsumexp(scores, axis=1) - scores[np.arange(len(labels)), labels])


def objective(model, values, labels, units=1.0, weights=None):
    weights = np.ones(len(labels)) if weights is None else weights
    loss = log_loss(as_scores(model.decision_function(values)), labels, weights)
    return loss + model.lam / 2 * np.square(model.coef * units).sum()


def minimum(values, labels, ridge, weights=None, intercept=True):
    """The least objective, by plain Newton steps. `ridge` is the penalty on each coefficient."""
    weights = np.ones(len(labels)) if weights is None else weights
    design = np.column_stack([values, np.full(len(labels), float(intercept))])
    ridge = np.append(np.broadcast_to(ridge, values.shape[1]), 0.0)
    count = labels.max() + 1
    free = [1] if count == 2 else list(range(count))
    coefs = np.zeros((count, design.shape[1]))

    def value(coefs):
        return log_loss(design @ coefs.T, labels, weights) + (ridge * coefs**2).sum() / 2

    for _ in range(200):
        p = softmax(design @ coefs.T, axis=1)
        gradient = ((p - np.eye(count)[labels]).T * weights) @ design + ridge * coefs

        def block(j, k, p=p):
            curvature = weights * p[:, j] * ((j == k) - p[:, k])
            return (design.T * curvature) @ design + (j == k) * np.diag(ridge)

        hessian = np.block([[block(j, k) for k in free] for j in free])
        size = np.sqrt(hessian.diagonal()) + 1e-100
        scaled = np.linalg.lstsq(hessian / np.outer(size, size), gradient[free].ravel() / size)[0]
        step = np.zeros_like(coefs)
        step[free] = -(scaled / size).reshape(len(free), -1)
        before, length = value(coefs), 1.0
        while length > 1e-12 and not value(coefs + length * step) <= before:
            length /= 2
        coefs += length * step
        if before - value(coefs) <= 1e-14 * before:
            return min(before, value(coefs))
    raise AssertionError("the oracle did not converge")


def is_separated(values, labels):
    """Whether some direction helps a row and harms none, by linear programming."""
    design = np.column_stack([values, np.ones(len(labels))])
    classes = np.eye(labels.max() + 1)
    leads = np.array(
        [
            np.kron(classes[label] - other, row)
            for row, label in zip(design, labels, strict=True)
            for other in classes
        ]
    )
    return -linprog(-leads.sum(axis=0), -leads, np.zeros(len(leads)), bounds=(-1, 1)).fun > 1e-6
