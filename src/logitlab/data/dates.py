"""Dates as numbers: days since 1970."""

import datetime
import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from logitlab.data import labels
from logitlab.data.table import Coded

ISO = "ISO"
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_DAYS = ["%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%Y %m"] + [
    order.replace("%b", month)
    for order in ("%d %b %Y", "%b %d %Y", "%d %b %y", "%Y %b %d", "%b %Y")
    for month in ("%b", "%B")
]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S %f", " %I:%M %p", " %I:%M:%S %p"]
_PUNCTUATION = re.compile(r"[-/.,\s]+")
_LOOKS_LIKE_ONE = re.compile(
    r"\d{4}-\d\d(?:$|-)|\d{1,4}([-/.]) ?\d{1,2}\1 ?\d{1,4}\b|"
    r"(?:\d+\W+)?(?i:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[A-Za-z]{0,6}\W+\d{1,4}\b"
)


def days(value: Any, order: str) -> float | None:
    """None if it is no date. `order` is ISO or one such as "%d %m %Y"; ISO text always works."""
    moment = value
    if not isinstance(value, datetime.date):
        moment = _parse(str(value).strip().removesuffix(" UTC"), order)
    if moment is None:
        return None
    if not isinstance(moment, datetime.datetime):
        moment = datetime.datetime.combine(moment, datetime.time())
    return (moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - _EPOCH).total_seconds() / 86_400


def _parse(text: str, order: str) -> datetime.datetime | None:
    try:
        return datetime.datetime.fromisoformat(text)
    except ValueError:
        plain = _PUNCTUATION.sub(" ", text)
    # Orders that start with the year or name the month cannot be mistaken, so they always work.
    certain = [other for other in _DAYS if other.startswith("%Y") or "%m" not in other]
    times = _TIMES[1:] if ":" in text else _TIMES[:1]
    for day, time in itertools.product([order, *certain][order == ISO :], times):
        try:
            return datetime.datetime.strptime(plain, day + time)
        except ValueError:
            continue
    return None


def orders(values: Sequence[Any], day_first: bool | None) -> list[str]:
    """The orders that read the most of these values, if that is nearly all. Two is ambiguous."""
    like = [
        v for v in values if isinstance(v, datetime.date) or _LOOKS_LIKE_ONE.match(str(v).strip())
    ]
    if not like or len(like) < 0.9 * len(values):
        return []
    sample = like[:: max(1, len(like) // 300)]
    candidates = {None: _DAYS[1:5], True: _DAYS[1:5:2], False: _DAYS[2:5:2]}[day_first]
    if all(days(value, ISO) is not None for value in sample):
        return [ISO]
    read = {order: [days(value, order) for value in sample] for order in [ISO, *candidates]}
    failures = {order: found.count(None) for order, found in read.items()}
    best = [order for order in read if failures[order] == min(failures.values())]
    if failures[best[0]] > 0.1 * len(sample):
        return []
    return best[:1] if all(read[order] == read[best[0]] for order in best) else best


def as_text(column: Any) -> Coded:
    """Days since 1970 as ISO text."""
    coded = labels.as_coded(column)
    moments = np.rint(np.array(coded.levels) * 86_400_000).astype("M8[ms]")
    return Coded(coded.codes, np.datetime_as_string(moments, "auto").tolist())
