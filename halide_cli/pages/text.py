"""Users' text as plain text in LaTeX, Markdown and plots. Jinja escapes it for HTML."""

import re
from collections.abc import Iterable

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        # At the start of a table row, these would be read as arguments of the \\ before them.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "±": r"$\pm$",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "→": r"$\rightarrow$",
        "…": r"\dots{}",
        "“": "``",
        "”": "''",
        "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    }
)
# What pdflatex cannot set without further packages: all but most of Latin-1 and Latin Extended-A.
_BEYOND_LATEX = re.compile(r"[^ -~À-ÏÑ-Ýß-ïñ-ýÿ-ăĆ-ďĒ-ėĚ-ĥĨ-ĭİ-ķĹ-ľŁ-ňŌ-ťŨ-űŴ-ž\u2013\u2014]")
# An underscore between two letters or digits is not emphasis.
_MARKDOWN = re.compile(r"[\\`*\[\]|$~]|(?<![^\W_])_|_(?![^\W_])")


def one_line(text: str) -> str:
    """
    >>> one_line(" worked   example ")
    'worked example'
    """
    return " ".join(text.split())


def latex(text: str) -> str:
    """`text` for pdflatex. A character that it has no glyph for appears as its code point.

    >>> print(latex("5% of a_b"))
    5\\% of a\\_b
    """
    escaped = re.sub("-(?=-)", "-{}", one_line(text).translate(_LATEX))
    return _BEYOND_LATEX.sub(lambda match: f"{{[}}U+{ord(match[0]):04X}{{]}}", escaped)


def markdown(text: str) -> str:
    """`text` for a paragraph or a table cell.

    >>> markdown("<b>a_b</b>")
    '&lt;b&gt;a_b&lt;/b&gt;'
    """
    escaped = _MARKDOWN.sub(r"\\\g<0>", one_line(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def plot(text: str) -> str:
    """`text` for matplotlib, which would read $...$ as mathematics.

    >>> print(plot("$5"))
    \\$5
    """
    return one_line(text).replace("$", r"\$")


def shortened(name: str, longest: int) -> str:
    """Cut in the middle, since names often differ at the end.

    >>> shortened("a long name of quiz 12", 10)
    'a lon…z 12'
    """
    if len(name) <= longest:
        return name
    return f"{name[: longest // 2]}\N{HORIZONTAL ELLIPSIS}{name[1 - longest // 2 :]}"


def listed(items: Iterable[str]) -> str:
    """
    >>> listed("a"), listed("ab"), listed("abc")
    ('a', 'a and b', 'a, b and c')
    """
    *first, last = list(items) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def sentences(*parts: str | bool) -> str:
    """One paragraph of the parts that apply.

    >>> several = False
    >>> sentences("Left: the actions.", several and "Right: the strategies.")
    'Left: the actions.'
    """
    return " ".join(part for part in parts if isinstance(part, str) and part)
