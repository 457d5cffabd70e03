"""The words in figures, which cannot be searched for in a PDF or a PNG."""

from contextlib import contextmanager

import pytest
from matplotlib.text import Text

from halide_cli.pages.style import Drawing


@contextmanager
def lettering():
    """A list that gains the labels of each figure that is drawn meanwhile, as one text."""
    figures, finish = [], Drawing.__init__

    def noted(drawing, figure):
        finish(drawing, figure)
        figures.append("\n".join(label.get_text() for label in figure.findobj(Text)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Drawing, "__init__", noted)
        yield figures
