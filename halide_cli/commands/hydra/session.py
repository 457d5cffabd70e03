"""Hydra itself: its flags, its search path, its help and its errors.

Hydra composes the presets and launches remote jobs. It does not get to make output folders, as
under `hydra.main`, since it would write into them before anything has been checked.
"""

import argparse
import copy
import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, cast

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.errors import HydraException, MissingConfigException
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict, read_write
from omegaconf.errors import OmegaConfBaseException

from halide_cli.commands.hydra.composition import Plan, Presets, plan_jobs
from halide_cli.commands.hydra.dataset_file import is_dataset_file, read_arguments
from halide_cli.commands.hydra.mappings import NAMED_MAPPINGS, literal
from halide_cli.commands.hydra.overrides import Axis, read_argument
from halide_cli.errors import InputError
from halide_cli.settings import CONF_DIR, preset_names

# Hydra settings that halide cannot honour: the values that are allowed, and why.
FIXED_HYDRA_SETTINGS: dict[str, tuple[list[Any], str]] = {
    "hydra.sweep.subdir": (["."], "a job's folder is named after its content, so sweeps resume"),
    "hydra.output_subdir": ([None], "every run gets its .hydra folder"),
    "hydra.job.chdir": ([None, False], "paths are relative to where the command is typed"),
    "hydra.runtime.choices.hydra/sweeper": (["basic"], "sweeps are grids"),
    "hydra.callbacks": ([{}], "jobs share one pool of workers, which calls no callbacks"),
}
_INFO = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")


@dataclass(frozen=True)
class App:
    master: DictConfig  # the `hydra` node, beside the first job's settings
    plan: Plan


class _OwnPresets(SearchPathPlugin):
    """Adds the folder of --config-dir. Hydra makes the instance, so the class holds the folder."""

    folder: ClassVar[Path | None] = None

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if self.folder:
            search_path.append("command-line", f"file://{self.folder}")


@contextmanager
def open_app(arguments: Sequence[str]) -> Iterator[App | None]:
    """The composed jobs, or None where a flag such as --help has been answered instead."""
    parser = _parser()
    flags = parser.parse_intermixed_args(arguments)
    with ExitStack() as running:
        with _as_input_errors():
            OmegaConf.register_new_resolver(
                "unique", lambda: secrets.token_hex(3), use_cache=True, replace=True
            )
            _OwnPresets.folder = flags.config_dir and _checked_config_dir(flags.config_dir)
            Plugins.instance().register(_OwnPresets)
            running.enter_context(initialize_config_dir(str(CONF_DIR), "halide", "1.3"))
            app = _compose_or_answer(parser, flags)
        yield app


def output_folder(*, sweep: bool = False) -> Path:
    folders = HydraConfig.get()
    with _as_input_errors():
        return Path(str(folders.sweep.dir if sweep else folders.run.dir)).expanduser()


def _parser() -> argparse.ArgumentParser:
    usage = "halide COMMAND [key=value ...] [-m] [--cfg job] [--help]"
    parser = argparse.ArgumentParser("halide", usage, add_help=False)
    add = parser.add_argument
    add("overrides", nargs="*", help="any key=value settings")
    add("--help", "-h", action="store_true", help="the presets and the settings")
    add("--hydra-help", action="store_true", help="this help")
    add("--multirun", "-m", action="store_true", help="sweep over values with commas")
    add("--cfg", "-c", choices=("job", "hydra", "all"), help="print settings: job, hydra or all")
    add("--package", "-p", help="with --cfg, print this part alone")
    add("--resolve", action="store_true", help="with --cfg, resolve Hydra's own settings too")
    add("--config-dir", "-cd", type=Path, help="a folder of your own presets")
    add("--config-name", "-cn", default="config", help="a root config in that folder")
    add("--info", "-i", nargs="?", const="all", choices=_INFO, help=", ".join(_INFO))
    add("--shell-completion", "-sc", action="store_true", help="with install=bash: tab completion")
    return parser


def _checked_config_dir(given: Path) -> Path:
    folder = given.expanduser().resolve()
    if not folder.is_dir():
        raise InputError(f"--config-dir {folder}: there is no such folder.")
    for built_in in CONF_DIR.glob("*/**/*.yaml"):
        own = folder / built_in.relative_to(CONF_DIR)
        if own.is_file() and own.read_bytes() != built_in.read_bytes():
            raise InputError(
                f"{own} has the name of a built-in preset, so it would be ignored. Rename it; "
                f"`defaults: [{own.stem}, _self_]` at its top starts it from the built-in one."
            )
    return folder


def _compose_or_answer(parser: argparse.ArgumentParser, flags: argparse.Namespace) -> App | None:
    hydra = cast(Any, GlobalHydra.instance().hydra)
    if flags.shell_completion:
        hydra.shell_completion(flags.config_name, flags.overrides)
        return None
    sweeps = flags.multirun or any(word.startswith("experiment=") for word in flags.overrides)
    typed = flags.overrides
    axes = read_arguments(typed, sweeps=sweeps)
    app = _compose(flags.config_name, axes, multirun=flags.multirun)
    picks = [*app.master.hydra.overrides.hydra, *app.plan.jobs[0].overrides]
    flags.overrides = [line for line in picks if "." not in line.partition("=")[0]]
    if flags.help:
        hydra.app_help(flags.config_name, parser, flags)
    elif flags.hydra_help:
        hydra.hydra_help(flags.config_name, parser, argparse.Namespace(overrides=[]))
    elif flags.info:
        hydra.show_info(flags.info, flags.config_name, flags.overrides)
    elif flags.cfg:
        _print_settings(app, flags)
    else:
        return replace(app, plan=_with_arguments(app.plan, flags, typed))
    return None


