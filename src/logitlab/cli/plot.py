"""`logitlab plot`."""

import inspect
from typing import Annotated, Any

from typer import Argument

from logitlab.api.model import load
from logitlab.cli import arguments, output
from logitlab.cli.arguments import OpenFile, output_flag
from logitlab.errors import InputError, listing
from logitlab.options.kinds import NAMES, WHOLE_NUMBERS, Kind, numbers

_COUNT = Kind("N", WHOLE_NUMBERS.parse)
_SHAPE = Kind("H,W", lambda text, flag: numbers(text.replace("x", ","), flag, int))
_FILES = "data, boundaries and image take only DATA. loss takes one MODEL or several."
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
    "lift": "MODEL [DATA]",
    "thresholds": "MODEL [DATA]",
    "decision-curve": "MODEL [DATA]",
    "forest": "MODEL DATA",
    "diagnostics": "MODEL DATA",
    "waterfall": "MODEL DATA",
    "importance": "MODEL [DATA]",
    "effects": "MODEL [DATA]",
    "coefficients": "MODEL",
    "odds-ratios": "MODEL",
    "image": "DATA",
    "weights": "MODEL",
    "mistakes": "MODEL DATA",
}


@arguments.reading_files
@arguments.with_options(
    "classes",
    target=(Kind("COLUMN|FILE"), "The labels."),
    columns=(NAMES, "The columns on the axes or, for effects, the columns and pairs."),
    degree=(WHOLE_NUMBERS, "For boundaries: the degrees to compare."),
    lam=(Kind("N,N", numbers), "For boundaries: the penalties to compare."),
    top=(_COUNT, "How many terms or columns to show."),
    scale=(Kind("log_odds|probability"), "For effects: probability needs DATA."),
    row=(_COUNT, "For image and waterfall: the row to draw, from 0."),
    count=(_COUNT, "How many mistakes to show."),
    shape=(_SHAPE, "An image's size, if not square."),
)
def plot(
    kind: Annotated[str, Argument(metavar="KIND", help=f"One of {', '.join(_KINDS)}.")],
    paths: Annotated[list[str], Argument(metavar="MODEL [DATA]", help=_FILES)],
    out: Annotated[str, output_flag("FILE", "A png, svg or pdf file.")],
    options: dict[str, Any],
    open_file: OpenFile,
) -> None:
    """Draw a model or its data.

    Example: logitlab plot boundary chips.logit chips.csv -o boundary.png
    """
    kind = kind.lower().replace("_", "-")
    if kind not in _KINDS:
        raise InputError(f"There is no picture {kind!r}. There are {listing(_KINDS, 30)}.")
    wanted = _KINDS[kind].split()
    if kind != "loss" and not len(wanted) - ("[DATA]" in wanted) <= len(paths) <= len(wanted):
        raise InputError(f"Usage: logitlab plot {kind} {_KINDS[kind]} -o FILE")
    arguments.check_output(out, *paths, options.get("target"))
    from matplotlib.figure import Figure

    from logitlab import plot as pictures
    from logitlab.report.figures import style

    style.file_format(out)
    draw = getattr(pictures, kind.replace("-", "_"))
    known = inspect.signature(draw).parameters
    if stray := [f"--{name}" for name in options if name not in known]:
        raise InputError(f"logitlab plot {kind} does not take {listing(stray, quoted=False)}.")
    figure = Figure()
    options["ax" if "ax" in known else "figure"] = figure
    with output.showing_progress():
        pairs = zip(wanted, paths, strict=False)
        if kind == "loss":
            draw({path: load(path) for path in paths}, **options)
        else:
            draw(*(load(at) if role == "MODEL" else open_file(at) for role, at in pairs), **options)
        style.save(figure, out)
    print(f"Saved to {out}")
