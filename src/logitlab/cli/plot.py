"""`logitlab plot`."""

import inspect
from typing import Annotated, Any

from typer import Argument

from logitlab.api.model import load
from logitlab.cli import arguments, output
from logitlab.cli.arguments import OpenFile, Target, Text, flag, output_flag
from logitlab.errors import InputError, listing
from logitlab.options.kinds import items, numbers

# The files that each kind takes.
_KINDS = {
    "data": "DATA",
    "boundary": "MODEL DATA",
    "boundaries": "DATA",
    "loss": "MODEL...",
    "validation": "MODEL",
    "path": "MODEL",
    "confusion": "MODEL [DATA]",
    "roc": "MODEL [DATA]",
    "precision-recall": "MODEL [DATA]",
    "calibration": "MODEL [DATA]",
    "coefficients": "MODEL",
    "odds-ratios": "MODEL",
    "image": "DATA",
    "weights": "MODEL",
    "mistakes": "MODEL DATA",
}


@arguments.reading_files
@arguments.with_options("classes")
def plot(
    kind: Annotated[str, Argument(metavar="KIND", help=f"One of {', '.join(_KINDS)}.")],
    paths: Annotated[
        list[str],
        Argument(
            metavar="MODEL [DATA]",
            help="data, boundaries and image take only DATA. loss takes one MODEL or several.",
        ),
    ],
    out: Annotated[str, output_flag("FILE", "A png, svg or pdf file.")],
    options: dict[str, Any],
    open_file: OpenFile,
    target: Target = None,
    columns: Annotated[Text, flag("A,B", "The columns on the axes.")] = None,
    degree: Annotated[Text, flag("1,2,6", "The degrees of boundaries.")] = None,
    lam: Annotated[Text, flag("0,1", "The penalties of boundaries.")] = None,
    top: Annotated[int | None, flag("N", "How many terms to show.")] = None,
    row: Annotated[int | None, flag("N", "The row of image, from 0.")] = None,
    count: Annotated[int | None, flag("N", "How many mistakes to show.")] = None,
    shape: Annotated[Text, flag("H,W", "An image's size, if not square.")] = None,
) -> None:
    """Draw a model or its data.

    Example: logitlab plot boundary chips.logit chips.csv -o boundary.png
    """
    kind = kind.lower().replace("_", "-")
    if kind not in _KINDS:
        raise InputError(f"There is no picture {kind!r}. There are {listing(_KINDS, 20)}.")
    wanted = _KINDS[kind].split()
    if kind != "loss" and not len(wanted) - ("[DATA]" in wanted) <= len(paths) <= len(wanted):
        raise InputError(f"Usage: logitlab plot {kind} {_KINDS[kind]} -o FILE")
    arguments.check_output(out, *paths, target)
    from matplotlib.figure import Figure

    from logitlab import plot as pictures
    from logitlab.report.figures import style

    style.file_format(out)
    draw = getattr(pictures, kind.replace("-", "_"))
    known = inspect.signature(draw).parameters
    given = {
        "target": target,
        "columns": items(columns),
        "degree": numbers(degree, "--degree", int),
        "lam": numbers(lam, "--lam"),
        "top": top,
        "row": row,
        "count": count,
        "shape": numbers(shape and shape.replace("x", ","), "--shape", int),
    }
    options |= {name: value for name, value in given.items() if value is not None}
    if stray := [f"--{name}" for name in options if name not in known]:
        raise InputError(f"logitlab plot {kind} does not take {listing(stray, quoted=False)}.")
    figure = Figure()
    options["ax" if "ax" in known else "figure"] = figure
    with output.showing_progress():
        sources: list[Any] = [
            load(path) if role == "MODEL" else open_file(path)
            for role, path in zip(wanted, paths, strict=False)
        ]
        draw(*([{path: load(path) for path in paths}] if kind == "loss" else sources), **options)
        style.save(figure, out)
    print(f"Saved to {out}")
