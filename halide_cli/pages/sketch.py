"""Simple figures, drawn without matplotlib, which would double the time of a report.

A sketch is lines, filled shapes and labels, in points from the top left corner. One with labels
beyond Western European letters is handed to matplotlib after all, which finds fonts for them.
"""

import io
import math
import textwrap
import zlib
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple
from unicodedata import east_asian_width

from PIL import Image, ImageColor, ImageDraw, ImageFont

from halide_cli.pages import text
from halide_cli.pages.grid import plot_text
from halide_cli.pages.palette import INK, PNG_DPI

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FONT_SIZE = 9.0
WIDEST = 300  # points; shrunk to a column of 3.3 inches, such a sketch keeps labels of 7 points
_ENCODING = "cp1252"  # a PDF's WinAnsiEncoding
_SMOOTHING = 2  # Pillow's edges are jagged, so it draws this much larger

Points = list[tuple[float, float]]


class Stroke(NamedTuple):
    points: Points
    colour: str
    width: float | None = None  # None fills the shape instead


class Label(NamedTuple):
    text: str
    x: float
    y: float  # of the baseline
    align: Literal["left", "center", "right"] = "left"
    size: float = FONT_SIZE
    colour: str = INK

    @property
    def left(self) -> float:
        share = {"left": 0, "center": 0.5, "right": 1}[self.align]
        return self.x - share * width_of(self.text, self.size)


def width_of(words: str, size: float = FONT_SIZE) -> float:
    """In points. The font lacks Chinese letters, whose stand-in is too narrow.

    >>> width_of("mmm") > width_of("iii") > width_of("iii", size=6)
    True
    """
    wide = 0 if words.isascii() else sum(east_asian_width(letter) in "WF" for letter in words)
    return (_font(1000).getlength(words) / 1000 + 0.4 * wide) * size


def wrapped(words: str, width: float, size: float = FONT_SIZE) -> list[str]:
    """Lines of at most `width` points.

    >>> wrapped("Mean rank by F1", 50)
    ['Mean rank', 'by F1']
    """
    words = text.one_line(words)
    letters = max(1, int(len(words) * width / max(width_of(words, size), 1)))
    while True:
        lines = textwrap.wrap(words, letters, break_on_hyphens=False) or [""]
        if letters == 1 or max(width_of(line, size) for line in lines) <= width:
            return lines
        letters -= 1


def ticks(low: float, high: float, most: float) -> dict[float, str]:
    """Round numbers between the two, with their labels.

    >>> list(ticks(-0.05, 0.5, 4).values())
    ['0.0', '0.2', '0.4']
    """
    least = (high - low) / most
    power = math.floor(math.log10(least))
    step = next(n * 10.0**power for n in (1, 2, 5, 10) if n * 10.0**power >= least)
    digits = max(0, -math.floor(math.log10(step) + 1e-9))
    counts = range(math.ceil(low / step), math.floor(high / step) + 1)
    return {count * step: f"{count * step:,.{digits}f}" for count in counts}


def disc(
    x: float, y: float, radius: float, colour: str, corners: int = 24, turn: float = 0
) -> Stroke:
    """With few `corners` it is a polygon, whose first corner is at `turn` degrees.

    >>> [(round(x), round(y)) for x, y in disc(0, 0, 1, INK, corners=4).points]
    [(1, 0), (0, 1), (-1, 0), (0, -1)]
    """
    angles = (math.radians(turn + 360 * corner / corners) for corner in range(corners))
    return Stroke([(x + radius * math.cos(a), y + radius * math.sin(a)) for a in angles], colour)


