"""The Hessian of the loss over one batch of rows.

A row x adds the Kronecker product of W and x x' to it. W is the row's curvature for two classes,
and w (diag(p) - p p') for more.
"""

import itertools

import numpy as np

from logitlab import threads
from logitlab.arrays import Array, Floats, Indices, Precision
from logitlab.design import Design, shared
from logitlab.design.base import UntiledDesign
from logitlab.losses import Loss
from logitlab.objective.source import Batch


def rotated_gram(design: Design, weights: Floats, basis: Floats | None) -> Array:
    """The Gram matrix of X @ basis. Rotating the rows, not the result, keeps every digit."""
    if basis is None:
        return shared.gram(design, weights, np.float64)

    def part(rows: slice) -> Array:
        scaled = design.take(rows).scaled_rows(np.sqrt(weights[rows]), np.float64) @ basis
        return np.asarray(scaled.T @ scaled)

    return threads.ordered_sum(part, shared.tile_rows(design.rows, design.width))


def hessian(
    batch: Batch, loss: Loss, outputs: list[int], precision: Precision, basis: Floats | None
) -> Array:
    """The Hessian in the coefficients of these outputs, one output after another."""
    margins, curvature, _ = batch.local
    if len(outputs) == 1:
        return rotated_gram(batch.design, curvature[outputs[0]], basis)
    width = batch.design.width if basis is None else basis.shape[1]
    if basis is None and _pairs_pay(batch.design, len(outputs), len(outputs) * width):
        return _by_pairs(
            batch.design, batch, np.repeat(outputs, width), np.tile(range(width), len(outputs))
        )

    def part(rows: slice) -> Array:
        weights = batch.response.weights[rows]
        tile = batch.design.take(rows).scaled_rows(np.sqrt(weights), precision)
        if basis is not None:
            tile = tile @ basis
        columns = np.ascontiguousarray(tile.T)

        def by_output(factors: Floats) -> Array:
            # Negligible factors become 0: their products would be subnormal, which is slow.
            kept = np.where(factors < np.finfo(precision).tiny ** 0.4, 0.0, factors)
            return (kept.astype(precision)[:, None] * columns).reshape(-1, len(weights))

        spread = by_output(loss.probabilities(margins[:, rows])[outputs])
        total = spread @ spread.T
        np.negative(total, out=total)
        # p - p^2 would cancel on confident rows, so the diagonal blocks come from the curvature.
        blocks = by_output(curvature[outputs, rows] / np.where(weights > 0, weights, 1.0)) @ tile
        for start in range(0, len(total), width):
            block = slice(start, start + width)
            total[block, block] = blocks[block]
        return np.asarray(total)

    return threads.ordered_sum(part, shared.tile_rows(batch.design.rows, width * len(outputs)))


def hessian_among(
    design: Design, batch: Batch, loss: Loss, outputs: Indices, columns: Indices
) -> Floats:
    """The Hessian in some coefficients, given by output and by column of the rows' `design`."""
    _, curvature, probabilities = batch.local
    if probabilities is None:
        gram = shared.gram(design, curvature[0], np.float64)
        whole = len(columns) == len(gram) and (columns[1:] > columns[:-1]).all()
        return gram if whole else gram.take(columns, axis=0).take(columns, axis=1)
    if _pairs_pay(design, len(np.unique(outputs)), len(outputs)):
        return _by_pairs(design, batch, outputs, columns)
    order = np.argsort(outputs, kind="stable")
    ends = np.searchsorted(outputs[order], np.arange(loss.outputs + 1))

    def part(rows: slice) -> Floats:
        weights = batch.response.weights[rows]
        tile = design.take(rows).scaled_rows(np.sqrt(weights), np.float64).T.copy()
        spread, blocks = tile[columns[order]], []
        shares = np.sqrt(curvature[:, rows] / np.where(weights > 0, weights, 1.0))
        for output, own in enumerate(map(slice, ends[:-1], ends[1:])):
            scaled = spread[own] * shares[output]
            blocks.append((own, scaled @ scaled.T))  # p - p^2 would cancel on confident rows
            spread[own] *= np.where(
                probabilities[output, rows] < 1e-100, 0, probabilities[output, rows]
            )
        total = spread @ spread.T
        np.negative(total, out=total)
        for own, block in blocks:
            total[own, own] = block
        return np.asarray(total)

    total = threads.ordered_sum(part, shared.tile_rows(design.rows, len(columns)))
    back = np.argsort(order)
    return total if (np.diff(order) > 0).all() else total.take(back, axis=0).take(back, axis=1)


