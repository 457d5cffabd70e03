"""Stacked gated recurrent units (GRUs) as plain arrays, and their gradient in closed form.

With x a decision's inputs and h the summary of the decisions before it:

    r, z = sigmoid(x W + h U + b)            the reset and update gates
    n    = tanh(x W_n + b_n + r * (h U_n))
    h'   = n + z * (h - n)
    logits = h' V + x S + c
"""

from dataclasses import dataclass, replace

import numpy as np

from halide_cli.data.history import Tracker
from halide_cli.policies.network import log_softmax
from halide_cli.policies.quantiles import Quantiles
from halide_cli.trajectories import Array, Memory

_BIASES_LAST = ("reading", "looping", "output", "bias")


@dataclass(frozen=True, eq=False)
class Grus:
    reading: Array  # [copy, input, 3 unit + action] W and S
    bias: Array  # [copy, 1, 3 unit + action] b and c
    looping: Array  # [copy, unit, 3 unit] U
    output: Array  # [copy, unit, action] V

    @classmethod
    def initial(
        cls, n_inputs: int, n_units: int, shares: Array, count: int, rng: np.random.Generator
    ) -> "Grus":
        """Random gates, and outputs that start at each action's share. `shares` is [action]."""
        gates, width = 3 * n_units, 3 * n_units + len(shares)
        reading = rng.uniform(-1, 1, (count, n_inputs, width)) / np.sqrt(max(n_inputs, n_units))
        reading[..., gates:] = 0
        bias = np.tile(np.append(np.zeros(gates), np.log(shares)), (count, 1, 1))
        looping, output = (
            rng.uniform(-1, 1, (count, n_units, n)) / np.sqrt(n_units) for n in (gates, len(shares))
        )
        return cls(*(part.astype(np.float32) for part in (reading, bias, looping, output)))

    @property
    def n_units(self) -> int:
        return self.looping.shape[1]

    def flat(self) -> Array:
        """All parameters as one vector, which ends in the biases."""
        return np.concatenate([getattr(self, name).ravel() for name in _BIASES_LAST])

    def viewing(self, flat: Array) -> "Grus":
        """GRUs of these shapes, whose parameters are views of `flat`."""
        shapes = [getattr(self, name).shape for name in _BIASES_LAST]
        pieces = np.split(flat, np.cumsum([np.prod(shape) for shape in shapes])[:-1])
        return Grus(**dict(zip(_BIASES_LAST, map(np.reshape, pieces, shapes), strict=True)))

    def step(self, summary: Array, inputs: Array) -> tuple[Array, Array]:
        """Logits [copy, row, action], and the next summary [copy, row, unit]."""
        read, gates = inputs @ self.reading + self.bias, 3 * self.n_units
        summary = self._cell(summary, read[..., :gates])[0]
        return summary @ self.output + read[..., gates:], summary

    def gradient(
        self, summary: Array, inputs: Array, carried: Array, targets: Array
    ) -> tuple["Grus", Array]:
        """Of -sum(targets * log pi) over a window, by backpropagation through time.

        `summary` [copy, lane, unit] is from before the window, and the one after it is returned.
        The others are [copy, step, lane, ...]: `carried` is 0 where a new student starts, and
        `targets` are the weighted one-hot actions.
        """
        (count, n_steps, n_lanes, _), units = inputs.shape, self.n_units

        def rows(values: Array) -> Array:
            return values.reshape(count, n_steps * n_lanes, -1)

        read = (rows(inputs) @ self.reading + self.bias).reshape(count, n_steps, n_lanes, -1)
        before, after = np.empty((2, count, n_steps, n_lanes, units), read.dtype)
        cells = []
        for step in range(n_steps):
            before[:, step] = summary = summary * carried[:, step]
            summary, *cell = self._cell(summary, read[:, step, :, : 3 * units])
            after[:, step] = summary
            cells.append(cell)
        logits = rows(after) @ self.output + rows(read)[..., 3 * units :]
        # NumPy reduces a long axis far faster than a short last one.
        policies, wanted = np.exp(log_softmax(logits.mT.copy(), axis=1)), rows(targets).mT.copy()
        at_logits = (policies * wanted.sum(axis=1, keepdims=True) - wanted).mT

        at_after = (at_logits @ self.output.mT).reshape(after.shape)
        at_read, at_looped = np.empty_like(read), np.empty_like(read[..., : 3 * units])
        rows(at_read)[..., 3 * units :] = at_logits
        back, at_summary = self.looping.mT.copy(), np.zeros_like(summary)
        for step in reversed(range(n_steps)):
            reset, update, new, recalled, change = cells[step]
            at_summary += at_after[:, step]
            at_taken = at_summary * (1 - update)
            at_new = at_taken * (1 - new * new)
            at_recalled = at_new * reset
            parts = at_recalled * recalled * (1 - reset), at_taken * update * change, at_recalled
            np.concatenate(parts, axis=2, out=at_looped[:, step])
            at_read[:, step, :, 2 * units : 3 * units] = at_new
            at_summary = (at_summary * update + at_looped[:, step] @ back) * carried[:, step]
        at_read[..., : 2 * units] = at_looped[..., : 2 * units]
        slopes = Grus(
            reading=rows(inputs).mT @ rows(at_read),
            bias=rows(at_read).sum(axis=1, keepdims=True),
            looping=rows(before).mT @ rows(at_looped),
            output=rows(after).mT @ at_logits,
        )
        return slopes, summary

    def _cell(self, summary: Array, read: Array) -> tuple[Array, ...]:
        """h', and then what its gradient needs: r, z, n, h U_n and h - n."""
        units, looped = self.n_units, summary @ self.looping
        reset, update = (
            0.5 + 0.5 * np.tanh(0.5 * (read[..., at] + looped[..., at]))  # expit is slower
            for at in (slice(units), slice(units, 2 * units))
        )
        recalled = looped[..., 2 * units :]
        new = np.tanh(read[..., 2 * units :] + reset * recalled)
        change = summary - new
        return new + update * change, reset, update, new, recalled, change


