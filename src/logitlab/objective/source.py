"""Where the rows live. A source sends work to its batches and adds up what comes back."""

import copy
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from logitlab import threads
from logitlab.arrays import Floats, Indices
from logitlab.design import Design, threaded
from logitlab.losses import Local, Response

_NO_STATE = Local(np.empty((0, 0)), np.empty((0, 0)))


class Batch(NamedTuple):
    design: Design
    response: Response
    start: int = 0  # the position of its first row in the source
    local: Local = _NO_STATE  # the rows' state, if the source has been evaluated at a point
    factors: Floats | float = 1.0  # in a sample, how many rows each stands for, maybe by output

    def of_output(self, output: int) -> Batch:
        """One output's part of a sample that was drawn for each output."""
        labels, weights, *_ = self.response
        factors = np.asarray(self.factors)
        state = [part[output : output + 1] for part in (self.local.margins, self.local.curvature)]
        if factors.ndim < 2:
            return self._replace(local=Local(*state))
        rows = np.flatnonzero(factors[output])
        design = self.design if len(rows) == self.design.rows else self.design.take(rows)
        response = Response(labels[rows], weights[output, rows], None)
        local = Local(*(part.take(rows, axis=1) for part in state))
        return Batch(design, response, 0, local, factors[output, rows])

    def head(self, count: int) -> Batch:
        rows = slice(0, count)
        return Batch(self.design.take(rows), self.response.take(rows), 0, self.local.take(rows))

    def state_of(self, rows: Indices) -> list[Floats]:
        return self.local.take(rows).parts if self.local.margins.size else []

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
    held: Batch | None  # all of the rows, if they are in this process
    batches: Sequence[Batch]  # those that are kept from one pass to the next
    capacity: int  # the most rows that may be brought into this process
    delay: float  # of a pass beyond its arithmetic, in rough nanoseconds

    def sum[Total](self, work: Callable[[Batch], Total]) -> Total:
        """Apply `work` to each batch, and add up the results in a fixed order."""

    def evaluated[Total](
        self, work: Callable[[Batch], tuple[Total, Local]], state_of: Callable[[Batch], Local]
    ) -> tuple[Total, Source]:
        """The sum of `work`, and the same rows with the state that it gave them.

        A source that cannot keep that state gets it again from `state_of`, at each pass.
        """

    def sample(self, choose: RowChooser) -> Batch:
        """Bring the chosen rows, with their state, into this process."""

    def changed(
        self, design: Callable[[Design], Design], response: Callable[[Response], Response]
    ) -> Source:
        """The same rows, with these applied."""


def sampled(
    design: Design, response: Response, factors: Sequence[Floats], states: Sequence[list[Floats]]
) -> Batch:
    """Join the batches' sampled rows into one batch, with each row weighted by its factor."""
    blowup = np.concatenate(factors, axis=-1)
    state = [np.concatenate(parts, axis=1) for parts in zip(*states, strict=True)]
    local = Local(state[0], state[1] * blowup, *state[2:]) if state else _NO_STATE
    return Batch(design, response._replace(weights=response.weights * blowup), 0, local, blowup)


def all_rows(source: Source) -> Batch:
    """Every row with its state, in this process. The columns of held rows are not copied."""
    if source.held is None:
        return source.sample(lambda one: (np.arange(one.design.rows), np.ones(one.design.rows)))
    if len(source.batches) == 1:
        return source.batches[0]
    by_batch = threads.ordered_map(lambda batch: batch.local.parts, source.batches)
    joined = (np.concatenate(parts, axis=1) for parts in zip(*by_batch, strict=True))
    return source.held._replace(local=Local(*joined))


class MemorySource:
    """Rows in memory, shared out among threads."""

    delay = 0.0

    def __init__(self, design: Design, response: Response, outputs: int) -> None:
        self.design, self._response, self._outputs = design, response, outputs
        self.rows, self.width, self.entries = design.rows, design.width, design.entries
        self.capacity, spans = design.rows, threaded.batch_rows(design, outputs)
        whole = Batch(design, response)
        self.held: Batch | None = whole
        self.batches: Sequence[Batch] = [whole]
        if len(spans) > 1:
            self.batches = [Batch(design.take(at), response.take(at), at.start) for at in spans]

    def sum[Total](self, work: Callable[[Batch], Total]) -> Total:
        return threads.ordered_sum(work, self.batches)

    def evaluated[Total](
        self, work: Callable[[Batch], tuple[Total, Local]], state_of: Callable[[Batch], Local]
    ) -> tuple[Total, MemorySource]:
        def keeping_state(batch: Batch) -> tuple[Total, list[Batch]]:
            total, local = work(batch)
            return total, [Batch(batch.design, batch.response, batch.start, local)]

        same = copy.copy(self)
        total, same.batches = self.sum(keeping_state)
        return total, same

    def sample(self, choose: RowChooser) -> Batch:
        def pick(batch: Batch) -> tuple[Indices, Floats, list[Floats]]:
            rows, factors = choose(batch)
            return batch.start + rows, factors, batch.state_of(rows)

        places, factors, states = zip(*threads.ordered_map(pick, self.batches), strict=True)
        rows = np.concatenate(places)
        design = self.design if len(rows) == self.rows else self.design.take(rows)
        return sampled(design, self._response.take(rows), factors, states)

    def changed(
        self, design: Callable[[Design], Design], response: Callable[[Response], Response]
    ) -> MemorySource:
        return MemorySource(design(self.design), response(self._response), self._outputs)
