"""A table of coefficients or effects, with whatever can truly be said of their uncertainty."""

import math
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from logitlab import files
from logitlab.arrays import Array, Floats
from logitlab.errors import listing
from logitlab.inference.fit_statistics import Likelihood
from logitlab.model.evidence import Test
from logitlab.model.record import Record
from logitlab.report import description, exports, text
from logitlab.report.document import Block, Document, Table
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
class Summary(Document):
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
    tests: Sequence[Test] = ()
    log_likelihood: float = math.nan
    deviance: float = math.nan
    null_deviance: float = math.nan
    residual_freedom: float = math.nan
    aic: float = math.nan
    bic: float = math.nan
    r2: float = math.nan  # McFadden's
    _test_kind: str = ""
    _reference: int | None = None  # the class that has no lines
    _of_odds: bool = True
    _class_marks: Array | None = None  # (outputs, terms)
    _bases: dict[str, str | None] = field(default_factory=dict)  # see `level_bases`
    _rare: dict[str, str] = field(
        default_factory=dict
    )  # terms that are not printed, and their columns

    @property
    def z(self) -> Floats:
        return self.coef / self.se

    @property
    def odds_ratio(self) -> Floats:
        """A level's is against its reference level or, where all have a term, a named one."""
        log_odds, place = self.coef.copy(), {term: at for at, term in enumerate(self.terms)}
        for term, base in self._bases.items():
            log_odds[..., place[term]] -= np.nan if base is None else self.coef[..., place[base]]
        return _exp(log_odds)

    def _marks_of(self, code: int | None) -> list[str]:
        """Each term's, in one class or in any."""
        if code is None or self._class_marks is None:
            return [self.marks.get(term, "") for term in self.terms]
        return list(self._class_marks[code])

    @property
    def _has_errors(self) -> bool:
        return bool(np.isfinite(self.se).any())

    def _columns(self) -> dict[str, Floats]:
        columns = {"coef" if self._of_odds else "effect": self.coef}
        if self._has_errors:
            columns |= {
                "se": self.se,
                "z": self.z,
                "p": self.p,
                "lower": self.lower,
                "upper": self.upper,
            }
        if self._has_errors and self._of_odds:
            ratios = {"odds_ratio": self.coef, "odds_lower": self.lower, "odds_upper": self.upper}
            columns |= {name: _exp(values) for name, values in ratios.items()}
        return columns

    def to_dict(self) -> dict[str, list[Any]]:
        """Columns with one entry for each coefficient."""
        count = 1 if self.coef.ndim == 1 else len(self.classes)
        found: dict[str, list[Any]] = (
            {"class": [label for label in self.classes for _ in self.terms]} if count > 1 else {}
        )
        found |= {"term": self.terms * count}
        found |= {name: values.ravel().tolist() for name, values in self._columns().items()}
        if self.marks:
            found["note"] = [mark for code in range(count) for mark in self._marks_of(code)]
        return found

    def to_frame(self) -> Any:
        """A pandas DataFrame."""
        import pandas

        return pandas.DataFrame(self.to_dict())

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str:
        """The columns of `to_dict`, in full precision. Given a `path`, it writes them too."""
        return _written(exports.as_csv(self.to_dict()), path)

    def to_markdown(self, path: str | os.PathLike[str] | None = None) -> str:
        return _written(exports.as_markdown(self._blocks()), path)

    def to_latex(self, path: str | os.PathLike[str] | None = None) -> str:
        return _written(exports.as_latex(self._blocks()), path)

    def _blocks(self) -> list[Block]:
        used = np.flatnonzero(np.atleast_2d(self.coef).any(axis=0)).tolist()
        if (zeros := len(self.terms) - len(used)) <= 20:
            return [self.description, *self._body(range(len(self.terms)))]
        note = f"{zeros:,} terms whose coefficients are zero are not shown."
        return [self.description, *self._body(used, note)]

    def _body(self, positions: Sequence[int], note: str = "") -> list[Block]:
        """The tables, for these of the terms, and what is said under them."""
        rare = Counter(
            self._rare[self.terms[at]] for at in positions if self.terms[at] in self._rare
        )
        positions = [at for at in positions if self.terms[at] not in self._rare]
        pooled = listing((f"{count:,} of {name!r}" for name, count in rare.items()), quoted=False)
        pooled = f"Levels with under {RARE_ROWS} rows are not named: {pooled}." * bool(rare)
        kinds = {self.marks.get(self.terms[at]) for at in positions}
        notes = [f"{kind}: {words}." for kind, words in _MARKS.items() if kind in kinds]
        blocks: list[Block] = [
            *self._tables(positions),
            "\n".join(filter(None, [pooled, note, *notes, *self.remarks])),
        ]
        if self.tests:
            rows = [
                [
                    name,
                    _number(statistic, 6) if freedom else "",
                    freedom,
                    _chance(test.p) if freedom else "aliased",
                ]
                for test in self.tests
                for name, statistic, freedom in [test]
            ]
            blocks.append(Table([f"{self._test_kind} test", "chi-squared", "df", "p"], rows))
        if not math.isnan(self.aic):
            blocks.append(
                f"Log-likelihood {self.log_likelihood:.7g}, deviance {self.deviance:.7g} "
                f"on {self.residual_freedom:,.12g} df (null {self.null_deviance:.7g})\n"
                f"AIC {self.aic:.7g}, BIC {self.bic:.7g}, McFadden's R2 {self.r2:.4f}"
            )
        return [block for block in blocks if block]

    def _tables(self, positions: Sequence[int]) -> list[Table]:
        def table(corner: str, columns: dict[Any, list[str]], code: int | None = None) -> Table:
            terms, all_marks = [self.terms[at] for at in positions], self._marks_of(code)
            if any(marks := [all_marks[at] for at in positions]):
                columns[""] = marks
            return Table([corner, *columns], list(zip(terms, *columns.values(), strict=True)))

        def cells(values: Floats, digits: int = 6, unknown: str = "") -> list[str]:
            return [_number(value, digits) or unknown for value in values[list(positions)].tolist()]

        name, coef = "coef" if self._of_odds else "effect", np.atleast_2d(self.coef)
        if not self._has_errors:
            names = [name] if len(coef) == 1 else self.classes
            columns = {
                label: cells(row, unknown="unknown") for label, row in zip(names, coef, strict=True)
            }
            if len(coef) == 1 and self._of_odds:
                columns["odds ratio"] = cells(self.odds_ratio, 4)
                if any(bases := [self._bases.get(self.terms[at]) or "" for at in positions]):
                    own = zip(positions, bases, strict=True)
                    columns["against"] = [
                        "(reference)" if self.terms[at] == base else base for at, base in own
                    ]
            return [table("term", columns)]
        tables, ends = [], [f"{50 + way * 50 * self.level:.4g}%" for way in (-1, 1)]
        arrays = map(np.atleast_2d, (self.coef, self.se, self.z, self.p, self.lower, self.upper))
        for code, (row, se, z, p, lower, upper) in enumerate(zip(*arrays, strict=True)):
            columns = {name: cells(row, unknown="unknown"), "se": cells(se, 4)}
            columns["z"] = ["" if math.isnan(z[at]) else f"{z[at]:.2f}" for at in positions]
            columns |= {
                "p": [_chance(p[at]) for at in positions],
                ends[0]: cells(lower, 4),
                ends[1]: cells(upper, 4),
            }
            if self._of_odds:
                odds = [text.odds(row[at], lower[at], upper[at]) for at in positions]
                columns["odds ratio"] = [ratio for ratio, _, _ in odds]
                columns["its interval"] = [f"{low} to {high}" * bool(low) for _, low, high in odds]
            if len(coef) == 1 or code != self._reference:
                tables.append(
                    table(
                        "term" if len(coef) == 1 else f"class {self.classes[code]}", columns, code
                    )
                )
        return tables


