"""`fit`: rows -> encoding -> choice -> final fit -> findings -> scores -> model."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from logitlab.api.model import Model
from logitlab.dataset import streaming
from logitlab.diagnostics import findings
from logitlab.errors import warn
from logitlab.options.request import Request, requested
from logitlab.report import verdict
from logitlab.solvers.textbook import Method
from logitlab.training import candidates, final_fit, outlying_rows, part_scores, validation
from logitlab.training.callbacks import Step
from logitlab.training.features import Standardize


def fit(
    data: Any,
    target: Any = None,
    *,
    lam: float | Sequence[float] | Literal["auto"] = "auto",
    l1_ratio: float | Sequence[float] = 0.0,
    groups: Any = None,
    penalty_weights: Any = None,
    degree: int | Sequence[int] = 1,
    orders: Sequence[int] | None = None,
    expand: Sequence[str | int] | None = None,
    standardize: Standardize | Sequence[Standardize] | Literal["auto"] = "auto",
    intercept: bool = True,
    multiclass: Literal["multinomial", "ovr"] = "multinomial",
    positive: Any = None,
    classes: Sequence[Any] | None = None,
    weights: Any = None,
    weight_kind: Literal["count", "sampling"] | None = None,
    trials: Any = None,
    offset: Any = None,
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
    categorical: Sequence[str | int] = (),
    include: Sequence[str | int] = (),
    exclude: Sequence[str | int] = (),
    missing: Literal["impute", "drop", "error"] | None = None,
    na_values: Sequence[Any] | Mapping[str, Any] | None = None,
    not_missing: Sequence[str] = (),
    merge_levels: bool = True,
    day_first: bool | None = None,
    extremes: Literal["auto", "keep"] = "auto",
    split: Sequence[float] | None = None,
    cv: int | Literal["auto"] | None = None,
    group_by: Any = None,
    ordered: bool = False,
    metric: str = "log_loss",
    one_se: bool = False,
    test: Any = None,
    test_target: Any = None,
    threshold: float | str | None = None,
    costs: tuple[float, float] | None = None,
    firth: bool = False,
    method: Method = "auto",
    rate: float | None = None,
    steps: int | None = None,
    start: Any = None,
    callback: Callable[[Step], object] | None = None,
    memory: int | str | None = None,
    seed: int = 0,
) -> Model:
    """Minimise sum_i w_i logloss_i + lam ((1 - l1_ratio) |b|_2^2 / 2 + l1_ratio |b|_1).

    Args:
        data: A dense or sparse matrix, a data frame, a Dask array or DataFrame, or the path (or a
            `File`) of a file, folder or glob.
        target: The labels, the name of their column (or "first" or "last"), or a file of them.
            Or proportions; or a formula, such as "admit ~ gre + np.log(gpa) * C(rank)".
        lam: The penalty, which is scikit-learn's 1 / C. 0 is maximum likelihood. A list, or
            "auto" for a grid derived from the data, is chosen from by held-out rows.
        l1_ratio: 0 is ridge, 1 is lasso, and between is the elastic net. A list is chosen from.
        groups: The L1 part becomes the sum of each group's Euclidean norm. "columns" groups each
            category's levels. Or give lists of names, a mapping to them, or a label for each term.
        penalty_weights: They multiply each term's penalty, or each group's norm; 0 leaves it
            unpenalised. Give one for each, or a mapping from names. By default 1, and for a group
            the square root of its number of terms.
        degree: Use all polynomial terms up to this total degree. A list is chosen from.
        orders: Use only the terms of these total degrees, such as (1, 3).
        expand: Expand only these columns. The others stay linear.
        standardize: Which coefficients the penalty sees. True: those of terms with unit standard
            deviation. "shared": those of columns divided by their one largest magnitude, which
            suits pixels and counts. False: the raw ones. A list is chosen from. "auto" is True, but
            where lam is "auto" and most columns are rare, as words are, False is tried too.
        intercept: Whether the model has one.
        multiclass: One multinomial model, or "ovr": each class against the rest.
        positive: The class whose log-odds a binary model describes. By default it is the larger
            number, true or yes, and otherwise the rarer class.
        classes: Use only the rows of these classes.
        weights: An array or a column's name. A weight of 3 is three rows.
        weight_kind: What the weights mean, which standard errors depend on: "count" or "sampling".
        trials: An array or a column's name. The target is then successes, or their proportion.
        offset: An array or a column's name, added to the log-odds. With K > 2 classes its shape
            is (rows, K).
        class_weight: "balanced", or a weight for some or all classes. It shifts the probabilities.
        categorical: Columns to treat as categories, whatever they hold.
        include: Use only these columns. Naming only ones that would be left out puts them back.
        exclude: Columns to leave out.
        missing: What to do with blanks in a table. By default "drop" with lam=0, else "impute".
        na_values: More codes for a blank: a list, or one for each column.
        not_missing: Usual spellings of a blank, such as "NA", that are levels or classes here.
        merge_levels: Join levels, and classes, that differ only in spacing or letter case.
        day_first: Whether 01/02/2024 is in February, if the column does not show it.
        extremes: "auto": where lam is "auto" on a table, values far beyond the rest of their column
            are capped, and a code such as -999 gets a term of its own; other fits warn of them.
            "keep" takes every number as it is.
        split: Shares of the rows to fit, to choose by and to test on, or to fit and to test on.
        cv: The number of folds. By default 5, or one validation part on large data.
            "auto" validates in that way even if there is nothing to choose.
        group_by: An array or a column's name. Rows of one group are held out together.
        ordered: Hold out later rows, and fit only earlier ones.
        metric: The score to choose by: any of those of `Metrics`.
        one_se: Choose the simplest candidate within one standard error of the best.
        test: More data, which the finished model is scored on.
        test_target: Its labels, if they are not in the same column as those of `data`.
        threshold: The least probability at which the positive class is predicted, or the score to
            choose it by on held-out rows: "f1", "accuracy" or "balanced_accuracy".
        costs: Those of a false positive and of a false negative, from which the threshold follows.
        firth: Firth's bias-reduced fit of two classes, which is finite even if they separate.
        method: "auto", or a textbook optimiser to watch: "gd", "adam", "bfgs" or "cg".
        rate: The learning rate of "gd" and "adam". By default 0.1.
        steps: How many steps "gd" and "adam" take, and the others may. By default 1,000.
        start: A model, or coefficients as in `summary().coef`, to start from.
        callback: Called with a `Step` after each step.
        memory: A budget such as "2GB". Larger files are streamed. By default, half of the memory.
        seed: For splits, folds and the row samples that steer a large fit.

    Raises:
        InputError: The data or an option cannot be used.
    """
    request = requested(locals())
    with streaming.opened(request) as rows, candidates.encoded(rows, request) as (encoding, tried):
        rows = outlying_rows.silenced(rows, encoding, tried[0])
        choice = validation.choose(rows, encoding, tried, request)
        fitted = final_fit.train(rows, encoding, choice, request)
        record, study = findings.examined(fitted, request)
        scored = part_scores.of_parts(fitted)
        record = part_scores.with_threshold(record, scored, request)
    scored |= part_scores.of_test(record, request)
    record.notes.extend(part_scores.cautions(record, scored, request))
    if record.status != "converged":
        warn(verdict.ending(record))
    kept = rows.worth_keeping(fitted.trained, study is not None)
    return Model(record, unscored=scored, rows=kept, study=study)


def request_of(data: Any, target: Any, **given: Any) -> Request:
    """For the functions that pass their options on as if to `fit`."""
    arguments = inspect.signature(fit).bind(data, target, **given)
    arguments.apply_defaults()
    return requested(arguments.arguments)
