"""Each component's part of a row's log-odds, measured from the average training row."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np

from logitlab import limits, threads
from logitlab.arrays import Array, Floats, Indices, as_dense, slices
from logitlab.errors import InputError
from logitlab.model.prediction import NewRows
from logitlab.model.record import Record
from logitlab.table import fields
from logitlab.table.schema import Encoded
from logitlab.table.table import Coded, Column
from logitlab.terms.components import values_of
from logitlab.terms.text import Text

_TILE_CELLS, _LEAST_TILE = 150_000, 64  # A tile's parts then stay in the processor's cache.
_NAMED_WORDS = 3
_NEGLIGIBLE = 1e-6  # of log-odds: what is left of a column that has been shrunk away


class Reasons(NamedTuple):
    """The largest parts of each row. Arrays have the shape (ranks, rows)."""

    components: Array  # -1 where a row has no more reasons
    sizes: Floats
    values: Floats  # (variables, ranks, rows): a number as it was given, or a place in `levels`
    levels: dict[int, list[Any]]  # by input
    classes: Indices  # for each row, the class whose log-odds the sizes are parts of

    @classmethod
    def joined(cls, parts: list[Reasons], inputs: Indices) -> Reasons:
        """Of several tables, each with its own levels. `inputs` are those of the components."""
        levels: dict[int, list[Any]] = {at: [] for at in parts[0].levels}
        for part in parts:
            for at, own in part.levels.items():
                is_level = (np.moveaxis(inputs[part.components], -1, 0) == at) & (part.values >= 0)
                part.values[is_level] += len(levels[at])
                levels[at] += own
        chosen, sizes, values, _, classes = zip(*parts, strict=True)
        arrays = (np.concatenate(one, axis=-1) for one in (chosen, sizes, values))
        return cls(next(arrays), next(arrays), next(arrays), levels, np.concatenate(classes))


class Contributions:
    def __init__(self, record: Record, coef: Floats) -> None:
        """`coef` is the record's, or that against the mean of the classes."""
        if record.mean is None:
            raise InputError(
                "This model's file is too old to hold its average row. Give the training data as "
                "reference, or fit the model again."
            )
        self._record, self._coef, self._components = record, coef, record.components
        self.base = record.intercept + coef @ record.mean
        of_term, count = self._components.of_term, len(self._components)
        self._means = np.array([np.bincount(of_term, own * record.mean, count) for own in coef]).T
        self._blocks = [
            (block, coef[:, span].T.copy(), of_term[span])
            for block, span in self._components.spans
            if coef[:, span].any()
        ]

    def _parts(self, encoded: Encoded, outputs: Any) -> Floats:
        """Shape (components, rows). `outputs` is one for all rows, or an array of each row's."""
        parts, own = np.empty((len(self._means), len(encoded))), np.atleast_1d(outputs)
        parts[:] = -self._means[:, own]
        for block, coef, owners in self._blocks:
            if block.is_coded:
                codes = block.values(encoded)
                parts[owners[0]] += np.append(coef, 0 * coef[:1], axis=0)[codes, outputs]
                continue
            values = values_of(block, None, encoded)
            if owners.min() == owners.max():
                found = values @ coef
                parts[owners[0]] += found[
                    np.arange(len(found)) if np.ndim(outputs) else ..., outputs
                ]
            elif (np.diff(owners) == 1).all():
                parts[owners[0] : owners[-1] + 1] += as_dense(values).T * coef[:, own]
            else:
                np.add.at(parts, owners, as_dense(values).T * coef[:, own])
        return parts

    def _tiles(self, encoded: Encoded) -> list[slice]:
        width = len(self._means) + self._record.predictor.weights.shape[1]
        return slices(len(encoded), max(_LEAST_TILE, _TILE_CELLS // (1 + width)))

    def of_rows(self, new: NewRows) -> Floats:
        """Shape (components, rows, outputs)."""
        margins, encoded = new.margins(), new.encoded
        shape = len(self._means), len(encoded), len(margins)
        limits.require_memory(16.0 * np.prod(shape, dtype=float), "The explanation", "Set top.")
        parts = np.empty(shape)

        def fill(rows: slice) -> None:
            for output in range(len(margins)):
                parts[:, rows, output] = self._parts(encoded.take(rows), output)

        with threads.parallel(len(tiles := self._tiles(encoded)) > 1):
            threads.ordered_map(fill, tiles)
        # Raw powers of a column far from zero lose digits, which the largest part takes back.
        if any(block.is_lazy for block in self._record.terms.blocks):
            wanted = (margins if new.offset is None else margins - new.offset).T - self.base
            largest = np.abs(parts).argmax(axis=0)
            parts[largest, *np.indices(largest.shape)] += wanted - parts.sum(axis=0)
        return parts

    def largest(self, new: NewRows, top: int, toward: int | None) -> Reasons:
        """By their size or, if a class is given, those that most favour that class."""
        record, encoded, margins = self._record, new.encoded, new.margins()
        count, positive = len(encoded), record.link.positive
        # A binary model's parts favour its positive class. Otherwise each class has its own.
        if positive is not None:
            classes, outputs = np.broadcast_to(positive, count), None
        else:
            classes = outputs = (
                record.link.decide(margins) if toward is None else np.full(count, toward)
            )
        sign = None if toward is None else -1.0 if positive not in (None, toward) else 1.0
        inputs = self._components.inputs
        columns = _as_given(new, self._coef * (sign or 1.0), classes * (outputs is not None), sign)
        chosen, sizes = (
            np.empty((top, count), np.min_scalar_type(-len(inputs))),
            np.empty((top, count)),
        )
        values = np.empty((inputs.shape[1], top, count))

        def fill(rows: slice) -> None:
            tile, own = encoded.take(rows), 0 if outputs is None else outputs[rows]
            if isinstance(tile.numbers, np.ndarray) or not record.terms.are_the_inputs:
                chosen[:, rows], sizes[:, rows] = _largest(self._parts(tile, own), top, sign)
            else:
                among, parts = self._of_sparse_rows(tile.numbers, np.atleast_1d(own), top)
                places, sizes[:, rows] = _largest(parts, top, sign)
                chosen[:, rows] = np.append(among, -1)[places]
            given = (one.codes if isinstance(one, Coded) else one for one in columns or ())
            cells = np.array([one[rows] for one in given], float) if columns else tile.numbers.T
            for place, of_component in enumerate(inputs.T):
                values[place, :, rows] = _in_each_column(cells, of_component.take(chosen[:, rows]))

        with threads.parallel(len(tiles := self._tiles(encoded)) > 1):
            threads.ordered_map(fill, tiles)
        coded = ((at, one) for at, one in enumerate(columns or ()) if isinstance(one, Coded))
        return Reasons(chosen, sizes, values, {at: one.levels for at, one in coded}, classes)

    @functools.cached_property
    def _by_absence(self) -> Indices:
        """For each output, the columns in the order of their parts in a row that lacks them."""
        return np.argsort(self._means, axis=0)

    def _of_sparse_rows(self, matrix: Any, outputs: Indices, top: int) -> tuple[Indices, Floats]:
        """The columns that can be among the reasons, with their parts.

        A column that none of the rows has is a reason only if its absence matters most.
        """
        present = np.unique(matrix.indices)
        order, ends = self._by_absence[:, np.unique(outputs)], []
        for own in [*order.T, *order[::-1].T]:
            first = own[: top + len(present)]
            ends.append(first[~np.isin(first, present)][:top])
        among = np.union1d(present, np.concatenate(ends))
        values = matrix[:, among].toarray().T
        return among, values * self._coef.T[among][:, outputs] - self._means[among][:, outputs]


def _largest(parts: Floats, top: int, sign: float | None) -> tuple[Array, Floats]:
    """The places and values of each column's largest entries, of any sign or of only one.

    Each entry's place replaces the last bits of its size, so that a maximum finds both at once.
    """
    parts, count, across = np.ascontiguousarray(parts), len(parts), np.arange(parts.shape[1])
    mask = (1 << count.bit_length()) - 1
    keys = (np.abs(parts) if sign is None else np.maximum(sign * parts, 0.0) + 0.0).view(np.int64)
    keys |= mask
    keys -= np.arange(count)[:, None]
    best, flat = np.empty((top, len(across)), np.int64), keys.reshape(-1)
    for rank in range(top):
        if rank:
            flat[(~best[rank - 1] & mask) * len(across) + across] = mask
        keys.max(axis=0, out=best[rank])
    places, is_negligible = ~best & mask, ~(best.view(np.float64) > _NEGLIGIBLE)
    sizes = _in_each_column(parts, places)
    places[is_negligible], sizes[is_negligible] = -1, np.nan
    return places, sizes


def _in_each_column(matrix: Any, rows: Indices) -> Floats:
    """matrix[rows[rank, i], i]. One flat index is three times as fast as a pair of them."""
    across = np.arange(matrix.shape[1])
    if isinstance(matrix, np.ndarray) and matrix.flags.c_contiguous:
        return matrix.take(rows * len(across) + across)
    return np.array([as_dense(matrix[own, across]).ravel() for own in rows])


def _as_given(new: NewRows, coef: Floats, outputs: Indices, sign: Any) -> list[Column] | None:
    """Each input before it was capped or filled in, or None for a plain matrix."""
    schema, table = new.record.schema, new.table
    if schema.fields is None or table.is_sparse:
        return None
    pairs = zip(schema.fields, new.positions, strict=True)
    columns = [fields.read(field, table, position) for field, position in pairs]
    for block, span in new.record.components.spans:
        if isinstance(block, Text):
            words = _strongest_words(block, new.encoded, coef[:, span], outputs, sign is None)
            columns[block.input] = Coded(np.arange(len(words)), words)
    return columns


def _strongest_words(
    block: Text, encoded: Encoded, coef: Floats, outputs: Indices, either_way: bool
) -> list[str]:
    """A text stands for the few words that push hardest in the direction of its whole part."""
    values, count = block.values(encoded), len(encoded)
    rows = np.arange(count).repeat(np.diff(values.indptr))
    parts = values.data * coef[outputs[rows], values.indices]
    if either_way:
        parts *= np.sign(np.bincount(rows, parts, count))[rows]
    order = np.lexsort([-parts, rows])
    kept = order[(np.arange(len(rows)) - values.indptr[rows] < _NAMED_WORDS) & (parts[order] > 0)]
    phrases, ends = block.phrases(values.indices[kept]), rows[kept].searchsorted(range(count + 1))
    return [", ".join(phrases[start:stop]) for start, stop in itertools.pairwise(ends)]
