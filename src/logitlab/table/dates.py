"""Dates as numbers: days since 1970."""

import contextlib
import datetime
import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from logitlab.arrays import Array, Floats, Indices
from logitlab.table import labels
from logitlab.table.table import Coded

ISO = "ISO"
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_AMBIGUOUS = ["%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y"]  # day first and month first, in turn
_UNAMBIGUOUS = ["%Y %m %d", "%Y %m", "%m %Y"] + [
    order.replace("%b", month)
    for order in ("%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y", "%Y %b %d", "%b %Y")
    for month in ("%b", "%B")
]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S %f", " %I:%M %p", " %I:%M:%S %p"]
CALENDAR: dict[Any, list[str]] = {
    "month": "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(),  # noqa: SIM905
    "weekday": "Mon Tue Wed Thu Fri Sat Sun".split(),  # noqa: SIM905
    "hour": list(map(str, range(24))),
}
FIRST_MONDAY = 4  # of 1970
_MARCH_2000, _DAYS_IN_4_YEARS, _DAYS_IN_400_YEARS = 11_017.0, 1_461.0, 146_097.0
USUAL_CENTURY = 1969  # as POSIX has it
_LEAST_UNUSED_YEARS = 10  # of the hundred, which show where a column's century starts
_YEARS_AHEAD = 10  # beyond which a column of dates is taken to be of the last century
_PUNCTUATION = re.compile(r"[-/.,\s]+|(?<=\d)(?=[A-Za-z])|(?<=[A-Za-z])(?=\d)")
_WEEKDAY = r"(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\W+"
_ORNAMENTS = re.compile(rf"^{_WEEKDAY}|(?<=\d)(?:st|nd|rd|th)\b|(?<=[Ss]ep)t\b|\bat\b")
_TIME_AFTER_DAY = re.compile(
    r"(?<=[A-Za-z]{3}\d{4}):|(?<=[A-Za-z]{3}\d\d):|(?<=/\d{4}):|(?<=\d)T(?=\d\d:)"
)
_ZONE = re.compile(
    r"(?<=[\dMm]) ?(?P<name>(?![AP]M)[A-Z]{1,4}T|UTC|MSK|Z)? ?(?P<shift>[-+]\d\d:?\d\d|[-+]\d)?$"
)
# A zone that is not here, or that has several meanings, counts as UTC: under a day's error.
_HOURS_AHEAD = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_HOURS_AHEAD |= {"CST": -6, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_YEAR_LAST = re.compile(r" (\d\d:\d\d:\d\d(?: [A-Z]{3,5})?) (\d{4})$")  # as Unix prints a date
_YEAR_FIRST = "%y %m %d"
_QUARTER = re.compile(r"([12]\d{3})[- ]?[Qq]([1-4])|[Qq]([1-4])[- ]?([12]\d{3})")
_LOOKS_LIKE_ONE = re.compile(
    r"\d{4}[- ]?[Qq][1-4]$|[Qq][1-4][- ]?\d{4}$|"
    r"\d{4}-\d\d(?:$|-)|[01]\d/[12]\d{3}$|\d{1,4}([-/.]) ?\d{1,2}\1 ?\d{1,4}(?!\d)|"
    rf"(?:{_WEEKDAY})?(?:\d+(?:st|nd|rd|th)?\W*)?"
    r"(?i:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[A-Za-z]{0,6}\W*\d{1,4}(?!\d)"
)


def days(value: Any, order: str, century: int = USUAL_CENTURY) -> float | None:
    """Days since 1970, or None if it is no date.

    `order` is ISO, or a pattern such as "%d %m %Y". ISO text is read whatever the order.
    """
    moment = value
    if not isinstance(value, datetime.date):
        moment = _parse(str(value).strip(), order, century)
    if moment is None:
        return None
    if not isinstance(moment, datetime.datetime):
        moment = datetime.datetime.combine(moment, datetime.time())
    return (moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - _EPOCH).total_seconds() / 86_400


def _parse(text: str, order: str, century: int) -> datetime.datetime | None:
    with contextlib.suppress(ValueError):
        return datetime.datetime.fromisoformat(text)
    if quarter := _QUARTER.fullmatch(text):
        year, number = quarter[1] or quarter[4], quarter[2] or quarter[3]
        return datetime.datetime(int(year), 3 * int(number) - 2, 1)
    zone, text = datetime.UTC, _YEAR_LAST.sub(r" \2 \1", text)
    if ":" in text and (found := _ZONE.search(text)):
        text, shift = text[: found.start()], (found["shift"] or "+0").replace(":", "")
        shift = shift if len(shift) > 2 else f"{shift[0]}0{shift[1]}00"
        hours = _HOURS_AHEAD.get(found["name"], 0) + int(shift[:3]) + int(shift[0] + shift[3:]) / 60
        zone = datetime.timezone(datetime.timedelta(hours=min(23, max(-23, hours))))
    plain = _PUNCTUATION.sub(" ", _TIME_AFTER_DAY.sub(" ", _ORNAMENTS.sub("", text)))
    other_year = order.replace("%y", "%Y") if "%y" in order else order.replace("%Y", "%y")
    given = [] if order == ISO else [order, other_year]
    times = _TIMES[1:] if ":" in text else _TIMES[:1]
    # Orders that start with the year or name the month cannot be mistaken, so they always work.
    for day, time in itertools.product([*given, *_UNAMBIGUOUS], times):
        with contextlib.suppress(ValueError):
            moment = datetime.datetime.strptime(plain, day + time)
            year = century + (moment.year - century) % 100 if "%y" in day else moment.year
            return moment.replace(year=year, tzinfo=zone)
    return None


def century(values: Sequence[Any], order: str) -> int | None:
    """The first of the hundred years that a two-digit year can mean in this column.

    It lies in the longest gap between the years in use. It is None if there is no clear gap.
    """
    short = [one for one in values if isinstance(one, str) and not re.search(r"\d{4}", one)]
    moments = (_parse(text.strip(), order, 2000) for text in short[:: 1 + len(short) // 2_000])
    if not (years := sorted({moment.year for moment in moments if moment})):
        return USUAL_CENTURY
    gap, last = max((b - a, a) for a, b in itertools.pairwise([*years, years[0] + 100]))
    if gap <= _LEAST_UNUSED_YEARS:
        return None
    ahead = last > datetime.date.today().year + _YEARS_AHEAD
    return last + gap // 2 - 100 - 100 * ahead


def orders(values: Sequence[Any], day_first: bool | None) -> list[str]:
    """The date patterns that read nearly all of the values. More than one is an ambiguity."""
    like = [one for one in values if _looks_like_a_date(one)]
    if not like or len(like) < 0.9 * len(values):
        return []
    sample = like[:: max(1, len(like) // 300)]
    candidates = {None: _AMBIGUOUS, True: _AMBIGUOUS[::2], False: _AMBIGUOUS[1::2]}[day_first]
    if all(days(value, ISO) is not None for value in sample):
        return [ISO]
    read = {order: [days(value, order) for value in sample] for order in [ISO, *candidates]}
    if day_first is None and _has_year_first(sample):
        return [_YEAR_FIRST]
    failures = {order: found.count(None) for order, found in read.items()}
    best = [order for order in read if failures[order] == min(failures.values())]
    if failures[best[0]] > 0.1 * len(sample):
        return []
    return best[:1] if all(read[order] == read[best[0]] for order in best) else best


def _looks_like_a_date(value: Any) -> bool:
    return isinstance(value, datetime.date) or bool(_LOOKS_LIKE_ONE.match(str(value).strip()))


def _has_year_first(sample: Sequence[Any]) -> bool:
    """Whether dates such as 23-01-31 start with the year: only the last number fits a day."""
    found = [re.match(r"(\d\d)\W\d\d\W(\d\d)(?!\d)", str(value).strip()) for value in sample]
    firsts, lasts = ({int(match[at]) for match in found if match} for at in (1, 2))
    days_last = len(lasts) > 20 and lasts <= set(range(1, 32))
    return all(found) and days_last and (len(firsts) <= 20 or max(firsts) > 31)


def as_text(column: Any) -> Coded:
    """Days since 1970 as ISO text."""
    coded = labels.as_coded(column)
    moments = np.rint(np.array(coded.levels) * 86_400_000).astype("M8[ms]")
    return Coded(coded.codes, np.datetime_as_string(moments, "auto").tolist())


def calendar_codes(days: Array, part: str) -> Indices:
    """Each date's place in `CALENDAR[part]`."""
    whole = np.nan_to_num(np.asarray(days, np.float64)).clip(-1e9, 1e9)
    return calendar_place(whole, part).astype(np.intp)


def calendar_place(days: Any, part: str) -> Any:
    """The same in plain arithmetic, which an export can follow."""

    def quotient(value: Any, divisor: float) -> Any:
        return np.floor(value / divisor)

    def remainder(value: Any, divisor: float) -> Any:
        return value - divisor * quotient(value, divisor)

    hours = quotient(days * 86_400.0 + 0.5, 3_600.0)  # Times are rounded to the second.
    if part == "hour":
        return remainder(hours, 24.0)
    if part == "weekday":
        return remainder(quotient(hours, 24.0) - FIRST_MONDAY, 7.0)
    # The calendar repeats in 400 years. Counted from March, a leap day ends its century and year.
    day = remainder(quotient(hours, 24.0) - _MARCH_2000, _DAYS_IN_400_YEARS)
    day_of_century = quotient(remainder(4.0 * day + 3.0, _DAYS_IN_400_YEARS), 4.0)
    day_of_year = quotient(remainder(4.0 * day_of_century + 3.0, _DAYS_IN_4_YEARS), 4.0)
    # From March, every five months have 153 days.
    return remainder(quotient(5.0 * day_of_year + 2.0, 153.0) + 2.0, 12.0)


def calendar_days(part: str) -> Floats:
    """One date for each of `CALENDAR[part]`."""
    first, step = {"month": (15, 30.4), "weekday": (FIRST_MONDAY, 1.0), "hour": (0, 1 / 24)}[part]
    return first + step * np.arange(len(CALENDAR[part]), dtype=np.float64)
