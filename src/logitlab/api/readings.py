"""Reading a model column by column: importance, and effects with their bands."""

import contextlib
import dataclasses
import functools
import warnings
from typing import Any

import numpy as np

from logitlab.arrays import Floats
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.examples import Examples
from logitlab.dataset.rows import Rows
from logitlab.diagnostics import drift
from logitlab.errors import FitWarning, InputError
from logitlab.inference import estimates, outlines
from logitlab.inference.outlines import Outliner, Variances
from logitlab.inference.results import Inference, working
from logitlab.inference.standard_errors import StandardErrors
from logitlab.metrics.labelled import Labelled
from logitlab.model import prediction
from logitlab.model.prediction import KeptRows
from logitlab.model.reading import Outline, Profile
from logitlab.model.record import Record
from logitlab.report.effect import Effect
from logitlab.training import variation
from logitlab.training.features import Candidate, features

_NO_BANDS = "Bands need curves, a plain ridge of up to 1,000 coefficients, or lam=0."
_BANDS = "The band is a pointwise {:g}% interval."


class Reading:
    """A fresh model works outlines out when they are first wanted. A saved one has them."""

    def __init__(
        self,
        inference: Inference,
        rows: KeptRows | None = None,
        scored: Labelled | None = None,
        variances: Variances | None = None,
    ) -> None:
        """`rows` and `scored` are all of the training rows, or two samples of them."""
        self._inference, self.record = inference, inference.record
        self._rows, self._scored, self._variances = rows, scored, variances
        self._is_of_the_fit = True

    def with_rows(self, rows: Rows) -> Reading:
        """The reading of the same coefficients over other rows."""
        record, weights = self.record, rows.all_weights
        encoded = record.schema.read(rows.table, rows.roles.values())[0]
        data = Dataset(Examples(rows, encoded, weights, weights), len(rows))
        with working():
            terms = features(
                data, Candidate(record.terms, False, record.has_intercept, may_rotate=False)
            )
            composite = variation.of_composites(
                record.terms, record.link.against_the_mean(record.coef), data
            )
        sample = record.sample._replace(totals=terms.class_totals)
        other = Reading(self._inference, KeptRows(rows, None), None, self._variances)
        changes: Any = {
            "mean": terms.mean,
            "spread": terms.spread,
            "composite": composite,
            "outlines": [],
            "profile": None,
        }
        other._is_of_the_fit = False
        other.record = dataclasses.replace(record, sample=sample, **changes)
        # The rows of another sample say nothing of how sure a ridge fit is.
        other._outliner = Outliner(other.record, rows, self._variances, may_refit=False)
        return other

    @functools.cached_property
    def _outliner(self) -> Outliner | None:
        return self._rows and Outliner(
            self.record, self._rows.unchanged(self.record), self._variances
        )

    def _outline(self, component: int) -> Outline:
        record = self.record
        found = next((one for one in record.outlines if one.component == component), None)
        if found is None and self._outliner is None:
            raise InputError(
                "This model holds no rows or outline for that effect. Give the data too."
            )
        if found is None and self._outliner:
            with working():
                found = self._outliner.of(component)
        if not found:
            name = record.components.name(component)
            raise InputError(
                f"An effect is of one or two numbers or categories, which {name!r} is not."
            )
        return found

    @functools.cached_property
    def profile(self) -> Profile | None:
        record, scored, weights = self.record, self._scored, np.zeros(0)
        if record.profile or not (self._rows or scored):
            return record.profile
        rows = self._rows and self._rows.unchanged(record)
        if rows is not None:
            weights = rows.training_weights
            if record.correction and self._is_of_the_fit:
                weights = weights * record.correction.factors[rows.target.codes]
        with working(), warnings.catch_warnings(action="ignore", category=FitWarning):
            if scored is None:
                assert rows is not None
                scored = dataclasses.replace(prediction.labelled(record, rows), weights=weights)
            return drift.profile(record, rows, weights, scored)

    @functools.cached_property
    def _main_outlines(self) -> list[Outline]:
        """Those of all curves and pairs, or else of the most important components."""
        record = self.record
        if record.outlines or self._outliner is None:
            return record.outlines
        most = None if record.smoothing else outlines.MOST_KEPT
        chosen = np.argsort(-record.importance, kind="stable")[:most]
        with working():
            return list(filter(None, map(self._outliner.of, chosen.tolist())))

    def for_saving(self, record: Record) -> Record:
        with contextlib.suppress(InputError):  # The caller may have changed the rows.
            return dataclasses.replace(record, outlines=self._main_outlines, profile=self.profile)
        return record

    def effect(self, component: int, level: float = 0.95) -> Effect:
        record, errors = self.record, StandardErrors(self._inference, level)
        if record.mean is None:
            raise InputError("This model's file is too old to hold its effects. Give the data too.")
        outline = self._outline(component)
        terms, values = outlines.values_on(record.components, component, outline.grids)
        centre, spread = record.mean[terms], outline.errors
        (log_odds,) = outlines.along(
            record.link.against_the_mean(record.coef)[None], terms, values, centre
        )
        if spread is None and errors.evidence and not errors.obstacle:
            changes = outlines.along(
                record.link.against_the_mean(errors.evidence.directions), terms, values, centre
            )
            spread = errors.of(changes, 1e-8)
        half: Floats | float = (
            np.nan if spread is None else estimates.critical_value(level) * spread
        )
        note = _NO_BANDS if spread is None else _BANDS.format(100 * level)
        variables = record.components.variables(component)
        scales = [outlines.scale_of(record.components, component, one) for one in variables]
        return Effect(
            record, component, outline, scales, log_odds, log_odds - half, log_odds + half, note
        )

    def strongest(self, count: int = 9) -> list[Effect]:
        """The effects of the most important components, of those that can be drawn."""
        found: list[Effect] = []
        order: Any = (
            [] if self.record.mean is None else np.argsort(-self.record.importance, kind="stable")
        )
        for component in order[: 3 * count]:
            with contextlib.suppress(InputError):
                found += [self.effect(int(component))] if len(found) < count else []
        return found
