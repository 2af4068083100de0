"""A problem whose rows are streamed. A sample of them settles the terms, and passes do the rest."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.dataset.selection import Omissions, Selector
from logitlab.errors import InputError, listing
from logitlab.io.parts import Parts
from logitlab.losses import Loss, Response
from logitlab.metrics.tally import Tally
from logitlab.model.prediction import Labelled
from logitlab.objective.source import Source
from logitlab.table import labels
from logitlab.table.schema import Encoded, Schema
from logitlab.table.table import Table, side_by_side
from logitlab.terms.formula import naming_rows
from logitlab.training import conditioning
from logitlab.training.features import Candidate, features, restated, terms_of
from logitlab.training.problem import Problem, Slopes, Task, codes_against
from logitlab.training.solving import train
from logitlab.training.statistics import from_moments, largest_magnitude
from logitlab.training.stream_source import Loader, StreamSource

Span: TypeAlias = tuple[float, float]  # of the rows' places


class Piece(NamedTuple):
    encoded: Encoded
    codes: Indices
    weights: Floats | None
    offset: Floats | None
    places: Floats | None
    table: Table
    units: Indices | None
    repeats: Floats | None

    def weights_in(self, spans: Sequence[Span], factors: Floats | None) -> Floats:
        weights = np.ones(len(self.codes)) if self.weights is None else self.weights
        weights = weights if factors is None else weights * factors[self.codes]
        if self.places is None:
            return weights
        return weights * np.any([self.within(span) for span in spans], axis=0)

    def within(self, span: Span) -> Array:
        assert self.places is not None
        return (span[0] <= self.places) & (self.places < span[1])


class Reader(NamedTuple):
    """From a part's table to its rows, as the model sees them. It travels to the rows."""

    selector: Selector
    schema: Schema
    classes: list[Any]
    factors: Floats | None  # the weight of each class
    has_blanks: bool

    def piece(self, table: Table, start: int, spans: Sequence[Span]) -> Piece | None:
        if (found := self.selector.rows(table, start, Omissions())) is None:
            return None
        (rows, columns), schema = found, self.schema
        if schema.fields is None:
            encoded = Encoded(schema, rows.table.matrix(self.selector.positions))
        elif self.has_blanks or any(
            one.kind == "category" or one.is_tamed for one in schema.fields
        ):
            encoded = schema.encode(columns, rows.table.rows, [])
        else:
            encoded = Encoded(schema, side_by_side(columns, rows.table.rows))  # type: ignore[arg-type]
        known = labels.match(rows.target.levels, self.classes)
        codes = rows.target.mapped([-1 if code is None else code for code in known], -1, np.intp)
        weights: Any = rows.weights
        if None in known:  # a class that only held-out or weightless rows have
            weights = (1.0 if weights is None else weights) * (codes >= 0)
            codes = np.maximum(codes, 0)
        places = None if list(spans) == [(0, 1)] else self.selector.places(rows, start)
        return Piece(
            encoded, codes, weights, rows.offset, places, rows.table, rows.units, rows.repeats
        )


class Stream(NamedTuple):
    parts: Parts
    reader: Reader
    sample: Encoded
    task: Task  # the sample's
    rows: int
    capacity: int  # rows that may be held at once


