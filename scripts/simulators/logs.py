"""Clean made-up logs of many shapes, and the faults that can be planted in one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

_NAMED = ["hint", "solve", "example", "skip", "read", "watch", "ask", "review"]
ACTIONS = np.array(_NAMED + [f"tool {number}" for number in range(22)])
SHAPES: dict[str, list[Any]] = {
    "students": [12, 25, 60, 150, 400],
    "steps": [1, 3, 6, 12, 30, 80],
    "n_actions": [2, 3, 3, 5, 8],
    "semesters": [1, 2, 3, 5],
    "uneven": [0, 0, 0.5, 1],  # the spread of the log of a trajectory's length
    "habit": ["none", "sticky", "very sticky", "markov", "taste", "kinds", "course", "fading"],
    "clock": ["none", "steps", "seconds", "dates", "minutes", "sessions", "ties", "long ties"],
    "listed": ["by student", "by student", "by time", "newest first", "shuffled"],
    "returning": [False, False, True],
    "features": [0, 1, 4, 20],
    "records": [False, True],  # honest columns about the past, the student and the problem
}
Tables = tuple[pd.DataFrame, pd.DataFrame]


def clean_log(seed: int, **fixed: Any) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    """A log with nothing wrong, its grades, and its shape: drawn from SHAPES, but for `fixed`."""
    rng = np.random.default_rng(seed)
    shape = {key: values[rng.integers(len(values))] for key, values in SHAPES.items()} | fixed
    count = shape["students"]
    lengths = np.ceil(shape["steps"] * np.exp(shape["uneven"] * rng.normal(size=count))).astype(int)
    owners = np.repeat(np.arange(count), lengths)
    steps = np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]
    semesters = np.arange(count) * shape["semesters"] // count
    people = np.arange(count) % -(-count // 2) if shape["returning"] else np.arange(count)
    people = people if shape["semesters"] > 1 else np.arange(count)
    ability = rng.normal(size=count)
    grades = pd.DataFrame(
        {
            "student": [f"s{person}" for person in people],
            "semester": [f"Fall {2018 + semester}" for semester in semesters],
            "pretest": (50 + 12 * ability + rng.normal(0, 8, count)).clip(0, 100).round(),
            "posttest": (65 + 12 * ability + rng.normal(0, 9, count)).clip(0, 100).round(),
        }
    )
    gaps = _gaps(shape["clock"], steps, rng)
    features = rng.normal(size=(len(owners), shape["features"])).round(2)
    codes = _actions(shape, owners, steps, gaps, features, rng)
    log = grades.loc[owners, ["student", "semester"]].reset_index(drop=True)
    times = pd.Series(gaps).groupby(owners).cumsum()
    if shape["clock"] in ("dates", "minutes"):
        times = pd.to_datetime(times + 1.54e9 + 3.15e7 * semesters[owners], unit="s")
        times = times.dt.floor("min" if shape["clock"] == "minutes" else "s")
    log["time"], log["action"] = times, ACTIONS[codes]
    log[[f"x{number}" for number in range(features.shape[1])]] = features
    if shape["records"]:
        hinted = pd.Series(codes == 0)
        log["hints_before"] = hinted.groupby(owners).cumsum() - hinted
        log["problem"] = [f"p{step // 3 % 25}" for step in steps]
        log["gpa"] = (3 + 0.3 * ability + rng.normal(0, 0.3, count)).round(2)[owners]
        log["section"] = rng.choice(list("ABC"), count)[owners]
    if shape["clock"] == "none":
        return log.drop(columns="time"), grades, shape
    order = {
        "by student": log.index,
        "by time": np.argsort(times, kind="stable"),
        "newest first": np.argsort(times, kind="stable")[::-1],
        "shuffled": rng.permutation(len(log)),
    }[shape["listed"]]
    return log.iloc[order].reset_index(drop=True), grades, shape


def _gaps(clock: str, steps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    size = len(steps)
    if clock in ("ties", "long ties"):
        return 60.0 * (steps % (2 if clock == "ties" else 6) == 0)
    if clock == "sessions":
        return np.ceil(rng.exponential(30, size)) + 86_400 * (rng.random(size) < 0.15)
    return np.ones(size) if clock in ("none", "steps") else np.ceil(rng.lognormal(3.3, 1, size))


def _actions(
    shape: dict[str, Any],
    owners: np.ndarray,
    steps: np.ndarray,
    gaps: np.ndarray,
    features: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The first feature has a small true effect."""
    count, habit = shape["n_actions"], shape["habit"]
    logits = np.tile(rng.normal(0, 0.6, count), (len(owners), 1))
    logits[:, :1] += 0.2 * features[:, :1].sum(axis=1, keepdims=True)
    if habit == "taste":
        logits += rng.normal(0, 1.5, (owners[-1] + 1, count))[owners]
    elif habit == "kinds":
        logits += rng.normal(0, 2, (3, count))[rng.integers(3, size=owners[-1] + 1)[owners]]
    elif habit == "course":
        logits += 3 * np.eye(count)[rng.integers(count, size=steps.max() + 1)[steps]]
    following = rng.normal(0, 2, (count, count)) * (habit == "markov")
    stay = {"sticky": 0.6, "very sticky": 0.9, "fading": np.exp(-gaps / 60)}.get(habit, 0)
    stays, logits = rng.random(len(owners)) < stay, logits + rng.gumbel(size=logits.shape)
    codes = logits.argmax(axis=1)
    for step in range(1, steps.max() + 1):
        rows = np.flatnonzero(steps == step)
        fresh = (logits[rows] + following[codes[rows - 1]]).argmax(axis=1)
        codes[rows] = np.where(stays[rows], codes[rows - 1], fresh)
    codes[0] = codes[-1] - 1  # so that there is a choice at all
    return codes % count


