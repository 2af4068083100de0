"""Whether the parts of a record that was read agree, so that a model that loads also works.

Each check raises ValueError, naming the part.
"""

import itertools
import math

import numpy as np

from logitlab.arrays import Array, Indices
from logitlab.errors import require
from logitlab.metrics import SCORES, Scores
from logitlab.metrics.scores import THRESHOLDS
from logitlab.model.evidence import Evidence
from logitlab.model.predictor import Predictor
from logitlab.model.reading import Profile
from logitlab.model.record import Record
from logitlab.table.fields import Field
from logitlab.table.schema import Schema


def check(record: Record) -> None:
    schema, classes, link = record.schema, record.classes, record.link
    _check_schema(schema)
    require(len(set(classes)) == len(classes) >= 2, "classes")
    require(all(isinstance(label, str | int | float) for label in classes), "classes")
    binary = len(classes) == 2
    require((link.kind == "binary") == binary, "link")
    require(link.positive in ((0, 1) if binary else (None,)) and 0 < link.threshold < 1, "link")
    require(record.target in (None, *schema.inputs.layout), "target")
    require(record.metric in SCORES and record.lam >= 0 and 0 <= record.l1_ratio <= 1, "options")

    outputs, terms = 1 if binary else len(classes), len(record.terms)
    for block in record.terms.blocks:
        block.check(schema)
    _check_predictor(record.predictor, schema, outputs)
    _shaped("coef", record.coef, outputs, terms)
    _shaped("intercept", record.intercept, outputs)
    _shaped("spread", record.spread, terms)
    _shaped("outlier_size", record.outlier_size, terms)
    _shaped("mean", record.mean, terms)
    if record.mean is not None:
        _check_reading(record, outputs)
    _shaped("bin_totals", record.bin_totals, 2, terms)
    if record.correction:
        _shaped("correction", record.correction.shift, outputs)
        _shaped("correction", record.correction.factors, len(classes))
    if record.profile:
        _check_profile(record.profile, schema, outputs)
    _shaped("history", record.history, None)
    _shaped("totals", record.sample.totals, len(classes))
    require(record.sample.totals.min() > 0, "totals")
    require(record.sample.weight_kind in (None, "count", "sampling"), "weight_kind")
    require(len(record.sample.binomial) in (0, 3), "binomial")
    require(len(record.separated_classes) == len(record.separating), "separating")
    concerned = set(itertools.chain(*record.separated_classes))
    require(concerned <= set(range(len(classes))), "separating")
    _positions("one_outcome", record.one_outcome, terms)
    if trace := record.trace:
        _shaped("trace", trace.lams, len(trace.nonzero))
        _shaped("trace", trace.effects, len(trace.lams), len(trace.places))
        _positions("trace", trace.places, outputs * terms)
        require((trace.lams > 0).all(), "trace")
    if evidence := record.evidence:
        _check_evidence(evidence, outputs, terms + 1)
        outputs *= len(evidence.directions)
        _check_predictor(evidence.predictor, schema, outputs)


def _check_reading(record: Record, outputs: int) -> None:
    components, schema, blocks = record.components, record.schema, len(record.terms.blocks)
    _shaped("composite", record.composite, len(components.composite))
    if smoothing := record.smoothing:
        require(smoothing.freedom.shape == (len(smoothing.bends),) == (blocks,), "smoothing")
    for component, grids, rows, errors in record.outlines:
        require(0 <= component < len(components), "outline")
        for (at, _), grid in zip(components.variables(component), grids, strict=True):
            _shaped("outline", grid.values, None)
            _positions("outline", grid.levels, schema.level_count(at))
        _shaped("outline", rows, math.prod(grid.size for grid in grids))
        _shaped("outline", errors, outputs, len(rows), finite=False)


def _check_profile(profile: Profile, schema: Schema, outputs: int) -> None:
    count = len(schema.inputs.names)
    require(len(profile.inputs) in (0, count) and len(profile.scores) == outputs, "profile")
    fields = schema.fields or [Field("number")] * len(profile.inputs)
    pairs = zip(profile.inputs, fields, strict=False)
    for histogram, field in [*pairs, *((one, Field("number")) for one in profile.scores)]:
        require(len(histogram.shares) == histogram.size(field), "profile")
        require(all(0 <= level < len(field.levels) for level in histogram.levels), "profile")


def check_scores(scores: Scores) -> None:
    count = len(scores.classes)
    _shaped("confusion", scores.confusion, count, count)
    require(scores.confusion.sum() > 0, "confusion")
    _shaped("class_auc", scores.class_auc, count, finite=False)
    require(not (np.abs(scores.class_auc) > 2).any(), "class_auc")
    _shaped("class_average_precision", scores.class_average_precision, count, finite=False)
    _shaped("class_ks", scores.class_ks, count, finite=False)
    _shaped("deciles", scores.deciles, count, 2, 10)
    if known := scores.sampling:
        _shaped("sampling", known.auc_errors, count, finite=False)
        _shaped("sampling", known.recalibration, count, 4, finite=False)
        _shaped("sampling", known.decisions, count, 2, len(THRESHOLDS))
    _shaped("curves", scores.curves, count, 2, None)
    _shaped("calibration", scores.calibration, 3, None)


def _shaped(name: str, array: Array | None, *shape: int | None, finite: bool = True) -> None:
    if array is not None:
        sizes = zip(shape, array.shape, strict=False)
        require(array.ndim == len(shape) and all(want in (None, has) for want, has in sizes), name)
        require(not finite or np.isfinite(array).all(), name)


def _positions(name: str, array: Indices, count: int) -> None:
    require(array.ndim == 1 and ((array >= 0) & (array < count)).all(), name)


def _check_schema(schema: Schema) -> None:
    names, layout, _, decimal = schema.inputs
    require(set(names) <= set(layout) and decimal in (".", ","), "inputs")
    require(schema.fields is None or len(schema.fields) == len(names), "fields")
    require(all(field.reference <= len(field.levels) for field in schema.fields or ()), "levels")
    for field in schema.fields or ():
        require(len(field.span) in (0, 2), "span")
        require(len(field.codes) == len(field.levels) * field.is_numeric, "codes")
        require(all(0 <= at < len(field.levels) for at in field.rare), "rare")
        require(0 <= (field.base or 0) < max(1, len(field.levels) + field.had_blanks), "base")


def _check_predictor(predictor: Predictor, schema: Schema, outputs: int) -> None:
    for block in predictor.blocks:
        block.check(schema)
    indicators = sum(block.width for block in predictor.blocks if block.is_sparse)
    terms = sum(block.width for block in predictor.blocks) - indicators
    _shaped("centre", predictor.centre, terms)
    _shaped("weights", predictor.weights, outputs, terms)
    _shaped("effects", predictor.effects, outputs, indicators)
    _shaped("bias", predictor.bias, outputs)


def _check_evidence(evidence: Evidence, *shape: int) -> None:
    rank = evidence.rank
    _shaped("directions", evidence.directions, None, *shape)
    require(0 <= rank <= rank + evidence.aliases <= len(evidence.directions), "rank")
    require(evidence.null_log_likelihood < 0, "likelihood")
    _shaped("coef", evidence.coef, *shape)
    _shaped("infinite", evidence.infinite, *shape)
    for _, terms, restrictions in evidence.linearity or ():
        _positions("linearity", terms, shape[1])
        _shaped("linearity", restrictions, None, len(terms))
    _shaped("counted", evidence.counted, rank, rank)
    _shaped("sampled", evidence.sampled, rank, rank)
    _shaped("profile", evidence.profile, 3, *shape, finite=False)
