"""Bringing the contents of an older model file up to date. Each step changes its JSON in place."""

from collections.abc import Callable
from typing import Any

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.dataset.preparation import Sample
from logitlab.model import codec
from logitlab.model.predictor import Predictor
from logitlab.notes import Note
from logitlab.table import dates
from logitlab.table.schema import Schema
from logitlab.terms import assembly, expressions
from logitlab.terms.block import Block
from logitlab.terms.category import Category, Levels
from logitlab.terms.formula import Expression
from logitlab.terms.numeric import Numeric
from logitlab.terms.polynomial import Polynomial
from logitlab.terms.terms import Terms

Reader = Callable[[str], Array]


def migrate(manifest: Any, read: Reader) -> None:
    model = manifest["model"]
    if manifest["version"] == 1:
        _add_version_2(model, manifest["scores"], read)
    if manifest["version"] <= 2:
        _add_version_3(model, manifest["scores"])
        _into_blocks(model, read)


def _typed_note(text: str) -> Note:
    """Notes were plain text, in which a prefix marked a caution."""
    rest = text.removeprefix("Caution: ")
    return Note("data" if rest == text else "caution", rest)


def _add_version_2(model: Any, scores: Any, read: Reader) -> None:
    # Version 1 kept the facts of its rows only in its scores and notes.
    totals = read(scores["train"]["confusion"]).sum(axis=1) * 1.0
    shifted = any(note.startswith("class_weight") for note in model["notes"])
    model["sample"] = Sample(totals, class_weighted=shifted)._asdict()
    model |= {"method": "auto", "spread": None, "trace": None, "evidence": None}
    model |= {"l1_ratio": 0.0, "groups": 0, "unpenalised": 0, "firth": False}
    model |= {"one_outcome": np.zeros(0, int), "separating": []}
    model["schema"]["formula"] = None
    for trial in model["trials"]:
        trial["l1_ratio"] = 0.0
    for part in scores.values():
        part |= {"curves": None, "calibration": None}


def _add_version_3(model: Any, scores: Any) -> None:
    # Nothing was capped, and the training ranges are not known.
    model["schema"]["checks_units"], model["sample"]["binomial"] = False, []
    model |= {"outlier_size": None, "separated_classes": [[] for _ in model["separating"]]}
    for field in model["schema"]["fields"] or ():
        field |= {"span": [], "codes": [], "floor": None, "ceiling": None, "base": None, "rare": []}
        field |= {"not_missing": [], "unit": "", "century": dates.USUAL_CENTURY}
        field |= {"spellings": [], "dropped_share": 0.0, "is_formatted": False}
        field["dropped_blanks"] = any("for blanks" in note for note in model["notes"])
    model |= {"mean": None, "composite": np.zeros(0), "smoothing": None, "outlines": []}
    model |= dict.fromkeys(["correction", "bin_totals", "profile", "options"])
    model["notes"] = [_typed_note(text)._asdict() | {"remarks": []} for text in model["notes"]]
    if model["evidence"]:
        model["evidence"]["linearity"] = None
    for part in scores.values():
        part |= {"class_ks": None, "deciles": None, "sampling": None}


def _into_blocks(model: Any, read: Reader) -> None:
    """Terms were described by `factors` or a formula, and coefficients were in the stored order."""

    def array(saved: Any, kind: Any = Floats) -> Any:
        return codec.typed(kind, saved, "array", read)

    is_formula, basis = bool(model["schema"].pop("formula")), model["predictor"]["basis"]
    schema = codec.typed(Schema, model.pop("schema"), "schema", read)
    factors = model.pop("factors")
    if is_formula:
        blocks = _formula_blocks(basis, schema, read)
        terms, fitted = Terms(schema, blocks, by_input=False), blocks
    else:
        blocks = [Numeric(0, len(schema.numeric))]
        for at, field in enumerate(schema.fields or ()):
            if kept := list(range(field.reference, schema.level_count(at))):
                blocks.append(Category([Levels(at, kept)]))
        fitted = list(blocks)
        if factors is not None:
            own = array(basis["factors"], Indices)
            shift, spread = array(basis["shift"]), array(basis["spread"])
            blocks[0] = Polynomial(array(factors, Indices), shift, spread)
            fitted[0] = Polynomial(own, shift, spread, centred=bool(own[0, 0] < 0))
        terms = Terms(schema, blocks)
    for block in blocks:
        block.check(schema)
    model["terms"] = terms

    evidence = model["evidence"]
    for owner in filter(None, (model, evidence)):
        parts = [array(owner["predictor"][key]) for key in ("centre", "weights", "effects", "bias")]
        if is_formula:  # Its indicators were dense terms.
            (centre, weights, _, bias), coded = parts, terms.is_level
            bias = bias - weights[:, coded] @ centre[coded]
            parts = [centre[~coded], weights[:, ~coded], weights[:, coded], bias]
        owner["predictor"] = Predictor(fitted, *parts)
    if is_formula or (places := terms.places) is None:
        return
    positions, count = np.argsort(places), len(places)
    for key in ("coef", "spread"):
        model[key] = model[key] and array(model[key])[..., places]
    for key in ("coef", "infinite", "directions", "profile") if evidence else ():
        evidence[key] = evidence[key] and array(evidence[key])[..., np.append(places, count)]
    model["one_outcome"] = np.sort(positions[array(model["one_outcome"], Indices)])
    if trace := model["trace"]:
        outputs, columns = np.divmod(array(trace["places"], Indices), count)
        trace["places"] = outputs * count + positions[columns]


def _formula_blocks(formula: Any, schema: Schema, read: Reader) -> list[Block]:
    variables = formula["variables"].items()
    inputs = {name: schema.inputs.names.index(variable["name"]) for name, variable in variables}

    def factor(saved: Any) -> Expression | Levels:
        text, kept = saved["text"], saved.pop("levels")
        if kept is None:
            used = {name: inputs[name] for name in expressions.columns_in(expressions.parsed(text))}
            return codec.typed(Expression, saved | {"inputs": used}, "formula", read)
        # A reference level showed only in its having no term.
        at, fields = inputs[text], schema.fields or []
        for base in set(range(schema.level_count(at))) - set(kept):
            fields[at] = fields[at]._replace(base=base, reference=True)
        return codec.typed(Levels, {"input": at, "kept": kept}, "formula", read)

    blocks = [assembly.block_of(list(map(factor, term)), schema) for term in formula["terms"]]
    return [block for block in blocks if block.width]
