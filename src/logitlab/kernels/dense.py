"""Passes over a dense matrix, one tile at a time. Results go into the last arguments."""

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.kernels.compiler import kernel
from logitlab.kernels.formulas import SLOPES
from logitlab.kernels.lanes import WIDTH, load, prefetch, store
from logitlab.kernels.losses import binomial_tile, by_class, multinomial_tile
from logitlab.kernels.tiles import Matrix, add_product, clear, copy, fill, new_tile, padded, square


@kernel
def times(matrix: Matrix, coefs: Floats, squared: bool, out: Floats) -> None:
    """out = coefs @ X.T, or the same for the squares of X."""
    tile = new_tile(matrix)
    factors, part = padded(len(coefs), tile.width), padded(len(coefs), tile.height)
    copy(coefs, 0, factors, 0, coefs.shape[1])
    for start in range(0, len(matrix.rows), tile.height):
        count = fill(tile, matrix, start)
        if squared:
            square(tile)
        clear(part)
        add_product(tile, False, factors, part)
        copy(part, 0, out, start, count)


@kernel
def moments(matrix: Matrix, weights: Floats, out: Floats) -> None:
    """out = weights @ X, weights @ X**2, weights @ X**4, as far as `out` goes."""
    tile = new_tile(matrix)
    part = padded(len(weights), tile.height)
    sums = padded(len(out) * len(part), tile.width).reshape((len(out), len(part), tile.width))
    for start in range(0, len(matrix.rows), tile.height):
        count = fill(tile, matrix, start)
        clear(part)
        copy(weights, start, part, 0, count)
        for power in range(len(out)):
            if power:
                square(tile)
            add_product(tile, True, part, sums[power])
    for power in range(len(out)):
        copy(sums[power], 0, out[power], 0, out.shape[2])


@kernel
def loss_pass(
    matrix: Matrix,
    coefs: Floats,
    signs: Floats | None,
    labels: Indices | None,
    weights_and_offset: tuple[Floats, Floats],
    out: tuple[Floats, Floats, Floats],
) -> float:
    """The loss, reading the matrix once. Two classes give `signs`, and more give `labels`.

    The signs and the weights are one row each, and no offset is no row. `out` receives the margins,
    the curvatures of two classes, and the gradient.
    """
    tile, outputs = new_tile(matrix), len(coefs)
    factors, sums = padded(outputs, tile.width), padded(outputs, tile.width)
    margins, weights = padded(outputs, tile.height), padded(1, tile.height)
    room, found = padded(4, tile.height), padded(outputs + 1, tile.height)
    copy(coefs, 0, factors, 0, coefs.shape[1])
    value, slopes = 0.0, found[:outputs]
    for start in range(0, len(matrix.rows), tile.height):
        count = fill(tile, matrix, start)
        if count < tile.height:
            clear(weights)
            clear(slopes)
        clear(margins)
        copy(weights_and_offset[0], start, weights, 0, count)
        copy(weights_and_offset[1], start, margins, 0, count)
        add_product(tile, False, factors, margins)
        copy(margins, 0, out[0], start, count)
        if signs is not None:
            copy(signs, start, room, 0, count)
            value += binomial_tile(margins, room, weights, found)
            copy(found[1:], 0, out[1], start, count)
        if labels is not None:
            these = labels[start : start + count]
            value += multinomial_tile(margins, these, weights, room)
            by_class(SLOPES, margins, these, weights, room, slopes, 0)
        add_product(tile, True, slopes, sums)
    copy(sums, 0, out[2], 0, coefs.shape[1])
    return value


@kernel
def scaled_rows(matrix: Matrix, factors: Floats, out: Array) -> None:
    """out = diag(factors) @ X."""
    values, rows, centre, scale, constant = matrix
    columns = values.shape[1]
    adjacent = values.strides[1] == values.itemsize
    whole = columns - columns % WIDTH if adjacent else 0
    for row in range(len(rows)):
        source, ahead, factor = rows[row], rows[min(row + 2, len(rows) - 1)], factors[row]
        for at in range(0, whole, WIDTH):
            prefetch(values, (ahead, at))
            centred = load(values, (source, at)) - load(centre, (at,))
            store(out, (row, at), centred * load(scale, (at,)) * factor)
        for at in range(whole, columns):
            out[row, at] = (values[source, at] - centre[at]) * scale[at] * factor
        out[row, columns] = constant * factor


@kernel
def scaled_columns(matrix: Matrix, factors: Floats, out: Array) -> None:
    """The transpose of `scaled_rows`, for adjacent rows of a matrix that lies by column."""
    values, rows, centre, scale, constant = matrix
    first, count = rows[0], len(rows)
    whole = count - count % WIDTH
    for column in range(values.shape[1]):
        shift, size = centre[column], scale[column]
        for at in range(0, whole, WIDTH):
            centred = load(values, (first + at, column)) - shift
            store(out, (column, at), centred * size * load(factors, (at,)))
        for at in range(whole, count):
            out[column, at] = (values[first + at, column] - shift) * size * factors[at]
    for at in range(count):
        out[-1, at] = constant * factors[at]


@kernel
def gather(values: Array, rows: Indices, columns: Indices, out: Array) -> None:
    """out = values[rows][:, columns]."""
    for row in range(len(rows)):
        source, ahead = rows[row], rows[min(row + 2, len(rows) - 1)]
        for place in range(len(columns)):
            prefetch(values, (ahead, columns[place]))
            out[row, place] = values[source, np.uintp(columns[place])]
