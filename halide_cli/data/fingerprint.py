"""A hash of a data set, the same for every way of saving it."""

import hashlib
import json

import pandas as pd

from halide_cli.data.cells import loose
from halide_cli.data.log import Dataset


def fingerprint(dataset: Dataset) -> str:
    log = dataset.log
    steps = pd.DataFrame({"time": log.times, "action": log.actions, "quality": log.quality})
    if log.propensities is not None:
        steps["propensity"] = log.propensities
    if log.tied is not None:
        steps["tied"] = log.tied
    if log.groups is not None:
        steps["cluster"] = log.groups[log.owners]
    if log.excluded is not None:
        steps["excluded"] = log.excluded
    digest = hashlib.sha256(json.dumps(dataset.semesters).encode())
    if log.mixed:  # unlike declared categories, the same cells may yet be read as numbers
        digest.update(json.dumps(sorted(log.mixed)).encode())
    for frame in (
        log.keys.assign(n=log.lengths),
        steps,
        log.features,
        log.outcomes,
        dataset.grades,
    ):
        digest.update(json.dumps([loose(name) for name in frame]).encode())
        for _, column in frame.items():
            digest.update(pd.util.hash_pandas_object(column, index=False).to_numpy().tobytes())
    return digest.hexdigest()