def work_by_pairs(rows: float, width: int, gram_work: float, outputs: int) -> float:
    """Rough nanoseconds for a Hessian as one sparse Gram matrix for each pair of outputs."""
    return outputs * (outputs + 1) / 2 * (2 * rows * gram_work + 5 * width**2 + 1e6)


def _pairs_pay(design: Design, outputs: int, size: int) -> bool:
    work = work_by_pairs(design.rows, design.width, design.gram_work, outputs)
    return isinstance(design, UntiledDesign) and work < design.rows * size * (size + 100) / 90


def _by_pairs(design: Design, batch: Batch, outputs: Indices, columns: Indices) -> Floats:
    _, curvature, probabilities = batch.local
    assert probabilities is not None
    members = {output: np.flatnonzero(outputs == output) for output in np.unique(outputs)}
    total = np.empty((len(outputs), len(outputs)))
    for (j, left), (k, right) in itertools.combinations_with_replacement(members.items(), 2):
        apart = probabilities[j] * probabilities[k] * batch.response.weights
        gram = shared.gram(design, curvature[j] if j == k else apart, np.float64)
        block = gram[np.ix_(columns[left], columns[right])] * (1 if j == k else -1)
        total[np.ix_(left, right)], total[np.ix_(right, left)] = block, block.T
    return total


def intercept_hessian(batch: Batch, loss: Loss) -> Floats:
    """The sum of the rows' W."""
    margins, curvature, _ = batch.local
    total = np.diag(curvature.sum(axis=1))
    if loss.outputs > 1:
        probabilities = loss.probabilities(margins)
        coupling = (probabilities * batch.response.weights) @ probabilities.T
        total -= coupling * (1 - np.eye(loss.outputs))
    return total


def leverage_pull(batch: Batch, loss: Loss, root: Floats) -> Floats:
    margins, curvature, _ = batch.local

    def part(rows: slice) -> Floats:
        design = batch.design.take(rows)
        whitened = design.scaled_rows(np.sqrt(curvature[0, rows]), np.float64) @ root
        probabilities = loss.probabilities(margins[:, rows])[1:]
        return design.transpose_times(np.vecdot(whitened, whitened) * (0.5 - probabilities))

    return threads.ordered_sum(part, shared.tile_rows(batch.design.rows, len(root)))


def scores(
    batch: Batch,
    loss: Loss,
    directions: Floats,
    squared: bool,
    clusters: Array | None = None,
    count: int = 0,
) -> Floats:
    """The rows' gradients along `directions`: their Gram matrix, or sums in `count` clusters."""
    slopes, weights = loss.evaluate(batch.local.margins, batch.response)[1], batch.response.weights
    if not squared and clusters is None:
        slopes = slopes / np.sqrt(np.where(weights > 0, weights, 1.0))

    def gradients(rows: slice) -> Floats:
        design = batch.design.take(rows)
        each = [design.scaled_rows(own[rows], np.float64) for own in slopes]
        return each[0] if len(each) == 1 else np.hstack(each)

    turn = directions.reshape(len(directions), len(slopes) * batch.design.width).T
    tiles = shared.tile_rows(batch.design.rows, len(turn))
    if clusters is None:
        return threads.ordered_sum(lambda rows: (part := gradients(rows) @ turn).T @ part, tiles)
    import scipy.sparse

    sums = np.zeros((count, len(turn)))
    for rows in tiles:
        present, codes = np.unique(clusters[rows], return_inverse=True)
        members = scipy.sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
        sums[present] += members @ gradients(rows)
    return sums @ turn