def _with_arguments(plan: Plan, flags: argparse.Namespace, typed: Sequence[str]) -> Plan:
    """Each job's overrides, but with a data set's file in place of the settings that it holds."""
    files = list(filter(is_dataset_file, typed))
    implied = {str(axis[0]) for axis in read_arguments(files)}
    first = ["--config-dir", str(flags.config_dir)] * bool(flags.config_dir) + files
    # An experiment or a root config of the user's own may hold settings that no override shows.
    experiments = [word.partition("=")[2] for word in typed if word.startswith("experiment=")]
    hidden = flags.config_name != "config" or not set(experiments) <= {*preset_names("experiment")}
    jobs = []
    for job in plan.jobs:
        words = (*first, *(line for line in job.overrides if line not in implied))
        jobs.append(replace(job, arguments=() if hidden else words))
    return replace(plan, jobs=jobs)


def _print_settings(app: App, flags: argparse.Namespace) -> None:
    if flags.cfg == "job" and not flags.package:
        for job in app.plan.jobs:
            heading = f"--- # {' '.join(job.overrides)}\n" if app.plan.is_sweep else ""
            print(heading + OmegaConf.to_yaml(job.config), end="")
        return
    key = flags.package or ("hydra" if flags.cfg == "hydra" else "")
    part = OmegaConf.select(app.master, key)
    if not OmegaConf.is_config(part):
        raise InputError(f"--package {key}: there is no such group of settings.")
    print(OmegaConf.to_yaml(part, resolve=flags.resolve), end="")


def _compose(config_name: str, axes: list[Axis], *, multirun: bool) -> App:
    for_hydra = [str(axis[0]) for axis in axes if axis[0].for_hydra]

    @cache
    def composed(*picks: str) -> DictConfig:
        config = compose(config_name, [*for_hydra, *picks], return_hydra_config=True)
        _restore_named_mappings(config)
        return config

    @cache
    def plain(*picks: str) -> dict[str, Any]:
        config = composed(*picks)
        own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        return cast(dict[str, Any], OmegaConf.to_container(own))

    groups = GlobalHydra.instance().config_loader().list_groups("")
    presets = Presets(groups, lambda picks: plain(*map(str, picks)))
    typed = [axis for axis in axes if not axis[0].for_hydra]
    for setting in (setting for axis in axes for setting in axis):
        picks = setting.key in groups or setting.key.startswith("hydra/")
        if picks and not isinstance(setting.value, str | list | dict):  # Hydra would crash
            raise InputError(f"{setting}: name a preset, or leave it out. --help lists them.")
    first = composed(*(str(axis[0]) for axis in typed if presets.is_shaped_by(axis[0])))
    _refuse_unsupported(first)
    HydraConfig.instance().set_config(first)  # for settings that refer to ${hydra:...}
    params = (first.hydra.sweeper.params or {}).items()
    named = [read_argument(f"{key}={values}", sweeps=True) for key, values in params]
    multirun = multirun or first.hydra.mode == RunMode.MULTIRUN
    plan = plan_jobs([*named, *axes], presets, multirun=multirun)
    return App(_master(first, plan, typed), plan)


def _master(first: DictConfig, plan: Plan, typed: list[Axis]) -> DictConfig:
    """The plain values go in too, since a folder's name may refer to them."""
    master = copy.deepcopy(first)
    with open_dict(master):
        master.update(literal(plan.jobs[0].config))
    words = [f"{axis[0].key}={','.join(str(each.value) for each in axis)}" for axis in typed]
    with read_write(master.hydra):
        master.hydra.overrides.task = literal(list(plan.jobs[0].overrides))
        master.hydra.job.override_dirname = literal(",".join(sorted(words)))
    HydraConfig.instance().set_config(master)
    return master


def _restore_named_mappings(config: DictConfig) -> None:
    """Hydra merges a preset's mapping into its parent's, which it is meant to replace."""
    chosen = f"dataset/{config.hydra.runtime.choices.get('dataset')}.yaml"
    if _OwnPresets.folder and (_OwnPresets.folder / chosen).is_file():
        own = OmegaConf.create({"dataset": OmegaConf.load(_OwnPresets.folder / chosen)})
        for key in NAMED_MAPPINGS:
            if (mapping := OmegaConf.select(own, key)) is not None:
                OmegaConf.update(config, key, mapping, merge=False)


def _refuse_unsupported(config: DictConfig) -> None:
    for key, (allowed, reason) in FIXED_HYDRA_SETTINGS.items():
        if OmegaConf.select(config, key, throw_on_resolution_failure=False) not in allowed:
            name = key.removeprefix("hydra.runtime.choices.")
            raise InputError(
                f"{name} cannot be changed: {reason}. Leave it out, and end a root config of your "
                f"own with the `hydra:` section of {CONF_DIR / 'config.yaml'}."
            )


@contextmanager
def _as_input_errors() -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        if error.options:
            remedy = f"Choose from {', '.join(cast(list[str], error.options))}."
        else:
            remedy = "Give the folder of your own presets with --config-dir."
        if group == "hydra/launcher":
            remedy += " The extras `joblib` and `slurm` of halide-cli install more."
        raise InputError(f"There is no {group or 'config'} named {name!r}. {remedy}") from None
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        causes = (str(cause).strip() for cause in (error, error.__cause__) if cause)
        message = " ".join(cause.split("\n    reference_type")[0] for cause in causes if cause)
        raise InputError(message.split("\n    object_type")[0]) from None
