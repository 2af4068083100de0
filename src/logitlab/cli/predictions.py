"""The table that `logitlab predict` writes."""

import csv
import io
import itertools
import re
import sys
import warnings
from collections.abc import Iterable
from contextlib import nullcontext
from typing import BinaryIO

import numpy as np

from logitlab import files
from logitlab.api.explaining import Explainer
from logitlab.api.model import Model
from logitlab.errors import FitWarning, InputError, listing
from logitlab.io import arrow
from logitlab.model import prediction
from logitlab.report import explanation
from logitlab.report.exports import inert
from logitlab.report.result_table import ResultTable
from logitlab.report.text import printable
from logitlab.table import dates, labels
from logitlab.table.table import Coded, Column, Table


def check_suffix(path: str | None) -> None:
    if path and re.search(r"(?i)\.(xlsx?|jsonl?|tsv|gz|zip|np[yz]|feather|arrow|orc)$", path):
        raise InputError(f"Predictions are written as .csv or .parquet, not as {path}.")


def with_kept(table: Table, keep: list[str], results: dict[str, Column]) -> dict[str, Column]:
    """The results after the columns of `keep`. Each row may have several, one under another."""
    positions = [table.find(name, "--keep") for name in keep]
    kept = {table.names[at]: table.column(at) for at in positions}
    for name in kept.keys() & table.dated:
        kept[name] = dates.as_text(kept[name])
    if clash := kept.keys() & results.keys():
        raise InputError(f"--keep names {listing(clash)}, which the output already has.")
    if kept and (each := len(next(iter(results.values()))) // max(1, table.rows)) > 1:
        kept = {name: one[np.arange(table.rows).repeat(each)] for name, one in kept.items()}
    return kept | results


def of_table(result: ResultTable) -> dict[str, Column]:
    """A column of objects becomes text, so that it has one type in every part of a file."""

    def column(name: str) -> Column:
        if (values := result[name]).dtype != object:
            return values
        coded = labels.from_objects(values.tolist(), name)
        return Coded(coded.codes, list(map(explanation.as_text, coded.levels)) or [""])

    return {name: column(name) for name in result.columns}


def columns(
    model: Model,
    table: Table,
    offset: str | None,
    keep: list[str],
    level: float | None,
    explainer: Explainer | None,
) -> dict[str, Column]:
    record, new = model._record, prediction.NewRows.of(model._record, table, offset)
    margins = new.margins()
    probabilities = zip(record.classes, record.link.probabilities(margins), strict=True)
    results: dict[str, Column] = {"prediction": Coded(record.link.decide(margins), record.classes)}
    results |= {f"p_{label}": column for label, column in probabilities}
    if level is not None:
        with warnings.catch_warnings(action="ignore", category=FitWarning):  # Already warned.
            limits = model.predict_interval(table, level=level, offset=offset)
        for code, label in enumerate(record.classes):
            results |= {f"lower_{label}": limits[0][:, code], f"upper_{label}": limits[1][:, code]}
    if explainer:
        results |= of_table(explainer.table([new._replace(cautions=[])]))
    return with_kept(table, keep, results)


def write(tables: Iterable[dict[str, Column]], path: str | None) -> None:
    """Write the chunks as one table."""
    with nullcontext(sys.stdout.buffer) if path is None else files.replacing(path) as stream:
        as_parquet = path is not None and path.lower().endswith(".parquet")
        (_write_parquet if as_parquet else _write_csv)(tables, stream)
        stream.flush()


def _write_parquet(tables: Iterable[dict[str, Column]], stream: BinaryIO) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    parts = (pa.table({name: arrow.array(one) for name, one in table.items()}) for table in tables)
    first = next(parts)
    with parquet.ParquetWriter(stream, first.schema) as writer:
        for part in itertools.chain([first], parts):
            try:
                writer.write_table(part.cast(first.schema))
            except pa.ArrowException:
                raise InputError(
                    "A column of --keep changes its type. Write a .csv file."
                ) from None


def _write_csv(tables: Iterable[dict[str, Column]], stream: BinaryIO) -> None:
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    to_terminal = stream.isatty()

    def as_text(value: object) -> str:
        return printable(inert(value)) if to_terminal else inert(value)

    def as_safe(one: Column) -> Column:
        return Coded(one.codes, list(map(as_text, one.levels))) if isinstance(one, Coded) else one

    for number, table in enumerate(tables):
        if not number:
            heading = io.StringIO()
            csv.writer(heading, lineterminator="\n").writerow(map(as_text, table))
            stream.write(heading.getvalue().encode())
        safe = list(map(as_safe, table.values()))
        texts = "".join("".join(column.levels) for column in safe if isinstance(column, Coded))
        quoting = "needed" if set(texts) & set('",\r\n') else "none"
        body = pa.Table.from_arrays([arrow.array(column) for column in safe], names=list(table))
        options = arrow_csv.WriteOptions(include_header=False, quoting_style=quoting)
        arrow_csv.write_csv(body, stream, options)
