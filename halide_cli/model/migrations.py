"""Models of earlier formats, brought to the current one by a list of small steps.

A step edits the stored tree (see schema.yaml), and may add arrays. It keeps the model's answers and
its `id`, which live students' saved states refer to. A key of their memory that changes goes into
`migrate_memory`.
"""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

import numpy as np

from halide_cli.codec import flatten
from halide_cli.data.cells import CellRules
from halide_cli.trajectories import Array, Memory

Tree = dict[str, Any]
Arrays = dict[str, Array]  # by the name in a reference, {"$array": name}
Step = Callable[[Tree, Arrays], None]


def predictors(tree: Any, *kinds: str) -> Iterator[Tree]:
    """Each stored predictor of these kinds, also inside another one, such as a user's own.

    >>> list(predictors({"$kind": "gain", "imitator": {"$kind": "flat"}}, "flat"))
    [{'$kind': 'flat'}]
    """
    if isinstance(tree, dict):
        if tree.get("$kind") in kinds:
            yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for item in tree:
            yield from predictors(item, *kinds)


def _add_cell_rules(model: Tree, arrays: Arrays) -> None:
    settings = (model["reading"][key] for key in ("missing", "decimal", "date_order"))
    model["cells"] = flatten(CellRules().under(*settings), arrays)


def _add_unrecorded_facts(model: Tree, arrays: Arrays) -> None:
    model["typical_gap"] = None
    model["encoder"] |= {"outcome_categories": {}, "bounds": None}
    model["provenance"]["sketch"] = []


def _add_absent_members(model: Tree, arrays: Arrays) -> None:
    for plus in predictors(model, "plus"):
        plus["inputs"]["traces"] = None
        plus["committee"] |= {"recurrent": None, "quantiles": None, "pooling": "probabilities"}


def _name_intercepts(model: Tree, arrays: Arrays) -> None:
    for plus in predictors(model, "plus"):
        plus["switching"]["intercepts"] = plus["switching"].pop("leanings")


def _keep_reading_of_time(model: Tree, arrays: Arrays) -> None:
    """These models learned from each row's own gap, and from ties and repeats as they stood."""
    model["encoder"]["time_of"] = "offer"
    answers = dict.fromkeys(["repeats", "times", "marks"], "keep")
    model["reading"] |= {"time_of": "offer", "checks": answers}
    if model["reading"].get("ties") == "auto":
        model["reading"]["ties"] = "file_order"


def _keep_reading_of_ids(model: Tree, arrays: Arrays) -> None:
    """These models took each id as it was spelled, and a spreadsheet's error for a category."""
    model["reading"]["checks"] |= {"case": "keep", "partial_ids": "keep"}
    model["cells"]["errors_empty"] = False


def _widen_trackers(model: Tree, arrays: Arrays) -> None:
    owners = [model["encoder"], *predictors(model, "logistic", "boosting")]
    for owner in owners + [each["inputs"] for each in predictors(model, "lightgbm", "plus")]:
        if owner["tracker"]:
            owner["tracker"] |= {"first_lag": 1, "n_features": 0}


def _merge_traces_into_trackers(model: Tree, arrays: Arrays) -> None:
    for predictor in predictors(model, "lightgbm", "plus"):
        inputs = predictor["inputs"]
        if traces := inputs.pop("traces"):
            kinds = [kind.replace("changes", "changes_after_known") for kind in traces["kinds"]]
            inputs["tracker"]["signals"] += kinds
            inputs["tracker"]["n_features"] = traces["n_features"]
        ends = [arrays[inputs.pop(end)["$array"]] for end in ("low", "high")]
        inputs["bounds"] = flatten(np.array(ends), arrays)


def _give_classifiers_inputs(model: Tree, arrays: Arrays) -> None:
    for predictor in predictors(model, "logistic", "boosting"):
        unscaled = flatten({"mean": np.zeros(1), "scale": np.ones(1), "bounds": None}, arrays)
        predictor["inputs"] = {"tracker": predictor.pop("tracker"), **unscaled}
        if predictor["$kind"] == "boosting":
            predictor |= {"$kind": "lightgbm", "trees": [predictor["trees"]]}


def _rename_parts_of_plus(model: Tree, arrays: Arrays) -> None:
    for plus in predictors(model, "plus"):
        plus["ensemble"], plus["contamination"] = plus.pop("committee"), plus.pop("doubt")


