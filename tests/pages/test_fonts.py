import base64
import warnings

import pytest
from matplotlib.figure import Figure

from halide_cli.pages import fonts
from halide_cli.pages.style import Drawing, figure_style

NAMES = ["例題を見る", "练习"]


def drawn():
    """The page's SVG, and what matplotlib says of missing letters while it writes the files."""
    with figure_style():
        figure = Figure(figsize=(2, 1), layout="constrained")
        axes = figure.add_subplot(title=NAMES[0])
        axes.barh(NAMES, [1, 2])
        drawing = Drawing(figure)
        with warnings.catch_warnings(record=True) as complaints:
            warnings.simplefilter("always")
            drawing.render("png", 50)
            assert b"/Type3" not in drawing.render("pdf")
        svg = base64.b64decode(drawing.inline("").partition("base64,")[2][:-2]).decode()
    assert [str(each.message) for each in complaints if "Glyph" in str(each.message)] == []
    return svg, [label.get_text() for label in axes.get_yticklabels()]


def test_an_installed_font_is_lent_for_letters_that_the_own_lacks():
    if not all(map(fonts._family_with, "".join(NAMES))):
        pytest.skip("no font with Chinese and Japanese letters is installed")
    assert drawn()[1] == NAMES


def test_without_such_a_font_the_browser_sets_them_and_files_spell_them_out(monkeypatch):
    monkeypatch.setattr(fonts, "_family_with", lambda letter: None)
    svg, labels = drawn()
    assert all(f">{name}</text>" in svg for name in NAMES)
    assert labels[1] == "[U+7EC3][U+4E60]"
