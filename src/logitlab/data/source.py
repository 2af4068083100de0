"""Where the rows live. A source sends work to its batches and adds up what comes back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from logitlab import threads
from logitlab.arrays import Floats, Indices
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


class Choice(Protocol):
    def __call__(self, batch: Batch, /) -> tuple[Indices, Floats]:
        """Some rows of a batch, in increasing order, and a factor for the weight of each."""


class Source(Protocol):
    rows: int
    width: int
    entries: int
    gram_work: float
    exclusive: slice

    def sum(self, work: Callable[[Batch], Total]) -> Total:
        """Apply `work` to each batch, and add up the results in a fixed order."""

    def sample(self, choose: Choice) -> Batch:
        """Bring the chosen rows, with their state, into this process."""

    def margins(self) -> Floats:
        """Every row's margins at the point that was evaluated last."""


NO_STATE = Local(np.empty((0, 0)), np.empty((0, 0)))


class MemorySource:
    """Rows in memory, shared out among threads."""

    def __init__(self, design: Design, response: Response, outputs: int) -> None:
        self._design, self._response = design, response
        self.rows, self.width, self.entries = design.rows, design.width, design.entries
        self.gram_work, self.exclusive = design.gram_work, design.exclusive
        self.batches = [
            Batch(design.take(rows), response.take(rows), rows.start, NO_STATE)
            for rows in shared.batch_rows(design, outputs)
        ]

    def sum(self, work: Callable[[Batch], Total]) -> Total:
        return threads.ordered_sum(work, self.batches)

    def sample(self, choose: Choice) -> Batch:
        def pick(batch: Batch) -> tuple[Indices, Floats, Floats, Floats]:
            rows, factors = choose(batch)
            margins, curvature = (
                part[:, rows] if part.size else np.empty((0, len(rows))) for part in batch.local[:2]
            )
            return batch.start + rows, factors, margins, curvature * factors

        picked = zip(*threads.ordered_map(pick, self.batches), strict=True)
        rows, factors, margins, curvature = (np.concatenate(part, axis=-1) for part in picked)
        response = self._response.take(rows)
        response = response._replace(weights=response.weights * factors)
        design = self._design if len(rows) == self.rows else self._design.take(rows)
        return Batch(design, response, 0, Local(margins, curvature))

    def margins(self) -> Floats:
        return np.concatenate([batch.local.margins for batch in self.batches], axis=1)
