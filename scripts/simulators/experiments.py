"""Experiments as they are really run, each as a user's two tables, with video's true effect."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.special import expit

from halide_cli.data.log import Dataset, Log
from halide_cli.ingest.settings import table_settings
from halide_cli.ingest.sources import dataset_from_frames
from halide_cli.settings import read_preset
from halide_cli.value.experiment import Experiment

_DEFAULTS = read_preset("dataset", "table")
_SETTINGS = table_settings(_DEFAULTS)


@dataclass(frozen=True, eq=False)
class Tables:
    log: pd.DataFrame
    grades: pd.DataFrame
    settings: dict = field(default_factory=dict)  # of `dataset`
    effect: float = 0.0  # of always:video over always:text
    share: float = 0.5  # the expected share of video in the log
    others: tuple = ()  # further actions, which do what the text does

    @property
    def gains(self):
        """The true gain of each fixed policy."""
        shares = {"uniform": 1 / (2 + len(self.others)), "always:video": 1.0}
        shares |= {f"always:{action}": 0.0 for action in ("text", *self.others)}
        return {name: (share - self.share) * self.effect for name, share in shares.items()}

    def answering(self, cluster=None, **settings):
        columns = {"columns": {"cluster": cluster}} if cluster else {}
        return replace(self, settings=self.settings | columns | settings)

    def read(self):
        """As `halide value` reads them."""
        config = _DEFAULTS | self.settings
        dataset = dataset_from_frames(self.log, self.grades, config, scored=False)
        return Experiment.of(dataset, table_settings(config))

    def experiment(self):
        """The same, several times faster, since these tables are sorted and clean."""
        table, cluster = self.log, self.settings.get("columns", {}).get("cluster")
        ids = table.filter(["student", "semester"])
        first = ~ids.duplicated().to_numpy()
        students = ids[first].merge(self.grades, how="left")
        keys = students.filter(["student", "semester"]).astype("str")
        keys["semester"] = keys.get("semester", "all")
        features = table.filter(["prior", "quiz"]).reset_index(drop=True)
        log = Log(
            np.diff(np.flatnonzero(first), append=len(table)),
            keys,
            *[table["time"].to_numpy(float)] * 2,
            table["action"].to_numpy(object),
            features,
            features[[]],
            propensities=table["propensity"].to_numpy() if "propensity" in table else None,
            groups=students[cluster].to_numpy(object) if cluster else None,
        )
        labels = students.drop(columns=[*ids, "quality"])
        semesters = tuple(keys["semester"].unique())
        dataset = Dataset("made up", log, students[["quality"]], semesters, labels=labels)
        columns = replace(_SETTINGS.columns, cluster=cluster and (cluster,))
        randomised = self.settings.get("randomised", False)
        return Experiment.of(dataset, replace(_SETTINGS, columns=columns, randomised=randomised))


class Students:
    """Their outcome has variance 1 without the action. `prior` explains a share of it, and their
    class a share of the rest."""

    def __init__(self, seed, n=600, explained=0.3, classes=20, alike=0.0):
        self.rng = rng = np.random.default_rng(seed)
        self.n, self.prior = n, rng.normal(size=n)
        sizes = rng.uniform(0.6, 1.4, classes)
        self.classes = rng.choice(classes, n, p=sizes / sizes.sum())
        self.unseen = np.sqrt(alike) * rng.normal(size=classes)[self.classes]
        self.unseen += np.sqrt(1 - alike) * rng.normal(size=n)
        self.ability = np.sqrt(explained) * self.prior + np.sqrt(1 - explained) * self.unseen

    def draw(self, chance=0.5, steps=1):
        """Whether each row is a video. [student, step]"""
        return self.rng.random((self.n, steps)) < np.reshape(chance, (-1, 1))

    def tables(self, video, chance=0.5, effect=0.0, extra=0.0):
        """`chance` is that of a video, as it is logged. `extra` adds to the outcomes."""
        steps, chance = video.shape[1], np.reshape(chance, (-1, 1))
        ids = np.char.add("s", np.arange(self.n).astype(str))
        log = pd.DataFrame(
            {
                "student": np.repeat(ids, steps),
                "time": 1_700_000_000 + 60 * np.arange(video.size),
                "action": np.where(video, "video", "text").ravel(),
                "propensity": np.where(video, chance, 1 - chance).ravel().round(3),
                "prior": np.repeat(self.prior, steps).round(2),
            }
        )
        quality = 50 + self.ability + effect * video.mean(axis=1) + extra
        names = np.char.add("c", self.classes.astype(str))
        grades = pd.DataFrame({"student": ids, "quality": quality.round(2), "class": names})
        return Tables(log, grades, {}, effect, float(chance.mean()))


def _without_grades(tables, left):
    return replace(tables, grades=tables.grades[~left])


def plain(seed, effect=0.0, steps=1, chance=0.5, **cohort):
    students = Students(seed, **cohort)
    return students.tables(students.draw(chance, steps), chance, effect)


def adaptive(seed, effect=0.0):
    """The tutor's propensities follow the feature, and are logged."""
    students = Students(seed)
    chance = 0.1 + 0.8 * expit(1.5 * students.prior)
    return replace(students.tables(students.draw(chance), chance, effect), share=0.5)


