"""The Hessian of the loss over one batch of rows.

A row x adds the Kronecker product of W and x x' to it. W is the row's curvature for two classes,
and w (diag(p) - p p') for more.
"""

import itertools

import numpy as np

from logitlab import threads
from logitlab.arrays import Array, Floats, Indices, Precision
from logitlab.design import Design, threaded
from logitlab.design.base import UntiledDesign, dense_gram_work
from logitlab.losses import Loss
from logitlab.objective.source import Batch


def rotated_gram(design: Design, weights: Floats, basis: Floats | None) -> Array:
    """The Gram matrix of X @ basis. Rotating the rows, not the result, keeps every digit."""
    if basis is None:
        return threaded.gram(design, weights, np.float64)

    def part(rows: slice) -> Array:
        scaled = design.take(rows).scaled_rows(np.sqrt(weights[rows]), np.float64) @ basis
        return np.asarray(scaled.T @ scaled)

    return threads.ordered_sum(part, threaded.tile_rows(design.rows, design.width))


def hessian(batch: Batch, outputs: list[int], precision: Precision, basis: Floats | None) -> Array:
    """The Hessian in all coefficients of these outputs, one output after another."""
    design = batch.design
    if len(outputs) == 1:
        return rotated_gram(design, batch.local.curvature[outputs[0]], basis)
    width = design.width if basis is None else basis.shape[1]
    places = np.repeat(outputs, width), np.tile(np.arange(width), len(outputs))
    return _multinomial(design, batch, *places, precision, basis)


def hessian_among(design: Design, batch: Batch, outputs: Indices, columns: Indices) -> Floats:
    """The Hessian in some coefficients, given by output and by column of the rows' `design`."""
    if batch.local.probabilities is None:
        whole = threaded.gram(design, batch.local.curvature[0], np.float64)
        order = columns
    else:
        by_output = np.argsort(outputs, kind="stable")
        whole = _multinomial(design, batch, outputs[by_output], columns[by_output], np.float64)
        order = np.argsort(by_output)
    is_in_order = len(order) == len(whole) and (order[1:] > order[:-1]).all()
    return whole if is_in_order else whole.take(order, axis=0).take(order, axis=1)


def _multinomial(
    design: Design,
    batch: Batch,
    outputs: Indices,
    columns: Indices,
    precision: Precision,
    basis: Floats | None = None,
) -> Array:
    """The Hessian in coefficients that are sorted by output."""
    curvature, probabilities = batch.local.curvature, batch.local.probabilities
    present = np.unique(outputs)
    assert probabilities is not None
    if basis is None and _pairs_pay(design, len(present), len(outputs)):
        return _by_pairs(design, batch, outputs, columns)
    spans = list(
        map(
            slice,
            outputs.searchsorted(present),
            outputs.searchsorted(present, "right"),
            strict=True,
        )
    )

    def factors(values: Floats) -> Array:
        # Negligible ones become 0, since their products would be subnormal, which is slow.
        return np.where(values < np.finfo(precision).tiny ** 0.4, 0.0, values).astype(precision)

    def part(rows: slice) -> Array:
        weights = batch.response.weights[rows]
        tile = design.take(rows).scaled_rows(np.sqrt(weights), precision)
        spread = np.ascontiguousarray((tile if basis is None else tile @ basis).T)[columns]
        roots = factors(np.sqrt(curvature[present, rows] / np.where(weights > 0, weights, 1.0)))
        shares, blocks = factors(probabilities[present, rows]), []
        for own, root, share in zip(spans, roots, shares, strict=True):
            # p - p^2 would cancel on confident rows, so diagonal blocks come from the curvature.
            scaled = spread[own] * root
            blocks.append(scaled @ scaled.T)
            spread[own] *= share
        total = spread @ spread.T
        np.negative(total, out=total)
        for own, block in zip(spans, blocks, strict=True):
            total[own, own] = block
        return np.asarray(total)

    return threads.ordered_sum(part, threaded.tile_rows(design.rows, len(columns)))


