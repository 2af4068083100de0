"""`screen`: one fit for each of many columns, all with the same covariates."""

import itertools
import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from logitlab import batched, progress, threads
from logitlab.api import pipeline
from logitlab.arrays import Floats, as_dense
from logitlab.errors import FitWarning, InputError, counted, listing
from logitlab.inference import estimates
from logitlab.inference.identifiability import VANISHING
from logitlab.inference.results import Inference, working
from logitlab.inference.standard_errors import StandardErrors
from logitlab.io.file import Hints
from logitlab.io.reading import as_table
from logitlab.options import checks
from logitlab.options.request import Request
from logitlab.report import text
from logitlab.report.result_table import ResultTable
from logitlab.table.table import Coded, Column, Table

_BY_ROW = "weights", "offset", "trials"
_OPTIONS = {*_BY_ROW, "weight_kind", "positive", "classes", "categorical", "na_values", "firth"}
_PRINTED = 20
_PLACEHOLDER = "(nothing)"


class _Result(NamedTuple):
    label: Any  # of the class
    name: str
    rows: int
    method: str
    coef: float = np.nan
    se: float = np.nan
    p: float = np.nan
    lower: float = np.nan
    upper: float = np.nan


def screen(
    data: Any,
    target: Any = None,
    *,
    adjust: Any = (),
    columns: Any = None,
    exclude: Any = (),
    level: float = 0.95,
    **options: Any,
) -> ResultTable:
    """Fit the target to each column in turn, without a penalty, and give that column's estimate.

    A column that separates gets Firth's fit. Each fit leaves out only its own rows with blanks.

    Args:
        adjust: The covariates of every fit: names of columns, or a table or matrix of their own.
        columns: Those to screen. By default, all others but those in `exclude`.
        options: `fit`'s weights, weight_kind, offset, trials, positive, classes, categorical,
            na_values and firth.
    """
    if stray := sorted(options.keys() - _OPTIONS):
        raise InputError(f"screen does not take {listing(stray)}.")
    if Request(data, target).formula:
        raise InputError("screen takes a target and its covariates, and no formula.")
    named = [one for one in (target, *map(options.get, _BY_ROW)) if isinstance(one, str)]
    kept_as_text = [
        one for one in checks.listed(options.get("categorical")) if isinstance(one, str)
    ]
    table = as_table(data, Hints(named, [*named[:1], *kept_as_text]))
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        study = _Study(table, target, adjust, options, level)
        taken = study.taken | {table.find(name, "exclude") for name in checks.listed(exclude)}
        chosen = (
            range(len(table.names)) if columns is None else _positions(table, columns, "columns")
        )
        if not (chosen := [at for at in chosen if at not in taken]):
            raise InputError("There is no column left to screen.")
        quick, results, clock = study.all_at_once(chosen), list[_Result](), progress.Clock()
        for number, at in enumerate(chosen):
            if at not in quick:
                clock.report(f"fitting {table.names[at]}", number / len(chosen))
            results += [quick[at]] if at in quick else study.alone(at)
    return _table(results, len(chosen), level, study.covariates)


def _positions(table: Table, names: Any, role: str) -> list[int]:
    pairs = zip(given := checks.listed(names), table.search(map(str, given)), strict=True)
    return [table.find(name, role) if at is None else at for name, at in pairs]


