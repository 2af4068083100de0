"""What kind of model it is and how its fit ended, in a few lines."""

import numpy as np

from logitlab.errors import counted, listing
from logitlab.model.record import Record
from logitlab.report import text

_PENALISED = {
    True: "standardised terms",
    False: "the terms as given",
    "shared": "columns divided by their one largest magnitude",
}


def of(record: Record, reference: int = 0) -> str:
    lines = [model_line(record, reference), rows_line(record), fit_lines(record)]
    return "\n".join([*lines, *map(text.printable, record.notes)])


def model_line(record: Record, reference: int = 0) -> str:
    classes, kind = [text.printable(label) for label in record.classes], record.link.kind
    target = f"{text.printable(record.target)} = " if record.target else "class "
    if record.sample.grouped:
        model = "Log-odds of a success"
        model += f" in {text.printable(record.target)}" if record.target else ""
    elif (positive := record.link.positive) is not None:
        model = f"Log-odds of {target}{classes[positive]} (against {classes[1 - positive]})"
    elif kind == "ovr":
        model = f"Log-odds of each of {len(classes)} classes against the rest"
    else:
        model = f"Multinomial model of {len(classes)} classes"
        model += f", each against {target}{classes[reference]}" * (record.lam == 0)
    terms = counted(record.coef.shape[1], "term")
    if record.smoothing:
        components = record.components
        pairs = sum(len(components.variables(at)) > 1 for at in range(len(components)))
        terms = counted(
            len(record.schema.inputs.names), "column"
        ) + f" and {counted(pairs, 'pair')}" * bool(pairs)
    terms += f" up to degree {record.terms.degree}" if record.terms.degree > 1 else ""
    return f"{model}, {terms}"


def rows_line(record: Record) -> str:
    sample, positive = record.sample, record.link.positive
    total = float(sample.totals.sum())
    used = total if sample.rows is None else sample.rows
    weight = f" with a total weight of {total:,.8g}" * (used != total)
    if positive is None:
        events = f"the rarest class has {sample.totals.min():,.8g}"
    else:
        events = counted(round(float(sample.totals[positive]), 4), "event")
    dropped = "" if sample.dropped is None else f"; {sample.dropped:,} dropped"
    return f"Rows: {used:,.12g} used{weight}, {events}{dropped}"


def fit_lines(record: Record) -> str:
    steps = counted(len(record.history), "step")
    steps += "" if record.method == "auto" else f" of {record.method}"
    by = separated_by(record, discreet=True)
    ending = {
        "converged": f"converged in {steps}, within {record.gap:.1g} of the minimum",
        "separated": f"separated{by}: there is no finite optimum",
        "stopped": f"stopped after {steps}, about {record.gap:.2g} above the minimum",
    }[record.status]
    threshold = f"Threshold: {record.link.threshold:.4g}\n" * (record.link.threshold != 0.5)
    return f"Penalty: {_penalty(record)}\n{threshold}Status: {ending}"


def separated_by(record: Record, discreet: bool) -> str:
    """Words such as " by 'x'". If `discreet`, rare levels are not named."""
    names = record.terms.discreet(record.separating) if discreet else record.separating
    phrases = [
        repr(term)[:60] + f" (for {listing(record.classes[code] for code in codes)})" * bool(codes)
        for term, codes in zip(names, record.separated_classes, strict=True)
    ]
    named = listing(dict.fromkeys(phrases), 12, quoted=False)
    return text.printable(f" by {named}") if phrases else ""


def _penalty(record: Record) -> str:
    if record.smoothing:
        freedom = record.smoothing.freedom.sum()
        return f"learned from the rows, leaving {freedom:,.1f} effective coefficients"
    if not record.lam:
        return "Firth's" if record.firth else "none"
    ratio, zeros = record.l1_ratio, record.coef.size - np.count_nonzero(record.coef)
    kind = {0.0: "ridge", 1.0: "lasso"}.get(ratio, f"elastic net with l1_ratio {ratio:g}")
    words = f"{kind}, lam {record.lam:g}, on {_PENALISED[record.standardize]}"
    if record.schema.fields and all(field.kind == "text" for field in record.schema.fields):
        words = f"{kind}, lam {record.lam:g}, on TF-IDF"
    if record.groups:
        words = f"group {words}, in {counted(record.groups, 'group')}"
    if record.unpenalised:
        words += f", except {counted(record.unpenalised, 'term')}"
    return f"{words}; {zeros:,} of {record.coef.size:,} coefficients are zero" if ratio else words
