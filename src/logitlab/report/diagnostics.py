"""`Diagnostics`: tables of the rows, of the columns and of tests of the fit."""

import math
from dataclasses import dataclass

import numpy as np

from logitlab import files
from logitlab.errors import InputError
from logitlab.inference import collinearity, residuals
from logitlab.inference.residuals import Cases
from logitlab.inference.results import working
from logitlab.inference.standard_errors import StandardErrors
from logitlab.model.evidence import Evidence
from logitlab.model.record import Record
from logitlab.report import exports
from logitlab.report.document import Document, Element
from logitlab.report.result_table import Path, ResultTable

_PRINTED_ROWS = 5
_NO_DISPERSION = "Dispersion, and its tests, need 5 outcomes for each distinct row on average."
_NO_TESTS = "These tests need counts of outcomes, which sampling weights do not give."


@dataclass(frozen=True, repr=False)
class Diagnostics(Document):
    rows: ResultTable
    columns: ResultTable
    tests: ResultTable

    def to_markdown(self, path: Path = None) -> str:
        """The three tables as they are printed."""
        return files.written(exports.as_markdown(self._elements()), path)

    def to_latex(self, path: Path = None) -> str:
        return files.written(exports.as_latex(self._elements()), path)

    def _elements(self) -> list[Element]:
        worst = np.argsort(-np.nan_to_num(self.rows["cook"]))[:_PRINTED_ROWS]
        columns = {name: self.rows[name][worst] for name in self.rows.columns}
        first = ResultTable(columns, "The rows with the most influence, counted from 0")
        return [*first._elements(), *self.columns._elements(), *self.tests._elements()]


def of(errors: StandardErrors) -> Diagnostics:
    record, evidence = errors.inference.record, errors.evidence
    if errors.obstacle or record.smoothing or evidence is None:
        reason = "Diagnostics are for a fit without a penalty, so fit with lam=0 and no curves."
        raise InputError(reason if record.lam or record.smoothing else errors.obstacle)
    analysis, positive = errors.inference.analysis_for("A diagnosis"), record.link.positive
    analysis.require_unchanged()
    with working():
        cases = Cases.of(record, analysis.problem.features.examples.sample)
        leverage, cook = residuals.influence(cases, evidence, positive)
        pearson, deviance = residuals.residuals(cases, positive)
        inflation = collinearity.inflation(record, evidence)
        are_counts = errors.weight_kind == "count"
        tests = _tests(record, evidence, cases) if are_counts else []
    unit = 1.0 if are_counts else float(cases.sizes.mean())  # Sampling weights have no scale.
    seen = (cases.counts * cases.probabilities).sum(axis=0) / cases.sizes
    rows = {
        "row": cases.positions,
        "probability": seen if positive is None else cases.probabilities[positive],
    }
    rows |= {"leverage": leverage, "cook": cook / unit}
    rows |= {"pearson": pearson / unit**0.5, "deviance": deviance / unit**0.5}
    columns = {"name": np.array(record.components.names, object), "vif": inflation.factors}
    columns |= {"freedom": inflation.freedom, "per_coefficient": inflation.per_coefficient}
    found = {
        name: [test[place] for test in tests]
        for place, name in enumerate(("name", "statistic", "freedom", "p"))
    }
    note = "" if "dispersion" in found["name"] else _NO_DISPERSION if are_counts else _NO_TESTS
    return Diagnostics(
        ResultTable(rows, "Each row's influence and residuals"),
        ResultTable(columns, "Generalised variance inflation"),
        ResultTable(found, "Goodness of fit, where a small p speaks against the model", note),
    )


def _tests(
    record: Record, evidence: Evidence, cases: Cases
) -> list[tuple[str, float, float, float]]:
    positive = record.link.positive
    of_repeats = residuals.of_repeats(cases, evidence.parameters, record.sample.grouped)
    # The sum of squares has its known mean only at the maximum of the plain likelihood.
    z = (
        math.nan
        if positive is None or record.firth
        else residuals.sum_of_squares(cases, evidence, positive)
    )
    by_decile = residuals.hosmer_lemeshow(cases, positive)
    found = [(*one, one.p) for one in filter(None, [by_decile, *of_repeats])]
    own: list[tuple[str, float, float, float]] = list(found)
    if not math.isnan(z):
        own.insert(bool(by_decile), ("sum of squares (z)", z, math.nan, math.erfc(abs(z) / 2**0.5)))
    for pearson in of_repeats[:1]:
        own.append(("dispersion", pearson.statistic / pearson.freedom, pearson.freedom, pearson.p))
    return own
