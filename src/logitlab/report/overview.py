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
_LEAST_FULL_BAR = 0.5  # of log-odds, so that a model without effects has no long bars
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


def of(record: Record, most: int = _MOST_LINES, most_classes: int = _MOST_CLASSES) -> list[Element]:
    """The `most` important columns and pairs, and each text's strongest words."""
    components, sizes = record.components, record.importance
    shown = np.argsort(-sizes, kind="stable")[:most].tolist()
    heading, note = ["column", "shape", "importance"], _NOTE
    rows = [[components.name(at), _shape(record, at), f"{sizes[at]:.3f}"] for at in shown]
    if record.smoothing:
        heading, note = [*heading, "df"], f"{note}\ndf is its effective number of coefficients."
        rows = [[*row, f"{_freedom(record, at):.1f}"] for row, at in zip(rows, shown, strict=True)]
    if len(sizes) > len(shown):
        heading[0] = f"column ({len(shown)} of {len(sizes):,})"
    bars = (sizes[shown] / sizes.max(initial=_LEAST_FULL_BAR)).tolist()
    words = [
        _strongest_words(record, block, terms, most_classes)
        for block, terms in record.terms.spans()
        if isinstance(block, Text)
    ]
    is_one_text = len(sizes) == len(words) == 1
    return [*words] if is_one_text else [TextTable(heading, rows, note, 2, bars), *words]


def _place(record: Record, block: Block) -> int:
    return next(at for at, one in enumerate(record.terms.blocks) if one is block)


def _freedom(record: Record, component: int) -> float:
    assert record.smoothing
    return sum(
        record.smoothing.freedom[_place(record, block)] * len(own) / block.width
        for block, own, _ in record.components.blocks([component])
    )


def _shape(record: Record, component: int) -> str:
    if record.importance[component] < _FLAT:
        return "flat"
    block, own, terms = next(record.components.blocks([component]))
    coef = record.coef[:, terms]
    if isinstance(block, Text):
        return f"{block.width:,} words and word pairs"
    if (count := len(record.components.variables(component))) > 1:
        return "pair" if count == 2 else "interaction"
    if block.is_coded:
        (variable,) = record.components.variables(component)
        return counted(record.schema.level_count(variable.input), "level") + _leader(record, terms)
    if not isinstance(block, Smooth):
        if block.is_linear[own].all():
            return "straight" + _direction(coef, np.array([0, coef[0, 0]]))
        return block.kind
    (axis,) = block.factors
    if isinstance(axis, Calendar):
        return "cycle"
    if not isinstance(axis, Knots | Steps):
        return f"{counted(len(axis.members), 'level')} in {counted(axis.width, 'group')}"
    if isinstance(axis, Steps):
        shape = counted(len(axis.points), "step")
    else:
        bends = record.smoothing and record.smoothing.bends[_place(record, block)]
        shape = "curve" if bends else "straight"
    return shape + _direction(coef, coef[0, : len(axis.points)])


def _leader(record: Record, terms: Indices) -> str:
    """The level that adds most to a category's variance, in a model of two classes."""
    if len(record.coef) > 1 or record.mean is None:
        return ""
    coef, shares = record.coef[0, terms], record.mean[terms]
    names = [record.terms.names[at] for at in terms]
    pulls = (
        (coef - coef @ shares) * np.sqrt(shares) * [one not in record.terms.rare for one in names]
    )
    if not pulls[best := int(np.abs(pulls).argmax())]:
        return ""
    column = record.components.name(record.components.of_term[terms[0]])
    way = "higher" if pulls[best] > 0 else "lower"
    return f", {way} for {names[best].removeprefix(f'{column}=')[:30]}"


def _direction(coef: Floats, heights: Floats) -> str:
    rises, slack = np.diff(heights), 1e-6 * np.ptp(heights)
    if len(coef) > 1 or not slack:
        return ""
    return ", rising" if (rises > -slack).all() else ", falling" if (rises < slack).all() else ""


def _strongest_words(record: Record, block: Text, terms: Indices, most: int) -> TextTable:
    coef, classes = record.link.against_the_mean(record.coef[:, terms]), record.classes
    if (positive := record.link.positive) is not None:
        coef = coef * np.where(np.arange(2) == positive, 1, -1)[:, None]

    def words(own: Floats) -> str:
        best = np.argpartition(-own, min(_WORDS, len(own) - 1))[:_WORDS]
        best = best[np.argsort(-own[best], kind="stable")]
        return ", ".join(block.phrases(best[own[best] > 0]))

    rows = [[label, words(own)] for label, own in zip(classes[:most], coef, strict=False)]
    more = f"{len(classes) - len(rows):,} more classes are not shown." * (len(classes) > len(rows))
    return TextTable(
        ["class", f"strongest words of {block.titles(record.schema)[0]}"], rows, more, 2
    )
