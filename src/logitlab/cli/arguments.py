"""Arguments that several commands share, and their conversion to Python's."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from typer import Argument, Option

from logitlab import files
from logitlab.errors import InputError
from logitlab.io import chunks
from logitlab.io.cluster import RemoteFiles
from logitlab.io.reading import File

READING = "Reading the file"

Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help=(
            "CSV, Parquet, JSON Lines, xlsx, Stata, SPSS, SAS, libsvm, NumPy and more; "
            "zipped or not. Or a folder or glob of them."
        ),
    ),
]
ModelFile = Annotated[str, Argument(metavar="MODEL", help="A file saved by logitlab fit -o.")]
Target = Annotated[
    str | None,
    Option(
        metavar="COLUMN|FILE",
        help="The labels: a column's name, first, last, a file, or a formula: 'y ~ a * b'.",
    ),
]
Classes = Annotated[str | None, Option(metavar="A,B", help="Use only the rows of these classes.")]
Weights = Annotated[
    str | None, Option(metavar="COLUMN", help="Each row's weight; 3 counts as three rows.")
]
WeightKind = Annotated[
    str | None, Option(metavar="count|sampling", help="What the weights mean, for standard errors.")
]
Trials = Annotated[
    str | None, Option(metavar="COLUMN", help="The target is then successes out of these.")
]
Offset = Annotated[str | None, Option(metavar="COLUMN", help="A known part of the log-odds.")]
Memory = Annotated[
    str | None,
    Option(
        metavar="2GB",
        help="Stream files that need more. By default, half of the memory.",
        rich_help_panel=READING,
    ),
]
Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Leave the rows on this Dask cluster, whose workers read DATA.",
        rich_help_panel=READING,
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Names = Annotated[
    str | None, Option(metavar="A,B,C", help="Name all columns, in order.", rich_help_panel=READING)
]
Header = Annotated[
    bool | None,
    Option(
        "--header/--no-header",
        help="Whether there is a header, if that is not plain.",
        rich_help_panel=READING,
    ),
]
Decimal = Annotated[
    str | None,
    Option(metavar=".|,", help="The decimal mark, if that is not plain.", rich_help_panel=READING),
]
Separator = Annotated[
    str | None,
    Option(
        metavar=",|;|tab",
        help="What is between cells, if that is not plain.",
        rich_help_panel=READING,
    ),
]
Sheet = Annotated[
    str | None, Option(metavar="NAME", help="A workbook's sheet.", rich_help_panel=READING)
]


def items(text: str | None) -> list[str] | None:
    return None if text is None else [item.strip() for item in text.split(",")]


def numbers(text: str | None, option: str, kind: Any = float) -> Any:
    try:
        return None if text is None else [kind(item) for item in text.split(",")]
    except ValueError:
        wanted = "whole numbers" if kind is int else "numbers"
        raise InputError(f"{option} takes {wanted}, not {text!r}.") from None


def file(
    path: str,
    names: str | None,
    header: bool | None,
    decimal: str | None,
    sheet: str | None,
    separator: str | None,
) -> File:
    return File(path, items(names), header, decimal, sheet, separator)


@contextmanager
def reached(data: File, scheduler: str | None) -> Iterator[Any]:
    """The file itself or, with a scheduler, its parts on that cluster."""
    if scheduler is None:
        yield data
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask: install logitlab with its extra, [dask]."
        ) from None
    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {scheduler}.") from None
    with client:
        yield RemoteFiles(data)


def check_output(output: str | None, *inputs: str | None) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    if output is None:
        return
    files.require_writable(output)
    for path in filter(None, inputs):
        inside = chunks.paths(File(path)) if os.path.isdir(path) or glob.glob(path) else [path]
        if os.path.isfile(output) and any(
            os.path.exists(one) and os.path.samefile(one, output) for one in inside
        ):
            raise InputError(f"The output {output} is also an input. Choose another name.")
