"""The Python API: fit or load a policy, then score a log or follow a live student.

Readers are imported where they are used, so that following a student needs none.
"""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from pydantic import NonNegativeInt

from halide_cli.data.log import Finding
from halide_cli.data.quality import QualitySettings
from halide_cli.diagnostics import Diagnostics
from halide_cli.errors import InputError
from halide_cli.methods.base import Device, Method, load_method
from halide_cli.model.fitted import Model, Population, Provenance
from halide_cli.model.live import InputWarning, Student
from halide_cli.model.storage import load_model, save_model
from halide_cli.settings import Settings, build, read_preset

__all__ = ["InputWarning", "Policy", "Student", "fit", "load"]

Table: TypeAlias = pd.DataFrame | Path | str


class Policy:
    """A fitted model. It never changes, so any number of students and threads can share it."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def __repr__(self) -> str:
        return f"<Policy {self.id}: {self.provenance.method}, actions {list(self.actions)}>"

    @property
    def id(self) -> str:
        """A hash of all that decides the predictions."""
        return self._model.id

    @property
    def actions(self) -> tuple[str, ...]:
        return self._model.actions

    @property
    def features(self) -> tuple[str, ...]:
        """The columns that each prediction needs."""
        return (*self._model.encoder.numeric, *self._model.encoder.categorical)

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The columns that are reported with each action."""
        return tuple(self._model.encoder.outcomes)

    @property
    def provenance(self) -> Provenance:
        return self._model.provenance

    @property
    def diagnostics(self) -> Diagnostics:
        return self._model.diagnostics

    def start(self) -> Student:
        """A live student who has made no decision yet."""
        return Student(self._model)

    def resume(self, state: str | bytes) -> Student:
        """The live student whose `to_json()` gave `state`."""
        return Student.from_json(self._model, state)

    def predict(
        self, decisions: Table, *, dataset: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """The table of `halide predict`, sorted by semester, student and time.

        `dataset` overrides how the log is read, such as `{"columns.student": "id"}`.
        """
        from halide_cli.ingest.prediction_input import read_decisions

        log, findings = read_decisions(self._model, decisions, dataset)
        _report(findings)
        return self._model.predict_log(log)

    def explain(
        self,
        decisions: Table,
        output: Path | str,
        *,
        students: Table | None = None,
        show_ids: bool = False,
        dataset: Mapping[str, Any] | None = None,
        overwrite: bool = False,
    ) -> Path:
        """Write the folder of `halide explain`, and return the path of its page."""
        from halide_cli.explain.page import write_explanation
        from halide_cli.ingest.prediction_input import read_decisions, read_students, with_clusters

        log, findings = read_decisions(self._model, decisions, dataset)
        _report(findings)
        log = with_clusters(self._model, log, decisions, students, dataset)
        grades = None
        if students is not None:
            grades = read_students(self._model, students, log, dataset, decisions)
        folder = Path(output).expanduser()
        return write_explanation(
            self._model, log, folder, grades=grades, show_ids=show_ids, replace=overwrite
        )

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        """Write the folder that `load` and `halide predict` take."""
        save_model(self._model, path, replace=overwrite)


def fit(
    decisions: pd.DataFrame,
    students: pd.DataFrame | None = None,
    *,
    method: str | Method = "halide",
    settings: Mapping[str, Any] | None = None,
    data: Population = "e_plus_i",
    dataset: Mapping[str, Any] | None = None,
    quality: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: Device = "auto",
) -> Policy:
    """Train on every semester of the two tables, which are left unchanged.

    `settings`, `dataset` and `quality` hold what the command line puts under `method.`, `dataset.`
    and `quality.`, such as `settings={"Q": 4}` or `dataset={"columns.student": "id"}`.

    >>> log = pd.DataFrame({"student": list("abcdef") * 4, "action": ["try"] * 18 + ["hint"] * 6})
    >>> grades = pd.DataFrame({"student": list("abcdef"), "quality": [55, 60, 70, 75, 80, 95]})
    >>> policy = fit(log, grades, method="majority")
    >>> policy.actions
    ('hint', 'try')
    >>> student = policy.start()
    >>> round(student.predict({})["try"], 2)
    0.73
    >>> student.observe("hint")
    >>> policy.resume(student.to_json()).steps
    1
    """
    from halide_cli.ingest.sources import dataset_from_frames
    from halide_cli.seeds import named_seed
    from halide_cli.training import ALL_SEMESTERS, fit_model

    for name, table in (("decisions", decisions), ("students", students)):
        if not isinstance(table, pd.DataFrame) and (table is not None or name == "decisions"):
            raise InputError(f"{name} is a {type(table).__name__}. Give a pandas DataFrame.")
    if isinstance(method, str):
        method = load_method(method, settings)
    elif settings:
        raise InputError("`settings` goes with a method's name. A Method already has its own.")
    options = build(_Options, {"data": data, "seed": seed, "device": device}, "")
    ranking = build(QualitySettings, read_preset("quality", "default", quality), "quality")
    config = read_preset("dataset", "table", dataset)
    training = dataset_from_frames(decisions, students, config)
    _report(training.findings)
    model = fit_model(
        training,
        method,
        data=options.data,
        quality=ranking,
        dataset_config=config,
        seed=named_seed(options.seed, ALL_SEMESTERS),
        device=options.device,
    )
    return Policy(model)


def load(path: Path | str) -> Policy:
    """Read a saved model. This runs no code from it, and does not import torch.

    >>> from tempfile import TemporaryDirectory
    >>> log = pd.DataFrame({"student": list("abcdef") * 2, "action": ["try"] * 9 + ["hint"] * 3})
    >>> grades = pd.DataFrame({"student": list("abcdef"), "quality": [55, 60, 70, 75, 80, 95]})
    >>> with TemporaryDirectory() as folder:
    ...     fit(log, grades, method="majority").save(f"{folder}/model")
    ...     load(f"{folder}/model").predict(log).filter(like="p_").round(2).iloc[0].to_dict()
    {'p_hint': 0.29, 'p_try': 0.71}
    """
    return Policy(load_model(path))


@dataclass(frozen=True)
class _Options(Settings):
    data: Population
    seed: NonNegativeInt
    device: Device


def _report(findings: Iterable[Finding]) -> None:
    for finding in findings:
        if finding.level != "note" or finding.rows_left_out:
            warnings.warn(finding.message, InputWarning, stacklevel=3)
