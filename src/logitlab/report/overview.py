"""A summary with one line for each column, for models whose coefficients are too many to read."""

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.errors import counted
from logitlab.model.record import Record
from logitlab.report.document import Element, TextTable
from logitlab.terms.axes import Calendar, Knots, Steps
from logitlab.terms.block import Block
from logitlab.terms.smooth import Smooth
from logitlab.terms.text import Text

_MOST_LINES = 60
_MOST_CLASSES, _WORDS = 50, 8
_FLAT = 0.01  # of log-odds: an effect that varies less changes no probability by a third of a point
_NOTE = "Importance is the standard deviation of that part of the log-odds, over the rows."


def listed_terms(record: Record) -> Indices | None:
    """The terms that a summary lists one by one. None stands for all, with no overview."""
    spans = list(record.terms.spans())
    if not any(isinstance(block, Smooth | Text) for block, _ in spans):
        return None
    if record.smoothing and record.terms.by_input:
        return np.zeros(0, np.intp)
    own = (span for block, span in spans if not isinstance(block, Smooth | Text))
    return np.sort(np.concatenate([np.zeros(0, np.intp), *own]))


def of(record: Record) -> list[Element]:
    components, sizes, smoothing = record.components, record.importance, record.smoothing
    numbers = {id(block): at for at, block in enumerate(record.terms.blocks)}
    shown, rows = np.argsort(-sizes, kind="stable")[:_MOST_LINES].tolist(), []
    for component in shown:
        blocks = list(components.blocks([component]))
        block, _, terms = blocks[0]
        bends = bool(smoothing and smoothing.bends[numbers[id(block)]])
        shape = (
            "flat"
            if sizes[component] < _FLAT
            else _shape(record, block, record.coef[:, terms], bends)
        )
        row = [components.name(component), shape, f"{sizes[component]:.3f}"]
        if smoothing:
            shares = (
                smoothing.freedom[numbers[id(one)]] * len(at) / one.width for one, at, _ in blocks
            )
            row.append(f"{sum(shares):.1f}")
        rows.append(row)
    more = f" {len(sizes) - len(shown):,} weaker ones are not shown." * (len(sizes) > len(shown))
    freedom = " df is its effective number of coefficients." * bool(smoothing)
    table = TextTable(
        ["column", "shape", "importance", *["df"] * bool(smoothing)],
        rows,
        _NOTE + freedom + more,
        2,
    )
    texts = (pair for pair in record.terms.spans() if isinstance(pair[0], Text))
    return [table, *(_strongest_words(record, *pair) for pair in texts)]  # type: ignore[arg-type]


def _shape(record: Record, block: Block, coef: Floats, bends: bool) -> str:
    if isinstance(block, Text):
        return f"{block.width:,} words and word pairs"
    if not isinstance(block, Smooth):
        if block.is_coded:
            return counted(block.width, "level")
        return (
            "straight" + _direction(coef, np.array([0, coef[0, 0]]))
            if block.is_linear.all()
            else "formula"
        )
    axis, *others = block.factors
    if others or isinstance(axis, Calendar):
        return "pair" if others else "cycle"
    if not isinstance(axis, Knots | Steps):
        return f"{counted(len(axis.members), 'level')} in {counted(axis.width, 'group')}"
    shape = (
        counted(len(axis.points), "step")
        if isinstance(axis, Steps)
        else "curve"
        if bends
        else "straight"
    )
    return shape + _direction(coef, coef[0, : len(axis.points)])


def _direction(coef: Floats, heights: Floats) -> str:
    rises, slack = np.diff(heights), 1e-6 * np.ptp(heights)
    if len(coef) > 1 or not slack:
        return ""
    return ", rising" if (rises > -slack).all() else ", falling" if (rises < slack).all() else ""


def _strongest_words(record: Record, block: Text, terms: Indices) -> TextTable:
    coef, classes = record.link.against_the_mean(record.coef[:, terms]), record.classes
    if (positive := record.link.positive) is not None:
        coef = coef * np.where(np.arange(2) == positive, 1, -1)[:, None]

    def words(own: Floats) -> str:
        best = np.argpartition(-own, min(_WORDS, len(own) - 1))[:_WORDS]
        best = best[np.argsort(-own[best], kind="stable")]
        return ", ".join(block.phrases(best[own[best] > 0]))

    rows = [[label, words(own)] for label, own in zip(classes[:_MOST_CLASSES], coef, strict=False)]
    more = f"{len(classes) - len(rows):,} more classes are not shown." * (len(classes) > len(rows))
    return TextTable(
        ["class", f"strongest words of {block.titles(record.schema)[0]}"], rows, more, 2
    )
