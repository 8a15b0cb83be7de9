"""Parsing times of day and durations as people write them, with regular expressions."""

import re
from datetime import time, timedelta
from typing import Literal

from fitserve_core.tables.reading.cells import Cell, clean
from fitserve_core.tables.reading.zones import OFFSET, Zone, minutes_east, shift_to

DAY = 86_400
Clock = Literal["h:mm", "m:ss"]
"""What a duration with one colon, such as 45:30, counts."""

_LONGEST = 60
_TIME = re.compile(
    r"t?(?P<hour>\d\d?)(?:(?P<mark>[:.h])(?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,]\d+)?)?)?"
    rf" ?(?:(?P<half>[ap])\.? ?m\.?|(?P<word>uhr|h|hrs))? ?(?P<zone>{OFFSET})?",
    re.ASCII,
)
_AMOUNT = r"\d+(?:[.,]\d+)?"
_COLONS = re.compile(r"(?:(-?\d+) days?,? \+?|(\d+)\.)?(-?)(\d+):([0-5]\d)(?::([0-5]\d))?([.,]\d+)?", re.ASCII)
_ISO = re.compile(
    rf"p(?:({_AMOUNT})w)?(?:({_AMOUNT})d)?(?:t(?:({_AMOUNT})h)?(?:({_AMOUNT})m)?(?:({_AMOUNT})s)?)?", re.ASCII
)
_WORDS = ("w|wks?|weeks?", "d|days?", "h|hrs?|hours?|std", "m|mins?|minutes?", "s|secs?|seconds?", "ms")
_SPELT_OUT = re.compile("".join(rf"(?:({_AMOUNT}) ?(?:{words})\.?,? ?(?:and )?)?" for words in _WORDS), re.ASCII)
_SECONDS = (7 * DAY, DAY, 3600, 60, 1, 0.001)


def parse_time(cell: Cell, zone: Zone = None) -> str | None:
    """A time of day as HH:MM or HH:MM:SS, or None if the cell is none. 24:00 is midnight.

    `zone` is the column's, as `zones` describes it.
    """
    text = clean(cell)
    if len(text) > _LONGEST or not (match := _TIME.fullmatch(" ".join(text.lower().replace("：", ":").split()))):
        return None
    hour, minute, second = (int(match[part] or 0) for part in ("hour", "minute", "second"))
    if match["half"]:
        if hour > 12:
            return None
        hour = hour % 12 + 12 * (match["half"] == "p")
    elif match["mark"] not in (":", "h") and match["word"] != "uhr":
        return None  # Without a colon or a word for the hour, 8 and 8.15 are numbers.
    seconds = hour * 3600 + minute * 60 + second
    if minute > 59 or second > 59 or seconds > DAY:
        return None
    if offset := match["zone"]:
        if offset[0] == "-" and not match["second"]:
            return None  # 08:00-12:00 is a span of time, and no time with a UTC offset.
        seconds += 60 * shift_to(zone, minutes_east(offset))
    return from_seconds(seconds % DAY)


def to_seconds(text: str) -> int:
    """HH:MM or HH:MM:SS as seconds since midnight, which is how a card gives the range of a time."""
    return int(text[:2]) * 3600 + int(text[3:5]) * 60 + int(text[6:] or 0)


def from_seconds(seconds: float) -> str:
    """Seconds since midnight as HH:MM, or as HH:MM:SS if they are not whole minutes."""
    minutes, second = divmod(int(seconds), 60)
    return time(*divmod(minutes, 60), second).isoformat("seconds" if second else "minutes")


def parse_duration(cell: Cell, clock: Clock = "h:mm") -> float | None:
    """The seconds in 26:30:00, 1h 30m, PT90M or 1 days 02:00:00. Months and years have no fixed length."""
    text = " ".join(clean(cell).lower().split())
    if len(text) > _LONGEST:
        return None
    if colons := _COLONS.fullmatch(text):
        days, dotted_days, sign, first, second, third, fraction = colons.groups("")
        parts = (first, second, third) if third else ("0", first, second) if clock == "m:ss" else (first, second, "0")
        seconds = sum(int(part) * size for part, size in zip(parts, (3600, 60, 1), strict=True))
        return int(days or dotted_days or 0) * DAY + int(f"{sign}1") * (seconds + _amount(f"0{fraction}"))
    unsigned = text.removeprefix("-")
    match = _ISO.fullmatch(unsigned) or _SPELT_OUT.fullmatch(unsigned)
    if not match or not any(match.groups()):
        return None
    total = sum(_amount(amount) * size for amount, size in zip(match.groups("0"), _SECONDS, strict=False))
    return total if unsigned == text else -total


def spell_duration(span: timedelta) -> str:
    """A duration as "0 days 1:30:00". It always has its days, so that it cannot pass for a time of day."""
    return f"{span.days} days {timedelta(0, span.seconds, span.microseconds)}"


def spell_hours(span: timedelta) -> str:
    """A duration as a spreadsheet shows it, such as 42:29:19."""
    days, seconds = divmod(round(abs(span).total_seconds(), 3), DAY)
    hours, rest = str(timedelta(seconds=seconds)).split(":", 1)
    return f"{'-' * (span.days < 0)}{int(days) * 24 + int(hours)}:{rest[:9]}"


def _amount(text: str) -> float:
    return float(text.replace(",", "."))
