"""Which rows validate a fit: a split's validation part, a fifth of large data, or k folds."""

import functools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.dataset import count_tables
from logitlab.dataset.census import pooled, weighted_mean
from logitlab.dataset.dataset import Dataset
from logitlab.dataset.examples import Examples
from logitlab.dataset.rows import VALIDATION, Rows
from logitlab.dataset.splits import Splitter
from logitlab.errors import InputError, counted, listing, warn
from logitlab.options.request import Request

_USUAL_FOLDS = 5
# From these sizes on, one validation part chooses as well as folds do. Many coefficients make
# folds dearer, so fewer rows will then do.
_LARGE_ROWS, _LARGE_ROWS_IF_WIDE, _WIDE_COEFFICIENTS = 30_000, 10_000, 100_000
_LEAST_MINORITY = 2_500  # rows outside the commonest class
_ONE_PART_SHARES = 0.8, 0.2  # that are fitted and held out, as in one of the usual folds


def folds_of(data: Dataset[Examples], request: Request) -> tuple[list[Dataset[Examples]], str]:
    """Each fold's rows, and a few words for how they were held out."""
    if request.shares and request.shares[VALIDATION]:
        return [data.map(_holding_out_the_validation_part)], "the validation part"

    if data.sample.rows.is_divisible:
        count = request.folds or _USUAL_FOLDS
        dealt = data.map(lambda part: (part, count_tables.divided(part.rows, count, request.seed)))
        folds = [_refilled(dealt.map(functools.partial(_fold_of_cases, at))) for at in range(count)]
        return folds, f"{counted(count, 'fold')}, dividing each row's count among them"

    def pool(examples: Examples) -> Rows:
        return replace(examples.rows, weights=examples.weights)

    splitter = Splitter.of(data.map(pool), request, weighted_only=True)
    sample, count = data.sample, request.folds or _USUAL_FOLDS
    sizes = np.bincount(splitter.codes, splitter.cells.sizes)
    words = sum(len(one.words) for one in sample.encoded.texts.values())
    width = sample.encoded.numbers.shape[1] + words
    is_wide = width * len(sizes) >= _WIDE_COEFFICIENTS
    is_large = sizes.sum() >= (_LARGE_ROWS_IF_WIDE if is_wide else _LARGE_ROWS)
    if not request.folds and is_large and sizes.sum() - sizes.max() >= _LEAST_MINORITY:
        held = splitter.assign(_ONE_PART_SHARES) == 1
        masks = [(~held, held)]
        how = counted(int(splitter.cells.sizes[held].sum()), "held-out row")
    else:
        masks = list(_masks(splitter, count))
        how = counted(len(masks), "fold")
    for fitted, held in masks:
        needed_in_training = splitter.needed_in_training(fitted)
        fitted[needed_in_training], held[needed_in_training] = True, False
    masks = [(fitted, held) for fitted, held in masks if held.any()]
    if not masks:
        raise InputError("There are too few rows or groups to hold some out. Give lam.")
    if rare := [sample.rows.target.levels[code] for code in np.flatnonzero(sizes < count)]:
        warn(
            "These classes have fewer rows than there are folds, so validation says little "
            f"of them: {listing(rare)}."
        )
    if request.ordered:
        how += " in row order"
    if sample.rows.groups is not None:
        how += ", keeping groups whole"
    cell_of = splitter.finder()
    assigned = data.map(lambda examples: (examples, cell_of(examples.rows)))
    return [_refilled(assigned.map(functools.partial(_fold, *pair))) for pair in masks], how


def _holding_out_the_validation_part(examples: Examples) -> Examples:
    held_out = (examples.rows.split == VALIDATION) & (examples.scoring_weights > 0)
    return replace(examples, held_out=held_out)


def _masks(splitter: Splitter, count: int) -> Iterator[tuple[Array, Array]]:
    """The cells to fit and the cells to score. In row order, only the past is fitted."""
    ordered = splitter.keys_of.ordered
    first = 1 if ordered else 0  # The earliest block has no past, so it is never scored.
    blocks = first + count
    parts = splitter.assign([1 / blocks] * blocks)
    if not splitter.grouped:
        # Each class starts at another fold, so that small classes do not crowd the same ones.
        parts = (parts + splitter.codes) % blocks
    for block in range(first, blocks):
        held = parts == block
        fitted = parts < block if ordered else ~held
        if fitted.any() and held.any():
            yield fitted, held


def _fold(fitted: Array, held: Array, assigned: tuple[Examples, Indices]) -> Examples:
    examples, cells = assigned
    held_out = held[cells] & (examples.weights > 0)
    return replace(examples, weights=examples.weights * fitted[cells], held_out=held_out)


def _fold_of_cases(fold: int, dealt: tuple[Examples, Floats]) -> Examples:
    examples, held = dealt[0], dealt[1][fold]
    shares = held / np.maximum(examples.rows.all_weights, 1)
    return replace(
        examples,
        rows=replace(examples.rows, weights=held),
        weights=examples.weights * (1 - shares),
        scoring_weights=examples.scoring_weights * shares,
        held_out=examples.weights * held > 0,
    )


def _refilled(fold: Dataset[Examples]) -> Dataset[Examples]:
    """A fold fills its blanks with the means of its own rows, so that those leak nothing."""
    schema = fold.sample.encoded.schema
    if schema.fields is None:
        return fold
    columns = [column for column, at in enumerate(schema.numeric) if schema.level_count(at)]

    def means(examples: Examples) -> tuple[list[tuple[float, float]], ...]:
        numbers, gaps = examples.encoded.numbers, examples.encoded.gaps
        weights = examples.weights
        return tuple(weighted_mean(numbers[:, at], weights, gaps.get(at)) for at in columns)

    if not columns:
        return fold
    fills = dict(zip(columns, map(pooled, fold.sum(means)), strict=True))
    return fold.map(lambda examples: replace(examples, encoded=examples.encoded.refilled(fills)))
