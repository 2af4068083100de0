"""The parts that a model is read in: one for each column, part of a date, or product of columns."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Array, Floats, Indices, sums_by
from logitlab.design.expanded import Expansion
from logitlab.errors import InputError, listing
from logitlab.table.dates import CALENDAR
from logitlab.table.schema import Encoded
from logitlab.table.table import Table
from logitlab.terms.block import Block
from logitlab.terms.terms import Terms

_PARTS = ["", *CALENDAR]
_NONE = 2**40  # It pads a key, and sorts last.


class Variable(NamedTuple):
    input: int
    part: str  # of a date, or else empty


class Components:
    """The terms, grouped by the variables that they are made from."""

    def __init__(self, terms: Terms) -> None:
        self.terms, self.schema, self.spans = terms, terms.schema, list(terms.spans())
        by_block = [_keys(block, terms) for block, _ in self.spans]
        keys = np.full((len(terms), max([1, *(one.shape[1] for one in by_block)])), _NONE)
        for own, (_, span) in zip(by_block, self.spans, strict=True):
            keys[span, : own.shape[1]] = own
        order = np.lexsort([*keys.T[::-1], (keys < _NONE).sum(axis=1)])
        is_first = np.append(True, (np.diff(keys[order], axis=0) != 0).any(axis=1))[: len(keys)]
        self._keys, self.of_term = keys[order[is_first]], np.empty(len(keys), np.intp)
        self.of_term[order] = np.cumsum(is_first) - 1

    def __len__(self) -> int:
        return len(self._keys)

    def variables(self, component: int) -> list[Variable]:
        keys = (divmod(key, len(_PARTS)) for key in self._keys[component].tolist() if key < _NONE)
        return [Variable(at, _PARTS[part]) for at, part in keys]

    @property
    def inputs(self) -> Indices:
        """Of each component's variables, with the shape (components, variables), padded with -1."""
        return np.where(self._keys < _NONE, self._keys // len(_PARTS), -1)

    def titles(self, component: int) -> list[str]:
        names = self.schema.inputs.names
        return [names[at] + f" ({part})" * bool(part) for at, part in self.variables(component)]

    def name(self, component: int) -> str:
        return ":".join(self.titles(component)) or "(constant)"

    @functools.cached_property
    def names(self) -> list[str]:
        return list(map(self.name, range(len(self))))

    def find(self, name: Any) -> int:
        """A component by its name. A pair's two columns may be a tuple, and in either order."""
        known = Table(self.names, [], True, "The model")
        parts = list(map(str, name)) if isinstance(name, tuple | list) else str(name).split(":")
        for spelling in (parts, parts[::-1]):
            if (found := known.search([":".join(spelling)])[0]) is not None:
                return found
        if isinstance(name, int | np.integer):
            return self.find(self.schema.inputs.names[self.schema.find(name, "the effect")])
        if len(parts) == 2 and all(map(known.has, parts)):
            pairs = listing(one for one in self.names if ":" in one) or "none"
            raise InputError(f"The model has no pair of {listing(parts)}. Its pairs are: {pairs}.")
        return known.find(name, "the effect")

    def by_input(self, sizes: Floats) -> Floats:
        """For each input, the sum of the sizes of the components that it has a part in."""
        rows, places = np.nonzero(self._keys < _NONE)
        inputs = self._keys[rows, places] // len(_PARTS)
        return sums_by(inputs, sizes[rows], len(self.schema.inputs.names))

    @functools.cached_property
    def composite(self) -> Indices:
        """Those whose variance does not follow from their terms' own, as a curve's does not.

        A column's slope and its levels are uncorrelated, since blanks are filled with the mean.
        """
        is_other = ~self.terms.is_level & (self.terms.linear_inputs < 0)
        sizes, others = np.bincount(self.of_term), np.bincount(self.of_term, is_other)
        return np.flatnonzero((sizes > 1) & (others > 0))

    def blocks(self, chosen: Indices | list[int]) -> Iterator[tuple[Block, Indices, Indices]]:
        """Each block with terms of these components: their places in it, and among all terms."""
        is_chosen = np.zeros(len(self), bool)
        is_chosen[chosen] = True
        for block, span in self.spans:
            if len(own := np.flatnonzero(is_chosen[self.of_term[span]])):
                yield block, own, span[own]


def values_of(block: Block, chosen: Indices | None, encoded: Encoded) -> Any:
    """Some terms of any block or, for None, all of them, as a dense or CSR matrix."""
    values = block.values(encoded)
    if isinstance(values, Expansion):
        return values.cells(slice(None), slice(None) if chosen is None else chosen)
    if block.is_coded:
        import scipy.sparse

        starts = np.append(0, np.cumsum(values >= 0)).astype(np.int32)
        parts = np.ones(starts[-1]), values[values >= 0].astype(np.int32), starts
        values = scipy.sparse.csr_array(parts, (len(values), block.width))
    return values if chosen is None or len(chosen) == block.width else values[:, chosen]


def _keys(block: Block, terms: Terms) -> Array:
    """Each term's distinct variables, in increasing order."""
    inputs = block.inputs(terms.schema)
    parts = [_PARTS.index(part) for part in block.parts()] or 0
    keys = np.sort(np.where(inputs < 0, _NONE, inputs * len(_PARTS) + np.array(parts)), axis=1)
    keys[:, 1:][keys[:, 1:] == keys[:, :-1]] = _NONE
    return np.sort(keys, axis=1)
