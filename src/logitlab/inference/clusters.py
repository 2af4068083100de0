"""Covariances for rows that are not independent: clusters, two kinds of cluster, and strata."""

import math
from typing import Any, NamedTuple

import numpy as np

from logitlab.arrays import Floats, Indices
from logitlab.dataset.rows import cluster_codes
from logitlab.errors import InputError, counted
from logitlab.inference.analysis import Analysis

_FEW_CLUSTERS = 30
_LEAST_CLUSTERS = 5  # With fewer, a z test at 5% rejects a true hypothesis one time in seven.


class Clustered(NamedTuple):
    sandwich: Floats  # in the evidence's first directions
    remark: str
    freedom: float = math.inf  # of t and F, for a survey


def covariance(analysis: Analysis, cluster: Any, strata: Any, is_survey: bool) -> Clustered:
    is_list = isinstance(cluster, list | tuple) and len(cluster) < min(4, len(analysis.rows))
    given = [] if cluster is None else list(cluster) if is_list else [cluster]
    if len(given) > (2 if strata is None else 1):
        raise InputError("cluster takes one or two columns, and with strata only one.")
    ways = [cluster_codes(analysis.rows, one, "cluster") for one in given]
    if strata is not None or (is_survey and len(ways) == 1):
        return _of_a_survey(analysis, ways, strata)
    sandwiches, counts = zip(*(_one_way(analysis, codes) for codes in ways), strict=True)
    sizes = " and ".join(f"{count:,}" for count in counts)
    if min(counts) < _LEAST_CLUSTERS:
        raise InputError(
            f"{min(counts)} clusters are too few for standard errors. Make that column a "
            "category of the model instead."
        )
    remark = f"Standard errors are robust to {sizes} clusters."
    remark += " With so few, they tend to be too small." * (min(counts) < _FEW_CLUSTERS)
    # Rows that share both clusters have been counted twice (Cameron, Gelbach and Miller 2011).
    twice = _one_way(analysis, _crossed(*ways))[0] if len(ways) == 2 else 0.0
    sandwich = np.sum(sandwiches, axis=0) - twice
    if len(ways) == 2 and np.linalg.eigvalsh(sandwich).min(initial=0) < 0:
        remark += " A two-way variance can come out negative, and then there is no error."
    return Clustered(sandwich, remark)


def _crossed(first: Indices, second: Indices) -> Indices:
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def _scores(analysis: Analysis, codes: Indices) -> tuple[Floats, Indices]:
    """Those of the clusters that have weight, and a row of each."""
    used = np.flatnonzero(analysis.rows.training_weights > 0)
    present, first = np.unique(codes[used], return_index=True)
    if len(present) < 2:
        raise InputError("Clustered errors need at least two clusters.")
    return analysis.cluster_scores(codes)[present], used[first]


def _one_way(analysis: Analysis, codes: Indices) -> tuple[Floats, int]:
    scores = _scores(analysis, codes)[0]
    return scores.T @ scores * (len(scores) / (len(scores) - 1)), len(scores)


def _of_a_survey(analysis: Analysis, ways: list[Indices], strata: Any) -> Clustered:
    """Clusters are drawn with replacement in each stratum, and their names hold only within it."""
    rows = analysis.rows
    layers = (
        np.zeros(len(rows), np.intp) if strata is None else cluster_codes(rows, strata, "strata")
    )
    units = ways[0] if ways else np.arange(len(rows)) if rows.units is None else rows.units
    scores, members = _scores(analysis, _crossed(layers, units))
    _, stratum, sizes = np.unique(layers[members], return_inverse=True, return_counts=True)
    if sizes.min() < 2:
        place = rows.table.place(row=int(members[sizes[stratum].argmin()]))
        raise InputError(
            f"The stratum of {place} has only one cluster, so its variance is unknown. Merge it "
            "with a similar stratum."
        )
    totals = np.zeros((len(sizes), scores.shape[1]))
    np.add.at(totals, stratum, scores)
    centred = (scores - (totals / sizes[:, None])[stratum]) * np.sqrt(sizes / (sizes - 1))[
        stratum, None
    ]
    design = f"{counted(len(scores), 'cluster' if ways else 'row')}"
    design += f" in {len(sizes):,} strata" * (len(sizes) > 1)
    if (freedom := len(scores) - len(sizes) + 1 - scores.shape[1]) < 1:
        raise InputError(f"{design} are too few for the errors of {scores.shape[1]} coefficients.")
    remark = (
        f"Standard errors are robust to {design}, with t and F on {freedom:,} degrees of freedom."
    )
    if ways and len(np.unique(units[members])) < len(scores):
        remark += " A cluster's name that recurs in another stratum counts as another cluster."
    return Clustered(centred.T @ centred, remark, freedom)
