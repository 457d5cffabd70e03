"""Models of earlier formats, brought to the current one by a list of small steps.

A step edits the stored tree (see schema.yaml), and may add arrays. It keeps the model's answers,
its `id` and the keys of its memory, since live students' saved states refer to the last two.
"""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

from halide_cli.codec import flatten
from halide_cli.data.cells import CellRules
from halide_cli.trajectories import Array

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
    model["reading"] |= {"time_of": "offer", "checks": {"repeats": "keep"}}
    if model["reading"].get("ties") == "auto":
        model["reading"]["ties"] = "file_order"


# For each format, the steps that lead to it from the one before, in order.
STEPS: dict[int, list[Step]] = {
    2: [_add_cell_rules, _add_unrecorded_facts, _add_absent_members],
    3: [
        _name_intercepts,
        _keep_reading_of_time,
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
