"""Put an explanation together: index.html, its tables as CSV, and each of its figures as a PDF."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from halide_cli.data.findings import counted
from halide_cli.data.log import Log
from halide_cli.explain import exports, model_figures, profile_figures, student_figures, wording
from halide_cli.explain.explanation import Explanation, Progress, explain, quietly
from halide_cli.explain.log_sections import Pictures, log_sections
from halide_cli.explain.model_sections import model_sections
from halide_cli.explain.strategy_figure import strategy_figure
from halide_cli.files import require_free
from halide_cli.ingest.tables.cohorts import ONE_SEMESTER
from halide_cli.model.fitted import Model
from halide_cli.pages import calibration, document
from halide_cli.pages.bundle import Bundle
from halide_cli.pages.document import Chapter, Text
from halide_cli.pages.output import PAGE, OutputFolder
from halide_cli.pages.palette import MUTED
from halide_cli.pages.style import figure_style
from halide_cli.pages.text import listed
from halide_cli.spreadsheet import csv_text

_MOST_CALIBRATED = 12  # actions
# Each figure's file name, and what a screen reader says in its place.
FIGURES = {
    "strategies": "Each strategy's mix of actions, and its drivers with their intervals",
    "gains": "The mean gain of each strategy's students, with intervals",
    "state_map": "A t-SNE map of decisions, coloured by high-level state",
    "state_markers": "A table of how far each feature sets each high-level state apart",
    "timelines": "One row for each student, and one cell for each decision",
    "rewards": "Tables over high-level states and components",
    "transitions": "Tables of the probability of each next high-level state",
    "weights": "A histogram of the quality weights",
    "convergence": "The progress of each training loop, round by round",
    "calibration": calibration.DESCRIPTION,
}


def write_explanation(
    model: Model,
    log: Log,
    folder: Path,
    *,
    grades: pd.DataFrame | None = None,
    show_ids: bool = False,
    replace: bool = False,
    progress: Progress = quietly,
) -> Path:
    """Write `folder`, and return the path of its page."""
    if not replace:
        require_free(folder)
    own_names = {PAGE, *exports.FILES, *(f"{name}.pdf" for name in FIGURES)}
    output = OutputFolder(folder, "explain", own_names)
    output.check()
    explanation = explain(model, log, grades, progress)
    progress("Drawing the figures")
    bundle = Bundle()
    with figure_style():
        pictures = {
            name: bundle.add_figure(
                name, figure, FIGURES[name], kinds=["pdf"], raster=name == "state_map"
            )
            for name, figure in draw(explanation, show_ids=show_ids)
        }
    texts = {name: csv_text(table) for name, table in exports.tables(explanation.analysis).items()}
    texts[PAGE] = document.page([], [_chapter(explanation, log, pictures, show_ids)])
    files = bundle.figures | {name: text.encode() for name, text in texts.items()}
    output.publish(files, private=show_ids)
    return folder / PAGE


def _chapter(explanation: Explanation, log: Log, pictures: Pictures, show_ids: bool) -> Chapter:
    analysis, evidence = explanation.analysis, explanation.evidence
    origin = evidence.model.provenance
    sampled = f", of whom a random {len(evidence.log.lengths):,} are used"
    when = "" if list(origin.semesters) == [ONE_SEMESTER] else f" of {listed(origin.semesters)}"
    lead = (
        f"Trained on {counted(origin.decisions, 'decision')} by "
        f"{counted(origin.students, 'expert' if origin.data == 'e' else 'student')}{when}. "
        f"Shown here on a log of {counted(log.n_rows, 'decision')} by "
        f"{counted(len(log.lengths), 'student')}{sampled * (evidence.log is not log)}."
    )
    opening = [Text(wording.headline(analysis), "verdict", [wording.grounds(analysis)])]
    if show_ids:
        named = "This page and its figures name students. Share them as you would the log itself."
        opening.append(Text(named, "warning"))
    title = f"What {origin.method} learned from {_source(evidence.model)}"
    blocks = [*log_sections(explanation, pictures), *model_sections(explanation, pictures)]
    return Chapter(title, lead, origin.simulated, blocks, opening)


def _source(model: Model) -> str:
    return "simulated data" if model.provenance.simulated else model.provenance.dataset


def draw(explanation: Explanation, *, show_ids: bool = False) -> Iterator[tuple[str, Figure]]:
    """Each figure that the model has the parts for, by name. Call it inside `figure_style`."""
    for name, figure in _figures(explanation, show_ids):
        if figure is not None:
            # The calibration plot says so in its footnote.
            if explanation.evidence.model.provenance.simulated and name != "calibration":
                # On the figure itself, since it may be shown without the page.
                figure.text(1, 0, "Simulated data", ha="right", va="top", size=8, color=MUTED)
            yield name, figure


def _figures(explanation: Explanation, show_ids: bool) -> Iterator[tuple[str, Figure | None]]:
    evidence, structure = explanation.evidence, explanation.structure
    model, keys = evidence.model, evidence.log.keys
    actions = model.encoder.actions

    def who(student: int) -> str:
        return "{student} ({semester})".format(**keys.iloc[student])

    analysis = explanation.analysis
    yield "strategies", strategy_figure(analysis)
    if explanation.gains:
        yield "gains", profile_figures.gain_figure(explanation.gains, explanation.gain_names)
    if state_map := explanation.state_map:
        titles = [
            f"The {path.role} student" + (f": {who(path.student)}" if show_ids else "")
            for path in state_map.paths
        ]
        yield "state_map", student_figures.map_figure(state_map, titles, explanation.states)
    names = model.encoder.feature_names
    yield "state_markers", profile_figures.marker_figure(explanation.states, names)
    students = explanation.timeline
    labels = [
        who(s) if show_ids else f"Student {chr(ord('A') + i)}" for i, s in enumerate(students)
    ]
    use = analysis.use if analysis.several else None
    yield "timelines", student_figures.timeline_figure(evidence, students, labels, use)
    yield "rewards", model_figures.reward_figure(structure)
    if structure.transitions is not None:
        yield "transitions", model_figures.transition_figure(structure.transitions)
    if model.summary.weights and model.alpha:  # at 0 all are 0.5, which is the edge of a bin
        yield "weights", model_figures.weight_figure(model.summary.weights)
    yield "convergence", model_figures.convergence_figure(model.diagnostics.loops)
    if not evidence.teaches:
        predictions = explanation.predictions
        curves = {model.provenance.method: predictions.calibration}
        when = f" of {listed(predictions.semesters)}" * (predictions.semesters != [ONE_SEMESTER])
        context = f"Causal prediction{when}; {_source(model)}"
        figure = calibration.calibration_plot(curves, actions, context, _MOST_CALIBRATED).figure()
        yield "calibration", figure
