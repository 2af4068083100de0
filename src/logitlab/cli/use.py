"""The commands that use a saved model."""

from typing import Annotated

from typer import Option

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
    Weights,
)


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
        )
    predictions.write(columns, out)


def evaluate(
    model_file: ModelFile,
    data: Data,
    target: Target = None,
    classes: Classes = None,
    weights: Weights = None,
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
        metrics = model.evaluate(file, target, weights=weights, offset=offset, classes=only)
    if as_json:
        output.print_json(metrics.to_dict())
    else:
        print(metrics)


def summary(model_file: ModelFile, as_json: Json = False) -> None:
    """Print a model's coefficients, in the units of its data."""
    model = load(model_file)
    if as_json:
        output.print_json(output.model_as_json(model))
    else:
        print(model.summary())
