"""A tutor that exists only as a user's CSV files, with values known by simulation."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from halide_cli.simulation.cohort import draw

ACTIONS = np.array(["example", "hint", "practice"])


@dataclass(frozen=True)
class Course:
    """6 to 10 steps, 12 features, and nothing hidden.

    Examples help novices, practice helps the able and rested, and hints help on hard problems.
    The headroom is about half a standard deviation of NLG.
    """

    effect: float = 1.0  # 0: actions do nothing
    lean: float = 1.0  # how strongly the log's choices follow the features
    floor: float = 0.1  # the smallest chance

    def play(self, n: int, seed: int, policy: Callable | None = None):
        """The log and the grades. `policy` gives propensities [student, action] from the features,
        the true effects [student, action] and the previous actions."""
        rng = np.random.default_rng(seed)
        known, pace = rng.uniform(0.1, 0.7, n), rng.normal(size=n)
        pretest = np.clip(known + rng.normal(0, 0.05, n), 0, 0.9)
        lengths, fatigue, action, rows = rng.integers(6, 11, n), rng.normal(size=n), None, []
        for step in range(10):
            hard, noise = rng.normal(size=n), rng.normal(size=(6, n))
            seen = pd.DataFrame(
                {"knowledge": known, "pace": pace, "fatigue": fatigue, "difficulty": hard}
                | {"seconds": np.exp(4 + 0.3 * hard + 0.3 * noise[0]), "problem": step + 1.0}
                | {"accuracy": expit(4 * known - 2 + noise[1]), "evening": (noise[2] > 0.5) * 1.0}
                | {"clicks": rng.poisson(6, n) * 1.0, "scroll": noise[3], "idle": noise[4] ** 2}
                | {"confidence": known + 0.2 * noise[5]}
            )
            level = np.tanh((known - 0.5) / 0.2)
            effects = 0.032 * np.column_stack(
                [-level - 0.2, 0.8 * np.tanh(hard) - 0.1, level - 0.5 * np.tanh(fatigue) + 0.3]
            )
            liking = np.column_stack([0.6 * fatigue, 0.5 * noise[5] - 0.4, 0.4 + 0.5 * pace])
            propensities = self.floor + (1 - 3 * self.floor) * softmax(self.lean * liking, axis=1)
            if policy is not None:
                propensities = np.broadcast_to(policy(seen, effects, action), (n, 3))
            action = draw(propensities, rng)
            taken, here = (np.arange(n), action), step < lengths
            logged = {"time": step, "action": ACTIONS[action], "propensity": propensities[taken]}
            rows.append(seen.assign(student=np.arange(n), **logged)[here])
            rate = 0.05 + 0.01 * pace + self.effect * effects[taken]
            known = known + here * (rate * (1 - known) + rng.normal(0, 0.01, n))
            fatigue = 0.7 * fatigue + 0.7 * rng.normal(size=n)
        posttest = np.clip(known + rng.normal(0, 0.08, n), 0, 1)
        grades = 100 * pd.DataFrame({"pretest": pretest, "posttest": posttest})
        return pd.concat(rows).sort_values(["student", "time"]), grades.reset_index(names="student")

    def write(self, folder: Path, n: int, seed: int) -> dict[str, str]:
        """The settings of `dataset` that read the files."""
        files = {"decisions": str(folder / "log.csv"), "students": str(folder / "grades.csv")}
        for table, file in zip(self.play(n, seed), files.values(), strict=True):
            table.round(4).to_csv(file, index=False)
        return files | {"columns.propensity": "propensity"}

    def outcomes(self, policy: Callable | None, n: int) -> pd.Series:
        """The NLG of fresh students, who have the same luck under every policy."""
        grades = self.play(n, 10**6, policy)[1] / 100
        return (grades["posttest"] - grades["pretest"]) / np.sqrt(1 - grades["pretest"])

    def gain(self, propensities, n: int = 50_000) -> float:
        """The true gain of the policy with these fixed propensities [action]."""
        return self.outcomes(lambda *_: propensities, n).mean() - self.outcomes(None, n).mean()
