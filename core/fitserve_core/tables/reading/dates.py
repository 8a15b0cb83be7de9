"""Parsing dates as people write them, with one regular expression for each form.

A period, such as a quarter or a week, is read as its first day. dateutil is no substitute: it reads "may" and "12" as
dates, and it cannot report that 01/02/2024 has two readings.
"""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date, datetime, timedelta, timezone
from itertools import pairwise
from typing import NamedTuple

from fitserve_core.tables.reading.cells import Cell, clean
from fitserve_core.tables.reading.zones import OFFSET, Zone, minutes_east, on_local_clock

POSIX_FIRST_YEAR = 1969
"""Two-digit years run from here for 100 years, unless a column suggests another start."""

_EPOCH = datetime(1970, 1, 1)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_LONGEST = 80
_MONTH_NAMES = (
    "january januar janner janvier enero janeiro gennaio januari",
    "february februar fevrier febrero fevereiro febbraio februari",
    "march marz maerz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maio maggio mei",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august aout agosto augustus",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dezembro dicembre",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(4 if name.startswith("jui") else 3, len(name) + 1)
}

_ZONE_NAME = r"[a-z]{2,3}t|[a-z]+/[a-z_/]+|\([a-z ]+\)"
_TIME = (
    r"(?:(?:t|:|,? |,? at | - )(?P<hour>\d\d?)"
    r"(?:[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,]\d+)?)?|(?= ?[ap]\.?m))"
    rf" ?(?:(?P<half>[ap])\.?m\b\.?|uhr)? ?(?P<zone>{OFFSET})?(?: ?(?:{_ZONE_NAME}))?)?"
)
_WEEKDAY = r"(?:(?:mo|tu|we|th|fr|sa|su|di|mi|do|so)[a-z]*\.?,? )?"
_DAY, _NAME = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?", r"(?P<month>[a-z]{3,10})\.?"
_YEAR, _FULL_YEAR = r"(?P<year>\d{4}|\d\d)", r"(?P<year>(?:1[89]|20)\d\d)"
_DAYS = (
    r"(?P<day>\d\d?)(?P<mark>[-/.]) ?(?P<month>\d\d?)(?P=mark) ?" + _YEAR,
    r"(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?)[-/.月] ?(?P<day>\d\d?)[日.]?",
    r"(?P<day>\d\d)(?P<mark> )(?P<month>\d\d) " + _FULL_YEAR,
    rf"{_DAY}\.?(?: de | of |[-/ ])?{_NAME},?(?: de |[-/ ])?{_YEAR}",
    rf"{_NAME}[-/ ]{_DAY},?[-/ ]{_YEAR}",
    rf"(?P<year>\d{{4}})[-/ ]{_NAME}[-/ ]{_DAY}",
)
_PERIODS = (
    rf"{_FULL_YEAR}(?:[-/](?=\d\d)|[- ]?m|年)(?P<month>\d\d?)月?",
    rf"(?P<month>\d\d?)[-/]{_FULL_YEAR}",
    rf"{_NAME},?(?: de |[-/ ])?(?P<year>\d{{4}})",
    rf"{_FULL_YEAR}[-/ ]?{_NAME}",
    rf"{_FULL_YEAR}[-/ .:]?(?:q(?:tr ?)?(?P<quarter>[1-4])|[hs](?P<semester>[12]))",
    rf"(?:q(?P<quarter>[1-4])|h(?P<semester>[12]))[-/ ]?{_FULL_YEAR}",
    rf"(?P<quarter>[1-4])q[-/ ]?{_FULL_YEAR}",
    rf"{_FULL_YEAR}[-/ ]?k?w ?(?P<week>\d\d?)(?:-(?P<weekday>[1-7]))?",
    rf"(?:k?w|week) ?(?P<week>\d\d?),?[-/ ]{_FULL_YEAR}",
    r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)/\d{4}-\d\d-\d\d",  # This is how pandas writes a week.
    rf"{_FULL_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?:\.0|_?(?P<hour>\d\d)(?:(?P<minute>\d\d)(?P<second>\d\d)?)?)",
)
_SHORT_PERIODS = (
    rf"{_NAME}[-/ ]?'?(?P<year>\d\d)",
    r"q(?P<quarter>[1-4])[-/ ]?'?(?P<year>\d\d)",
    r"(?P<quarter>[1-4])q(?P<year>\d\d)",
    rf"(?P<year>\d\d)-{_NAME}",
    r"(?P<month>\d\d)/(?P<year>\d\d)",
    rf"(?P<month>\d\d?)[.,]{_FULL_YEAR}",
    rf"{_FULL_YEAR}[.,]?(?P<month>\d\d)",
    _FULL_YEAR,
)
"""Such as Jan-15, 01.2015 and 201501, which are dates only in a column of periods."""
_STRICT = [re.compile(form, re.ASCII) for form in (*(_WEEKDAY + day + _TIME for day in _DAYS), *_PERIODS)]
_LENIENT = _STRICT + [re.compile(form, re.ASCII) for form in _SHORT_PERIODS]
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ].+)?|(?:19|20)\d{6}(?:T.+)?")
_THREE_PAIRS = re.compile(r"(\d\d)([-/.])(\d\d?)\2(\d\d?)(?!\d)", re.ASCII)
_POINTS = re.compile(r"\D{0,12}\d\d?\. ?\d\d?\.")
_SERIAL = re.compile(r"[1-7]\d{4}(?:[.,]\d+)?")
_YEAR_AFTER_TIME = re.compile(r"( \d\d:\d\d:\d\d(?: \S+)?)( \d{4})$")
_ACCENTS = re.compile("[\u0300-\u036f]")


