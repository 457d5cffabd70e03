"""A table ready to be set, and its Markdown and LaTeX forms."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from halide_cli.pages import text

GAP = "\N{EN DASH}"
STAR = "*"
DAGGER = "\N{DAGGER}"
DOUBLE_DAGGER = "\N{DOUBLE DAGGER}"
_ONE_COLUMN = 64  # characters of \footnotesize that fit a column of 3.3 inches
_SHORT_NAME = 16  # characters

# The papers' names with a subscript: HALIDE0, THEMES1, EDM_W. LaTeX has escaped the underscore.
_SUBSCRIPT = re.compile(r"(?:(?<=\bHALIDE)|(?<=\bTHEMES))(\d)\b|(?<=\bEDM)\\?_(W)\b")


@dataclass(frozen=True)
class Cell:
    text: str
    spread: str = ""  # follows a plus-minus sign
    aside: str = ""  # follows in a lighter type
    bold: bool = False  # in a report, only ever the best of its column and group
    marks: str = ""  # STAR, DAGGER, DOUBLE_DAGGER

    @property
    def plain(self) -> str:
        spread = f" ± {self.spread}" if self.spread else ""
        return f"{self.text}{spread}{self.marks} {self.aside}".rstrip()


@dataclass(frozen=True)
class Grid:
    caption: str
    header: Sequence[str]
    groups: Sequence[Sequence[Sequence[Cell]]]  # [group, row, column]; rules part the groups
    n_text: int = 1  # the first columns hold text, the others numbers
    files: Sequence[str] = ()  # the forms that a page links to
    notes: str = ""  # under the table: what a reader needs who sees nothing else

    @property
    def width(self) -> int:
        """In characters, with every cell on one line."""
        rows = [row for group in self.groups for row in group]
        return sum(max(len(cell.plain) for cell in column) for column in zip(*rows, strict=True))

    @property
    def has_long_names(self) -> bool:
        """Whether a phone has no room for a row's names beside its numbers."""
        names = (row[0].plain for group in self.groups for row in group)
        return self.n_text > 1 or max(map(len, names), default=0) > _SHORT_NAME


def number(value: float, form: str = ".3f") -> str:
    """
    >>> number(0.25), number(math.nan) == GAP
    ('0.250', True)
    """
    return GAP if math.isnan(value) else format(value, form)


def typeset(words: str, escape: Callable[[str], str], subscript: str) -> str:
    """Escape `words`, and put the papers' subscripts into the format `subscript`.

    >>> typeset("THEMES0 and EDM_W", str, "<sub>{}</sub>")
    'THEMES<sub>0</sub> and EDM<sub>W</sub>'
    """
    return _SUBSCRIPT.sub(lambda match: subscript.format(match[1] or match[2]), escape(words))


def markdown_text(words: str) -> str:
    """
    >>> markdown_text("HALIDE0 & co")
    'HALIDE<sub>0</sub> &amp; co'
    """
    return typeset(words, text.markdown, "<sub>{}</sub>")


def latex_text(words: str) -> str:
    """
    >>> print(latex_text("EDM_W"))
    EDM\\textsubscript{W}
    """
    return typeset(words, text.latex, r"\textsubscript{{{}}}")


def plot_text(words: str) -> str:
    """
    >>> plot_text("THEMES1")
    'THEMES$_{1}$'
    """
    # A label with mathematics in it is set in one font, which has few scripts.
    return typeset(words, text.plot, "$_{{{}}}$") if words.isascii() else text.plot(words)


def to_markdown(grid: Grid) -> str:
    """
    >>> rows = [[Cell("edm"), Cell("0.7", bold=True)]]
    >>> print(to_markdown(Grid("Scores", ["Method", "AUC"], [rows])), end="")
    Scores
    <BLANKLINE>
    | Method | AUC     |
    | ------ | ------: |
    | edm    | **0.7** |
    """

    def written(cell: Cell) -> str:
        words = markdown_text(Cell(cell.text, cell.spread).plain)
        words = f"**{words}**" if cell.bold else words
        return f"{words}{text.markdown(cell.marks)} {markdown_text(cell.aside)}".rstrip()

    lines = [list(map(markdown_text, grid.header))]
    lines += [list(map(written, row)) for group in grid.groups for row in group]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(
        1, ["-" * (w - 1) + ("-" if i < grid.n_text else ":") for i, w in enumerate(widths)]
    )
    table = (f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
    notes = ["", markdown_text(grid.notes)] if grid.notes else []
    return "\n".join([markdown_text(grid.caption), "", *table, *notes]) + "\n"


def to_latex(grid: Grid, label: str) -> str:
    """A float for `\\input`. It needs booktabs, and shrinks to the line with graphicx.

    >>> grid = Grid("Scores", ["Method", "AUC"], [[[Cell("edm"), Cell("0.7")]]])
    >>> "edm & $.7$" in to_latex(grid, "tab:scores")
    True
    """

    def line(cells: Sequence[Cell]) -> str:
        words = [latex_text(cell.plain) for cell in cells[: grid.n_text]]
        return "    " + " & ".join([*words, *map(_latex_number, cells[grid.n_text :])]) + r" \\"

    body = "\n    \\midrule\n".join("\n".join(map(line, group)) for group in grid.groups)
    # In a paper of two columns, a starred float spans both.
    wide = max(grid.width, len("".join(grid.header))) + 2 * len(grid.header) > _ONE_COLUMN
    lines = [
        r"% Needs \usepackage{booktabs}. With graphicx, a wide table shrinks to fit the line.",
        r"\begin{table*}[t]" if wide else r"\begin{table}[tb]",
        r"  \centering",
        rf"  \caption{{{latex_text(grid.caption)}}}",
        rf"  \label{{{label}}}",
        r"  \smallskip\footnotesize",
        r"  \setlength{\tabcolsep}{3pt}",
        r"  \providecommand{\resizebox}[3]{#3}",
        r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"  \begin{{tabular}}{{@{{}}{'l' * len(grid.header)}@{{}}}}",
        r"    \toprule",
        "    " + " & ".join(map(latex_text, grid.header)) + r" \\",
        r"    \midrule",
        body,
        r"    \bottomrule",
        r"  \end{tabular}}",
        *[rf"  \par\smallskip\parbox{{\linewidth}}{{{latex_text(grid.notes)}}}"] * bool(grid.notes),
        r"\end{table*}" if wide else r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _latex_number(cell: Cell) -> str:
    """As in the papers: no leading zero, and the spread as a subscript."""
    if not re.fullmatch(r"[+-]?[\d.]+", cell.text) or cell.aside:
        words = latex_text(cell.plain)
        return rf"\textbf{{{words}}}" if cell.bold else words
    value, spread = (re.sub(r"^0(?=\.)", "", part) for part in (cell.text, cell.spread))
    value += rf"_{{\pm{spread}}}" if spread else ""
    # On an empty base, or the marks would push the spread below that of the other cells.
    value += "{}^{" + cell.marks.replace(DAGGER, r"\dagger") + "}" if cell.marks else ""
    return rf"$\mathbf{{{value}}}$" if cell.bold else f"${value}$"
