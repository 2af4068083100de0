"""Rows as a fit takes them, and what is to be predicted from them."""

from dataclasses import dataclass
from typing import NamedTuple

from logitlab.arrays import Array, Floats, Indices
from logitlab.dataset.base_rates import Correction
from logitlab.dataset.rows import Rows
from logitlab.losses.link import Link
from logitlab.table.schema import Encoded


@dataclass
class Examples:
    """A held-out row has the weight 0. It gets margins like any other, but has no say in the fit.

    Folds therefore share one matrix, and no statistic can see the rows that they hold out.
    """

    rows: Rows
    encoded: Encoded
    weights: Floats  # in the fit, with class weights
    scoring_weights: Floats  # the same, but not 0 for being held out
    held_out: Array | None = None  # in a fold, which rows are scored

    @property
    def codes(self) -> Indices:
        return self.rows.target.codes

    def take(self, rows: Indices) -> Examples:
        weights = self.weights[rows], self.scoring_weights[rows]
        return Examples(self.rows.take(rows), self.encoded.take(rows), *weights)


class Task(NamedTuple):
    classes: int
    link: Link
    intercept: bool
    size: float  # the weight of the training rows, class weights aside
    seed: int = 0
    firth: bool = False
    correction: Correction | None = None  # It is made after the fit.
