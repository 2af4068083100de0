"""Rows that are not independent, and so must be held out together: one subject's, and copies."""

import re
import zlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from logitlab.arrays import Array, Floats, Indices, slices
from logitlab.dataset.rows import Rows
from logitlab.table import cells, dates, labels, levels
from logitlab.table.table import Coded, Column

_SUBJECT = (
    "patient|subject|subj|participant|respondent|person|individual|customer|cust|client|user|"
    "member|student|employee|household|account|animal|child|pupil|usubj"
)
_PERSON_NAME = re.compile(
    rf"(?i:u?u?id|pid|mrn|ssn|({_SUBJECT})[\W_]?(id|no|nr|num|number|code|key|name)?)"
)
_ID_NAME = re.compile(r"(?i:.*[\W_]u?u?id|id[\W_].*|(full.?)?name|e.?mail)|.*[a-z]I[dD]")
_KEY = re.compile(r"[A-Za-z]*[-_ #]?\d[-\d]+|[-\da-fA-F]{8,}|\S+@\S+")
_LEAST_SUBJECTS = 10  # fewer values are a category, whatever its name
_LEAST_UNNAMED_SUBJECTS = 20
_MOST_ROWS_EACH = (
    50  # with more, a level's effect can be learned, and it is likely to be seen again
)
_FEW_ROWS_EACH = 10  # the same for an id that may be of a store or a product, and not of a person
_PURE = 0.1  # the relative impurity under which the label belongs to the group
_LEAST_CONFLICTS = 15  # that chance would give, for their absence to mean something
_CHANCE_COPIES = 0.5  # for each row, from which equal rows are taken for chance
_FIRST_COLUMNS = 16  # they tell most rows apart, which spares reading the others
_PROBE_ROWS, _PROBE_COLUMNS = 2_000, 200


def names_an_id(name: str) -> bool:
    return bool(_PERSON_NAME.fullmatch(name) or _ID_NAME.fullmatch(name))


def _conflicts(groups: Indices, codes: Indices) -> tuple[int, float]:
    """How many rows differ in class from one row of their group, and how many would by chance."""
    leader = np.zeros(groups.max() + 1, np.intp)
    leader[groups] = codes
    shares = np.bincount(codes) / len(codes)
    followers = len(groups) - np.count_nonzero(np.bincount(groups))
    return int(np.count_nonzero(leader[groups] != codes)), float(followers * (1 - shares @ shares))


def repeated_ids(rows: Rows, wanted: Collection[int]) -> list[int]:
    """The columns that name a subject with several rows, the one closest to the label first.

    An id is known by its name or, if it looks like one, by all rows of a subject having one label.
    Columns that are `wanted` as inputs are not looked at.
    """
    table, found = rows.table, {}
    own = slice(None) if rows.units is None else np.unique(rows.units, return_index=True)[1]
    for at, name in enumerate(() if table.is_matrix else table.names):
        of_people, column = _PERSON_NAME.fullmatch(name), table.column(at)
        named = names_an_id(name)
        if isinstance(column, Coded):
            likely = named or len(column.levels) >= max(
                _LEAST_UNNAMED_SUBJECTS, table.rows / _MOST_ROWS_EACH
            )
        else:
            likely = named and not (column % 1 > 0).any()
        if not likely or at in wanted or at in rows.roles.values():
            continue
        groups = levels.without_blanks(labels.as_coded(column[own])).codes
        codes, groups = rows.target.codes[own][groups >= 0], groups[groups >= 0]
        subjects = np.count_nonzero(np.bincount(groups))
        if not (_LEAST_SUBJECTS if named else _LEAST_UNNAMED_SUBJECTS) <= subjects < len(groups):
            continue
        actual, by_chance = _conflicts(groups, codes)
        pure = by_chance >= _LEAST_CONFLICTS and actual < _PURE * by_chance and rows.units is None
        small = len(groups) <= _MOST_ROWS_EACH * subjects
        few = len(groups) <= (_MOST_ROWS_EACH if of_people else _FEW_ROWS_EACH) * subjects
        if (named and few) or (pure and (named or (small and _holds_keys(column)))):
            found[at] = actual - by_chance
    return sorted(found, key=found.__getitem__)


