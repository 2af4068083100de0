"""`Summary`: a table of coefficients or effects, with their errors where those are valid."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from logitlab import files
from logitlab.arrays import Array, Floats
from logitlab.errors import InputError, listing
from logitlab.inference.estimates import Estimates
from logitlab.inference.fit_statistics import FitStatistics
from logitlab.inference.standard_errors import StandardErrors
from logitlab.model.evidence import FTest, Test
from logitlab.model.record import Record
from logitlab.report import exports, text
from logitlab.report.document import Document, Element, TextTable
from logitlab.report.result_table import ResultTable
from logitlab.table.fields import RARE_ROWS

_MARKS = {
    "one outcome": (
        "the level was seen with only one class, so the penalty alone sets its odds ratio"
    ),
    "separated": (
        "the likelihood keeps rising as it grows, or does not depend on it once others have"
    ),
    "aliased": (
        "it cannot be told apart from other terms, so its share of their effect is arbitrary"
    ),
    "constant": "it does not vary, and is left at 0",
}


@dataclass(frozen=True, repr=False)
class Summary(Document, FitStatistics):
    """In the user's units, with the intercept first. What cannot be known is NaN.

    Arrays have the shape (terms,) for two classes, else (classes, terms).
    """

    description: str
    terms: list[str]
    classes: list[Any]
    coef: Floats
    se: Floats
    p: Floats
    lower: Floats
    upper: Floats
    marks: dict[str, str]  # by term
    remarks: list[str]
    level: float = 0.95
    tests: Sequence[Test | FTest] = ()
    _test_kind: str = ""
    _reference: int | None = None  # the class that has no table
    _class_marks: Array | None = None  # of shape (outputs, terms); None for marginal effects
    _bases: dict[str, str | None] = field(default_factory=dict)  # as `Terms.level_bases` gives them
    _rare: dict[str, str] = field(default_factory=dict)  # as `Terms.rare`: these are not printed
    _overview: Sequence[Element] = ()  # one line for each column
    _listed: Sequence[int] = ()  # the terms that are printed after an overview
    _ratio: str = ""  # what exp(coef) is a ratio of: "odds", "risk", or nothing
    _is_basis: Any = False  # by term: whether it has no such ratio
    _changes: Floats | None = None  # of `coef`, along the directions of `_sandwich`
    _sandwich: Floats | None = None
    _freedom: float = math.inf
    crude: ResultTable | None = None  # the table of a paper, if `crude` was asked for

    @classmethod
    def of(
        cls,
        record: Record,
        heading: str,
        terms: list[str],
        found: Estimates,
        remarks: list[str],
        marks: Array | None,
        errors: StandardErrors,
        changes: Floats | None = None,
    ) -> Summary:
        """`marks` has the shape of the estimates. Marginal effects have none."""
        coef, se, p, lower, upper = (one[0] if len(one) == 1 else one for one in found)
        places: Any = [] if marks is None else np.argwhere(marks)
        marked = {terms[at]: np.asarray(marks)[code, at] for code, at in places}
        bases = {} if marks is None or np.isfinite(se).any() else record.terms.level_bases()
        hidden: Any = {"_class_marks": marks, "_bases": bases, "_rare": record.terms.rare}
        if marks is not None:
            is_basis = np.append(
                np.zeros(len(terms) - len(record.terms), bool), record.terms.is_basis
            )
            hidden |= {"_ratio": "odds", "_is_basis": is_basis}
        if changes is not None and errors.evidence and not errors.obstacle:
            hidden |= {"_changes": changes[: errors.evidence.rank], "_sandwich": errors.sandwich}
        numbers, hidden["_freedom"] = (coef, se, p, lower, upper), errors.freedom
        return cls(
            heading, terms, record.classes, *numbers, marked, remarks, errors.level, **hidden
        )

    @property
    def _of_odds(self) -> bool:
        return self._class_marks is not None

    @property
    def z(self) -> Floats:
        return self.coef / self.se

    @property
    def odds_ratio(self) -> Floats:
        """exp(coef). With a penalty every level has a term, so a level's is against its base."""
        log_odds, place = self.coef.copy(), {term: at for at, term in enumerate(self.terms)}
        for term, base in self._bases.items():
            log_odds[..., place[term]] -= np.nan if base is None else self.coef[..., place[base]]
        return self._as_ratios(log_odds)

    @property
    def vcov(self) -> Floats:
        """The covariance of `coef`, which with many classes is flattened a class at a time."""
        if self._changes is None:
            raise InputError(f"There is no covariance. {' '.join(self.remarks)}")
        known = self._changes.reshape(len(self._changes), -1)
        found = known.T @ (known if self._sandwich is None else self._sandwich @ known)
        # The reference class's coefficients are exactly 0, and not unknown.
        is_unknown = np.isnan(self.se).ravel() & (known.any(axis=0) | (self.coef != 0).ravel())
        return np.where(is_unknown | is_unknown[:, None], np.nan, found)

    def _as_ratios(self, logarithms: Floats) -> Floats:
        return np.where(self._is_basis, np.nan, _exp(logarithms))

    def _marks_of(self, code: int | None) -> list[str]:
        """Each term's mark in one class or, for None, in any."""
        if code is None or self._class_marks is None:
            return [self.marks.get(term, "") for term in self.terms]
        return list(self._class_marks[code])

    @property
    def _has_errors(self) -> bool:
        return bool(np.isfinite(self.se).any() or np.isfinite(self.p).any())

    def to_dict(self) -> dict[str, list[Any]]:
        """Columns with one entry for each coefficient."""
        if self.crude:
            return self.crude.to_dict()
        numbers = {"coef" if self._ratio else "effect": self.coef}
        if self._has_errors:
            numbers |= {name: getattr(self, name) for name in ("se", "z", "p", "lower", "upper")}
        if self._ratio == "risk" or (self._ratio and self._has_errors):
            ratios = {"ratio": self.coef, "lower": self.lower, "upper": self.upper}
            numbers |= {
                f"{self._ratio}_{name}": self._as_ratios(one) for name, one in ratios.items()
            }
        count = len(np.atleast_2d(self.coef))
        found: dict[str, list[Any]] = {"term": self.terms * count}
        if count > 1:
            found = {"class": [label for label in self.classes for _ in self.terms]} | found
        found |= {name: values.ravel().tolist() for name, values in numbers.items()}
        if self.marks:
            found["note"] = [mark for code in range(count) for mark in self._marks_of(code)]
        return found

    def to_frame(self) -> Any:
        """A pandas DataFrame."""
        import pandas

        return pandas.DataFrame(self.to_dict())

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str:
        """The columns of `to_dict`, in full precision. Given a `path`, it writes them too."""
        return files.written(exports.as_csv(self.to_dict()), path)

    def to_markdown(self, path: str | os.PathLike[str] | None = None) -> str:
        return files.written(exports.as_markdown(self._elements()), path)

    def to_latex(self, path: str | os.PathLike[str] | None = None) -> str:
        return files.written(exports.as_latex(self._elements()), path)

    def _elements(self) -> list[Element]:
        if self._overview:
            return [
                self.description,
                *self._overview,
                *(self._body(self._listed) if self._listed else ()),
            ]
        used = np.flatnonzero(np.atleast_2d(self.coef).any(axis=0)).tolist()
        if (zeros := len(self.terms) - len(used)) <= 20:
            return [self.description, *self._body(range(len(self.terms)))]
        note = f"{zeros:,} terms whose coefficients are zero are not shown."
        return [self.description, *self._body(used, note)]

    def _body(self, positions: Sequence[int], note: str = "") -> list[Element]:
        """The tables, for these of the terms, and what is said under them."""
        names = [self.terms[at] for at in positions]
        marks = {self.marks.get(name) for name in names if name not in self._rare}
        lines = [note, *(f"{mark}: {words}." for mark, words in _MARKS.items() if mark in marks)]
        if rare := Counter(self._rare[name] for name in names if name in self._rare):
            pooled = listing((f"{n:,} of {name!r}" for name, n in rare.items()), quoted=False)
            lines.insert(0, f"Levels with under {RARE_ROWS} rows are not named: {pooled}.")
        shown = [at for at in positions if self.terms[at] not in self._rare]
        if np.broadcast_to(self._is_basis, len(self.terms))[shown].any() and not self.crude:
            lines.append(
                "A spline's terms have no odds ratios. contrast compares two of its values."
            )
        elements: list[Element] = [
            *(self.crude._elements(len(self.crude)) if self.crude else self._tables(shown)),
            "\n".join(filter(None, lines + self.remarks)),
        ]
        if self.tests:
            heading = [
                f"{self._test_kind} test",
                "chi-squared" if self._freedom == math.inf else "F",
                "df",
                "p",
            ]
            elements.append(TextTable(heading, list(map(_test_row, self.tests))))
        return [element for element in (*elements, self._lines()) if element]

    def _tables(self, shown: list[int]) -> Iterator[TextTable]:
        """With standard errors, one table for each class. Without, one with a column for each."""

        def table(corner: str, columns: dict[Any, list[str]], code: int | None = None) -> TextTable:
            marks = self._marks_of(code)
            if any(marks[at] for at in shown):
                columns[""] = [marks[at] for at in shown]
            terms = [self.terms[at] for at in shown]
            return TextTable([corner, *columns], list(zip(terms, *columns.values(), strict=True)))

        def cells(values: Floats, digits: int, unknown: str = "") -> list[str]:
            return [_number(value, digits) or unknown for value in values[shown].tolist()]

        name, coef = "coef" if self._ratio else "effect", np.atleast_2d(self.coef)
        if not self._has_errors:
            names = [name] if len(coef) == 1 else self.classes
            rows = (cells(row, 6, "unknown") for row in coef)
            columns = dict(zip(names, rows, strict=True))
            if len(coef) == 1 and self._ratio:
                columns[f"{self._ratio} ratio"] = cells(self.odds_ratio, 4)
                pairs = [(self.terms[at], self._bases.get(self.terms[at]) or "") for at in shown]
                if any(base for _, base in pairs):
                    columns["against"] = ["(reference)" if a == b else b for a, b in pairs]
            yield table("term", columns)
            return
        first, last = (f"{50 + way * 50 * self.level:.4g}%" for way in (-1, 1))
        arrays = np.atleast_2d(self.coef, self.se, self.z, self.p, self.lower, self.upper)
        for code, (row, se, z, p, lower, upper) in enumerate(zip(*arrays, strict=True)):
            columns = {name: cells(row, 6, "unknown"), "se": cells(se, 4)}
            columns["z" if self._freedom == math.inf else "t"] = [
                "" if math.isnan(z[at]) else f"{z[at]:.2f}" for at in shown
            ]
            columns["p"] = [text.p_value(p[at]) for at in shown]
            columns |= {first: cells(lower, 4), last: cells(upper, 4)}
            if self._ratio:
                logarithms = np.where(self._is_basis, np.nan, [row, lower, upper])
                odds = [text.odds(*logarithms[:, at]) for at in shown]
                columns[f"{self._ratio} ratio"] = [ratio for ratio, _, _ in odds]
                columns["its interval"] = [low and f"{low} to {high}" for _, low, high in odds]
            if len(coef) == 1 or code != self._reference:
                corner = "term" if len(coef) == 1 else f"class {self.classes[code]}"
                yield table(corner, columns, code)


def _test_row(test: Test | FTest) -> list[object]:
    if not test.freedom:
        return [test.name, "", 0, "aliased"]
    return [test.name, _number(test.statistic, 6), test.freedom, text.p_value(test.p)]


def _exp(values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(values)


def _number(value: float, digits: int) -> str:
    return "" if math.isnan(value) else f"{value + 0.0:.{digits}g}"