def work_by_pairs(rows: float, width: int, gram_work: float, outputs: int) -> float:
    """Rough nanoseconds for a Hessian as one sparse Gram matrix for each pair of outputs."""
    return outputs * (outputs + 1) / 2 * (2 * rows * gram_work + 5 * width**2 + 1e6)


def _pairs_pay(design: Design, outputs: int, size: int) -> bool:
    work = work_by_pairs(design.rows, design.width, design.gram_work, outputs)
    return isinstance(design, UntiledDesign) and work < design.rows * dense_gram_work(size)


def _by_pairs(design: Design, batch: Batch, outputs: Indices, columns: Indices) -> Floats:
    curvature, probabilities = batch.local.curvature, batch.local.probabilities
    assert probabilities is not None
    members = {output: np.flatnonzero(outputs == output) for output in np.unique(outputs)}
    total = np.empty((len(outputs), len(outputs)))
    for (j, left), (k, right) in itertools.combinations_with_replacement(members.items(), 2):
        apart = probabilities[j] * probabilities[k] * batch.response.weights
        gram = threaded.gram(design, curvature[j] if j == k else apart, np.float64)
        block = gram[np.ix_(columns[left], columns[right])] * (1 if j == k else -1)
        total[np.ix_(left, right)], total[np.ix_(right, left)] = block, block.T
    return total


def intercept_hessian(batch: Batch) -> Floats:
    """The sum of the rows' W."""
    curvature, probabilities = batch.local.curvature, batch.local.probabilities
    total = np.zeros((1, 1))
    if probabilities is not None:
        scaled = probabilities * np.sqrt(batch.response.weights)
        total = scaled @ scaled.T
        np.negative(total, out=total)
    np.fill_diagonal(total, curvature.sum(axis=1))
    return total


def log_determinant_gradient(batch: Batch, root: Floats) -> Floats:
    """The gradient of log(det(Hessian)) / 2, for two classes. root @ root.T is its inverse."""
    margins, curvature = batch.local.margins, batch.local.curvature

    def part(rows: slice) -> Floats:
        design = batch.design.take(rows)
        whitened = design.scaled_rows(np.sqrt(curvature[0, rows]), np.float64) @ root
        below_half = np.tanh(margins[:, rows] / -2) / 2  # 0.5 - p
        return design.transpose_times(np.vecdot(whitened, whitened) * below_half)

    return threads.ordered_sum(part, threaded.tile_rows(batch.design.rows, len(root)))


def scores(
    batch: Batch,
    loss: Loss,
    directions: Floats,
    squared: bool,
    clusters: Array | None = None,
    count: int = 0,
) -> Floats:
    """The rows' gradients along `directions`: their Gram matrix, or their sums by cluster."""
    slopes, weights = loss.evaluate(batch.local.margins, batch.response)[1], batch.response.weights
    if not squared and clusters is None:
        slopes = slopes / np.sqrt(np.where(weights > 0, weights, 1.0))

    def gradients(rows: slice) -> Floats:
        design = batch.design.take(rows)
        each = [design.scaled_rows(own[rows], np.float64) for own in slopes]
        return each[0] if len(each) == 1 else np.hstack(each)

    def gram(rows: slice) -> Floats:
        along = gradients(rows) @ turn
        return along.T @ along

    turn = directions.reshape(len(directions), len(slopes) * batch.design.width).T
    tiles = threaded.tile_rows(batch.design.rows, len(turn))
    if clusters is None:
        return threads.ordered_sum(gram, tiles)
    import scipy.sparse

    sums = np.zeros((count, len(turn)))
    for rows in tiles:
        present, codes = np.unique(clusters[rows], return_inverse=True)
        members = scipy.sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
        sums[present] += members @ gradients(rows)
    return sums @ turn
