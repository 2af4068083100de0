"""Arguments that several commands share, and their conversion to Python's."""

import functools
import glob
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

from typer import Argument, Option

from logitlab import files
from logitlab.errors import InputError
from logitlab.io import chunks
from logitlab.io.cluster import RemoteFiles
from logitlab.io.file import File
from logitlab.options.declared import DECLARATIONS, Declaration, Options
from logitlab.options.kinds import COLUMN, NAMES, NUMBERS, SWITCH, Kind

Text = str | None  # Typer does not look through a `type` statement.
type Command = Callable[..., None]
type OpenFile = Callable[..., File]

_FORMATS = "CSV, Parquet, JSON Lines, xlsx, Stata, SPSS, SAS, libsvm, NumPy and more; zipped or not"
_LABELS = "The labels: a column's name, first, last, a file, or a formula: 'y ~ a * b'."
_READING = "Reading the file"
_CLUSTER = "Leave the rows on this Dask cluster, which reads DATA."

Data = Annotated[str, Argument(metavar="DATA", help=f"{_FORMATS}. Or a folder or glob of them.")]
ModelFile = Annotated[str, Argument(metavar="MODEL", help="A file saved by logitlab fit -o.")]
Target = Annotated[Text, Option(metavar="COLUMN|FILE", help=_LABELS)]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Scheduler = Annotated[Text, Option(metavar="ADDRESS", help=_CLUSTER, rich_help_panel=_READING)]

Keep = Annotated[
    Text, Option(metavar="A,B", help="Copy these columns, such as an id, to the output.")
]
Toward = Annotated[
    Text, Option(metavar="CLASS", help="Give only the reasons that favour this class.")
]


def flag(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


def output_flag(metavar: str, help: str) -> Any:
    return Option("--output", "-o", metavar=metavar, help=help)


FitRows = Annotated[Text, Argument(metavar="[DATA]", help="The fit's rows, if needed.")]
TableFile = Annotated[Text, output_flag("FILE", "Write a .csv, .md or .tex file.")]
OF_ERRORS = {
    "level": (Kind("P", NUMBERS.parse), "The confidence level. Default: 0.95."),
    "covariance": (Kind("model|robust"), "The kind of covariance."),
    "cluster": (
        Kind("A|A,B", NAMES.parse),
        "Errors robust to one or two clusterings. It needs DATA.",
    ),
    "strata": (COLUMN, "A survey's strata. It needs DATA."),
}


def _flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def with_bare_flags_filled(words: list[str]) -> list[str]:
    """Typer has no flag whose value may be left out, so --pairs alone becomes --pairs=true."""
    bare = {
        _flag_of(name) for name, one in DECLARATIONS.items() if one.kind and one.kind.may_be_bare
    }
    pairs = zip(words, [*words[1:], "-"], strict=False)
    return [
        f"{word}=true"
        if word in bare and (after.startswith("-") or os.path.isfile(after))
        else word
        for word, after in pairs
    ]


def _parsed(kind: Kind, given: bool | list[str], flag: str) -> Any:
    """A flag that takes a list may be repeated, to add to it. Of any other, the last counts."""
    if isinstance(given, bool):
        return given
    return kind.parse(",".join(given) if kind.takes_a_list else given[-1], flag)


def _expanding(
    parameter: str, declared: dict[str, Declaration], combine: Callable[..., Any]
) -> Any:
    """A decorator that puts the `declared` flags in place of one of a command's parameters.

    That parameter then receives `combine` of the flags that the user gave, parsed.
    """
    flags, kinds = [], {}
    for name, (group, kind, help, spelling) in declared.items():
        if kind is not None:
            spelling, metavar = spelling or _flag_of(name), kind.metavar or None
            option = Option(spelling, metavar=metavar, help=help, rich_help_panel=group or None)
            typed: Any = Annotated[list[str] | None if metavar else bool | None, option]
            flags.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=typed))
            kinds[name] = kind

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            stated = {name: given.pop(name) for name in kinds}
            values = {
                name: _parsed(kinds[name], one, _flag_of(name))
                for name, one in stated.items()
                if one not in (None, [])
            }
            command(**given, **{parameter: combine(**values)})

        own = [one for one in signature(command).parameters.values() if one.name != parameter]
        run.__signature__ = Signature(own + flags)  # type: ignore[attr-defined]
        run.__annotations__ = {one.name: one.annotation for one in own + flags}
        return run

    return decorate


def with_options(*names: str, **own: tuple[Kind, str]) -> Any:
    """A decorator that gives a command flags, which arrive as its parameter `options`.

    `names` are options of `fit`. The command's `own` each have a kind and a line of help.
    """
    declared = {name: Declaration("", *pair) for name, pair in own.items()}
    for name in names:
        one, default = DECLARATIONS[name], getattr(Options, name)
        if default is True:
            one = one._replace(flags=f"{_flag_of(name)}/{_flag_of('no_' + name)}")
        if default is not False and default not in (None, ()):
            one = one._replace(help=f"{one.help} Default: {default}.")
        declared[name] = one
    return _expanding("options", declared, dict)


_of_file = functools.partial(Declaration, _READING)
_FILE_FLAGS = {
    "names": _of_file(NAMES, "Name all columns, in order."),
    "header": _of_file(SWITCH, "Whether there is a header.", "--header/--no-header"),
    "decimal": _of_file(Kind(".|,"), "The decimal mark."),
    "sheet": _of_file(Kind("NAME"), "A workbook's sheet."),
    "separator": _of_file(Kind(",|;|tab"), "What is between cells."),
}
# A decorator that gives a command those flags, which arrive as its parameter `open_file`.
reading_files = _expanding("open_file", _FILE_FLAGS, lambda **own: functools.partial(File, **own))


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
    except OSError, ValueError:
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
