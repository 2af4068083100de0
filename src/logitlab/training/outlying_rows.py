"""Rows whose wild cell, even once it is capped, contradicts all of the other rows."""

import math
from dataclasses import replace

import numpy as np

from logitlab.arrays import Array
from logitlab.dataset.examples import Examples
from logitlab.dataset.preparation import Prepared
from logitlab.errors import counted
from logitlab.metrics.labelled import Labelled
from logitlab.notes import Note
from logitlab.table import fields
from logitlab.training.features import Candidate, Shrinkage, features
from logitlab.training.problem import Problem
from logitlab.training.solving import train

_WEAK_RIDGE = 0.1  # On standardised terms it keeps the fit finite, and lets it be confident.


def without_weight(prepared: Prepared, candidate: Candidate) -> Prepared:
    """Give no weight to capped rows whose class a fit of the other rows finds impossible.

    Where the classes nearly separate, one such row flattens every slope. A large value that agrees
    with the others, as a huge fraudulent payment does, keeps its weight.
    """
    limited = [(at, one) for at, one in enumerate(prepared.schema.fields or ()) if one.has_limits]
    if not limited:
        return prepared
    data, task, count = prepared.examples, prepared.task, prepared.census.weighted

    def capped(examples: Examples) -> Array:
        columns = ((field, np.asarray(examples.rows.columns[at])) for at, field in limited)
        changed = [np.abs(fields.without_extremes(field, x)[0] - x) > 0 for field, x in columns]
        return np.any(changed, axis=0) & (examples.weights > 0)

    def by_class(examples: Examples) -> Array:
        """The weight of each class's other rows, and then of its capped rows."""
        cells = examples.codes + task.classes * capped(examples)
        return np.bincount(cells, examples.weights, 2 * task.classes)

    others, of_capped = data.sum(by_class).reshape(2, -1)
    if not of_capped.any() or not others.all():
        return prepared
    rest = data.map(lambda part: replace(part, weights=part.weights * ~capped(part)))
    plain = candidate._replace(standardize=True, shrinkage=Shrinkage())
    lam = _WEAK_RIDGE * min(1.0, data.sample.weights.max())
    problem = Problem(features(rest, plain), task, lam)
    predictor = problem.predictor(train(problem, lam).coefs)

    def impossible(examples: Examples) -> Array:
        """The capped rows whose class gets a probability below 1 / (the number of rows)."""
        if not len(rows := np.flatnonzero(capped(examples))):
            return rows
        offset = 0.0 if examples.rows.offset is None else examples.rows.offset[:, rows]
        margins = predictor.margins(examples.encoded.take(rows)) + offset
        return rows[Labelled(margins, examples.codes[rows]).losses(task.link) > math.log(count)]

    def unweighted(examples: Examples) -> Examples:
        kept = np.isin(np.arange(len(examples.rows)), impossible(examples), invert=True)
        weights, scoring = examples.weights * kept, examples.scoring_weights * kept
        return replace(examples, weights=weights, scoring_weights=scoring)

    places = data.sum(lambda part: [part.rows.table.place(row=row) for row in impossible(part)])
    if not places:
        return prepared
    rows = f"{counted(len(places), 'row')} that even the capped value cannot explain"
    prepared.notes.append(Note("rows", f"Gave no weight to {rows}, such as {places[0]}."))
    return replace(prepared, examples=data.map(unweighted))
