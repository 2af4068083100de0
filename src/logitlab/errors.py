"""The error and the warning that logitlab raises."""

import sys
import warnings
from collections.abc import Iterable
from types import FrameType
from typing import Any

DATA_CHANGED = "The data has been changed since the fit. Pass the rows as they were."


class InputError(ValueError):
    """The data, an option or a file cannot be used. The message names the cause."""


class NoRowsError(InputError):
    """A file has at most a header. Among other files, that is no fault."""


class FitWarning(UserWarning):
    """There is a result, but something about it needs attention."""


def warn(message: str) -> None:
    """Warn at the first caller outside logitlab, which is the line that the user can change."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "logitlab":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FitWarning, stacklevel=level)


def require(condition: object, what: str) -> None:
    """Check one part of a model file. The loader words the error for the user."""
    if not condition:
        raise ValueError(f"bad {what}")


def listing(items: Iterable[object], most: int = 8, *, quoted: bool = True) -> str:
    """The first few items for a message."""
    everything = list(items)
    shown = ", ".join(repr(item)[:60] if quoted else str(item) for item in everything[:most])
    return shown if len(everything) <= most else f"{shown} and {len(everything) - most:,} more"


def counted(count: Any, noun: str) -> str:
    """'1 row', '1,200 rows'."""
    return f"{count:,.12g} {noun}{'' if count == 1 else 's'}"
