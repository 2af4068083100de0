"""Arguments that several commands share, and their conversion to Python's."""

import functools
import glob
import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TypeAlias

from typer import Argument, Option

from logitlab import files
from logitlab.errors import InputError
from logitlab.io import chunks
from logitlab.io.cluster import RemoteFiles
from logitlab.io.file import File
from logitlab.options.declared import DECLARATIONS, Options
from logitlab.options.kinds import items

Text: TypeAlias = str | None
Command: TypeAlias = Callable[..., None]
OpenFile: TypeAlias = Callable[..., File]

_FORMATS = "CSV, Parquet, JSON Lines, xlsx, Stata, SPSS, SAS, libsvm, NumPy and more; zipped or not"
_LABELS = "The labels: a column's name, first, last, a file, or a formula: 'y ~ a * b'."
_reading = functools.partial(Option, rich_help_panel="Reading the file")

Data = Annotated[str, Argument(metavar="DATA", help=f"{_FORMATS}. Or a folder or glob of them.")]
ModelFile = Annotated[str, Argument(metavar="MODEL", help="A file saved by logitlab fit -o.")]
Target = Annotated[Text, Option(metavar="COLUMN|FILE", help=_LABELS)]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Scheduler = Annotated[
    Text, _reading(metavar="ADDRESS", help="Leave the rows on this Dask cluster, which reads DATA.")
]


def flag(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


def output_flag(metavar: str, help: str) -> Any:
    return Option("--output", "-o", metavar=metavar, help=help)


def _expanding(name: str, flags: dict[str, Any], combine: Callable[..., Any]) -> Any:
    """A decorator that puts `flags`, given as annotations, in place of a command's parameter.

    The parameter `name` then receives `combine` of those flags that the user gave.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            values = {key: value for key in flags if (value := given.pop(key)) is not None}
            command(**given, **{name: combine(**values)})

        parameters = list(inspect.signature(command).parameters.values())
        parameters = [one for one in parameters if one.name != name]
        parameters += [
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for key, kind in flags.items()
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {one.name: one.annotation for one in parameters}
        return run

    return decorate


def _flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def with_options(*names: str) -> Any:
    """A decorator that gives a command these options of `fit`, as its parameter `options`."""
    flags, parsers = {}, {}
    for name in names:
        group, kind, help, spelling = DECLARATIONS[name]
        if kind is None:
            continue
        default = getattr(Options, name)
        if default is True:
            spelling = f"{_flag_of(name)}/{_flag_of('no_' + name)}"
        if default is not False and default not in (None, ()):
            help += f" Default: {default}."
        spelling, metavar = spelling or _flag_of(name), kind.metavar or None
        option = Option(spelling, metavar=metavar, help=help, rich_help_panel=group)
        flags[name] = Annotated[Text if kind.metavar else bool | None, option]
        parsers[name] = kind.parse

    def parsed(**given: Any) -> dict[str, Any]:
        return {name: parsers[name](text, _flag_of(name)) for name, text in given.items()}

    return _expanding("options", flags, parsed)


def _file_opener(names: Text = None, **layout: Any) -> OpenFile:
    return functools.partial(File, names=items(names), **layout)


# A decorator that gives a command the flags of `File`, as its parameter `open_file`.
reading_files = _expanding(
    "open_file",
    {
        "names": Annotated[Text, _reading(metavar="A,B,C", help="Name all columns, in order.")],
        "header": Annotated[
            bool | None, _reading("--header/--no-header", help="Whether there is a header.")
        ],
        "decimal": Annotated[Text, _reading(metavar=".|,", help="The decimal mark.")],
        "sheet": Annotated[Text, _reading(metavar="NAME", help="A workbook's sheet.")],
        "separator": Annotated[Text, _reading(metavar=",|;|tab", help="What is between cells.")],
    },
    _file_opener,
)


@contextmanager
def on_cluster(data: File, scheduler: str | None) -> Iterator[Any]:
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
        present = filter(os.path.exists, inside)
        if os.path.isfile(output) and any(os.path.samefile(one, output) for one in present):
            raise InputError(f"The output {output} is also an input. Choose another name.")
