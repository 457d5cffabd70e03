"""Names that tell strategies apart, and states."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from halide_cli.trajectories import Array

CLEAR_EXCESS = 0.1  # an action's share, from its mean in the other strategies
SLIGHT_EXCESS = 0.03  # from its share in each of them


def distinct(phrases: Sequence[Sequence[str]], noun: str, numbers: Sequence[int] = ()) -> list[str]:
    """For each thing its first phrase, and more while another has the same."""
    counts = [1] * len(phrases)
    while True:
        names = [", ".join(own[:count]) for own, count in zip(phrases, counts, strict=True)]
        uses = Counter(names)
        growing = [i for i, name in enumerate(names) if uses[name] > 1 and phrases[i][counts[i] :]]
        if not growing:
            return [
                name if uses[name] == 1 else f"{name} ({noun} {number})"
                for number, name in zip(numbers or range(1, len(names) + 1), names, strict=True)
            ]
        for index in growing:
            counts[index] += 1


def name_strategies(
    mixes: Array, actions: Sequence[str], drivers: Sequence[Sequence[str]] = ()
) -> list[str]:
    """From mixes [strategy, action], and the names of what drives each, strongest first.

    A name is the action that the strategy takes more than the others do. What it shares with
    them, such as an action that all take most, would not tell it apart.
    """
    phrases = []
    for index, mix in enumerate(mixes):
        excess = mix - np.delete(mixes, index, axis=0)  # [other, action]
        mean_excess = excess.mean(axis=0)
        margins = np.array([excess.min(axis=0), -excess.max(axis=0)])
        top, least = int(mean_excess.argmax()), int(mean_excess.argmin())
        words = []
        if mean_excess[top] >= CLEAR_EXCESS:
            words.append(f"{'mostly' if mix[top] > 0.5 else 'more'} {actions[top]}")
        if drivers:
            shared = {name for i, theirs in enumerate(drivers) if i != index for name in theirs}
            words += [f"follows {name}" for name in drivers[index] if name not in shared][:1]
        if mean_excess[least] <= -CLEAR_EXCESS:
            words.append(f"less {actions[least]}")
        if not words and margins.max() >= SLIGHT_EXCESS:
            side, action = divmod(int(margins.argmax()), len(actions))
            words.append(f"a little {('more', 'less')[side]} {actions[action]}")
        phrases.append([*(words or ["like the average"]), f"{mix[top]:.0%} {actions[top]}"])
    return distinct(phrases, "strategy")
