"""From command-line settings to the resolved settings of every job."""

import copy
import difflib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from hydra._internal.config_loader_impl import get_overrides_dirname
from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, OverrideType, ValueType
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict, read_write
from omegaconf.errors import ConfigAttributeError, ConfigKeyError

from halide_cli.commands.hydra.mappings import (
    NAMED_MAPPINGS,
    as_typed,
    edited,
    literal,
    mapping_of,
    mapping_value,
    settings_in,
)
from halide_cli.commands.hydra.overrides import normalise
from halide_cli.errors import InputError
from halide_cli.experiment.settings import ExperimentSettings, JobRequest, Row
from halide_cli.settings import CONF_DIR, build

# Hydra settings that halide cannot honour: the values that are allowed, and why.
FIXED_HYDRA_SETTINGS: dict[str, tuple[list[Any], str]] = {
    "hydra.sweep.subdir": (["."], "a job's folder is named after its content, so sweeps resume"),
    "hydra.output_subdir": ([None], "every run gets its .hydra folder"),
    "hydra.job.chdir": ([None, False], "paths are relative to where the command is typed"),
    "hydra.runtime.choices.hydra/sweeper": (["basic"], "sweeps are grids"),
    "hydra.callbacks": ([{}], "jobs share one pool of workers, which calls no callbacks"),
}
SHARED_KEYS = ("experiment", "workers", "cache")  # one value for all jobs


@dataclass(frozen=True)
class Plan:
    master: DictConfig  # the `hydra` node, beside the first value of every setting
    jobs: list[JobRequest]
    is_sweep: bool


class Composer:
    def __init__(self, loader: ConfigLoader, config_name: str) -> None:
        self._loader = loader
        self._config_name = config_name
        self._parser = OverridesParser.create(config_loader=loader)
        self._groups = set(loader.list_groups(""))
        self._composed: dict[tuple[str, ...], DictConfig] = {}

    def plan(self, arguments: Sequence[str], *, multirun: bool) -> Plan:
        given = list(map(self._parse, arguments))
        for override in given:
            if override.is_sweep_override() and _is_shared(override):
                raise InputError(f"{override.input_line}: this setting takes a single value.")
        for_hydra = [_line(override) for override in given if override.is_hydra_override()]
        axes = {_key(o): self._values(o) for o in given if not o.is_hydra_override()}
        first = self._compose(
            [*for_hydra, *(_line(axis[0]) for axis in axes.values() if self._shapes(axis[0]))]
        )
        _refuse_unsupported(first)
        HydraConfig.instance().set_config(first)  # for settings that refer to ${hydra:...}
        named = [f"{key}={value}" for key, value in (first.hydra.sweeper.params or {}).items()]
        axes = {_key(o): self._values(o) for o in self._parser.parse_overrides(named)} | axes
        rows = _experiment_rows(first, axes)
        is_sweep = multirun or bool(rows) or first.hydra.mode == RunMode.MULTIRUN
        grid = {key: [o.value() for o in axis] for key, axis in axes.items() if len(axis) > 1}
        if grid and not is_sweep:
            key = next(iter(grid))
            raise InputError(
                f"{key} has several values. Add -m to sweep over them, or write {key}=[a,b] for a "
                "list."
            )
        each_row: Sequence[Row | None] = rows if rows else (None,)
        jobs = [
            self._job(for_hydra, row, chosen, grid)
            for row in each_row
            for chosen in itertools.product(*axes.values())
        ]
        _refuse_unknown_keys(axes, jobs)
        return Plan(self._master(first, axes, given), jobs, is_sweep)

    def _parse(self, line: str) -> Override:
        if not mapping_of(line):
            return self._parser.parse_overrides([line])[0]
        key, value = line.partition("=")[0], literal(mapping_value(line))
        return Override(OverrideType.CHANGE, key, ValueType.ELEMENT, value, input_line=line)

    def _master(
        self, first: DictConfig, axes: Mapping[str, list[Override]], given: list[Override]
    ) -> DictConfig:
        """The plain values go in too, since a folder's name may refer to them."""
        master = copy.deepcopy(first)
        for axis in axes.values():
            if not self._shapes(axis[0]):
                _set(master, axis[0])
        own = [override for override in given if not override.is_hydra_override()]
        with read_write(master.hydra):
            master.hydra.overrides.task = literal(list(map(_line, own)))
            master.hydra.job.override_dirname = get_overrides_dirname(
                [o for o in own if not mapping_of(_key(o))],
                **master.hydra.job.config.override_dirname,
            )
        return master

    def _values(self, override: Override) -> list[Override]:
        if not override.is_sweep_override():
            return [override]
        values = list(override.sweep_string_iterator()) if override.is_discrete_sweep() else []
        if not values:
            raise InputError(f"{override.input_line} gives no values to try. List them: a,b,c.")
        key = override.get_key_element()
        return self._parser.parse_overrides([f"{key}={value}" for value in dict.fromkeys(values)])

    def _shapes(self, override: Override) -> bool:
        """Whether an override picks a preset or adds or removes a key, rather than setting one."""
        picks = override.key_or_group in self._groups and not isinstance(override.value(), dict)
        return picks or override.type != OverrideType.CHANGE

    def _compose(self, overrides: Sequence[str]) -> DictConfig:
        """Composing is slow, so jobs that differ in plain values alone share one composition."""
        key = tuple(sorted(overrides))
        if key not in self._composed:
            config = self._loader.load_configuration(self._config_name, [*overrides], RunMode.RUN)
            # Hydra merges a preset's mapping into its parent's, which it is meant to replace.
            chosen = f"dataset/{config.hydra.runtime.choices.get('dataset')}"
            if own := cast(Any, self._loader).repository.load_config(chosen):
                for name in NAMED_MAPPINGS:
                    if (mapping := own.config.get(name.removeprefix("dataset."))) is not None:
                        OmegaConf.update(config, name, mapping, merge=False)
            self._composed[key] = config
        return self._composed[key]

    def _job(
        self,
        for_hydra: list[str],
        row: Row | None,
        chosen: Sequence[Override],
        grid: dict[str, list[Any]],
    ) -> JobRequest:
        of_row = [f"method={row.method}", f"data={row.data}"] if row else []
        own = [self._parse(line) for line in _row_lines(row)] if row else []
        chosen = [*(o for o in chosen if _key(o) not in map(_key, own)), *own]
        applied = [override for override in chosen if self._shapes(override)]
        composed = self._compose([*for_hydra, *of_row, *map(_line, applied)])
        config = copy.deepcopy(OmegaConf.masked_copy(composed, _job_keys(composed)))
        OmegaConf.set_struct(config, True)
        applied += [o for o in chosen if not self._shapes(o) and _set(config, o)]
        with open_dict(config):
            config.setdefault("experiment", None)
        request = JobRequest(
            config=cast(dict[str, Any], OmegaConf.to_container(config, resolve=True)),
            overrides=(*of_row, *map(_line, applied)),
            swept={_key(o): o.value() for o in applied if _key(o) in grid and o not in own},
            grid=grid,
            row=row,
        )
        if row:
            _refuse_unknown_keys({_key(o): [o] for o in own}, [request], f"The row {row.label}: ")
        return request


