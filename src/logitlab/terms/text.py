"""A column of free text, as the TF-IDF of its words and word pairs.

A term that occurs c times in a text counts (1 + log c) (1 + log((1 + n) / (1 + its rows))), for n
training rows, and a pair that over the root of 2. Each text is then scaled to unit length.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.errors import require
from logitlab.table.schema import Encoded, Schema
from logitlab.table.words import Words
from logitlab.terms.block import Block
from logitlab.terms.symbolic_row import Entry, SymbolicRow

# The least rows of a word and of a pair. Rarer ones teach little, and may name a person.
LEAST_ROWS = 3, 5
_PAIR_WEIGHT = 0.5**0.5  # A pair mostly repeats its two words, so its ridge is twice theirs.
_MOST_TERMS = 500_000  # the commonest


@dataclass(frozen=True)
class Text(Block):
    kind, is_sparse = "text", True
    input: int
    words: list[str]
    terms: Indices  # (2, terms): each term's `words`. A single word's second is -1.
    rarity: Floats  # each term's inverse document frequency

    @classmethod
    def of(cls, at: int, found: Words, weights: Floats) -> Text:
        """The vocabulary of the rows that have weight. A weight of 3 is three rows."""
        import pyarrow.compute as pc

        counts, sizes = found.counts, np.where(weights > 0, np.maximum(weights, 1.0), 0.0)
        rows = np.bincount(counts.indices, sizes.repeat(np.diff(counts.indptr)), counts.shape[1])
        kept = np.flatnonzero(rows >= np.where(found.terms[1] < 0, *LEAST_ROWS))
        if len(kept) > _MOST_TERMS:
            kept = kept[rows[kept] > np.sort(rows[kept])[-_MOST_TERMS - 1]]
        # A pair's words are at least as common as it is, so they are kept too.
        own = found.terms[0, kept[found.terms[1, kept] < 0]]
        own = own[pc.sort_indices(found.words.take(own)).to_numpy()]
        places = np.full(len(found.words) + 1, -1)
        places[own] = np.arange(len(own))
        terms = places[found.terms[:, kept]]
        # The commonest terms come first, so that they share the processor's cache.
        order = np.lexsort([_keys(terms), -rows[kept].round(6)])
        rarity = 1 + np.log((1 + sizes.sum()) / (1 + rows[kept[order]]))
        rarity[terms[1, order] >= 0] *= _PAIR_WEIGHT
        return cls(at, found.words.take(own).to_pylist(), terms[:, order], rarity)

    @property
    def width(self) -> int:
        return len(self.rarity)

    @property
    def is_learned(self) -> bool:
        return True

    @property
    def degrees(self) -> Indices:
        return np.zeros(self.width, np.intp)

    def phrases(self, chosen: Indices | slice = slice(None)) -> list[str]:
        words, pairs = self.words, self.terms[:, chosen].T.tolist()
        return [words[one] if two < 0 else f"{words[one]} {words[two]}" for one, two in pairs]

    def names(self, schema: Schema) -> list[str]:
        return [f"{schema.inputs.names[self.input]}={phrase}" for phrase in self.phrases()]

    def titles(self, schema: Schema) -> list[str]:
        return [schema.inputs.names[self.input]]

    def inputs(self, schema: Schema) -> Indices:
        return np.full((self.width, 1), self.input)

    @functools.cached_property
    def _vocabulary(self) -> tuple[Any, Any]:
        """The words and the terms' keys, as Arrow arrays."""
        import pyarrow as pa

        return pa.array(self.words, pa.large_string()), pa.array(_keys(self.terms))

    def _columns(self, found: Words) -> Array:
        """The column of each of the terms that were found, or -1."""
        import pyarrow.compute as pc

        (words, keys), unknown = self._vocabulary, len(self.words)
        known = pc.index_in(found.words, words).fill_null(unknown).to_numpy()
        return pc.index_in(_keys(np.append(known, -1)[found.terms]), keys).fill_null(-1).to_numpy()

    def values(self, encoded: Encoded) -> Any:
        import scipy.sparse

        found = encoded.texts[self.input]
        # Runs of one table's rows share their terms, so those are looked up only once.
        # The entry holds the block too, so that no other block can come to have its id.
        if id(self) not in found.lookups:
            found.lookups[id(self)] = self, self._columns(found)
        columns = found.lookups[id(self)][1].take(found.counts.indices)
        known = np.flatnonzero(columns >= 0)
        columns, starts = columns.take(known), known.searchsorted(found.counts.indptr)
        values = (1 + np.log(found.counts.data.take(known))) * self.rarity.take(columns)
        lengths = np.sqrt(np.add.reduceat(np.append(values * values, 0.0), starts[:-1]))
        values /= lengths.repeat(np.diff(starts))
        parts = values, columns, starts.astype(np.int32)
        return scipy.sparse.csr_array(parts, (len(encoded), self.width))

    def entries(self, row: SymbolicRow) -> list[Entry]:
        return [Entry(row.graph.add("words", [row.input(self.input)], self), 1.0)]

    def check(self, schema: Schema) -> None:
        fields = schema.fields or []
        require(0 <= self.input < len(fields) and fields[self.input].kind == "text", "text")
        require(self.width and self.terms.shape == (2, self.width), "words")
        require(self.terms.min() >= -1 and self.terms.max() < len(self.words), "words")
        require((self.rarity > 0).all(), "words")


def _keys(terms: Array) -> Array:
    return (terms[1].astype(np.int64) + 1) << 32 | terms[0]
