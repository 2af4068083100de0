"""The commands that use a saved model."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from logitlab.api.model import load
from logitlab.cli import arguments, output
from logitlab.cli.arguments import (
    Classes,
    Data,
    Decimal,
    Header,
    Json,
    ModelFile,
    Names,
    Offset,
    Sheet,
    Target,
    Trials,
    WeightKind,
    Weights,
)
from logitlab.errors import InputError

_EXPORTS = {".csv": "to_csv", ".md": "to_markdown", ".tex": "to_latex"}
Text = str | None


def predict(
    model_file: ModelFile,
    data: Data,
    out: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Write a .csv or .parquet file, not stdout."),
    ] = None,
    keep: Annotated[
        str | None, Option(metavar="A,B", help="Copy these columns, such as an id, to the output.")
    ] = None,
    interval: Annotated[
        float | None,
        Option(metavar="0.95", help="Add confidence limits. It needs a fit with --lam 0."),
    ] = None,
    offset: Offset = None,
    names: Names = None,
    header: Header = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Write each row's predicted class and probabilities, in order."""
    from logitlab.cli import predictions

    arguments.check_output(out, model_file, data)
    predictions.check_kind(out)
    model = load(model_file)
    with output.showing_progress():
        columns = predictions.columns(
            model,
            arguments.file(data, names, header, decimal, sheet),
            offset,
            arguments.items(keep) or [],
            interval,
        )
    predictions.write(columns, out)


def evaluate(
    model_file: ModelFile,
    data: Data,
    target: Target = None,
    classes: Classes = None,
    weights: Weights = None,
    trials: Trials = None,
    offset: Offset = None,
    as_json: Json = False,
    names: Names = None,
    header: Header = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Score a model on labelled rows. By default the target is the column that it was fitted to."""
    model, file = load(model_file), arguments.file(data, names, header, decimal, sheet)
    with output.showing_progress():
        only = arguments.items(classes)
        metrics = model.evaluate(
            file, target, weights=weights, offset=offset, classes=only, trials=trials
        )
    if as_json:
        output.print_json(metrics.to_dict())
    else:
        print(metrics)


def summary(
    model_file: ModelFile,
    data: Annotated[
        Text, Argument(metavar="[DATA]", help="The rows of the fit, for what needs them again.")
    ] = None,
    out: Annotated[
        Text, Option("--output", "-o", metavar="FILE", help="Write a .csv, .md or .tex file.")
    ] = None,
    level: Annotated[float, Option(metavar="P", help="That of the intervals.")] = 0.95,
    interval: Annotated[Text, Option(metavar="wald|profile", help="profile needs DATA.")] = None,
    covariance: Annotated[Text, Option(metavar="model|robust", help="The kind of error.")] = None,
    cluster: Annotated[
        Text, Option(metavar="COLUMN", help="Cluster the errors. It needs DATA.")
    ] = None,
    reference: Annotated[Text, Option(metavar="COL=LEVEL", help="Other reference levels.")] = None,
    effects: Annotated[
        bool, Option("--effects", help="Average marginal effects over DATA.")
    ] = False,
    against: Annotated[
        Text, Option(metavar="MODEL", help="Test against this nested model.")
    ] = None,
    weight_kind: WeightKind = None,
    target: Target = None,
    as_json: Json = False,
    names: Names = None,
    header: Header = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Print a model's coefficients in the units of its data and, with --lam 0, their statistics."""
    arguments.check_output(out, model_file, data, target, against)
    if out is not None and (ending := Path(out).suffix.lower()) not in _EXPORTS:
        raise InputError(f"A summary is written as .csv, .md or .tex, not as {out}.")
    model, file = load(model_file), data and arguments.file(data, names, header, decimal, sheet)
    if against is not None:
        test = model.compare(load(against))
        words = f"Likelihood ratio {test.statistic:.6g} on {test.freedom} df: p = {test.p:.3g}"
        print(json.dumps(test._asdict() | {"p": test.p}) if as_json else words)
        return
    errors: dict[str, Any] = {"level": level, "covariance": covariance, "cluster": cluster}
    with output.showing_progress():
        if effects:
            table = model.marginal_effects(file, target, **errors)
        else:
            levels = dict(item.partition("=")[::2] for item in arguments.items(reference) or ())
            errors |= {"interval": interval, "reference": levels, "weight_kind": weight_kind}
            table = model.summary(file, target, **errors)
    if out is not None:
        getattr(table, _EXPORTS[ending])(out)
        print(f"Saved to {out}")
    elif as_json:
        output.print_json(output.model_as_json(model, table))
    else:
        print(table)
