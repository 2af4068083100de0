"""Correcting a model for a sample whose classes are in other proportions than the population's.

Sampling by class shifts only the intercepts (Prentice and Pyke 1979), as class weights nearly do.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Floats
from logitlab.errors import InputError, listing
from logitlab.losses.link import Link
from logitlab.metrics.labelled import Labelled
from logitlab.table import labels

_TOLERANCE = 0.011  # It lets three shares of 0.33 pass for the whole.


class Correction(NamedTuple):
    shift: Floats  # of each output's intercept
    factors: Floats  # They weigh each class's rows so that the sample stands for the population.

    @classmethod
    def of(cls, rates: Floats, totals: Floats, fitted: Floats, link: Link) -> Correction:
        """`totals` are the classes' weights in the sample, and `fitted` those that the fit saw."""
        shift = np.log(rates / fitted)
        # Without a penalty, the first of many classes is the reference.
        shift -= shift[0 if link.positive is None else 1 - link.positive]
        shift = shift if link.positive is None else shift[[link.positive]]
        return cls(shift, rates * totals.sum() / totals)


def rates(given: Any, classes: list[Any], totals: Floats, link: Link) -> Floats:
    """Each class's share of the population."""
    if isinstance(given, str):
        return totals / totals.sum()
    found = np.full(len(classes), np.nan)
    if isinstance(given, Mapping):
        found[[labels.find(label, classes, "base_rate") for label in given]] = list(given.values())
    elif link.positive is not None:
        found[link.positive] = given
    if np.count_nonzero(is_open := np.isnan(found)) == 1:
        found[is_open] = 1 - np.nansum(found)
    if not (abs(found.sum() - 1) < _TOLERANCE and found.min() > 0):
        raise InputError(f"base_rate must give each of {listing(classes)} a share, adding up to 1.")
    return found / found.sum()


def in_the_population(rows: Labelled, correction: Correction | None) -> Labelled:
    """The sample's rows with corrected margins, weighted as their classes are in the population."""
    if correction is None:
        return rows
    weights = correction.factors[rows.codes] * (1.0 if rows.weights is None else rows.weights)
    return replace(rows, margins=rows.margins + correction.shift[:, None], weights=weights)
