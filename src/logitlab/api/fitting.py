"""`fit`: file -> table -> features -> objective -> solver -> model."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from logitlab import progress, threads
from logitlab.api import options
from logitlab.api.model import Model
from logitlab.arrays import Floats
from logitlab.data import labels
from logitlab.data.conditioning import column_statistics
from logitlab.data.features import Expansion, Standardize, features
from logitlab.data.inputs import Inputs, refuse_nonfinite
from logitlab.data.readers import Hints
from logitlab.data.rows import Rows, gather
from logitlab.errors import InputError, listing, warn
from logitlab.model.link import Link
from logitlab.model.record import Record
from logitlab.model.training import Problem, train

_THREADED_SIZE = 10_000  # entries; a smaller fit leaves BLAS alone, which then uses one thread


def fit(
    data: Any,
    target: Any = None,
    *,
    lam: float | None = None,
    degree: int = 1,
    orders: Sequence[int] | None = None,
    expand: Sequence[str | int] | None = None,
    standardize: Standardize = True,
    multiclass: Literal["multinomial", "ovr"] = "multinomial",
    weights: Any = None,
    offset: Any = None,
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
    positive: Any = None,
    classes: Sequence[Any] | None = None,
    intercept: bool = True,
    seed: int = 0,
) -> Model:
    """Minimise sum_i w_i logloss_i + lam |b|^2 / 2. The intercept is not penalised.

    Args:
        data: A matrix, a data frame, or a path (or a `File`).
        target: The labels, the name of their column (or "first" or "last"), or a file of them.
        lam: The ridge penalty, which is scikit-learn's 1 / C. 0 is maximum likelihood.
        degree: Use all polynomial terms up to this total degree.
        orders: Use only the terms of these total degrees, such as (1, 3).
        expand: Expand only these columns, by name or index. The others stay linear.
        standardize: Which coefficients the penalty sees. True: those of terms with unit standard
            deviation. "shared": those of columns divided by their one largest magnitude, which
            suits pixels and counts. False: the raw ones. Results are always in the data's units.
        multiclass: One multinomial model, or "ovr": each class against the rest.
        weights: An array or a column's name. A weight of 3 is three rows.
        offset: An array or a column's name, added to the log-odds. With K > 2 classes its shape
            is (rows, K).
        class_weight: "balanced", or a weight for some or all classes. It shifts the probabilities.
        positive: The class whose log-odds a binary model describes. By default it is the larger
            number, true or yes, and otherwise the rarer class.
        classes: Use only the rows of these classes.
        intercept: Whether the model has one.
        seed: For the row samples that steer a large fit.

    Raises:
        InputError: The data or an option cannot be used.
    """
    lam, standardize = options.lam(lam), options.standardize(standardize)
    degrees, intercept = options.orders(degree, orders), options.flag(intercept, "intercept")
    options.choice(multiclass, "multiclass", ("multinomial", "ovr"))
    options.class_weight(class_weight)
    seed = options.whole_number(seed, "seed", 0)

    rows = gather(data, target, weights, offset, Hints(), classes)
    totals = _settle_classes(rows)
    link = _link(rows, totals, multiclass, positive)
    row_weights = _row_weights(rows, totals, class_weight)
    table = rows.table
    positions = [at for at in range(len(table.names)) if at not in rows.roles.values()]
    if not positions and not intercept:
        raise InputError("There is nothing to fit: no columns, and no intercept.")
    inputs = Inputs([table.names[at] for at in positions], table.names, table.has_header)
    expansion = _expansion(rows, positions, expand, degrees)
    values = table.matrix(positions)

    large = expansion is not None or values.size * len(totals) > _THREADED_SIZE
    with threads.parallel(large), np.errstate(all="ignore"):
        progress.report("measuring the columns")
        statistics = column_statistics(values, row_weights)
        if not np.isfinite(statistics.deviation).all():
            refuse_nonfinite(
                table, positions, values, np.flatnonzero(~np.isfinite(statistics.deviation))
            )
        terms = features(values, statistics, row_weights, expansion, standardize, intercept)
        codes = rows.target.codes
        problem = Problem(
            terms, codes, len(totals), row_weights, rows.offset, link, intercept, seed
        )
        trained = train(problem, lam, len(positions))

    record = Record(
        inputs=inputs,
        target=rows.name_of("target"),
        offset=rows.name_of("offset") or rows.offset is not None,
        classes=rows.target.levels,
        link=link,
        predictor=trained.predictor,
        factors=terms.factors,
        coef=trained.coef,
        intercept=trained.intercept,
        has_intercept=intercept,
        lam=lam,
        standardize=standardize,
        status=trained.status,
        gap=trained.gap,
        history=trained.history / sum(totals),
        passes=trained.passes + 1,
        notes=rows.notes,
    )
    if trained.status == "separated":
        warn(
            "The classes are separated, wholly or in part, so the likelihood has no maximum and "
            "some coefficients are only as large as the fit let them grow. Use lam > 0."
        )
    elif trained.status == "stopped":
        warn(f"The fit stopped without reaching the minimum, about {trained.gap:.2g} above it.")
    return Model(record, unscored={"train": (trained.margins, codes, rows.weights)})


def _settle_classes(rows: Rows) -> Floats:
    """Sort the classes, drop those that have no weight, and return each one's total weight."""
    target, weights = rows.target, rows.weights
    counts = np.bincount(target.codes, minlength=len(target.levels))
    totals = counts if weights is None else np.bincount(target.codes, weights, len(counts))
    rows.target = labels.in_order(target, totals > 0)
    if rows.target is not target:
        if rows.target.codes.min() < 0:
            vars(rows).update(vars(rows.take(np.flatnonzero(rows.target.codes >= 0))))
        return _settle_classes(rows)
    labels.check_classes(target.levels, totals, rows.target_place)
    return totals.astype(np.float64)


