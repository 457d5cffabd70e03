"""What several sketches share: markers, a legend and a footnote. Lengths are in points."""

from collections.abc import Sequence
from dataclasses import replace

from halide_cli.pages.palette import MUTED, PALETTE
from halide_cli.pages.sketch import Label, Sketch, Stroke, disc, width_of, wrapped
from halide_cli.pages.text import one_line, shortened

LINE = 11.5
# Corners and turn of the markers, so that series survive a print in grey.
_SHAPES = ((24, 0), (4, 45), (3, -90), (4, 0), (3, 90), (5, -90), (3, 0), (3, 180))


def colour_of(series: int) -> str:
    return PALETTE[series % len(PALETTE)]


def marker(series: int, x: float, y: float) -> Stroke:
    corners, turn = _SHAPES[series % len(_SHAPES)]
    return disc(x, y, 2.4 if corners > 4 else 3.2, colour_of(series), corners, turn)


def draw_legend(sketch: Sketch, names: Sequence[str]) -> float:
    """At the top. Returns the height that it takes.

    >>> draw_legend(Sketch(300, 0), ["edm", "halide"]) == LINE  # both fit one line
    True
    """
    x, y = sketch.width, 0.0
    for series, name in enumerate(names):
        for number, part in enumerate(wrapped(name, sketch.width - 24) if name else []):
            if number or x + 22 + width_of(part) > sketch.width:
                x, y = 2, y + LINE
            if not number:
                sketch.strokes.append(marker(series, x + 4, y - 3))
            sketch.labels.append(Label(part, x + 12, y))
            x += 24 + width_of(part)
    return y


def with_footnote(sketch: Sketch, y: float, notes: str) -> Sketch:
    """The sketch, ending with `notes` under the height `y`.

    >>> with_footnote(Sketch(300, 0), 100, "Simulated.").height
    116.5
    """
    lines = enumerate(wrapped(notes, sketch.width - 10), start=1)
    labels = [Label(line, 2, y + LINE * number, colour=MUTED) for number, line in lines]
    return replace(sketch, height=labels[-1].y + 5, labels=sketch.labels + labels)


def fitted(name: str, width: float) -> str:
    """
    >>> fitted("a long name of an action", 60)
    'a long…ction'
    """
    forms = (shortened(one_line(name), letters) for letters in range(60, 3, -1))
    return next((form for form in forms if width_of(form) <= width), "")
