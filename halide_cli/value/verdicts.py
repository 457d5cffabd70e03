"""Which gains count as shown."""

from collections.abc import Sequence

from halide_cli.stats.intervals import holm

BETTER, WORSE, UNCLEAR = "better", "worse", "unclear"


def verdicts(gains: Sequence[float], p_values: Sequence[float]) -> list[str]:
    """By Holm's rule, any false verdict in a table has a chance of at most 5%. NaN is untested.

    >>> verdicts([0.3, -0.2, 0.1], [0.001, 0.02, 0.3])
    ['better', 'worse', 'unclear']
    """
    return [
        (BETTER if gain > 0 else WORSE) if shown else UNCLEAR
        for gain, shown in zip(gains, holm(p_values), strict=True)
    ]
