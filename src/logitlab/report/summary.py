"""A model's description, and its table of coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from logitlab.arrays import Floats
from logitlab.errors import counted
from logitlab.model.record import Record
from logitlab.report import text
from logitlab.report.document import Block, Document, Table

INTERCEPT = "intercept"
_PENALISED = {
    True: "standardised terms",
    False: "the terms as given",
    "shared": "columns divided by their one largest magnitude",
}


def description(record: Record) -> str:
    """What kind of model it is and how its fit ended, in a few lines."""
    return "\n".join([model_line(record), fit_lines(record), *map(text.printable, record.notes)])


def model_line(record: Record) -> str:
    classes, kind = [text.printable(label) for label in record.classes], record.link.kind
    target = f"{text.printable(record.target)} = " if record.target else "class "
    if (positive := record.link.positive) is not None:
        model = f"Log-odds of {target}{classes[positive]} (against {classes[1 - positive]})"
    elif kind == "ovr":
        model = f"Log-odds of each of {len(classes)} classes against the rest"
    else:
        model = f"Multinomial model of {len(classes)} classes"
        model += f", each against {target}{classes[0]}" * (record.lam == 0)
    terms = counted(record.coef.shape[1], "term")
    terms += "" if record.factors is None else f" up to degree {record.factors.shape[1]}"
    return f"{model}, {terms}"


def _penalty(record: Record) -> str:
    ratio, zeros = record.l1_ratio, record.coef.size - np.count_nonzero(record.coef)
    kind = {0.0: "ridge", 1.0: "lasso"}.get(ratio, f"elastic net with l1_ratio {ratio:g}")
    return (
        f"{'group ' * bool(record.groups)}{kind}, lam {record.lam:.4g}, "
        f"on {_PENALISED[record.standardize]}"
        + f", in {counted(record.groups, 'group')}" * bool(record.groups)
        + f", except {counted(record.unpenalised, 'term')}" * bool(record.unpenalised)
        + f"; {zeros:,} of {record.coef.size:,} coefficients are zero" * bool(ratio)
    )


def fit_lines(record: Record) -> str:
    steps = counted(len(record.history), "step") + f" of {record.method}" * (
        record.method != "auto"
    )
    ending = {
        "converged": f"converged in {steps}, within {record.gap:.1g} of the minimum",
        "separated": "separated: there is no finite optimum",
        "stopped": f"stopped after {steps}, about {record.gap:.2g} above the minimum",
    }[record.status]
    lines = [
        f"Penalty: {_penalty(record) if record.lam else 'none'}",
        f"Status: {ending}",
    ]
    if record.link.threshold != 0.5:
        lines.insert(1, f"Threshold: {record.link.threshold:.4g}")
    return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class Summary(Document):
    """Coefficients in the user's units. The intercept comes first."""

    description: str
    terms: list[str]
    coef: Floats  # (terms,) for two classes, else (classes, terms)
    classes: list[Any]

    @classmethod
    def of(cls, record: Record, terms: list[str], coef: Floats) -> "Summary":
        if record.has_intercept:
            coef, terms = np.column_stack([record.intercept, coef]), [INTERCEPT, *terms]
        return cls(description(record), terms, coef[0] if len(coef) == 1 else coef, record.classes)

    def to_dict(self) -> dict[str, list[Any]]:
        """Columns with one entry for each coefficient."""
        if self.coef.ndim == 1:
            return {"term": self.terms, "coef": self.coef.tolist()}
        return {
            "class": [label for label in self.classes for _ in self.terms],
            "term": self.terms * len(self.classes),
            "coef": self.coef.ravel().tolist(),
        }

    def to_frame(self) -> Any:
        """A pandas DataFrame."""
        import pandas

        return pandas.DataFrame(self.to_dict())

    def blocks(self) -> list[Block]:
        used = np.flatnonzero(np.atleast_2d(self.coef).any(axis=0)).tolist()
        if (zeros := len(self.terms) - len(used)) <= 20:
            return [self.description, self.table(range(len(self.terms)))]
        note = f"{zeros:,} terms whose coefficients are zero are not shown."
        return [self.description, self.table(used)._replace(note=note)]

    def table(self, positions: Sequence[int]) -> Table:
        heading = ["term", *(["coef"] if self.coef.ndim == 1 else self.classes)]
        values = np.atleast_2d(self.coef).T
        rows = [[self.terms[at], *(f"{value:.6g}" for value in values[at])] for at in positions]
        return Table(heading, rows)
