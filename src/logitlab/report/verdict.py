"""In plain words: how good a model is, and what to beware of."""

import math

import numpy as np

from logitlab.errors import counted
from logitlab.model.record import Record
from logitlab.report import description, text
from logitlab.report.document import Element, TextTable
from logitlab.report.metrics import Metrics

_ROWS = {
    "train": "the {} rows that it was fitted to",
    "validation": "{} held-out rows",
    "test": "{} held-out test rows",
    "given": "the {} rows given to this report",
}


def were_fitted(metrics: Metrics, parts: dict[str, Metrics]) -> bool:
    """Whether these are the scores of the fit's own rows: one part of them, or all."""
    same = (
        metrics.rows == part.rows and math.isclose(metrics.log_loss, part.log_loss, rel_tol=1e-9)
        for part in parts.values()
    )
    training = parts["train"].counts
    others = [part.counts for name, part in parts.items() if name != "train"]
    wholes = [training + counts for counts in (*others, sum(others))] if others else []
    return any(same) or any(np.array_equal(metrics.counts, counts) for counts in wholes)


def of(part: str, parts: dict[str, Metrics], record: Record) -> list[Element]:
    """The scores of one part, beside those of always guessing the commonest training class."""
    metrics, shares = parts[part], parts["train"].counts / parts["train"].rows
    commonest, actual = int(shares.argmax()), metrics.counts / metrics.rows
    guessing, name = float(actual[commonest]), text.printable(record.classes[commonest])
    guessing_loss = -float(actual @ np.log(shares))
    rows = _ROWS[part].format(text.amount(metrics.rows))
    elements: list[Element] = [
        f"The model is right on {metrics.accuracy:.1%} of {rows}. "
        f"Always guessing the commonest class, {name}, is right on {guessing:.1%}."
    ]
    noise = 2 * math.sqrt(guessing * (1 - guessing) / metrics.rows)
    if metrics.accuracy <= guessing + noise:
        informative = metrics.log_loss < guessing_loss - 2 / metrics.rows and metrics.auc > 0.55
        rest = "Nor are its probabilities clearly better than the classes' shares."
        if informative:
            rest = "Its probabilities do carry information: use them to rank rows, or set a "
            rest += "threshold."
        elements.append(f"Its predictions are not clearly more accurate than that guess. {rest}")
    if part == "validation" and len(record.trials) > 1:
        elements.append(
            "Those rows also chose among the candidates, so this is a little optimistic."
        )
    present = np.count_nonzero(actual)
    by_chance, losses = bool(guessing) / present, (metrics.log_loss, guessing_loss)
    table = [
        ["accuracy", f"{metrics.accuracy:.1%}", f"{guessing:.1%}"],
        ["balanced accuracy", f"{metrics.balanced_accuracy:.1%}", f"{by_chance:.1%}"],
        ["AUC", text.fraction(metrics.auc), text.fraction(0.5 if present > 1 else math.nan)],
        ["log loss (lower is better)", *map(text.fraction, losses)],
    ]
    names = "accuracy", "balanced_accuracy", "auc", "log_loss"
    for row, name in zip(table, names, strict=True):
        low, high = metrics.intervals.get(name, (math.nan, math.nan))
        form = "{:.1%} to {:.1%}" if "accuracy" in name else "{:.3f} to {:.3f}"
        row.insert(2, "" if math.isnan(low) else form.format(low, high))
    return [*elements, TextTable(["", "model", "95% interval", "guessing"], table)]


def warnings(record: Record, parts: dict[str, Metrics], moved: list[str]) -> list[str]:
    """`moved` says that the last part has another event rate, which explains a fall in accuracy."""
    found = [ending(record, discreet=True)] if record.status != "converged" else []
    training, last = parts["train"], list(parts.values())[-1]
    if last is training:
        found.append(
            "No rows were held out, so these scores flatter the model. For honest ones, fit with "
            "cv, split or test, or give the report new rows."
        )
    elif training.accuracy - last.accuracy > 0.05 + 1 / math.sqrt(last.rows) and not moved:
        found.append(
            f"The model is right on {training.accuracy:.1%} of its training rows but on only "
            f"{last.accuracy:.1%} of the others. It overfits, or those rows differ. Try a larger "
            "lam or a lower degree."
        )
    noted = [note.text for note in record.notes if note.topic == "caution"]
    cautions = dict.fromkeys(noted + moved)
    return found + [text.printable(note[0].upper() + note[1:]) for note in cautions]


def ending(record: Record, discreet: bool = False) -> str:
    """Why a fit that did not converge needs attention. If `discreet`, rare levels are not named."""
    if record.status == "separated":
        by = description.separated_by(record, discreet)
        firth = ", or firth=True" * (record.link.kind == "binary" and not record.lam)
        return (
            f"The classes are separated{by}, wholly or in part, so the likelihood has no maximum "
            "and some coefficients are infinite. The model still predicts. For finite ones, use a "
            f"penalty (lam > 0){firth}."
        )
    if record.method == "auto":
        return f"The fit stopped without reaching the minimum, about {record.gap:.2g} above it."
    rose = record.method == "gd" and bool((np.diff(record.history) > 1e-12).any())
    advice = " It rose on the way, so lower the rate." if rose else ""
    return (
        f"{record.method} stopped after {counted(len(record.history), 'step')}, with the objective "
        f"{record.gap:.2g} above its minimum, summed over the rows.{advice}"
    )
