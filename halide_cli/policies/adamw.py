"""AdamW (Loshchilov and Hutter, 2019) with a moving average of the weights, for every network."""

from typing import Any, Protocol

_BETA1, _EPSILON = 0.9, 1e-8  # Adam's usual constants
_MOST_DECAY = 0.05  # of a weight in one update, which only a log of a few rows would exceed


class OptimiserSettings(Protocol):
    @property
    def learning_rate(self) -> float: ...
    @property
    def weight_decay(self) -> float: ...
    @property
    def averaging(self) -> float: ...


class AdamW:
    """Updates one flat vector in place: a NumPy array, or a tensor on any device.

    Its first `n_decayed` entries are weights, and the rest are biases, which do not decay. With all
    layers of all copies as views of that vector, an update is a dozen calls whatever their number.

    >>> import numpy as np
    >>> from types import SimpleNamespace
    >>> settings = SimpleNamespace(learning_rate=0.1, weight_decay=0.0, averaging=0.9)
    >>> point = np.zeros(2)
    >>> optimiser = AdamW(point, n_decayed=2, settings=settings, n_rows=100)
    >>> for _ in range(300):
    ...     optimiser.step(point - [3.0, -1.0])  # the gradient of half the squared distance
    >>> optimiser.average.round(3)
    array([ 3., -1.])
    """

    def __init__(
        self,
        parameters: Any,
        n_decayed: int,
        settings: OptimiserSettings,
        n_rows: int,
        beta2: float = 0.999,
    ) -> None:
        self._parameters, self._decayed = parameters, parameters[:n_decayed]
        self._settings, self._beta2 = settings, beta2
        # Like a prior, the decay matters less as the training rows grow.
        decay = settings.learning_rate * settings.weight_decay / n_rows
        self._retained = 1 - min(_MOST_DECAY, decay)
        self._momentum, self._variance = 0 * parameters, 0 * parameters
        self._updates = 0
        self.average = 1 * parameters  # the weights to predict with; updated in place

    def step(self, gradient: Any) -> None:
        self._updates += 1
        self._momentum += (1 - _BETA1) * (gradient - self._momentum)
        self._variance += (1 - self._beta2) * (gradient * gradient - self._variance)
        correction = (1 - self._beta2**self._updates) ** 0.5
        rate = self._settings.learning_rate * correction / (1 - _BETA1**self._updates)
        self._decayed *= self._retained
        self._parameters -= rate * self._momentum / (self._variance**0.5 + _EPSILON * correction)
        # The average is short at first, so that it forgets where it started.
        pull = max(1 - self._settings.averaging, 4 / (3 + self._updates))
        self.average += pull * (self._parameters - self.average)
