"""A page as a sequence of blocks, set as one HTML page or as Markdown."""

import re
import textwrap
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Literal, NamedTuple, TypeAlias
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from halide_cli.pages.grid import Grid, markdown_text, to_markdown, typeset
from halide_cli.pages.palette import PIXELS_PER_INCH

_WIDE_PIXELS = 500


@dataclass(frozen=True)
class Heading:
    text: str
    minor: bool = False


@dataclass(frozen=True)
class Text:
    text: str
    tone: Literal["", "note", "warning", "verdict"] = ""
    items: Sequence[str] = ()


@dataclass(frozen=True)
class Picture:
    description: str
    tag: Markup  # an <img> that holds it
    file: str  # its PNG, relative to the report
    files: Sequence[str] = ()  # the forms that the page links to
    caption: str = ""


@dataclass(frozen=True)
class Links:
    """A line of links to files, which are relative to the report."""

    text: str
    files: Sequence[str]


@dataclass(frozen=True)
class Command:
    """A line to copy into a shell."""

    text: str


class Swatch(NamedTuple):
    """A text with the colour that figures give it."""

    text: str
    colour: str
    ink: str = ""  # for a text that stands on its colour
    share: float = 0  # of a bar


@dataclass(frozen=True)
class Card:
    title: str
    note: str = ""
    chip: Swatch | None = None  # before the title
    mix: Sequence[Swatch] = ()  # one bar, with its key
    grid: Grid | None = None


@dataclass(frozen=True)
class Cards:
    """Small boxes, side by side where there is room."""

    cards: Sequence[Card]
    wide: bool = False


@dataclass(frozen=True)
class Aside:
    """Blocks that the page shows on a click."""

    title: str
    blocks: Sequence["Block"]


Block: TypeAlias = Heading | Text | Command | Picture | Links | Grid | Cards | Aside


@dataclass(frozen=True)
class Chapter:
    """All about one comparison, model or log."""

    title: str
    lead: str
    simulated: bool
    blocks: Sequence[Block]
    opening: Sequence[Text] = ()  # the verdict and its warnings, before all else
    printed: Sequence[Block] = ()  # what the terminal shows after the verdict


def image_tag(description: str, inches: float, media: str, content: bytes) -> Markup:
    """An <img> that holds its `content`, and is so many `inches` wide.

    >>> print(image_tag("1 < 2", 2, "image/png", b"PNG"))
    <img alt="1 &lt; 2" width="220" src="data:image/png;base64,UE5H">
    """
    tag = Markup('<img alt="{}" width="{}" src="data:{};base64,{}">')
    return tag.format(
        description, round(inches * PIXELS_PER_INCH), media, b64encode(content).decode()
    )


def page(
    preface: Sequence[Block], chapters: Sequence[Chapter], closing: Sequence[Block] = ()
) -> str:
    """One HTML file that holds its figures.

    >>> "<p>1 &lt; 2</p>" in page([], [Chapter("A title", "Its lead.", False, [Text("1 < 2")])])
    True
    """
    template = _templates().get_template("frame.html")
    return template.render(preface=preface, chapters=chapters, closing=closing)


def markdown(
    preface: Sequence[Block], chapters: Sequence[Chapter], closing: Sequence[Block] = ()
) -> str:
    """
    >>> markdown([], [Chapter("A title", "Its lead.", False, [Heading("Scores")])]).split()
    ['#', 'A', 'title', 'Its', 'lead.', '##', 'Scores']
    """
    parts = [blocks_as_markdown(preface)] if preface else []
    for chapter in chapters:
        body = blocks_as_markdown([*chapter.opening, Text(chapter.lead), *chapter.blocks])
        parts.append(f"# {markdown_text(chapter.title)}\n\n{body}")
    return "\n".join([*parts, blocks_as_markdown(closing)])


def blocks_as_markdown(blocks: Sequence[Block]) -> str:
    return "\n".join(map(_block_as_markdown, blocks))


def _block_as_markdown(block: Block) -> str:
    match block:
        case Heading():
            return f"{'###' if block.minor else '##'} {markdown_text(block.text)}\n"
        case Text():
            items = "".join(f"- {markdown_text(item)}\n" for item in block.items)
            words = markdown_text(block.text)
            words = f"**{words}**" if block.tone == "verdict" else words
            return words + ("\n\n" + items if items else "\n")
        case Command():
            return textwrap.indent(block.text, "    ") + "\n"
        case Picture():
            image = f"![{markdown_text(block.description)}]({quote(block.file)})\n"
            return image + (f"\n{markdown_text(block.caption)}\n" if block.caption else "")
        case Links():
            links = (f"[{markdown_text(file)}]({quote(file)})" for file in block.files)
            return f"{markdown_text(block.text)} {', '.join(links)}\n"
        case Cards():
            parts = [(Heading(c.title, minor=True), Text(c.note), c.grid) for c in block.cards]
            return blocks_as_markdown([part for card in parts for part in card if part])
        case Aside():
            return blocks_as_markdown([Heading(block.title, minor=True), *block.blocks])
    return to_markdown(block)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("halide_cli.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["version"] = version("halide-cli")
    environment.filters["typeset"] = lambda words: Markup(
        typeset(words, lambda raw: str(escape(raw)), "<sub>{}</sub>")
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.tests["wide"] = _is_wide
    return environment


def _is_wide(image: str) -> bool:
    """Whether a phone shrinks it so much that its labels are hard to read."""
    width = re.search(r'" width="(\d+)"', image)
    return bool(width and int(width[1]) > _WIDE_PIXELS)
