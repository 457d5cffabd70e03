"""From the `dataset` config node to a checked Dataset."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from halide_cli.data.log import NO_ACTION, Dataset, Finding, Log

KEYS = ["student", "semester"]
ROLES = [*KEYS, "time", "action", "quality", "pretest", "posttest", "expert"]


def load_dataset(config: Mapping[str, Any]) -> Dataset:
    if config["source"] == "simulated":
        from halide_cli.data.simulator import simulated_tables

        return dataset_from_frames(*simulated_tables(config), config)
    if config["source"] == "oulad":
        from halide_cli.data.oulad import oulad_tables

        return dataset_from_frames(*oulad_tables(config), config)
    return dataset_from_frames(_frame(config["decisions"]), _frame(config["students"]), config)


def dataset_from_frames(
    decisions: pd.DataFrame, students: pd.DataFrame | None, config: Mapping[str, Any]
) -> Dataset:
    labels = set(decisions["semester"].astype(str))
    semesters = sorted(labels, key=lambda s: (s[1:], s[0] != "S") if s[0] in "SF" else (s, False))
    log = _log(decisions, config, semesters)
    grades = read_grades(decisions if students is None else students, config, log)
    simulated = config.get("source") == "simulated"
    return Dataset(config.get("name") or "table", log, grades, tuple(semesters), simulated)


def read_log(
    decisions: Path | pd.DataFrame,
    config: Mapping[str, Any],
    *,
    numeric: Sequence[str],
    categorical: Sequence[str],
) -> tuple[Log, list[Finding]]:
    frame = _frame(decisions)
    return _log(frame, config, sorted(set(frame["semester"].astype(str)))), []


def read_grades(students: Path | pd.DataFrame, config: Mapping[str, Any], log: Log) -> pd.DataFrame:
    frame = _frame(students).astype(dict.fromkeys(KEYS, str)).drop_duplicates(KEYS)
    grades = log.keys.merge(frame, how="left", on=KEYS).filter(ROLES[4:])
    for test in grades.columns.intersection(["pretest", "posttest"]):
        grades[test] = grades[test] / config.get("max_score", 100)
    return grades


def reading_config(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: config[key] for key in ("history", "max_score") if key in config}


def fingerprint(dataset: Dataset) -> str:
    log = dataset.log
    parts = [log.keys, log.features, dataset.grades, pd.DataFrame({"a": log.actions})]
    return hashlib.sha256("".join(part.to_csv() for part in parts).encode()).hexdigest()


def _frame(source: Any) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    return pd.read_csv(source, dtype=dict.fromkeys([*KEYS, "action"], str))


def _log(frame: pd.DataFrame, config: Mapping[str, Any], semesters: list[str]) -> Log:
    frame = frame.astype(dict.fromkeys([*KEYS, "action"], str))
    if "time" not in frame:
        frame = frame.assign(time=frame.groupby(KEYS).cumcount())
    rank = frame["semester"].map(semesters.index).to_numpy()
    frame = frame.iloc[np.lexsort((frame["time"], frame["student"], rank))].reset_index(drop=True)
    sizes = frame.groupby(KEYS, sort=False).size()
    outcomes = list((config.get("history") or {}).get("outcomes") or [])
    features = frame[sorted(set(frame.columns) - {*ROLES, *outcomes})]
    numbers = features.select_dtypes(["number", "bool"]).columns
    return Log(
        lengths=sizes.to_numpy(),
        keys=sizes.index.to_frame(index=False),
        times=frame["time"].to_numpy(float),
        time_labels=frame["time"].to_numpy(),
        actions=frame["action"].fillna(NO_ACTION).to_numpy(object),
        features=features.astype({c: float if c in numbers else "category" for c in features}),
        outcomes=frame[outcomes].astype(float),
    )
