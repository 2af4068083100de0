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
    FitRows,
    Json,
    Keep,
    ModelFile,
    OpenFile,
    Scheduler,
    TableFile,
    Target,
    Text,
    Toward,
    flag,
    output_flag,
)
from logitlab.dataset.grouping import PERIODS
from logitlab.errors import InputError
from logitlab.model import large_data
from logitlab.options.kinds import COLUMN, SETTINGS, SWITCH, Kind, items, one_of

_EFFECT_OPTIONS = {*arguments.OF_ERRORS, "scale", "at", "by"}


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
    decisions: Annotated[bool, Option("--decision-curve", help="The net benefits.")] = False,
    against: Annotated[Text, flag("MODEL", "Compare the scores with this model's.")] = None,
    out: TableFile = None,
    as_json: Json = False,
) -> None:
    """Score a model on labelled rows. By default the target is the column that it was fitted to."""
    arguments.check_output(out, model_file, data, target, against)
    output.check_table_suffix(out)
    tables = sum(map(bool, ("by" in options, lift, decisions, against)))
    if tables > 1 or (out and not tables):
        raise InputError("Give one of --by, --lift, --decision-curve and --against for a table.")
    model, file = load(model_file), open_file(data)
    if against:
        if scheduler or options.keys() - {"weights", "offset"}:
            raise InputError("--against takes only --target, --weights and --offset.")
        return output.show_table(
            model.compare(load(against), file, target, **options), out, as_json
        )
    with output.showing_progress(), arguments.on_cluster(file, scheduler) as rows:
        found = model.evaluate(rows, target, **options)
    if lift or decisions:
        output.show_table(found.lift if lift else found.decision_curve, out, as_json)
    elif "by" in options:
        groups = as_json and {str(group): one.to_dict() for group, one in found.items()}
        output.show(found.table, out, groups)
    else:
        output.show(found, None, as_json and found.to_dict())


@arguments.reading_files
@arguments.with_options("classes", title=(Kind("TEXT"), "The page's heading."))
def report(
    model_file: ModelFile,
    options: dict[str, Any],
    open_file: OpenFile,
    out: Annotated[str, output_flag("PAGE.html", "Where to write it.")],
    data: Annotated[Text, Argument(metavar="[DATA]", help="Labelled rows to judge it by.")] = None,
    target: Target = None,
) -> None:
    """Write a saved model's report. With new rows, it has their scores and their drift."""
    arguments.check_output(out, model_file, data, target)
    with output.showing_progress():
        load(model_file).report(out, data and open_file(data), target, **options)
    print(f"The report is in {out}")


@arguments.reading_files
@arguments.with_options(
    "weight_kind",
    **arguments.OF_ERRORS,
    interval=(Kind("wald|profile"), "profile needs DATA."),
    crude=(SWITCH, "Counts by level, and crude beside adjusted odds ratios. It needs DATA."),
    tests=(Kind("all"), "Also test the columns that have one term. It needs DATA."),
    scale=(Kind("ratio|probability"), "Risk ratios for --effects, or risks for --effect."),
    at=(SETTINGS, "For --effects: values to set in all rows."),
    by=(COLUMN, "For --effects: average each group of this column apart."),
    reference=(Kind("COL=LEVEL", _levels), "Other reference levels."),
    rare_levels=(SWITCH, "Also name the levels that have under 5 rows."),
)
def summary(
    model_file: ModelFile,
    options: dict[str, Any],
    open_file: OpenFile,
    data: FitRows = None,
    out: TableFile = None,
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
        test = model.compare(load(against), target=target, rows=file)
        words = (
            f"{test.name.capitalize()} {test.statistic:.6g} on {test.freedom} df: p = {test.p:.3g}"
        )
        print(json.dumps(test._asdict() | {"p": test.p}) if as_json else words)
        return
    if importance or effect:
        if effects or (importance and (effect or options)) or options.keys() - {"level", "scale"}:
            raise InputError(
                "--importance takes no other option, and --effect only --level and --scale."
            )
        found = model.effect(effect, file, **options) if effect else model.importance(file)
        return output.show_table(found, out, as_json)
    if effects and (unused := sorted(options.keys() - _EFFECT_OPTIONS)):
        raise InputError(f"--effects does not take --{unused[0].replace('_', '-')}.")
    if not effects and (unused := sorted(options.keys() & {"scale", "at", "by"})):
        raise InputError(f"--{unused[0]} is for --effects.")
    with output.showing_progress():
        table = (model.marginal_effects if effects else model.summary)(file, target, **options)
    output.show(table, out, as_json and output.model_as_json(model, table))
