"""Letters that matplotlib's own font lacks, such as Chinese and Japanese ones, in a figure.

matplotlib's own list of fallback fonts takes almost three times as long, as it embeds such a font,
and poppler complains of the PDF.
"""

from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.patheffects import Normal
from matplotlib.text import Text

OWN_FONT = "DejaVu Sans"  # ships with matplotlib, so figures look the same everywhere
SPELLED_OUT = "[U+\N{HORIZONTAL ELLIPSIS}] is a letter that no installed font has."


def lend_fonts(figure: Figure) -> set[str]:
    """Give each label the installed fonts that it needs. Returns the letters that none has."""
    lacking: set[str] = set()
    for label in _labels(figure):
        families = {letter: _family_with(letter) for letter in label.get_text() if letter > "~"}
        lacking.update(letter for letter, family in families.items() if family is None)
        if lent := sorted({family for family in families.values() if family} - {OWN_FONT}):
            label.set_fontfamily([OWN_FONT, *lent])
            # As outlines: many such fonts are OpenType, which a PDF cannot hold as TrueType.
            label.set_path_effects([Normal()])
    return lacking


def spell_out(figure: Figure, letters: Collection[str]) -> None:
    """Write `letters` as their code points, which unlike empty boxes can be told apart."""
    codes = str.maketrans({letter: f"[U+{ord(letter):04X}]" for letter in letters})
    for axis in _axes(figure):
        names = [label.get_text() for label in axis.get_ticklabels()]
        if (spelled := [name.translate(codes) for name in names]) != names:
            axis.set_ticks(axis.get_ticklocs(), spelled)
    for label in _labels(figure):
        label.set_text(label.get_text().translate(codes))
    bottom = figure.get_tightbbox().y0 / figure.get_figheight()
    figure.text(0, bottom, SPELLED_OUT, size=7, va="top")


def _axes(figure: Figure) -> list[Axis]:
    return [axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)]


def _labels(figure: Figure) -> list[Text]:
    for axis in _axes(figure):
        if axis.have_units():
            axis.get_ticklabels()  # categories get their labels only when asked
    return [label for label in figure.findobj(Text) if not label.get_text().isascii()]


@cache
def _family_with(letter: str) -> str | None:
    if font_manager.get_font(font_manager.findfont(OWN_FONT)).get_char_index(ord(letter)):
        return OWN_FONT
    for path in _installed():
        # A font may be damaged, or hold only coloured bitmaps.
        with suppress(OSError, RuntimeError):
            if (font := FT2Font(path)).get_char_index(ord(letter)):
                _register(path)
                return font.family_name
    return None


@cache
def _register(path: str) -> None:
    """matplotlib's own list is stored once, and misses the fonts installed since."""
    font_manager.fontManager.addfont(path)


@cache
def _installed() -> list[str]:
    """The system's fonts, the plainest first. Apple's LastResort has a box for every letter."""

    def plainness(path: str) -> tuple[bool, bool, str]:
        name = Path(path).stem.lower()
        styled = any(style in name for style in ("bold", "italic", "light", "thin", "black"))
        return styled, not any(kind in name for kind in ("sans", "gothic", "hei")), path

    paths = (path for path in font_manager.findSystemFonts() if "lastresort" not in path.lower())
    return sorted(paths, key=plainness)
