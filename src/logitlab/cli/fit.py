"""`logitlab fit`."""

import os
from collections import defaultdict
from typing import Annotated, Any

from typer import Option

from logitlab.api import fitting
from logitlab.api.model import load
from logitlab.cli import arguments, output
from logitlab.cli.arguments import (
    Classes,
    Data,
    Decimal,
    Header,
    Json,
    Memory,
    Names,
    Offset,
    Scheduler,
    Separator,
    Sheet,
    Target,
    Trials,
    WeightKind,
    Weights,
    items,
    numbers,
)
from logitlab.errors import InputError
from logitlab.io import chunks
from logitlab.io.reading import File

_SWITCHES = {"true": True, "yes": True, "false": False, "no": False, "none": False}
Text = str | None


def _panel(title: str) -> Any:
    return lambda metavar, text, *flags: Option(
        *flags, metavar=metavar, help=text, rich_help_panel=title
    )


_model, _columns, _tuning = map(_panel, ("The model", "The columns", "Validation"))
_textbook = _panel("Textbook optimisers")


def fit(
    data: Data,
    target: Target = None,
    out: Annotated[
        Text, Option("--output", "-o", metavar="MODEL", help="Save the model here.")
    ] = None,
    report: Annotated[
        Text, Option(metavar="PAGE.html", help="Write a one-page report, with held-out scores.")
    ] = None,
    lam: Annotated[
        str, _model("N|N,N", "The penalty, 1/C, or values to choose from. 0 is maximum likelihood.")
    ] = "auto",
    l1_ratio: Annotated[
        str, _model("N|N,N", "0 is ridge, 1 is lasso, between is the elastic net; or choose one.")
    ] = "0",
    groups: Annotated[
        Text, _model("columns|A+B,C+D", "Terms that are zero together: each category's, or these.")
    ] = None,
    penalty_weights: Annotated[
        Text, _model("A=0,B=2|N,N", "Multiply the penalty of terms or groups. 0 lifts it.")
    ] = None,
    standardize: Annotated[
        str,
        _model(
            "KIND",
            "What the penalty sees: true (terms of unit deviation), shared (for pixels and "
            "counts) or false (raw terms). A list is chosen from. auto is true, but tries false "
            "too where most columns are rare.",
        ),
    ] = "auto",
    degree: Annotated[
        str, _model("N|N,N", "Use polynomial terms up to this degree, or choose one.")
    ] = "1",
    orders: Annotated[Text, _model("1,3", "Use only terms of these degrees.")] = None,
    expand: Annotated[Text, _model("A,B", "Expand only these columns.")] = None,
    multiclass: Annotated[
        str, _model("KIND", "multinomial, or ovr: each class against the rest.")
    ] = "multinomial",
    positive: Annotated[Text, _model("CLASS", "The class whose log-odds are modelled.")] = None,
    class_weight: Annotated[
        Text, _model("A=2,B=1", "Weights for classes, or balanced. They shift probabilities.")
    ] = None,
    firth: Annotated[
        bool, _model(None, "Firth's fit, which is finite under separation.", "--firth")
    ] = False,
    intercept: Annotated[bool, _model(None, "Whether the model has an intercept.")] = True,
    threshold: Annotated[
        Text,
        _model(
            "P|SCORE",
            "Predict the positive class from this probability, or choose it by "
            "f1, accuracy or balanced_accuracy.",
        ),
    ] = None,
    costs: Annotated[
        Text, _model("FP,FN", "The two errors' costs, which set the threshold.")
    ] = None,
    categorical: Annotated[Text, _columns("A,B", "Treat these as categories.")] = None,
    include: Annotated[
        Text, _columns("A,B", "Use only these, or put back ones that were left out.")
    ] = None,
    exclude: Annotated[Text, _columns("A,B", "Leave these out.")] = None,
    missing: Annotated[
        Text, _columns("HOW", "impute, drop or error. By default drop with --lam 0, else impute.")
    ] = None,
    na_values: Annotated[
        Text, _columns("X,COL=Y", "More codes for a blank, in all columns or in one.")
    ] = None,
    not_missing: Annotated[
        Text, _columns("NA,?", "Usual spellings of a blank that are levels or classes here.")
    ] = None,
    merge_levels: Annotated[
        bool,
        _columns(
            None,
            "Join levels that differ only in spacing or case.",
            "--merge-levels/--no-merge-levels",
        ),
    ] = True,
    day_first: Annotated[
        bool | None,
        _columns(
            None, "How to read 01/02/2024, if that is not plain.", "--day-first/--month-first"
        ),
    ] = None,
    extremes: Annotated[
        str,
        _columns("auto|keep", "auto caps wild values and sets codes such as -999 apart, or warns."),
    ] = "auto",
    test: Annotated[Text, _tuning("FILE", "Score the finished model on this file.")] = None,
    test_target: Annotated[
        Text, _tuning("COLUMN|FILE", "Its labels, if they are elsewhere.")
    ] = None,
    split: Annotated[
        Text, _tuning("70/15/15", "Shares to fit, to choose by and to test on.")
    ] = None,
    cv: Annotated[
        int | None, _tuning("N", "Folds. By default 5, or one part on large data.")
    ] = None,
    group_by: Annotated[Text, _tuning("COLUMN", "Hold out rows of one group together.")] = None,
    ordered: Annotated[
        bool, _tuning(None, "Hold out later rows, and fit earlier ones.", "--ordered")
    ] = False,
    metric: Annotated[
        str, _tuning("SCORE", "The score to choose by, such as auc or f1.")
    ] = "log_loss",
    one_se: Annotated[
        bool,
        _tuning(None, "Take the simplest model within a standard error of the best.", "--one-se"),
    ] = False,
    method: Annotated[str, _textbook("NAME", "auto, or gd, adam, bfgs or cg.")] = "auto",
    rate: Annotated[
        float | None, _textbook("N", "The rate of gd and adam. By default 0.1.")
    ] = None,
    steps: Annotated[int | None, _textbook("N", "The most steps. By default 1,000.")] = None,
    start: Annotated[
        Text, _textbook("N,N|MODEL", "The intercept and coefficients to start from, or a model.")
    ] = None,
    seed: Annotated[int, _tuning("N", "The seed of splits, folds and samples.")] = 0,
    classes: Classes = None,
    weights: Weights = None,
    weight_kind: WeightKind = None,
    trials: Trials = None,
    offset: Offset = None,
    as_json: Json = False,
    memory: Memory = None,
    scheduler: Scheduler = None,
    names: Names = None,
    header: Header = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    separator: Separator = None,
) -> None:
    """Fit a model, and print what was decided and how well it scores.

    Example: logitlab fit churn.csv --target Churn -o churn.logit
    """
    arguments.check_output(out, data, target, test, test_target)
    arguments.check_output(report, data, target, test, test_target, start)
    if out and report and os.path.realpath(out) == os.path.realpath(report):
        raise InputError(f"The model and the report cannot both be written to {out}.")
    if test is not None and not all(
        os.path.exists(os.path.expanduser(one)) for one in chunks.paths(File(test))
    ):  # before the long work
        raise InputError(f"Cannot read {test}: No such file or directory.")
    options: dict[str, Any] = {
        "lam": lam if lam == "auto" else numbers(lam, "--lam"),
        "l1_ratio": numbers(l1_ratio, "--l1-ratio"),
        "groups": _groups(groups),
        "penalty_weights": _penalty_weights(penalty_weights),
        "degree": numbers(degree, "--degree", int),
        "orders": numbers(orders, "--orders", int),
        "standardize": [_SWITCHES.get(kind, kind) for kind in items(standardize.lower()) or ()],
        "multiclass": multiclass,
        "class_weight": _class_weight(class_weight),
        "threshold": threshold
        if not threshold or threshold[0].isalpha()
        else numbers(threshold, "--threshold")[0],
        "costs": numbers(costs, "--costs"),
        "categorical": items(categorical),
        "include": items(include),
        "exclude": items(exclude),
        "missing": missing,
        "not_missing": items(not_missing),
        "extremes": extremes,
        "weight_kind": weight_kind,
        "method": method,
        "na_values": _na_values(na_values),
        "test": test and arguments.file(test, names, header, decimal, None, separator),
        # A report's verdict needs held-out rows. The model is the same with or without them.
        "cv": "auto" if report and cv is None and not (test or split) else cv,
        "start": load(start) if start and os.path.isfile(start) else numbers(start, "--start"),
        "split": numbers(split and split.replace("/", ","), "--split"),
    }
    file = arguments.file(data, names, header, decimal, sheet, separator)
    with output.showing_progress(), arguments.reached(file, scheduler) as rows:
        model = fitting.fit(
            rows,
            target,
            expand=items(expand),
            intercept=intercept,
            positive=positive,
            classes=items(classes),
            weights=weights,
            offset=offset,
            merge_levels=merge_levels,
            day_first=day_first,
            firth=firth,
            trials=trials,
            memory=memory,
            rate=rate,
            steps=steps,
            group_by=group_by,
            ordered=ordered,
            metric=metric,
            one_se=one_se,
            test_target=test_target,
            seed=seed,
            **options,
        )
        if out is not None:
            model.save(out)
        if report is not None:
            model.report(report)
    if as_json:
        output.print_json(output.model_as_json(model, model.summary()))
        return
    output.print_fit(model)
    print("\nNot saved: add -o MODEL to keep it." if out is None else f"\nSaved to {out}")
    if report is not None:
        print(f"The report is in {report}")


def _class_weight(text: Text) -> str | dict[str, float] | None:
    return text if text in (None, "balanced") else _pairs(text, "--class-weight takes balanced or")


def _penalty_weights(text: Text) -> Any:
    if text and "=" in text:
        return _pairs(text, "--penalty-weights takes numbers or")
    values = numbers(text, "--penalty-weights")
    return values[0] if values and len(values) == 1 else values


def _pairs(text: Text, usage: str) -> dict[str, float]:
    try:
        pairs = (item.rsplit("=", 1) for item in items(text) or ())
        return {label.strip(): float(weight) for label, weight in pairs}
    except ValueError:
        raise InputError(f"{usage} A=2,B=1, not {text!r}.") from None


def _groups(text: Text) -> Any:
    """Names joined by +, or a whole number for each term."""
    parts = items(text) or []
    if text is None or text == "columns":
        return text
    if all(map(str.isdecimal, parts)):
        return [int(part) for part in parts]
    return {part: [name.strip() for name in part.split("+")] for part in parts}


def _na_values(text: Text) -> dict[Text, list[str]]:
    codes = defaultdict(list)
    for item in items(text) or ():
        column, _, code = item.rpartition("=")
        codes[column or None].append(code)
    return codes
