"""`fit`: file -> table -> schema -> tuning -> training -> model."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np

from logitlab import threads
from logitlab.api import options, preparation, validation
from logitlab.api.model import Model
from logitlab.api.preparation import Encoding, Prepared
from logitlab.arrays import Floats
from logitlab.data.features import NotFiniteError, Standardize, features
from logitlab.data.inputs import refuse_nonfinite
from logitlab.data.learning import Wishes
from logitlab.data.readers import Hints, as_table
from logitlab.data.rows import gather
from logitlab.errors import InputError, warn
from logitlab.model import prediction
from logitlab.model.prediction import Labelled
from logitlab.model.record import Record
from logitlab.model.training import train
from logitlab.report.metrics import TITLES
from logitlab.tuning import search, suspicions
from logitlab.tuning import threshold as thresholds
from logitlab.tuning.splits import TEST, TRAIN, VALIDATION


def fit(
    data: Any,
    target: Any = None,
    *,
    lam: float | Sequence[float] | Literal["auto"] = "auto",
    degree: int | Sequence[int] = 1,
    orders: Sequence[int] | None = None,
    expand: Sequence[str | int] | None = None,
    standardize: Standardize | Sequence[Standardize] = True,
    intercept: bool = True,
    multiclass: Literal["multinomial", "ovr"] = "multinomial",
    positive: Any = None,
    classes: Sequence[Any] | None = None,
    weights: Any = None,
    offset: Any = None,
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
    categorical: Sequence[str | int] = (),
    include: Sequence[str | int] = (),
    exclude: Sequence[str | int] = (),
    missing: Literal["impute", "drop", "error"] | None = None,
    na_values: Sequence[Any] | Mapping[str, Any] | None = None,
    merge_levels: bool = True,
    day_first: bool | None = None,
    split: Sequence[float] | None = None,
    cv: int | None = None,
    group_by: Any = None,
    ordered: bool = False,
    metric: str = "log_loss",
    one_se: bool = False,
    test: Any = None,
    test_target: Any = None,
    threshold: float | str | None = None,
    costs: tuple[float, float] | None = None,
    seed: int = 0,
) -> Model:
    """Minimise sum_i w_i logloss_i + lam |b|^2 / 2. The intercept is not penalised.

    Args:
        data: A dense or sparse matrix, a data frame, or a path (or a `File`).
        target: The labels, the name of their column (or "first" or "last"), or a file of them.
        lam: The ridge penalty, which is scikit-learn's 1 / C. 0 is maximum likelihood. A list, or
            "auto" for a grid derived from the data, is chosen from by held-out rows.
        degree: Use all polynomial terms up to this total degree. A list is chosen from.
        orders: Use only the terms of these total degrees, such as (1, 3).
        expand: Expand only these columns. The others stay linear.
        standardize: Which coefficients the penalty sees. True: those of terms with unit standard
            deviation. "shared": those of columns divided by their one largest magnitude, which
            suits pixels and counts. False: the raw ones. A list is chosen from.
        intercept: Whether the model has one.
        multiclass: One multinomial model, or "ovr": each class against the rest.
        positive: The class whose log-odds a binary model describes. By default it is the larger
            number, true or yes, and otherwise the rarer class.
        classes: Use only the rows of these classes.
        weights: An array or a column's name. A weight of 3 is three rows.
        offset: An array or a column's name, added to the log-odds. With K > 2 classes its shape
            is (rows, K).
        class_weight: "balanced", or a weight for some or all classes. It shifts the probabilities.
        categorical: Columns to treat as categories, whatever they hold.
        include: Use only these columns. Naming only ones that would be left out puts them back.
        exclude: Columns to leave out.
        missing: What to do with blanks in a table. By default "drop" with lam=0, else "impute".
        na_values: More codes for a blank: a list, or one for each column.
        merge_levels: Join levels, and classes, that differ only in spacing or letter case.
        day_first: Whether 01/02/2024 is in February, if the column does not show it.
        split: Shares of the rows to fit, to choose by and to test on, or to fit and to test on.
        cv: The number of folds. By default 5, or one validation part on large data.
        group_by: An array or a column's name. Rows of one group are held out together.
        ordered: Hold out later rows, and fit only earlier ones.
        metric: The score to choose by: any of those of `Metrics`.
        one_se: Choose the simplest candidate within one standard error of the best.
        test: More data, which the finished model is scored on.
        test_target: Its labels, if they are not in the same column as those of `data`.
        threshold: The least probability at which the positive class is predicted, or the score to
            choose it by on held-out rows: "f1", "accuracy" or "balanced_accuracy".
        costs: Those of a false positive and of a false negative, from which the threshold follows.
        seed: For splits, folds and the row samples that steer a large fit.

    Raises:
        InputError: The data or an option cannot be used.
    """
    candidates = options.candidates(lam, degree, orders, standardize)
    plan = options.validation(split, cv, ordered, seed, metric, one_se)
    outcome = options.outcome(multiclass, positive, class_weight, threshold, costs)
    wishes = options.wishes(
        categorical, include, exclude, missing, na_values, merge_levels, day_first
    )
    intercept, unpenalised = options.flag(intercept, "intercept"), candidates.lams == [0]
    only = None if classes is None else options.listed(classes)
    if test is not None and plan.shares and plan.shares[TEST]:
        raise InputError(
            "Give test or a split with a test part, not both. Try split=(0.8, 0.2, 0)."
        )

    table = as_table(data, _hints(wishes, target, group_by, weights, offset))
    rows = gather(table, target, weights, offset, only, group_by, wishes.na_values)
    prepared = preparation.prepare(rows, wishes, plan, outcome, intercept, drop=unpenalised)
    with threads.parallel(_is_large(prepared, candidates)), np.errstate(all="ignore"):
        encoding = prepared.encode(wishes, with_references=unpenalised)
        recipes = preparation.recipes(prepared, encoding.schema, candidates, expand)
        with _naming_bad_values(prepared, encoding):
            choice = search.Choice(recipes[0], (candidates.lams or [0.0])[0], plan.metric)
            if candidates.are_several or plan.folds or isinstance(outcome.threshold, str):
                choice = validation.choose(
                    prepared, encoding.encoded, recipes, candidates.lams, plan
                )
                if choice.lam == 0 and not unpenalised:
                    encoding = prepared.encode(wishes, with_references=True)
            record, margins = _trained(prepared, encoding, choice)
        parts = _parts(prepared, margins, choice)
        if isinstance(outcome.threshold, str):
            record = _with_threshold(record, parts["validation"], outcome.threshold)
        if len(parts) > 1 or test is not None or table.origin:
            record.notes.extend(
                suspicions.dominant_column(record, encoding.encoded, prepared.training)
            )
        if len(parts) > 1 and not plan.splitter.ordered:
            record.notes.extend(suspicions.drift(prepared.task.codes, prepared.task.classes))
    if test is not None:
        parts["test"] = _tested(record, test, test_target, weights, only)
    _warn_of_status(record)
    return Model(record, unscored=parts)


def _is_large(prepared: Prepared, candidates: options.Candidates) -> bool:
    """A small fit leaves BLAS's threads alone, since it is too small for BLAS to use them."""
    table = prepared.rows.table
    if not table.is_matrix or max(candidates.orders[-1]) > 1:
        return True
    return table.rows * len(table.names) * prepared.task.classes > 10_000


