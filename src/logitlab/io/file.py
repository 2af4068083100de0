"""A file to be read: its path, its options, and what is known of it beforehand."""

import os
import re
import zipfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from logitlab import limits
from logitlab.errors import InputError
from logitlab.table.inputs import Inputs


@dataclass(frozen=True)
class File:
    """A path, with what cannot be told from the file itself. It goes wherever a path does.

    Attributes:
        names: The names of all columns, in order.
        header: Whether a text file has a header.
        decimal: A text file's decimal mark, "." or ",".
        sheet: A workbook's sheet. By default it is the first that has the target's name.
        separator: What is between a text file's cells: one character, or "tab".
    """

    path: str | os.PathLike[str]
    names: Sequence[str] | None = None
    header: bool | None = None
    decimal: str | None = None
    sheet: str | None = None
    separator: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.separator in ("tab", "\\t"):  # as it can be typed in a shell
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and not re.fullmatch(r"[\t !#-~]", str(self.separator)):
            raise InputError(f"separator must be one character, or 'tab', not {self.separator!r}.")


class Hints(NamedTuple):
    """What a fit or a model knows about a file before it is read."""

    expected: Collection[str] = ()  # names that mark a line as the header
    verbatim: Collection[str] = ()  # columns whose text is kept as it is written
    inputs: Inputs | None = None  # of the model that will read it
    features: Sequence[str] = ()  # of a libsvm file, if only a part of it is read


def as_file(data: Any) -> File | None:
    if isinstance(data, str | os.PathLike):
        return File(data)
    return data if isinstance(data, File) else None


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")  # A data frame would search its columns for it.


def require_memory(size: float, file: File) -> None:
    limits.require_memory(size, f"Reading {file.path}", "Use fewer rows or columns.")


def unpacked_size(archive: zipfile.ZipFile) -> int:
    return sum(member.file_size for member in archive.infolist())
