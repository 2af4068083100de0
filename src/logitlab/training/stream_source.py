"""A source whose rows are read again at each pass. Nothing of them is kept between passes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import row_bytes, stacked
from logitlab.dataset.dataset import Dataset
from logitlab.design import Design
from logitlab.losses import Local, Response
from logitlab.objective.source import Batch, RowChooser, sampled
from logitlab.table.schema import Encoded
from logitlab.table.words import Words

DesignOf = Callable[[Encoded], Design]
_LEAST_CAPACITY = 20_000  # rows


class Part(NamedTuple):
    encoded: Encoded
    response: Response
    start: int  # the position of its first row


class StreamSource:
    held: Batch | None = None
    batches: Sequence[Batch] = ()

    def __init__(
        self,
        data: Dataset[Part],
        design_of: DesignOf,
        like: Design,
        rows: int,
        outputs: int,
        state_of: Callable[[Batch], Local] | None = None,
    ) -> None:
        """`like` is the design of the sample. `state_of` gives the rows' state at some point."""
        assert data.source is not None
        self._data, self._design_of, self._state_of = data, design_of, state_of
        self.design, self.rows, self.width, self._outputs = like, rows, like.width, outputs
        self.entries = like.entries * rows // like.rows
        # An eighth of the budget goes to gathered rows: 8 bytes an input, and 40 for each output.
        encoded = data.sample.encoded
        each = row_bytes(encoded.numbers) + 8 * len(encoded.codes) + 40 * max(2, outputs)
        each += sum(3 * row_bytes(words.counts) for words in encoded.texts.values())
        self.capacity = max(_LEAST_CAPACITY, int(data.budget / 8 / each))
        # These are rough nanoseconds for reading an entry, labelling a row and opening a part.
        reading = 0.3 * self.entries + 20.0 * rows + 1e6 * len(data.source.sizes)
        self.delay = data.source.delay + reading

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Work that is sent to the rows may mention their source, but never uses it.

    def changed(
        self, design: Callable[[Design], Design], response: Callable[[Response], Response]
    ) -> StreamSource:
        def changed_part(part: Part) -> Part:
            return part._replace(response=response(part.response))

        data, design_of = self._data.map(changed_part, self._data.sample), self._design_of
        sizes = design(self.design), self.rows, self._outputs
        return StreamSource(data, lambda encoded: design(design_of(encoded)), *sizes)

    def sum[Total](self, work: Callable[[Batch], Total]) -> Total:
        batch_of = functools.partial(_batch, self._design_of, self._state_of)
        return self._data.sum(lambda part: work(batch_of(part)))

    def evaluated[Total](
        self, work: Callable[[Batch], tuple[Total, Local]], state_of: Callable[[Batch], Local]
    ) -> tuple[Total, StreamSource]:
        sizes = self.design, self.rows, self._outputs
        same = StreamSource(self._data, self._design_of, *sizes, state_of)
        return self.sum(lambda batch: work(batch)[0]), same

    def sample(self, choose: RowChooser) -> Batch:
        design_of, state_of = self._design_of, self._state_of

        def chosen(part: Part) -> list[tuple[Any, ...]]:
            batch = _batch(design_of, state_of, part)
            rows, factors = choose(batch)
            taken = part.encoded.take(rows), part.response.take(rows)
            return [(*taken, factors, batch.state_of(rows))]

        pieces, responses, factors, states = zip(*self._data.sum(chosen), strict=True)
        numbers = stacked([piece.numbers for piece in pieces])
        codes = {at: np.concatenate([one.codes[at] for one in pieces]) for at in pieces[0].codes}
        fields = zip(*responses, strict=True)
        joined: Any = (None if one[0] is None else np.concatenate(one, axis=-1) for one in fields)
        texts = {at: Words.joined([one.texts[at] for one in pieces]) for at in pieces[0].texts}
        design = design_of(Encoded(pieces[0].schema, numbers, codes, texts=texts))
        return sampled(design, Response(*joined), factors, states)


def _batch(design_of: DesignOf, state_of: Callable[[Batch], Local] | None, part: Part) -> Batch:
    batch = Batch(design_of(part.encoded), part.response, part.start)
    return batch._replace(local=state_of(batch)) if state_of else batch
