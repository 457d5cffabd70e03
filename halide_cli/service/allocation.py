"""Draws students, or their clusters, into arms by permuted blocks, and checks the counts."""

import json
import random
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from unicodedata import normalize

from halide_cli.data.cells import spelling
from halide_cli.service import bodies
from halide_cli.service.records import CLUSTER, STUDENT, Draw
from halide_cli.service.store import Store, digest

_LARGEST_ROUND = 20  # draws. Shares that need more to come out even are rounded at random
_ROUNDS = 5  # after which a block always ends, so that round numbers of draws are in balance
_ALARM = 3.3  # standard errors, which chance passes once in a thousand times


def draw_blocks(weights: Mapping[str, float], rng: random.Random) -> list[str]:
    """The next arms, in shuffled blocks. In every place, an arm's chance is its weight.

    A round is the fewest draws that give each arm its share. A block is one round or two, at
    random, so that a tutor who counts does not know where it ends.

    >>> Counter(draw_blocks({"new": 2 / 3, "usual": 1 / 3}, random.Random()))["new"]
    10
    """
    names = [name for name, weight in weights.items() if weight]
    edges = list(accumulate(weights[name] for name in names))[:-1]
    arms: list[str] = []
    left, per_round = _ROUNDS, _round_size(weights.values())
    while left:
        rounds = rng.randint(1, min(left, 2))
        size, start = rounds * per_round, rng.random()
        block = [names[bisect(edges, (start + place) / size)] for place in range(size)]
        rng.shuffle(block)
        arms += block
        left -= rounds
    return arms


def _round_size(weights: Iterable[float]) -> int:
    weights = list(weights)
    for size in range(1, _LARGEST_ROUND):
        if all(abs(size * weight - round(size * weight)) < 1e-6 for weight in weights):
            return size
    return _LARGEST_ROUND


def cluster_key(cluster: str) -> str:
    """Spellings that a log would read as one cluster are drawn as one.

    >>> cluster_key("Class 7A.") == cluster_key("class 7a")
    True
    """
    return spelling(normalize("NFKC", cluster)).rstrip(".,;:") or cluster


class Allocator:
    """It writes within its caller's transaction, so a draw is stored with its first choice."""

    def __init__(self, store: Store, rng: random.Random) -> None:
        self._store, self._rng = store, rng
        self._weights = store.served.weights

    def place(self, student: str, cluster: str | None) -> Draw:
        """The student's first arm that is still served. If there is none, they are drawn."""
        own = self._store.draws_of(STUDENT, student)
        if draw := self._served(own):
            cluster = draw.cluster
        elif own and cluster is None:
            cluster = own[-1].cluster
        if cluster is not None:
            draw = self._of_cluster(cluster)
        draw = draw or self._draw(STUDENT, None)
        if draw not in own:
            self._store.add_draw(STUDENT, student, draw)
        return draw

    def _of_cluster(self, cluster: str) -> Draw:
        """Found by a hash, so that its name can be erased with its last student."""
        key = digest(cluster_key(cluster))
        if not (draw := self._served(self._store.draws_of(CLUSTER, key))):
            draw = self._draw(CLUSTER, cluster)
            self._store.add_draw(CLUSTER, key, draw)
        elif draw.cluster is None:
            draw = draw._replace(cluster=cluster)
            self._store.name_cluster(key, cluster)
        return draw

    def _served(self, draws: Sequence[Draw]) -> Draw | None:
        return next((draw for draw in draws if draw.arm in self._weights), None)

    def _draw(self, kind: str, cluster: str | None) -> Draw:
        """A restart goes on with its block, and other weights have their own."""
        series = json.dumps([kind, sorted(self._weights.items())])
        arm, *rest = self._store.block(series) or draw_blocks(self._weights, self._rng)
        self._store.put_block(series, rest)
        return Draw(arm, self._weights[arm], cluster, self._store.setup)


def count_arms(store: Store) -> dict[str, bodies.ArmCount]:
    """Every arm that is served or has students, against the weights at the time of each draw.

    The blocks keep the draws themselves even. So a flag means that students were deleted from
    one arm, or that its clusters bring more students than the others'.
    """
    groups, now = store.count_draws(), store.served
    counts = {}
    for name in dict.fromkeys([*now.weights, *(draw.arm for draw, _ in groups)]):
        own: Counter[str | None] = Counter()
        expected = variance = 0.0
        for draw, size in groups:
            chance = store.setups[draw.setup].weights.get(name, 0.0)
            expected += size * chance
            variance += (size if draw.cluster is None else size**2) * chance * (1 - chance)
            if draw.arm == name:
                own[draw.cluster] += size
        counts[name] = bodies.ArmCount(
            policy=now.policies.get(name),
            weight=now.weights.get(name, 0.0),
            students=own.total(),
            clusters=len(own.keys() - {None}),
            expected=round(expected, 1),
            # The 1 is for counts so small that they are far from normal.
            contradicts_weights=abs(own.total() - expected) > 1 + _ALARM * variance**0.5,
        )
    return counts
