"""A source whose rows are read again at each pass. Nothing of them is kept between passes."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from logitlab.arrays import Floats
from logitlab.design import Design
from logitlab.io.parts import Parts
from logitlab.losses import Response
from logitlab.objective.source import NO_STATE, Batch, Choice, sampled
from logitlab.table.schema import Encoded
from logitlab.table.table import Table

Total = TypeVar("Total")


class Loader(NamedTuple):
    """It travels to the rows, so it holds none."""

    read: Callable[[Table, int], tuple[Encoded, Response] | None]
    design: Callable[[Encoded], Design]

    def batch(self, table: Table, start: int) -> tuple[Batch, Encoded] | None:
        if (found := self.read(table, start)) is None:
            return None
        return Batch(self.design(found[0]), found[1], start, NO_STATE), found[0]


class StreamSource:
    keeps_state = False

    def __init__(
        self, parts: Parts, loader: Loader, like: Design, rows: int, capacity: int
    ) -> None:
        """`like` is the design of some of the rows."""
        self._parts, self._loader, self.design = parts, loader, like
        self.rows, self.width, self.capacity = rows, like.width, capacity
        dense = like.entries == like.rows * like.width
        self.entries = rows * like.width if dense else like.entries * rows // like.rows
        self.gram_work, self.exclusive = like.gram_work, like.exclusive
        self.is_implicit = like.is_implicit
        self.delay = parts.delay + 0.3 * self.entries + 20.0 * rows + 1e6 * len(parts.sizes)

    def __getstate__(self) -> dict[str, Any]:
        return {}  # work that is sent to the rows may mention their source, but never uses it

    def changed(
        self, design: Callable[[Design], Design], response: Callable[[Response], Response]
    ) -> "StreamSource":
        read, make = self._loader

        def read_changed(table: Table, start: int) -> tuple[Encoded, Response] | None:
            found = read(table, start)
            return found and (found[0], response(found[1]))

        loader = Loader(read_changed, lambda encoded: design(make(encoded)))
        return StreamSource(self._parts, loader, design(self.design), self.rows, self.capacity)

    def sum(self, work: Callable[[Batch], Total]) -> Total:
        loader = self._loader

        def part(table: Table, start: int) -> Total | None:
            found = loader.batch(table, start)
            return None if found is None else work(found[0])

        return self._parts.sum(part)

    def sample(self, choose: Choice) -> Batch:
        loader = self._loader

        def part(table: Table, start: int) -> list[tuple[Any, ...]] | None:
            if (found := loader.batch(table, start)) is None:
                return None
            batch, encoded = found
            rows, factors = choose(batch)
            return [(encoded.take(rows), batch.response.take(rows), factors, batch.state_of(rows))]

        pieces, responses, factors, states = zip(*self._parts.sum(part), strict=True)
        numbers = np.concatenate([piece.numbers for piece in pieces])
        codes = {at: np.concatenate([one.codes[at] for one in pieces]) for at in pieces[0].codes}
        joined: Any = (
            None if one[0] is None else np.concatenate(one, axis=-1)
            for one in zip(*responses, strict=True)
        )
        design = loader.design(Encoded(pieces[0].schema, numbers, codes))
        return sampled(design, Response(*joined), factors, states)

    def margins(self) -> Floats:
        return np.empty((1, 0))