class Date(NamedTuple):
    """A cell's ISO date if the day comes first, and if the month does. One of them may be impossible."""

    day_first: str | None
    month_first: str | None


def parse_date(
    cell: Cell,
    *,
    serial: bool = True,
    periods: bool = True,
    first_year: int = POSIX_FIRST_YEAR,
    zone: Zone = None,
) -> Date | None:
    """Both readings of a cell, or None if it is no date.

    With `serial`, 45360 is a spreadsheet's count of days. With `periods`, Jan-15 is a month. Two-digit years start at
    `first_year`. `zone` is the column's, as `zones` describes it.
    """
    text = clean(cell)
    if len(text) > _LONGEST:
        return None
    if iso := parse_iso(text, zone):
        return Date(iso, iso)
    if serial and _SERIAL.fullmatch(text):
        iso = spell(_SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400)))
        return Date(iso, iso)
    if not (parts := _parts(text, periods)):
        return None
    written = _assemble(parts, first_year, zone)
    if "mark" not in parts:
        return Date(written, written) if written else None
    swapped = _assemble(parts | {"day": parts["month"], "month": parts["day"]}, first_year, zone)
    return Date(written, swapped) if written or swapped else None


def parse_iso(text: str, zone: Zone = None) -> str | None:
    """An ISO 8601 date or moment in the form that a model takes, or None if the text is neither."""
    try:
        if text[4:17:3] in ("--", "-- ::", "--T::") and len(text) in (10, 19):  # The fast path needs no respelling.
            datetime.fromisoformat(text)
            return text.replace(" ", "T").removesuffix("T00:00:00")
        return spell(datetime.fromisoformat(text), zone) if _ISO.fullmatch(text) else None
    except (ValueError, OverflowError):
        return None


def spell(moment: datetime, zone: Zone = None) -> str:
    """A moment in the form that a model takes: ISO 8601 on the local clock, without a zone."""
    return on_local_clock(moment, zone).isoformat(timespec="seconds").removesuffix("T00:00:00")


def from_days(days: float) -> str:
    """Days since 1970, which is how a card gives the range of a date, as an ISO date or moment."""
    return spell(_EPOCH + timedelta(seconds=round(days * 86_400)))


def has_points(cell: Cell) -> bool:
    """Whether a date is written like 03.04.2024."""
    return _POINTS.match(clean(cell)) is not None


def guess_first_year(cells: Iterable[Cell]) -> int:
    """Where the 100 years start that a training column's two-digit years stand for.

    The years lie on a circle, which is cut at its widest gap. They then go to the century that puts them nearest to
    today, where a year ahead counts as five behind, since tables mostly record the past.
    """
    written = (_parts(text, True).get("year", "") for text in map(clean, cells) if not _ISO.fullmatch(text))
    years, today = sorted({int(year) for year in written if len(year) == 2}), date.today().year
    if not years:
        return POSIX_FIRST_YEAR
    gap, start = max((later - earlier, later) for earlier, later in pairwise([*years, years[0] + 100]))
    if gap < 10:
        return today - 99  # Nearly every year occurs, as in birth dates, so none can lie ahead.
    middles = (century + start + (100 - gap) / 2 for century in (1800, 1900, 2000))
    return round(min(middles, key=lambda middle: max(5 * (middle - today), today - middle)) - 49.9)


def has_year_first(cells: Iterable[Cell]) -> bool:
    """Whether a training column is written like 24-03-09: only its last numbers run through the days of a month."""
    matches = [match for cell in cells if (match := _THREE_PAIRS.match(clean(cell)))]
    first, last = ({int(match[group]) for match in matches} for group in (1, 4))
    return (
        len(last) > 20 and min(last) > 0 and 28 <= max(last) <= 31 and (max(first) > 31 or len(first) < 12 < max(first))
    )


def with_century(cell: Cell, first_year: int) -> Cell:
    """A date like 24-03-09 with all four digits of its year. Any other cell stays as it is."""
    match = _THREE_PAIRS.match(text := clean(cell))
    return f"{first_year + (int(match[1]) - first_year) % 100}{text[2:]}" if match else cell


def _parts(text: str, periods: bool) -> dict[str, str]:
    """The named groups of the first form that matches."""
    text = " ".join(text.lower().split())
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    text = _YEAR_AFTER_TIME.sub(r"\2\1", text)
    match = next(filter(None, (form.fullmatch(text) for form in (_LENIENT if periods else _STRICT))), None)
    return {name: part for name, part in match.groupdict().items() if part} if match else {}


def _assemble(parts: dict[str, str], first_year: int, zone: Zone) -> str | None:
    numbers = {name: int(part) for name, part in parts.items() if part.isdigit()}
    year = numbers["year"] if len(parts["year"]) == 4 else first_year + (numbers["year"] - first_year) % 100
    if "month" in parts:
        month = numbers.get("month") or _MONTHS.get(parts["month"], 0)
    else:
        month = 3 * numbers.get("quarter", 1) + 6 * numbers.get("semester", 1) - 8
    hour, minute, second = (numbers.get(name, 0) for name in ("hour", "minute", "second"))
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    try:
        if "week" in parts:
            return date.fromisocalendar(year, numbers["week"], numbers.get("weekday", 1)).isoformat()
        ends_day = (hour, minute, second) == (24, 0, 0)
        own = timezone(timedelta(minutes=minutes_east(parts["zone"]))) if "zone" in parts else None
        moment = datetime(year, month, numbers.get("day", 1), 0 if ends_day else hour, minute, second, tzinfo=own)
        return spell(moment + timedelta(days=ends_day), zone)
    except (ValueError, OverflowError):
        return None