class _Study:
    """The target and the covariates, as a small table that any one column can join."""

    def __init__(
        self, table: Table, target: Any, adjust: Any, options: dict[str, Any], level: float
    ) -> None:
        self._table, self._level, self._options = table, level, options | {"lam": 0}
        self._target, extra = target, dict[str, Column]()
        if np.ndim(adjust) > 1 or hasattr(adjust, "keys") or hasattr(adjust, "schema"):
            own, adjust = as_table(adjust, Hints()), ()
            if own.rows != table.rows:
                raise InputError(
                    f"There are {counted(table.rows, 'row')}, but adjust has {own.rows:,}."
                )
            extra = {f"adjust: {name}": own.column(at) for at, name in enumerate(own.names)}
        self.taken = set(covariates := _positions(table, adjust, "adjust"))
        self.covariates = [*(table.names[at] for at in covariates), *extra]
        if isinstance(target, str | int) and not os.path.isfile(str(target)):
            self.taken.add(at := table.find(target, "the target"))
            self._target = table.names[at]
        self.taken |= {
            table.find(options[role], role)
            for role in _BY_ROW
            if isinstance(options.get(role), str)
        }
        self._categorical = set(_positions(table, options.get("categorical"), "categorical"))
        self._base = {table.names[at]: table.column(at) for at in sorted(self.taken)} | extra
        self._null = self._fit(
            {_PLACEHOLDER: np.zeros(table.rows)}, exclude=_PLACEHOLDER, firth=False
        )
        self._errors = StandardErrors(self._null, level)
        if self._errors.obstacle:
            raise InputError(self._errors.obstacle)
        if self._null.record.positive is not None and not self._null.record.sample.grouped:
            self._options["positive"] = self._null.record.positive

    def _fit(self, more: dict[str, Column], **changes: Any) -> Inference:
        columns, names = self._base | more, self._table.names
        table = replace(
            self._table, names=list(columns), cells=list(columns.values()), has_header=True
        )
        categorical = [names[at] for at in self._categorical if names[at] in columns]
        options: dict[str, Any] = (
            self._options | {"categorical": categorical, "extremes": "keep"} | changes
        )
        if isinstance(codes := options.get("na_values"), Mapping):
            options["na_values"] = {
                key: one for key, one in codes.items() if key is None or table.has(key)
            }
        return pipeline.run(Request(table, self._target, **options))[0]

    def all_at_once(self, chosen: list[int]) -> dict[int, _Result]:
        """The plain numbers whose fits are regular. Any other column needs a fit of its own."""
        record, table, analysis = self._null.record, self._table, self._null.analysis
        is_plain = not (self._options.get("firth") or self._options.get("na_values"))
        if (
            not is_plain
            or analysis is None
            or record.positive is None
            or self._errors.sandwich is not None
        ):
            return {}
        if not table.is_matrix:
            chosen = [at for at in chosen if not isinstance(table.column(at), Coded)]
        if not (chosen := [at for at in chosen if at not in self._categorical]):
            return {}
        examples, rows = analysis.problem.features.examples.sample, analysis.rows
        outcomes, places = 1.0 * (examples.codes == record.link.positive), rows.table.positions
        offset = record.predictor.margins(examples.encoded) + rows.offset_or_zero
        # Rows that the covariates separate by themselves say nothing of any other column.
        is_settled = (offset[0] * (2 * outcomes - 1) > -np.log(VANISHING)) & (
            record.status == "separated"
        )
        if not (weights := examples.weights * ~is_settled).any():
            raise InputError("The covariates separate the classes by themselves.")
        shared = batched.SharedColumns(batched.whitened(record.design(examples.encoded), weights))
        cells = table.cells.tocsc() if table.is_sparse else table.cells
        is_first = (
            np.ones(len(rows), bool) if rows.units is None else np.diff(rows.units, prepend=-1) != 0
        )

        def of_tile(span: slice) -> Floats:
            own = chosen[span]
            values = as_dense(cells[:, own]).T if table.is_matrix else [cells[at] for at in own]
            values = np.array(values, np.float64, order="C")
            values = (
                values if len(places) == table.rows and rows.units is None else values[:, places]
            )
            is_known, counts = ~np.isnan(values), weights[None]
            if not is_known.all():
                values[~is_known], counts = 0.0, weights * is_known
            values -= (np.vecdot(values, counts) / counts.sum(axis=1))[:, None]
            fits = shared.fit(outcomes, counts, offset, values)
            used = np.count_nonzero(is_known & (is_first & (examples.weights > 0)), axis=1)
            return np.array(
                [fits.coefs[:, -1], np.where(fits.converged, fits.errors[:, -1], np.nan), used]
            )

        with working():
            tiles = batched.tiles(len(chosen), len(rows))
            coef, se, used = np.hstack(threads.ordered_map(of_tile, tiles))
            found = np.column_stack(estimates.wald(coef, se, self._level)).tolist()
        return {
            at: _Result(record.positive, table.names[at], int(size), "likelihood", *numbers)
            for at, size, numbers in zip(chosen, used, found, strict=True)
            if numbers[1] > 0
        }

    def alone(self, at: int) -> Iterator[_Result]:
        """A result for each of the column's terms and each class but the first."""
        name, column = self._table.names[at], self._table.column(at)
        try:
            inference = self._fit({name: column})
        except InputError as error:
            yield _Result(None, name, 0, str(error))
            return
        record, evidence = inference.record, inference.evidence
        if name not in record.schema.inputs.names or evidence is None:
            yield _Result(None, name, 0, "left out" if evidence else "not fitted")
            return
        terms = record.terms.using(record.schema.inputs.names.index(name))
        flat: Any = evidence.directions[evidence.rank :, :, terms].any(axis=(1, 2))
        is_aliased, separates = flat[: evidence.aliases].any(), flat[evidence.aliases :].any()
        may_reduce = record.positive is not None and self._errors.sandwich is None
        if separates and may_reduce and not is_aliased:
            inference = self._fit({name: column}, firth=True)
        yield from self._results(inference, name, terms, "aliased" if is_aliased else "separated")

    def _results(
        self, inference: Inference, name: str, terms: Any, trouble: str
    ) -> Iterator[_Result]:
        errors, record = StandardErrors(inference, self._level), inference.record
        rows, evidence = int(record.sample.rows or 0), errors.evidence
        if evidence is None or not evidence.directions[..., terms].any():
            yield _Result(None, name, rows, "constant" if evidence else "not fitted")
            return
        se = errors.of(evidence.directions)
        found = errors.wald(np.where(np.isnan(se), np.nan, evidence.coef), se)
        if record.firth:
            wanted = np.isin(np.arange(se.shape[1]), terms) & np.isfinite(se)
            changes = evidence.directions[: evidence.rank]
            lower, upper, p = inference.profile(evidence.coef, changes, wanted, self._level)
            found = found._replace(lower=lower, upper=upper, p=p)
        for output, term in itertools.product(range(len(se) > 1, len(se)), terms):
            method = (
                trouble if np.isnan(se[output, term]) else "Firth" if record.firth else "likelihood"
            )
            label = record.classes[output] if len(se) > 1 else record.positive
            numbers = (float(one[output, term]) for one in found)
            yield _Result(label, record.terms.names[term], rows, method, *numbers)