class StreamedProblem(Problem):
    def __init__(
        self, stream: Stream, candidate: Candidate, spans: Sequence[Span], lam: float
    ) -> None:
        """It covers the rows whose places are in `spans`."""
        self._stream, self._spans, task = stream, spans, stream.task
        self._of_sample = features(
            stream.sample, task.weights, candidate._replace(may_rotate=False)
        )
        pattern = self._pattern = self._of_sample._replace(
            values=np.empty((0, self._of_sample.values.shape[1])), indicators=None
        )
        scale = 1 / np.where(pattern.statistics.deviation > 0, pattern.statistics.deviation, 1.0)
        scale[pattern.values.shape[1] :] = 1.0
        rough = conditioning.Conditioning(
            pattern.statistics.typical, scale, scale, scale > 0, False
        )
        reader, classes, shared = stream.reader, task.classes, candidate.standardize == "shared"

        def sums(table: Table, start: int) -> tuple[Any, ...] | None:
            if (piece := reader.piece(table, start, spans)) is None:
                return None
            with naming_rows(piece.table):
                terms = terms_of(pattern, piece.encoded)
            weights = piece.weights_in(spans, reader.factors)
            design = conditioning.design(terms, rough)
            moments = design.moments(np.stack([weights, (weights > 0) * 1.0]), 3)[..., :-1]
            seen = np.zeros((classes, design.width))
            if terms.indicators:
                seen = design.moments((piece.codes == np.arange(classes)[:, None]) * weights, 2)[1]
            offset = 0.0 if piece.offset is None else piece.offset @ weights
            largest = [1.0]
            if shared:
                largest = [largest_magnitude(piece.encoded.numbers, weights, 0.0)]
            return moments, np.bincount(piece.codes, weights, classes), offset, seen, largest

        moments, totals, offset, seen, largest = stream.parts.sum(sums)
        if not totals.all():
            absent = [reader.classes[code] for code in np.flatnonzero(totals == 0)]
            raise InputError(
                f"There are too few rows of {listing(absent)} to hold some out. Give lam."
            )
        statistics = from_moments(
            moments[:, 0] / totals.sum(), pattern.statistics.typical, scale, pattern.values.shape[1]
        )
        self._classes_seen = np.count_nonzero(seen[:, :-1], axis=0)
        terms = restated(self._of_sample, candidate, statistics, max(largest) or 1.0)
        self._settle(terms, task, lam, totals, stream.rows, offset / totals.sum())
        # No entry is larger than the fourth root of the sum of fourth powers.
        self._extent = np.append(moments[2, 1] ** 0.25 / scale * self.conditioning.scale, 1.0)

    def skip_held_out_rows(self) -> None:
        """They are read with the others."""

    def one_outcome_levels(self, encoded: Encoded) -> Indices:
        return np.flatnonzero(
            self.features.in_users_order(self._classes_seen == 1) & self.features.terms.is_level
        )

    def _source(self, loss: Loss, against: int | None) -> Source:
        stream, spans, unit = self._stream, self._spans, self.unit
        reader, pattern, own = stream.reader, self._pattern, self.conditioning

        def read(table: Table, start: int) -> tuple[Encoded, Response] | None:
            if (piece := reader.piece(table, start, spans)) is None:
                return None
            codes, offset = codes_against(piece.codes, piece.offset, against)
            weights = piece.weights_in(spans, reader.factors)
            return piece.encoded, Response(
                loss.encode(codes),
                weights if unit == 1 else weights / unit,
                offset,
                piece.units,
                piece.repeats,
            )

        loader = Loader(read, lambda encoded: conditioning.design(terms_of(pattern, encoded), own))
        return StreamSource(stream.parts, loader, self.design, stream.rows, stream.capacity)

    def near(self, lam: float) -> Slopes:
        """The sample's fit, with a penalty that keeps it from following its own noise."""
        task = self.task._replace(firth=False)
        weights = task.weights * (self.totals / np.bincount(task.codes, task.weights))[task.codes]
        blowup = self.totals.sum() / task.weights.sum()
        problem = Problem(self.features, task._replace(weights=weights), lam)
        problem.least_ridge = 0.0 if blowup < 1.5 and lam else 0.3
        return problem.plain(train(problem, lam).coefs)

    def tallies(
        self, coefs: Floats, spans: Sequence[Span], ceiling: float | None = None
    ) -> list[tuple[Tally, Tally]]:
        """For each span, the tally that tuning compares, and the plain one.

        They differ only if there is a `ceiling` on each row's loss. Class weights then count too.
        """
        reader, link = self._stream.reader, self.task.link
        pattern, own = self._pattern, self.conditioning
        factors = None if ceiling is None else reader.factors

        def of_part(table: Table, start: int) -> tuple[Any, ...] | None:
            if (piece := reader.piece(table, start, spans)) is None:
                return None
            margins = conditioning.design(terms_of(pattern, piece.encoded), own).times(coefs)
            margins += 0.0 if piece.offset is None else piece.offset
            rows = Labelled(margins, piece.codes, piece.weights)

            def of_span(span: Span) -> tuple[Tally, Tally]:
                inside = (
                    rows if piece.places is None else rows.take(piece.within(span).nonzero()[0])
                )
                plain = inside.tally(link)
                if ceiling is None:
                    return plain, plain
                weights = np.ones(len(inside.codes)) if inside.weights is None else inside.weights
                compared = plain
                if factors is not None:
                    weights = weights * factors[inside.codes]
                    compared = inside._replace(weights=weights).tally(link)
                loss = float(np.minimum(inside.losses(link), ceiling) @ weights)
                return replace(compared, loss=loss), plain

            return tuple(map(of_span, spans))

        return list(self._stream.parts.sum(of_part))