@dataclass(frozen=True)
class Fault:
    plant: Callable[[pd.DataFrame, pd.DataFrame, np.random.Generator], Tables]
    shape: dict[str, Any] = field(default_factory=dict)

    @property
    def needs(self) -> dict[str, Any]:
        """The shape of a log in which it would inflate a score."""
        usual = {"students": 60, "steps": 12, "uneven": 0, "habit": "none", "clock": "seconds"}
        return usual | {"semesters": 3, "listed": "by student", "returning": False} | self.shape

    def __call__(self, log: pd.DataFrame, grades: pd.DataFrame, rng: np.random.Generator) -> Tables:
        return self.plant(log, grades, rng)


def _column(values: Callable[[pd.DataFrame, np.random.Generator], Any]) -> Fault:
    return Fault(lambda log, grades, rng: (log.assign(leak=values(log, rng)), grades))


def _commonest(log: pd.DataFrame) -> pd.Series:
    return log["action"] == log["action"].mode()[0]


def _half_copy(log: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    return np.where(rng.random(len(log)) < 0.5, log["action"], rng.permutation(log["action"]))


def _course_total(log: pd.DataFrame, grades: pd.DataFrame, rng: np.random.Generator) -> Tables:
    total = grades.set_index("student")["posttest"] * 3 + rng.normal(0, 12, len(grades))
    return log.assign(leak=log["student"].map(total)), grades


def _double_clicks(log: pd.DataFrame, grades: pd.DataFrame, rng: np.random.Generator) -> Tables:
    again = log[rng.random(len(log)) < 0.3]
    return pd.concat([log, again.assign(time=again["time"] + 0.5)]).sort_index(
        kind="stable"
    ), grades


def _row_for_each_skill(
    log: pd.DataFrame, grades: pd.DataFrame, rng: np.random.Generator
) -> Tables:
    return log.loc[log.index.repeat(rng.integers(1, 4, len(log)))], grades


def _copies(log: pd.DataFrame, grades: pd.DataFrame, rng: np.random.Generator) -> Tables:
    """The first semester is there again, with one action in twelve redrawn."""

    def again(table: pd.DataFrame) -> pd.DataFrame:
        first = table[table["semester"] == "Fall 2018"]
        return first.assign(student=first["student"] + "b", semester="Fall 2030")

    copied = again(log)
    copied.iloc[::12, copied.columns.get_loc("action")] = rng.permutation(copied["action"][::12])
    return pd.concat([log, copied]), pd.concat([grades, again(grades)])


def _guest(log: pd.DataFrame, grades: pd.DataFrame, rng: np.random.Generator) -> Tables:
    many = grades["student"][:12]
    log = log.assign(student=log["student"].mask(log["student"].isin(many), many[0]))
    return log.assign(time=log.index + rng.random(len(log))), grades


def _other_unit(log: pd.DataFrame, grades: pd.DataFrame, rng: np.random.Generator) -> Tables:
    unit = np.where(log["semester"] == "Fall 2020", 60, 1)
    return log.assign(leak=(rng.lognormal(4, 0.8, len(log)) / unit).round()), grades


def _other_marks(log: pd.DataFrame, grades: pd.DataFrame, rng: np.random.Generator) -> Tables:
    scale = np.where(grades["semester"] == "Fall 2019", rng.choice([0.01, 0.2, 0.5]), 1)
    return log, grades.assign(
        pretest=grades["pretest"] * scale, posttest=grades["posttest"] * scale
    )


FAULTS = {
    "copy of the action": _column(lambda log, _: pd.factorize(log["action"])[0]),
    "copy in half of the rows": _column(_half_copy),
    "empty after one action": _column(
        lambda log, r: np.where(_commonest(log), np.nan, r.random(len(log)))
    ),
    "own duration": _column(lambda log, r: r.lognormal(3 - 1.5 * _commonest(log), 0.6).round()),
    "count that includes its row": _column(
        lambda log, _: _commonest(log).groupby(log["student"]).cumsum()
    ),
    "course total": Fault(_course_total),
    "double clicks": Fault(_double_clicks),
    "row for each skill": Fault(_row_for_each_skill, {"clock": "none", "features": 4}),
    "sorted by action": Fault(
        lambda log, g, _: (log.sort_values(["student", "action"]), g), {"clock": "none"}
    ),
    "durations for times": Fault(
        lambda log, grades, rng: (log.assign(time=rng.lognormal(3, 1, len(log))), grades),
        {"habit": "markov", "n_actions": 5, "records": False},
    ),
    "copied students": Fault(_copies, {"features": 4}),
    "copied students, no features": Fault(_copies, {"features": 0, "records": False, "steps": 30}),
    "shared id": Fault(_guest),
    "other unit": Fault(_other_unit),
    "other full marks": Fault(_other_marks),
}