def _table(results: list[_Result], count: int, level: float, covariates: list[str]) -> ResultTable:
    labels, names, rows, methods, *numbers = zip(*results, strict=True)
    coef, se, p, lower, upper = np.array(numbers)
    order = np.argsort(p, kind="stable")[: np.count_nonzero(~np.isnan(p))]
    by_rate, by_holm, ranks = (
        np.full(len(p), np.nan),
        np.full(len(p), np.nan),
        np.arange(len(order)),
    )
    by_rate[order] = np.minimum.accumulate((p[order] * len(order) / (ranks + 1))[::-1])[::-1]
    by_holm[order] = np.minimum(1, np.maximum.accumulate(p[order] * (len(order) - ranks)))
    columns: dict[str, Any] = {"name": np.array(names, object)}
    if len(set(labels) - {None}) > 1:
        columns["class"] = np.array(labels, object)
    columns |= {"coef": coef, "se": se, "p": p, "p_fdr": by_rate, "p_holm": by_holm}
    with np.errstate(over="ignore"):
        columns |= dict(
            zip(("odds_ratio", "lower", "upper"), np.exp([coef, lower, upper]), strict=True)
        )
    columns |= {"rows": np.array(rows), "method": np.array(methods, object)}
    whose = (
        "each class against the first"
        if "class" in columns
        else next((str(one) for one in labels if one is not None), "")
    )
    heading = f"Log-odds of {whose}, by each of {counted(count, 'column')}"
    heading += f", adjusted for {listing(covariates)}" * bool(covariates)
    note = (
        f"The {100 * level:g}% limits are of the odds ratio. p_fdr is Benjamini and Hochberg's "
        "adjusted p-value, and p_holm is Holm's."
    )
    hidden = np.full(len(p), len(p) > _PRINTED)
    hidden[order[:_PRINTED]] = False
    note += f" Those printed have the {_PRINTED} lowest." * bool(hidden.any())
    return ResultTable(columns, text.printable(heading), note, hidden)
