"""The `halide fit` command that trains a run's settings on all the data."""

import re
import shlex
from pathlib import Path

import yaml

from halide_cli.report.runs import Run
from halide_cli.settings import preset_names

# These describe the folds of `halide run`, or how it works.
_ONLY_OF_RUNS = {"experiment", "test_semesters", "train_on", "n_folds", "validation", "value"}
_ONLY_OF_RUNS |= {"groups", "workers", "cache"}
_PRESETS = ("method", "dataset", "quality", "experiment")
# It is read as typed, and a shell would need quotes around Hydra's own.
_PLAIN_PATH = re.compile(r"^(dataset\.(?:decisions|students|path))='([\w -]*[./][\w./ -]*)'$")
# Other settings of a data set can quote its cells, as `keep` does to leave out a student.
_NAMES_NOBODY = re.compile(
    r"dataset\.(decisions|students|path|name|module|semesters|features|exclude|categorical"
    r"|(columns|history|checks|format)\.[\w.]+)=.*"
    r"|dataset\.\w+=(true|false|null|[\d.]+)"
)


def fit_words(run: Run) -> list[str]:
    """The command's words. Empty where the run does not tell them."""
    words = _from_overrides(run) if run.record.arguments is None else run.record.arguments
    kept = [word for word in words if word.partition("=")[0] not in _ONLY_OF_RUNS]
    return ["halide", "fit", *(_PLAIN_PATH.sub(r"\1=\2", word) for word in kept)] if words else []


def fit_line(run: Run) -> str:
    """For the terminal, to be pasted where the user now stands."""
    line, place = shlex.join(fit_words(run)), run.record.working_directory
    elsewhere = line and Path(place).is_dir() and not Path(place).samefile(".")
    return f"cd {shlex.quote(place)} && {line}" if elsewhere else line


def may_quote_cells(word: str) -> bool:
    """Whether a page that is shared has to do without it.

    >>> may_quote_cells("dataset.scale=0.3"), may_quote_cells('dataset.keep={"student": "ann"}')
    (False, True)
    """
    return word.lstrip("+").startswith("dataset.") and not _NAMES_NOBODY.fullmatch(word)


def _from_overrides(run: Run) -> list[str]:
    """Earlier releases did not record --config-dir, so only built-in presets will do."""
    assert run.folder is not None
    try:
        words = yaml.safe_load((run.folder / ".hydra" / "overrides.yaml").read_bytes())
        picks = dict(word.split("=", 1) for word in words)
    except (OSError, yaml.YAMLError, TypeError, AttributeError, ValueError):
        return []
    built_in = all(picks[key] in preset_names(key) for key in _PRESETS if key in picks)
    return list(words) if built_in else []
