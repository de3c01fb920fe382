"""Times as exports spell them. Whether 01/02 is in January is settled by the rest of the column, or by the user."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from papayya.cli.files.cells import is_nothing
from papayya.core.errors import Refused
from papayya.core.text import clip
from papayya.core.times import iso, parse_time

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:end]: month for month, name in enumerate(_NAMES.split(), 1) for end in (3, 4, None)}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+")
_DAY, _MONTH, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})\.?", r"(?P<year>\d{4}|\d\d)(?!\d)"
_EITHER = re.compile(rf"(\d\d?)([/.-]) ?(\d\d?)\2 ?{_YEAR}")
_SPELLINGS = (
    re.compile(r"(?P<year>\d{4})[/.年-] ?(?P<month>\d\d?)[/.月-] ?(?P<day>\d\d?)日?"),
    re.compile(rf"{_DAY}\.?[ /-]?{_MONTH},?[ /-]?{_YEAR}"),
    re.compile(rf"{_MONTH} +{_DAY},? +{_YEAR}"),
)
_CLOCK = re.compile(
    r"(?:(?:[t\s,:]|at )*(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d)|(?= ?[ap]))"
    r"(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?\s*(?:(?P<half>[ap])\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?\s*(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?: \(.*\)| [a-z]{3,4})?)?)?"
)
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:[\d:.]+(Z|[+-]\d\d:\d\d)?)?")  # the usual case, and a quick one
_NUMBER = re.compile(r"\d+([.,]\d+)?(e\+?\d\d?)?")
_EXCEL_EPOCH, _UNIX_EPOCH = datetime(1899, 12, 30, tzinfo=UTC), datetime(1970, 1, 1, tzinfo=UTC)
_LONGEST = 100


class AmbiguousDates(Refused):
    """A fault of the whole file, so that it is never skipped as one row's."""


class Dates:
    def __init__(self, order: str | None, column: Callable[[], Iterable[Any]]) -> None:
        """`column` gives every time in the file, and is read only if one of them can be taken two ways."""
        self.order, self._column = order, column

    def read(self, value: Any, name: str) -> str | None:
        if is_nothing(value):
            return None
        if type(value) is str and _PLAIN_ISO.fullmatch(value):
            with suppress(Refused):
                return iso(parse_time(value, name))
        text = _plain(value)
        try:
            return iso(parse_time(self._moment(text, name) or text, name))
        except AmbiguousDates:
            raise
        except (ValueError, OverflowError, Refused):
            read_as = f" (read as {self.order})" if self.order and _EITHER.match(text) else ""
            raise Refused(
                f'{name} is "{clip(str(value), 60)}", which is not a time from 1970 on{read_as}. '
                "Write it like 2026-08-01, 2026-08-01 14:30 or 2026-08-01T16:30+02:00."
            ) from None

    def _moment(self, text: str, name: str) -> str | datetime | None:
        if _NUMBER.fullmatch(text):
            return _from_number(text)
        if either := _EITHER.match(text):
            day, month = int(either[1]), int(either[3])
            if day != month and self._order(either, name) == "mdy":
                day, month = month, day
            return _joined(either, month, day)
        for spelling in _SPELLINGS:
            if found := spelling.match(text):
                return _joined(found, _MONTHS.get(found["month"]) or int(found["month"]), int(found["day"]))
        return None

    def _order(self, date: re.Match[str], name: str) -> str:
        if self.order is None:
            dates = filter(None, (_EITHER.match(_plain(value)) for value in self._column()))
            shown = {"dmy" if int(d[1]) > 12 else "mdy" for d in dates if (int(d[1]) > 12) != (int(d[3]) > 12)}
            if len(shown) == 1 or (not shown and date[2] == "."):  # nobody puts the month first with points
                self.order = shown.pop() if shown else "dmy"
            else:
                others = "other rows are written both ways" if shown else "no other row settles it"
                raise AmbiguousDates(
                    f'{name} is "{date[0]}", which may have the day or the month first, and {others}. '
                    "Pass --dates dmy for day first, or --dates mdy for month first.",
                    code="ambiguous_date",
                )
        return self.order


def _plain(value: Any) -> str:
    return _WEEKDAY.sub("", unicodedata.normalize("NFKC", str(value)[:_LONGEST]).strip().lower())


def _from_number(text: str) -> str | datetime:
    if text.isdecimal() and len(text) in (8, 14):
        return f"{text[:8]}T{text[8:] or '00'}"
    number = float(text.replace(",", "."))
    if 25_569 <= number < 100_000:  # a spreadsheet's count of days
        return _EXCEL_EPOCH + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= number / per_second < 1e10:
            return _UNIX_EPOCH + timedelta(seconds=number / per_second)
    raise ValueError(text)


def _joined(date: re.Match[str], month: int, day: int) -> str | None:
    if not (clock := _CLOCK.fullmatch(date.string, date.end())):
        return None
    year, hour = int(date["year"]), int(clock["hour"] or 0)
    if clock["half"] and hour <= 12:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    time = f"{hour:02}:{clock['minute'] or '00'}:{clock['second'] or '00'}.{clock['fraction'] or 0}"
    zone = f"{clock['sign']}{int(clock['hours']):02}:{clock['minutes'] or '00'}" if clock["sign"] else ""
    return f"{year + 2000 * (year < 100)}-{month:02}-{day:02}T{time}{zone}"
