"""Rows that follow one another for a reason other than time: echoes, a sort, or a wrong clock."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from halide_cli.data.coding import numbers
from halide_cli.data.findings import quoted
from halide_cli.data.log import Log
from halide_cli.ingest.checks.leaks import TOO_MUCH
from halide_cli.ingest.checks.past import Past, areas, sample
from halide_cli.trajectories import Array

_EXPECTED = 15  # events that chance would have given, before their absence counts
_HARDLY = 0.1  # of those, which may yet be seen
_MATTERS = 0.05  # what echoes add to the share of rows that repeat their action
_BURST = 0.6  # the share of quick rows that follow a quick one; triple clicks give a half
_PROBE = 20_000  # rows


def echoes(log: Log) -> tuple[Array, str] | None:
    """Rows [row] that write the decision before them again, and what marks them.

    A habit makes a repeat likelier. A mark under which the action hardly ever changes is an echo.
    """
    later = (log.steps > 0) & (log.leads == np.arange(log.n_rows))  # ties see nothing anyway
    codes = pd.factorize(log.actions)[0]
    repeats = later & (codes == np.roll(codes, 1))
    rows = np.flatnonzero(later & sample(log, _PROBE))
    switched = ~repeats[rows]
    best, found = _MATTERS, None
    for why, marks in _marks(log, rows):
        marked = marks(rows)
        if not 0 < marked.sum() <= 0.8 * len(rows):
            continue
        usual, inside = switched[~marked].mean(), switched[marked].sum()
        expected = usual * marked.sum()
        # A column that changes only with the action is a copy of it, which is another fault.
        if usual < 0.98 and expected >= _EXPECTED and inside <= _HARDLY * expected:
            # Of nested marks, the best leaves the fewest true switches inside.
            added = (expected - inside / (2 * _HARDLY)) / len(rows)
            if added > best:
                best, found = added, (repeats & marks(np.arange(log.n_rows)), why)
    return found


def _marks(log: Log, rows: Array) -> Iterator[tuple[str, Callable[[Array], Array]]]:
    """Ways to single out rows, each as a test of rows' numbers."""
    if len(rows) < _EXPECTED:
        return
    gaps = log.gaps
    for limit in np.unique(np.quantile(gaps[rows], np.arange(0.05, 0.8, 0.025), method="lower")):
        quick = rows[gaps[rows] <= limit]
        # Quick rows that come in bursts are a way of working, such as trying out a control.
        in_bursts = np.mean((gaps[quick - 1] <= limit) & (log.steps[quick] > 1))
        if in_bursts < max(len(quick) / len(rows) + _HARDLY, _BURST):
            yield f"come within {limit:g} of the row before", partial(_at_most, gaps, limit)
    for times in (2, 3):
        yield f"come in runs of {times}", partial(_unchanged, log.steps // times)
    for name, column in (*log.features.items(), *log.outcomes.items()):
        values = numbers(column)
        # An event's id or measure has many values. A flag of the action has few.
        if len(pd.unique(values[rows[:1_000]])) > 10:
            yield f"keep the value of {quoted(name)}", partial(_unchanged, values)


def _at_most(values: Array, limit: float, rows: Array) -> Array:
    return np.asarray(values[rows] <= limit)


def _unchanged(values: Array, rows: Array) -> Array:
    return np.asarray(values[rows] == values[rows - 1])


def sorted_runs(log: Log, opens: Array) -> Array | None:
    """Where the runs start [row] that are sorted by action, if any; other rows each start one.

    `opens` [row] start the stretches that no time orders. A sort may have been made in all of
    them, in one semester's export, or within a counter such as the session's number.
    """
    chosen = sample(log) & (log.leads == np.arange(log.n_rows))
    if never_returns(log.actions[chosen], opens[chosen]):
        return opens
    # More tests need more evidence.
    semesters, unsorted = pd.factorize(log.keys["semester"])[0][log.owners], np.zeros_like(opens)
    for semester in range(semesters.max() + 1):
        own = chosen & (semesters == semester)
        if not never_returns(log.actions[own], opens[own], bits=15):
            unsorted |= semesters == semester
    if not unsorted.all():
        return np.asarray(opens | unsorted)
    codes, within = pd.factorize(log.actions[chosen])[0], ~opens[chosen]
    for _, column in (*log.features.items(), *log.outcomes.items()):
        values = numbers(column)
        if not (values[chosen] >= np.roll(values[chosen], 1))[within].all():
            continue
        starts = opens | (values != np.roll(values, 1))
        # A count of one action also parts the rows, but never lets that action repeat.
        repeating = np.unique(codes[~starts[chosen] & (codes == np.roll(codes, 1))])
        if len(repeating) > codes.max() and never_returns(codes, starts[chosen], bits=30):
            return np.asarray(starts)
    return None


def never_returns(actions: Array, opens: Array, bits: int = 8) -> bool:
    """Whether no action comes back once it was left, within runs that start at `opens` [row].

    That is so after any sort by action. Under a habit, some switches go back. `bits` is the
    evidence that a sign test needs.
    """
    if opens.all():
        return False
    codes, runs = pd.factorize(actions)[0], np.cumsum(opens)
    switched = ~opens & (codes != np.roll(codes, 1))
    fresh = ~pd.DataFrame({"run": runs, "action": codes}).duplicated().to_numpy()
    shares = (np.bincount(codes) / len(codes))[codes]
    # The chance that a switch at the next row would go to an action that was left.
    left = (pd.Series(shares * fresh).groupby(runs).cumsum() - shares) / np.maximum(
        1 - shares, 1e-9
    )
    expected = switched[~opens].mean() * np.roll(left, 1)[~opens].sum()
    if (switched & ~fresh).sum() > _HARDLY / 2 * max(expected, switched.sum()):
        return False
    # With two actions or short runs, few could return. But a sort's switches all go one way.
    pairs = np.zeros((codes.max() + 1,) * 2)
    np.add.at(pairs, (np.roll(codes, 1)[switched], codes[switched]), 1)
    one_way = (
        not np.minimum(pairs, pairs.T).any() and switched.sum() - np.count_nonzero(pairs) >= bits
    )
    return bool(
        one_way or (expected >= _EXPECTED and (switched & ~fresh).sum() <= _HARDLY / 2 * expected)
    )


def file_contradicts_times(log: Log, rows: Array) -> bool:
    """Whether the times may be durations, in a file whose own order is the true one.

    The file lists each student together but not by time, and the two orders predict differently.
    `rows` [row] are the rows' places in the file.
    """
    listed = np.lexsort((rows, log.owners))
    steps = np.sign(np.diff(log.times[listed]))[log.steps[1:] > 0]
    together = (np.diff(log.owners[np.argsort(rows)]) != 0).sum() < 2 * len(log.lengths)
    if not (together and len(steps) and min(np.mean(steps > 0), np.mean(steps < 0)) > 0.25):
        return False
    if never_returns(log.actions[listed], log.steps == 0):
        return False  # the file is sorted by action, which the times undo
    as_listed = log.untimed(listed)
    chosen = sample(log)
    by_file, by_time = (
        areas(past.targets, past.forecasts) @ past.shares
        for past in (Past.of(each, chosen) for each in (as_listed, log))
    )
    # Sorting by duration is sorting by action. Durations crowd near their least, and times do not.
    times = pd.Series(log.times).groupby(log.owners)
    crowded = ((times.median() - times.min()) / (times.max() - times.min())).mean() < 0.35
    enough = max(TOO_MUCH, 3 / np.sqrt(chosen.sum()))  # a small log's AUCs differ by chance
    return bool(by_file > by_time + enough or (crowded and by_time > by_file + enough / 2))
