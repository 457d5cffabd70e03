"""The second part of the page: the model as it was fitted."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from halide_cli.data.findings import counted
from halide_cli.data.log import SMALLEST_GROUP
from halide_cli.dotted import leaves
from halide_cli.explain import drawing, wording
from halide_cli.explain.checks import Predictions
from halide_cli.explain.explanation import Explanation
from halide_cli.explain.log_sections import Pictures, who_gains
from halide_cli.explain.states import StateMap, StateProfile
from halide_cli.ingest.tables.cohorts import ONE_SEMESTER
from halide_cli.model.fitted import Model
from halide_cli.pages.document import Aside, Block, Card, Cards, Heading, Picture, Text
from halide_cli.pages.grid import Cell, Grid
from halide_cli.pages.text import listed, sentences
from halide_cli.trajectories import Array, Structure


def model_sections(explanation: Explanation, pictures: Pictures) -> Iterator[Block]:
    """A part that the method lacks is left out."""
    evidence, model = explanation.evidence, explanation.evidence.model
    if evidence.teaches:
        yield from _offers(explanation)
    if evidence.strategies is not None:
        yield from _components(explanation, evidence.strategies, pictures)
    if explanation.states:
        yield from _states(explanation, pictures)
    if "rewards" in pictures or "transitions" in pictures:
        yield from _tables(explanation.structure, pictures)
    if model.summary.weights:
        yield from _weights(model, pictures)
    if not evidence.teaches:
        yield from _calibration(explanation.predictions, pictures["calibration"])
    yield from _training(model, pictures)


def _taken(explanation: Explanation, weights: Array) -> Array:
    """The mix of actions [action] over the rows, by their weights [row]."""
    trajectories, known = explanation.evidence.trajectories, explanation.evidence.known
    counts = np.bincount(trajectories.actions[known], weights[known], trajectories.n_actions)
    return counts / max(counts.sum(), 1e-30)


def _offers(explanation: Explanation) -> Iterator[Block]:
    evidence = explanation.evidence
    yield Heading("What the policy offers")
    yield Text(
        "This model is built to teach. Its probabilities say how often to offer each action, so "
        "they are not scored as predictions of students. Whether its offers help is a question "
        "for halide value."
    )
    mixes = {
        "It would offer": evidence.probabilities.mean(axis=0),
        "The log has": _taken(explanation, np.ones(evidence.log.n_rows)),
    }
    actions = evidence.model.encoder.actions
    yield Cards([Card(title, mix=drawing.action_mix(mix, actions)) for title, mix in mixes.items()])
    if importance := explanation.importance.items():
        yield Grid(
            "What the policy reads most. That describes this one fit, and is no finding about "
            "students.",
            ["Feature", "Points of probability that move when it is shuffled"],
            [[[Cell(name), Cell(wording.number(100 * moved, 1))] for name, moved in importance]],
        )


def _components(explanation: Explanation, use: Array, pictures: Pictures) -> Iterator[Block]:
    """The model's own strategies [row, component]. Only findings get that word, and a name."""
    yield Heading("The model's components")
    yield Text(
        f"The model is a mixture of {use.shape[1]} policies whatever the log holds. The papers and "
        "halide predict call them strategies. Here they are components, since they are parts of "
        "the model and not findings: another seed may give others."
    )
    if explanation.distinctness:
        where = "its training semesters, which flatters them"
        if explanation.predictions.held_out:
            where = "semesters that the model never saw"
        yield Text(f"{wording.components(explanation.distinctness)} That is on {where}.")
    used = np.flatnonzero(use.sum(axis=0) >= min(1, use.sum(axis=0).max())).tolist()
    idle = use.shape[1] - len(used)
    note = sentences(
        "Each decision is shared among them once its action is seen. That hindsight makes their "
        "mixes look further apart than their policies are.",
        idle > 0 and f"This log makes no use of {idle} of them.",
    )
    title = "What each of them holds"
    cards = Cards([_component_card(explanation, index + 1, use[:, index]) for index in used])
    blocks: list[Block] = [cards, Text(note, "note")]
    if explanation.gains and not explanation.gain_names:
        title += ", and its students' gains"
        blocks.append(Heading("Who gains", minor=True))
        blocks += who_gains(explanation, explanation.gains, pictures)
    yield Aside(title, blocks)
    if explanation.analysis.several and explanation.evidence.grades is None:
        yield Text(
            "For the gains of the strategies that hold up, give this log's grades with --students.",
            "note",
        )


