"""The warning of wild values and codes, for a fit that takes its columns as they are."""

from dataclasses import replace

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.dataset import wild_values
from logitlab.dataset.preparation import Prepared
from logitlab.dataset.rows import Rows
from logitlab.errors import listing
from logitlab.options.request import Request
from logitlab.table import fields
from logitlab.table.fields import Field
from logitlab.training.features import Features

_MOST_SUSPECTS = 3  # So many columns of a matrix are read again, which is enough for a warning.
_LONG_TAIL = 2.2  # See `Statistics.tail`. A code in a quarter of the rows gives 2.3.
_MOST_PROBED = 64
_PROBES = 256  # rows that show a matrix's deciles
_FAR_EXTENT = 4.5  # in interdecile ranges: the least that wild values give, if they matter
_FAR_OUTLIER = 20.0  # times that of a usual rare column


def warnings(prepared: Prepared, features: Features, request: Request) -> list[str]:
    data, schema, positions = prepared.rows, prepared.schema, prepared.positions
    if request.extremes == "keep" or (request.caps_extremes and not data.sample.table.is_matrix):
        return []
    suspects = wild_values.inputs_to_check(features.terms)
    if schema.fields is None and (likeliest := _likeliest_columns(features)):

        def with_columns(rows: Rows) -> Rows:
            return replace(rows, columns={at: rows.table.column(positions[at]) for at in likeliest})

        def ends(rows: Rows) -> tuple[list[float], ...]:
            return tuple(fields.span_of(wild_values.training_values(rows, at)) for at in likeliest)

        data = data.map(with_columns)
        for at, span in zip(likeliest, data.sum(ends), strict=True):
            suspects[at] = Field("number", span=fields.span_of(np.array(span)))
    if not (found := wild_values.find(data, suspects)):
        return []
    examples = []
    for at, change in wild_values.changes(data, found).items():
        place, value = max(change.examples, key=lambda example: abs(example[1]))
        examples.append(f"{found[at].text_of(value)} in {schema.inputs.names[at]!r} ({place})")
    return [
        "Some values are set apart from the rest of their column, or far beyond the rest, and may "
        f"decide its coefficient: {listing(examples, 5, quoted=False)}. Correct them or list them "
        "in na_values. If they are right, set extremes to 'keep'."
    ]


def _likeliest_columns(features: Features) -> list[int]:
    """A matrix is too large to read again, so the fit's statistics pick the columns to look at."""
    _, _, deviation, outlier_size, tail = features.statistics
    numbers = features.examples.sample.encoded.numbers
    is_dense = isinstance(numbers, np.ndarray)
    if features.rotation or (is_dense and not (tail > _LONG_TAIL).any()):
        return []
    inputs = features.in_stored_order(features.terms.linear_inputs)
    terms = np.flatnonzero(inputs >= 0)
    ratios = np.full(len(terms), np.nan)
    if is_dense:
        terms = terms[tail[terms] > _LONG_TAIL]
        terms = terms[np.argsort(-tail[terms])[:_MOST_PROBED]]
        ratios = _against_the_bulk(numbers, inputs[terms], (tail * deviation)[terms])
    if np.isnan(ratios).any():  # A sparse column is compared with the other sparse ones.
        rare = outlier_size[(outlier_size > 0) & (inputs >= 0)]
        some = rare[:: 1 + len(rare) // _PROBES]
        usual = np.median(some) if len(rare) > _MOST_SUSPECTS else 1e-300
        ratios = np.where(np.isnan(ratios), outlier_size[terms] / usual / _FAR_OUTLIER, ratios)
    likely = np.flatnonzero(ratios > 1)
    return inputs[terms[likely[np.argsort(-ratios[likely])[:_MOST_SUSPECTS]]]].tolist()


def _against_the_bulk(numbers: Array, columns: Indices, extent: Floats) -> Floats:
    """Each column's tail over its interdecile range, scaled so that above 1 is suspicious.

    It is NaN where that range is a single value.
    """
    probes = np.sort(numbers[:: 1 + len(numbers) // _PROBES, columns], axis=0).astype(np.float64)
    last = len(probes) - 1
    ends, deciles, quartiles = (probes[[last // by, last - last // by]] for by in (last + 1, 10, 4))
    # A code may fill a decile by itself.
    low, high = np.where(deciles == ends, quartiles, deciles)
    return np.where(high > low, extent / (_FAR_EXTENT * (high - low)), np.nan)