def _holds_keys(column: Column) -> bool:
    """Such as P017. A word, a number or a date may decide the label by what it means."""
    assert isinstance(column, Coded)
    some = column.levels[:: 1 + len(column.levels) // 50]
    keys = [one for one in some if isinstance(one, str) and _KEY.fullmatch(one)]
    return 2 * sum(not cells.is_number(one) for one in keys) > len(some) and not dates.orders(
        some, None
    )


def mixed(keys: Array) -> Array:
    """SplitMix64's mixing function."""
    keys = keys * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys


def row_keys(columns: Iterable[Column]) -> Array:
    """A hash of each row's cells, which is the same in any part of the data."""
    keys: Any = np.uint64(0)
    for column in columns:
        if isinstance(column, Coded):
            hashes = [zlib.crc32(levels.as_text(level).encode()) for level in column.levels]
            keys = mixed(keys ^ column.mapped(hashes, 0, np.uint64))
        else:
            keys = mixed(keys ^ _bits(column))
    return keys


def _bits(values: Array) -> Array:
    """With the exponent folded down, since the low bits of a round number are all zero."""
    bits = np.where(values == values, values + np.float64(0), np.nan).view(np.uint64)
    return bits ^ (bits >> np.uint64(32))


def _matrix_keys(matrix: Any) -> Array:
    factors = mixed(np.arange(1, matrix.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    if not isinstance(matrix, np.ndarray):
        sums = np.cumsum(_bits(matrix.data) * factors[matrix.indices])
        return np.diff(np.append(np.uint64(0), sums)[matrix.indptr])
    tiles = slices(len(matrix), 1 + 100_000 // matrix.shape[1])
    return np.concatenate([(_bits(matrix[tile]) * factors).sum(axis=1) for tile in tiles])


def _shared(keys: Array) -> Indices:
    """The rows whose key is not theirs alone."""
    ordered = np.sort(keys)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    return (
        np.flatnonzero(np.isin(keys, repeated, kind="sort"))
        if len(repeated)
        else np.zeros(0, np.intp)
    )


def copies(inputs: Any, codes: Indices) -> Indices | None:
    """A group for each row and its copies. None if there are none, but for those of chance.

    `inputs` is a list of columns, or a matrix.
    """
    is_list, count = isinstance(inputs, list), len(codes)
    if not (width := len(inputs) if is_list else inputs.shape[1]):
        return None
    stride = 1 + width // _FIRST_COLUMNS if is_list or isinstance(inputs, np.ndarray) else 1
    some = inputs if stride == 1 else inputs[::stride] if is_list else inputs[:, ::stride]
    keys = row_keys(some) if is_list else _matrix_keys(some)
    if len(alike := _shared(keys)) and stride > 1:
        keys[alike] = (
            row_keys(one[alike] for one in inputs) if is_list else _matrix_keys(inputs[alike])
        )
    if not len(alike):
        return None
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    if not _LEAST_SUBJECTS <= len(firsts) < count or not _agree(groups, codes):
        return None
    chances = _tie_chances(_probe(inputs, firsts[:: 1 + len(firsts) // _PROBE_ROWS]))
    return groups if count * np.prod(chances) < _CHANCE_COPIES else None


def joined(subjects: Indices, copied: Indices) -> Indices:
    """Groups that keep both kinds together. If that leaves too few, copies matter more."""
    import scipy.sparse
    from scipy.sparse.csgraph import connected_components

    size = subjects.max() + copied.max() + 2
    links = (np.ones(len(copied)), (subjects, subjects.max() + 1 + copied))
    groups = connected_components(scipy.sparse.coo_array(links, (size, size)), False)[1][subjects]
    return groups if 2 * np.bincount(groups).max() <= len(groups) else copied


def _agree(groups: Indices, codes: Indices) -> bool:
    """Copies have one label. Rows that are equal by chance often have not."""
    actual, by_chance = _conflicts(groups, codes)
    return actual <= _PURE * by_chance


def _probe(inputs: Any, rows: Indices) -> list[Column]:
    """These rows of the columns, or of the fullest ones if there are many."""
    if isinstance(inputs, list):
        return [column[rows] for column in inputs[:: 1 + len(inputs) // _PROBE_COLUMNS]]
    part = inputs[rows]
    part = part[:, np.argsort(-(part != 0).sum(axis=0))[:_PROBE_COLUMNS]]
    return list((part if isinstance(part, np.ndarray) else part.toarray()).T)


def _tie_chances(columns: Iterable[Column]) -> Floats:
    """For each column, the probability that two rows have the same cell."""
    counts = (np.unique(row_keys([column]), return_counts=True)[1] for column in columns)
    return np.array([np.square(one / one.sum()).sum() for one in counts])


def identifying(columns: Sequence[Column], codes: Indices, total: int) -> list[int]:
    """A few columns in which only copies are equal, among `total` rows that these are a sample of.

    It is empty if rows can be equal by chance.
    """
    chances = _tie_chances(column[:: 1 + len(codes) // _PROBE_ROWS] for column in columns)
    best = np.argsort(chances, kind="stable")[:_FIRST_COLUMNS]
    enough = total * np.cumprod(chances[best]) < _CHANCE_COPIES
    if not enough.any():
        return []
    chosen = best[: enough.argmax() + 2].tolist()  # one to spare, as columns are not independent
    groups = np.unique(row_keys(columns[at] for at in chosen), return_inverse=True)[1]
    return chosen if _agree(groups, codes) else []
