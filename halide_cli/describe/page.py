"""The page of `halide describe`: its summary, and what students do."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from halide_cli.data.findings import counted
from halide_cli.data.log import SMALLEST_GROUP, Finding
from halide_cli.describe import figures, sections
from halide_cli.describe.description import Description
from halide_cli.describe.network import LEAST_SHARE, MOST_ACTIONS
from halide_cli.describe.sequences import OTHER
from halide_cli.pages.bundle import Bundle
from halide_cli.pages.document import Block, Chapter, Heading, Links, Text, page
from halide_cli.pages.findings import findings_text
from halide_cli.pages.output import PAGE, OutputFolder
from halide_cli.pages.style import figure_style
from halide_cli.pages.text import sentences
from halide_cli.spreadsheet import csv_text

_MANY_LOST = 0.1  # of the transitions
_OUTCOMES = {
    "posttest": "The posttest is in percent of full marks.",
    "score": "The score is what dataset.columns.quality holds.",
}


def write_page(description: Description, folder: Path) -> Path:
    bundle, dataset = Bundle(), description.dataset
    with figure_style():
        blocks = [
            *_what_students_do(description, bundle),
            *sections.success(description, bundle),
            *sections.kinds(description, bundle),
            *sections.groups(description, bundle),
        ]
    data = "Simulated data" if dataset.simulated else dataset.name
    for stem, grids in bundle.latex.items():  # in a manuscript, no page says what they are of
        bundle.latex[stem] = [replace(each, caption=f"{data}: {each.caption}") for each in grids]
    # Other notes are about predictions, of which there are none here.
    notes = [each for each in dataset.findings if each.level == "note" and each.rows_left_out]
    where = "see what halide describe and halide check print"
    opening = [summary(description), *findings_text([*warnings_of(description), *notes], where)]
    title = f"What students do in {dataset.name}"
    chapter = Chapter(title, _lead(description), dataset.simulated, blocks, opening)
    texts = {name: csv_text(table) for name, table in description.tables.items()}
    texts[PAGE] = page([], [chapter])
    files = bundle.files() | {name: text.encode() for name, text in texts.items()}
    OutputFolder(folder, "describe", own_names=files).publish(files)
    return folder / PAGE


def summary(description: Description) -> Text:
    first, *others = sections.success_summary(description)
    if not description.behaviours.patterns:
        return Text(_commonest(description), "verdict", ["Students hardly differ in what they do."])
    if description.outcome is None:
        first, others = _commonest(description), [first]
    others += [sections.kinds_summary(description), sections.groups_summary(description)]
    if any(each.sign for each in description.correlations + description.kind_correlations):
        others.append("These are associations. They do not show that a behaviour causes success.")
    return Text(first, "verdict", list(filter(None, others)))


def _commonest(description: Description) -> str:
    actions = description.actions
    return f"The commonest action is {actions.names[0]}, with {np.mean(actions.codes == 0):.0%}."


def warnings_of(description: Description) -> list[Finding]:
    found = [each for each in description.dataset.findings if each.level == "warning"]
    share, sentence = _lost_transitions(description)
    return found + [Finding("warning", sentence, summary=sentence)] * (share > _MANY_LOST)


def _lost_transitions(description: Description) -> tuple[float, str]:
    actions = description.actions
    possible = actions.n_rows - len(actions.lengths)
    lost = possible - len(actions.windows(2)[0])
    return lost / max(possible, 1), (
        f"{lost:,} of {counted(possible, 'transition')} are not counted, as their actions have no "
        "known order. If the file lists actions of one time in their true order, set "
        "dataset.ties=file_order; if a column numbers them, dataset.columns.order."
    )


def _lead(description: Description) -> str:
    actions, dataset, outcome = description.actions, description.dataset, description.outcome
    n_people, n_sequences = int(actions.people.max()) + 1, len(actions.lengths)
    who = counted(n_people, "simulated student" if dataset.simulated else "student")
    if dataset.log.groups is not None:
        who += f" in {counted(int(actions.units.max()) + 1, 'cluster')}"
    low, median, high = np.quantile(actions.lengths, [0.25, 0.5, 0.75], method="lower")
    ungraded = int((~outcome.graded).sum()) if outcome else 0
    return sentences(
        f"{who} took {counted(actions.n_rows, 'action')}.",
        n_sequences > n_people
        and f"Those who return have a sequence in each semester, which makes {n_sequences:,}.",
        f"The median sequence has {median:,}"
        + (f", and the middle half have {low:,} to {high:,}." if low < high else "."),
        outcome is not None and _OUTCOMES.get(outcome.name, ""),
        ungraded > 0
        and f"{ungraded:,} {'have' if ungraded > 1 else 'has'} no grade, which matters only to "
        "what is said of success.",
    )


def _what_students_do(description: Description, bundle: Bundle) -> Iterator[Block]:
    actions = description.actions.commonest(MOST_ACTIONS)
    everyone, last = np.zeros(len(actions.lengths), int), figures.step_edges(actions)[-1]
    yield Heading("What students do")
    if OTHER in actions.names:
        yield Text(
            f"In the figures, {OTHER} stands for all actions but the {len(actions.names) - 1} "
            "commonest, and networks leave it out. "
            f"An action that fewer than {SMALLEST_GROUP} students take is never named.",
            "note",
        )
    share, sentence = _lost_transitions(description)
    if len(actions.windows(2)[0]):
        yield sections.picture(
            bundle,
            "network",
            figures.network_figure(actions, everyone == 0),
            "The network of transitions between actions",
            "A disc grows with its action's share. An arrow gives how often its action is followed "
            f"by another: drawn are each action's commonest change, "
            f"and the largest others from {LEAST_SHARE:.0%}.",
        )
        yield Links("Every transition:", ["transitions.csv"])
    if share:
        yield Text(sentence, "note")
    longer = int((actions.lengths > last).sum())
    cut = sentences(
        longer > 0 and f"{longer / len(everyone):.0%} of the sequences go on past step {last:,}.",
        not actions.ordered.all() and "Actions with no known order share their steps evenly.",
    )
    yield sections.picture(
        bundle,
        "steps",
        figures.profile_figure(actions, everyone, [""]),
        "The actions' shares at each step",
        sentences("They are shares of the students who reach that step.", cut),
    )
    several = description.kinds.count > 1
    titles = description.kind_names if several else [""]
    yield sections.picture(
        bundle,
        "sequences",
        figures.sequence_figure(actions, description.kinds.labels, titles),
        f"All sequences, sorted by {'kind of student, ' * several}commonest action and length",
        f"Neighbours are mixed in bands of {SMALLEST_GROUP} or more, so that no line is one "
        "student's. White is past a sequence's end.",
    )
