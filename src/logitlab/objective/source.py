"""Where the rows live. A source sends work to its batches and adds up what comes back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from logitlab import threads
from logitlab.arrays import Floats, Indices
from logitlab.design import Design, threaded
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
    factors: Floats | float = 1.0  # in a sample, how many rows each stands for, maybe by output

    _curved: "tuple[Local, Batch] | None" = None

    def curved(self) -> "Batch":
        """The rows with a twentieth of the mean curvature or more, if that saves work."""
        if not self.design.takes_without_copy:
            return self
        if self._curved is None or self._curved[0] is not self.local:
            sizes = self.local.curvature.sum(axis=0)
            rows = np.flatnonzero(sizes >= 0.05 * sizes.mean())
            if len(rows) > 0.8 * len(sizes):
                return self
            local: Any = (None if part is None else part.take(rows, axis=1) for part in self.local)
            chosen = Batch(self.design.take(rows), self.response.take(rows), 0, Local(*local))
            self._curved = self.local, chosen
        return self._curved[1]

    def of_output(self, output: int) -> "Batch":
        """One output's part of a sample that was drawn for each output."""
        factors, (labels, weights, *_) = np.asarray(self.factors), self.response
        state = [part[output : output + 1] for part in self.local[:2]]
        if factors.ndim < 2:
            return Batch(self.design, self.response, 0, Local(*state), factors=self.factors)
        rows = np.flatnonzero(factors[output])
        design = self.design if len(rows) == self.design.rows else self.design.take(rows)
        response = Response(labels[rows], weights[output, rows], None)
        local = Local(*(part.take(rows, axis=1) for part in state))
        return Batch(design, response, 0, local, factors=factors[output, rows])

    def state_of(self, rows: Indices) -> list[Floats]:
        return [part.take(rows, axis=1) for part in self.local if part is not None and part.size]

    @property
    def own_weights(self) -> Floats:
        return self.response.weights / self.factors


# It gives some rows of a batch, in increasing order, and a factor for the weight of each.
RowChooser = Callable[[Batch], tuple[Indices, Floats]]


class Source(Protocol):
    rows: int
    width: int
    entries: int
    design: Design  # of all of the rows, or of some
    keeps_state: bool  # whether a batch's scratch lasts from one pass to the next
    capacity: int  # the most rows that may be brought into this process
    delay: float  # of a pass beyond its arithmetic, in rough nanoseconds

    def sum(self, work: Callable[[Batch], Total]) -> Total:
        """Apply `work` to each batch, and add up the results in a fixed order."""

    def sample(self, choose: RowChooser) -> Batch:
        """Bring the chosen rows, with their state, into this process."""

    def changed(
        self, design: Callable[[Design], Design], response: Callable[[Response], Response]
    ) -> "Source":
        """The same rows, with these applied."""

    def margins(self) -> Floats:
        """Every row's margins at the point that was evaluated last, if it keeps them."""


NO_STATE = Local(np.empty((0, 0)), np.empty((0, 0)))


def sampled(
    design: Design, response: Response, factors: Sequence[Floats], states: Sequence[list[Floats]]
) -> Batch:
    """Join the batches' sampled rows into one batch, with each row weighted by its factor."""
    blowup = np.concatenate(factors, axis=-1)
    state = [np.concatenate(parts, axis=1) for parts in zip(*states, strict=True)]
    local = Local(state[0], state[1] * blowup, *state[2:]) if state else NO_STATE
    weighted = response._replace(weights=response.weights * blowup)
    return Batch(design, weighted, 0, local, factors=blowup)


class MemorySource:
    """Rows in memory, shared out among threads."""

    keeps_state, delay = True, 0.0

    def __init__(self, design: Design, response: Response, outputs: int) -> None:
        self.design, self.response, self._outputs = design, response, outputs
        self.rows, self.width, self.entries = design.rows, design.width, design.entries
        self.capacity = design.rows
        self.batches = [
            Batch(design.take(rows), response.take(rows), rows.start, NO_STATE)
            for rows in threaded.batch_rows(design, outputs)
        ]

    def sum(self, work: Callable[[Batch], Total]) -> Total:
        return threads.ordered_sum(work, self.batches)

    def sample(self, choose: RowChooser) -> Batch:
        def pick(batch: Batch) -> tuple[Indices, Floats, list[Floats]]:
            rows, factors = choose(batch)
            return batch.start + rows, factors, batch.state_of(rows)

        places, factors, states = zip(*threads.ordered_map(pick, self.batches), strict=True)
        rows = np.concatenate(places)
        design = self.design if len(rows) == self.rows else self.design.take(rows)
        return sampled(design, self.response.take(rows), factors, states)

    def whole(self) -> Batch:
        """Every row with its state. No column is copied."""
        states = zip(*(batch.local for batch in self.batches), strict=True)
        local = [
            parts[0] if len(parts) == 1 or parts[0] is None else np.concatenate(parts, axis=1)
            for parts in states
        ]
        return Batch(self.design, self.response, 0, Local(*local))

    def changed(
        self, design: Callable[[Design], Design], response: Callable[[Response], Response]
    ) -> "MemorySource":
        return MemorySource(design(self.design), response(self.response), self._outputs)

    def margins(self) -> Floats:
        return np.concatenate([batch.local.margins for batch in self.batches], axis=1)
