"""The table that `logitlab predict` writes."""

import csv
import io
import sys
import warnings
from contextlib import nullcontext

from logitlab import files
from logitlab.api.model import Model
from logitlab.data import dates
from logitlab.data.readers import File, arrow
from logitlab.data.table import Coded, Column
from logitlab.errors import FitWarning, InputError, listing
from logitlab.model import prediction
from logitlab.report.exports import inert


def check_kind(path: str | None) -> None:
    other = (".xlsx", ".xls", ".json", ".jsonl", ".tsv", ".gz", ".npy", ".npz")
    if path is not None and path.lower().endswith(other):
        raise InputError(f"Predictions are written as .csv or .parquet, not as {path}.")


def columns(
    model: Model, file: File, offset: str | None, keep: list[str], level: float | None
) -> dict[str, Column]:
    record = model._record
    table = prediction.table_for(record, file, keep)
    kept = {
        table.names[at]: table.column(at) for at in (table.find(name, "--keep") for name in keep)
    }
    for name in kept.keys() & table.dated:
        kept[name] = dates.as_text(kept[name])
    margins = prediction.apply(record, table, offset, lambda margins: margins).T
    probabilities = zip(record.classes, record.link.probabilities(margins), strict=True)
    results: dict[str, Column] = {"prediction": Coded(record.link.decide(margins), record.classes)}
    results |= {f"p_{label}": column for label, column in probabilities}
    if level is not None:
        with warnings.catch_warnings(action="ignore", category=FitWarning):  # they were just given
            limits = model.predict_interval(table, level=level, offset=offset)
        for code, label in enumerate(record.classes):
            results |= {f"lower_{label}": limits[0][:, code], f"upper_{label}": limits[1][:, code]}
    if clash := kept.keys() & results.keys():
        raise InputError(f"--keep names {listing(clash)}, which the output already has.")
    return kept | results


def write(table: dict[str, Column], path: str | None) -> None:
    import pyarrow as pa

    with nullcontext(sys.stdout.buffer) if path is None else files.replacing(path) as stream:
        if path is not None and path.lower().endswith(".parquet"):
            from pyarrow import parquet

            parquet.write_table(pa.table({k: arrow.array(v) for k, v in table.items()}), stream)
            return
        from pyarrow import csv as arrow_csv

        heading = io.StringIO()
        csv.writer(heading, lineterminator="\n").writerow(map(inert, table))
        stream.write(heading.getvalue().encode())
        safe = [
            Coded(column.codes, [inert(level) for level in column.levels])
            if isinstance(column, Coded)
            else column
            for column in table.values()
        ]
        texts = "".join("".join(column.levels) for column in safe if isinstance(column, Coded))
        quoting = "needed" if set(texts) & set('",\r\n') else "none"
        body = pa.Table.from_arrays([arrow.array(column) for column in safe], names=list(table))
        arrow_csv.write_csv(
            body, stream, arrow_csv.WriteOptions(include_header=False, quoting_style=quoting)
        )
        stream.flush()
