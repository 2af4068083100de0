"""The commands that take a saved model to production, and watch it there."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Exit

from logitlab.api.explaining import Explainer
from logitlab.api.model import load
from logitlab.api.monitoring import USUAL_LIMIT
from logitlab.cli import arguments, output
from logitlab.cli.arguments import (
    Data,
    Json,
    Keep,
    ModelFile,
    OpenFile,
    Scheduler,
    TableFile,
    Text,
    Toward,
    flag,
    output_flag,
)
from logitlab.errors import InputError
from logitlab.model import large_data
from logitlab.model.prediction import NewRows
from logitlab.options.kinds import NAMES, NUMBERS, Kind, items
from logitlab.report.text import printable
from logitlab.table.table import Column

DRIFTED = 3  # the exit status. A crash is 1, and bad input is 2.
_PRINTED_ROWS = 20
_NUMBER = Kind("N", NUMBERS.parse)
_OF_A_QUERY = {
    "dialect": (
        Kind("NAME"),
        "duckdb (the default), sqlite, postgres, bigquery, snowflake or spark.",
    ),
    "table": (Kind("NAME"), "The table that the query reads. Default: data."),
    "keep": (NAMES, "Columns, such as an id, that the query gives too."),
}
Reference = Annotated[Text, flag("DATA", "Rows to compare with, in place of the training rows.")]


@arguments.reading_files
@arguments.with_options("offset", "memory")
def explain(
    model_file: ModelFile,
    data: Data,
    options: dict[str, Any],
    open_file: OpenFile,
    out: Annotated[Text, output_flag("FILE", "Write all rows to a .csv or .parquet file.")] = None,
    top: Annotated[int | None, flag("N", "Give only each row's N main reasons.")] = None,
    toward: Toward = None,
    keep: Keep = None,
    reference: Reference = None,
) -> None:
    """Write each column's part of each row's log-odds. On a terminal, show the first rows'."""
    from logitlab.cli import predictions

    arguments.check_output(out, model_file, data, reference)
    predictions.check_suffix(out)
    model, kept, is_shown = load(model_file), items(keep) or [], not out and sys.stdout.isatty()
    record = model._reading_of(reference and open_file(reference)).record
    explainer = Explainer(record, 3 if is_shown and top is None else top, toward)
    tables = large_data.tables(record, open_file(data), options.get("memory"), kept)

    def parts() -> Iterator[dict[str, Column]]:
        start = 0
        for table in tables:
            new = NewRows.of(record, table, options.get("offset"))
            found: Any = predictions.of_table(explainer.table([new]))
            if top is None and record.positive is None:
                found["row"], start = found["row"] + start, start + table.rows
            yield predictions.with_kept(table, kept, found)

    if not is_shown:
        with output.showing_progress():
            return predictions.write(parts(), out)
    first = next(tables)
    some = first.take(np.arange(min(first.rows, _PRINTED_ROWS)))
    reasons: Any = explainer.table([NewRows.of(record, some, options.get("offset"))])
    for number, sentence in enumerate(reasons.sentences(), 1):
        print(printable(f"{number}. {sentence}"))
    if some.rows < first.rows:
        print(f"These are the first {some.rows} rows. For all of them, add -o FILE.")


@arguments.with_options(**_OF_A_QUERY)
def export(
    model_file: ModelFile,
    out: Annotated[str, output_flag("FILE", "A .sql, .onnx or .py file.")],
    options: dict[str, Any],
) -> None:
    """Write the model, with all of its preprocessing, as SQL, ONNX or plain Python."""
    arguments.check_output(out, model_file)
    load(model_file).export(out, **options)
    print(f"Saved to {out}")


@arguments.with_options(
    points=(_NUMBER, "The score at the given odds. Default: 600."),
    odds=(_NUMBER, "The odds against the positive class at that score. Default: 50."),
    double=(_NUMBER, "The points that double those odds. Default: 20."),
    **_OF_A_QUERY,
)
def scorecard(
    model_file: ModelFile,
    options: dict[str, Any],
    out: Annotated[Text, output_flag("FILE", "Write a .csv, .md, .tex or .sql file.")] = None,
    as_json: Json = False,
) -> None:
    """Print the points of each bin, for a model that was fitted with --bins."""
    arguments.check_output(out, model_file)
    of_query = {name: options.pop(name) for name in _OF_A_QUERY if name in options}
    card = load(model_file).scorecard(**options)
    if out and Path(out).suffix.lower() == ".sql":
        card.to_sql(out, **of_query)
        return print(f"Saved to {out}")
    if of_query:
        raise InputError("--dialect, --table and --keep are for a .sql file.")
    output.check_table_suffix(out)
    output.show_table(card, out, as_json)


@arguments.reading_files
@arguments.with_options(
    "offset",
    "memory",
    limit=(_NUMBER, f"The stability index that counts as drift. Default: {USUAL_LIMIT}."),
)
def drift(
    model_file: ModelFile,
    data: Data,
    options: dict[str, Any],
    open_file: OpenFile,
    reference: Reference = None,
    out: TableFile = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Compare new rows with the training rows. The exit status is 3 if anything has drifted."""
    arguments.check_output(out, model_file, data, reference)
    output.check_table_suffix(out)
    model = load(model_file)
    with output.showing_progress(), arguments.on_cluster(open_file(data), scheduler) as rows:
        found = model.drift(rows, reference=reference and open_file(reference), **options)
    output.show_table(found, out, as_json)
    if found.drifted:
        raise Exit(DRIFTED)
