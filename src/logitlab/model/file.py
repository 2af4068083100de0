"""The model file: an uncompressed zip of `model.json` and .npy arrays. See docs/model-format.md."""

import dataclasses
import functools
import io
import json
import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from logitlab import files
from logitlab.arrays import Array
from logitlab.errors import InputError, require
from logitlab.metrics import Scores
from logitlab.model import codec, consistency, migrations
from logitlab.model.record import Record

VERSION = 3
_MANIFEST = "model.json"
_OWN_SCORES = [field.name for field in dataclasses.fields(Scores)[2:]]  # the rest are the model's


def save(record: Record, scores: dict[str, Scores], path: str | os.PathLike[str]) -> None:
    for label in record.classes:
        if not isinstance(label, str | int | float):
            raise InputError(
                f"A model file holds labels that are text, numbers or booleans, not {label!r}. "
                "Convert the target to text."
            )
    arrays: dict[str, Array] = {}
    parts = {part: {key: getattr(one, key) for key in _OWN_SCORES} for part, one in scores.items()}
    manifest = {
        "format": "logitlab",
        "version": VERSION,
        "model": codec.plain(record, "model", arrays),
        "scores": codec.plain(parts, "scores", arrays),
    }
    text = json.dumps(manifest, allow_nan=False)
    with files.replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same model is the same bytes.
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text)
        for name, array in arrays.items():
            large = array.nbytes > 2**30
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=large) as member:
                np.lib.format.write_array(member, np.ascontiguousarray(array), allow_pickle=False)


def load(path: str | os.PathLike[str]) -> tuple[Record, dict[str, Scores]]:
    try:
        with Path(path).expanduser().open("rb") as stream:
            start = stream.read(100)
            if not b"PK".startswith(start[:2]):
                raise InputError(f"{path} is not a logitlab model file.")
            content = start + stream.read()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) >= 40 and _MANIFEST.encode() not in content:
        raise InputError(f"{path} is not a logitlab model file.")
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        manifest = json.loads(_member(archive, _MANIFEST), parse_constant=_refuse)
        if not isinstance(manifest, dict) or manifest.get("format") != "logitlab":
            raise InputError(f"{path} is not a logitlab model file.")
        if manifest["version"] > VERSION:
            raise InputError(
                f"{path} has format version {manifest['version']}, which is newer than this "
                f"logitlab reads ({VERSION}). Upgrade logitlab."
            )
        return _contents(manifest, functools.partial(_array, archive))
    except InputError:
        raise
    except Exception as error:  # zipfile, json and NumPy raise a dozen kinds between them
        raise InputError(f"{path} is a truncated or damaged model file ({error}).") from None


def _refuse(constant: str) -> None:
    raise ValueError(f"bad number, {constant}")


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    # Without compression, nothing read is larger than the file.
    require(archive.getinfo(name).compress_type == zipfile.ZIP_STORED, "compression")
    return archive.read(name)


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    return np.lib.format.read_array(io.BytesIO(_member(archive, name)), allow_pickle=False)


def _contents(manifest: Any, read: Callable[[str], Array]) -> tuple[Record, dict[str, Scores]]:
    migrations.migrate(manifest, read)
    record: Record = codec.typed(Record, manifest["model"], "model", read)
    consistency.check(record)
    shared = {"classes": record.classes, "positive_index": record.link.positive}
    scores = {
        part: codec.typed(Scores, shared | saved, part, read)
        for part, saved in manifest["scores"].items()
    }
    require({"train"} <= scores.keys() <= {"train", "validation", "test"}, "scores")
    for one in scores.values():
        consistency.check_scores(one)
    return record, scores