def _give_ensembles_quantiles(model: Tree, arrays: Arrays) -> None:
    """Where there were none, a map that leaves every input within its bounds as it is."""
    for plus in predictors(model, "plus"):
        if (ensemble := plus["ensemble"])["quantiles"] is None:
            width = arrays[ensemble["networks"]["weights"][0]["$array"]].shape[1]
            ends = arrays[plus["inputs"]["bounds"]["$array"]][:, :width].astype(float)
            ensemble["quantiles"] = flatten({"knots": ends, "scores": ends}, arrays)


def _give_grus_trackers(model: Tree, arrays: Arrays) -> None:
    owners = [*predictors(model, "gru"), *(plus["ensemble"] for plus in predictors(model, "plus"))]
    for recurrent in filter(None, (owner["recurrent"] for owner in owners)):
        recurrent["tracker"] = {
            "n_actions": arrays[recurrent["grus"]["output"]["$array"]].shape[2],
            "n_outcomes": 0,
            "signals": ["earlier", "gap", "changes"],
            "lags": 1,
            "decay": 1.0,
            "typical_gap": recurrent.pop("typical_gap"),
            "first_lag": 1,
            "n_features": recurrent.pop("n_changes"),
        }


def _give_hierarchies_their_own_kinds(model: Tree, arrays: Arrays) -> None:
    for hierarchy in predictors(model, "hierarchy", "hierarchy_every_state"):
        if hierarchy.pop("per_state"):
            hierarchy["$kind"] = "per_state"
        elif hierarchy["$kind"] == "hierarchy" and hierarchy["regulator"]:
            hierarchy["$kind"] = "hierarchy_assigned_state"
        else:
            hierarchy["$kind"] = "hierarchy"


def _name_subtasks_gaussians(model: Tree, arrays: Arrays) -> None:
    for ahirl in predictors(model, "ahirl"):
        ahirl["subtasks"]["gaussians"] = ahirl["subtasks"].pop("clusters")


def _share_splines(model: Tree, arrays: Arrays) -> None:
    for gain in predictors(model, "gain"):
        advantage, basis = gain["advantage"], gain["advantage"]["basis"]
        advantage["logged_share"] = advantage.pop("chances_logged")
        basis["spline"] = {"columns": basis.pop("bent"), "knots": basis.pop("knots")}
    for plus in predictors(model, "plus"):
        additive = plus["ensemble"]["additive"]
        additive["spline"] = additive.pop("bends")


def _state_whole_departures(model: Tree, arrays: Arrays) -> None:
    """These models kept 2% of the imitator, whatever their departure."""
    for gain in predictors(model, "gain"):
        gain["departure"] *= 0.98


def _keep_gains_unsmoothed(model: Tree, arrays: Arrays) -> None:
    for gain in predictors(model, "gain"):
        gain["smoother"] = flatten({"columns": np.empty(0, int), "rates": np.empty(0)}, arrays)
        gain["advantage"]["basis"]["radial"] = False


# For each format, the steps that lead to it from the one before, in order.
STEPS: dict[int, list[Step]] = {
    2: [_add_cell_rules, _add_unrecorded_facts, _add_absent_members],
    3: [
        _name_intercepts,
        _keep_reading_of_time,
        _keep_reading_of_ids,
        _widen_trackers,
        _merge_traces_into_trackers,
        _give_classifiers_inputs,
        _rename_parts_of_plus,
        _give_ensembles_quantiles,
        _give_grus_trackers,
        _give_hierarchies_their_own_kinds,
        _name_subtasks_gaussians,
        _share_splines,
        _state_whole_departures,
        _keep_gains_unsmoothed,
    ],
}
FORMAT_VERSION = max(STEPS)


def migrated(document: Tree, arrays: Arrays) -> tuple[Tree, Arrays]:
    """A model's document and arrays in the current format. The arguments are left as they are."""
    if document["format_version"] == FORMAT_VERSION:
        return document, arrays
    model, arrays = deepcopy(document["model"]), dict(arrays)
    for version in range(document["format_version"] + 1, FORMAT_VERSION + 1):
        for step in STEPS[version]:
            step(model, arrays)
    return document | {"format_version": FORMAT_VERSION, "model": model}, arrays


def migrate_memory(memory: Memory) -> None:
    """Bring what a predictor remembered of a live student to today's keys, in place.

    >>> memory = {"gru_last": np.array([2]), "gru_begun": np.ones((1, 1)), "gru_state": np.ones(1)}
    >>> migrate_memory(memory)
    >>> memory["gru_past_actions"]
    array([[2]])
    """
    if {"gru_last", "gru_begun", "gru_state"} <= memory.keys():
        memory["gru_past_actions"] = memory.pop("gru_last")[:, None]
        memory["gru_past_steps"] = memory.pop("gru_begun").astype(float)  # read only as 0 or more
        memory["gru_trace_changes"] = memory.pop("gru_state")
