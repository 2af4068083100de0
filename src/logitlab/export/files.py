"""Writing a program in the language that its file's extension names."""

import importlib.util
import os
from collections.abc import Sequence
from pathlib import Path

from logitlab import files
from logitlab.errors import InputError, listing, warn
from logitlab.export import program, python
from logitlab.export.program import Program
from logitlab.model.record import Record
from logitlab.options import checks

DEFAULT_DIALECT, DEFAULT_TABLE = "duckdb", "data"


def write(
    record: Record,
    path: str | os.PathLike[str],
    dialect: str | None,
    table: str | None,
    keep: Sequence[str],
) -> None:
    if (suffix := Path(path).suffix.lower()) not in (".sql", ".onnx", ".py"):
        raise InputError(f"A model is exported as .sql, .onnx or .py, not as {path}.")
    if suffix != ".sql" and (dialect or table or keep):
        raise InputError("dialect, table and keep are for a .sql file.")
    files.require_writable(path)
    whole = program.of_probabilities(record)
    if suffix == ".py":
        content = python.file(whole, record).encode()
    elif suffix == ".sql":
        content = as_sql(whole, dialect, table, keep).encode()
    else:
        _require(whole, "ONNX", "onnx")
        from logitlab.export import onnx_graph

        content = onnx_graph.serialised(whole, record.classes)
    with files.replacing(path) as stream:
        stream.write(content)


def as_sql(whole: Program, dialect: str | None, table: str | None, keep: Sequence[str]) -> str:
    _require(whole, "SQL", "sqlglot")
    from logitlab.export import sql

    keep = list(map(str, checks.listed(keep)))
    if clash := set(keep) & whole.results.keys():
        raise InputError(f"keep names {listing(clash)}, which the query already gives.")
    return sql.query(whole, dialect or DEFAULT_DIALECT, table or DEFAULT_TABLE, keep)


def _require(whole: Program, language: str, package: str) -> None:
    if texts := [one.name for one in whole.inputs if one.field.kind == "text"]:
        raise InputError(
            f"{language} cannot split {listing(texts)} into words. Export the model to a .py file."
        )
    if not whole.inputs:
        raise InputError("This model has no columns, so there is nothing to export.")
    if formatted := [one.name for one in whole.inputs if one.field.is_formatted]:
        warn(
            f"{language} cannot read {listing(formatted)} as the training data wrote it. Convert "
            "that to plain numbers or dates first, with 5% as 0.05, or export to a .py file."
        )
    if not importlib.util.find_spec(package):
        raise InputError(f"{language} needs {package}: install logitlab with its extra, [export].")
