"""The commands that use a saved model."""

import json
import sys
from typing import Annotated, Any

from typer import Argument, Option

from logitlab.api.explaining import Explainer
from logitlab.api.model import load
from logitlab.cli import arguments, output
from logitlab.cli.arguments import (
    Data,
    Json,
    Keep,
    ModelFile,
    OpenFile,
    Scheduler,
    Target,
    Text,
    Toward,
    flag,
    output_flag,
)
from logitlab.dataset.grouping import PERIODS
from logitlab.errors import InputError
from logitlab.model import large_data
from logitlab.options.kinds import COLUMN, NUMBERS, SWITCH, Kind, items, one_of

_EFFECT_OPTIONS = {"level", "covariance", "cluster"}


def _levels(text: str, flag: str) -> dict[str, str]:
    return dict(item.partition("=")[::2] for item in items(text) or ())


@arguments.reading_files
@arguments.with_options("offset", "memory")
def predict(
    model_file: ModelFile,
    data: Data,
    options: dict[str, Any],
    open_file: OpenFile,
    out: Annotated[Text, output_flag("FILE", "Write a .csv or .parquet file.")] = None,
    keep: Keep = None,
    interval: Annotated[
        float | None, flag("0.95", "Add confidence limits. It needs a fit with --lam 0.")
    ] = None,
    reasons: Annotated[int | None, flag("N", "Add each row's N main reasons.")] = None,
    toward: Toward = None,
) -> None:
    """Write each row's predicted class and probabilities, in order."""
    from logitlab.cli import predictions

    arguments.check_output(out, model_file, data)
    predictions.check_suffix(out)
    model = load(model_file)
    kept, offset = items(keep) or [], options.get("offset")
    explainer = (
        None if reasons is None and not toward else Explainer(model._record, reasons, toward)
    )
    with output.showing_progress(wanted=out is not None or not sys.stdout.isatty()):
        tables = large_data.tables(model._record, open_file(data), options.get("memory"), kept)
        settings = offset, kept, interval, explainer
        parts = (predictions.columns(model, table, *settings) for table in tables)
        predictions.write(parts, out)


@arguments.reading_files
@arguments.with_options(
    *("classes", "weights", "trials", "offset", "memory"),
    by=(COLUMN, "Score each group of this column, side by side."),
    period=(one_of(*PERIODS), "How --by groups dates. Default: month."),
)
def evaluate(
    model_file: ModelFile,
    data: Data,
    options: dict[str, Any],
    open_file: OpenFile,
    target: Target = None,
    scheduler: Scheduler = None,
    lift: Annotated[bool, Option("--lift", help="The lift and gain by decile.")] = False,
    out: Annotated[
        Text, output_flag("FILE", "With --by or --lift: a .csv, .md or .tex file.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Score a model on labelled rows. By default the target is the column that it was fitted to."""
    arguments.check_output(out, model_file, data, target)
    output.check_table_suffix(out)
    is_grouped = "by" in options
    if (lift and is_grouped) or (out and not (lift or is_grouped)):
        raise InputError("Give one of --by and --lift, which make the tables that -o can write.")
    model, file = load(model_file), open_file(data)
    with output.showing_progress(), arguments.on_cluster(file, scheduler) as rows:
        found = model.evaluate(rows, target, **options)
    if lift:
        output.show(found.lift, out, as_json and output.table_as_json(found.lift))
    elif is_grouped:
        groups = as_json and {str(group): one.to_dict() for group, one in found.items()}
        output.show(found.table, out, groups)
    else:
        output.show(found, None, as_json and found.to_dict())


@arguments.reading_files
@arguments.with_options(
    "weight_kind",
    level=(Kind("P", NUMBERS.parse), "The confidence level. Default: 0.95."),
    interval=(Kind("wald|profile"), "profile needs DATA."),
    covariance=(Kind("model|robust"), "The kind of covariance."),
    cluster=(COLUMN, "Cluster-robust standard errors. It needs DATA."),
    reference=(Kind("COL=LEVEL", _levels), "Other reference levels."),
    rare_levels=(SWITCH, "Also name the levels that have under 5 rows."),
)
def summary(
    model_file: ModelFile,
    options: dict[str, Any],
    open_file: OpenFile,
    data: Annotated[Text, Argument(metavar="[DATA]", help="The fit's rows, if needed.")] = None,
    out: Annotated[Text, output_flag("FILE", "Write a .csv, .md or .tex file.")] = None,
    effects: Annotated[bool, Option("--effects", help="Marginal effects over DATA.")] = False,
    importance: Annotated[bool, Option("--importance", help="Each column's importance.")] = False,
    effect: Annotated[Text, flag("COLUMN|A:B", "One column's or pair's effect.")] = None,
    against: Annotated[Text, flag("MODEL", "Test against this nested model.")] = None,
    target: Target = None,
    as_json: Json = False,
) -> None:
    """Print a model's coefficients in the units of its data and, with --lam 0, their statistics."""
    arguments.check_output(out, model_file, data, target, against)
    output.check_table_suffix(out)
    model, file = load(model_file), data and open_file(data)
    if against is not None:
        if out or options or effects or importance or effect:
            raise InputError("--against prints one test, and takes no other option but --json.")
        test = model.compare(load(against))
        words = f"Likelihood ratio {test.statistic:.6g} on {test.freedom} df: p = {test.p:.3g}"
        print(json.dumps(test._asdict() | {"p": test.p}) if as_json else words)
        return
    if importance or effect:
        if effects or (importance and (effect or options)) or options.keys() - {"level"}:
            raise InputError("--importance takes no other option, and --effect only --level.")
        found = model.effect(effect, file, **options) if effect else model.importance(file)
        return output.show(found, out, as_json and output.table_as_json(found))
    if effects and (unused := sorted(options.keys() - _EFFECT_OPTIONS)):
        raise InputError(f"--effects does not take --{unused[0].replace('_', '-')}.")
    with output.showing_progress():
        table = (model.marginal_effects if effects else model.summary)(file, target, **options)
    output.show(table, out, as_json and output.model_as_json(model, table))
