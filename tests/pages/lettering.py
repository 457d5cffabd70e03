"""The words in figures, which cannot be searched for in a PDF or a PNG."""

from contextlib import contextmanager

import pytest
from matplotlib.text import Text

from halide_cli.pages.sketch import Sketch
from halide_cli.pages.style import Drawing


@contextmanager
def lettering():
    """A list that gains the labels of each figure that is drawn meanwhile, as one text."""
    figures, finish, write = [], Drawing.__init__, Sketch.pdf

    def noted(drawing, figure):
        finish(drawing, figure)
        figures.append("\n".join(label.get_text() for label in figure.findobj(Text)))

    def noted_sketch(sketch):
        figures.append("\n".join(label.text for label in sketch.labels))
        return write(sketch)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Drawing, "__init__", noted)
        patch.setattr(Sketch, "pdf", noted_sketch)
        yield figures
