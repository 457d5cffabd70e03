"""What a page says of notes and warnings. Their messages may name students, and pages are shared,
so it is given only their number and their summaries.
"""

from collections.abc import Iterable, Sequence

from halide_cli.data.findings import counted
from halide_cli.data.log import Finding
from halide_cli.pages.document import Text
from halide_cli.pages.text import listed


def counted_findings(notes: int, warnings: int, summaries: Iterable[str], where: str) -> list[Text]:
    """One block, or none. `where` says where to read the messages.

    >>> counted_findings(2, 0, [], "run halide check")[0].text
    '2 notes. For the details, which may name students, run halide check.'
    """
    counts = [counted(n, noun) for n, noun in ((warnings, "warning"), (notes, "note")) if n]
    if not counts:
        return []
    sentence = f"{listed(counts)}. For the details, which may name students, {where}."
    items = list(dict.fromkeys(filter(None, summaries)))
    return [Text(sentence, "warning" if warnings else "note", items)]


def findings_text(findings: Sequence[Finding], where: str) -> list[Text]:
    """
    >>> found = Finding("warning", "Ada has no grade.", summary="1 student has no grade.")
    >>> findings_text([found], "run halide check")[0].items
    ['1 student has no grade.']
    """
    levels, summaries = [each.level for each in findings], (each.summary for each in findings)
    return counted_findings(levels.count("note"), levels.count("warning"), summaries, where)
