"""The words in dates: months in any language, and the names of time zones."""

import re
import zoneinfo
from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

import pandas as pd
from dateutil.parser import parserinfo

_WORD = r"[^\d\s.,/:;()'’+-]+"  # noqa: RUF001
_DAY_AND_CLOCK = r"^(.*?)[ ,]*((?<![\d:])\d\d?:\d\d.*)?$"
_ENGLISH = parserinfo()
_NAMED_ZONE = r":\d\d(?:\.\d+)?(?: ?[AaPp][Mm])? ([A-FH-Z][A-Z]{1,3}T)$"  # EST, but not GMT


class _Language(NamedTuple):
    months: dict[str, int]
    weekdays: set[str]
    halves: set[str]  # of the day, as AM and PM are


def in_english(text: pd.Series) -> pd.Series:
    """Dates with English months, where one language explains them. The rest stay as they are.

    >>> in_english(pd.Series(["mar, 5 de enero de 2024, 09:30", "7 mar 2024"])).tolist()
    ['5 Jan 2024 09:30', '7 Mar 2024']
    """
    if not _is_foreign(" ".join(text.str.replace(r"[\d:]+", " ", regex=True).unique())):
        return text
    days, clocks = (text.str.extract(_DAY_AND_CLOCK)[part].fillna("") for part in (0, 1))
    words = {day: re.findall(_WORD, day.casefold()) for day in days.unique()}
    every = {word for own in words.values() for word in own}
    known = [len(every & {*own.months, *own.weekdays}) for own in _languages()]
    readings = {
        tuple(_translated(day, own, language) for day, own in words.items())
        for language, count in zip(_languages(), known, strict=True)
        if count == max(known) and every & language.months.keys()
    }
    # Listopad is November in Polish and October in Croatian, so alone it stays unread.
    fewest = min((reading.count(None) for reading in readings), default=0)
    if len(best := [own for own in readings if own.count(None) == fewest]) != 1:
        return text
    clocks = clocks.str.replace(r" (?:Uhr|uur|h|hs|hrs)\.?$", "", regex=True)
    clocks = clocks.str.replace(r"([ap])\. ?m\.$", r"\1m", regex=True)
    english = days.map(dict(zip(words, best[0], strict=True))).astype("str")
    return (english + " " + clocks).str.strip().fillna(text)


def with_am_and_pm(text: pd.Series) -> pd.Series:
    """Other scripts' words for the halves of the day, before or after the clock.

    >>> with_am_and_pm(pd.Series(["2024/2/13 午後4:48", "13/2/24 7:52 π.μ."])).tolist()
    ['2024/2/13 4:48 PM', '13/2/24 7:52 AM']
    """
    clock = r"(\d\d?:\d\d(?::\d\d)?)"
    if not text.str.contains(r"[^ -~]\.? ?\d\d?:\d\d|:\d\d ?[^ -~]").any():
        return text
    for half, words in _halves().items():
        text = text.str.replace(f" (?:{words}) ?{clock}$", rf" \1 {half}", regex=True)
        text = text.str.replace(f"{clock} ?(?:{words})$", rf"\1 {half}", regex=True)
    return text


@cache
def _halves() -> dict[str, str]:
    """A pattern for each half, of the words that no language uses for the other."""
    periods = [locale.day_periods["format"]["abbreviated"] for locale in _locales()]
    am, pm = ({own[half] for own in periods if not own[half].isascii()} for half in ("am", "pm"))
    words = {"AM": am - pm, "PM": pm - am}
    return {half: "|".join(sorted(own)).replace(".", r"\.") for half, own in words.items()}


def _locales() -> list[Any]:
    from babel import Locale, localedata

    return [Locale(code) for code in sorted(localedata.locale_identifiers()) if len(code) == 2]


def _is_foreign(text: str) -> bool:
    tests = (_ENGLISH.month, _ENGLISH.weekday, _ENGLISH.ampm)
    return any(
        not (word.isascii() and word.isupper() and word[-1] in "TZC")  # a zone
        and not _ENGLISH.jump(word)
        and all(test(word) is None for test in tests)
        for word in set(re.findall(_WORD, text))
    )


def _translated(day: str, words: list[str], language: _Language) -> str | None:
    months = [language.months[word] for word in words if word in language.months]
    numbers = sorted(re.findall(r"\d+", day), key=lambda number: len(number) == 4)  # the year last
    if not months or len(numbers) not in (1, 2) or language.halves.intersection(words):
        return None
    # A weekday comes first, and may look like a month: mar is martes too.
    return " ".join([numbers[0], _ENGLISH.MONTHS[months[-1] - 1][0], *numbers[1:]])


@cache
def _languages() -> list[_Language]:
    def names(table: Mapping[str, Any]) -> dict[str, int]:
        widths = (own[width] for own in table.values() for width in ("abbreviated", "wide"))
        found = ((number, name.casefold()) for own in widths for number, name in own.items())
        return {
            max(re.findall(_WORD, name), key=len): number
            for number, name in found
            if not re.search(r"\d", name)
        }

    languages = []
    for locale in _locales():
        months = names(locale.months)
        starts = Counter(start for start, _ in {(name[:3], n) for name, n in months.items()})
        short = {name[:3]: n for name, n in months.items() if starts[name[:3]] == 1}
        periods = locale.day_periods["format"]["abbreviated"]
        halves = {periods[half].casefold() for half in ("am", "pm")} - {"am"}  # German for "on"
        if len(set(months.values())) == len(_ENGLISH.MONTHS):
            languages.append(_Language(short | months, set(names(locale.days)), halves))
    return languages


def with_offsets(text: pd.Series) -> pd.Series:
    """Named zones as offsets, where the names leave no doubt. One alone shifts all times alike.

    >>> with_offsets(pd.Series(["9 Mar 2024 10:00 EST", "11 Mar 2024 10:00 EDT"])).tolist()
    ['9 Mar 2024 10:00 -0500', '11 Mar 2024 10:00 -0400']
    """
    if not text.str.endswith("T").any():
        return text
    zones = text.str.extract(_NAMED_ZONE)[0]
    names, bare = set(zones.dropna()), text.str.replace(r" [A-Z]+$", "", regex=True)
    if len(names) == 1 and zones.notna().all():
        return bare
    if not names:
        return text
    # CST is in China too, but beside CDT it is Chicago's, and IST beside GMT is Dublin's.
    seen = names | ({"GMT"} if text.str.endswith("GMT").any() else set())
    together = [own for own in _zones() if seen <= own.keys()] if len(seen) > 1 else []
    offsets = {}
    for name in names:
        meanings = Counter(own[name] for own in together or _zones() if name in own)
        if len(meanings) == 1 or together:
            offsets[name] = meanings.most_common(1)[0][0]
    return (bare + " " + zones.map(offsets).astype("str")).fillna(text)


@cache
def _zones() -> list[dict[str, str]]:
    """Each place's names for its time in winter and in summer, with their offsets."""
    places = map(zoneinfo.ZoneInfo, sorted(zoneinfo.available_timezones()))
    seasons = ([datetime(2024, month, 15, tzinfo=place) for month in (1, 7)] for place in places)
    return [{f"{day:%Z}": f"{day:%z}" for day in days} for days in seasons]
