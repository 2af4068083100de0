"""The final additive fit, and any folds that score the whole procedure on rows it has not seen."""

import numpy as np

from logitlab import progress
from logitlab.arrays import sums_by
from logitlab.dataset.base_rates import in_the_population
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.examples import Examples
from logitlab.dataset.folds import folds_of
from logitlab.dataset.preparation import Prepared
from logitlab.dataset.rows import VALIDATION
from logitlab.design import Design
from logitlab.metrics import intervals
from logitlab.metrics.labelled import Labelled, Scorable, joined
from logitlab.notes import Note
from logitlab.options.request import Request
from logitlab.training.additive.fitting import AdditiveFit
from logitlab.training.additive.learning import Learner
from logitlab.training.additive.plan import Plan
from logitlab.training.final_fit import Fitted
from logitlab.training.search import Choice


def train(prepared: Prepared, request: Request) -> Fitted:
    plan, rows_per_weight = Plan.of(prepared, request), _rows_per_weight(prepared)

    def learned(examples: Dataset[Examples]) -> Learner:
        return AdditiveFit(prepared, examples, plan, request, rows_per_weight).learner

    held_out, has_part = list[Scorable](), request.shares and request.shares[VALIDATION]
    if not has_part and (request.chooses or request.cv is not None):
        (folds, how), clock = folds_of(prepared.examples, request), progress.Clock()
        for number, fold in enumerate(folds):
            with clock.stage(f"fold {number + 1} of {len(folds)}", number / (len(folds) + 1)):
                held_out += _held_out_rows(learned(fold))
        prepared.notes.append(Note("choice", f"Validated on {how}."))
    learner = learned(prepared.examples)
    trained, candidate = learner.finish(), learner.problem.features.candidate
    choice = Choice(candidate, learner.lam, held_out=joined(held_out) if held_out else None)
    return Fitted(prepared, choice, learner.problem, trained, learner.belief())


def _held_out_rows(learner: Learner) -> list[Scorable]:
    data, coefs, link = learner.problem.designs, learner.coefs, learner.problem.task.link
    is_streamed, correction = data.is_streamed, learner.problem.task.correction

    def of(part: tuple[Examples, Design]) -> list[Scorable]:
        examples, design = part
        rows = examples.rows
        margins = design.times(coefs) + rows.offset_or_zero
        whole = in_the_population(Labelled(margins, examples.codes, rows.weights), correction)
        held_out = whole.take(np.flatnonzero(np.asarray(examples.held_out)))
        return [held_out.tally(link) if is_streamed else held_out] if len(held_out.codes) else []

    return data.sum(of)


def _rows_per_weight(prepared: Prepared) -> float:
    """How many rows' worth of evidence a weight of 1 is, by Kish's effective sample size.

    A count is so many rows. A sampling or class weight only says how much its row matters.
    """
    sample, kind = prepared.examples.sample, prepared.sample.weight_kind
    used = sample.weights > 0
    given = sample.rows.all_weights[used]
    if kind is None:
        kind = "count" if intervals.look_like_counts(given) else "sampling"
        words = "counts of rows" if kind == "count" else "sampling weights"
        text = f"Took the weights as {words}, in learning how much to shrink. weight_kind can say."
        prepared.notes.append(Note("rows", text))
    weights = sample.weights[used]
    factors = weights / given if kind == "count" else weights
    if kind != "count" and (units := sample.rows.units) is not None:
        factors = sums_by(units, sample.weights)[units[used]]  # Two outcomes share one row.
    return float(weights.sum() / (weights @ factors))
