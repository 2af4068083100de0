"""Hashes of cells, which are the same in whichever part of the data the cells are."""

import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from logitlab.arrays import Array, Indices, slices
from logitlab.table import cells, labels, levels
from logitlab.table.table import Coded, Column

_TILE_CELLS = 100_000  # They stay in the processor's cache.


def mixed(keys: Array) -> Array:
    """SplitMix64's mixing function."""
    keys = keys * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys


def _of_texts(column: Coded, texts: Iterable[str]) -> Array:
    encoded = (text.encode(errors="replace") for text in texts)
    hashes = [zlib.crc32(text) << 32 | zlib.adler32(text) for text in encoded]
    return column.mapped(hashes, 0, np.uint64)


def _bits(values: Array) -> Array:
    """Each number's bits. The high half is folded in, since a round number's low bits are 0."""
    bits = np.where(values == values, values + np.float64(0), np.nan).view(np.uint64)
    return bits ^ (bits >> np.uint64(32))


def group_keys(column: Column, positions: Indices) -> Array:
    """A hash of each row's group, whatever its spacing and case. Each blank is a group alone."""
    coded = levels.without_blanks(labels.as_coded(column))
    texts = (cells.folded(one) if isinstance(one, str) else one for one in coded.levels)
    keys = _of_texts(coded, map(levels.as_text, texts))
    return mixed(np.where(coded.codes < 0, positions.astype(np.uint64), keys))


def row_keys(inputs: Any) -> Array:
    """A hash of each row of a list of columns, or of a dense or CSR matrix."""
    if isinstance(inputs, list):
        keys: Any = np.uint64(0)
        for one in inputs:
            if isinstance(one, Coded):
                keys = mixed(keys ^ _of_texts(one, map(levels.as_text, one.levels)))
            else:
                keys = mixed(keys ^ _bits(one))
        return keys
    factors = mixed(np.arange(1, inputs.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    if isinstance(inputs, np.ndarray):
        tiles = slices(len(inputs), 1 + _TILE_CELLS // inputs.shape[1])
        by_tile = [(_bits(inputs[tile]) * factors).sum(axis=1) for tile in tiles]
        return mixed(np.concatenate(by_tile))
    sums = np.cumsum(_bits(inputs.data) * factors[inputs.indices])
    return mixed(np.diff(np.append(np.uint64(0), sums)[inputs.indptr]))
