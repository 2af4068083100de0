"""Where the rows live. A source sends work to its batches and adds up what comes back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from logitlab import threads
from logitlab.arrays import Array, Floats, Indices
from logitlab.design import Design, shared
from logitlab.losses import Local, Response

Total = TypeVar("Total")


@dataclass
class Batch:
    design: Design
    response: Response
    start: int  # the position of its first row in the source
    local: Local  # scratch: the rows' state at the point that was evaluated last
    earlier: Floats | None = None  # scratch: their margins at the point before that
    leverage: Floats | None = None  # scratch: how unusual each row is
    factors: Floats | float = 1.0  # in a sample, how many rows each stands for

    _curved: "tuple[Local, Batch] | None" = None

    def curved(self) -> "Batch":
        """The rows with a twentieth of the mean curvature or more, if that saves work."""
        if not self.design.takes_in_place:
            return self
        if self._curved is None or self._curved[0] is not self.local:
            sizes = self.local.curvature.sum(axis=0)
            rows = np.flatnonzero(sizes >= 0.05 * sizes.mean())
            if len(rows) > 0.8 * len(sizes):
                return self
            local: Any = (None if part is None else part.take(rows, axis=1) for part in self.local)
            self._curved = (
                self.local,
                Batch(self.design.take(rows), self.response.take(rows), 0, Local(*local)),
            )
        return self._curved[1]

    @property
    def own_weights(self) -> Floats:
        return self.response.weights / self.factors


class Choice(Protocol):
    def __call__(self, batch: Batch, /) -> tuple[Indices, Floats]:
        """Some rows of a batch, in increasing order, and a factor for the weight of each."""


class Source(Protocol):
    rows: int
    width: int
    entries: int
    gram_work: float
    is_implicit: bool
    exclusive: slice

    def sum(self, work: Callable[[Batch], Total]) -> Total:
        """Apply `work` to each batch, and add up the results in a fixed order."""

    def sample(self, choose: Choice) -> Batch:
        """Bring the chosen rows, with their state, into this process."""

    def whole(self) -> Batch:
        """The same for every row. It is for data with few rows."""

    def margins(self) -> Floats:
        """Every row's margins at the point that was evaluated last."""


NO_STATE = Local(np.empty((0, 0)), np.empty((0, 0)))


class MemorySource:
    """Rows in memory, shared out among threads."""

    def __init__(self, design: Design, response: Response, outputs: int) -> None:
        self.design, self.response = design, response
        self.rows, self.width, self.entries = design.rows, design.width, design.entries
        self.gram_work, self.exclusive = design.gram_work, design.exclusive
        self.is_implicit = design.is_implicit
        self.batches = [
            Batch(design.take(rows), response.take(rows), rows.start, NO_STATE)
            for rows in shared.batch_rows(design, outputs)
        ]

    def sum(self, work: Callable[[Batch], Total]) -> Total:
        return threads.ordered_sum(work, self.batches)

    def sample(self, choose: Choice) -> Batch:
        def pick(batch: Batch) -> tuple[Array, ...]:
            rows, factors = choose(batch)
            state = [part[:, rows] for part in batch.local if part is not None and part.size]
            return batch.start + rows, factors, *state

        picked = zip(*threads.ordered_map(pick, self.batches), strict=True)
        rows, factors, *state = (np.concatenate(part, axis=-1) for part in picked)
        local = Local(state[0], state[1] * factors, *state[2:]) if state else NO_STATE
        response = self.response.take(rows)
        response = response._replace(weights=response.weights * factors)
        design = self.design if len(rows) == self.rows else self.design.take(rows)
        return Batch(design, response, 0, local, factors=factors)

    def whole(self) -> Batch:
        states = zip(*(batch.local for batch in self.batches), strict=True)
        local = [
            parts[0] if len(parts) == 1 or parts[0] is None else np.concatenate(parts, axis=1)
            for parts in states
        ]
        return Batch(self.design, self.response, 0, Local(*local))

    def margins(self) -> Floats:
        return np.concatenate([batch.local.margins for batch in self.batches], axis=1)
