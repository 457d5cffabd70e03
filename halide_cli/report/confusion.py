"""The confusion matrix."""

import numpy as np
from PIL import ImageColor

from halide_cli.pages.calibration import commonest
from halide_cli.pages.palette import INK, MUTED, PALETTE
from halide_cli.pages.sketch import WIDEST, Label, Sketch, Stroke, width_of
from halide_cli.pages.sketch_parts import fitted, with_footnote
from halide_cli.report.rows import Row
from halide_cli.report.tallies import Tallies

_MOST_IN_MATRIX = 10
_TOP, _HEIGHT, _WIDEST_CELL, _NARROWEST_CELL = 46, 20, 60, 18  # points


def confusion_plot(tallies: Tallies, row: Row, context: str) -> Sketch:
    confusion = tallies.confusion(row)
    taken = confusion.sum(axis=1)
    shown = commonest(taken, _MOST_IN_MATRIX)
    shares = confusion[np.ix_(shown, shown)] / np.maximum(taken[shown, None], 1)
    room = min(WIDEST - _NARROWEST_CELL * len(shown) - 10, 170)
    names = []
    for number, action in enumerate(shown, start=1):
        count = f" ({taken[action]:,.0f})"
        name = fitted(tallies.actions[action], room - width_of(f"{number}: {count}"))
        names.append(f"{number}: {name}{count}")
    left = 8 + max(map(width_of, [*names, "Taken (decisions)"]))
    width = min(_WIDEST_CELL, (WIDEST - 2 - left) / len(shown))

    sketch = Sketch(WIDEST, 0, [], [Label(fitted(row.name, WIDEST - 10), 2, 12)])
    sketch.labels.append(Label("Predicted, in %", left + 2, _TOP - 17, colour=MUTED))
    sketch.labels.append(Label("Taken (decisions)", 2, _TOP - 5, colour=MUTED))
    for place, name in enumerate(names):
        sketch.labels.append(Label(name, 2, _TOP + _HEIGHT * place + 13))
        sketch.labels.append(
            Label(str(place + 1), left + width * (place + 0.5), _TOP - 5, "center")
        )
    for (line, column), share in np.ndenumerate(shares):
        x, y = left + width * column, _TOP + _HEIGHT * line
        right, bottom = x + width - 1, y + _HEIGHT - 1
        sketch.strokes.append(
            Stroke([(x, y), (right, y), (right, bottom), (x, bottom)], _tint(share))
        )
        if taken[shown[line]]:
            ink = "#ffffff" if share > 0.8 else INK
            sketch.labels.append(
                Label(f"{100 * share:.0f}", (x + right) / 2, y + 13, "center", colour=ink)
            )
    notes = f"{context}. Of the times that an action was taken, how often each was predicted."
    if len(shown) < len(taken):
        notes += f" Only the {len(shown)} commonest actions are shown."
    return with_footnote(sketch, _TOP + _HEIGHT * len(shown) + 4, notes)


def _tint(share: float) -> str:
    full = ImageColor.getrgb(PALETTE[0])
    return "#" + bytes(round(246 + share * (part - 246)) for part in full).hex()
