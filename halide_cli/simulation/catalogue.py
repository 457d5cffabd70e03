"""The simulated tutors by their `dataset.source`: their logs, and fresh students of each."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from halide_cli.errors import InputError
from halide_cli.simulation import SOURCES, planted, tutor
from halide_cli.simulation.cohort import (
    PROPENSITY,
    Cohort,
    Simulation,
    own_settings,
    record,
    require_room,
    scaled_sizes,
)

_FRESH = (1,)  # a spawn key, which no log's generator has


def simulation(config: Mapping[str, Any]) -> Simulation:
    """The log, the grades and the truth of the tutor that a `dataset` node describes."""
    if _source(config) == "simulated":
        return tutor.simulate(config)
    settings = own_settings(planted.PlantedSettings, config)
    sizes = scaled_sizes(settings.sizes, settings.scale, planted.LONGEST)
    rng = np.random.default_rng(settings.seed)
    cohort = planted.PlantedCohort(settings, sum(sizes.values()), rng)
    return record(cohort, sizes, with_propensities=True)


def tables(config: Mapping[str, Any]) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    """The decisions, the students, and the `dataset` node with which to read them.

    Propensities are mapped where the tutor logs them, and left out where the node withholds them,
    so they can never become a feature.
    """
    simulated, columns = simulation(config), dict(config.get("columns") or {})
    decisions = simulated.decisions
    if columns.pop(PROPENSITY, PROPENSITY) is None:
        decisions = decisions.drop(columns=PROPENSITY, errors="ignore")
    if PROPENSITY in decisions:
        columns[PROPENSITY] = PROPENSITY
    return decisions, simulated.students, {**config, "columns": columns}


def fresh_cohort(config: Mapping[str, Any], n_students: int, seed: int = 0) -> Cohort:
    """Students like those of the node's log, and in no log. One seed gives one cohort, which meets
    the same luck whatever actions it is given."""
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=_FRESH))
    if _source(config) == "simulated":
        settings = own_settings(tutor.SimulatorSettings, config)
        require_room(n_students * settings.steps, "the number of students or dataset.steps")
        return tutor.fresh_cohort(settings, n_students, rng)
    return planted.PlantedCohort(own_settings(planted.PlantedSettings, config), n_students, rng)


def _source(config: Mapping[str, Any]) -> str:
    source = str(config.get("source", "table"))
    if source not in SOURCES:
        raise InputError(
            f"dataset.source={source} is no simulated tutor. Use dataset=simulated or "
            "dataset=planted; for a real log, `halide value` estimates what a policy would teach."
        )
    return source
