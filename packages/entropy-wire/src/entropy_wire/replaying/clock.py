"""Find dates and times in text, and tell whether two that differ are each the clock of their own run."""

import re
from datetime import UTC, datetime
from typing import NamedTuple

_MONTH = (
    "(?i:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?"
    "|Nov(?:ember)?|Dec(?:ember)?)"
)
_WEEKDAY = "(?i:(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day)|Mon|Tue|Wed|Thu|Fri|Sat|Sun"
_NAMES = {name.lower(): 1 + at for at, name in enumerate(re.findall("[A-Z][a-z]{2}", _MONTH))}
_NAMES |= {name.lower(): -1 - at for at, name in enumerate(_WEEKDAY.split("|")[-7:])}
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th)?", r"20\d\d"
_DATE = (
    rf"{_YEAR}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:20)?\d\d|{_YEAR}年\d\d?月\d\d?日|{_YEAR}[01]\d[0-3]\d"
    rf"|{_MONTH}\.?,? +(?:{_YEAR}|(?:the )?{_DAY}(?:,? {_YEAR})?)|{_DAY}(?:\.| of)?[ -]{_MONTH}(?:\.?,?[ -]{_YEAR})?"
    rf"|{_YEAR}(?:-[01]\d)?|{_WEEKDAY}"
)
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AaPp][Mm])?|(?<=20\d{6}[T_-])\d{6}"
_EPOCH = r"[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?"
CLOCK = re.compile(
    rf"(?:(?<![A-Za-z0-9])|(?<=\dT)|(?<=\\[nrt]))(?:(?P<epoch>{_EPOCH})|(?P<time>{_TIME})|{_DATE})"
    r"(?:(?![A-Za-z0-9])|(?=T\d|Z\b))"
)
"""Only finds what to ask about. A match is never by itself a reason to overlook a change."""

_DAY_SECONDS = 86400
_ZONES = range(-12 * 3600, 14 * 3600 + 1, 900)
_ROUNDING = 1.0


class Span(NamedTuple):
    """A run's time from its start up to one request, in seconds since 1970, with its machine's offset from UTC."""

    start: float
    end: float
    utc_offset: int


def is_the_clock(pairs: list[tuple[str, str]], then: Span, now: Span) -> bool:
    """Whether each pair of matches in one text is equal, or is the clock then and the clock now, in one time zone.

    That is UTC or the machine's own, since at any hour it is tomorrow somewhere. Another zone takes a time that has
    its seconds or its date.
    """

    def all_fit(old_zone: int, new_zone: int) -> bool:
        return all(old == new or _fits(old, new, then, now, old_zone, new_zone) for old, new in pairs)

    if all_fit(0, 0) or all_fit(then.utc_offset, now.utc_offset):
        return True
    times = [pair for pair in pairs if all(_kind(text) == "time" for text in pair)]
    for zone in _ZONES:
        for old, _ in (pair for pair in times if _fits(*pair, then, now, zone, zone)):
            pins_the_zone = old.count(":") == 2 or any(_readings(date, then, zone) for date, _ in pairs)
            if pins_the_zone and all_fit(zone, zone):
                return True
    return False


def without_the_clock(text: str, began: float, utc_offset: int) -> str:
    """The text without anything that may be the clock of a run which began then. In doubt, it is left out."""
    span = Span(began, began + 3600, utc_offset)

    def unless_clock(found: re.Match[str]) -> str:
        old = found[0]
        if found.lastgroup == "epoch":
            return "" if _is_epoch_in(old, span) else old
        if found.lastgroup == "time":
            return "" if old.count(":") != 1 or any(_is_time_in(old, span, zone) for zone in (0, utc_offset)) else old
        return "" if any(_readings(old, span, zone) for zone in (_ZONES[0], 0, _ZONES[-1])) else old

    return CLOCK.sub(unless_clock, text)


def _kind(text: str) -> str | None:
    if len(text) == 6 and text.isdigit():  # it matched only after a date
        return "time"
    found = CLOCK.fullmatch(text)
    return found and found.lastgroup


def _fits(old: str, new: str, then: Span, now: Span, old_zone: int, new_zone: int) -> bool:
    kind = _kind(old)
    if kind != _kind(new):
        return False
    if kind == "epoch":
        return _is_epoch_in(old, then) and _is_epoch_in(new, now)
    if kind == "time":
        return _is_time_in(old, then, old_zone) and _is_time_in(new, now, new_zone)
    if re.sub(r"[\w\s]", "", old) != re.sub(r"[\w\s]", "", new) or _numbers(old) == _numbers(new):
        return False  # another spelling is an edit
    return not _readings(old, then, old_zone).isdisjoint(_readings(new, now, new_zone))


def _is_epoch_in(text: str, span: Span) -> bool:
    seconds: float = float(text) / 10 ** (len(text.partition(".")[0]) - 10)
    return span.start - _ROUNDING <= seconds <= span.end + _ROUNDING


def _is_time_in(text: str, span: Span, zone: int) -> bool:
    hours, minutes, *rest = map(int, re.findall(r"\d\d?", text)[:3])
    if text[-1] in "mM":
        hours = hours % 12 + 12 * (text[-2] in "pP")
    cut_off = 1 if rest else 60  # how far behind the clock it may be
    since_start = (hours * 3600 + minutes * 60 + sum(rest) + cut_off - zone - span.start) % _DAY_SECONDS
    return since_start <= span.end - span.start + cut_off + _ROUNDING


def _readings(text: str, span: Span, zone: int) -> set[str]:
    """The orders of fields, such as ``"dmY"``, in which this text reads as the day of a run."""
    orders, numbers = set(), _numbers(text)
    for moment in (span.start, span.end):
        day = datetime.fromtimestamp(moment + zone, UTC)
        field = {"Y": day.year, "y": day.year % 100, "m": day.month, "d": day.day, "w": -1 - day.weekday()}
        for order in ("Ymd", "ymd", "mdY", "mdy", "dmY", "dmy", "md", "dm", "mY", "Ym", "Y", "w"):
            if [field[letter] for letter in order] == numbers:
                orders.add(order)
    return orders


def _numbers(text: str) -> list[int]:
    """A date's fields as they are written, with a month's name as its number, and a weekday below 0."""
    words = re.findall(r"20\d\d|\d\d?|[a-z]+", text.lower())
    return [int(word) if word.isdigit() else _NAMES[word[:3]] for word in words if word.isdigit() or word[:3] in _NAMES]
