import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from halide_cli.errors import InputError
from halide_cli.pages.grid import latex_text, markdown_text, plot_text
from halide_cli.spreadsheet import protect, read_csv, restore, write_csv


@given(st.text("'=+-@ \t1.ea"))
def test_protection_has_an_exact_inverse(text):
    assert restore(protect(text)) == text


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "'=1"])
def test_a_formula_becomes_text(text):
    assert protect(text) == f"'{text}"


@pytest.mark.parametrize("text", ["-1", "+2.5", "-1e-3", "a=b", "'tis", "007", "KC(Default)"])
def test_other_text_is_untouched(text):
    assert protect(text) == text


def test_a_csv_file_gives_back_text_and_full_precision(tmp_path):
    frame = pd.DataFrame(
        {"student": ["007", "=1+1", "NA", 'Zoë, "Z"\nII'], "=p": [1 / 3, -1e-300, None, 0.1 + 0.2]}
    )
    write_csv(frame.astype({"student": "category"}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text("utf-8").startswith("student,'=p\n007,0.33")
    pd.testing.assert_frame_equal(
        read_csv(tmp_path / "a.csv", text=["student"]), frame, rtol=0, atol=0
    )
    with pytest.raises(InputError, match="already exists"):
        write_csv(frame, tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("name", "latex", "markdown", "plot"),
    [
        ("KC(Default)", "KC(Default)", "KC(Default)", "KC(Default)"),
        ("10^n", r"10\textasciicircum{}n", "10^n", "10^n"),
        ("a_b & $c", r"a\_b \& \$c", r"a_b &amp; \$c", r"a_b & \$c"),
        ("<b>", r"\textless{}b\textgreater{}", "&lt;b&gt;", "<b>"),
        ("_a|*b*", r"\_a\textbar{}{*}b{*}", r"\_a\|\*b\*", "_a|*b*"),
        ("é--ω", "é-{}-{[}U+03C9{]}", "é--ω", "é--ω"),
        ("EDM_W (E)", r"EDM\textsubscript{W} (E)", "EDM<sub>W</sub> (E)", "EDM$_{W}$ (E)"),
        ("THEMES1", r"THEMES\textsubscript{1}", "THEMES<sub>1</sub>", "THEMES$_{1}$"),
        ("edm_w GPT4", r"edm\_w GPT4", "edm_w GPT4", "edm_w GPT4"),
    ],
)
def test_names_are_literal_but_for_the_papers_subscripts(name, latex, markdown, plot):
    assert (latex_text(name), markdown_text(name), plot_text(name)) == (latex, markdown, plot)