def three_arms(seed, effect=0.0):
    """With unequal propensities. A game does what the text does."""
    students = Students(seed, 900)
    tables = students.tables(students.draw(0.2), 0.2, effect)
    text = tables.log["action"] == "text"
    game = text & (students.rng.random(900) < 3 / 8)
    tables.log.loc[text, "propensity"] = 0.5
    tables.log.loc[game, ["action", "propensity"]] = "game", 0.3
    return replace(tables, others=("game",))


def blocked(seed, effect=0.0):
    """Each class gives the video to a fixed share of its students, which differs by class."""
    students = Students(seed, alike=0.2)
    ranks = pd.Series(students.rng.random(students.n)).groupby(students.classes).rank()
    sizes = np.bincount(students.classes)[students.classes]
    videos = np.round(sizes * np.where(students.classes % 2, 0.3, 0.7))
    tables = students.tables((ranks <= videos).to_numpy()[:, None], videos / sizes, effect)
    return replace(tables, share=0.5)


def passed(seed, effect=0.0):
    """The outcome is 0 or 1. About 20% pass without the video."""
    students = Students(seed)
    tables = students.tables(video := students.draw(), effect=effect / 3)
    lifted = video[:, 0] & (students.rng.random(students.n) < tables.effect / 0.8)
    tables.grades["quality"] = ((students.ability > 0.8416) | lifted) * 1.0
    return tables


def unlogged(tables):
    """The user says that the propensities were fixed."""
    return replace(tables, log=tables.log.drop(columns="propensity")).answering(randomised=True)


def with_other_results(seed, effect=0.0):
    """Students are drawn alone. Their grades also hold the arm, and more results of the course."""
    tables = plain(seed, effect, alike=0.2)
    quality, rng = tables.grades["quality"], np.random.default_rng([seed, 1])
    grades = tables.grades.assign(
        condition=np.where(tables.log["action"] == "video", "B", "A"),
        letter=pd.qcut(quality, 5, labels=list("EDCBA")).astype(str),
        exam=(10 * quality + 5 * rng.normal(size=len(quality)) - 440).round(),
    )
    return replace(tables, grades=grades)


def by_class(seed, effect=0.0, classes=20, size=30, alike=0.2):
    """A coin is tossed for each class, until each arm has two."""
    students = Students(seed, classes * size, classes=classes, alike=alike)
    while not 2 <= (coins := students.rng.random(classes) < 0.5).sum() <= classes - 2:
        pass
    return students.tables(coins[students.classes, None], effect=effect).answering("class")


def returning(seed, effect=0.0):
    """Everyone comes back in a second semester, and keeps their arm."""
    students = Students(seed, 300)
    video = students.draw()
    first, second = (
        students.tables(video, effect=effect, extra=0.3 * students.rng.normal(size=300))
        for _ in range(2)
    )
    second.log["time"] += 10**7
    log, grades = (
        pd.concat([one.assign(semester="S24"), other.assign(semester="S25")], ignore_index=True)
        for one, other in ((first.log, second.log), (first.grades, second.grades))
    )
    return replace(first, log=log, grades=grades)