@contextmanager
def _naming_bad_values(prepared: Prepared, encoding: Encoding) -> Iterator[None]:
    """A matrix is not scanned for NaN beforehand: its first statistics show it for free."""
    try:
        yield
    except NotFiniteError:
        table = prepared.rows.table
        positions = [prepared.survey.positions[at] for at in encoding.schema.numeric]
        refuse_nonfinite(table, positions, encoding.encoded.numbers)
        raise InputError(
            f"The values in {table.place()} are so large that they overflow."
        ) from None


def _hints(wishes: Wishes, target: Any, group_by: Any, *others: Any) -> Hints:
    verbatim = [name for name in (target, group_by, *wishes.categorical) if isinstance(name, str)]
    return Hints([*verbatim, *(name for name in others if isinstance(name, str))], verbatim)


def _trained(
    prepared: Prepared, encoding: Encoding, choice: search.Choice
) -> tuple[Record, Floats]:
    """The model of the training rows, and its margins on all rows."""
    rows, parts, task = prepared.rows, prepared.parts, prepared.training
    terms = features(encoding.encoded, task.weights, choice.recipe)
    trained = train(terms, task, choice.lam, None if terms.rotation else choice.near)
    counts = (
        np.ones(len(task.codes)) if rows.weights is None and parts is not None else rows.weights
    )
    size = len(task.codes) if counts is None else counts.sum(where=parts is None or parts == TRAIN)
    record = Record(
        schema=encoding.schema,
        target=rows.name_of("target"),
        offset=rows.name_of("offset") or rows.offset is not None,
        classes=rows.target.levels,
        link=task.link,
        predictor=trained.predictor,
        factors=terms.factors,
        coef=trained.coef,
        intercept=trained.intercept,
        has_intercept=task.intercept,
        lam=choice.lam,
        standardize=choice.recipe.standardize,
        status=trained.status,
        gap=trained.gap,
        history=trained.history / size,
        passes=trained.passes + 1,
        metric=choice.metric,
        trials=list(choice.trials),
        notes=[*rows.notes, *encoding.notes, *choice.notes],
    )
    return record, trained.margins


def _parts(prepared: Prepared, margins: Floats, choice: search.Choice) -> dict[str, Labelled]:
    """The rows behind each score."""
    everything = Labelled(margins, prepared.task.codes, prepared.rows.weights)
    if prepared.parts is None:
        parts = {"train": everything}
    else:
        codes = {"train": TRAIN, "validation": VALIDATION, "test": TEST}
        found = {name: np.flatnonzero(prepared.parts == code) for name, code in codes.items()}
        parts = {name: everything.take(rows) for name, rows in found.items() if len(rows)}
    if choice.held_out and "validation" not in parts:
        held, margins = choice.held_out
        parts["validation"] = everything.take(held)._replace(margins=margins)
    return {name: parts[name] for name in ("train", "validation", "test") if name in parts}


def _tested(
    record: Record, test: Any, target: Any, weights: Any, only: Sequence[Any] | None
) -> Labelled:
    """The test rows, weighted if they have the column of weights too."""
    name = record.target if target is None else target
    table = prediction.table_for(record, test, [name] if isinstance(name, str) else [])
    weighted = isinstance(weights, str) and table.search([weights]) != [None]
    rows, notes = prediction.labelled(
        record, table, target, weights if weighted else None, None, only
    )
    record.notes.extend(notes)
    return rows


def _with_threshold(record: Record, held_out: Labelled, metric: str) -> Record:
    threshold = thresholds.choose(held_out, record.link.positive or 0, metric)
    record.notes.append(f"Chose the threshold by {TITLES[metric]} on the validation rows.")
    return dataclasses.replace(record, link=record.link._replace(threshold=threshold))


def _warn_of_status(record: Record) -> None:
    if record.status == "separated":
        warn(
            "The classes are separated, wholly or in part, so the likelihood has no maximum and "
            "some coefficients are only as large as the fit let them grow. Use lam > 0."
        )
    elif record.status == "stopped":
        warn(f"The fit stopped without reaching the minimum, about {record.gap:.2g} above it.")
