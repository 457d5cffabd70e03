"""Put an explanation together: index.html, its tables as CSV, and each of its figures as a PDF."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from halide_cli import spreadsheet
from halide_cli.data.log import Log
from halide_cli.explain import (
    checks,
    drawing,
    exports,
    model_figures,
    profile_figures,
    student_figures,
    trials,
    wording,
)
from halide_cli.explain.analysis import Analysis, analyse
from halide_cli.explain.evidence import Evidence, gather
from halide_cli.explain.states import StateMap, StateProfile, map_states, profile_states
from halide_cli.explain.strategies import StrategyProfile, profile_strategies
from halide_cli.explain.strategy_figure import strategy_figure
from halide_cli.files import atomic, require_free
from halide_cli.model.aggregates import SMALLEST_GROUP, Gains
from halide_cli.model.fitted import Model
from halide_cli.model.storage import require_only
from halide_cli.pages import text
from halide_cli.pages.document import templates
from halide_cli.pages.style import MUTED, Drawing, figure_style
from halide_cli.trajectories import Array, Structure

PAGE = "index.html"
# Each figure's file name, and what a screen reader says in its place.
FIGURES = {
    "strategies": "Each strategy's mix of actions, and its drivers with their intervals",
    "gains": "The mean gain of each strategy's students, with intervals",
    "state_map": "A t-SNE map of decisions, coloured by high-level state",
    "state_markers": "A table of how far each feature sets each high-level state apart",
    "timelines": "One row for each student, and one cell for each decision",
    "rewards": "Tables over high-level states and strategies",
    "transitions": "Tables of the probability of each next high-level state",
    "weights": "A histogram of the quality weights",
    "convergence": "The progress of each training loop, round by round",
    "calibration": "Predicted probability against the share taken, for each action",
}


Progress = Callable[[str], None]  # is told each step as it starts, and the verdict


def _quietly(step: str) -> None:
    """Show no progress."""


@dataclass(frozen=True, eq=False)
class Explanation:
    evidence: Evidence
    analysis: Analysis  # what holds up; the rest describes the model as it was fitted
    structure: Structure
    states: list[StateProfile]
    state_map: StateMap | None
    strategies: list[StrategyProfile]
    distinctness: checks.Distinctness | None
    gains: Gains | None
    calibration: checks.Calibration
    timeline: Array  # the students drawn

    @property
    def gain_names(self) -> list[str]:
        """Of the groups of `gains`. Empty where they are the model's own strategies."""
        tested = self.analysis.several and self.evidence.grades is not None
        return [each.name for each in self.analysis.strategies] if tested else []

    @property
    def overlaps(self) -> Array | None:
        """How each of the model's strategies divides among those that hold up. [own, held]"""
        if self.evidence.strategies is None or not self.analysis.several:
            return None
        both = self.evidence.strategies.T @ self.analysis.use
        return both / np.maximum(both.sum(axis=1, keepdims=True), 1e-30)


def explain(
    model: Model, log: Log, grades: pd.DataFrame | None = None, progress: Progress = _quietly
) -> Explanation:
    """All that the page shows. Samples are seeded, so the same input gives the same page."""
    rng = np.random.default_rng(0)
    with threadpool_limits(1):
        progress("Predicting each decision")
        evidence = gather(model, log, grades, rng)
        analysis = analyse(evidence, rng, progress)
        states, use = evidence.states, analysis.use if analysis.several else None
        progress(wording.headline(analysis))
        progress("Describing the model")
        return Explanation(
            evidence=evidence,
            analysis=analysis,
            structure=model.predictor.structure(),
            states=[] if states is None else profile_states(evidence, states),
            state_map=None if states is None else map_states(evidence, states, rng),
            strategies=profile_strategies(evidence, rng),
            distinctness=checks.distinctness(evidence),
            gains=checks.gains(evidence, use),
            calibration=checks.calibration(evidence),
            timeline=student_figures.timeline_students(evidence, use),
        )


def write_explanation(
    model: Model,
    log: Log,
    folder: Path,
    *,
    grades: pd.DataFrame | None = None,
    show_ids: bool = False,
    replace: bool = False,
    progress: Progress = _quietly,
) -> Path:
    """Write `folder`, and return the path of its page."""
    if replace:
        ours = {PAGE, *exports.FILES, *(f"{name}.pdf" for name in FIGURES)}
        require_only(folder, ours, "an explanation")
    else:
        require_free(folder)
    # Opened first, so that a folder that cannot be written is refused before the work.
    with atomic(folder.resolve(), replace=replace) as scratch, figure_style():
        scratch.mkdir()
        explanation = explain(model, log, grades, progress)
        for name, table in exports.tables(explanation.analysis).items():
            spreadsheet.write_csv(table, scratch / name)
        progress("Drawing the figures")
        images = {}
        for name, figure in draw(explanation, show_ids=show_ids):
            finished = Drawing(figure)
            images[name] = finished.inline(FIGURES[name], raster=name == "state_map")
            (scratch / f"{name}.pdf").write_bytes(finished.render("pdf"))
        page = (
            templates("halide_cli.explain")
            .get_template("explain.html")
            .render(
                vars(explanation),
                model=model,
                origin=model.provenance,
                whole_log=log,
                images=images,
                show_ids=show_ids,
                gain_names=explanation.gain_names,
                overlaps=explanation.overlaps,
                drawing=drawing,
                text=text,
                trials=trials,
                wording=wording,
                smallest_group=SMALLEST_GROUP,
                timeline_steps=student_figures.TIMELINE_STEPS,
            )
        )
        (scratch / PAGE).write_text(page, encoding="utf-8")
    return folder / PAGE


def draw(explanation: Explanation, *, show_ids: bool = False) -> Iterator[tuple[str, Figure]]:
    """Each figure that the model has the parts for, by name. Call it inside `figure_style`."""
    for name, figure in _figures(explanation, show_ids):
        if figure is not None:
            if explanation.evidence.model.provenance.simulated:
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
    if model.summary.weights:
        yield "weights", model_figures.weight_figure(model.summary.weights)
    yield "convergence", model_figures.convergence_figure(model.diagnostics.loops)
    if evidence.teaches:
        return
    curves = sorted(explanation.calibration.curves, key=lambda curve: -curve.predicted.mean())
    curves = sorted(curves[: profile_figures.MOST_ACTIONS], key=lambda curve: curve.action)
    yield "calibration", model_figures.calibration_figure(curves, actions)
