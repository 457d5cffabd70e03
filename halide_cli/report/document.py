"""The report as a sequence of blocks, set as one HTML page or as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Literal, TypeAlias
from urllib.parse import quote

from markupsafe import Markup, escape

from halide_cli.report.grid import Grid, markdown_text, to_markdown, typeset
from halide_cli.report.style import templates


@dataclass(frozen=True)
class Heading:
    text: str
    minor: bool = False


@dataclass(frozen=True)
class Text:
    text: str
    tone: Literal["", "note", "warning"] = ""
    items: Sequence[str] = ()


@dataclass(frozen=True)
class Picture:
    description: str
    tag: Markup  # an <img> that holds it
    file: str  # its PNG, relative to the report


@dataclass(frozen=True)
class Aside:
    """Blocks that the page shows on a click."""

    title: str
    blocks: Sequence["Block"]


Block: TypeAlias = Heading | Text | Picture | Grid | Aside


@dataclass(frozen=True)
class Chapter:
    """All about one comparison."""

    title: str
    lead: str
    simulated: bool
    blocks: Sequence[Block]


def page(preface: Sequence[Block], chapters: Sequence[Chapter]) -> str:
    environment = templates("halide_cli.report")
    environment.filters["typeset"] = lambda words: Markup(
        typeset(words, lambda raw: str(escape(raw)), "<sub>{}</sub>")
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    template = environment.get_template("report.html")
    return template.render(preface=preface, chapters=chapters, version=version("halide-cli"))


def markdown(preface: Sequence[Block], chapters: Sequence[Chapter]) -> str:
    parts = [blocks_as_markdown(preface)] if preface else []
    for chapter in chapters:
        body = blocks_as_markdown([Text(chapter.lead), *chapter.blocks])
        parts.append(f"# {markdown_text(chapter.title)}\n\n{body}")
    return "\n".join(parts)


def blocks_as_markdown(blocks: Sequence[Block]) -> str:
    return "\n".join(map(_block_as_markdown, blocks))


def _block_as_markdown(block: Block) -> str:
    match block:
        case Heading():
            return f"{'###' if block.minor else '##'} {markdown_text(block.text)}\n"
        case Text():
            items = "".join(f"- {markdown_text(item)}\n" for item in block.items)
            return markdown_text(block.text) + ("\n\n" + items if items else "\n")
        case Picture():
            return f"![{markdown_text(block.description)}]({quote(block.file)})\n"
        case Aside():
            return blocks_as_markdown([Heading(block.title, minor=True), *block.blocks])
    return to_markdown(block)
