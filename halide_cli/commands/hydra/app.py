"""The settings of a command that runs one job at most.

Starting Hydra takes longer than reading a course's log. So a command that only reads does without
it, where its words name built-in presets and plain values. A test holds the two ways equal.
"""

import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from halide_cli.commands.hydra.composition import Presets, plan_jobs
from halide_cli.commands.hydra.dataset_file import read_arguments
from halide_cli.commands.hydra.overrides import Setting
from halide_cli.errors import InputError
from halide_cli.settings import CONF_DIR, preset_names, read_preset, read_yaml

# One thread per fit: results then do not depend on the machine, and parallel fits do not compete.
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_GROUPS = ("method", "data", "dataset", "quality")


def use_one_thread() -> None:
    """Takes effect only before the numerical libraries load."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))


def run_hydra(
    task: Callable[[dict[str, Any]], None],
    *,
    writes_output: bool,
    words: Sequence[str] | None = None,
) -> None:
    """Call `task` with the resolved settings of a command that takes no sweep.

    With `writes_output` the task finds its folder, not yet made, in `session.output_folder()`.
    """
    _with_settings(sys.argv[1:] if words is None else words, task, writes_output=writes_output)


def dataset_node(
    words: Sequence[str], default: str = "table", config_dir: Path | None = None
) -> dict[str, Any]:
    """The resolved node of `dataset=NAME`, `dataset=FILE.yaml` and `dataset.KEY=VALUE`.

    >>> dataset_node(["dataset=oulad", "dataset.module=BBB"])["name"]
    'oulad-BBB'
    """
    for word in words:
        if not re.match(r"[+~]*dataset[.=]", word):
            raise InputError(
                f"Unexpected argument {word!r}. Settings here start with `dataset.`, as in "
                "dataset.name=maths, or name a file: dataset=course.yaml. Quote a path that has "
                "spaces."
            )
    chosen = [] if any(word.startswith("dataset=") for word in words) else [f"dataset={default}"]
    flags = [f"--config-dir={config_dir}"] if config_dir else []
    configs: list[dict[str, Any]] = []
    _with_settings([*flags, "method=majority", *chosen, *words], configs.append)
    return dict(configs[0]["dataset"])


def _with_settings(
    words: Sequence[str], task: Callable[[dict[str, Any]], None], *, writes_output: bool = False
) -> None:
    use_one_thread()
    if not writes_output and (config := without_hydra(words)):
        task(config)
        return
    from halide_cli.commands.hydra.session import open_app

    with open_app(words) as app:
        if app is None:
            return
        datasets = {repr(job.config["dataset"]) for job in app.plan.jobs}
        # A command that only reads may be given the very arguments of a sweep over one data set.
        if app.plan.is_sweep and (writes_output or len(datasets) > 1):
            raise InputError(
                "This command takes one value for each setting. Sweeps and experiments belong to "
                "`halide run`."
            )
        task(app.plan.jobs[0].config)


def without_hydra(words: Sequence[str]) -> dict[str, Any] | None:
    """The resolved settings, or None where the words ask for more than `read_preset` can do."""
    if any(word.startswith(("-", "+", "~", "hydra", "experiment")) for word in words):
        return None
    axes, presets = read_arguments(words), Presets(_GROUPS, _built_in)
    for setting in (setting for axis in axes for setting in axis):
        unknown = presets.is_shaped_by(setting) and setting.value not in preset_names(setting.key)
        if unknown or "${" in str(setting) or "@" in setting.key:
            return None
    return plan_jobs(axes, presets).jobs[0].config


def _built_in(picks: Sequence[Setting]) -> dict[str, Any]:
    root = read_yaml(CONF_DIR / "config.yaml")
    defaults = [entry for entry in root.pop("defaults") if isinstance(entry, dict)]
    names = {group: name for entry in defaults for group, name in entry.items()}
    names |= {setting.key: setting.value for setting in picks}
    del root["hydra"]
    nodes = {group: read_preset(group, names[group]) for group in _GROUPS}
    return root | nodes | nodes["data"]  # a preset of `data` sets the root key of that name
