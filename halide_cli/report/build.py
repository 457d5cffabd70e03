"""From run folders to a report folder."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from halide_cli.data.findings import counted, listing
from halide_cli.errors import InputError
from halide_cli.pages import document
from halide_cli.pages.bundle import Bundle, slug
from halide_cli.pages.document import Block, Chapter, Heading, Links, Text
from halide_cli.pages.output import PAGE, OutputFolder
from halide_cli.report.analysis import Analysis
from halide_cli.report.chapter import chapter
from halide_cli.report.replaced import free_name, lost_rows, wider_reports
from halide_cli.report.results import Results, load_results
from halide_cli.report.settings import ReportSettings, report_settings

FOLDER = "report"  # the report of a run or a sweep, inside its folder


@dataclass(frozen=True)
class ReportSummary:
    output: Path
    analyses: list[Analysis]  # one for each set of comparable runs
    gaps: list[str]  # a sentence for each job without scores
    kept: list[Path]  # the new names of report files that a user had edited
    chapters: Sequence[Chapter] = ()  # one for each analysis
    narrowed: str = ""  # says what the last report had that this one lacks, and where it is kept


def write_report(
    folders: Sequence[Path], output: Path, settings: ReportSettings | None = None
) -> ReportSummary:
    """Report on every run at or under `folders`.

    An earlier report in `output` is replaced, but kept in a subfolder if it showed more.
    """
    settings = settings or report_settings()
    results = load_results(folders, sweep=output.parent if output.name == FOLDER else None)
    _check_reference(results, settings.reference)
    analyses = [Analysis(comparison, settings) for comparison in results.comparisons]
    gaps = _gaps(results)
    several = len(analyses) != 1
    bundle, chapters = Bundle(subject=_subject(results, settings)), []
    for number, analysis in enumerate(analyses, start=1):
        folder = f"{number}-{slug(analysis.comparison.title)}/" if several else ""
        chapters.append(chapter(analysis, bundle, folder, [] if several else gaps))
    bundle.markdown.setdefault("table", []).extend(gaps)
    files = bundle.files()
    lost = lost_rows(output, results.comparisons)
    archive = free_name(output) if lost else None
    preface = [*_overview(chapters), *gaps] if several else []
    closing = _closing(files, [*wider_reports(output), *filter(None, [archive])])
    for name, write in ((PAGE, document.page), ("report.md", document.markdown)):
        files[name] = write(preface, chapters, closing).encode()
    kept = OutputFolder(output, "report").publish(files, archive=archive)
    narrowed = _narrowed(lost, output / archive) if archive else ""
    return ReportSummary(output, analyses, results.gaps, kept, chapters, narrowed)


def _subject(results: Results, settings: ReportSettings) -> str:
    """What is compared, on whom. More seeds or newer code leave it the same."""
    tables = [
        (each.dataset.hash, each.semesters, row.name, sorted(row.configuration.items()))
        for each in results.comparisons
        for row in each.rows
    ]
    return repr([settings.students, tables])


def _check_reference(results: Results, name: str | None) -> None:
    if name is None:
        return
    if not (having := [each for each in results.comparisons if each.matches(name)]):
        names = dict.fromkeys(row.name for each in results.comparisons for row in each.rows)
        raise InputError(f"reference={name!r} is no row's name. Choose from: {'; '.join(names)}.")
    for comparison in having:
        comparison.row(name)  # refuses a name that fits several rows


def _gaps(results: Results) -> list[Text]:
    gaps = results.shareable_gaps
    return [Text(f"No scores from {counted(len(gaps), 'job')}:", "warning", gaps)] if gaps else []


def _overview(chapters: Sequence[Chapter]) -> list[Block]:
    if not chapters:
        return []
    sentence = (
        f"These runs differ in their data, their folds or who counts as an expert, so they make "
        f"{len(chapters)} tables. Nothing is pooled across them."
    )
    verdicts = [f"{each.title}: {' '.join(t.text for t in each.opening)}" for each in chapters]
    return [Text(sentence, "verdict", verdicts)]


def _closing(files: Collection[str], wider: Sequence[str]) -> list[Block]:
    kinds = {"CSV:": (".csv",), "LaTeX:": (".tex",), "Figures:": (".pdf", ".png")}
    lists = {text: [name for name in files if name.endswith(ends)] for text, ends in kinds.items()}
    lists["Earlier reports that showed more:"] = [f"{folder}/{PAGE}" for folder in wider]
    return [Heading("Files"), *(Links(text, names) for text, names in lists.items() if names)]


def _narrowed(lost: Sequence[str], archive: Path) -> str:
    return (
        f"The last report was wider: this one lacks rows, seeds or folds of {listing(lost)}. It is "
        f"kept in {archive}. To see all in one table, name all their folders in `halide report`."
    )
