"""Boosted trees as plain arrays, so that prediction needs NumPy alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from halide_cli.trajectories import Array

_CHUNK = 1 << 15  # (row, tree) pairs walked at a time, which keeps the work in the cache


@dataclass(frozen=True, eq=False)
class Trees:
    """All trees' nodes in one table. A right child follows its left one; a leaf is its own.

    >>> stump = {"split_feature": 0, "threshold": 0.5}
    >>> stump |= {"left_child": {"leaf_value": -1}, "right_child": {"leaf_value": 2}}
    >>> Trees.from_dump([{"tree_structure": stump}], np.zeros(1)).raw_scores(np.array([[0], [1]]))
    array([[-1.],
           [ 2.]])
    """

    baseline: Array  # [action]
    scored: Array  # [tree of a round] the action whose score it adds to
    roots: Array  # [round, tree of a round]
    features: Array  # [node]
    thresholds: Array  # [node] larger values go right; infinite in a leaf
    left: Array  # [node]
    values: Array  # [node]
    depth: int

    @classmethod
    def constant(cls, baseline: Array) -> "Trees":
        none = np.empty(0, dtype=int)
        return cls(baseline, none, none.reshape(0, 0), none, np.empty(0), none, np.empty(0), 0)

    @classmethod
    def from_dump(cls, dumped: list[dict[str, Any]], baseline: Array) -> "Trees":
        """From the `tree_info` of LightGBM's `dump_model`, whose rounds have a tree an action."""
        # Breadth first over all trees at once, which puts each right child after its left one.
        nodes = [tree["tree_structure"] for tree in dumped]
        depths, left = [0] * len(nodes), []
        for index, node in enumerate(nodes):
            left.append(len(nodes) if "left_child" in node else index)
            if "left_child" in node:
                nodes += [node["left_child"], node["right_child"]]
                depths += [depths[index] + 1] * 2
        return cls(
            baseline=baseline,
            scored=np.arange(len(baseline)),
            roots=np.arange(len(dumped)).reshape(-1, len(baseline)),
            features=np.array([node.get("split_feature", 0) for node in nodes]),
            thresholds=np.array([node.get("threshold", np.inf) for node in nodes], dtype=float),
            left=np.array(left),
            values=np.array([node.get("leaf_value", 0) for node in nodes], dtype=float),
            depth=max(depths),
        )

    def raw_scores(self, inputs: Array) -> Array:
        """Logits [row, action] for finite inputs [row, feature]."""
        scores = np.tile(self.baseline, (len(inputs), 1))
        if not self.roots.size:
            return scores
        step = max(1, _CHUNK // self.roots.size)
        for start in range(0, len(inputs), step):
            chunk = np.ascontiguousarray(inputs[start : start + step], dtype=float)
            offsets = chunk.shape[1] * np.arange(len(chunk))[:, None, None]
            nodes = self.roots.T[None]  # [row, tree of a round, round]
            for _ in range(self.depth):
                seen = chunk.take(offsets + self.features.take(nodes))
                nodes = self.left.take(nodes) + (seen > self.thresholds.take(nodes))
            scores[start : start + step, self.scored] += self.values.take(nodes).sum(axis=2)
        return scores