@dataclass(frozen=True, eq=False)
class Recurrent:
    """GRUs that follow many students together, reading the state and their tracker's features.

    Their memory's keys start with `gru_`, so that another Tracker can share the Memory.
    """

    grus: Grus
    tracker: Tracker
    quantiles: Quantiles  # of the inputs in training

    def start(self, n_students: int) -> Memory:
        summary = np.zeros((n_students, len(self.grus.looping), self.grus.n_units))
        return _marked(self.tracker.start(n_students) | {"summary": summary})

    def advance(self, memory: Memory, states: Array, gaps: Array) -> tuple[Array, Memory]:
        """The copies' mean logits [student, action] at a decision."""
        past, own = self.tracker.advance(_own(memory), states, gaps)
        inputs = self.quantiles.of(np.concatenate([states, past], axis=1))
        logits, summary = self.grus.step(own["summary"].swapaxes(0, 1), inputs)
        return logits.mean(axis=0), memory | _marked(own | {"summary": summary.swapaxes(0, 1)})

    def observe(self, memory: Memory, actions: Array) -> Memory:
        return memory | _marked(self.tracker.observe(_own(memory), actions))

    def joined_by(self, plain: "Recurrent") -> "Recurrent":
        """These copies and those of `plain`, which read the same inputs without the changes."""
        blind = np.pad(plain.grus.reading, [(0, 0), (0, self.tracker.n_changes), (0, 0)])
        both = vars(self.grus).values(), vars(replace(plain.grus, reading=blind)).values()
        return replace(self, grus=Grus(*map(np.concatenate, zip(*both, strict=True))))


def _own(memory: Memory) -> Memory:
    return {key.removeprefix("gru_"): memory[key] for key in memory if key.startswith("gru_")}


def _marked(own: Memory) -> Memory:
    return {f"gru_{key}": values for key, values in own.items()}