def _key(override: Override) -> str:
    return f"~{override.key_or_group}" if override.is_delete() else override.key_or_group


def _line(override: Override) -> str:
    return str(override.input_line)


def _is_shared(override: Override) -> bool:
    return override.is_hydra_override() or _key(override) in SHARED_KEYS


def _job_keys(config: DictConfig) -> list[str]:
    return [str(key) for key in config if key != "hydra"]


def _set(config: DictConfig, override: Override) -> bool:
    """Set a plain value, if this job has that key."""
    key, value = _key(override), override.value()
    if mapping := mapping_of(key):
        now = OmegaConf.select(config, mapping)
        now = OmegaConf.to_container(now) if OmegaConf.is_config(now) else now
        key, value = mapping, edited(now, key, value)
    if not OmegaConf.is_config(OmegaConf.select(config, key.rpartition(".")[0])):
        return False
    try:
        OmegaConf.update(config, key, value, merge=not mapping)
    except (ConfigAttributeError, ConfigKeyError):
        return False
    return True


def _experiment_rows(config: DictConfig, axes: Mapping[str, Any]) -> list[Row]:
    if config.get("experiment") is None:
        return []
    values = cast(dict[str, Any], OmegaConf.to_container(config.experiment, resolve=True))
    experiment = build(ExperimentSettings, values, "experiment")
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


def _row_lines(row: Row) -> list[str]:
    for key in row.settings:
        if key in ("method", "data") or key.partition(".")[0] in ("hydra", *SHARED_KEYS):
            raise InputError(f"The row {row.label}: {key} has no place among its `settings:`.")
    lines = (f"{key}={as_typed(value)}" for key, value in row.settings.items())
    return normalise(lines, multirun=False)


def _refuse_unsupported(config: DictConfig) -> None:
    for key, (allowed, reason) in FIXED_HYDRA_SETTINGS.items():
        if OmegaConf.select(config, key, throw_on_resolution_failure=False) not in allowed:
            name = key.removeprefix("hydra.runtime.choices.")
            raise InputError(
                f"{name} cannot be changed: {reason}. Leave it out, and end a root config of your "
                f"own with the `hydra:` section of {CONF_DIR / 'config.yaml'}."
            )


def _refuse_unknown_keys(
    axes: Mapping[str, list[Override]], jobs: Sequence[JobRequest], place: str = ""
) -> None:
    """A key may belong to only some of a sweep's jobs, but not to none."""
    used = {line for job in jobs for line in job.overrides}
    known = {key.lower(): key for job in jobs for key in _dotted_keys(job.config)}
    problems = []
    for key, axis in axes.items():
        if used.isdisjoint(map(_line, axis)):
            group = key.partition(".")[0]
            nodes = [job.config.get(group) for job in jobs]
            names = dict.fromkeys(
                str(n["name"]) for n in nodes if isinstance(n, dict) and "name" in n
            )
            owner = f" for {group}={','.join(names)}" if names else ""
            same_end = [k for k in known if k.endswith(f".{key.rpartition('.')[2].lower()}")]
            close = same_end or difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.9)
            hint = f"Did you mean {known[close[0]]}?" if close else "--cfg job lists the settings."
            problems.append(f"{place}{_line(axis[0])}: there is no such setting{owner}. {hint}")
    if problems:
        raise InputError("\n".join(problems))


def _dotted_keys(node: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in node.items():
        yield f"{prefix}{key}"
        if isinstance(value, Mapping):
            yield from _dotted_keys(value, f"{prefix}{key}.")
