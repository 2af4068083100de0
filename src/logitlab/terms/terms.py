"""All terms of a model. Code outside this folder asks here, and never which kinds there are.

Whatever `Terms` gives is in the user's order. A fit stores the numeric terms first and the sparse
ones after them, and `Terms.places` is the one link between the two orders.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.design.expanded import Expansion
from logitlab.table.schema import Encoded, Schema
from logitlab.terms import expressions
from logitlab.terms.block import Block

INTERCEPT = "intercept"


def numeric_values(blocks: Sequence[Block], encoded: Encoded) -> Any:
    """The terms of the blocks that are not sparse: a dense or CSR matrix, or an `Expansion`."""
    parts = [block.values(encoded) for block in blocks if not block.is_sparse]
    if len(parts) == 1:
        return parts[0]
    held = (part.held() if isinstance(part, Expansion) else part for part in parts)
    return np.hstack([np.empty((len(encoded), 0)), *held])


def sparse_values(blocks: Sequence[Block], encoded: Encoded) -> Iterator[tuple[slice, Any]]:
    """For each sparse block: its span among all such terms, and its codes or its CSR matrix."""
    start = 0
    for block in blocks:
        if block.is_sparse:
            yield slice(start, start + block.width), block.values(encoded)
            start += block.width


@dataclass(frozen=True)
class Terms:
    schema: Schema
    blocks: list[Block]
    # Whether the terms of one input stand together, in the table's order, with products after
    # them. Otherwise they follow the blocks, as a formula's do.
    by_input: bool = True

    def __len__(self) -> int:
        return sum(block.width for block in self.blocks)

    def learned(self, encoded: Encoded, weights: Floats) -> Terms:
        """The terms with their knots and means taken from the rows that have weight."""
        blocks = [block.learned(encoded, weights) for block in self.blocks]
        unchanged = all(new is old for new, old in zip(blocks, self.blocks, strict=True))
        return self if unchanged else replace(self, blocks=blocks)

    @functools.cached_property
    def _order(self) -> Indices | slice:
        """Where each term is when the blocks are laid end to end."""
        if not self.by_input or len(self.blocks) < 2:
            return slice(None)
        keys = [
            np.where((inputs[:, 1:] >= 0).any(axis=1), np.inf, inputs[:, 0])
            for inputs in (block.inputs(self.schema) for block in self.blocks)
        ]
        return np.argsort(np.concatenate(keys), kind="stable")

    def _joined(self, by_block: list[Any], dtype: Any) -> Array:
        return np.concatenate([np.zeros(0, dtype), *by_block], dtype=dtype)[self._order]

    @functools.cached_property
    def places(self) -> Indices | None:
        """The stored column of each term, or None if the two orders are the same."""
        if len(self.blocks) < 2:
            return None
        widths = [block.width for block in self.blocks]
        sparse = np.repeat([block.is_sparse for block in self.blocks], widths)
        return np.argsort(np.argsort(sparse, kind="stable"))[self._order]

    def spans(self) -> Iterator[tuple[Block, Indices]]:
        """Each block with the positions of its terms."""
        positions, start = np.argsort(np.arange(len(self))[self._order]), 0
        for block in self.blocks:
            yield block, positions[start : start + block.width]
            start += block.width

    def stored_spans(self) -> Iterator[tuple[Block, slice]]:
        """Each block with its columns, in the stored order."""
        start = 0
        for block in sorted(self.blocks, key=lambda block: block.is_sparse):
            yield block, slice(start, start + block.width)
            start += block.width

    @functools.cached_property
    def names(self) -> list[str]:
        names = list(itertools.chain(*(block.names(self.schema) for block in self.blocks)))
        return names if isinstance(self._order, slice) else [names[at] for at in self._order]

    @functools.cached_property
    def is_level(self) -> Array:
        """Which terms are indicators."""
        return self._joined([np.full(block.width, block.is_coded) for block in self.blocks], bool)

    @property
    def is_basis(self) -> Array:
        return self._joined([np.full(block.width, block.is_basis) for block in self.blocks], bool)

    @functools.cached_property
    def degrees(self) -> Indices:
        return self._joined([block.degrees for block in self.blocks], np.intp)

    @property
    def degree(self) -> int:
        return int(self.degrees.max(initial=1))

    @functools.cached_property
    def linear_inputs(self) -> Indices:
        """For each term, the input that it equals, or -1."""
        own = [np.where(one.is_linear, one.inputs(self.schema)[:, 0], -1) for one in self.blocks]
        return self._joined(own, np.intp)

    @property
    def are_the_inputs(self) -> bool:
        """Whether there is one term for each input, as it is, and no other."""
        count, inputs = len(self.schema.inputs.names), self.linear_inputs
        return len(inputs) == count and bool((inputs == np.arange(count)).all())

    def using(self, at: int) -> Indices:
        """The terms that an input has a part in."""
        uses = [(block.inputs(self.schema) == at).any(axis=1) for block in self.blocks]
        return np.flatnonzero(self._joined(uses, bool))

    def largest_by_input(self, sizes: Floats) -> Floats:
        """For each input, the largest size of a term that it has a part in."""
        largest = np.zeros(len(self.schema.inputs.names) + 1)  # The last entry takes the padding.
        for block, span in self.spans():
            np.maximum.at(largest, block.inputs(self.schema), sizes[span, None])
        return largest[:-1]

    def expressions(self, at: int) -> list[str]:
        return list(dict.fromkeys(text for block in self.blocks for text in block.expressions(at)))

    def transforms(self, at: int) -> bool:
        """Whether some term passes this input through a function or through arithmetic."""
        return not all(map(expressions.is_column, self.expressions(at)))

    def groups(self) -> dict[str, Indices]:
        """The terms of each block that has a name of its own, as a category's levels have."""
        names = set(self.names)
        titled = ((":".join(block.titles(self.schema)), span) for block, span in self.spans())
        return {title: span for title, span in titled if title and title not in names}

    def joint_tests(self) -> dict[str, Indices]:
        """The terms that are tested together, by name.

        A number's blanks and codes go with all other terms of that number. Otherwise it is a block
        with levels or several terms, unless an interaction contains it.
        """
        schema, found = self.schema, {}
        titles = [block.titles(schema) for block in self.blocks]
        interactions = [set(own) for own in titles if len(own) > 1]
        for (block, span), own in zip(self.spans(), titles, strict=True):
            if not (own and len(span)):
                continue
            is_joint = len(span) > 1 or block.levels(schema) is not None
            first = int(block.inputs(schema)[0, 0])
            if block.is_coded and len(own) == 1 and schema.number_column(first) is not None:
                found[own[0]] = self.using(first)
            elif is_joint and not any(set(own) < other for other in interactions):
                found[":".join(own)] = span
        return found

    def factors_with_levels(self) -> Iterator[tuple[int, Indices, Indices, bool]]:
        """For each use of an input's levels: (input, terms, their levels, is a main effect)."""
        for block, span in self.spans():
            if len(span) and (levels := block.levels(self.schema)) is not None:
                for at, own in zip(block.inputs(self.schema)[0].tolist(), levels.T, strict=True):
                    if own[0] >= 0:
                        yield at, span, own, levels.shape[1] == 1

    @functools.cached_property
    def rare(self) -> dict[str, str]:
        """The terms of levels with so few rows that they may name a person, with their columns."""
        fields, columns = self.schema.fields or [], self.schema.inputs.names
        # Marginal effects name a level by itself, even if it has a term only in an interaction.
        found = {
            f"{name}={field.levels[level]}": name
            for name, field in zip(columns, fields, strict=False)
            for level in field.rare
        }
        for at, span, levels, _ in self.factors_with_levels():
            rare = span[np.isin(levels, fields[at].rare)]
            found |= {self.names[term]: columns[at] for term in rare}
        return found

    def discreet(self, names: Sequence[str]) -> list[str]:
        """The names, with a stand-in for those of rare levels."""
        return [f"{self.rare[one]}=(a rare level)" if one in self.rare else one for one in names]

    def level_bases(self) -> dict[str, str | None]:
        """Where every level of a category has a term: the term that each is to be compared with.

        It is None if there is an interaction, since no two terms alone then make an odds ratio.
        """
        fields, uses = self.schema.fields or [], list(self.factors_with_levels())
        crossed, bases = {at for at, _, _, is_main in uses if not is_main}, {}
        for at, span, _, is_main in uses:
            is_complete = is_main and len(span) == self.schema.level_count(at)
            if is_complete and fields[at].kind == "category":
                bases[at] = None if at in crossed else self.names[span[fields[at].base_level]]
        complete = [(at, span) for at, span, _, _ in uses if at in bases]
        return {self.names[term]: bases[at] for at, span in complete for term in span}
