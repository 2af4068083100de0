"""Rows whose wild cell, even once it is capped, contradicts all of the other rows."""

import dataclasses
import math

import numpy as np

from logitlab.dataset.preparation import Encoding, Prepared
from logitlab.errors import counted
from logitlab.model.prediction import Labelled
from logitlab.table import fields
from logitlab.training.features import Candidate, Shrinkage, features
from logitlab.training.problem import Problem
from logitlab.training.solving import train

_WEAK_RIDGE = 0.1  # on standardised terms: it keeps the fit finite, and lets it be confident


def silenced(prepared: Prepared, encoding: Encoding, candidate: Candidate) -> Prepared:
    """With no weight on those rows, since their true value cannot have been the cap.

    Where the classes nearly separate, one such row flattens every slope. A large value that agrees
    with the others, as a huge fraudulent payment does, keeps its say.
    """
    tamed = [(at, one) for at, one in enumerate(encoding.schema.fields or ()) if one.is_tamed]
    if not tamed or not prepared.is_whole:
        return prepared
    task, capped = prepared.training, np.zeros(len(prepared.task.codes), bool)
    for at, field in tamed:
        given = prepared.columns.read(at)
        capped |= np.abs(fields.tamed(field, given)[0] - given) > 0
    capped &= task.weights > 0
    others = task._replace(weights=task.weights * ~capped)
    if not capped.any() or not np.bincount(task.codes, others.weights, task.classes).all():
        return prepared
    lam, count = _WEAK_RIDGE * min(1.0, task.weights.max()), np.count_nonzero(task.weights)
    plain = candidate._replace(standardize=True, shrinkage=Shrinkage())
    problem = Problem(features(encoding.encoded, others.weights, plain), others, lam)
    losses = Labelled(train(problem, lam).margins, task.codes, None).losses(task.link)
    if not (impossible := capped & (losses > math.log(count))).any():
        return prepared
    encoding.notes.append(
        f"Gave no weight to {counted(impossible.sum(), 'row')} that even the capped value cannot "
        f"explain, such as {prepared.rows.table.place(row=int(impossible.argmax()))}."
    )
    weights = prepared.task.weights * ~impossible
    return dataclasses.replace(prepared, task=prepared.task._replace(weights=weights))
