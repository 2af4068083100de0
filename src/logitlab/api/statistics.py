"""The methods of `Model` that give estimates with their uncertainty, tests and diagnostics."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from logitlab.api import bootstrap as resampling
from logitlab.api import comparisons, contrasts, journal, summaries
from logitlab.api.fitted import ModelState
from logitlab.arrays import Floats
from logitlab.dataset.rows import Rows
from logitlab.dataset.target import Roles
from logitlab.errors import InputError
from logitlab.inference import effects
from logitlab.inference.results import Inference
from logitlab.inference.standard_errors import StandardErrors
from logitlab.model import prediction
from logitlab.options import checks
from logitlab.report import diagnostics
from logitlab.report.diagnostics import Diagnostics
from logitlab.report.effect import Effect
from logitlab.report.result_table import ResultTable
from logitlab.report.summary import Summary

Covariance = Literal["model", "robust"] | None
WeightKind = Literal["count", "sampling"] | None
Scale = Literal["log_odds", "probability"]


class Statistics(ModelState):
    """With `data`, a method needs `target`, `weights` and `offset` too if those were arrays."""

    def summary(
        self,
        data: Any = None,
        target: Any = None,
        *,
        level: float = 0.95,
        interval: Literal["wald", "profile"] | None = None,
        covariance: Covariance = None,
        cluster: Any = None,
        strata: Any = None,
        reference: Mapping[str, Any] | None = None,
        crude: bool = False,
        tests: Literal["all"] | None = None,
        weight_kind: WeightKind = None,
        weights: Any = None,
        offset: Any = None,
        rare_levels: bool = False,
    ) -> Summary:
        """The coefficients and, without a penalty, their standard errors, tests and intervals.

        Args:
            data: The rows of the fit, with `target`, `weights` and `offset` if those were arrays.
                A saved model needs them for clusters, profile intervals and crude ratios.
            level: The confidence level of the intervals.
            interval: By default "wald", and for a Firth fit "profile".
            covariance: By default "model", and "robust" for sampling weights and clusters.
            cluster: A column's name or an array, or two. A cluster's rows need not be independent.
            strata: The same for a survey's strata, in which the clusters are nested.
            reference: Other reference levels, by column; "class" is a multinomial model's.
            crude: Give a paper's table: counts by level, and crude beside adjusted odds ratios.
            tests: "all" also tests the columns that have only one term.
            weight_kind: What the weights mean, if the fit was not told.
            rare_levels: Also print the levels that have under 5 rows, which may identify people.
        """
        inference = self._inference_with(data, Roles(target, weights, offset))
        errors = StandardErrors(inference, level, covariance, cluster, weight_kind, strata)
        found = summaries.summarise(errors, interval, reference, tests)
        if checks.flag(crude, "crude"):
            table = journal.table(errors, interval, reference, rare_levels)
            found = dataclasses.replace(found, crude=table)
        return dataclasses.replace(found, _rare={}) if rare_levels else found

    def contrast(
        self,
        a: Mapping[Any, Any],
        b: Mapping[Any, Any],
        at: Mapping[Any, Any] | None = None,
        *,
        data: Any = None,
        target: Any = None,
        level: float = 0.95,
        covariance: Covariance = None,
        cluster: Any = None,
        strata: Any = None,
        weights: Any = None,
        offset: Any = None,
    ) -> ResultTable:
        """The odds ratio of the setting `a` against `b`, such as {"age": 60} against {"age": 40}.

        `at` sets the columns that they interact with. A list of values gives a row for each.
        """
        inference = self._inference_with(data, Roles(target, weights, offset))
        errors = StandardErrors(inference, level, covariance, cluster, None, strata)
        return contrasts.contrast(errors, a, b, at)

    def marginal_effects(
        self,
        data: Any = None,
        target: Any = None,
        *,
        scale: Literal["difference", "ratio"] = "difference",
        at: Mapping[Any, Any] | None = None,
        by: Any = None,
        level: float = 0.95,
        covariance: Covariance = None,
        cluster: Any = None,
        strata: Any = None,
        weights: Any = None,
        offset: Any = None,
    ) -> Summary:
        """Each input's effect on the probability, averaged over `data` or the rows of the fit.

        Args:
            scale: Risk differences, or risk ratios, whose `coef` and `se` are of the logarithm.
            at: Values to set in all of the rows first. A list gives effects for each.
            by: A column's name or an array, whose groups are averaged apart.
        """
        found = self._to_average(
            data, Roles(target, weights, offset), level, covariance, cluster, strata
        )
        return contrasts.marginal_effects(*found, scale, at, by)

    def adjusted_risks(
        self,
        at: str | Sequence[str] | Mapping[Any, Any] | None = None,
        data: Any = None,
        target: Any = None,
        *,
        by: Any = None,
        level: float = 0.95,
        covariance: Covariance = None,
        cluster: Any = None,
        strata: Any = None,
        weights: Any = None,
        offset: Any = None,
    ) -> ResultTable:
        """The average probability if all rows had the values in `at`, or each of some columns'."""
        found = self._to_average(
            data, Roles(target, weights, offset), level, covariance, cluster, strata
        )
        return contrasts.adjusted_risks(*found, at, by)

    def effect(
        self, name: Any, data: Any = None, *, level: float = 0.95, scale: Scale = "log_odds"
    ) -> ResultTable:
        """A column's or a pair's part of the log-odds at each of its values, with a band.

        It is measured from the average training row, or else from the average row of `data`. On
        the scale "probability" it is the adjusted risk over those rows.
        """
        found = self._reading_of(data).effect(self._record.components.find(name), level)
        return self._on_scale([found], data, scale, level)[0].table()

    def predict_interval(
        self,
        data: Any,
        *,
        level: float = 0.95,
        covariance: Covariance = None,
        cluster: Any = None,
        strata: Any = None,
        offset: Any = None,
    ) -> tuple[Floats, Floats]:
        """Lower and upper confidence limits for `predict_proba`. NaN means not estimable."""
        errors = StandardErrors(self._inference, level, covariance, cluster, None, strata)
        if errors.obstacle or not errors.evidence:
            raise InputError(errors.obstacle)
        rows = prediction.NewRows.of(self._record, data, offset)
        return effects.probability_limits(errors, rows)

    def compare(
        self,
        other: Statistics,
        data: Any = None,
        target: Any = None,
        *,
        weights: Any = None,
        offset: Any = None,
        rows: Any = None,
    ) -> Any:
        """The likelihood-ratio test of two nested models or, with `data`, their scores on that.

        `rows` are those of the fit, which the test of two saved Firth fits needs.
        """
        roles = Roles(target, weights, offset)
        if data is not None:
            return comparisons.paired(self._record, other._record, data, roles)
        pair = sorted([self, other], key=lambda model: len(model._record.terms))
        return comparisons.likelihood_ratio(
            pair[0]._inference, pair[1]._inference_with(rows, roles)
        )

    def diagnostics(
        self,
        data: Any = None,
        target: Any = None,
        *,
        weight_kind: WeightKind = None,
        weights: Any = None,
        offset: Any = None,
    ) -> Diagnostics:
        """Three tables: of the `rows`, of the `columns`, and of `tests` of the fit."""
        inference = self._inference_with(data, Roles(target, weights, offset))
        return diagnostics.of(StandardErrors(inference, weight_kind=weight_kind))

    def validate(
        self,
        data: Any = None,
        target: Any = None,
        *,
        bootstrap: int = 500,
        seed: int = 0,
        **by_row: Any,
    ) -> ResultTable:
        """The training scores, and what is left of them once the optimism is taken off.

        Each resample repeats the whole fit, with its tuning, knots and choice of pairs. `data` is
        the fit's own, and `by_row` are any options that the fit had as arrays.
        """
        record = self._record
        rows = (
            self._rows_of(None)
            if data is None
            else resampling.rows_of_the_fit(record, data, target, by_row)
        )
        if rows is None:
            raise InputError("A bootstrap needs the rows of the fit, in memory. Give the data.")
        return resampling.validate(record, rows, bootstrap, seed)

    def _inference_with(self, data: Any, roles: Roles) -> Inference:
        return self._inference if data is None else Inference.with_rows(self._record, data, roles)

    def _to_average(
        self,
        data: Any,
        roles: Roles,
        level: float,
        covariance: Covariance = None,
        cluster: Any = None,
        strata: Any = None,
    ) -> tuple[Rows, StandardErrors]:
        inference, correction = self._inference, self._record.correction
        if data is not None:
            rows = prediction.rows_to_average(self._record, data, roles)
            if not (inference.analysis or cluster is strata is None):
                inference = self._inference_with(data, roles)
        elif (own := self._rows_of(None)) is None:
            raise InputError("Marginal effects and risks are averages over rows. Give the data.")
        else:
            factors = correction.factors[own.target.codes] if correction else 1.0
            rows = dataclasses.replace(own, weights=own.all_weights * factors)
        errors = StandardErrors(inference, level, covariance, cluster, None, strata)
        return rows.take(np.flatnonzero(rows.all_weights)), errors

    def _on_scale(
        self, found: list[Effect], data: Any, scale: Scale, level: float = 0.95
    ) -> list[Effect]:
        if checks.choice(scale, "scale", ("log_odds", "probability")) == "log_odds":
            return found
        rows, errors = self._to_average(data, Roles(None), level)
        return [contrasts.on_the_probability_scale(one, rows, errors) for one in found]