def _component_card(explanation: Explanation, number: int, use: Array) -> Card:
    note, analysis = f"{wording.percent(use.mean())} of decisions", explanation.analysis
    if analysis.several:
        overlaps = use @ analysis.use / use.sum()
        name = analysis.strategies[overlaps.argmax()].name
        note += f", of which {wording.percent(overlaps.max())} fall in the strategy “{name}”"
    mix = drawing.action_mix(_taken(explanation, use), explanation.evidence.model.encoder.actions)
    return Card(f"Component {number}", note, mix=mix)


def _states(explanation: Explanation, pictures: Pictures) -> Iterator[Block]:
    states, count = explanation.states, explanation.evidence.n_states
    visited = "all" if len(states) == count else f"{len(states)} of the model's"
    yield Heading("High-level states")
    yield Text(
        "A high-level state is a kind of situation, recognised from the features up to that "
        "decision. The states are this model's own way of dividing the log, and are not tested: "
        f"another seed may divide it differently. This log visits {visited} {count}."
    )
    if stretches := [str(state.number) for state in states if state.stretch]:
        which = f"States {listed(stretches)} are only stretches"
        if len(stretches) == 1:
            which = f"State {stretches[0]} is only a stretch"
        yield Text(
            f"{which} of the course: the number of a decision all but decides the state, whoever "
            "the student is. That says nothing about how students differ.",
            "warning",
        )
    if explanation.state_map:
        caption = _map_caption(explanation, explanation.state_map)
        yield replace(pictures["state_map"], caption=caption)
    yield Heading("What marks each state", minor=True)
    yield Text(
        "The features whose mean differs most from that in all other states, in the log's own "
        "units and in standard deviations (SD). A state is named by its stretch of the course, "
        "or else by what students do there."
    )
    yield Cards([_state_card(state) for state in states], wide=True)
    if "state_markers" in pictures:
        caption = (
            "Each state's strongest markers, across all states: the mean in the state less the "
            "mean in the others, in standard deviations."
        )
        yield replace(pictures["state_markers"], caption=caption)


def _map_caption(explanation: Explanation, state_map: StateMap) -> str:
    caption = (
        f"t-SNE of {len(state_map.states):,} decisions. Near points have similar features; the "
        "axes and long distances mean nothing."
    )
    for path in state_map.paths:
        cut = len(path.states) < explanation.evidence.log.lengths[path.student]
        start = f"In the first {len(path.states)} decisions, the" if cut else "The"
        verb = "stays in state" if len(path.visits) == 1 else "moves through states"
        caption += f" {start} {path.role} student {verb} {' → '.join(map(str, path.visits))}."
    return caption


def _state_card(state: StateProfile) -> Card:
    note = f"{wording.percent(state.share)} of decisions, by {counted(state.students, 'student')}"
    chip = drawing.chip(state.number, drawing.state_colour)
    if not state.markers:
        return Card(state.name, f"{note}. No feature's mean sets it apart.", chip)
    lines = [
        list(map(Cell, [m.name, m.here, m.elsewhere, wording.number(m.contrast, 1, signed=True)]))
        for m in state.markers
    ]
    header = ["Feature", "Here", "Others", "SD"]
    if not any(m.here for m in state.markers):
        header, lines = header[::3], [line[::3] for line in lines]
    grid = Grid(f"What marks state {state.number}", header, [lines])
    return Card(state.name, note, chip, grid=grid)


