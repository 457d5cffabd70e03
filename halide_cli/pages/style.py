"""The look of every figure."""

import gc
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from cycler import cycler
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.text import Text

from halide_cli.pages.document import image_tag
from halide_cli.pages.fonts import OWN_FONT, lend_fonts, spell_out
from halide_cli.pages.palette import INK, MUTED, PALETTE, PNG_DPI, RULE

_RC: Any = {
    "font.family": OWN_FONT,
    "font.size": 9,
    "text.hinting": "no_hinting",  # so that a label is as wide in every format as when measured
    "text.color": INK,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.unicode_minus": False,  # as in the tables; a PDF would embed its font again for that sign
    "axes.prop_cycle": cycler(color=PALETTE),
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "mathtext.default": "regular",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "halide",  # the same figure gives the same bytes
}
_SAVING: dict[str, dict[str, Any]] = {
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
    "png": {"pil_kwargs": {"compress_level": 3}},  # half the time of the default
}


@contextmanager
def figure_style() -> Iterator[None]:
    """Build and save figures in here. Use `Figure` itself: pyplot would need a backend."""
    # A user's matplotlibrc has no say. To look up the default backend would import pyplot.
    defaults = {key: mpl.rcParamsDefault[key] for key in mpl.rcParamsDefault if key != "backend"}
    with mpl.rc_context(defaults | _RC), warnings.catch_warnings():
        # Letters that no font has are measured before `Drawing` spells them out.
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        yield


@contextmanager
def _uncollected() -> Iterator[None]:
    """Embedding a font makes so many objects that collecting them takes a third of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class Drawing:
    """A finished figure, laid out and measured once however many formats it is saved in.

    >>> with figure_style():
    ...     figure = Figure(figsize=(1, 1))
    ...     _ = figure.text(0, 0, "Gain")
    ...     Drawing(figure).render("png")[1:4]
    b'PNG'
    """

    def __init__(self, figure: Figure) -> None:
        lacking = lend_fonts(figure)
        if hasattr(Text, "set_fontfeatures"):  # from matplotlib 3.11, which joins letters too
            for label in figure.findobj(Text):
                label.set_fontfeatures(["-liga"])  # for "fi", a PDF would embed its font again
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        self._figure = figure
        self._box = figure.get_tightbbox().padded(0.1)
        self._width = self._box.width
        self._rendered: dict[tuple[str, int], bytes] = {}
        self._lettered_by_browser = b""
        if lacking:
            # The reader's browser may have the fonts that this machine lacks.
            with mpl.rc_context({"svg.fonttype": "none"}):
                svg = self.render("svg")
            self._lettered_by_browser = svg.replace(b"'DejaVu Sans'", b"'DejaVu Sans', sans-serif")
            self._rendered.clear()
            spell_out(figure, lacking)
            self._box = figure.get_tightbbox().padded(0.1)

    def render(self, kind: str, dpi: int = PNG_DPI) -> bytes:
        """As a file of the `kind` pdf, png or svg."""
        if (kind, dpi) not in self._rendered:
            buffer, options = io.BytesIO(), _SAVING.get(kind, {})
            with _uncollected():
                self._figure.savefig(buffer, format=kind, dpi=dpi, bbox_inches=self._box, **options)
            self._rendered[kind, dpi] = buffer.getvalue()
        return self._rendered[kind, dpi]

    def inline(self, description: str, *, raster: bool = False) -> Markup:
        """An <img> that holds the figure. Use `raster` where it has thousands of marks.

        A PNG that is already made serves the page too, which saves drawing again.
        """
        if self._lettered_by_browser:
            media, content = "image/svg+xml", self._lettered_by_browser
        elif raster or ("png", PNG_DPI) in self._rendered:
            media, content = "image/png", self.render("png")
        else:
            media, content = "image/svg+xml", self.render("svg")
        return image_tag(description, self._width, media, content)
