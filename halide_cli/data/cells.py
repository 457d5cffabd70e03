"""The rules for a cell, which are the same in a file, a DataFrame and a live call.

`ingest.cells` applies them to whole columns, and learns from those what one cell leaves open.
"""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from fnmatch import translate
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from halide_cli.spreadsheet import restore

BLANKS = " \t\r\n\x00\x1a\u00a0\u2009\u200b\u202f\u3000\ufeff"
# Among labels these are matched exactly, since None is a fine action and Nan a fine name.
MISSING_WORDS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "NaT", r"\N")
MISSING_SIGNS = ("?", "-", "--", ".", "\u2013", "\u2014")
# Among numbers, also these, in any case.
_NO_NUMBER = ("none", "nil", "missing", "n.a.", "(null)", "-nan")
# A spreadsheet's failed formula, in any language: #DIV/0!, #NULL!, #¿NOMBRE?, #NV and Err:502.
_ERROR = re.compile(
    r"#[¡¿]?[^\W\da-z]{2,}(/0)?[!?]|Err:5\d\d"
    r"|#(N/?[ADV]|N/B|Н/Д|Δ/Υ|I/T|YOK|SAKNAS|HIÁNYZIK|NENÍ_K_DISPOZICI|GETTING_DATA)!?"  # noqa: RUF001
)
TRUTHS = {"true": 1.0, "false": 0.0}
ANSWERS = {
    **TRUTHS,
    **dict.fromkeys(["yes", "y", "t", "correct"], 1.0),
    **dict.fromkeys(["no", "n", "f", "incorrect"], 0.0),
}
OTHER_MARK = {".": ",", ",": "."}
PLAIN_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"
OPEN_NUMBER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"  # a decimal, or a thousand

