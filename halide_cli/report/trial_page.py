"""What `halide trial` writes: the true values, and a page that shows them."""

import math
from dataclasses import replace
from pathlib import Path

from halide_cli.pages.bundle import Bundle
from halide_cli.pages.document import Block, Chapter, Text, page
from halide_cli.pages.grid import GAP, Cell, Grid
from halide_cli.pages.output import PAGE
from halide_cli.report.value_page import write_page
from halide_cli.report.value_parts import estimate_texts, gains_figure, terms, values_grid
from halide_cli.spreadsheet import csv_text
from halide_cli.value.tables import VALUES_FILE
from halide_cli.value.trial import Trial
from halide_cli.value.verdicts import BETTER

_DIGITS = 4


def trial_summary(trial: Trial) -> Text:
    best = trial.values.sort_values("gain").to_dict("records")[-1]
    gain, reach = estimate_texts(best["gain"], best, _DIGITS)
    found = f"{gain} in NLG (95% interval {reach})"
    if best["verdict"] == BETTER:
        advice = (
            f"On this simulated tutor, use {best['policy']}: it has the highest gain over the "
            f"logged behaviour, {found}."
        )
    else:
        advice = (
            "On this simulated tutor, change nothing: the highest gain over the logged behaviour "
            f"is that of {best['policy']}, {found}."
        )
    return Text(advice, "verdict")


def trial_lead(trial: Trial) -> str:
    return (
        f"{trial.n_students:,} fresh simulated students of dataset={trial.source} followed each "
        f"policy, with the same luck. Left to the logged behaviour, their mean NLG was "
        f"{trial.logged:.{_DIGITS}f}. The best next step, knowing the truth, adds "
        f"{trial.headroom:z.{_DIGITS}f}: the headroom."
    )


def trial_grid(trial: Trial) -> Grid:
    """As for estimates, but the share of the headroom stands for the effective students."""
    caption = (
        "Value: the mean NLG of simulated students who follow the policy. Gain: that less the "
        "logged behaviour's. The interval holds the error of simulation alone: a model fitted on "
        "another log would gain more or less."
    )
    grid = values_grid(trial.values, caption, _DIGITS)
    rows = [
        [*row[:-1], Cell(GAP if math.isnan(share) else f"{share:+z.0%}")]
        for row, share in zip(grid.groups[0], trial.values["headroom_share"], strict=True)
    ]
    return replace(grid, header=[*grid.header[:-1], "Headroom"], groups=[rows], files=[VALUES_FILE])


def write_trial(trial: Trial, folder: Path) -> Path:
    bundle = Bundle()
    figure = gains_figure(trial.values, "NLG", simulated=True)
    picture = bundle.add_sketch("gains", figure, "Each policy's true gain")
    blocks: list[Block] = [Text(terms("NLG"), "note"), picture, trial_grid(trial)]
    title = f"Trial on the {trial.source} tutor"
    chapter = Chapter(title, trial_lead(trial), True, blocks, [trial_summary(trial)])
    texts = {PAGE: page([], [chapter]), VALUES_FILE: csv_text(trial.values)}
    return write_page(folder, "trial", bundle, texts)