def _link(
    rows: Rows, totals: Floats, multiclass: Literal["multinomial", "ovr"], positive: Any
) -> Link:
    classes = rows.target.levels
    outputs = 1 if len(classes) == 2 else len(classes)
    if rows.offset is not None and len(rows.offset) != outputs:
        shape = "(rows,)" if outputs == 1 else f"(rows, {outputs})"
        raise InputError(f"With {len(classes)} classes, the offset must have shape {shape}.")
    if outputs > 1:
        if positive is not None:
            raise InputError(f"positive is for two classes, and there are {listing(classes)}.")
        return Link(multiclass, None)
    if positive is None:
        return Link("binary", labels.default_positive(classes, totals))
    return Link("binary", labels.find(positive, classes, "positive"))


def _row_weights(rows: Rows, totals: Floats, class_weight: Any) -> Floats:
    weights = np.ones(rows.table.rows) if rows.weights is None else rows.weights
    if class_weight is None:
        return weights
    factors = totals.mean() / totals
    if isinstance(class_weight, Mapping):
        factors = np.ones(len(totals))
        for label, weight in class_weight.items():
            factors[labels.find(label, rows.target.levels, "class_weight")] = weight
    rows.notes.append(
        "class_weight shifts the probabilities: they no longer match how often each class occurs."
    )
    return np.asarray(weights * factors[rows.target.codes])


def _expansion(
    rows: Rows, positions: list[int], expand: Any, orders: Sequence[int]
) -> Expansion | None:
    columns: Sequence[int] = range(len(positions))
    if expand is not None:
        chosen = set()
        for name in options.listed(expand):
            by_index = isinstance(name, int | np.integer) and 0 <= name < len(rows.table.names)
            position = name if by_index else rows.table.find(name, "expand")
            if position not in positions:
                raise InputError(f"expand names {name!r}, which is not one of the model's inputs.")
            chosen.add(positions.index(position))
        columns = sorted(chosen)
    return Expansion(columns, orders) if columns and max(orders) > 1 else None
