"""The model file: an uncompressed zip of `model.json` and .npy arrays. See docs/model-format.md."""

import dataclasses
import io
import itertools
import json
import math
import os
import zipfile
from pathlib import Path
from typing import Any, get_args

import numpy as np

from logitlab import files, limits
from logitlab.arrays import Array
from logitlab.data import fields
from logitlab.data.formula import Factor, Formula, Variable
from logitlab.data.inputs import Inputs
from logitlab.data.polynomial import Polynomial
from logitlab.data.schema import Schema
from logitlab.data.table import position_names
from logitlab.errors import InputError
from logitlab.metrics import Scores
from logitlab.model.evidence import Evidence, Test
from logitlab.model.link import Kind, Link
from logitlab.model.predictor import Predictor
from logitlab.model.record import Record, Sample, Trace, Trial
from logitlab.solvers import Status
from logitlab.solvers.textbook import Method

VERSION = 2
_MANIFEST = "model.json"


def save(record: Record, scores: dict[str, Scores], path: str | os.PathLike[str]) -> None:
    for label in record.classes:
        if not isinstance(label, str | int | float):
            raise InputError(
                f"A model file holds labels that are text, numbers or booleans, not {label!r}. "
                "Convert the target to text."
            )
    arrays: dict[str, Array] = {}
    manifest = {
        "format": "logitlab",
        "version": VERSION,
        "model": _plain(record, "model", arrays),
        "scores": {part: _plain(one, f"scores/{part}", arrays) for part, one in scores.items()},
    }
    with files.replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same model is the same bytes.
        archive.writestr(
            zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, indent=1, allow_nan=False)
        )
        for name, array in arrays.items():
            with archive.open(
                zipfile.ZipInfo(name), "w", force_zip64=array.nbytes > 2**30
            ) as member:
                np.lib.format.write_array(member, np.ascontiguousarray(array), allow_pickle=False)


def _plain(value: Any, name: str, arrays: dict[str, Array]) -> Any:
    """The value as JSON, with each array replaced by the name of its member."""
    if isinstance(value, np.ndarray) and value.size > 1_000 + 3 * np.count_nonzero(value):
        places = np.flatnonzero(value)
        parts = {"places": places, "values": value.take(places)}
        return {"shape": value.shape} | {
            k: _plain(v, f"{name}/{k}", arrays) for k, v in parts.items()
        }
    if (
        isinstance(value, list)
        and len(value) > 1_000
        and value[0] == "x1"
        and value == position_names(len(value))
    ):
        return {"numbered": len(value)}
    if isinstance(value, np.ndarray):
        arrays[f"{name}.npy"] = value
        return f"{name}.npy"
    if isinstance(value, dict):
        return {key: _plain(item, name, arrays) for key, item in value.items()}
    if isinstance(value, Scores):
        keys = [
            field.name for field in dataclasses.fields(Scores)[2:]
        ]  # the classes are the model's
    elif dataclasses.is_dataclass(value):
        keys = [field.name for field in dataclasses.fields(value)]
    elif not (keys := getattr(value, "_fields", [])):
        if isinstance(value, list | tuple):
            return [item if type(item) is str else _plain(item, name, arrays) for item in value]
        return value.item() if isinstance(value, np.generic) else value
    return {key: _plain(getattr(value, key), f"{name}/{key}", arrays) for key in keys}


def load(path: str | os.PathLike[str]) -> tuple[Record, dict[str, Scores]]:
    try:
        content = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not _could_be_model(content):
        raise InputError(f"{path} is not a logitlab model file.")
    try:
        reader = _Reader(zipfile.ZipFile(io.BytesIO(content)))
        manifest = json.loads(reader.member(_MANIFEST))
        if not isinstance(manifest, dict) or manifest.get("format") != "logitlab":
            raise InputError(f"{path} is not a logitlab model file.")
        if manifest["version"] > VERSION:
            raise InputError(
                f"{path} has format version {manifest['version']}, which is newer than this "
                f"logitlab reads ({VERSION}). Upgrade logitlab."
            )
        if manifest["version"] == 1:
            _migrate_from_1(manifest)
        record = reader.record(manifest["model"], manifest["scores"]["train"]["confusion"])
        return record, {
            part: reader.scores(one, record) for part, one in manifest["scores"].items()
        }
    except InputError:
        raise
    except Exception as error:  # zipfile, json and NumPy raise a dozen kinds between them
        raise InputError(f"{path} is a truncated or damaged model file ({error}).") from None


def _migrate_from_1(manifest: dict[str, Any]) -> None:
    manifest["model"] |= {"method": "auto", "spread": None, "trace": None}
    manifest["model"] |= {"l1_ratio": 0.0, "groups": 0, "unpenalised": 0}
    manifest["model"] |= {"firth": False, "one_outcome": None, "separating": [], "evidence": None}
    manifest["model"]["schema"]["formula"] = manifest["model"]["sample"] = None
    for scores in manifest["scores"].values():
        scores |= {"curves": None, "calibration": None}


