"""Early stopping on students held out of the training semesters."""

from collections.abc import Iterator
from typing import Generic, Protocol, TypeVar

import numpy as np

from halide_cli.diagnostics import Loop

T = TypeVar("T")

_PROGRESS = 3e-4  # a smaller fall in held-out log loss is no reason to go on


class Budget(Protocol):
    @property
    def batch_size(self) -> int: ...
    @property
    def max_updates(self) -> int: ...
    @property
    def patience(self) -> int: ...


class EarlyStopping(Generic[T]):
    """Deals out rounds of updates, and keeps the best of what the rounds offer.

    Copies that each stop on their own students offer their best so far, with the summed loss.

    >>> from types import SimpleNamespace
    >>> budget = SimpleNamespace(batch_size=10, max_updates=1000, patience=2)
    >>> stopping, done = EarlyStopping(budget, n_rows=100), 0
    >>> for n_updates in stopping.rounds():
    ...     done += n_updates
    ...     stopping.offer(f"after {done} updates", loss=abs(done - 30))
    >>> stopping.best, stopping.loop.trace
    ('after 30 updates', [20.0, 10.0, 0.0, 10.0, 20.0])
    """

    best: T

    def __init__(self, settings: Budget, n_rows: int) -> None:
        self._settings = settings
        # Half a pass over the data, so that scoring never costs more than training.
        self._shortest = int(np.clip(n_rows / settings.batch_size / 2, 10, 500))
        self._trace: list[float] = []
        self._stale = 0

    def rounds(self) -> Iterator[int]:
        """The number of updates in each round. Call `offer` after each."""
        done = 0
        while done < self._settings.max_updates and self._stale < self._settings.patience:
            # Rounds grow with the work done, so that patience outlasts a late plateau.
            size = max(self._shortest, min(done // 4, 100))
            size = min(size, self._settings.max_updates - done)
            yield size
            done += size

    def offer(self, candidate: T, loss: float) -> None:
        if not np.isfinite(loss):
            raise FloatingPointError("Training diverged. Lower method.learning_rate.")
        self._stale = 0 if loss < self.loss - _PROGRESS else self._stale + 1
        if loss < self.loss:
            self.best = candidate
        self._trace.append(float(loss))

    @property
    def loss(self) -> float:
        return min(self._trace, default=np.inf)

    @property
    def loop(self) -> Loop:
        return Loop(self._stale >= self._settings.patience, "held-out log loss", self._trace)
