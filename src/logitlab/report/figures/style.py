"""What all pictures share: their frames, their text and their files."""

import io
import os
import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from logitlab import files
from logitlab.errors import InputError
from logitlab.report.text import printable

SIZE = (5.6, 4.4)
SLANTED: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg", "eps")


def label(text: object, longest: int = 30) -> str:
    """A user's text, kept short, and never read as mathematics."""
    whole = printable(text)
    if len(whole) > longest:  # names often differ only at one end
        whole = f"{whole[: longest // 2]}\N{HORIZONTAL ELLIPSIS}{whole[1 - longest // 2 :]}"
    return whole.replace("$", r"\$")


def canvas(figure: Figure | None, size: tuple[float, float]) -> Figure:
    """The caller's figure at this size, or else a new one that pyplot will show."""
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set_size_inches(size)
    figure.set_layout_engine("constrained")
    return figure


def axes(ax: Axes | Figure | None, size: tuple[float, float] = SIZE) -> Axes:
    """Given a figure or nothing, a picture takes the size that it needs."""
    if not isinstance(ax, Axes):
        ax = canvas(ax, size).add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize="small")
    return ax


def title(ax: Axes, heading: str, detail: str = "") -> None:
    """`detail` goes underneath, so that a caller's own title simply replaces the heading."""
    ax.set_title(heading, fontsize="medium", weight="bold")
    if lines := textwrap.wrap(detail, 68, break_long_words=False):
        place: dict[str, Any] = {"xycoords": ax.xaxis.label, "textcoords": "offset points"}
        place |= {"xy": (0.5, 0), "xytext": (0, -5), "ha": "center", "va": "top"}
        ax.annotate("\n".join(lines), size=8, color="#444", **place)


def colour_bar(ax: Axes, shades: Any, label: str = "", height: float = 1.0) -> Any:
    """The scale of `shades`, beside the picture."""
    bar = ax.figure.colorbar(shades, cax=ax.inset_axes((1.04, 0, 0.04, height)))
    bar.set_label(label, size="small")
    bar.ax.tick_params(labelsize="small")
    return bar


def legend_columns(count: int) -> int:
    return -(-count // 16)


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[str], heading: str | None) -> None:
    """Beside the picture, where it hides nothing."""
    ax.legend(
        handles,
        names,
        title=heading,
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        ncols=legend_columns(len(names)),
        fontsize="small",
        title_fontsize="small",
        alignment="left",
        frameon=False,
        borderaxespad=0,
        handletextpad=0.3,
        columnspacing=0.6,
    )


def file_format(path: str | os.PathLike[str]) -> str:
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in _FORMATS:
        raise InputError(f"Pictures are written as {', '.join(_FORMATS)}, not as {path}.")
    return kind


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    with files.replacing(path) as stream:
        figure.savefig(stream, format=file_format(path), dpi=200)


def as_svg(figure: Figure) -> bytes:
    """Text stays text, so the browser supplies the letters that Matplotlib's font lacks."""
    stream = io.BytesIO()
    settings: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "logitlab"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(stream, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return stream.getvalue()
