"""Writing a file so that a failure never harms the one that is there."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from logitlab.errors import InputError


def require_writable(path: str | os.PathLike[str]) -> Path:
    """The file that `path` leads to, once it is clear that it could be written."""
    file = Path(os.path.realpath(Path(path).expanduser()))
    if file.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if not file.parent.is_dir():
        raise InputError(f"Cannot write {path}: its folder does not exist.")
    if not os.access(file if file.exists() else file.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: permission denied.")
    return file


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A stream whose contents take the file's place, all at once, if the block succeeds."""
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        with open(path, "wb") as stream:  # a device or a pipe must not be replaced
            yield stream
        return
    file = require_writable(path)
    draft = file.with_name(f".{secrets.token_hex(6)}.part")
    try:
        with open(draft, "xb") as stream:
            if file.exists():
                shutil.copymode(file, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise OSError(error.errno, f"Cannot write {path}: {reason}.") from None
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode())


def written(content: str, path: str | os.PathLike[str] | None) -> str:
    """The content, which is also written if there is a path."""
    if path is not None:
        write_text(path, content)
    return content