@dataclass(frozen=True)
class Sketch:
    """
    >>> sketch = Sketch(72, 36, [Stroke([(0, 30), (72, 30)], INK, 1)], [Label("Gain", 2, 20)])
    >>> sketch.is_plain, sketch.pdf()[:5], Image.open(io.BytesIO(sketch.png())).size
    (True, b'%PDF-', (200, 100))
    """

    width: float
    height: float
    strokes: list[Stroke] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    @property
    def is_plain(self) -> bool:
        """Whether `png` and `pdf` can set it: it has no other script, and no subscript."""
        words = " ".join(label.text for label in self.labels)
        known = words.encode(_ENCODING, "ignore").decode(_ENCODING)
        return known == words and plot_text(words) == text.plot(words)

    def png(self) -> bytes:
        scale = _SMOOTHING * PNG_DPI / 72
        image = Image.new("RGB", (round(self.width * scale), round(self.height * scale)), "white")
        pen = ImageDraw.Draw(image)
        for points, colour, width in self.strokes:
            pixels = [(x * scale, y * scale) for x, y in points]
            if width is None:
                pen.polygon(pixels, colour)
            else:
                pen.line(pixels, colour, round(width * scale))
        for label in self.labels:
            place = label.left * scale, label.y * scale
            pen.text(place, label.text, label.colour, _font(label.size * scale), anchor="ls")
        buffer = io.BytesIO()
        image.reduce(_SMOOTHING).save(buffer, "png", dpi=(PNG_DPI, PNG_DPI), compress_level=3)
        return buffer.getvalue()

    def pdf(self) -> bytes:
        commands = []
        for points, colour, width in self.strokes:
            first, *rest = (f"{x:.2f} {self.height - y:.2f}" for x, y in points)
            path = f"{first} m {' l '.join(rest)} l"
            paint = f"rg {path} f" if width is None else f"RG {width} w {path} S"
            commands.append(f"{_rgb(colour)} {paint}")
        for label in self.labels:
            place = f"{label.left:.2f} {self.height - label.y:.2f} Td"
            letters = f"<{label.text.encode(_ENCODING).hex()}> Tj"
            commands.append(f"{_rgb(label.colour)} rg BT /F {label.size} Tf {place} {letters} ET")
        return _pdf_page(self.width, self.height, "\n".join(commands))

    def figure(self) -> "Figure":
        """The same in matplotlib. Call it inside `figure_style`."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(self.width / 72, self.height / 72))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, self.width), ylim=(self.height, 0))
        axes.set_axis_off()
        for points, colour, width in self.strokes:
            xs, ys = zip(*points, strict=True)
            if width is None:
                axes.fill(xs, ys, color=colour, linewidth=0, zorder=2)
            else:
                axes.plot(xs, ys, color=colour, linewidth=width, solid_capstyle="butt", zorder=2)
        for label in self.labels:
            style = {"ha": label.align, "size": label.size, "color": label.colour}
            axes.text(label.x, label.y, plot_text(label.text), style)
        return figure


def _pdf_page(width: float, height: float, commands: str) -> bytes:
    """A PDF file of one page (ISO 32000, 7.5), with its font embedded, as publishers demand."""
    letters = bytes(range(32, 256)).decode(_ENCODING, "replace")
    widths = " ".join(f"{_font(1000).getlength(letter):.0f}" for letter in letters)
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 %.2f %.2f]/Contents 4 0 R"
        b"/Resources<</Font<</F 5 0 R>>>>>>" % (width, height),
        _stream(commands.encode()),
        b"<</Type/Font/Subtype/TrueType/BaseFont/DejaVuSans/Encoding/WinAnsiEncoding"
        b"/FirstChar 32/LastChar 255/Widths[%s]/FontDescriptor 6 0 R>>" % widths.encode(),
        b"<</Type/FontDescriptor/FontName/DejaVuSans/Flags 32/FontBBox[-1021 -463 1794 1233]"
        b"/ItalicAngle 0/Ascent 929/Descent -236/CapHeight 729/StemV 80/FontFile2 7 0 R>>",
        _font_stream(),
    ]
    body, index = b"%PDF-1.4\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, content in enumerate(objects, start=1):
        index += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    trailer = b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n" % (len(objects) + 1, len(body))
    return body + index + trailer + b"%%EOF\n"


def _stream(content: bytes, keys: bytes = b"") -> bytes:
    packed = zlib.compress(content, 1)
    return b"<</Filter/FlateDecode/Length %d%s>>\nstream\n%s\nendstream" % (
        len(packed),
        keys,
        packed,
    )


@cache
def _font_stream() -> bytes:
    """The whole font: to cut it down to the letters in use is what makes a PDF slow."""
    font = _font_file().read_bytes()
    return _stream(font, b"/Length1 %d" % len(font))


def _rgb(colour: str) -> str:
    return " ".join(f"{part / 255:.3f}" for part in ImageColor.getrgb(colour))


@cache
def _font(size: float) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(_font_file(), size, layout_engine=ImageFont.Layout.BASIC)


def _font_file() -> Path:
    """That of every other figure. It comes with matplotlib, which is not imported for this."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    return Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"
