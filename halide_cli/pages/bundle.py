"""A page's tables and figures, gathered in memory so that an error leaves the last ones whole."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import pandas as pd

from halide_cli.pages.document import Block, Picture, blocks_as_markdown, image_tag
from halide_cli.pages.grid import Grid, to_latex
from halide_cli.pages.sketch import Sketch
from halide_cli.spreadsheet import csv_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass
class Bundle:
    """Comparisons share the text files, a table each, and have a folder each for their figures.

    >>> from halide_cli.pages.grid import Cell
    >>> bundle, grid = Bundle(), Grid("Methods", ["Name"], [[[Cell("edm")]]])
    >>> _ = bundle.add_table("methods", grid, pd.DataFrame({"name": ["edm"]}))
    >>> list(bundle.files())
    ['methods.md', 'methods.tex', 'methods.csv']
    """

    markdown: dict[str, list[Block]] = field(default_factory=dict)
    latex: dict[str, list[Grid]] = field(default_factory=dict)
    frames: dict[str, list[pd.DataFrame]] = field(default_factory=dict)
    figures: dict[str, bytes] = field(default_factory=dict)
    subject: str = ""  # what tells these tables from other pages', where their names do not

    def add_table(self, stem: str, grid: Grid, frame: pd.DataFrame) -> Grid:
        self.markdown.setdefault(stem, []).append(grid)
        self.latex.setdefault(stem, []).append(grid)
        self.add_frame(stem, frame)
        kinds = ("csv", "tex", "md") if len(frame) else ("tex", "md")
        return replace(grid, files=[f"{stem}.{kind}" for kind in kinds])

    def add_frame(self, stem: str, frame: pd.DataFrame) -> None:
        if len(frame):
            self.frames.setdefault(stem, []).append(frame)

    def add_figure(
        self,
        stem: str,
        figure: "Figure",
        description: str,
        *,
        kinds: Sequence[str] = ("pdf", "png"),
        raster: bool = False,
    ) -> Picture:
        """Call it inside `figure_style`. A screen reader says the `description` in its place."""
        from halide_cli.pages.style import Drawing  # a page of sketches needs no matplotlib

        drawing = Drawing(figure)
        files = {f"{stem}.{kind}": drawing.render(kind) for kind in kinds}
        self.figures |= files
        tag = drawing.inline(description, raster=raster)
        return Picture(description, tag, f"{stem}.{kinds[-1]}", list(files))

    def add_sketch(self, stem: str, sketch: Sketch, description: str) -> Picture:
        if not sketch.is_plain:
            from halide_cli.pages.style import figure_style

            with figure_style():
                return self.add_figure(stem, sketch.figure(), description)
        files = {f"{stem}.pdf": sketch.pdf(), f"{stem}.png": sketch.png()}
        self.figures |= files
        tag = image_tag(description, sketch.width / 72, "image/png", files[f"{stem}.png"])
        return Picture(description, tag, f"{stem}.png", list(files))

    def files(self) -> dict[str, bytes]:
        texts = {f"{stem}.md": blocks_as_markdown(each) for stem, each in self.markdown.items()}
        for stem, grids in self.latex.items():
            texts[f"{stem}.tex"] = "\n".join(
                to_latex(grid, self._label(stem, n, grid)) for n, grid in enumerate(grids, start=1)
            )
        for stem, frames in self.frames.items():
            texts[f"{stem}.csv"] = csv_text(pd.concat(frames, ignore_index=True))
        return {name: text.encode() for name, text in texts.items()} | self.figures

    def _label(self, stem: str, number: int, grid: Grid) -> str:
        """Unique in a manuscript that draws on several pages, and the same when scores change."""
        names = [row[0].text for group in grid.groups for row in group]
        about = self.subject or [grid.caption.partition(". ")[0], sorted(names)]
        return f"tab:{slug(stem)}-{zlib.crc32(repr([about, number]).encode()):08x}"


def slug(name: str) -> str:
    """For a file's name.

    >>> slug("My course (2024/25)")
    'My-course-2024-25'
    """
    return re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:60]
