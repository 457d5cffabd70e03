"""From command-line settings to the resolved settings of every job.

Hydra composes each choice of presets once. A job then sets its plain values in a copy, which is
far quicker than composing again, and lets a key belong to only some jobs of a sweep.
"""

import copy
import difflib
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from halide_cli.commands.hydra.mappings import edited, literal, mapping_of, settings_in
from halide_cli.commands.hydra.overrides import Axis, Setting, in_latin
from halide_cli.dotted import assign
from halide_cli.errors import InputError
from halide_cli.experiment.settings import ExperimentSettings, JobRequest, Row
from halide_cli.settings import build

SHARED_KEYS = ("experiment", "workers", "cache")  # one value for all jobs
REPLACED_MAPPINGS = ("dataset.sizes",)  # a merge would keep the default's entries


@dataclass(frozen=True)
class Plan:
    jobs: list[JobRequest]
    is_sweep: bool


@dataclass(frozen=True)
class Presets:
    groups: Collection[str]
    compose: Callable[[Sequence[Setting]], dict[str, Any]]  # unresolved, and without `hydra`

    def is_shaped_by(self, setting: Setting) -> bool:
        """Whether it picks a preset or adds or removes a key, rather than setting a value."""
        picks = setting.key in self.groups and not isinstance(setting.value, dict)
        return picks or setting.key != setting.name


def plan_jobs(given: Sequence[Axis], presets: Presets, *, multirun: bool = False) -> Plan:
    """A job for each row of the experiment, if any, and each combination of the swept values."""
    for first, *others in given:
        if others and (first.for_hydra or first.name in SHARED_KEYS):
            raise InputError(f"{first.key} takes a single value.")
    axes = {axis[0].key: axis for axis in given if not axis[0].for_hydra}
    rows = _experiment_rows(axes, presets)
    is_sweep = multirun or bool(rows)
    grid = {axis[0].name: [s.value for s in axis] for axis in axes.values() if len(axis) > 1}
    if grid and not is_sweep:
        key = next(iter(grid))
        raise InputError(
            f"{key} has several values. Add -m to sweep over them, or write {key}=[a,b] for a list."
        )
    each_row: Sequence[Row | None] = rows if rows else (None,)
    jobs = [
        _job(presets, row, chosen, grid)
        for row in each_row
        for chosen in itertools.product(*axes.values())
    ]
    _refuse_unknown_keys(list(axes.values()), jobs)
    return Plan(jobs, is_sweep)


def _job(
    presets: Presets, row: Row | None, chosen: Sequence[Setting], grid: dict[str, list[Any]]
) -> JobRequest:
    own = _settings_of(row) if row else []
    chosen = [setting for setting in chosen if setting.name not in {each.name for each in own}]
    of_row = [Setting("method", row.method), Setting("data", row.data)] if row else []
    settings = [*of_row, *chosen, *own]
    applied = list(filter(presets.is_shaped_by, settings))
    config = copy.deepcopy(presets.compose(applied))
    applied += [each for each in settings if not presets.is_shaped_by(each) and _set(config, each)]
    config.setdefault("experiment", None)
    request = JobRequest(
        config=_resolved(config),
        overrides=tuple(map(str, applied)),
        swept={each.name: each.value for each in applied if each.name in grid and each in chosen},
        grid=grid,
        row=row,
    )
    if row:
        _refuse_unknown_keys([[each] for each in own], [request], f"The row {row.label}: ")
    return request


def _set(config: dict[str, Any], setting: Setting) -> bool:
    """Set a plain value, if this job has that key."""
    key, value = setting.key, setting.value
    if mapping := mapping_of(key):
        now = dict(settings_in(config)).get(mapping)
        key, value = mapping, edited(now, key, literal(value))
    try:
        assign(config, key, value, merge=not mapping and key not in REPLACED_MAPPINGS)
    except KeyError:
        return False
    return True


def _resolved(config: dict[str, Any]) -> dict[str, Any]:
    if "${" not in repr(config):
        return config
    from omegaconf import OmegaConf

    return cast(dict[str, Any], OmegaConf.to_container(OmegaConf.create(config), resolve=True))


def _experiment_rows(axes: Mapping[str, Axis], presets: Presets) -> list[Row]:
    config = presets.compose([axis[0] for axis in axes.values() if presets.is_shaped_by(axis[0])])
    if config.get("experiment") is None:
        return []
    experiment = build(ExperimentSettings, _resolved(config)["experiment"], "experiment")
    for key in ("method", "data", "experiment.rows"):
        if key in axes:
            raise InputError(
                f"The experiment {experiment.name} sets the method and the data of each row. Leave "
                f"{key}= out, or sweep with -m in place of experiment=."
            )
    rows = [replace(row, settings=dict(settings_in(row.settings))) for row in experiment.rows]
    for key in axes:
        if all(key in row.settings for row in rows):
            raise InputError(f"Every row of {experiment.name} sets {key} itself. Leave {key}= out.")
    return rows


def _settings_of(row: Row) -> list[Setting]:
    for key in row.settings:
        if key in ("method", "data") or key.partition(".")[0] in ("hydra", *SHARED_KEYS):
            raise InputError(f"The row {row.label}: {key} has no place among its `settings:`.")
    return [Setting(in_latin(key), value) for key, value in row.settings.items()]


def _refuse_unknown_keys(axes: Sequence[Axis], jobs: Sequence[JobRequest], place: str = "") -> None:
    """A key may belong to only some of a sweep's jobs, but not to none."""
    used = {line for job in jobs for line in job.overrides}
    known = {key.lower(): key for job in jobs for key in _dotted_keys(job.config)}
    problems = []
    for axis in axes:
        if used.isdisjoint(map(str, axis)):
            key = axis[0].name
            group = key.partition(".")[0]
            nodes = [job.config.get(group) for job in jobs]
            names = dict.fromkeys(
                str(n["name"]) for n in nodes if isinstance(n, dict) and n.get("name")
            )
            owner = f" for {group}={','.join(names)}" if names else ""
            same_end = [k for k in known if k.endswith(f".{key.rpartition('.')[2].lower()}")]
            close = same_end or difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.9)
            hint = f"Did you mean {known[close[0]]}?" if close else "--cfg job lists the settings."
            problems.append(f"{place}{axis[0]}: there is no such setting{owner}. {hint}")
    if problems:
        raise InputError("\n".join(problems))


def _dotted_keys(node: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in node.items():
        yield f"{prefix}{key}"
        if isinstance(value, Mapping):
            yield from _dotted_keys(value, f"{prefix}{key}.")
