"""Keeping times on the local clock, which is the one that people's habits follow.

A column has a zone if all of training's times came from one, and times from another are converted to it. The zone has a
name in the tz database if training saw its daylight saving, and is an offset otherwise. A time that may be the zone's
own in another season is not converted, since governments change their rules. Without a zone, times stay as written.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

from fitserve_core.tables.reading.cells import Cell, clean

Zone = str | int | None
"""A name such as "Europe/Berlin", or minutes east of UTC."""

OFFSET = r"(?:z|utc|gmt)|(?:utc|gmt)? ?[-+]\d\d(?::?\d\d)?"
_AFTER_A_TIME = re.compile(rf"(?:\d:|t\d{{4}})\d\d(?:[.,]\d+)? ?(?:[ap]m)? ?({OFFSET})(?: \d{{4}}| \(.*\))?$", re.ASCII)
_DAYLIGHT_SAVING = 60
_SAMPLED_TIMES = 1000
_FUTURE_DAYS = [datetime(2037, 1, 1) + timedelta(days) for days in range(365)]
"""A year in which each zone follows the rules that it has today."""


def minutes_east(offset: str) -> int:
    """The value of a text that matches OFFSET."""
    digits = offset.lstrip("zutcgm ").replace(":", "")
    return int(f"{digits[0]}1") * (int(digits[1:3]) * 60 + int(digits[3:] or 0)) if digits else 0


def on_local_clock(moment: datetime, zone: Zone) -> datetime:
    """A moment as the clocks of a column's `zone` show it. One without an offset stays as it is."""
    if (own := moment.utcoffset()) is None:
        return moment
    if isinstance(zone, str):
        clock = ZoneInfo(zone)
        may_be_local = own and own in (clock.utcoffset(datetime(moment.year, month, 1)) for month in (1, 7))
        return (moment if may_be_local else moment.astimezone(clock)).replace(tzinfo=None)
    return moment.replace(tzinfo=None) + timedelta(minutes=shift_to(zone, own // timedelta(minutes=1)))


def shift_to(zone: Zone, own: int) -> int:
    """The minutes to add to a time whose offset is `own`, in a column whose `zone` is an offset."""
    if not isinstance(zone, int):
        return 0
    is_same_zone = 0 not in (zone, own) and abs(zone - own) <= _DAYLIGHT_SAVING
    return 0 if is_same_zone else zone - own


def guess_zone(cells: Iterable[Cell]) -> Zone:
    """The zone of a training column, or None if it has none or several."""
    found = {text: match for text in map(clean, cells) if (match := _AFTER_A_TIME.search(text.lower()[-60:]))}
    offsets = Counter(minutes_east(match[1]) for match in found.values())
    if len(offsets) > 1 and (name := _name_of_zone(list(found)[:: len(found) // _SAMPLED_TIMES + 1])):
        return name
    commonest = max(offsets, key=lambda offset: (offsets[offset], -offset), default=None)
    return None if any(shift_to(commonest, offset) for offset in offsets) else commonest


def _name_of_zone(texts: Sequence[str]) -> str | None:
    """A zone that has the offsets of these ISO 8601 moments. Of several, it has the rules that most of them share."""
    with suppress(ValueError, OverflowError):  # A time of day, or a date in another form, gives no name.
        moments = list(map(datetime.fromisoformat, texts))
        rules = {
            zone.key: tuple(map(zone.utcoffset, _FUTURE_DAYS))
            for zone in map(ZoneInfo, sorted(available_timezones() - {"localtime"}))
            if all(each.astimezone(zone).utcoffset() == each.utcoffset() for each in moments)
        }
        votes = Counter(rules.values())
        return max(rules, key=lambda name: votes[rules[name]], default=None)
    return None
