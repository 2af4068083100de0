"""`Drift`: how far new rows have moved from the training rows, and what moved."""

import functools
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Floats
from logitlab.diagnostics import drift
from logitlab.diagnostics.drift import Batch, Counts
from logitlab.errors import InputError, counted, listing
from logitlab.model import large_data
from logitlab.model.evidence import Test
from logitlab.model.reading import Histogram, Profile
from logitlab.model.record import Record
from logitlab.options import checks
from logitlab.report import text
from logitlab.report.explanation import apart_from
from logitlab.report.result_table import ResultTable
from logitlab.table.fields import Field

SCORE = "score"
USUAL_LIMIT, _SHIFT_SHARE = 0.25, 0.4  # Lenders' rule of thumb is to watch at 0.1 and act at 0.25.
_FALSE_ALARMS = 0.01  # the most that chance alone may cause in a whole table
_MOSTLY = 0.5
_NOTABLE = 0.01  # A smaller share of new levels, blanks or far values is not put into words.


class Drift(ResultTable):
    """For the score and each input: its `psi` and `status`, and what `moved`."""

    _words = 3

    @property
    def drifted(self) -> list[str]:
        """The names that are past the limit."""
        return self["name"][self["status"] == "drifted"].tolist()


class _Line(NamedTuple):
    name: str
    status: str
    moved: str
    psi: float
    blank: float
    new: float
    outside: float


def measured(
    record: Record, known: Profile, data: Any, limit: float, offset: Any, memory: Any
) -> Drift:
    if not checks.is_positive(limit):
        raise InputError(f"limit must be a number above zero, not {limit!r}.")
    work = functools.partial(drift.count, record, known, offset)
    batch: Batch | None = large_data.summed(record, data, memory, work)
    if batch is None or not batch.weight:
        raise InputError("There are no rows to compare.")
    rows = drift.effective_rows(record, batch.weight, batch.squared_weight)
    level = _FALSE_ALARMS / (len(known.inputs) + len(known.scores))

    def line(name: str, field: Field, histogram: Histogram, counts: Counts, then: float) -> _Line:
        before, now = drift.shares(histogram, field, counts)
        by_bin = drift.index_by_bin(before, now, min(rows, then))
        # Between two samples of one population, the scaled index is about chi-squared.
        freedom = max(1, int(np.count_nonzero(before + now)) - 1)
        is_real = Test("", (psi := float(by_bin.sum())) / (1 / rows + 1 / then), freedom).p < level
        status = (
            "drifted" if psi >= limit else "shifted" if psi >= _SHIFT_SHARE * limit else "stable"
        )
        status = status if is_real or status == "stable" else "too few rows"
        new = counts.bins[-2] / batch.weight if field.kind == "category" else 0.0
        blank, outside = counts.bins[-1] / batch.weight, counts.outside / batch.weight
        if status == "stable" and outside > _MOSTLY:  # A date has one bin, so its index is 0.
            status = "out of range"
        words = []
        if status in ("drifted", "shifted"):
            words += _largest_move(name, field, histogram, before, now, by_bin)
        if now[-1] - before[-1] >= _NOTABLE or by_bin[-1] >= _SHIFT_SHARE * limit / 2:
            words.append(_change("blank", before[-1], now[-1]))
        if new >= _NOTABLE:
            named = listing(dict.fromkeys(counts.new_levels), 3)
            words.append(f"{new:.0%} new levels" + f" ({named})" * bool(named))
        if outside >= _NOTABLE:
            words.append(f"{outside:.0%} outside {' to '.join(map(field.text_of, field.span))}")
        return _Line(name, status, "; ".join(words), psi, blank, new, outside)

    pairs = zip(known.scores, batch.scores, strict=True)
    scores = [line(SCORE, Field("number"), *pair, known.score_rows) for pair in pairs]
    score = scores[worst := int(np.argmax([one.psi for one in scores]))]
    if len(scores) > 1 and score.moved:
        score = score._replace(moved=f"for {record.classes[worst]!r}, {score.moved}")
    named = zip(record.schema.inputs.names, known.inputs, batch.inputs, strict=False)
    inputs = [
        line(apart_from(name, [SCORE]), drift.field_of(record, at), then, now, known.input_rows)
        for at, (name, then, now) in enumerate(named)
    ]
    lines = [score, *sorted(inputs, key=lambda one: -one.psi)]
    columns = dict(zip(_Line._fields, map(np.array, zip(*lines, strict=True)), strict=True))
    past = [one.name for one in lines if one.status == "drifted"]
    note = (
        f"Past the limit of {limit:g}: {listing(past)}."
        if past
        else f"Nothing is past the limit of {limit:g}."
    )
    if not inputs:
        note += " The training data was too wide for a profile of its columns."
    note += " The training rows are weighted by base_rate." * bool(record.correction)
    heading = f"The stability index of {counted(round(batch.weight), 'row')}, against training"
    shares = {
        name: [f"{one:.1%}" if one else "" for one in columns[name]] for name in _Line._fields[-3:]
    }
    printed = shares | {"psi": [f"{one:.3f}" for one in columns["psi"]]}
    return Drift(columns, heading, text.printable(note), printed=printed)


def _largest_move(
    name: str, field: Field, histogram: Histogram, before: Floats, now: Floats, by_bin: Floats
) -> list[str]:
    """For a number, the edge that most rows have crossed. Blanks and new levels are told apart."""
    worst, edges = int(by_bin.argmax()), histogram.edges
    if field.kind == "category":
        names = [*(repr(field.levels[level]) for level in histogram.levels), "rare levels"]
        return [_change(names[worst], before[worst], now[worst])] if worst < len(names) else []
    if len(edges) < worst < len(before) - 1:
        code = field.levels[worst - len(edges) - 1]
        return [_change(f"the code {code}", before[worst], now[worst])]
    if worst > len(edges) or not edges:
        return []
    then, later = (np.cumsum(one[: len(edges) + 1][::-1])[::-1][1:] for one in (before, now))
    edge = edges[at := int(np.abs(later - then).argmax())]
    what = f"over {field.text_of(edge)}" + " characters" * (field.kind == "text")
    if name == SCORE:
        what = f"probability over {1 / (1 + np.exp(-max(edge, -700))):.3g}"
    return [_change("true" if field.kind == "boolean" else what, then[at], later[at])]


def _change(what: str, before: float, now: float) -> str:
    return f"{what}: {before:.0%} to {now:.0%}"
