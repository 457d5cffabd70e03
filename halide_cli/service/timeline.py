"""A student's times. The store keeps them as they were sent, even one from a wrong clock."""

import time
from collections.abc import Sequence
from itertools import accumulate

from halide_cli.model.fitted import Model
from halide_cli.service.reading import Moment
from halide_cli.service.records import Step

_CLOCK_SLACK = 3_600  # seconds by which a tutor's clock may be ahead of the server's
_FAR_SECONDS = 30 * 86_400
_FAR_GAPS = 1_000  # of training's typical ones, where times are numbers in an unknown unit


def in_order(times: Sequence[float]) -> list[float]:
    """The times as models and logs read them: none is later than the next.

    >>> in_order([0, 60, 9e12, 180])
    [0, 60, 180, 180]
    """
    return list(accumulate(reversed(times), min))[::-1]


def undoes_a_leap(model: Model, moment: Moment, steps: Sequence[Step]) -> bool:
    """Whether a `moment` before the last of the `steps` shows that their clock had leapt ahead.

    Otherwise it is the moment that is wrong, or late.
    """
    times = in_order([step.time for step in steps if step.clock == moment.clock])
    later = [each for each in times if each > moment.value]
    if moment.clock == "datetime":
        if moment.value <= time.time() + _CLOCK_SLACK < later[0]:
            return True
        far: float = _FAR_SECONDS
    else:
        far = _FAR_GAPS * (model.typical_gap or 1)
    # One time does not outvote a whole history.
    return later[0] - moment.value > far and (len(later) == 1 or len(later) < len(times))
