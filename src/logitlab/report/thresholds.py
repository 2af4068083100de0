"""The trade-off that a binary model's threshold makes, in words and as a short table."""

import numpy as np

from logitlab.report import text
from logitlab.report.document import TextTable
from logitlab.report.metrics import Metrics

# The table has the thresholds that come nearest to finding these shares of the events.
_RECALLS = 0.1, 0.25, 0.5, 0.65, 0.8, 0.9, 0.95, 0.99


def in_words(metrics: Metrics, threshold: float) -> str:
    positive = metrics.positive_index
    assert positive is not None
    label, selected = (
        text.printable(metrics.classes[positive]),
        metrics.confusion[:, positive].sum(),
    )
    found = f"At its threshold of {threshold:.4g}, the model never predicts {label}."
    if selected:
        found = (
            f"At its threshold of {threshold:.4g}, the model predicts {label} for "
            f"{selected / metrics.rows:.1%} of the rows, and is right on {metrics.precision:.1%} "
            "of those."
        )
    return f"{found} To move the threshold, fit with threshold or costs."


def short_table(metrics: Metrics, threshold: float) -> TextTable:
    table, positive = metrics.thresholds, metrics.positive_index
    names = "threshold", "selected", "recall", "precision", "specificity"
    # Of thresholds that find the same events, the highest has the fewest false alarms.
    lines = np.column_stack([table[name] for name in names])[::-1]
    lines = lines[lines[:, 1] > 0]
    nearest = [int(np.abs(lines[:, 2] - one).argmin()) for one in _RECALLS] if len(lines) else []
    by_threshold = {lines[at, 0]: lines[at, 1:] for at in nearest}
    selected = metrics.confusion[:, positive].sum() / metrics.rows
    by_threshold[threshold] = np.array(
        [selected, metrics.recall, metrics.precision, metrics.specificity]
    )
    rows = [
        [
            f"{one:.4g}" + (" (in use)" if one == threshold else ""),
            *("" if np.isnan(share) else f"{share:.1%}" for share in by_threshold[one]),
        ]
        for one in sorted(by_threshold, reverse=True)
    ]
    note = (
        "Selected is the share of all rows that reach the threshold, recall the share of the "
        "events that do, and precision the share of events among those selected."
    )
    return TextTable(names, rows, note)
