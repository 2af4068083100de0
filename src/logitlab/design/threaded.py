"""A design's products on several threads, each of which takes a batch of the rows."""

import numpy as np

from logitlab import threads
from logitlab.arrays import Array, Floats, Indices, Precision, slices
from logitlab.design.base import LEAST_TILE, Design, tile_height

# Batches depend on the data alone, never on the number of threads, so neither does any result.
_SMALLEST_BATCH = 1_000_000  # entries; a smaller task is mostly the cost of handing it over
_LARGEST_BATCH = 30_000_000  # keeps Ctrl-C prompt
_LEAST_SHARED = 3e5  # nanoseconds of a Gram matrix
_USUAL_BATCHES = 16
_ROW_COST = 20  # the loss of one margin costs about as much as reading this many entries
_OUTPUTS_PER_READ = 4  # The arithmetic for so many outputs takes as long as reading the entries.


def batch_rows(design: Design, outputs: int) -> list[slice]:
    work = design.entries * (1 + outputs // _OUTPUTS_PER_READ) + _ROW_COST * outputs * design.rows
    count = 1
    while work > count * _LARGEST_BATCH or (
        count < _USUAL_BATCHES and work >= 2 * count * count**0.5 * _SMALLEST_BATCH
    ):
        count *= 2
    # Each batch returns a gradient, so it must hold many more entries than that has.
    # If it does not, a wide design shares out its many outputs among the threads instead.
    count = min(count, max(1 if outputs > 8 else 2, 2 * (design.entries // (100 * design.width))))
    count = max(count, work // (4 * _LARGEST_BATCH))
    if design.is_implicit:  # its rows cost little, beside the coefficients that each batch takes
        count = min(count, 2 * max(1, design.entries // (2_000 * design.width)))
    return slices(design.rows, -(-design.rows // count))


def tile_rows(rows: int, width: int) -> list[slice]:
    """An even number of equal runs, each of at most one tile."""
    pairs = -(-rows // (2 * tile_height(width)))
    return slices(rows, rows if rows <= LEAST_TILE else -(-rows // (2 * pairs)))


def times(design: Design, coefs: Floats) -> Floats:
    parts = threads.ordered_map(
        lambda rows: design.take(rows).times(coefs), batch_rows(design, len(coefs))
    )
    return np.concatenate(parts, axis=1)


def moments(design: Design, weights: Floats, count: int) -> Floats:
    return threads.ordered_sum(
        lambda rows: design.take(rows).moments(weights[:, rows], count),
        batch_rows(design, len(weights)),
    )


def _gram_rows(design: Design) -> list[slice]:
    if design.entries < design.rows * design.width and not design.is_implicit:  # never made a tile
        count = min(_USUAL_BATCHES, 2 * max(1, design.rows // (200 * design.width)))
        return slices(design.rows, max(20_000, -(-design.rows // count)))
    tiles = tile_rows(design.rows, design.width)
    together = min(16, len(tiles) // 8) if design.width < 200 else 0
    return slices(design.rows, together * tile_height(design.width)) if together > 1 else tiles


def gram(
    design: Design, weights: Floats, precision: Precision, columns: Indices | None = None
) -> Array:
    if design.rows <= LEAST_TILE or design.rows * design.gram_work < _LEAST_SHARED:
        return design.gram(weights, precision, columns)
    return threads.ordered_sum(
        lambda rows: design.take(rows).gram(weights[rows], precision, columns), _gram_rows(design)
    )


def cross_gram(design: Design, weights: Floats, columns: Indices) -> Floats:
    return threads.ordered_sum(
        lambda rows: design.take(rows).cross_gram(weights[rows], columns), _gram_rows(design)
    )
