"""Put an explanation together: index.html, and each of its figures as a PDF."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from halide_cli.data.log import Log
from halide_cli.explain import checks, drawing, model_figures, profile_figures, student_figures
from halide_cli.explain.evidence import Evidence, gather
from halide_cli.explain.states import StateMap, StateProfile, map_states, profile_states
from halide_cli.explain.strategies import StrategyProfile, profile_strategies
from halide_cli.files import atomic, require_free
from halide_cli.methods.model import Model
from halide_cli.methods.storage import require_only
from halide_cli.methods.summary import SMALLEST_GROUP, Gains
from halide_cli.report import text
from halide_cli.report.style import MUTED, figure_style, inline_figure, save_figure, templates
from halide_cli.trajectories import Array, Structure

PAGE = "index.html"
# Each figure's file name, and what a screen reader says in its place.
FIGURES = {
    "strategies": "Bars of the mix of actions, and of the features that drive it",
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


@dataclass(frozen=True, eq=False)
class Explanation:
    evidence: Evidence
    structure: Structure
    states: list[StateProfile]
    state_map: StateMap | None
    strategies: list[StrategyProfile]
    distinctness: checks.Distinctness | None
    gains: Gains | None
    calibration: checks.Calibration
    timeline: Array  # the students drawn


def explain(model: Model, log: Log, grades: pd.DataFrame | None = None) -> Explanation:
    """All that the page shows. Samples are seeded, so the same input gives the same page."""
    rng = np.random.default_rng(0)
    with threadpool_limits(1):
        evidence = gather(model, log, grades, rng)
        states = evidence.states
        return Explanation(
            evidence=evidence,
            structure=model.predictor.structure(),
            states=[] if states is None else profile_states(evidence, states),
            state_map=None if states is None else map_states(evidence, states, rng),
            strategies=profile_strategies(evidence, rng),
            distinctness=checks.distinctness(evidence),
            gains=checks.gains(evidence),
            calibration=checks.calibration(evidence),
            timeline=student_figures.timeline_students(evidence),
        )


def write_explanation(
    model: Model,
    log: Log,
    folder: Path,
    *,
    grades: pd.DataFrame | None = None,
    show_ids: bool = False,
    replace: bool = False,
) -> Path:
    """Write `folder`, and return the path of its page."""
    if replace:
        require_only(folder, {PAGE, *(f"{name}.pdf" for name in FIGURES)}, "an explanation")
    else:
        require_free(folder)
    explanation = explain(model, log, grades)
    with atomic(folder.resolve(), replace=replace) as scratch, figure_style():
        scratch.mkdir()
        images = {}
        for name, figure in draw(explanation, show_ids=show_ids):
            images[name] = inline_figure(figure, FIGURES[name], raster=name == "state_map")
            figure.set_layout_engine("none")  # laid out once is enough
            save_figure(figure, scratch / f"{name}.pdf")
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
                drawing=drawing,
                text=text,
                smallest_group=SMALLEST_GROUP,
                timeline_steps=student_figures.TIMELINE_STEPS,
                most_actions=profile_figures.MOST_ACTIONS,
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

    flat = evidence.strategies is None
    yield "strategies", profile_figures.strategy_figure(explanation.strategies, actions, flat=flat)
    if explanation.gains:
        yield "gains", profile_figures.gain_figure(explanation.gains)
    if state_map := explanation.state_map:
        titles = [
            f"The {path.role} student" + (f": {who(path.student)}" if show_ids else "")
            for path in state_map.paths
        ]
        yield "state_map", student_figures.map_figure(state_map, titles)
    names = model.encoder.feature_names
    yield "state_markers", profile_figures.marker_figure(explanation.states, names)
    students = explanation.timeline
    labels = [
        who(s) if show_ids else f"Student {chr(ord('A') + i)}" for i, s in enumerate(students)
    ]
    yield "timelines", student_figures.timeline_figure(evidence, students, labels)
    yield "rewards", model_figures.reward_figure(structure)
    if structure.transitions is not None:
        yield "transitions", model_figures.transition_figure(structure.transitions)
    if model.summary.weights:
        yield "weights", model_figures.weight_figure(model.summary.weights)
    yield "convergence", model_figures.convergence_figure(model.diagnostics.loops)
    curves = sorted(explanation.calibration.curves, key=lambda curve: -curve.predicted.mean())
    curves = sorted(curves[: profile_figures.MOST_ACTIONS], key=lambda curve: curve.action)
    yield "calibration", model_figures.calibration_figure(curves, actions)
