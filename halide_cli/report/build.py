"""From run folders to a report folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from halide_cli.errors import InputError
from halide_cli.report import document
from halide_cli.report.bundle import Bundle, slug
from halide_cli.report.chapter import Analysis, chapter
from halide_cli.report.document import Block, Text
from halide_cli.report.output import publish
from halide_cli.report.results import Results, load_results
from halide_cli.report.settings import ReportSettings, report_settings
from halide_cli.report.style import figure_style
from halide_cli.report.text import counted

FOLDER = "report"  # the report of a run or a sweep, inside its folder


@dataclass(frozen=True)
class ReportSummary:
    output: Path
    analyses: list[Analysis]  # one for each set of comparable runs
    gaps: list[str]  # a sentence for each job without scores
    kept: list[Path]  # the new names of report files that a user had edited


def write_report(
    folders: Sequence[Path], output: Path, settings: ReportSettings | None = None
) -> ReportSummary:
    """Report on every run at or under `folders`. An earlier report in `output` is replaced."""
    settings = settings or report_settings()
    results = load_results(folders, sweep=output.parent if output.name == FOLDER else None)
    _check_reference(results, settings.reference)
    analyses = [Analysis(comparison, settings) for comparison in results.comparisons]
    bundle, chapters = Bundle(), []
    with figure_style():
        for number, analysis in enumerate(analyses, start=1):
            folder = f"{number}-{slug(analysis.comparison.title)}/" if len(analyses) > 1 else ""
            chapters.append(chapter(analysis, bundle, folder))
    preface = _preface(results)
    bundle.markdown.setdefault("table", []).extend(preface)
    pages = {"index.html": document.page, "report.md": document.markdown}
    files = {name: write(preface, chapters).encode() for name, write in pages.items()}
    kept = publish(bundle.files() | files, output)
    return ReportSummary(output, analyses, results.gaps, kept)


def _check_reference(results: Results, name: str | None) -> None:
    if name is None:
        return
    if not (having := [each for each in results.comparisons if each.matches(name)]):
        names = dict.fromkeys(row.name for each in results.comparisons for row in each.rows)
        raise InputError(f"reference={name!r} is no row's name. Choose from: {'; '.join(names)}.")
    for comparison in having:
        comparison.row(name)  # refuses a name that fits several rows


def _preface(results: Results) -> list[Block]:
    blocks: list[Block] = []
    if gaps := results.gaps:
        blocks.append(Text(f"No scores from {counted(len(gaps), 'job')}:", "warning", gaps))
    if len(results.comparisons) > 1:
        blocks.append(
            Text(
                f"These runs differ in their data, their folds or who counts as an expert, so they "
                f"make {len(results.comparisons)} tables. Nothing is pooled across them."
            )
        )
    return blocks
