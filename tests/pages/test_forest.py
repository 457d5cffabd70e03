import io
import math
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter

from halide_cli.pages.bundle import Bundle
from halide_cli.pages.forest import ForestRow, forest_plot
from halide_cli.pages.style import figure_style
from tests.pages.lettering import lettering

ROWS = [
    ForestRow("(Übung) \\ $5", 0.3, 0.1, 0.5, "better", 0.25),
    ForestRow("none", *[math.nan] * 3, "unclear"),
    ForestRow("drill", -0.1, -0.15, -0.05, "worse"),
]


def blurred(png):
    image = Image.open(io.BytesIO(png)).convert("L").resize((600, 160))
    return np.asarray(image.filter(ImageFilter.GaussianBlur(2)), dtype=float).ravel()


@given(st.floats(-3, 3), st.floats(0.01, 3), st.integers(-5, 4))
def test_an_interval_ends_where_the_axis_says(low, width, power):
    low, high = low * 10.0**power, (low + width) * 10.0**power
    plot = forest_plot([ForestRow("a", low, low, high, "unclear")], "Gain")
    ticks = [(float(each.text.replace(",", "")), each.x) for each in plot.labels[:-3]]
    assert 3 <= len(ticks) <= 9
    (ends,) = (stroke.points for stroke in plot.strokes if stroke.width == 1.5)
    expected = np.polyval(np.polyfit(*zip(*ticks, strict=True), 1), [low, high])
    np.testing.assert_allclose([x for x, _ in ends], expected, atol=0.01)


def test_the_png_shows_what_matplotlib_draws():
    plot, theirs = forest_plot(ROWS, "Gain"), io.BytesIO()
    with figure_style():
        plot.figure().savefig(theirs, dpi=200)
    assert np.corrcoef(blurred(plot.png()), blurred(theirs.getvalue()))[0, 1] > 0.95


@pytest.mark.skipif(not shutil.which("pdftoppm"), reason="poppler is not installed")
def test_another_reader_sees_the_png_and_its_words_in_the_pdf():
    plot = forest_plot(ROWS, "Gain")

    def read(*command):
        done = subprocess.run(command, input=plot.pdf(), capture_output=True, check=True)
        assert not done.stderr
        return done.stdout

    assert ROWS[0].name in read("pdftotext", "-", "-").decode()
    picture = read("pdftoppm", "-png", "-r", "200", "-")
    assert np.corrcoef(blurred(plot.png()), blurred(picture))[0, 1] > 0.95


@pytest.mark.parametrize("name", ["\N{GREEK SMALL LETTER OMEGA}", "HALIDE0"])
def test_other_scripts_and_subscripts_go_to_matplotlib(name):
    bundle = Bundle()
    with lettering() as figures:
        bundle.add_sketch("gains", forest_plot([ROWS[0]._replace(name=name)], "Gain"), "")
    assert name.replace("0", "$_{0}$") in figures[0]
    assert b"Matplotlib" in bundle.figures["gains.pdf"]


def test_a_report_and_the_page_of_values_import_no_matplotlib():
    modules = "halide_cli.report.build, halide_cli.report.value_page"
    program = f"import sys, {modules}; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
