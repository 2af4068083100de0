"""Rows in memory, in files or on Dask, behind one interface.

Work on a dataset is written once, as steps that change each part of the rows and as sums over the
parts. Data in memory is a single part, on which each step runs once. Streamed parts are read again
for every sum, and go through all of the steps each time.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from logitlab.io.parts import Parts
from logitlab.table.table import Table


@dataclass
class Dataset[Part]:
    """Steps and sums may run on other machines, so they must not refer to any rows themselves."""

    sample: Part  # all of the rows if they are in memory, and otherwise some from all over
    total: int  # rows, before any were left out
    source: Parts | None = None
    steps: tuple[Callable[..., Any], ...] = ()  # The first takes a table and its first position.
    budget: float = math.inf  # bytes that may be held at once

    @property
    def is_streamed(self) -> bool:
        return self.source is not None

    def map[Changed](
        self, step: Callable[[Part], Changed], sample: Changed | None = None
    ) -> Dataset[Changed]:
        """The dataset after one more step. Give `sample` if the step's result on it is at hand."""
        changed = step(self.sample) if sample is None else sample
        steps = (*self.steps, step) if self.is_streamed else ()
        return Dataset(changed, self.total, self.source, steps, self.budget)

    def sum(self, work: Callable[[Part], Any], *, empty_too: bool = False) -> Any:
        """Add up `work` of each part in order, by the rules of `threads.add`.

        A part that a step leaves without rows goes no further, and counts only if `empty_too`.
        """
        if self.source is None:
            return work(self.sample)
        read, *steps = self.steps

        def of_part(table: Table, start: int) -> Any:
            part = read(table, start)
            for step in steps:
                part = part and step(part)
            return work(part) if part or empty_too else None

        return self.source.sum(of_part)