def even_drop_out(seed, effect=0.0):
    """The weak leave more often, from both arms alike."""
    students = Students(seed)
    left = students.rng.random(students.n) < expit(students.prior * -0.8 - 1.8)
    return _without_grades(students.tables(students.draw(), effect=effect), left)


def one_sided_drop_out(seed, share=0.12, steps=1, n=1500, anyway=0.0):
    """The weakest leave, if their last action was a video. Others leave `anyway`, at random."""
    students = Students(seed, n)
    video, weak = (
        students.draw(steps=steps),
        students.ability < np.quantile(students.ability, share),
    )
    return _without_grades(
        students.tables(video), (video[:, -1] & weak) | (students.rng.random(n) < anyway)
    )


def ignored_offers(seed, offers=True):
    """The weakest 16% take the text whatever is offered. The log has offers, or what they took."""
    students = Students(seed, 1000)
    video = students.draw()
    took = video & (students.ability > -1)[:, None]
    tables = students.tables(video if offers else took)
    if offers:
        tables.log["taken"] = np.where(took, "video", "text").ravel()
        return tables.answering(exclude=["taken"])
    tables.log.loc[(took != video).ravel(), "propensity"] = np.nan
    return tables


def lost_rows(seed):
    """The weakest quarter of one arm is in neither table."""
    students = Students(seed, 1600)
    video = students.draw()
    tables, kept = students.tables(video), ~video[:, 0] | (students.ability > -0.67)
    return replace(tables, log=tables.log[kept], grades=tables.grades[kept])


def wrong_ratio(seed):
    """Logged as a fifth, but the able get a video far more often."""
    students = Students(seed, 900)
    return students.tables(students.draw(np.where(students.unseen > 0, 0.42, 0.2)), 0.2)


def chance_of_one_action(seed):
    """The column holds the chance of a video, which follows something that the log lacks."""
    students = Students(seed, 800)
    chance = 0.2 + 0.6 * expit(1.5 * students.unseen)
    tables = students.tables(students.draw(chance), chance)
    tables.log["propensity"] = chance.round(2)
    return tables


def bandit(seed):
    """The shares move from 30% to 70% while later students do better. It logs a half."""
    students, trend = Students(seed), np.linspace(-1, 1, 600)
    return students.tables(students.draw(0.5 + 0.2 * trend), extra=0.6 * trend)


def round_robin(seed):
    """The actions take turns, and the able start with a video."""
    students = Students(seed, 300)
    return students.tables((np.arange(3) + (students.unseen > 0)[:, None]) % 2 == 1)


def one_draw(seed, effect=0.0):
    """One draw is written on five rows."""
    students = Students(seed, 300)
    return students.tables(np.repeat(students.draw(), 5, axis=1), effect=effect)


def certain_start(seed, effect=0.0):
    """The first 15%, who are weaker, all get the text, with a chance of 1."""
    students, early = Students(seed), np.arange(600) < 90
    chance = np.where(early, 0.0, 0.5)
    return replace(students.tables(students.draw(chance), chance, effect, -1.0 * early), share=0.5)


def own_choices(seed, effect=0.0, hidden=0.8, n=1000):
    """A confounder drives both, and no propensity is logged."""
    students = Students(seed, n)
    video = students.draw(expit(0.3 * students.prior + hidden * students.unseen))
    tables = students.tables(video, effect=effect)
    return replace(tables, log=tables.log.drop(columns="propensity"))


def recorded_after(seed, effect=0.5):
    """A feature is a noisy copy of the outcome."""
    tables = plain(seed, effect)
    noise = np.random.default_rng([seed, 1]).normal(size=len(tables.log))
    tables.log["quiz"] = (tables.grades["quality"] + 0.5 * noise).round(1)
    return tables


def two_arms(seed, effect=0.0, n=600, steps=4):
    """One arm always gets the video, and the other random actions. Each arm is logged as one
    action, so `video` against `text` is that policy against the usual behaviour."""
    students = Students(seed, n)
    arm = students.draw()
    usual = students.draw(steps=steps).mean(axis=1)
    return students.tables(arm, extra=effect * np.where(arm[:, 0], 1, usual))
