"""The commands for a paper: contrasts, adjusted risks, diagnostics, a bootstrap and a screen."""

from typing import Annotated, Any

from typer import Argument

from logitlab.api import screening
from logitlab.api.model import load
from logitlab.cli import arguments, output
from logitlab.cli.arguments import (
    Data,
    FitRows,
    Json,
    ModelFile,
    OpenFile,
    TableFile,
    Target,
    Text,
    flag,
)
from logitlab.errors import InputError
from logitlab.options.kinds import COLUMN, NAMES, SETTINGS, WHOLE_NUMBERS, Kind

_COUNT = Kind("N", WHOLE_NUMBERS.parse)
_TABLES = "rows", "columns", "tests"


def _checked(out: str | None, *inputs: str | None) -> None:
    arguments.check_output(out, *inputs)
    output.check_table_suffix(out)


@arguments.reading_files
@arguments.with_options(
    at=(SETTINGS, "Values of the columns that they interact with."), **arguments.OF_ERRORS
)
def contrast(
    model_file: ModelFile,
    a: Annotated[str, Argument(metavar="A", help="A setting, such as age=60,sex=male.")],
    b: Annotated[str, Argument(metavar="B", help="The setting to compare it with.")],
    options: dict[str, Any],
    open_file: OpenFile,
    data: FitRows = None,
    target: Target = None,
    out: TableFile = None,
    as_json: Json = False,
) -> None:
    """The odds ratio of one setting against another, through any splines and interactions."""
    _checked(out, model_file, data, target)
    settings = SETTINGS.parse(a, "A"), SETTINGS.parse(b, "B")
    found = load(model_file).contrast(
        *settings, data=data and open_file(data), target=target, **options
    )
    output.show_table(found, out, as_json)


@arguments.reading_files
@arguments.with_options(
    at=(SETTINGS, "Values to set in all rows, or columns to go through."),
    by=(COLUMN, "Average each group of this column apart."),
    **arguments.OF_ERRORS,
)
def risks(
    model_file: ModelFile,
    data: Data,
    options: dict[str, Any],
    open_file: OpenFile,
    target: Target = None,
    out: TableFile = None,
    as_json: Json = False,
) -> None:
    """Adjusted risks: the average probability over DATA, with some values set in every row."""
    _checked(out, model_file, data, target)
    with output.showing_progress():
        found = load(model_file).adjusted_risks(data=open_file(data), target=target, **options)
    output.show_table(found, out, as_json)


@arguments.reading_files
@arguments.with_options("weight_kind")
def diagnostics(
    model_file: ModelFile,
    data: Data,
    options: dict[str, Any],
    open_file: OpenFile,
    target: Target = None,
    table: Annotated[Text, flag("|".join(_TABLES), "Give only this table. -o writes rows.")] = None,
    out: TableFile = None,
    as_json: Json = False,
) -> None:
    """Influential rows, collinearity and goodness of fit, of a fit to DATA with --lam 0."""
    _checked(out, model_file, data, target)
    if table not in (None, *_TABLES):
        raise InputError(f"--table must be one of {', '.join(_TABLES)}, not {table!r}.")
    with output.showing_progress():
        found = load(model_file).diagnostics(open_file(data), target, **options)
    if table or out:
        return output.show_table(getattr(found, table or "rows"), out, as_json)
    output.show(
        found,
        None,
        as_json and {name: output.table_as_json(getattr(found, name)) for name in _TABLES},
    )


@arguments.reading_files
@arguments.with_options("seed", bootstrap=(_COUNT, "The number of resamples. Default: 500."))
def validate(
    model_file: ModelFile,
    data: Data,
    options: dict[str, Any],
    open_file: OpenFile,
    target: Target = None,
    out: TableFile = None,
    as_json: Json = False,
) -> None:
    """Correct the training scores for optimism, by repeating the whole fit on resamples of DATA."""
    _checked(out, model_file, data, target)
    with output.showing_progress():
        found = load(model_file).validate(open_file(data), target, **options)
    output.show_table(found, out, as_json)


@arguments.reading_files
@arguments.with_options(
    *("weights", "weight_kind", "offset", "trials", "positive", "classes", "categorical"),
    *("na_values", "firth", "exclude"),
    adjust=(NAMES, "The covariates of every fit."),
    columns=(NAMES, "Screen only these columns."),
    level=arguments.OF_ERRORS["level"],
)
def screen(
    data: Data,
    options: dict[str, Any],
    open_file: OpenFile,
    target: Target = None,
    out: TableFile = None,
    as_json: Json = False,
) -> None:
    """Fit the target to each column in turn, with the same covariates, and adjust the p-values."""
    _checked(out, data, target)
    with output.showing_progress():
        found = screening.screen(open_file(data), target, **options)
    output.show_table(found, out, as_json)