def _tables(structure: Structure, pictures: Pictures) -> Iterator[Block]:
    rewarded = structure.rewards is not None
    yield Heading("Rewards and transitions" if rewarded else "From states to components")
    yield Text(
        "These tables come from training, and are over the model's components. One step in "
        "them is a stretch of decisions in one high-level state."
    )
    if "rewards" in pictures:
        caption = sentences(
            rewarded
            and "The reward is what makes the training students' choices of component likeliest. "
            "It describes their preferences, not their learning.",
            structure.strategy_given_state is not None
            and "The percentages are the model's belief when a student enters a state.",
        )
        yield replace(pictures["rewards"], caption=caption)
    if "transitions" in pictures:
        caption = (
            "Where a student goes next. Each row sums to 100. Rows that training rarely saw are "
            "smoothed, and say little."
        )
        yield replace(pictures["transitions"], caption=caption)


def _weights(model: Model, pictures: Pictures) -> Iterator[Block]:
    z = (
        "student's standardised learning gain"
        if model.ranking.pretest_cuts
        else "standardised quality"
    )
    alpha = "\N{GREEK SMALL LETTER ALPHA}"
    yield Heading("Quality weights")
    yield Text(
        f"Each training decision counted with the weight sigmoid({alpha} z), where z is its {z} "
        f"and {alpha} = {model.alpha:g}. "
        + ("The average gets 0.5." if model.alpha else "So all got 0.5, and counted alike.")
    )
    if "weights" in pictures:
        caption = (
            f"A bar that would rest on fewer than {SMALLEST_GROUP} students is averaged with its "
            "neighbours."
        )
        yield replace(pictures["weights"], caption=caption)


def _calibration(predictions: Predictions, picture: Picture) -> Iterator[Block]:
    yield Heading("Calibration")
    if not predictions.held_out:
        these = "this semester" if len(predictions.semesters) == 1 else "these semesters"
        yield Text(
            f"The model was trained on {these}, so these figures flatter it. For fair ones, "
            "explain a log with a later semester, or a fold's model from a run.",
            "warning",
        )
    names = {"log_loss": "log loss", "auc": "AUC", "accuracy": "accuracy"}
    scores = ((name, predictions.scores[metric]) for metric, name in names.items())
    when = f" of {listed(predictions.semesters)}" * (predictions.semesters != [ONE_SEMESTER])
    yield Text(
        f"Do the probabilities mean what they say? On {counted(predictions.decisions, 'decision')}"
        f"{when},"
        + " which the model was not trained on," * predictions.held_out
        + " each predicted from the past alone: "
        + ", ".join(f"{name} {score:.3f}" for name, score in scores if not math.isnan(score))
        + "."
    )
    yield picture


def _training(model: Model, pictures: Pictures) -> Iterator[Block]:
    diagnostics, origin = model.diagnostics, model.provenance
    yield Heading("Training")
    if "convergence" in pictures:
        caption = (
            "The loops that took more than one round. A held-out loss has converged once it stops "
            "falling; the ring marks its best round, and later ones are discarded."
        )
        yield replace(pictures["convergence"], caption=caption)
    if diagnostics.loops:
        lines = [
            [
                Cell(name),
                Cell("converged" if loop.converged else "at its cap"),
                Cell(str(len(loop.trace))),
            ]
            for name, loop in diagnostics.loops.items()
        ]
        caption = "The training loops. One that stopped at its cap might still have improved."
        yield Grid(caption, ["Loop", "Ended", "Rounds"], [lines], n_text=2)
    if diagnostics.notes:
        yield Text("Notes from the fit:", items=diagnostics.notes)
    facts = {
        "Method": f"{origin.method}, data={origin.data}",
        "Experts": model.ranking.rule if origin.data == "e" else "",
        "Chosen by the fit": ", ".join(f"{k} = {v:g}" for k, v in diagnostics.chosen.items()),
        "Seed": str(origin.seed),
        "Model": model.id,
        "Training data": origin.data_hash[:16],
        "Fitted with": ", ".join(map(" ".join, origin.versions.items())),
    }
    yield Text("The model:", items=[f"{name}: {fact}" for name, fact in facts.items() if fact])
    settings = [
        f"method.{key}={'null' if value is None else value}"
        for key, value in leaves(origin.settings)
        if key != "name"
    ]
    if settings:
        yield Aside("The method's settings", [Text("As on the command line:", "note", settings)])