_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([.,' ])(?:\d{2,3}\2)*\d{3})(?:(?!\2)([.,])(\d*))?", re.A)
_CLOCK = re.compile(r"(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)", re.A)
_AMOUNT = r"(\d+(?:[.,]\d+)?) ?"
_SECONDS_IN = {
    "weeks?": 604800,
    "days?|d(?=.)": 86400,  # 3d alone is no duration
    "hours?|hrs?|h": 3600,
    "minutes?|mins?|m": 60,
    "seconds?|secs?|s": 1,
    "ms": 0.001,
}
# 1 min 10 secs, 1h 5m, 2 days 00:01:10 and ISO 8601's PT1M10S.
_DURATION = re.compile(
    "(?:pt|p(?=\\d+d))?"
    + "".join(rf"(?:{_AMOUNT}(?:{unit})\.?(?:,? (?:and )?|t)?)?" for unit in _SECONDS_IN)
    + f"(?:{_CLOCK.pattern})?",
    re.A | re.I,
)
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019\u00a0\u202f\u2009", "--'   ")
_TYPOGRAPHY |= {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # full-width forms
_ACCOUNTING = re.compile(r"^\((\d+[.,][\d.,]+)\)$|^(\d+[.,][\d.,]+)-$")  # (1.50) and 1.50-
# "text" after a space, and the ="007" by which exports keep Excel off their ids.
_WRAPPED = re.compile(r'^(?:\s+|=)"(.*)"\s*$')


class Respelled(NamedTuple):
    plain: str | None  # a plain number; None for an empty cell, "" for a word
    percent: bool = False
    mark: str = ""  # the decimal mark that the cell proves


@dataclass(frozen=True)
class CellRules:
    """A model's own are the user's settings or else what its training log showed."""

    missing: tuple[str, ...] = ()  # the user's own spellings of an empty cell
    decimal: Literal[".", ","] = "."
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    errors_empty: bool = True  # among labels too; older models may know #NULL! as a category

    def under(self, missing: Collection[str], decimal: str | None, date_order: Any) -> "CellRules":
        """These rules, but for what the `dataset` settings of these names say."""
        mark: Any = {"point": ".", "comma": ",", None: self.decimal}[decimal]
        order = date_order or self.date_order
        return CellRules(tuple(map(text_of, missing)), mark, order, self.errors_empty)

    @cached_property
    def no_number(self) -> frozenset[str]:
        words = (*MISSING_WORDS, *MISSING_SIGNS, *_NO_NUMBER, *self.missing)
        return frozenset(text_of(word).casefold() for word in words)

    @cached_property
    def codes(self) -> frozenset[float]:
        """The numbers that stand for an empty cell, such as -999."""
        plain = (code for code in self.missing if re.match(rf"(?i){PLAIN_NUMBER}|-?inf$", code))
        return frozenset(float(code.replace(",", ".")) for code in plain)

    def label(self, value: Any, *, signs: bool = True) -> str | None:
        """A category, or without `signs` an action, which may well be called `?`."""
        text = text_of(value)
        if text in MISSING_WORDS or (signs and text in MISSING_SIGNS) or text in self.missing:
            return None
        if self.errors_empty and text[0] in "#E" and _ERROR.fullmatch(text):
            return None
        return None if self.codes and _number_in(text) in self.codes else text

    def number(self, value: Any, words: Mapping[str, float] = TRUTHS) -> float:
        """NaN for an empty cell. A ValueError says what is wrong with any other non-number."""
        if not isinstance(value, float):
            plain = self.respell(spelled(value) or "", words).plain
            if plain == "":
                raise ValueError("not a number")
            if plain and OTHER_MARK[self.decimal] in plain and re.match(OPEN_NUMBER, plain):
                plain += "e3"
            value = float(plain.replace(",", ".")) if plain else math.nan
        if value in self.codes:
            return math.nan
        if math.isinf(value):
            raise ValueError("not finite")
        return value + 0.0  # -0 becomes 0, as it does in a workbook

    def respell(self, cell: str, words: Mapping[str, float], scores: bool = False) -> Respelled:
        """Text among numbers, spelled so that a cast reads it. Among `scores`, 6 / 20 is 30%."""
        cell = text_of(cell)
        text = cell.translate(_TYPOGRAPHY).removeprefix("=").strip("\"'")
        if cell.casefold() in self.no_number or not text or _ERROR.fullmatch(cell):
            return Respelled(None)
        if cell.casefold() in words:
            return Respelled(f"{words[cell.casefold()]:.0f}")
        code = re.fullmatch(r"\d+[A-Z]", text)  # as 2H names a class
        if not code and (duration := _DURATION.fullmatch(text)) and duration.lastindex:
            parts = zip(duration.groups("0"), [*_SECONDS_IN.values(), 3600, 60, 1], strict=True)
            seconds = sum(float(amount.replace(",", ".")) * unit for amount, unit in parts)
            return Respelled(f"{seconds * 1e6:.0f}e-6" if seconds < math.inf else "")
        if scores:  # 6.00 (30.00 %), as Moodle shows a grade, and 6 pts
            text = re.sub(r"^[\d.,]+ \((.*%)\)$|(?<=\d) ?(?:pts?|points?|marks?)$", r"\1", text)
        if scores and (share := re.fullmatch(f"{_AMOUNT}(?:/|of|out of) ?{_AMOUNT}", text)):
            score, full = (float(part.replace(",", ".")) for part in share.groups())
            return Respelled(f"{100 * score / full:.15e}" if full else "", percent=True)
        percent = text.endswith("%")
        text = _ACCOUNTING.sub(r"-\1\2", text.removesuffix("%").rstrip())
        if re.match(PLAIN_NUMBER, text, re.A):
            return Respelled(text, percent)
        if grouped := _GROUPED.fullmatch(text):
            whole, separator, mark, decimals = grouped.groups(default="")
            digits = f"{whole.replace(separator, '')}{decimals}e-{len(decimals)}"
            return Respelled(digits, percent, mark or OTHER_MARK.get(separator, ""))
        return Respelled("")


def spelled(value: Any) -> str | None:
    """A Python value as the cell that a file would hold."""
    if isinstance(value, timedelta | np.timedelta64):
        value = pd.Timedelta(value) / pd.Timedelta(seconds=1)
    if pd.isna(value) is True:
        return None
    if isinstance(value, float | np.floating):
        # A true 1.234 gains a zero, so that it cannot be taken for a thousand.
        return re.sub(r"(\.\d{3})$", r"\g<1>0", str(float(value)).removesuffix(".0"))
    return str(value)


def text_of(value: Any) -> str:
    """A label as it looks: one Unicode form, one kind of space and of line end, trimmed."""
    text = value if isinstance(value, str) else (spelled(value) or "").removesuffix(" 00:00:00")
    text = restore((_WRAPPED.sub(r"\1", text) if '"' in text else text).strip(BLANKS))
    if not text.isascii():
        text = re.sub("[\u00a0\u202f]", " ", unicodedata.normalize("NFC", text))
    return re.sub(r"\r\n?", "\n", text) if "\r" in text else text


def known_as(label: str, known: Collection[str], *, any_case: bool = False) -> str:
    """The known label that this one is, as 2.0 is 2 and True is TRUE; or else itself."""
    if label in known:
        return label
    number = _number_in(label)
    same = [name for name in known if number is not None and _number_in(name) == number]
    same += [name for name in known if restore(name) == label]
    same += [name for name in known if any_case and spelling(name) == spelling(label)]
    return same[0] if same else label


def _number_in(label: str) -> float | None:
    plain = re.fullmatch(r"-?\d{1,15}(\.\d+)?(e[+-]\d+)?", label, re.A)
    return float(label) if plain else TRUTHS.get(label.casefold())


def matches(text: str, pattern: str) -> bool:
    """In any case, with * for any text and ? for one character. Other signs are literal."""
    return bool(_compiled(pattern).match(text.casefold()))


def matching_any(texts: Sequence[str], patterns: Collection[str]) -> np.ndarray:
    """Whether each text `matches` one of the patterns."""
    match = _compiled(*patterns).match
    return np.array([bool(patterns and match(text.casefold())) for text in texts], bool)


@lru_cache(maxsize=1 << 10)
def _compiled(*patterns: str) -> re.Pattern[str]:
    literal = (text_of(pattern).casefold().replace("[", "[[]") for pattern in patterns)
    return re.compile("|".join(map(translate, literal)))


def spelling(label: str) -> str:
    """What is left of a label once case and spaces are ignored."""
    return "".join(label.casefold().split())


def tidy(name: object) -> str:
    """A header as it looks: one Unicode form, single spaces, nothing around it."""
    text = "" if name is None else unicodedata.normalize("NFC", str(name))
    return restore(" ".join(text.strip(BLANKS).split()))


@lru_cache(maxsize=1 << 14)
def loose(name: str) -> str:
    """What is left of a header once case and spacing are ignored."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", tidy(name)).casefold())
