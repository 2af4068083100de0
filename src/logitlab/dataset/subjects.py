"""Finding columns that name a subject with several rows, such as a patient."""

import re
from collections.abc import Collection

import numpy as np

from logitlab.arrays import Indices
from logitlab.dataset.rows import Rows
from logitlab.table import cells, dates, labels, levels
from logitlab.table.fields import PERSON_NAME, names_an_id
from logitlab.table.table import Coded, Column

_KEY = re.compile(r"[A-Za-z]*[-_ #]?\d[-\d]+|[-\da-fA-F]{8,}|\S+@\S+")
LEAST_SUBJECTS = 10  # Fewer values are a category, whatever its name.
_LEAST_UNNAMED_SUBJECTS = 20
_MOST_ROWS_EACH = 50  # With more, a level's effect can be learned, and it is likely to recur.
_FEW_ROWS_EACH = 10  # The same for an id that may be of a store or a product, and not of a person.
MAX_CONFLICT_RATIO = 0.1  # of those expected by chance, if the label is the group's own
_LEAST_CONFLICTS = 15  # Chance must give so many for their absence to mean something.


def conflicts(groups: Indices, codes: Indices) -> tuple[int, float]:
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
        of_people, column = PERSON_NAME.fullmatch(name), table.column(at)
        named = names_an_id(name)
        if isinstance(column, Coded):
            least = max(_LEAST_UNNAMED_SUBJECTS, table.rows / _MOST_ROWS_EACH)
            likely = named or len(column.levels) >= least
        else:
            likely = named and not (column % 1 > 0).any()
        if not likely or at in wanted or at in rows.roles.values():
            continue
        groups = levels.without_blanks(labels.as_coded(column[own])).codes
        codes, groups = rows.target.codes[own][groups >= 0], groups[groups >= 0]
        subjects = np.count_nonzero(np.bincount(groups))
        if not (LEAST_SUBJECTS if named else _LEAST_UNNAMED_SUBJECTS) <= subjects < len(groups):
            continue
        actual, by_chance = conflicts(groups, codes)
        pure = (
            by_chance >= _LEAST_CONFLICTS
            and actual < MAX_CONFLICT_RATIO * by_chance
            and rows.units is None
        )
        small = len(groups) <= _MOST_ROWS_EACH * subjects
        few = len(groups) <= (_MOST_ROWS_EACH if of_people else _FEW_ROWS_EACH) * subjects
        if (named and few) or (pure and (named or (small and _holds_keys(column)))):
            found[at] = actual - by_chance
    return sorted(found, key=found.__getitem__)


def _holds_keys(column: Column) -> bool:
    """Whether the levels are keys such as P017. A word, number or date may be a real predictor."""
    assert isinstance(column, Coded)
    some = column.levels[:: 1 + len(column.levels) // 50]
    keys = [one for one in some if isinstance(one, str) and _KEY.fullmatch(one)]
    are_keys = 2 * sum(not cells.is_number(one) for one in keys) > len(some)
    return are_keys and not dates.orders(some, None)