def _could_be_model(content: bytes) -> bool:
    return b"PK".startswith(content[:2]) and (len(content) < 40 or _MANIFEST.encode() in content)


def _require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"bad {what}")


def _list_of(values: Any, kinds: Any) -> list[Any]:
    _require(isinstance(values, list) and all(isinstance(v, kinds) for v in values), "list")
    return list(values)


def _formula(saved: Any) -> Formula | None:
    """Its expressions are only ever interpreted."""
    if saved is None:
        return None
    variables = {name: Variable(**one) for name, one in saved["variables"].items()}
    formula = Formula(variables, [[Factor(**one) for one in term] for term in saved["terms"]])
    _require(limits.fits_in_memory(400.0 * sum(map(len, formula.spans))), "size")
    for factor in itertools.chain(*formula.terms):
        _require(factor.levels is None or len(factor.levels) == factor.width, "formula")
        _require(
            all(len(_list_of(state, int | float)) < 1_000 for state in factor.states), "formula"
        )
    return formula


def _names(saved: Any) -> Any:
    if not isinstance(saved, dict):
        return saved
    _require(limits.fits_in_memory(400.0 * saved["numbered"]), "size")
    return position_names(saved["numbered"])


class _Reader:
    """Builds each part with its shape checked, so that a model that loads also predicts."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def member(self, name: str) -> bytes:
        # Without compression, nothing read is larger than the file.
        _require(self._archive.getinfo(name).compress_type == zipfile.ZIP_STORED, "compression")
        return self._archive.read(name)

    def array(self, name: Any, *shape: int | None, kinds: str = "f", finite: bool = True) -> Array:
        if isinstance(name, dict):
            values = self.array(name["values"], None, kinds=kinds, finite=finite)
            _require(limits.fits_in_memory(32.0 * math.prod(_list_of(name["shape"], int))), "size")
            array = np.zeros(name["shape"], values.dtype)
            array.put(self.array(name["places"], len(values), kinds="i"), values)
        else:
            array = np.lib.format.read_array(io.BytesIO(self.member(name)), allow_pickle=False)
        fits = all(size in (None, actual) for size, actual in zip(shape, array.shape, strict=True))
        _require(fits and array.dtype.kind in kinds, name)
        _require(not finite or np.isfinite(array).all(), name)
        return array

    def factors(self, name: str, inputs: int) -> Array:
        factors = self.array(name, None, None, kinds="i")
        _require(factors.min() >= -1 and factors.max() < inputs, name)
        return factors

    def schema(self, saved: dict[str, Any]) -> Schema:
        inputs = Inputs(
            **saved["inputs"] | {key: _names(saved["inputs"][key]) for key in ("names", "layout")}
        )
        _require(set(_list_of(inputs.names, str)) <= set(_list_of(inputs.layout, str)), "layout")
        known = (
            None if saved["fields"] is None else [fields.Field(**one) for one in saved["fields"]]
        )
        _require(known is None or len(known) == len(inputs.names), "fields")
        for field in known or ():
            _require(field.kind in get_args(fields.Kind) and math.isfinite(field.fill), "field")
            _require(field.reference <= len(_list_of(field.levels or [], str)), "levels")
        return Schema(
            inputs,
            known,
            bool(saved["strict"]),
            bool(saved["merge_levels"]),
            _formula(saved["formula"]),
        )

    def record(self, saved: dict[str, Any], confusion: Any) -> Record:
        schema = self.schema(saved["schema"])
        count = len(schema.numeric)
        indicators = sum(len(names) for _, names in schema.indicators())
        if schema.formula:
            count, indicators = len(schema.formula.names), 0
        classes, link = _list_of(saved["classes"], str | int | float), Link(**saved["link"])
        binary = len(classes) == 2
        _require(len(classes) >= 2 and link.kind in get_args(Kind), "classes")
        _require((link.kind == "binary") == binary == (link.positive in (0, 1)), "link")
        _require(0 < link.threshold < 1, "threshold")
        _require(saved["status"] in get_args(Status), "status")
        _require(saved["method"] in get_args(Method), "method")
        _require(saved["target"] in (None, *schema.inputs.layout), "target")
        _require(math.isfinite(saved["lam"] + saved["gap"] + saved["l1_ratio"]), "lam")
        _list_of([saved["groups"], saved["unpenalised"]], int)
        outputs = 1 if binary else len(classes)
        factors = None if saved["factors"] is None else self.factors(saved["factors"], count)
        numeric = count if factors is None else len(factors)
        built: dict[str, Any] = {
            "schema": schema,
            "trials": [Trial(**trial) for trial in saved["trials"]],
            "link": link,
            "predictor": self.predictor(saved["predictor"], count, indicators, outputs),
            "factors": factors,
            "coef": self.array(saved["coef"], outputs, indicators + numeric),
            "intercept": self.array(saved["intercept"], outputs),
            "spread": saved["spread"] and self.array(saved["spread"], indicators + numeric),
            "trace": saved["trace"]
            and self.trace(saved["trace"], outputs * (indicators + numeric)),
            "sample": self.sample(saved["sample"], confusion, len(classes), saved["notes"]),
            "one_outcome": np.zeros(0, int)
            if saved["one_outcome"] is None
            else self.array(saved["one_outcome"], None, kinds="i"),
            "separating": _list_of(saved["separating"], str),
            "evidence": saved["evidence"]
            and self.evidence(
                saved["evidence"], count, indicators, (outputs, indicators + numeric + 1)
            ),
            "history": self.array(saved["history"], None),
            "notes": _list_of(saved["notes"], str),
        }
        return Record(**saved | built)

    def sample(self, saved: Any, confusion: Any, classes: int, notes: list[str]) -> Sample:
        if saved is None:  # format 1 kept these only in its scores and notes
            totals = self.array(confusion, classes, classes, kinds="if").sum(axis=1) * 1.0
            return Sample(
                totals, class_weighted=any(note.startswith("class_weight") for note in notes)
            )
        sample = Sample(**saved | {"totals": self.array(saved["totals"], classes)})
        _list_of([sample.rows or 0, sample.dropped or 0], int)
        _list_of([sample.weights or "", sample.trials or ""], str)
        _require(
            sample.weight_kind in (None, "count", "sampling") and sample.totals.min() > 0, "sample"
        )
        return sample

    def evidence(
        self, saved: dict[str, Any], inputs: int, indicators: int, shape: tuple[int, int]
    ) -> Evidence:
        directions = self.array(saved["directions"], None, *shape)
        rank, aliases = _list_of([saved["rank"], saved["aliases"]], int)
        _require(0 <= rank <= rank + aliases <= len(directions), "rank")
        tests = saved["tests"] and [
            Test(str(one["name"]), float(one["statistic"]), int(one["freedom"]))
            for one in saved["tests"]
        ]
        return Evidence(
            self.array(saved["coef"], *shape),
            self.array(saved["infinite"], *shape),
            directions,
            self.predictor(saved["predictor"], inputs, indicators, len(directions) * shape[0]),
            rank,
            aliases,
            float(saved["log_likelihood"]),
            float(saved["null_log_likelihood"]),
            saved["counted"] and self.array(saved["counted"], rank, rank),
            saved["sampled"] and self.array(saved["sampled"], rank, rank),
            tests,
            saved["profile"] and self.array(saved["profile"], 3, *shape, finite=False),
        )

    def trace(self, saved: dict[str, Any], coefficients: int) -> Trace:
        lams, places = self.array(saved["lams"], None), self.array(saved["places"], None, kinds="i")
        _require((lams > 0).all() and ((places >= 0) & (places < coefficients)).all(), "trace")
        nonzero = self.array(saved["nonzero"], len(lams), kinds="i")
        return Trace(lams, nonzero, places, self.array(saved["effects"], len(lams), len(places)))

    def predictor(
        self, saved: dict[str, Any], inputs: int, indicators: int, outputs: int
    ) -> Predictor:
        basis, terms = saved["basis"], inputs
        if basis is not None and "terms" in basis:
            basis = _formula(basis)
            _require(basis and len(basis.names) == inputs, "formula")
        elif basis is not None:
            shift, spread = (self.array(basis[key], inputs) for key in ("shift", "spread"))
            basis = Polynomial(self.factors(basis["factors"], inputs), shift, spread)
            terms = len(basis.factors)
        centre, bias = self.array(saved["centre"], terms), self.array(saved["bias"], outputs)
        weights, effects = (
            self.array(saved["weights"], outputs, terms),
            self.array(saved["effects"], outputs, indicators),
        )
        return Predictor(basis, centre, weights, effects, bias)

    def scores(self, saved: dict[str, Any], record: Record) -> Scores:
        count = len(record.classes)
        confusion = self.array(saved["confusion"], count, count, kinds="if")
        _require(confusion.sum() > 0, "confusion")
        return Scores(
            record.classes,
            record.link.positive,
            confusion,
            float(saved["log_loss"]),
            float(saved["brier"]),
            self.array(saved["class_auc"], count, finite=False),
            self.array(saved["class_average_precision"], count, finite=False),
            saved["curves"] and self.array(saved["curves"], count, 2, None),
            saved["calibration"] and self.array(saved["calibration"], 3, None),
        )
