"""`logitlab fit` and `logitlab refit`."""

import os
import shlex
import sys
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

from typer import Option

from logitlab import files
from logitlab.api import fitting, reporting
from logitlab.api.model import Model, load
from logitlab.cli import arguments, output
from logitlab.cli.arguments import (
    Data,
    Json,
    ModelFile,
    OpenFile,
    Scheduler,
    Target,
    Text,
    flag,
    output_flag,
)
from logitlab.errors import InputError
from logitlab.io import chunks
from logitlab.options.declared import DECLARATIONS

_Details = Annotated[bool, Option("--details", help="Print every coefficient and score.")]


class _Outputs(NamedTuple):
    model: str | None
    report: str | None
    as_json: bool
    in_detail: bool


@arguments.reading_files
@arguments.with_options(*DECLARATIONS)
def fit(
    data: Data,
    options: dict[str, Any],
    open_file: OpenFile,
    target: Target = None,
    out: Annotated[Text, output_flag("MODEL", "Save it here.")] = None,
    report: Annotated[Text, flag("PAGE.html", "Write a one-page report.")] = None,
    details: _Details = False,
    as_json: Json = False,
    scheduler: Scheduler = None,
) -> None:
    """Fit a model, and print what was decided and how well it scores.

    Example: logitlab fit churn.csv --target Churn -o churn.logit
    """
    _run(
        fitting.fit,
        data,
        target,
        options,
        open_file,
        _Outputs(out, report, as_json, details),
        scheduler,
    )


@arguments.reading_files
@arguments.with_options(*DECLARATIONS)
def refit(
    model_file: ModelFile,
    data: Data,
    options: dict[str, Any],
    open_file: OpenFile,
    target: Target = None,
    out: Annotated[Text, output_flag("MODEL", "Save it here.")] = None,
    report: Annotated[Text, flag("PAGE.html", "Write a one-page report.")] = None,
    details: _Details = False,
    as_json: Json = False,
    scheduler: Scheduler = None,
) -> None:
    """Fit new rows as MODEL was fitted: with its columns and options, but for those given here."""
    arguments.check_output(report, model_file)
    outputs = _Outputs(out, report, as_json, details)
    _run(load(model_file).refit, data, target, options, open_file, outputs, scheduler)


def _run(
    fitter: Callable[..., Model],
    data: str,
    target: str | None,
    options: dict[str, Any],
    open_file: OpenFile,
    outputs: _Outputs,
    scheduler: str | None,
) -> None:
    out, report, as_json, in_detail = outputs
    test, start = options.get("test"), options.get("start")
    start_file = start if isinstance(start, str) else None
    inputs = data, target, test, options.get("test_target")
    arguments.check_output(out, *inputs)
    arguments.check_output(report, *inputs, start_file)
    if out and report and os.path.realpath(out) == os.path.realpath(report):
        raise InputError(f"The model and the report cannot both be written to {out}.")
    if test is not None:
        options["test"] = open_file(test, sheet=None)
        # The test file is read only after the fit, which would be a long wait for this error.
        if not os.path.exists(os.path.expanduser(chunks.paths(options["test"])[0])):
            raise InputError(f"Cannot read {test}: No such file or directory.")
    if start_file:
        options["start"] = load(start_file)
    if report and not (test or "split" in options):
        # A report's verdict needs held-out rows. The model is the same with or without them.
        options.setdefault("cv", "auto")

    with output.showing_progress(), arguments.on_cluster(open_file(data), scheduler) as rows:
        model = fitter(rows, target, **options)
        if out is not None:
            model.save(out)
        if report is not None:
            command = shlex.join(["logitlab", *sys.argv[1:]])
            files.write_text(report, reporting.page(model, model.scores, command=command))
        results = output.fit_as_json(model) if as_json else output.fit_as_text(model, in_detail)
    print(results)
    if not as_json:
        print("\nNot saved: add -o MODEL to keep it." if out is None else f"\nSaved to {out}")
        if report is not None:
            print(f"The report is in {report}")