def _exp(values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(values)


def _number(value: float, digits: int) -> str:
    return "" if math.isnan(value) else f"{value + 0.0:.{digits}g}"


def _chance(value: float) -> str:
    return "<1e-16" if value < 1e-16 else _number(value, 3)


def _written(content: str, path: str | os.PathLike[str] | None) -> str:
    if path is not None:
        with files.replacing(path) as stream:
            stream.write(content.encode())
    return content


def _arrays(estimates: Sequence[Floats]) -> Any:
    return [values[0] if len(values) == 1 else values for values in estimates]


def of(
    record: Record,
    terms: list[str],
    estimates: Sequence[Floats],
    marks: Array,
    remarks: list[str],
    likelihood: Likelihood | None = None,
    tests: Sequence[Test] = (),
    test_kind: str = "",
    reference: int = 0,
    level: float = 0.95,
) -> Summary:
    """`estimates` are the coefficients, errors, p-values, and lower and upper limits.

    `marks` has their shape.
    """
    coef, se, p, lower, upper = _arrays(estimates)
    statistics: dict[str, Any] = likelihood.statistics() if likelihood else {}
    return Summary(
        description.of(record, reference),
        terms,
        record.classes,
        *(coef, se, p, lower, upper),
        {terms[at]: marks[code, at] for code, at in zip(*marks.nonzero(), strict=True)},
        remarks + (likelihood.overdispersion() if likelihood else []),
        level,
        tests,
        **statistics,
        _test_kind=test_kind,
        _reference=reference,
        _class_marks=marks,
        _bases={} if np.isfinite(se).any() else record.terms.level_bases(),
        _rare=record.terms.rare,
    )


def of_effects(
    record: Record,
    terms: list[str],
    estimates: Sequence[Floats],
    over: str,
    remark: str,
    level: float,
) -> Summary:
    positive = record.link.positive
    whose = "each class" if positive is None else text.printable(record.classes[positive])
    heading = (
        f"Average change in the probability of {whose}, over {over}:\n"
        "for one unit of a number, for a flag from 0 to 1, or for a level against its reference"
    )
    coef, se, p, lower, upper = _arrays(estimates)
    return Summary(
        heading,
        terms,
        record.classes,
        coef,
        se,
        p,
        lower,
        upper,
        {},
        [remark],
        level,
        _of_odds=False,
        _rare=record.terms.rare,
    )
